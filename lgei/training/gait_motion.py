"""Randomised walking for the identity model's training set.

The study's simulator plants feet and plans routes. Training instead needs far more variety per
CPU second, so every joint angle here is a Fourier series in the gait phase with its own random
coefficients for each subject and side, and the path is a random curve.
"""

from typing import NamedTuple

import numpy as np

from lgei.core.arrays import ComplexArray, FloatArray
from lgei.simulate.gaits import WAVEFORMS

HARMONIC_COUNT = 4
# Columns: the mean and its SD between subjects, the amplitude of the nominal waveform and its SD,
# and the SD of a free first harmonic. In degrees, or centimetres for sway and surge. The first
# four rows widen `simulate.gaits.GAIT_STATISTICS`; the others are round figures for adults.
CHANNELS = {
    "thigh": (3.0, 3.4, 17.5, 3.2, 1.6),
    "shank": (-14.0, 3.0, 25.5, 3.0, 2.6),
    "upper_arm": (-1.0, 6.5, 12.5, 6.0, 2.2),
    "forearm": (18.6, 9.0, 17.0, 8.0, 3.5),
    "thigh_abduction": (-0.5, 1.7, 0, 0, 0.8),
    "shank_abduction": (-0.5, 2.2, 0, 0, 1.2),
    "toe_out": (7.0, 6.0, 0, 0, 2.0),
    "upper_arm_abduction": (8.0, 3.5, 0, 0, 1.4),
    "forearm_abduction": (3.0, 6.0, 0, 0, 3.5),
    "lean": (1.0, 3.5, 0, 0, 1.2),
    "head_pitch": (6.0, 8.0, 0, 0, 1.5),
    "surge": (0, 0, 0, 0, 1.0),
    "roll": (0, 0, 0, 0, 1.2),
    "twist": (0, 0, 4.0, 2.5, 1.5),
    "sway": (0, 0, 1.7, 0.8, 0.5),
}
GAIT_SHAPE = (len(CHANNELS), 2 + 2 * HARMONIC_COUNT)
"""Standard normal latents of one side: for each channel, its mean, amplitude and harmonics."""
# Upper arm, forearm and their abductions in degrees, and the head's added pitch.
ARM_POSES = np.array(
    [
        (5, 95, 8, -25, 18),  # Reading a phone.
        (30, 160, 20, -15, 0),  # On a call.
        (-12, 30, 16, -20, 0),  # In a pocket.
        (0, 6, 9, 5, 0),  # Carrying a bag.
        (5, 110, 10, -45, 0),  # Holding something to the chest.
    ]
)
_ARM_CHANNELS = [2, 3, 7, 8]
AXIAL_ANCHORS = ("pelvis", "neck", "up", "pelvis_forward", "pelvis_left")
FRAME_ANCHORS = tuple(
    f"{part}_{axis}" for part in ("chest", "head") for axis in ("forward", "left", "up")
)
PAIRED_ANCHORS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "foot_forward")
ANCHORS = (
    *AXIAL_ANCHORS,
    *FRAME_ANCHORS,
    *(f"{side}_{name}" for name in PAIRED_ANCHORS for side in ("left", "right")),
)
"""Joints and unit vectors, of which every body part is a fixed linear blend."""
_SIDES = np.array([[1.0], [-1.0]])
_TABLE = np.array(list(CHANNELS.values()))
_ORDERS = np.arange(1, HARMONIC_COUNT + 1)


def _build_waveforms() -> FloatArray:
    """Return each channel's nominal cosine and sine coefficients."""
    spectrum = np.fft.rfft(WAVEFORMS[:4])[:, _ORDERS] * 2 / WAVEFORMS.shape[1]
    waveforms = np.zeros((len(CHANNELS), 2 * HARMONIC_COUNT))
    waveforms[:4] = np.hstack([spectrum.real, -spectrum.imag])
    waveforms[-2, 0] = waveforms[-1, HARMONIC_COUNT] = 1
    return waveforms


_WAVEFORMS = _build_waveforms()


class Skeleton(NamedTuple):
    """Segment lengths in metres."""

    ankle: float
    shank: float
    thigh: float
    trunk: float
    upper_arm: float
    forearm: float
    hip_half_width: float
    shoulder_half_width: float
    shoulder_drop: float
    shoulder_forward: float
    arm_clearance: float
    """The abduction that girth and clothes add, in radians."""


