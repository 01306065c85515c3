"""The training variants move the hands and hips as their labels say."""

import numpy as np
import pytest

from lgei.recognition.activity.labels import GESTURES
from lgei.simulate.gesture_variants import VariedGestures


@pytest.fixture(scope="module")
def gestures():
    rng = np.random.default_rng(0)
    return [VariedGestures().draw(rng, 0) for _ in range(400)]


def compute_hand_positions(gesture):
    """Return (N, 2, 3) metres from the neck, for the left and the right hand."""
    arms = gesture.directions[:, 2:].reshape(-1, 2, 2, 3)
    return 0.3 * arms[:, :, 0] + 0.36 * arms[:, :, 1] + [[0, 0.18, 0], [0, -0.18, 0]]


def compute_lateral_motion_fraction(gesture):
    """Return the lateral fraction of the higher hand's horizontal path, in mid-gesture."""
    hands = compute_hand_positions(gesture)
    hands = hands[len(hands) // 3 : -len(hands) // 3, np.ptp(hands[..., 2], axis=0).argmax()]
    forward_m, lateral_m = abs(np.diff(hands[:, :2], axis=0)).sum(axis=0)
    return lateral_m / (forward_m + lateral_m)


def test_every_gesture_occurs_and_starts_and_ends_at_rest(gestures):
    assert set(GESTURES) < {gesture.activity for gesture in gestures}
    for gesture in gestures:
        assert 1.1 <= gesture.duration_s <= 8
        assert (gesture.directions[[0, -1], 2:, 2] <= 0).all()
        assert gesture.crouch[[0, -1]].max() < 0.05


def test_a_wave_swings_sideways_and_a_knock_forwards(gestures):
    wave, knock = (
        [compute_lateral_motion_fraction(g) for g in gestures if g.activity == activity]
        for activity in ("wave", "knock")
    )
    assert np.quantile(wave, 0.15) > 0.5 > np.quantile(knock, 0.85)


def test_the_hands_meet_in_a_clap(gestures):
    claps = [compute_hand_positions(g) for g in gestures if g.activity == "clap"]
    assert max(np.linalg.norm(np.diff(hands, axis=1), axis=-1).min() for hands in claps) < 0.2


def test_only_a_bend_lowers_the_head(gestures):
    for gesture in gestures:
        trunk = gesture.directions[:, 0]
        drop_m = (0.85 * gesture.crouch + 0.7 * (1 - trunk[:, 2]) * trunk.any(axis=1)).max()
        if gesture.activity == "bend":
            assert drop_m > 0.15
        elif gesture.activity != "phone":  # It may be picked up from a table.
            assert drop_m < 0.15
