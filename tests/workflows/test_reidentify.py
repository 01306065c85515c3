import stat
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import lgei
from lgei.evaluation.tracking_metrics import assign_track_subjects
from lgei.io.pcap.writer import write_pcap
from lgei.simulate import Passes, View, draw_people, simulate_passes
from testing.commands import run_command
from testing.tracks import arrange_in_sequence, save_tracks

TRACK_FILES = {"tracks.csv", "detections.csv", "tracks.laz", "report.html"}

pytestmark = pytest.mark.usefixtures("temporary_working_directory")


@pytest.fixture
def recordings(solo_tracks):
    """Ann, Bob and Ann on Monday; Cy, Bob and Ann on Tuesday."""
    ann, bob, cy = solo_tracks
    return [
        save_tracks("monday.laz", arrange_in_sequence([ann[:80], bob[:80], ann[100:180]])),
        save_tracks("tuesday.laz", arrange_in_sequence([cy[:80], bob[100:180], ann[200:280]])),
    ]


def test_returning_people_get_one_number_through_the_tracker():
    view = View(simulate_passes(draw_people(3, 5), 5, Passes(count=3, gap=(5, 6))))
    write_pcap(view.packets(), "a.pcap")
    result = run_command("reidentify", "a.pcap", "-o", "out")
    assert result.output.startswith("3 people in 9 tracks")
    subjects = pd.read_csv("out/subjects.csv")
    assert list(subjects) == ["recording", "track", "subject", "score"]
    truth = assign_track_subjects(lgei.read_tracks("out/tracks.laz"), view.truth())
    assert list(subjects.subject) == list(pd.factorize(subjects.track.map(truth))[0] + 1)
    assert set(subjects.recording) == {"a.pcap"} and (subjects.score > 0).all()
    assert {path.name for path in Path("out").iterdir()} == {*TRACK_FILES, "subjects.csv"}
    assert stat.S_IMODE(Path("out/subjects.csv").stat().st_mode) == 0o600
    assert "Subject 3: 3 visits" in Path("out/report.html").read_text("utf-8")


def test_concurrent_tracks_never_share_a_number(solo_tracks):
    twins = [replace(solo_tracks[0][:100], id=number) for number in (1, 2)]
    assert list(lgei.reidentify(save_tracks("a.laz", twins)).subjects.subject) == [1, 2]


def test_numbers_hold_across_recordings_with_or_without_output(recordings):
    assert list(lgei.reidentify(recordings).subjects.subject) == [1, 2, 1, 3, 2, 1]
    assert not Path("out").exists()
    Path("bad.pcap").write_text("<html>")
    result = run_command("reidentify", *recordings, "bad.pcap", "-o", "out")
    assert result.exit_code == 1 and "bad.pcap" in result.stderr
    subjects = pd.read_csv("out/subjects.csv")
    assert list(subjects.subject) == [1, 2, 1, 3, 2, 1]
    assert list(subjects.recording) == ["monday.laz"] * 3 + ["tuesday.laz"] * 3
    assert {path.name for path in Path("out/monday").glob("[!.]*")} == TRACK_FILES
    assert 'href="tuesday/report.html#track-3"' in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("source", ["out", "out/subjects.csv", "out/tuesday/tracks.laz"])
def test_a_subject_is_enrolled_from_every_recording(recordings, source):
    lgei.reidentify(recordings, "out")
    run_command("enroll", "gallery", "Ann", source, "--subject", 1)
    assert [track.id for _, track in lgei.Gallery("gallery").tracks()] == [1, 3, 3]
    with pytest.raises(lgei.LgeiError, match="has no subject 4"):
        lgei.enroll("gallery", "Dee", source, subject=4)


def test_a_subject_is_enrolled_from_one_recording_or_its_output(recordings):
    lgei.reidentify(recordings[0], "out")
    for gallery, source in {"first": "out", "second": recordings[0]}.items():
        lgei.enroll(gallery, "Ann", source, subject=1)
        assert [track.id for _, track in lgei.Gallery(gallery).tracks()] == [1, 3]


def test_the_numbers_are_deleted_when_a_batchs_tracks_change(recordings, solo_tracks):
    lgei.reidentify(recordings, "out")
    run_command("activities", *recordings, "-o", "out")
    assert Path("out/subjects.csv").exists()
    save_tracks(recordings[1], [solo_tracks[2][:50]])
    run_command("track", *recordings, "-o", "out")
    assert not Path("out/subjects.csv").exists() and not Path("out/report.html").exists()


@pytest.mark.parametrize("recording_count", [1, 2])
def test_no_tracks_give_an_empty_table(recording_count):
    paths = [save_tracks(f"{index}.laz", []) for index in range(recording_count)]
    assert lgei.reidentify(paths, "out").subjects.empty
    assert Path("out/subjects.csv").read_text() == "recording,track,subject,score\n"
