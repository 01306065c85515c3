"""Scripted gestures: key poses that vary between subjects and between trials.

The parameter ranges cover the odd-numbered actors of KARD (Gaglio, Lo Re and Morana, 2014) and of
Florence 3D Actions, and extend to smaller, unstaged movements. docs/activities.md lists the
measurements. The even-numbered actors are held out for scoring.
"""

from dataclasses import dataclass

import numpy as np

from lgei.recognition.activity.labels import GESTURES
from lgei.simulate.gesture_poses import (
    ARM,
    FOREARM,
    FORWARD_TILT,
    HEAD,
    HIPS,
    OTHER_ARM,
    TRUNK,
    UPPER_ARM,
    Pose,
    Script,
    Trial,
    compute_directions,
)
from lgei.simulate.gesture_schedule import Gesture


@dataclass(frozen=True)
class ScriptedGestures:
    """A sampler of scripted gestures.

    Attributes
    ----------
    names : tuple of str
        Activities, drawn uniformly. "fidget" is idle movement while standing.
    interval_s : float
        Mean time between gestures.
    duration_range_s : (float, float)
        Minimum and maximum duration of a gesture.
    walking_fraction : float
        Fraction of one-handed gestures that are made while walking.
    """

    names: tuple[str, ...] = GESTURES
    interval_s: float = 6.0
    duration_range_s: tuple[float, float] = (2.0, 8.0)
    walking_fraction: float = 0.0

    def draw(self, rng: np.random.Generator, habit_seed: int) -> Gesture:
        """Draw one gesture of the subject whose habits are seeded by `habit_seed`."""
        name = self.names[rng.integers(len(self.names))]
        return draw_scripted_gesture(
            name, SCRIPTS[name], rng, habit_seed, self.duration_range_s, self.walking_fraction
        )


def draw_scripted_gesture(
    activity: str,
    script: Script,
    rng: np.random.Generator,
    habit_seed: int,
    duration_range_s: tuple[float, float],
    walking_fraction: float,
) -> Gesture:
    """Run a script with the subject's preferred hand, and add postural drift.

    Parameters
    ----------
    activity : str
        The gesture's label.
    script : Script
        Generates the poses, with the leading arm on the left.
    rng : Generator
        Draws the variation between trials.
    habit_seed : int
        Seeds the subject's habitual parameters.
    duration_range_s : (float, float)
        Minimum and maximum duration.
    walking_fraction : float
        The probability that a one-handed gesture is made while walking.

    Returns
    -------
    Gesture
    """
    trial = Trial(rng, np.random.default_rng([habit_seed, *activity.encode()]), duration_range_s)
    is_right_handed = trial.draw_bool(0.5)
    poses = script(trial)
    poses[:, :HIPS, :2] += trial.draw_drift((HIPS, 2)) * np.array([[1, 1, 3, 3, 2, 2]]).T
    directions = compute_directions(poses)
    is_one_handed = activity in ("watch", "phone", "wave", "knock")
    is_walking = is_one_handed and rng.random() < walking_fraction
    if is_walking or (is_one_handed and not trial.uses_both_arms and rng.random() < 0.4):
        directions[:, [TRUNK, *OTHER_ARM]] = 0
    gesture = Gesture(activity, trial.duration_s, directions, poses[:, HIPS, 0], is_walking)
    return mirror_gesture(gesture) if is_right_handed else gesture


def mirror_gesture(gesture: Gesture) -> Gesture:
    """Return `gesture` with left and right exchanged."""
    directions = gesture.directions[:, [TRUNK, HEAD, *OTHER_ARM, *ARM]] * [1, -1, 1]
    return Gesture(
        gesture.activity, gesture.duration_s, directions, gesture.crouch, gesture.is_walking
    )


