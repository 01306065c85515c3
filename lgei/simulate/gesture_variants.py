"""A wider range of gestures, and of movements that resemble them, for training the detector.

`ScriptedGestures` has slow, staged gestures. Real ones are also brief, small and close to the body,
and they occur among movements such as clapping and knocking, which are not events.
"""

from dataclasses import dataclass, replace

import numpy as np

from lgei.simulate.gesture_poses import (
    ARM,
    AZIMUTH,
    ELEVATION,
    FOREARM,
    HEAD,
    HIPS,
    OTHER_ARM,
    OTHER_FOREARM,
    OTHER_UPPER_ARM,
    OUTWARD_TILT,
    TRUNK,
    UPPER_ARM,
    Pose,
    Script,
    Trial,
    compute_directions,
)
from lgei.simulate.gesture_schedule import Gesture
from lgei.simulate.gestures import SCRIPTS, draw_scripted_gesture

FAST_FRACTION = 0.45  # Of the gestures that are played faster than scripted,
MAX_SPEEDUP = 2.2  # by up to this factor.
MIN_DURATION_S = 1.1


@dataclass(frozen=True)
class VariedGestures:
    """A sampler of `VARIANTS` at varied speed. No subject has habits.

    Attributes
    ----------
    interval_s : float
        Mean time between gestures.
    """

    interval_s: float = 3.0

    def draw(self, rng: np.random.Generator, habit_seed: int) -> Gesture:
        """Draw one gesture. Its activity is one of `GESTURES`, or the name of a distractor."""
        weights = np.array([variant.weight for variant in VARIANTS])
        variant = VARIANTS[rng.choice(len(VARIANTS), p=weights / weights.sum())]
        gesture = draw_scripted_gesture(
            variant.activity,
            variant.script,
            rng,
            int(rng.integers(2**31)),
            variant.duration_range_s,
            variant.walking_fraction,
        )
        if rng.random() < variant.two_handed_walking_fraction:
            gesture = replace(gesture, is_walking=True)
        speedup = rng.uniform(1, variant.max_speedup) if rng.random() < FAST_FRACTION else 1
        return replace(gesture, duration_s=max(gesture.duration_s / speedup, MIN_DURATION_S))


@dataclass(frozen=True)
class _Variant:
    activity: str
    script: Script
    weight: float
    duration_range_s: tuple[float, float] = (2.0, 5.0)
    walking_fraction: float = 0.0
    max_speedup: float = MAX_SPEEDUP
    two_handed_walking_fraction: float = 0.0


def _raise_forearm(trial: Trial) -> Pose:
    """Return a pose sequence with one hand in front of the shoulder or of the head."""
    poses = trial.repeat_rest_pose()
    poses[:, UPPER_ARM, :2] = trial.draw_uniform(25, 115), trial.draw_uniform(-5, 60)
    poses[:, FOREARM, :2] = trial.draw_uniform(130, 178), 0
    poses[:, FOREARM, OUTWARD_TILT] = trial.draw_uniform(-0.4, 0.25)
    return poses


def _script_small_wave(trial: Trial, two_handed: bool = False) -> Pose:
    """Script a raised forearm that swings sideways, in front of the body."""
    poses = _raise_forearm(trial)
    swing = trial.compute_oscillation(trial.draw_uniform(1, 2.2), trial.draw_uniform(0, 1))
    poses[:, FOREARM, OUTWARD_TILT] += trial.draw_uniform(0.17, 0.7) * swing
    poses[:, UPPER_ARM, AZIMUTH] += trial.draw_uniform(-6, 12) * swing
    if two_handed:
        poses[:, UPPER_ARM, :2] += 15, 35
        poses[:, FOREARM, OUTWARD_TILT] += 0.2
        poses[:, OTHER_ARM] = poses[:, ARM]
    return trial.hold_pose(poses, trial.draw_uniform(0.35, 0.9))


