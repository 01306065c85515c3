"""The pose representation and the helpers that gesture scripts use."""

from collections.abc import Callable

import numpy as np

from lgei.core.arrays import FloatArray

type Pose = FloatArray
"""Shape (7, 4) or (N, 7, 4). For each of `SEGMENTS`: elevation from hanging and outward azimuth in
degrees, and the tangents of a forward and of an outward tilt. The last row starts with the crouch.
"""
type Script = Callable[[Trial], Pose]

TRUNK, HEAD, UPPER_ARM, FOREARM, OTHER_UPPER_ARM, OTHER_FOREARM, HIPS = range(7)
ELEVATION, AZIMUTH, FORWARD_TILT, OUTWARD_TILT = range(4)
ARM, OTHER_ARM = [UPPER_ARM, FOREARM], [OTHER_UPPER_ARM, OTHER_FOREARM]
POSE_RATE_HZ = 20


class Trial:
    """One trial of a gesture. Each parameter is the subject's habitual value plus noise."""

    def __init__(
        self, rng: np.random.Generator, habit_rng: np.random.Generator, range_s: tuple[float, float]
    ) -> None:
        self.rng, self.habit_rng, self.uses_both_arms = rng, habit_rng, False
        self.duration_s = float(np.exp(self.draw_uniform(*np.log(range_s))))
        self.times = np.linspace(0, self.duration_s, round(self.duration_s * POSE_RATE_HZ) + 1)
        self.rest_pose = np.zeros((7, 4))
        self.rest_pose[[TRUNK, HEAD], 0] = (
            180 - self.draw_uniform(-5, 5),
            180 - self.draw_uniform(-8, 12),
        )
        self.rest_pose[[UPPER_ARM, OTHER_UPPER_ARM], :2] = (
            self.draw_uniform(5, 22),
            self.draw_uniform(70, 145),
        )
        self.rest_pose[[FOREARM, OTHER_FOREARM], :2] = (
            self.draw_uniform(5, 33),
            self.draw_uniform(-10, 50),
        )
        self.rest_pose[HIPS, 0] = max(self.draw_uniform(-0.08, 0.04), 0)

    def draw_uniform(self, low: float, high: float) -> float:
        """Draw a value from `low` to `high`, near the subject's habitual one."""
        fraction = abs(self.habit_rng.random() + self.rng.normal(0, 0.15))
        return low + (high - low) * (1 - abs(1 - fraction))  # Reflection keeps it uniform.

    def draw_bool(self, fraction: float) -> bool:
        """Return True for about `fraction` of the subjects."""
        return self.draw_uniform(0, 1) < fraction

    def draw_drift(self, shape: tuple[int, ...]) -> FloatArray:
        """Draw low-frequency noise with a standard deviation of about 1."""
        frequency_hz, phase = self.rng.uniform(0.05, 0.7, (2, *shape)), self.rng.random((2, *shape))
        cycles = np.multiply.outer(self.times, frequency_hz) + phase
        return np.sin(2 * np.pi * cycles).sum(axis=1)

    def repeat_rest_pose(self) -> Pose:
        """Return a copy of the resting pose for each of `times`."""
        return np.tile(self.rest_pose, (len(self.times), 1, 1))

    def compute_oscillation(self, frequency_hz: float, lag_s: float = 0.0) -> FloatArray:
        """Return a unit sine wave at `times`."""
        return np.sin(2 * np.pi * frequency_hz * (self.times - lag_s))

    def hold_pose(self, pose: Pose, ramp_s: float, via: Pose | None = None) -> Pose:
        """Move from rest to `pose` and back, each in about `ramp_s`, through `via` if given."""
        pauses = self.rng.uniform(0, 0.1, 2) * min(self.duration_s, 5)
        ramps = np.minimum(ramp_s * self.rng.uniform(0.8, 1.2, 2), 0.42 * self.duration_s - pauses)
        rising = (self.times - pauses[0]) / ramps[0]
        falling = (self.duration_s - pauses[1] - self.times) / ramps[1]
        progress = np.minimum(rising, falling)
        if via is None:
            return _blend_poses(self.rest_pose, pose, progress)
        return _blend_poses(
            _blend_poses(self.rest_pose, via, progress / 0.45), pose, (progress - 0.55) / 0.45
        )


def _blend_poses(start: Pose, end: Pose, progress: FloatArray) -> Pose:
    fraction = np.clip(progress, 0, 1)[:, None, None]
    return start + (end - start) * fraction**2 * (3 - 2 * fraction)


def compute_directions(poses: Pose) -> FloatArray:
    """Convert poses to (N, 6, 3) unit vectors, with the leading arm on the left."""
    elevation_rad, azimuth_rad = np.radians(poses[:, :HIPS, 0]), np.radians(poses[:, :HIPS, 1])
    forward = np.sin(elevation_rad) * np.cos(azimuth_rad) + poses[:, :HIPS, FORWARD_TILT]
    outward = np.sin(elevation_rad) * np.sin(azimuth_rad) + poses[:, :HIPS, OUTWARD_TILT]
    left = outward * [1, 1, 1, 1, -1, -1]
    vectors = np.stack([forward, left, -np.cos(elevation_rad)], axis=-1)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
