"""Manifests of captures that `lgei simulate` wrote."""

import shutil

import numpy as np
import pandas as pd
import pytest

from lgei.core.errors import FileError
from lgei.evaluation.baselines import build_height_classifier
from lgei.evaluation.tracking_metrics import assign_track_subjects
from lgei.io.csv_tables import write_table
from lgei.study.manifest import read_manifest_trials
from lgei.study.protocol import Protocol, score
from lgei.workflows.simulate import simulate_recording
from lgei.workflows.track import track

HEADER = "sequence,sensor,role,file,track,person,first_frame,last_frame,segmented,origin,up"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """A directory with two walks of two people, and the manifest's lines for them."""
    directory, lines = tmp_path_factory.mktemp("recordings"), []
    for segment, role in (1, "train"), (2, "test"):
        options = {"people": 2, "seconds": 12, "sensor": "VLP-16", "segment": segment}
        truth = simulate_recording(directory / role, **options)
        tracks = track(directory / role / "capture.pcap").tracks
        for track_id, person in assign_track_subjects(tracks, truth).items():
            lines.append(f"hall,vlp16,{role},{role}/capture.pcap,{track_id},{person}")
    shutil.copy(directory / "train/capture.pcap", directory / "copy.pcap")
    return directory, lines


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LGEI_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def read_trials(directory, lines):
    (directory / "manifest.csv").write_text("\n".join([HEADER, *lines]))
    return read_manifest_trials(directory / "manifest.csv", [0])


def test_listed_tracks_are_scored_under_their_names(recordings):
    (trial,) = read_trials(*recordings)
    assert (trial.sequence, trial.sensor) == ("hall", "VLP-16")
    scores = score([trial], {"height": build_height_classifier()}, Protocol(4, 20, 20))
    assert scores.person.value_counts().to_dict() == {"P1": 20, "P2": 20}
    assert not scores.lost.any()


def test_letter_case_does_not_split_a_person_or_a_sequence(recordings):
    directory, lines = recordings
    retyped = lines[-1].replace("hall", "HALL").replace(",P", ",p")
    (trial,) = read_trials(directory, [*lines[:-1], retyped])
    assert {line.person for line in trial.test} == {"P1", "P2"}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("hall,VLP-16,test,gone.pcap,1,P1", "gone.pcap does not exist"),
        ("hall,VLP-16,test,train/capture.pcap,1,P1", "in both training and test"),
        ("hall,VLP-16,test,copy.pcap,1,P1", "in both training and test"),
        ("hall,VLP-16,test,train/../train/capture.pcap,1,P1,100", "in both training and test"),
        ("hall,VLP-16,test,test/capture.pcap,1,P2", "has this track too"),
        ("hall,VLP-16,test,test/capture.pcap,3,Eve", "Eve is tested"),
        ("hall,HDL-64E,test,test/capture.pcap,1,P1", "not the HDL-64E"),
        ("hall,VLP-16,test,train/truth.csv,1,P1", "truth.csv"),
        ("hall,VLP-16,validate,test/capture.pcap,3,P1", "'train' or 'test'"),
        ("hall,VLP-16,test,test/capture.pcap,3,P1,,,perhaps", "yes or no"),
        ("hall,VLP-16,test,test/capture.pcap,3,P1,9,2", "first_frame"),
        ("hall,VLP-16,test,test/capture.pcap,3,", "person is empty"),
        ("yard,VLP-16,train,test/capture.pcap,1,P1", "two or more people"),
    ],
)
def test_invalid_row_is_refused_by_line_before_any_tracking(recordings, cache, line, reason):
    directory, lines = recordings
    with pytest.raises(FileError, match=f"line {len(lines) + 2}: .*{reason}"):
        read_trials(directory, [*lines, line])
    assert not cache.exists()


def test_one_recording_may_be_split_by_frames(recordings):
    directory, lines = recordings
    first = [line for line in lines if ",train," in line]
    halves = [f"{line},,59" for line in first]
    halves += [f"{line.replace(',train,', ',test,')},60" for line in first]
    (trial,) = read_trials(directory, halves)
    assert trial.train[0].load_subjects()[0].main_track.frames[-1] == 59
    assert trial.test[0].load_subjects()[0].main_track.frames[0] == 60


def test_a_track_that_does_not_exist_is_refused_with_those_that_do(recordings):
    directory, lines = recordings
    (trial,) = read_trials(directory, [*lines, "hall,VLP-16,test,test/capture.pcap,7,P1"])
    with pytest.raises(FileError, match=r"line 6: .* are: 1, 2"):
        trial.test[-1].load_subjects()


def test_segmented_frames_are_read_with_their_origin_and_up(recordings):
    directory, lines = recordings
    segmented = track(directory / "test/capture.pcap").tracks[0][:30]
    for frame in range(30):
        points = segmented[frame : frame + 1].points + np.array([40, 25, 0])
        write_table(pd.DataFrame(points, columns=list("xyz")), directory / f"map/{frame}.csv")
    (trial,) = read_trials(directory, [*lines, 'hall,VLP-16,test,map,,P1,,,yes,"40,25,0",z'])
    loaded = trial.test[-1].load_subjects()[0].main_track
    assert loaded.counts.tolist() == segmented.counts.tolist()
    recording = trial.test[-1].open_recording()
    assert (recording.origin, recording.up) == ((40, 25, 0), (0, 0, 1))