def _script_knock(trial: Trial) -> Pose:
    """Script a raised forearm that swings forwards and backwards."""
    poses = _raise_forearm(trial)
    swing = trial.compute_oscillation(trial.draw_uniform(1.3, 2.4), trial.draw_uniform(0, 1))
    poses[:, FOREARM, ELEVATION] += trial.draw_uniform(4, 28) * swing - trial.draw_uniform(8, 20)
    poses[:, FOREARM, AZIMUTH] = trial.draw_uniform(-15, 10)
    poses[:, UPPER_ARM, ELEVATION] -= trial.draw_uniform(0, 7) * swing
    poses[:, UPPER_ARM, AZIMUTH] *= 0.7
    return trial.hold_pose(poses, trial.draw_uniform(0.35, 0.9))


def _script_clap(trial: Trial) -> Pose:
    """Script hands that meet between the waist and the face."""
    poses = trial.repeat_rest_pose()
    poses[:, UPPER_ARM, :2] = trial.draw_uniform(12, 70), trial.draw_uniform(-5, 50)
    poses[:, FOREARM, :2] = trial.draw_uniform(90, 165), 0
    elbow_outward_m = 0.18 + 0.3 * compute_directions(poses[:1])[0, UPPER_ARM, 1]
    closed_tilt = -np.tan(np.arcsin(min((elbow_outward_m - 0.03) / 0.38, 0.8)))
    swing = trial.compute_oscillation(trial.draw_uniform(1, 2.4), trial.draw_uniform(0, 1))
    poses[:, FOREARM, OUTWARD_TILT] = closed_tilt + trial.draw_uniform(0.05, 0.5) * (1 + swing)
    poses[:, OTHER_ARM] = poses[:, ARM]
    return trial.hold_pose(poses, trial.draw_uniform(0.35, 0.9))


def _script_crossed_arms(trial: Trial) -> Pose:
    """Script arms that are folded, or crossed on the chest. One arm moves before the other."""
    pose = trial.rest_pose.copy()
    pose[UPPER_ARM, :2] = trial.draw_uniform(20, 70), trial.draw_uniform(-15, 40)
    pose[FOREARM, :2] = trial.draw_uniform(90, 145), trial.draw_uniform(-100, -60)
    pose[OTHER_ARM, :2] = pose[ARM, :2] + trial.rng.normal(0, 7, (2, 2))
    poses = trial.hold_pose(pose, trial.draw_uniform(0.4, 1.1))
    poses[:, OTHER_ARM] = trial.hold_pose(pose, trial.draw_uniform(0.4, 1.1))[:, OTHER_ARM]
    return poses


def _script_jog(trial: Trial) -> Pose:
    """Script bent arms that swing alternately, and hips that bounce."""
    poses, frequency_hz = trial.repeat_rest_pose(), trial.draw_uniform(0.7, 1.3)
    swing = trial.draw_uniform(5, 35) * trial.compute_oscillation(frequency_hz)
    upper_deg, elbow_deg = trial.draw_uniform(-20, 10), trial.draw_uniform(50, 120)
    for (upper, forearm), sign in ((ARM, 1), (OTHER_ARM, -1)):
        poses[:, [upper, forearm], ELEVATION] = np.add.outer(sign * swing, [0, elbow_deg])
        poses[:, [upper, forearm], ELEVATION] += upper_deg
        poses[:, [upper, forearm], AZIMUTH] = 0, trial.draw_uniform(-40, 0)
        poses[:, upper, OUTWARD_TILT] = trial.draw_uniform(0.1, 0.4)
    poses[:, [TRUNK, HEAD], ELEVATION] -= trial.draw_uniform(0, 12)
    bounce = 1 + trial.compute_oscillation(2 * frequency_hz)
    poses[:, HIPS, 0] = trial.draw_uniform(0, 0.05) * bounce
    return trial.hold_pose(poses, trial.draw_uniform(0.3, 0.7))


def _script_reach(trial: Trial) -> Pose:
    """Script one or both arms extended and held still, as in pointing or pushing."""
    pose, elevation_deg = trial.rest_pose.copy(), trial.draw_uniform(35, 100)
    pose[ARM, ELEVATION] = elevation_deg, elevation_deg + trial.draw_uniform(0, 25)
    if trial.draw_bool(0.4):
        pose[ARM, AZIMUTH] = trial.draw_uniform(-10, 20)
        pose[OTHER_ARM] = pose[ARM]
    else:
        pose[ARM, AZIMUTH] = trial.draw_uniform(-10, 80)
    return trial.hold_pose(pose, trial.draw_uniform(0.4, 1))


