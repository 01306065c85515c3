"""The simulated training set of the shipped gesture detector.

Nuisance factors are randomised per scene: sensor, mount, noise, body, clothes and tracking errors.
Bodies are also deformed into shapes that the simulator cannot generate.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from lgei.core.arrays import Float32Array, FloatArray
from lgei.core.track import Track
from lgei.recognition.activity.basis_point_set import (
    Postures,
    compute_view_azimuths,
    encode_postures,
    resample_postures,
    sample_frames,
    transform_to_view_axes,
)
from lgei.recognition.activity.labels import GESTURES
from lgei.recognition.activity.network import STEP_S
from lgei.simulate import ORDINARY, WIDE, Mount, View, draw_people, perform
from lgei.simulate.gesture_schedule import Gesture, GestureSampler
from lgei.simulate.gesture_variants import VariedGestures
from lgei.simulate.gestures import ScriptedGestures
from lgei.simulate.kinematics import SimulatedActor

SUBJECTS_PER_SCENE = 3
SCENE_DURATION_S = 48
SENSOR_FRACTIONS = {
    "VLP-16": 0.63,
    "Puck Hi-Res": 0.06,
    "HDL-32E": 0.1,
    "VLP-32C": 0.05,
    "HDL-64E": 0.16,
}
NON_PERSON_FRACTION = 0.04
IDLE_SCENE_FRACTION = 0.14  # These have no gestures, and long mutual occlusions.
# The classes that are hardest to separate are oversampled.
STAGED_NAMES = ("bend", "wave2", "fidget", *2 * ("wave",), *5 * ("watch", "phone"))
AUXILIARY_TARGET_COUNT = 10


class Example(NamedTuple):
    """One track of the training set.

    Attributes
    ----------
    postures : ndarray of shape (steps * POSTURES_PER_STEP, FEATURE_COUNT)
    targets : ndarray of shape (steps, 1 + AUXILIARY_TARGET_COUNT)
        The class, the cosine and sine of the heading in view axes, and the pose targets of
        `_compute_pose_targets`, which are 0 outside gestures and distractors.
    """

    postures: Postures
    targets: NDArray[np.float16]


def simulate_examples(seed: int, is_varied: bool = True) -> list[Example]:
    """Simulate one scene.

    Parameters
    ----------
    seed : int
        Seeds the subjects, their movements, the mount and the errors.
    is_varied : bool
        Whether to draw from `VariedGestures`, or only the slow gestures of `STAGED_NAMES`.

    Returns
    -------
    list of Example
        One for each subject.
    """
    rng = np.random.default_rng(seed)
    subjects = draw_people(SUBJECTS_PER_SCENE, seed, WIDE if rng.random() < 0.7 else ORDINARY)
    diameter_m = rng.uniform(5, 7)
    gestures: GestureSampler | None
    if rng.random() < IDLE_SCENE_FRACTION:
        gestures, standing_fraction = None, rng.uniform(0.3, 0.8)
    else:
        interval_s = float(rng.choice([1, 2, 4, 8], p=[0.35, 0.4, 0.18, 0.07]))
        staged = ScriptedGestures(STAGED_NAMES, interval_s, walking_fraction=0.08)
        gestures = VariedGestures(interval_s) if is_varied else staged
        standing_fraction = float(rng.choice([0.05, 0.4, 1], p=[0.55, 0.3, 0.15]))
    scene = perform(subjects, SCENE_DURATION_S, seed, diameter_m, standing_fraction, gestures)
    tracks = _reassign_points(View(scene, _draw_mount(rng, diameter_m)).tracks())
    examples = []
    for actor, track in zip(scene.actors, tracks, strict=True):
        is_person = rng.random() > NON_PERSON_FRACTION
        deform = _deform_body if is_person else _deform_into_object
        postures = _encode_with_errors(track, deform(transform_to_view_axes(track), rng), rng)
        examples.append(Example(postures, _compute_targets(actor, track) * is_person))
    return examples


def _draw_mount(rng: np.random.Generator, diameter_m: float) -> Mount:
    sensor = str(rng.choice(list(SENSOR_FRACTIONS), p=list(SENSOR_FRACTIONS.values())))
    distance_m = diameter_m / 2 + (rng.uniform(1, 6) if rng.random() < 0.88 else rng.uniform(6, 16))
    is_elevated = rng.random() < (0.6 if "32" in sensor else 0.2)
    height_m = rng.uniform(1.5, 3.8) if is_elevated else rng.uniform(0.8, 1.5)
    centring_tilt_deg = np.degrees(np.arctan2(height_m - 1.1, distance_m)) - 8 * (
        sensor == "HDL-32E"
    )
    tilt_deg = centring_tilt_deg * rng.uniform(0.6 * (height_m > 2), 1.1) + rng.normal(0, 1.5)
    if sensor == "HDL-64E":  # Its beams point downwards, so it is mounted high and level.
        height_m, tilt_deg = rng.uniform(1.5, 2.4), rng.normal(0, 0.7)
    return Mount(
        sensor,
        distance_m,
        height_m,
        tilt=tilt_deg,
        rate=float(rng.choice([5, 10, 15, 20], p=[0.13, 0.81, 0.03, 0.03])),
        noise=rng.uniform(0.005, 0.035),
        dropout=rng.exponential(0.06) % 0.4,
    )


def _reassign_points(tracks: list[Track]) -> list[Track]:
    """Assign each point to the nearest trunk, so an outstretched hand can go to a neighbour."""
    points = np.concatenate([track.points for track in tracks])
    frames = np.concatenate([np.repeat(track.frames, track.counts) for track in tracks])
    xy = points[:, 0] + 1j * points[:, 1]
    trunks = [(track.position @ [1, 1j]).astype(xy.dtype) for track in tracks]
    track_indices = np.argmin([abs(xy - trunk[frames]) for trunk in trunks], axis=0)
    result = []
    for track_index, track in enumerate(tracks):
        indices = np.flatnonzero(track_indices == track_index)
        indices = indices[frames[indices].argsort(kind="stable")]
        offsets = np.searchsorted(frames[indices], np.arange(len(track) + 1))
        result.append(replace(track, points=points[indices], offsets=offsets, intensity=None))
    return result


def _compute_targets(actor: SimulatedActor, track: Track) -> NDArray[np.float16]:
    times_s = np.arange(STEP_S / 2, SCENE_DURATION_S, STEP_S)
    targets = np.zeros((len(times_s), 1 + AUXILIARY_TARGET_COUNT), np.float16)
    for start_s, gesture in actor.schedule.gestures:
        progress = (times_s - start_s) / gesture.duration_s
        is_active = (progress >= 0) & (progress < 1)
        if gesture.activity in GESTURES:
            targets[is_active, 0] = 1 + GESTURES.index(gesture.activity)
        pose_targets = _compute_pose_targets(gesture)
        targets[is_active, 3:] = pose_targets[(progress[is_active] * len(pose_targets)).astype(int)]
    frames = np.searchsorted(track.times, times_s, side="right") - 1
    heading = (track.heading - compute_view_azimuths(track))[frames]
    targets[:, 1], targets[:, 2] = np.cos(heading), np.sin(heading)
    return targets


def _compute_pose_targets(gesture: Gesture) -> FloatArray:
    """Return (N, 8) values of order 1 that neither mirroring nor time reversal changes.

    They are the higher hand's position (forward, outward, up) and its forward and lateral speed,
    the other hand's height, the trunk's lean and the crouch.
    """
    arms = gesture.directions[:, 2:].reshape(-1, 2, 2, 3) * np.array([[[1, 1, 1]], [[1, -1, 1]]])
    hands = arms.sum(axis=2)  # From the shoulder, in segment lengths.
    hands = (hands - hands[0]) / 2
    other, leading = hands.swapaxes(0, 1)[hands[..., 2].max(axis=0).argsort()]
    speeds = abs(np.gradient(leading[:, :2], gesture.duration_s / len(leading), axis=0))
    speeds = uniform_filter1d(np.tanh(speeds / 1.5), 9, axis=0)
    lean = np.hypot(*gesture.directions[:, 0, :2].T)
    crouch = np.zeros(len(lean)) if gesture.crouch is None else gesture.crouch
    return np.column_stack([leading, 2 * speeds, other[:, 2], lean, 2 * crouch])


def _deform_body(points: Float32Array, rng: np.random.Generator) -> Float32Array:
    """Randomise girth, lean, stature and ground height. A few bodies shrink to a child's size."""
    knots_m = np.linspace(0, 2.4, 9)
    girths = rng.normal(1.02, 0.07) + rng.normal(0, 0.05, len(knots_m))
    shifts_m = rng.normal(0, [[0.045], [0.02]]) * (knots_m - 0.6) + rng.normal(
        0, 0.01, (2, len(knots_m))
    )
    away, left, up = points.T
    girth, away_shift, left_shift = (np.interp(up, knots_m, row) for row in (girths, *shifts_m))
    up = up * rng.normal(1, 0.035) + rng.normal(0, 0.03)
    scale = rng.uniform(0.65, 0.9) if rng.random() < 0.03 else rng.uniform(0.96, 1.04)
    # Beam divergence and loose sleeves widen thin limbs.
    left = left + rng.uniform(0, 0.03) * (2 * rng.random(len(left), np.float32) - 1)
    deformed = np.column_stack([away * girth + away_shift, left * girth + left_shift, up])
    return (scale * deformed).astype(np.float32)


