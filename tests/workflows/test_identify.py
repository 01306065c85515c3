import stat
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lgei
from lgei.evaluation.tracking_metrics import assign_track_subjects
from lgei.io.pcap.writer import write_pcap
from lgei.simulate import View, draw_people, perform
from testing.commands import read_directory, run_command
from testing.tracks import arrange_in_sequence, delay_track, join_tracks, save_tracks

ANN, BOB, IMPOSTOR = draw_people(3, 11)
NAMES = {ANN.name: "<b>Zoë</b>", BOB.name: "Bob", IMPOSTOR.name: ""}
PROBE_VIEW = View(perform([ANN, BOB, IMPOSTOR], 14, 4))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A directory with a gallery of two people, and a capture of them with a third."""
    directory = tmp_path_factory.mktemp("inputs")
    for seed, (name, person) in enumerate({"ann": ANN, "bob": BOB}.items(), 1):
        write_pcap(View(perform([person], 45, seed)).packets(), directory / f"{name}.pcap")
    write_pcap(PROBE_VIEW.packets(), directory / "all.pcap")
    rows = "Name;Recording\n<b>Zoë</b>;ann.pcap\n\nBob;bob.pcap\n"
    (directory / "people.csv").write_text(rows, encoding="utf-8-sig")
    lgei.enroll(directory / "gallery", table=directory / "people.csv")
    return directory


@pytest.fixture
def ann_gallery(solo_tracks, tmp_path):
    lgei.Gallery(tmp_path / "gallery").add([("Ann", solo_tracks[0][:250])])
    return tmp_path / "gallery"


def get_true_names(tracks):
    subjects = assign_track_subjects(tracks, PROBE_VIEW.truth())
    return [NAMES[subjects[track.id]] for track in tracks]


def test_enrolled_people_are_identified_and_the_impostor_is_not(inputs, tmp_path):
    before = read_directory(inputs / "gallery")
    result = run_command("identify", inputs / "gallery", inputs / "all.pcap", "-o", tmp_path)
    assert result.exit_code == 0 and "Bob" in result.output and "unknown" in result.output
    identities, windows = (
        pd.read_csv(tmp_path / f"{name}.csv", keep_default_na=False)
        for name in ("identities", "windows")
    )
    assert list(identities) == ["track", "name", "closest", "score"]
    assert list(windows) == ["track", "first_frame", "last_frame", "name", "closest", "score"]
    assert list(identities.name) == get_true_names(lgei.read_tracks(tmp_path / "tracks.laz"))
    assert list(windows.last_frame - windows.first_frame) == [59] * 6
    assert set(windows.closest) == {"<b>Zoë</b>", "Bob"}
    assert "&lt;b&gt;Zoë" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert read_directory(inputs / "gallery") == before


def test_outputs_are_readable_only_by_their_owner(inputs, tmp_path):
    lgei.identify(inputs / "gallery", inputs / "all.pcap", output := tmp_path / "out")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (output, *output.iterdir())}
    assert modes == {0o700, 0o600}


def test_stored_tracks_give_the_same_names_and_keep_the_trackers_files(inputs, tmp_path):
    expected = lgei.identify(inputs / "gallery", inputs / "all.pcap", tmp_path).identities
    before = {name: (tmp_path / name).read_bytes() for name in ("detections.csv", "tracks.laz")}
    lgei.activities(tmp_path / "tracks.laz", tmp_path)
    actual = lgei.identify(inputs / "gallery", tmp_path / "tracks.laz", tmp_path).identities
    assert list(actual.name) == list(expected.name)
    assert (tmp_path / "events.csv").exists()
    assert {name: (tmp_path / name).read_bytes() for name in before} == before
    with pytest.raises(lgei.LgeiError, match=r"tracks\.laz.*--rate has no effect"):
        lgei.identify(inputs / "gallery", tmp_path / "tracks.laz", rate=20)


def test_new_tracks_from_python_delete_the_old_names(inputs, tmp_path):
    lgei.identify(inputs / "gallery", inputs / "all.pcap", tmp_path)
    lgei.track(inputs / "ann.pcap", tmp_path)
    assert not {"identities.csv", "windows.csv"} & {path.name for path in tmp_path.iterdir()}


def test_the_committee_ranks_the_enrolled_people_first(inputs):
    result = lgei.identify(inputs / "gallery", inputs / "all.pcap", method="committee")
    pairs = zip(get_true_names(result.people.tracks), result.identities.closest, strict=True)
    assert [name == closest for name, closest in pairs if name] == [True, True]


def test_a_missing_weights_file_is_refused_before_any_work(inputs, tmp_path):
    arguments = inputs / "gallery", inputs / "all.pcap", "-o", tmp_path / "out"
    with pytest.raises(lgei.LgeiError, match=r"absent\.npz"):
        run_command("identify", *arguments, "--weights", tmp_path / "absent.npz")
    assert not list(tmp_path.iterdir())


def test_a_positive_score_without_a_name_is_explained(solo_tracks, ann_gallery, tmp_path):
    probe = solo_tracks[0][250:]
    tracks = [probe[:60], probe, delay_track(probe, 1000)]
    path = save_tracks(tmp_path / "a.laz", [replace(t, id=i) for i, t in enumerate(tracks, 1)])
    result = run_command("identify", ann_gallery, path, "-o", tmp_path)
    identities = pd.read_csv(tmp_path / "identities.csv", keep_default_na=False)
    assert (identities.score > 0).all()
    assert sorted(identities.name[:2]) == ["", "Ann"] and identities.name[2] == "Ann"
    for text in (result.output, (tmp_path / "report.html").read_text("utf-8")):
        assert "is in view at the same time, and matches Ann better" in text


@pytest.mark.parametrize(("ann_frames", "other_frames"), [(40, 40), (170, 45), (45, 300)])
def test_a_track_of_two_people_is_split(solo_tracks, ann_gallery, ann_frames, other_frames):
    ann, other, _ = solo_tracks
    mixed = join_tracks(ann[250:][:ann_frames], other[:other_frames])
    path = save_tracks(ann_gallery.parent / "a.laz", arrange_in_sequence([mixed, other]))
    result = lgei.identify(ann_gallery, path)
    first, second, unsplit = result.people.tracks
    assert (first.id, second.id, unsplit.id) == (3, 4, 2)
    assert result.split_tracks == {3: 1, 4: 1}
    assert (len(first), len(second)) == pytest.approx((ann_frames, other_frames), abs=6)
    assert list(result.identities.name) == ["Ann", "", ""]


def test_no_tracks_give_empty_tables(ann_gallery, tmp_path):
    result = lgei.identify(ann_gallery, save_tracks(tmp_path / "a.laz", []), tmp_path / "out")
    assert result.identities.empty and "first_frame" in result.windows


def test_real_people_are_unknown_to_a_simulated_gallery_and_are_not_split(inputs, public):
    result = lgei.identify(inputs / "gallery", public("people/xt32_two_walkers"))
    assert set(result.identities.name) == set(result.windows.name) == {""}
    assert not result.split_tracks


def test_a_person_who_stops_to_gesture_is_identified(tmp_path):
    """The README's quick start, in which Ann gestures for half of the recording."""
    lgei.simulate_recording(tmp_path / "ann", only="P1", segment=2)
    truth = lgei.simulate_recording(tmp_path / "hall", gestures=True)
    lgei.enroll(tmp_path / "team", "Ann", tmp_path / "ann/capture.pcap")
    result = lgei.identify(tmp_path / "team", tmp_path / "hall/capture.pcap")
    start = truth.query("person == 'P1'")[["x", "y"]].to_numpy()[0]
    is_ann = [np.linalg.norm(track.position[0] - start) < 0.4 for track in result.people.tracks]
    assert sum(is_ann) == 1
    assert list(result.identities["name"]) == ["Ann" if flag else "" for flag in is_ann]
