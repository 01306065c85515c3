import numpy as np
import pandas as pd
import pytest

from lgei.evaluation.observation import observe_view
from lgei.evaluation.placement import (
    Method,
    PlacementProtocol,
    evaluate_placement,
    recommend_placement,
)
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.simulate import Mount


def build_table(curves):
    rows = [
        (distance, height, 0, accuracy)
        for height, curve in curves.items()
        for distance, accuracy in zip((4, 6, 9, 12, 16), curve, strict=True)
    ]
    return pd.DataFrame(rows, columns=["distance", "mount_height", "tilt", "accuracy"])


def test_the_longest_unbroken_run_of_usable_distances_wins():
    curves = {1: (1, 1, 0.5, 1, 1), 2: (0.2, 0.91, 0.97, 0.9, 0.8)}
    advice = recommend_placement(build_table(curves), target=0.9)
    assert (advice.mount_height, advice.distance, advice.usable) == (2, 9, (6, 12))


def test_best_placement_is_recommended_without_a_range_if_none_is_usable():
    advice = recommend_placement(build_table({1: (0.6,) * 5, 2: (0, 0.8, 0, 0, 0)}), target=0.9)
    assert (advice.mount_height, advice.distance, advice.usable) == (2, 6, None)


@pytest.mark.parametrize("perfect_tracking", [False, True])
@pytest.mark.parametrize("tilt", [45, -45])
def test_sensor_with_no_subject_in_view_loses_every_window(perfect_tracking, tilt):
    (row,) = evaluate_placement(
        Mount(distance=16, tilt=tilt),
        0,
        {"ours": Method(OpenSetClassifier())},
        PlacementProtocol(people=3, walk_s=12),
        lambda view: observe_view(view, perfect_tracking),
    ).to_dict("records")
    assert (row["correct"], row["lost"], row["points"]) == (0, 1, 0)


class RejectingClassifier:
    """Its top match is always the first subject, with a score below the threshold."""

    def fit(self, windows, labels):
        self.classes_ = np.unique(labels)

    def decision_function(self, windows):
        return np.tile(-1.0 - np.arange(len(self.classes_)), (len(windows), 1))


def test_rejected_window_is_an_error_and_subgroups_share_one_gallery():
    methods, protocol = {"": Method(RejectingClassifier())}, PlacementProtocol(people=7, walk_s=12)
    (row,) = evaluate_placement(Mount(), 0, methods, protocol).to_dict("records")
    assert (row["correct"], row["closest"]) == (0, pytest.approx(1 / 7))