class GaitStyle(NamedTuple):
    """How a subject walks on one occasion."""

    latents: FloatArray
    """2 x `GAIT_SHAPE`, left and right."""
    stride_s: float
    stride_scale: float
    """The ratio of the stride length to what the leg angles imply."""
    arm_poses: FloatArray
    """2 x 5 rows like those of `ARM_POSES`; NaN for an arm that swings."""


class Motion(NamedTuple):
    """T frames of a walk."""

    anchors: FloatArray
    """T x len(ANCHORS) x 3 in the walker's axes: forward, left, up."""
    position: ComplexArray
    heading: FloatArray
    speed: FloatArray


def simulate_motion(
    skeleton: Skeleton,
    style: GaitStyle,
    times: FloatArray,
    is_turning: bool,
    rng: np.random.Generator,
) -> Motion:
    """Simulate one walk, straight or turning, and sometimes with a stop.

    Parameters
    ----------
    skeleton : Skeleton
    style : GaitStyle
    times : ndarray of shape (T,)
        Evenly spaced seconds from 0.
    is_turning : bool
        Whether the path winds, as in a confined area.
    rng : numpy.random.Generator

    Returns
    -------
    Motion
        Positions are centred on their mean.
    """
    interval_s = times[1]
    noise = _draw_smooth_noise(times, 4 + 4 * len(CHANNELS), rng)
    turn_rate = noise[0] * (rng.uniform(0.3, 1.4) if is_turning else 0.08)
    activity = 1 / (1 + (turn_rate / 4) ** 2)
    if rng.random() < 0.09:
        distance_s = abs(times - rng.uniform(0, times[-1]))
        activity *= np.clip((distance_s - rng.uniform(0, 1.5)) / 0.7, 0, 1)
    frequency = (1 + 0.02 * noise[1]) / style.stride_s * (0.7 + 0.3 * activity)
    phase = 2 * np.pi * (rng.random() + np.cumsum(frequency) * interval_s)

    coefficients = _compute_coefficients(style)
    turns = (phase + np.array([[0], [np.pi]]))[:, None] * _ORDERS[:, None]
    swing = coefficients[..., 1:] @ np.concatenate([np.cos(turns), np.sin(turns)], axis=1)
    drift = rng.uniform(0.1, 0.45) * noise[4:].reshape(2, 2, len(CHANNELS), -1)
    angles = coefficients[..., :1] + drift[0] * _TABLE[:, 1:2]
    angles[:, :2] *= activity
    angles = np.radians(angles + swing * activity * (1 + 0.35 * drift[1]))
    anchors = _compute_anchors(skeleton, angles.swapaxes(0, 1), 0.25 * noise[2] * rng.random())

    legs = np.radians(coefficients[:, :2, [1, 1 + HARMONIC_COUNT]].mean(axis=0))
    stride_m = 4.9 * np.linalg.norm(np.array([skeleton.thigh, skeleton.shank]) @ legs)
    speed = stride_m * style.stride_scale * frequency * activity * (1 + 0.02 * noise[3])
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(turn_rate * activity) * interval_s
    position = np.cumsum(speed * np.exp(1j * heading)) * interval_s
    return Motion(anchors, position - position.mean(), heading, speed)


