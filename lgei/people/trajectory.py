"""Estimate a person's trunk position, speed and heading from their points in each frame."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solveh_banded

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.core.track import Track, compute_gravity_rotation
from lgei.people.config import DEFAULT_CONFIG, TrajectoryConfig


def build_track(
    track_id: int,
    frames: IntArray,
    times: FloatArray,
    points: Float32Array,
    offsets: IntArray,
    ground: ArrayLike,
    *,
    rate_hz: float,
    sensor: str = "",
    partial: BoolArray | None = None,
    up: FloatArray | None = None,
    origin: ArrayLike = (0.0, 0.0, 0.0),
    intensity: Float32Array | None = None,
    config: TrajectoryConfig = DEFAULT_CONFIG.trajectory,
) -> Track:
    """Build a `Track` of T consecutive frames, of which at least one has points.

    Parameters
    ----------
    track_id, frames, times, points, offsets, rate_hz, sensor, up, origin, intensity
        See `Track`.
    ground : float or ndarray of shape (T,)
        The ground's coordinate along `up`, in metres.
    partial : ndarray of shape (T,), optional
        Occluded frames. Frames without points are always partial.
    config : TrajectoryConfig

    Returns
    -------
    Track
    """
    up = np.array([0.0, 0.0, 1.0]) if up is None else up
    rotation = compute_gravity_rotation(up)
    elevation = np.full(len(frames), ground, np.float64)
    points = np.ascontiguousarray(points, np.float32)
    offsets = np.asarray(offsets, np.int64)
    is_empty = np.diff(offsets) == 0
    partial = is_empty if partial is None else partial | is_empty

    origin = np.array(origin, np.float64)
    sensor_xy = rotation[:2] @ origin
    trunks = _locate_trunks(points, offsets, rotation, elevation, sensor_xy, config.trunk_depth_m)
    weights = np.where(is_empty, 0, np.where(partial, 0.2, 1))
    xy = smooth_series(trunks, weights, times, rate_hz, config.cutoff_hz)
    elapsed_s = np.r_[0, _compute_intervals(times, rate_hz).cumsum()] / rate_hz
    velocity = np.gradient(xy, elapsed_s, axis=0) if len(xy) > 1 else np.zeros_like(xy)
    speed = np.hypot(*velocity.T)
    heading = _estimate_heading(xy - sensor_xy, velocity, elapsed_s, config)
    feet = np.c_[xy, elevation] @ rotation
    per_frame = frames, times, feet, heading, speed, partial
    return Track(track_id, *per_frame, points, offsets, rate_hz, sensor, up, origin, intensity)


def smooth_series(
    values: FloatArray, weights: FloatArray, times: FloatArray, rate_hz: float, cutoff_hz: float
) -> FloatArray:
    """Apply Whittaker's smoother to unevenly spaced samples.

    Parameters
    ----------
    values : ndarray of shape (T, K)
    weights : ndarray of shape (T,)
        Rows of weight 0 are interpolated.
    times : ndarray of shape (T,)
        Seconds.
    rate_hz, cutoff_hz : float
        The nominal sampling rate, and the frequency that is attenuated by half.

    Returns
    -------
    ndarray of shape (T, K)
    """
    intervals = _compute_intervals(times, rate_hz)
    before, after = 1 / intervals[:-1], 1 / intervals[1:]
    curvature_penalty = (rate_hz / (2 * np.pi * cutoff_hz)) ** 4
    # A small slope penalty limits overshoot in long gaps, and makes a single value solvable.
    slope_penalty = 0.02 * curvature_penalty**0.5
    bands = np.zeros((3, len(values)))
    terms: list[tuple[FloatArray, tuple[FloatArray | int, ...]]] = [
        (
            2 * curvature_penalty / (intervals[:-1] + intervals[1:]),
            (before, -before - after, after),
        ),
        (slope_penalty / intervals, (1, -1)),
    ]
    for penalties, stencil in terms:
        for i, first in enumerate(stencil):
            for band, second in enumerate(stencil[i:]):
                bands[band, i : i + len(penalties)] += penalties * first * second
    bands[0] += weights
    return np.asarray(solveh_banded(bands, values * weights[:, None], lower=True))


def _compute_intervals(times: FloatArray, rate_hz: float) -> FloatArray:
    """Return the intervals in nominal frames, kept positive in case of repeated timestamps."""
    return np.asarray((np.diff(times) * rate_hz).clip(0.1))


def _estimate_heading(
    xy: FloatArray, velocity: FloatArray, times: FloatArray, config: TrajectoryConfig
) -> FloatArray:
    """Return the direction of travel, held during stops, or else the direction to the sensor."""
    speed = np.hypot(*velocity.T)
    is_moving = speed > config.min_walking_speed_m_s
    bouts = np.cumsum(~is_moving)
    bout_distances = np.bincount(bouts, speed * is_moving * np.diff(times, prepend=0))[bouts]
    # A short clip cannot hold the full distance, so moving throughout it is enough.
    min_distance_m = min(config.min_walking_distance_m, config.min_walking_speed_m_s * times[-1])
    is_walking = is_moving & (bout_distances > min_distance_m)
    if not is_walking.any():
        x, y = -xy.mean(axis=0)
        return np.full(len(xy), np.arctan2(y, x))
    latest = np.maximum.accumulate(np.where(is_walking, np.arange(len(xy)), is_walking.argmax()))
    return np.asarray(np.arctan2(velocity[latest, 1], velocity[latest, 0]))


@kernel
def _locate_trunks(
    points: Float32Array,
    offsets: IntArray,
    rotation: FloatArray,
    elevation: FloatArray,
    sensor_xy: FloatArray,
    trunk_depth_m: float,
) -> FloatArray:
    """Return each frame's leveled trunk axis: a mean from hips to shoulders, refit without arms."""
    trunks = np.zeros((len(elevation), 2))
    for frame in range(len(elevation)):
        if offsets[frame] == offsets[frame + 1]:
            continue
        center_x = center_y = 0.0
        for inverse_radius_squared in (0.0, 1 / 0.35**2):
            total = sum_x = sum_y = 0.0
            for i in range(offsets[frame], offsets[frame + 1]):
                a, b, c = points[i, 0], points[i, 1], points[i, 2]
                x = rotation[0, 0] * a + rotation[0, 1] * b + rotation[0, 2] * c
                y = rotation[1, 0] * a + rotation[1, 1] * b + rotation[1, 2] * c
                z = rotation[2, 0] * a + rotation[2, 1] * b + rotation[2, 2] * c - elevation[frame]
                radius_squared = (x - center_x) ** 2 + (y - center_y) ** 2
                weight = max(1 - radius_squared * inverse_radius_squared, 0.01)
                weight *= 1.0 if 0.75 < z < 1.6 else 0.1
                total, sum_x, sum_y = total + weight, sum_x + weight * x, sum_y + weight * y
            center_x, center_y = sum_x / total, sum_y / total
        dx, dy = center_x - sensor_xy[0], center_y - sensor_xy[1]
        scale = trunk_depth_m / max(np.sqrt(dx * dx + dy * dy), 1.0)
        trunks[frame, 0], trunks[frame, 1] = center_x + scale * dx, center_y + scale * dy
    return trunks