def _deform_into_object(points: Float32Array, rng: np.random.Generator) -> Float32Array:
    """Flatten the body like a dog or a seated person, or scatter it like foliage."""
    is_foliage = rng.random() < 0.6
    sd_m = rng.uniform(0.1, 0.35) if is_foliage else 0.0
    scale = *rng.uniform(1, 2, 2), rng.uniform(0.3, 1.4 if is_foliage else 0.65)
    return (points * scale + rng.normal(0, (sd_m, sd_m, 0), points.shape)).astype(np.float32)


def _encode_with_errors(track: Track, points: Float32Array, rng: np.random.Generator) -> Postures:
    """Encode postures after removing and displacing points as a tracker does."""
    point_times_s = np.repeat(track.times, track.counts)

    def draw_intervals(mean_count: float, mean_duration_s: float) -> list[slice]:
        starts_s = rng.uniform(0, SCENE_DURATION_S, rng.poisson(mean_count))
        stops_s = starts_s + rng.exponential(mean_duration_s, len(starts_s))
        starts, stops = (np.searchsorted(point_times_s, each) for each in (starts_s, stops_s))
        return list(map(slice, starts, stops, strict=True))

    min_height_m = rng.uniform(0.3, 0.9) if rng.random() < 0.08 else rng.uniform(0.02, 0.25)
    keep_mask = (points[:, 2] > min_height_m) & (np.hypot(*points[:, :2].T) < rng.uniform(0.6, 1.6))
    for interval in draw_intervals(2, 0.5):  # Occlusion, from one side or complete.
        keep_mask[interval] &= points[interval, 1] * rng.choice([-1, 1]) > rng.uniform(-0.2, 0.5)
    for interval in draw_intervals(0.4, 4):  # Long occlusion of one arm.
        keep_mask[interval] &= points[interval, 1] * rng.choice([-1, 1]) > rng.uniform(-0.25, -0.05)
    for interval in draw_intervals(1, 0.4):  # Points of a passer-by.
        shift_m = rng.uniform(0.35, 0.9) * np.exp(2j * np.pi * rng.random())
        points[interval][:: rng.integers(3, 12), :2] += shift_m.real, shift_m.imag
    if len(points):  # Mixed returns at edges.
        indices = rng.integers(0, len(points), rng.poisson(rng.exponential(20)))
        points[indices, 0] += rng.uniform(0, 1, len(indices))

    offsets = np.append(0, keep_mask.cumsum())[track.offsets]
    speed_noise = np.convolve(rng.normal(0, rng.uniform(0, 0.08), len(track)), np.ones(5), "same")
    speed = track.speed * (rng.random() > 0.06)  # The rest walk on the spot.
    track = replace(track, offsets=offsets, speed=abs(speed + speed_noise))
    return resample_postures(encode_postures(track, points[keep_mask]), *sample_frames(track.times))
