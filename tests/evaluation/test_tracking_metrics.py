import numpy as np
import pandas as pd
import pytest

from lgei.core.track import Track
from lgei.evaluation.tracking_metrics import (
    assign_track_subjects,
    compute_idf1,
    compute_track_purity,
)

TRUTH = pd.DataFrame(
    [(frame, name, x, 0.0, 50) for frame in range(10) for name, x in (("A", 0.0), ("B", 5.0))],
    columns=["frame", "person", "x", "y", "points"],
)


def make_track(id, xs):
    frames, zeros = np.arange(len(xs)), np.zeros(len(xs))
    points, offsets = np.zeros((len(xs), 3), np.float32), np.arange(len(xs) + 1)
    return Track(
        id, frames, frames / 10, np.c_[xs, zeros, zeros], zeros, zeros, zeros > 0, points, offsets
    )


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        ([make_track(1, [0.39] * 10), make_track(2, [5] * 10)], 1),
        ([make_track(1, [0.41] * 10), make_track(2, [5] * 10)], 0.5),
        ([make_track(1, [0] * 7 + [5] * 3), make_track(2, [5] * 7 + [0] * 3)], 0.7),
        ([make_track(1, [0] * 10)], 2 / 3),
        ([], 0),
    ],
)
def test_idf1_by_hand(tracks, expected):
    assert compute_idf1(tracks, TRUTH) == pytest.approx(expected)


def test_frames_with_few_points_of_a_subject_are_ignored():
    truth = TRUTH.assign(points=np.where(TRUTH.frame < 5, 50, 7))
    assert compute_idf1([make_track(1, [0] * 10), make_track(2, [5] * 5)], truth) == 1


def test_a_track_is_assigned_its_most_frequent_subject():
    tracks = [make_track(1, [0] * 3 + [5] * 7), make_track(2, [9] * 10)]
    assert assign_track_subjects(tracks, TRUTH) == {1: "B"}


def test_purity_is_the_fraction_of_frames_on_the_most_frequent_subject():
    tracks = [make_track(4, [0] * 3 + [5] * 7), make_track(5, [0] * 10), make_track(6, [9] * 10)]
    assert compute_track_purity(tracks, TRUTH).to_dict() == {4: 0.7, 5: 1, 6: 0}
