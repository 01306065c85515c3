from copy import deepcopy
from pathlib import Path

import pytest

from lgei.core.errors import FileError
from lgei.core.sensors import get_sensor
from lgei.io.velodyne.calibration import write_calibration
from lgei.simulate import read_scenario

SCENARIOS = Path(__file__).parents[2] / "data" / "scenarios"


def test_the_sequences_are_the_papers():
    near, four, five = (read_scenario(SCENARIOS / f"{name}.toml") for name in ("N3", "F4", "F5"))
    assert [(s.people, s.segments) for s in (near, four, five)] == [(3, 3), (4, 2), (5, 2)]
    assert near.get_mount("VLP-16").distance < near.get_mount("HDL-64E").distance
    assert five.get_mount("VLP-16").distance == five.get_mount("HDL-64E").distance
    assert four.draw_subjects(0)[0] != five.draw_subjects(0)[0]


def test_segments_are_different_sequences_of_the_same_subjects():
    first, second = (read_scenario().simulate_scene(0, segment) for segment in (0, 1))
    assert first.people == second.people
    assert abs(first.compute_joints(0, [5]) - second.compute_joints(0, [5])).max() > 0.1


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    write_calibration(get_sensor("Puck Hi-Res").beams, tmp_path / "beams" / "own.yaml")
    text = "People = 2\r\n\r\n[Mount]\r\nHEIGHT = 2\r\ncalibration = 'beams\\own.yaml'\r\n"
    (tmp_path / "hall.toml").write_bytes(text.encode("utf-8-sig"))
    scenario = read_scenario(tmp_path / "hall.toml")
    assert (scenario.name, scenario.people, scenario.mounts[0].height) == ("hall", 2, 2)
    assert scenario.mounts[0].beams.elevation_rad.max() == pytest.approx(0.1745, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("poeple = 3", "'poeple'; did you mean people"),
        ("[[mount]]\nhieght = 3", "'hieght'; did you mean height"),
        ("[[mounts]]\nheight = 3", "'mounts'; did you mean mount"),
        ("[[mount]]\nheight = 1,8", "line 2"),
        ("[[mount]]\nheight = 180", "height=180: .* less than or equal to 20"),
        ("[[mount]]\nsensor = 'OS1'", "OS1"),
        ("[[mount]]\ncalibration = 'gone.yaml'", "gone.yaml"),
        ("people = 2.5", "people=2.5: .* integer"),
        ("people = 2\nPeople = 3", "twice"),
        ("seconds = nan", "seconds=nan"),
        ("mount = 'VLP-16'", "under a line"),
        ("people = 50", "holds 1 to"),
        ("across = 20", "inside"),
        ("", "no settings"),
        ("children = 4", "children=4 exceeds people=3"),
        ("seconds = 5\n[passes]", "seconds cannot be set"),
        ("[passes]\nroute = [[0, 0]]", "route=.* at least 2"),
        ("[[wall]]\nstart = [0, 0]", "requires the setting 'end'"),
        ("[[wall]]\nstart = [0, 0]\nend = [0, 1]\ndoor = 2", "door=2"),
        ("[room]\nx = [3, -3]\ny = [-3, 3]", "increasing"),
        ("[[mount]]\nmixing = 1", "requires a divergence"),
    ],
)
def test_an_invalid_setting_is_reported_with_its_file(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(FileError, match=rf"mine\.toml: .*{message}"):
        read_scenario(tmp_path / "mine.toml")


def test_a_copied_scenario_finds_its_mounts():
    """A worker process receives copies of the sensor models that the mounts have cached."""
    scenario = read_scenario(SCENARIOS / "N3.toml")
    expected = scenario.get_mount("HDL-64E")
    assert deepcopy(scenario).get_mount("HDL-64E").distance == expected.distance
