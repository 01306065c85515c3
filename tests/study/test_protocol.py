import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from lgei.core.errors import LgeiError
from lgei.core.track import Track
from lgei.evaluation.confidence_intervals import compute_confidence_interval
from lgei.evaluation.ground_truth_association import match_tracks_to_ground_truth
from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.intervals import summarise
from lgei.study.protocol import Protocol, Trial, sample_windows, score
from lgei.study.simulated_sequences import build_simulated_trials

LANES = {"Ann": 0.0, "Bob": 2.0}


def build_track(y, first=0, stop=100, rate_hz=10.0):
    """A track along x, with one point a frame."""
    frames = np.arange(first, stop)
    feet = np.column_stack([frames / 10, np.full(len(frames), y), 0 * frames])
    zeros = np.zeros(len(frames))
    arrays = feet, zeros, zeros, zeros > 0, feet.astype(np.float32), np.arange(len(frames) + 1)
    return Track(1, frames, frames / rate_hz, *arrays, rate_hz=rate_hz)


def build_truth(rate_hz=10.0):
    rows = [(i, i / rate_hz, name, i / 10, y) for name, y in LANES.items() for i in range(100)]
    return pd.DataFrame(rows, columns=["frame", "time", "person", "x", "y"])


@dataclass
class TrackedSequence:
    tracks: list

    def load_subjects(self):
        return match_tracks_to_ground_truth(self.tracks, build_truth())


class LaneClassifier:
    def fit(self, windows, labels):
        self.labels = {
            window.feet[0, 1]: name for window, name in zip(windows, labels, strict=True)
        }

    def predict(self, windows):
        return [self.labels[window.feet[0, 1]] for window in windows]


def test_a_probe_that_tracking_lost_is_an_error():
    complete, truncated = (
        TrackedSequence([build_track(0), build_track(2)]),
        TrackedSequence([build_track(0), build_track(2, stop=50)]),
    )
    protocol = Protocol(window_s=2, probe_windows=81)  # Every start, once.
    scores = score(
        [Trial("S", "VLP-16", 0, (complete,), (truncated,))], {"lane": LaneClassifier()}, protocol
    )
    # Bob's track holds more than half of the windows that start at frames 0 to 39.
    assert scores.groupby("person").correct.sum().to_dict() == {"Ann": 81, "Bob": 40}
    assert (scores.lost == ~scores.correct).all()


def test_window_keeps_the_frames_after_an_identity_switch():
    switched = build_track(0)
    switched.feet[50:, 1] = 2
    ann, bob = match_tracks_to_ground_truth([switched], build_truth())
    assert ann.get_window(slice(35, 55)).frames.tolist() == list(range(35, 55))
    assert bob.get_window(slice(35, 55)) is None


@pytest.mark.parametrize("rate_hz", [5, 20])
def test_a_window_is_measured_in_seconds(rate_hz):
    subjects = match_tracks_to_ground_truth(
        [build_track(y, rate_hz=rate_hz) for y in LANES.values()], build_truth(rate_hz)
    )
    windows, labels = sample_windows(subjects, 3, 4, np.random.default_rng(0))
    assert [window.seconds for window in windows] == [4] * 6
    assert labels == ["Ann"] * 3 + ["Bob"] * 3
    with pytest.raises(LgeiError, match="no track of Ann lasts 30 s"):
        sample_windows(subjects, 3, 30, np.random.default_rng(0))


def test_table_1_trains_on_one_segment_and_tests_on_the_next():
    trials = build_simulated_trials([0])
    segments = {t.sequence: (t.train[0].segment, t.test[0].segment) for t in trials}
    assert segments == {"N3/1": (0, 1), "N3/2": (1, 2), "N3/3": (2, 0), "F4": (0, 1), "F5": (0, 1)}
    assert len({(t.sequence, t.sensor) for t in trials}) == 10


def test_the_interval_is_students_over_casts():
    # Tables give t = 2.776 for four degrees of freedom, and here the standard error is 0.707.
    assert compute_confidence_interval([1, 2, 3, 4, 5]) == pytest.approx(
        (3, 1.037, 4.963), abs=1e-3
    )
    probes = pd.DataFrame({"row": "a", "cast": [0, 0, 0, 1], "correct": [True] * 3 + [False]})
    assert summarise(probes, ["row"]).iloc[0].tolist() == ["a", 0.5, 0, 1, 2]


def test_custom_classifier_of_the_manual_is_scored_in_20_lines(monkeypatch):
    monkeypatch.setenv("LGEI_JOBS", "1")
    code = re.search(
        "```python\n(.*?)```", (PROJECT_DIRECTORY / "docs/study.md").read_text(), re.S
    )[1]
    assert len(code.splitlines()) <= 20
    exec(code, namespace := {})
    assert namespace["scores"].correct.mean() > 0.5
