import pytest

from lgei.simulate import View, draw_people, perform


@pytest.fixture
def temporary_working_directory(tmp_path, monkeypatch):
    """Run in `tmp_path`, and in one process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LGEI_JOBS", "1")


@pytest.fixture(scope="session")
def solo_tracks():
    """45 s of each of three simulated people, who walk alone. Their statures are 1.5 to 1.9 m."""
    people = sorted(draw_people(12, 11), key=lambda person: person.stature)
    return [
        View(perform([people[index]], 45, seed, standing=0)).perfect_tracks()[0]
        for seed, index in enumerate((0, -1, 6))
    ]
