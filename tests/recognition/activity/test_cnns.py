import numpy as np
import pytest

from lgei.recognition.activity.cnns import ActivityCNNs, build_one_vs_rest_cnns
from lgei.recognition.activity.labels import ACTIVITIES
from lgei.recognition.keras_training import OptimizerConfig


def test_one_vs_rest_networks_share_no_weights():
    model = build_one_vs_rest_cnns((20, 15, 1), 5)
    fig4 = (7 * 7 * 5 + 5) + (7 * 5 * 5 * 20 + 20) + (20 + 1)
    assert model.count_params() == 5 * fig4

    images = np.random.default_rng(0).random((3, 20, 15, 1), np.float32)
    before, weights = np.asarray(model(images)), model.get_weights()
    weights[0][..., 10:15] += 0.1  # The third network's five filters.
    model.set_weights(weights)
    assert (np.asarray(model(images)) != before).any(axis=0).tolist() == [0, 0, 1, 0, 0]


def test_image_with_no_positive_score_is_classified_as_walk():
    def draw_images(seed):
        drawn = np.random.default_rng(seed).normal(0, 0.1, (20, 6, 2, 20, 15))
        for gesture in range(1, 6):
            drawn[:, gesture, :, 3 * gesture : 3 * gesture + 2, 4:11] += 1
        return drawn.reshape(-1, 2, 20, 15)

    networks = ActivityCNNs(OptimizerConfig(steps=150)).fit(draw_images(0), 20 * ACTIVITIES)
    assert tuple(networks.predict(draw_images(1))) == 20 * ACTIVITIES


@pytest.mark.parametrize(("balanced", "expected"), [(True, 0), (False, -2 / 3)])
def test_balanced_networks_score_an_uninformative_image_at_zero(balanced, expected):
    # The constant that minimises the MSE is the weighted mean of the targets: 1/6 - 5/6 unweighted.
    images = np.zeros((60, 2, 20, 15))
    networks = ActivityCNNs(OptimizerConfig(steps=150), balanced=balanced)
    scores = networks.fit(images, 10 * ACTIVITIES).decision_function(images[:1])
    assert scores == pytest.approx(expected, abs=0.1)


def test_selected_threshold_separates_gestures_from_standing():
    networks = ActivityCNNs(gestures=("wave",))
    networks.decision_function = lambda scores: scores
    scores = np.array([[-0.2], [-0.32], [-0.48], [-0.9]])
    networks.select_threshold(scores, ["wave", "wave", "stand", "walk"])
    assert networks.predict(scores).tolist() == ["wave", "wave", "walk", "walk"]
