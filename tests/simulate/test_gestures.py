"""Scripted and recorded gestures place the hands and head as their activity requires."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgei.core.errors import FileError
from lgei.recognition.activity.labels import GESTURES
from lgei.simulate.gestures import ScriptedGestures
from lgei.simulate.recorded_gestures import is_held_out, read_recorded_gestures


def compute_wrist_positions(gesture):
    """N x 2 x 3 metres from the neck: left, then right."""
    arms = gesture.directions[:, 2:].reshape(-1, 2, 2, 3)
    return 0.3 * arms[:, :, 0] + 0.27 * arms[:, :, 1] + [[0, 0.19, 0], [0, -0.19, 0]]


def matches_activity(gesture):
    moving = gesture.directions[0, 2::2].any(axis=-1)
    hands = compute_wrist_positions(gesture)[:, moving]
    raised = (hands[..., 2].max(axis=0) > -0.12).sum()
    match gesture.activity:
        case "bend":
            return gesture.directions[:, 0, 2].min() < np.cos(np.radians(25))
        case "watch":
            return (
                (hands[..., 0] > 0.08) & (abs(hands[..., 1]) < 0.35) & (hands[..., 2] > -0.35)
            ).any()
        case "phone":
            return np.linalg.norm(hands - (0, 0, 0.18), axis=-1).min() < 0.36
    return raised == {"wave": 1, "wave2": 2}[gesture.activity]


@given(st.integers(0, 10**6))
@pytest.mark.parametrize("name", GESTURES)
def test_scripted_gestures_start_and_end_at_rest_and_match_their_activity(name, seed):
    gesture = ScriptedGestures((name,)).draw(np.random.default_rng(seed), habit_seed=seed)
    assert gesture.activity == name and 2 <= gesture.duration_s <= 8
    assert (gesture.directions[[0, -1], 2:, 2] <= 0).all()
    assert matches_activity(gesture)


def test_handedness_is_consistent_per_subject_and_balanced():
    rng, sampler = np.random.default_rng(0), ScriptedGestures(("wave",))

    def compute_left_hand_fraction(habit_seed):
        waves = [sampler.draw(rng, habit_seed).directions for _ in range(10)]
        return np.mean([wave[:, 3, 2].max() > wave[:, 5, 2].max() for wave in waves])

    fractions = np.array([compute_left_hand_fraction(habit_seed) for habit_seed in range(30)])
    assert 0.25 < fractions.mean() < 0.75 and abs(fractions - 0.5).mean() > 0.3


def test_recorded_gestures_match_their_activity_and_are_split_by_actor(public):
    directory = public("motion/kard.zip").parent
    all_clips = read_recorded_gestures(directory, lambda _: True).clips
    held_out_clips = set(read_recorded_gestures(directory, is_held_out).clips)
    assert 0.4 < len(held_out_clips) / len(all_clips) < 0.6
    for name in GESTURES:  # The Kinect loses a limb in a few clips.
        assert (
            np.mean([matches_activity(clip) for clip in all_clips if clip.activity == name]) > 0.85
        )


def test_missing_recordings_error_names_the_make_target(tmp_path):
    with pytest.raises(FileError, match="make data"):
        read_recorded_gestures(tmp_path, is_held_out)