def _script_bend(trial: Trial) -> Pose:
    """Script a bow, stoop or squat, with arms that hang, reach forward or trail."""
    pose, squat = trial.rest_pose.copy(), trial.draw_bool(0.3)
    lean = trial.draw_uniform(30 if squat else 40, 105)
    pose[[TRUNK, HEAD], 0] = 180 - lean, 180 - lean * trial.draw_uniform(0.6, 1.3)
    pose[[TRUNK, HEAD], 1] = trial.draw_uniform(-20, 20)
    pose[HIPS, 0] = (
        trial.draw_uniform(0.25, 0.65) if squat else max(trial.draw_uniform(-0.15, 0.3), 0)
    )
    trail = trial.draw_uniform(-0.5, 0.9) * lean
    for upper, forearm in (ARM, OTHER_ARM):
        pose[upper, :2] = abs(trail) + trial.draw_uniform(0, 15), 160 if trail > 0 else 15
        pose[forearm, :2] = (
            trial.draw_uniform(10, 50) - trail * trial.draw_uniform(0.3, 1),
            trial.draw_uniform(-50, 20),
        )
    if trial.draw_bool(0.2):
        pose[FOREARM, :2] = trial.draw_uniform(60, 110), trial.draw_uniform(-110, -60)
    return trial.hold_pose(pose, trial.draw_uniform(0.6, 1.8))


def _script_watch(trial: Trial) -> Pose:
    """Script the forearm across the body, between waist and eye level."""
    pose, elevation_deg = trial.rest_pose.copy(), 25 + 95 * trial.draw_uniform(0, 1) ** 0.8
    pose[UPPER_ARM, :2] = elevation_deg, trial.draw_uniform(-15, 65)
    pose[FOREARM, :2] = trial.draw_uniform(90, 135), trial.draw_uniform(-100, -45)
    pose[HEAD, 0] = 180 - trial.draw_uniform(0, 0.4) * (130 - elevation_deg)
    if trial.draw_bool(0.12):  # The other hand draws back the sleeve.
        trial.uses_both_arms = True
        pose[OTHER_ARM, :2] = [0.4 * elevation_deg, 30], [trial.draw_uniform(100, 130), -50]
    return trial.hold_pose(pose, trial.draw_uniform(0.4, 1.1))


def _script_phone(trial: Trial) -> Pose:
    """Script the hand at the ear, directly or after picking up the phone."""
    pose = trial.rest_pose.copy()
    pose[UPPER_ARM, :2] = (
        15 + 50 * (trial.draw_uniform(0, 1) + trial.draw_uniform(0, 1) ** 2),
        trial.draw_uniform(10, 95),
    )
    elbow = 0.3 * compute_directions(pose[None])[0, UPPER_ARM]  # Metres from the shoulder.
    ear = trial.draw_uniform(0, 0.15), trial.draw_uniform(-0.12, 0), trial.draw_uniform(0.08, 0.22)
    forward, out, up = ear - elbow
    pose[FOREARM, :2] = np.degrees(
        [np.arctan2(np.hypot(forward, out), -up), np.arctan2(out, forward)]
    )
    pose[FOREARM, 1] -= 360 * (pose[FOREARM, 1] > 90)
    pose[HEAD, 1] = trial.draw_uniform(-90, 90)
    if trial.duration_s < 3.5 or trial.draw_bool(0.45):
        return trial.hold_pose(pose, trial.draw_uniform(0.5, 1.3))
    pickup_pose, lean = trial.rest_pose.copy(), max(trial.draw_uniform(-12, 30), 0)
    pickup_pose[UPPER_ARM, :2] = trial.draw_uniform(15, 45), trial.draw_uniform(30, 110)
    pickup_pose[FOREARM, :2] = trial.draw_uniform(35, 85), trial.draw_uniform(-10, 70)
    pickup_pose[[TRUNK, HEAD], :2] = 180 - lean, trial.draw_uniform(20, 110)
    pickup_pose[HIPS, 0] = trial.draw_uniform(0, 0.003) * lean
    return trial.hold_pose(pose, trial.draw_uniform(1.4, 2.8), via=pickup_pose)


