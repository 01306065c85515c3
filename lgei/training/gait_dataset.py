"""The simulated windows that the shipped identity model is trained on.

Each subject is scanned several times, each time by another sensor at another position.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array, FloatArray, IntArray
from lgei.core.track import Track
from lgei.recognition.gait.features import extract_features
from lgei.training.gait_bodies import BODY_LATENT_COUNT, OUTFIT_SHAPE, build_body, select_worn_items
from lgei.training.gait_motion import GAIT_SHAPE, GaitStyle, simulate_motion
from lgei.training.gait_scans import scan_walk

WINDOWS_PER_SUBJECT = 4
SAME_WALK, OTHER_WALK, OTHER_OUTFIT = range(3)
"""What separates a subject's windows."""


class Condition(NamedTuple):
    """How one group of subjects is dressed and recorded."""

    probability: float
    change: int
    is_bulky: bool
    spinning_fraction: float


CONDITIONS = (
    Condition(0.22, OTHER_WALK, False, 1),
    Condition(0.16, OTHER_OUTFIT, False, 1),
    Condition(0.08, OTHER_WALK, True, 0.9),
    Condition(0.06, OTHER_OUTFIT, True, 0.6),
    Condition(0.06, SAME_WALK, False, 0.5),
    Condition(0.30, SAME_WALK, True, 0.05),
    Condition(0.12, OTHER_WALK, True, 0.05),
)
# Between one subject's walks, the legs vary most and the higher harmonics hardly repeat
# (`simulate.gaits.GAIT_STATISTICS`).
_WALK_VARIATION = np.outer([1.4, 1.5, *[1] * (GAIT_SHAPE[0] - 2)], [1, 1, *[1.2, 1.5, 2, 2] * 2])


class GaitDataset(NamedTuple):
    """The `GaitFeatures` of subjects x `WINDOWS_PER_SUBJECT` windows, with their ground truth."""

    slices: NDArray[np.float16]
    global_features: Float32Array
    sides: Float32Array
    traits: NDArray[np.float16]
    """The latents that generated the body, the outfit and the gait."""
    conditions: IntArray
    """Each subject's index into `CONDITIONS`."""


def simulate_dataset(seeds: range) -> GaitDataset:
    """Simulate one subject for each of `seeds`, and extract the features of their windows."""
    conditions = []
    rows: list[tuple[Track, FloatArray]] = []
    for rng in map(np.random.default_rng, seeds):
        conditions.append(rng.choice(len(CONDITIONS), p=[row.probability for row in CONDITIONS]))
        rows += simulate_windows(CONDITIONS[conditions[-1]], rng)
    windows, traits = zip(*rows, strict=True)
    slices, global_features, sides = extract_features(windows)
    arrays = slices.astype(np.float16), global_features, sides, np.array(traits, np.float16)
    by_subject = [array.reshape(len(seeds), -1, *array.shape[1:]) for array in arrays]
    return GaitDataset(*by_subject, np.array(conditions))  # type: ignore[arg-type, call-arg]


def simulate_windows(
    condition: Condition, rng: np.random.Generator
) -> Iterator[tuple[Track, FloatArray]]:
    """Yield `WINDOWS_PER_SUBJECT` windows of a new subject, each with its latents."""
    latents = rng.normal(size=BODY_LATENT_COUNT).clip(-2.8, 2.8)
    # Stature, girth and sex explain most of a real build, so the rest is often small.
    latents[3:] *= rng.uniform(0.5, 1.25) if condition.is_bulky else rng.uniform(0.35, 1)
    bulkiness = rng.uniform(0.3, 1) if condition.is_bulky else 0.04
    asymmetry = 0.6 * rng.random() ** 2 * rng.normal(size=GAIT_SHAPE)
    habit = rng.normal(size=GAIT_SHAPE).clip(-2.5, 2.5) + np.array([asymmetry, -asymmetry])
    habitual_pace = rng.normal(size=2) * (1 if condition.is_bulky else 0.8)
    outfit = rng.random(OUTFIT_SHAPE)
    for index in range(WINDOWS_PER_SUBJECT):
        if index == 0 or condition.change == OTHER_OUTFIT:
            is_redrawn = rng.random((len(outfit), 1)) < 0.25
            is_redrawn[0] = True
            outfit = np.where(is_redrawn, rng.random(OUTFIT_SHAPE), outfit)
            body = build_body(latents, outfit, bulkiness)
        if index == 0 or condition.change != SAME_WALK:
            variation = rng.uniform(0.12, 0.42)
            departure = rng.normal(size=GAIT_SHAPE) + 0.3 * rng.normal(size=habit.shape)
            gait = habit + variation * _WALK_VARIATION * departure
            pace = habitual_pace + variation * rng.normal(size=2) * (0.8, 1)
            stride_s = 1.11 * np.exp(0.09 * pace[0] + 0.02 * latents[0])
            style = GaitStyle(gait, stride_s, np.exp(0.07 * pace[1]), body.arm_poses)
        window = None
        while window is None:
            is_spinning = rng.random() < condition.spinning_fraction
            rate_hz = float(rng.choice([5, 10, 15, 20], p=[0.05, 0.91, 0.02, 0.02]))
            is_whole = rng.random() < (0.75 if is_spinning else 0.15)
            duration_s = 6.0 if is_whole else rng.triangular(1.5, 3, 5)
            times = np.arange(round(duration_s * rate_hz)) / rate_hz
            is_turning = rng.random() < (0.75 if is_whole else 0.25)
            motion = simulate_motion(body.skeleton, style, times, is_turning, rng)
            window = scan_walk(body, motion, rate_hz, is_spinning, rng)
        is_worn = select_worn_items(outfit, bulkiness)[:, None]
        low_order = gait[..., [0, 1, 2, 3, 6, 7]]
        asymmetries = np.diff(low_order[..., :2], axis=0)
        clothes = is_worn, is_worn * (outfit[:, 1:] - 0.5)
        traits = [latents, pace, low_order.mean(axis=0), asymmetries, *clothes]
        yield window, np.concatenate(traits, axis=None)