def _draw_smooth_noise(times: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Return `count` x T values of unit variance with a correlation time of about 1 s."""
    knots = np.arange(-1, times[-1] + 1.5, 0.8)
    basis = np.exp(-(((knots[:, None] - times) / 0.8) ** 2))
    return np.asarray(rng.normal(size=(count, len(knots))) @ basis / 1.12)


def _compute_coefficients(style: GaitStyle) -> FloatArray:
    """Return sides x channels x (mean, cosines, sines), in the units of `CHANNELS`."""
    mean, mean_sd, amplitude, amplitude_sd, harmonic_sd = _TABLE.T
    amplitudes = np.maximum(amplitude + amplitude_sd * style.latents[..., 1], 0)
    free = harmonic_sd[:, None] * style.latents[..., 2:] / np.tile(_ORDERS, 2) ** 1.3
    means = mean + mean_sd * style.latents[..., 0]
    coefficients = np.dstack([means, amplitudes[..., None] * _WAVEFORMS + free])
    for side, pose in enumerate(style.arm_poses):
        if not np.isnan(pose[0]):
            coefficients[side, _ARM_CHANNELS, 0] = pose[:4]
            coefficients[side, _ARM_CHANNELS, 1:] *= 0.2
            coefficients[side, list(CHANNELS).index("head_pitch"), 0] += 2 * pose[4]
    return coefficients


def _compute_anchors(skeleton: Skeleton, angles: FloatArray, head_yaw: FloatArray) -> FloatArray:
    """Forward kinematics from channels x sides x T `angles` in radians."""
    thigh, shank, upper_arm, forearm, thigh_out, shank_out, toe_out, arm_out, forearm_out = angles[
        :9
    ]
    # A trunk channel is the sides' mean if it is symmetric, and half their difference if not.
    lean, head_pitch, surge = angles[9:12].mean(axis=1)
    roll, twist, sway = (angles[12:, 0] - angles[12:, 1]) / 2
    zero, metres = np.zeros_like(lean), np.degrees(0.01)

    pelvis_forward, pelvis_left, _ = _compute_axes(zero, zero, -0.2 * (thigh[0] - thigh[1]) / 2)
    hip = _SIDES[..., None] * skeleton.hip_half_width * pelvis_left
    knee = hip + skeleton.thigh * _compute_limb_direction(thigh, thigh_out)
    ankle = knee + skeleton.shank * _compute_limb_direction(shank, shank_out)
    foot_pitch = 1.4 * np.minimum(shank + 0.35, 0) + np.maximum(shank, 0)
    foot = _compute_limb_direction(foot_pitch + np.pi / 2, toe_out)
    clearance = skeleton.ankle - 0.11 * np.minimum(np.sin(foot_pitch), 0) - ankle[..., 2]
    height = np.logaddexp(*(clearance / 0.01)) * 0.01  # The lower foot touches the ground.
    pelvis = np.stack([surge * metres, sway * metres, height], axis=-1)

    chest = _compute_axes(lean, roll, twist)
    head = _compute_axes(lean / 2 + head_pitch, roll / 2, head_yaw)
    neck = pelvis + skeleton.trunk * chest[2]
    shoulder = neck + skeleton.shoulder_forward * chest[0] - skeleton.shoulder_drop * chest[2]
    shoulder = shoulder + _SIDES[..., None] * skeleton.shoulder_half_width * chest[1]
    arm_out = arm_out + skeleton.arm_clearance
    elbow = shoulder + skeleton.upper_arm * _compute_limb_direction(upper_arm, arm_out)
    wrist = elbow + skeleton.forearm * _compute_limb_direction(forearm, forearm_out)
    up = np.broadcast_to([0.0, 0.0, 1.0], pelvis.shape)
    paired = np.concatenate([shoulder, elbow, wrist, pelvis + hip, pelvis + knee, pelvis + ankle])
    axial = [pelvis, neck, up, pelvis_forward, pelvis_left]
    return np.concatenate([axial, chest, head, paired, foot]).swapaxes(0, 1)


def _compute_limb_direction(flexion: FloatArray, abduction: FloatArray) -> FloatArray:
    """Return 2 x T x 3 unit vectors; both angles are 0 for a limb that hangs straight down."""
    sagittal = np.cos(abduction)
    lateral = _SIDES * np.sin(abduction)
    return np.stack([np.sin(flexion) * sagittal, lateral, -np.cos(flexion) * sagittal], axis=-1)


def _compute_axes(pitch: FloatArray, roll: FloatArray, yaw: FloatArray) -> FloatArray:
    """Return the forward, left and up vectors, 3 x T x 3, to first order in `roll`."""
    sin, cos = np.sin(pitch), np.cos(pitch)
    forward = np.array([cos * np.cos(yaw), np.sin(yaw), -sin * np.cos(yaw)])
    left = np.array([-cos * np.sin(yaw), np.cos(yaw), -roll])
    return np.array([forward, left, [sin, roll, cos]]).swapaxes(1, 2)