def _script_squat(trial: Trial) -> Pose:
    """Script a squat with an upright trunk. The arms may be raised before it and lowered after."""
    pose, lean_deg = trial.rest_pose.copy(), trial.draw_uniform(0, 45)
    pose[[TRUNK, HEAD], ELEVATION] = 180 - lean_deg, 180 - lean_deg * trial.draw_uniform(0, 1)
    pose[HIPS, 0] = trial.draw_uniform(0.2, 0.68)
    if trial.draw_bool(0.55):
        pose[ARM, ELEVATION] = trial.draw_uniform(65, 105) + np.array([0, 8])
        pose[ARM, AZIMUTH] = trial.draw_uniform(-10, 20)
    else:
        pose[UPPER_ARM, :2] = trial.draw_uniform(5, 60), trial.draw_uniform(0, 60)
        pose[FOREARM, :2] = trial.draw_uniform(10, 150), trial.draw_uniform(-70, 10)
    pose[OTHER_ARM] = pose[ARM]
    poses = trial.hold_pose(pose, trial.draw_uniform(0.35, 1))
    # The hips are down for the middle part of the gesture.
    half_width = trial.draw_uniform(0.2, 0.5)
    offsets = abs(trial.times / trial.duration_s - 0.5) / half_width
    depth = np.sin(np.pi / 2 * np.clip((1 - offsets) * trial.draw_uniform(1, 1.8), 0, 1)) ** 2
    body = [TRUNK, HEAD, HIPS]
    poses[:, body] = trial.rest_pose[body] + np.multiply.outer(
        depth, (pose - trial.rest_pose)[body]
    )
    return poses


def _script_pick_up(trial: Trial) -> Pose:
    """Script one hand that reaches the ground, in front or to the side."""
    pose, lean_deg = trial.rest_pose.copy(), trial.draw_uniform(45, 115)
    pose[[TRUNK, HEAD], ELEVATION] = 180 - lean_deg, 180 - lean_deg * trial.draw_uniform(0.7, 1.2)
    pose[[TRUNK, HEAD], AZIMUTH] = trial.draw_uniform(-15, 50)
    pose[HIPS, 0] = trial.draw_uniform(0.05, 0.6)
    pose[ARM, :2] = trial.draw_uniform(0, 30), trial.draw_uniform(0, 90)
    pose[OTHER_UPPER_ARM, :2] = trial.draw_uniform(10, 70), 155
    pose[OTHER_FOREARM, :2] = trial.draw_uniform(0, 60), trial.draw_uniform(-50, 0)
    return trial.hold_pose(pose, trial.draw_uniform(0.7, 1.5))


# The classes that are hardest to separate have the largest weights.
VARIANTS = (
    _Variant("bend", SCRIPTS["bend"], 0.8, (2, 8)),
    _Variant("bend", _script_squat, 1),
    _Variant("bend", _script_pick_up, 0.3),
    _Variant("watch", SCRIPTS["watch"], 2.2, (2, 8), 0.08, max_speedup=1.3),
    _Variant("phone", SCRIPTS["phone"], 2.8, (2, 8), 0.08, max_speedup=1.1),
    _Variant("wave", SCRIPTS["wave"], 2, (2, 8), 0.08, max_speedup=1.8),
    _Variant("wave", _script_small_wave, 2.2, walking_fraction=0.04),
    _Variant("wave2", SCRIPTS["wave2"], 0.8, (2, 8), max_speedup=1.8),
    _Variant("wave2", lambda trial: _script_small_wave(trial, two_handed=True), 0.2),
    _Variant("fidget", SCRIPTS["fidget"], 1.8, (2, 8), two_handed_walking_fraction=0.25),
    _Variant("knock", _script_knock, 2),
    _Variant("clap", _script_clap, 1),
    _Variant("cross arms", _script_crossed_arms, 1),
    _Variant("jog", _script_jog, 0.6, two_handed_walking_fraction=0.5),
    _Variant("reach", _script_reach, 0.7),
)