def _script_wave(trial: Trial, two_handed: bool = False) -> Pose:
    """Script an overhead wave, a wave from the elbow, or a horizontal sweep."""
    pose = trial.repeat_rest_pose()
    style, lag_s = trial.draw_uniform(0, 0.75 if two_handed else 1), trial.draw_uniform(0, 2)
    if style > 0.75:
        sweep = trial.compute_oscillation(trial.draw_uniform(0.25, 0.8), lag_s)
        pose[:, ARM, 0] = trial.draw_uniform(70, 105), trial.draw_uniform(95, 135)
        pose[:, UPPER_ARM, 1] = trial.draw_uniform(10, 40) + trial.draw_uniform(30, 60) * sweep
        pose[:, FOREARM, 1] = pose[:, UPPER_ARM, 1] - trial.draw_uniform(5, 40)
    else:
        high = style < 0.55
        frequency_hz = trial.draw_uniform(0.45, 1.5) if high else trial.draw_uniform(0.8, 2.4)
        elevation_deg = trial.draw_uniform(105, 160) if high else trial.draw_uniform(45, 110)
        shoulder = trial.draw_uniform(0, 40 if high else 10)
        elbow = trial.draw_uniform(5 if high else 18, 45) + shoulder / 2
        pose[:, UPPER_ARM, 0] = elevation_deg + shoulder * trial.compute_oscillation(
            frequency_hz, lag_s
        )
        pose[:, FOREARM, 0] = trial.draw_uniform(140, 190) + elbow * trial.compute_oscillation(
            frequency_hz, lag_s + 0.05
        )
        pose[:, ARM, 1] = trial.draw_uniform(45 if high else 30, 105), 90
        pose[:, FOREARM, FORWARD_TILT] = trial.draw_uniform(0, 0.6)
    if two_handed:
        pose[:, OTHER_ARM] = pose[:, ARM]
        if trial.draw_bool(0.2):  # The arms swing the same way, and not as mirror images.
            pose[:, OTHER_ARM, 0] = 2 * pose[:, ARM, 0].mean(axis=0) - pose[:, ARM, 0]
        pose[:, OTHER_ARM, :2] += trial.rng.normal(0, 6, (2, 2))
    return trial.hold_pose(pose, trial.draw_uniform(0.45, 1.3))


def _script_fidget(trial: Trial) -> Pose:
    stances = [
        [[20, 45], [95, -80]],  # Arms folded,
        [[38, 25], [100, -85]],  # or folded high.
        [[20, 30], [110, -35]],  # Reading something in both hands.
        [[40, 115], [45, -65]],  # Hands on hips.
        [[20, 120], [25, -30]],  # Hands in pockets.
        [[25, 150], [35, -110]],  # Hands behind the back.
        [[12, 50], [50, -55]],  # Hands clasped.
        [[12, 90], [80, -15]],  # Holding something, or talking.
        *[trial.rest_pose[ARM, :2]] * 3,  # Only shifting the weight.
    ]
    pose = trial.rest_pose.copy()
    stance = np.array(stances[trial.rng.integers(len(stances))])
    pose[ARM + OTHER_ARM, :2] = np.tile(stance, (2, 1)) + trial.rng.normal(0, 5, (4, 2))
    pose[[TRUNK, HEAD], :2] = trial.rng.uniform([[170, -120], [145, -90]], [[180, 120], [180, 90]])
    return trial.hold_pose(pose, trial.draw_uniform(0.5, 1.2))


SCRIPTS: dict[str, Script] = {
    "bend": _script_bend,
    "watch": _script_watch,
    "phone": _script_phone,
    "wave": _script_wave,
    "wave2": lambda trial: _script_wave(trial, two_handed=True),
    "fidget": _script_fidget,
}
