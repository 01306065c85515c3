"""Randomised sensors for the identity model's training set.

A scan is a set of straight lines in azimuth and elevation. A spinning sensor repeats horizontal
lines. A non-repetitive one draws new, sloping lines in each frame, each at its own moment.
"""

from typing import NamedTuple

import numba
import numpy as np

from lgei.core.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from lgei.core.track import Track
from lgei.people.trajectory import build_track
from lgei.simulate.ray_casting import compute_unit_axes, intersect_part
from lgei.training.gait_bodies import Body
from lgei.training.gait_motion import Motion

HALF_WIDTH_M = 0.8  # Of the field that is scanned around the walker.
TOP_M = 2.15


class ScanPattern(NamedTuple):
    """T frames of L lines, in the vertical plane through the walker that faces the sensor."""

    heights: FloatArray
    """T x L: where each line crosses the walker's axis, in metres above the ground."""
    slopes: FloatArray
    """T x L."""
    delays: FloatArray
    """T x L: when each line is drawn, in seconds from the frame's time."""
    steps: FloatArray
    """T: the horizontal distance between a line's rays, in metres."""


def scan_walk(
    body: Body, motion: Motion, rate_hz: float, is_spinning: bool, rng: np.random.Generator
) -> Track | None:
    """Scan a walk with a random sensor, and estimate its trajectory as the tracker does.

    Parameters
    ----------
    body : Body
    motion : Motion
    rate_hz : float
        The frame rate of `motion`.
    is_spinning : bool
        Whether the sensor repeats its lines, or scans non-repetitively.
    rng : numpy.random.Generator

    Returns
    -------
    Track or None
        None if the sensor saw almost nothing.
    """
    distance_m = rng.triangular(3.5, 10, 16) if is_spinning else rng.uniform(6, 30)
    position = motion.position + max(distance_m, 2 - motion.position.real.min())
    distances, bearings = abs(position).astype(np.float64), np.angle(position)
    sensor_height_m = rng.uniform(0.7, 1.6) if rng.random() < 0.7 else rng.uniform(1.5, 3.2)
    if is_spinning:
        pattern = _draw_spinning_pattern(distances, sensor_height_m, rng)
    else:
        pattern = _draw_non_repetitive_pattern(distances, rate_hz, rng)

    # Beam divergence widens the body, and blurs it along the beam's longer axis.
    sizes = body.sizes.copy()
    sizes[:, :2] += rng.uniform(-0.001, 0.004 if is_spinning else 0.016)
    blur_m = rng.random() * distance_m * (0.0005 if is_spinning else 0.0016)
    facing = np.exp(1j * (motion.heading - bearings))
    parts = body.blends @ motion.anchors
    parts[..., :2].view(np.complex128)[..., 0] *= facing[:, None]
    # Dark hair and cloth return less often, so a part's density says little about its size.
    darkness = rng.random(4) ** 6 * rng.random() ** (3 if is_spinning else 1)
    dropout = np.minimum(rng.exponential(0.03) + darkness, 0.85)
    points, frames = _cast_lines(
        parts.reshape(len(parts), -1, 3, 3),
        sizes,
        pattern,
        distances,
        sensor_height_m,
        facing * motion.speed.astype(np.complex128),
        blur_m,
        rng,
    )
    zones = np.searchsorted([0.85, 1.42, 1.55], points[:, 2] + sensor_height_m)
    keep_mask = rng.random(len(points)) > dropout[zones]
    is_partial = _occlude_frames(points, frames, keep_mask, len(parts), rng)
    cut_m = rng.uniform(0.3, 0.8) if rng.random() < 0.02 else rng.triangular(0.02, 0.06, 0.22)
    keep_mask &= points[:, 2] > cut_m - sensor_height_m
    points, frames = _add_range_errors(points[keep_mask], rng), frames[keep_mask]
    if rng.random() < (0.03 if is_spinning else 0.15):
        _add_stray_points(points, rng)
    if len(points) < 3 * len(parts):
        return None
    points[:, :2].view(np.complex128)[:, 0] *= np.exp(1j * bearings)[frames]
    ground = rng.uniform(0, 0.01) * rng.standard_t(3) - sensor_height_m
    if rng.random() < (
        0.04 if is_spinning else 0.7
    ):  # A segmented recording has no ground but its lowest points.
        ground = np.quantile(points[:, 2], 0.002)
    indices = np.arange(len(parts))
    offsets = np.searchsorted(frames, np.arange(len(parts) + 1))
    return build_track(
        1,
        indices,
        indices / rate_hz,
        points.astype(np.float32),
        offsets,
        ground,
        rate_hz=rate_hz,
        partial=is_partial,
    )


def _draw_spinning_pattern(
    distances: FloatArray, sensor_height_m: float, rng: np.random.Generator
) -> ScanPattern:
    gap = np.radians(rng.choice([2.0, 1.33, 0.7, 0.4], p=[0.8, 0.1, 0.06, 0.04]))
    gap = max(gap, 0.06 / distances.mean())  # Denser scans cost more and teach nothing more.
    # The beams' offset is uniform, so two scans of a subject are often half a gap apart.
    beams = np.arange(-12, 12) if gap < 0.02 else np.arange(-8, 8)
    beams = np.arange(-20, 20) if gap < 0.015 else beams
    aim = np.arctan2(rng.uniform(0.8, 1.3) - sensor_height_m, distances.mean())
    heights = sensor_height_m + distances[:, None] * np.tan(aim + gap * (beams + rng.random()))
    step = np.radians(0.2 if rng.random() < 0.75 else rng.uniform(0.1, 0.4))
    slopes = np.full_like(heights, rng.normal(0, 0.015))
    return ScanPattern(heights, slopes, 0 * heights, np.maximum(step * distances, 0.018))


def _draw_non_repetitive_pattern(
    distances: FloatArray, rate_hz: float, rng: np.random.Generator
) -> ScanPattern:
    frame_count, line_count = len(distances), int(rng.integers(5, 26))
    # Each frame has two passes over the walker, each a family of nearly parallel lines.
    passes = np.arange(line_count) % 2
    slopes = rng.normal(0, 0.45, 2) + rng.normal(0, rng.uniform(0.03, 0.4), (frame_count, 2))
    strata = np.arange(line_count) + 2 * rng.random((frame_count, 2))[:, passes] - 1
    strata += rng.normal(0, rng.random(), strata.shape)
    uneven = rng.normal(0, 0.12) * np.sin(np.pi * strata / line_count)
    uneven += rng.normal(0, 0.12 * rng.random(), (frame_count, 1)) * np.sin(strata / line_count * 6)
    heights = (strata / line_count + uneven) * (TOP_M + 0.1)
    delays = rng.uniform(-0.5, 0.5, (frame_count, 2))[:, passes] * rng.random() ** 0.5 / rate_hz
    steps = np.full(frame_count, 0.17 * line_count / rng.uniform(35, 150))
    return ScanPattern(heights, slopes[:, passes].clip(-1.3, 1.3), delays, steps)


def _occlude_frames(
    points: FloatArray,
    frames: IntArray,
    keep_mask: BoolArray,
    frame_count: int,
    rng: np.random.Generator,
) -> BoolArray:
    """Clear `keep_mask` behind passing obstacles; return the frames that the tracker would flag."""
    is_partial = np.zeros(frame_count, bool)
    for _ in range(rng.poisson(0.6)):
        lateral_m = (np.arange(frame_count) - rng.uniform(0, frame_count)) * rng.uniform(0.08, 0.3)
        keep_mask &= abs(points[:, 1] - lateral_m[frames]) > 0.22
        is_partial |= abs(lateral_m) < rng.uniform(0.3, 0.55)
    return is_partial


def _add_range_errors(points: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Add range noise, and mixed returns from between the body and its background."""
    errors = rng.normal(0, rng.uniform(0.006, 0.032), len(points))
    mixed = rng.random(len(points)) < rng.uniform(-0.03, 0.03)
    errors[mixed] += rng.exponential(0.15, mixed.sum())
    return np.asarray(points * (1 + errors / points[:, 0])[:, None])


def _add_stray_points(points: FloatArray, rng: np.random.Generator) -> None:
    """Move some points aside for part of the walk, like a companion included by mistake."""
    is_near = np.sin(np.linspace(0, 5, len(points)) + 7 * rng.random()) > 0
    points[is_near & (rng.random(len(points)) < rng.uniform(0, 0.08)), :2] += rng.normal(0, 0.4, 2)


# Not `core.jit.kernel`: its disk cache would miss a change in the kernels that this one calls.
@numba.njit(error_model="numpy")
def _cast_lines(
    parts: FloatArray,
    sizes: FloatArray,
    pattern: ScanPattern,
    distances: FloatArray,
    sensor_height_m: float,
    velocities: ComplexArray,
    blur_m: float,
    rng: np.random.Generator,
) -> tuple[FloatArray, IntArray]:
    """Return the returns, with the sensor at the origin and the walker on +x, and their frames."""
    frame_count, line_count = pattern.heights.shape
    column_count = int(2 * HALF_WIDTH_M / pattern.steps.min()) + 1
    points = np.empty((frame_count * line_count * column_count, 3))
    frames, count = np.empty(len(points), np.int64), 0
    depths, axes = np.empty((line_count, column_count)), np.empty((3, 3))
    for frame in range(frame_count):
        distance, step = distances[frame], pattern.steps[frame]
        first_m = step * rng.random(line_count) - HALF_WIDTH_M
        rises = pattern.heights[frame] - sensor_height_m
        blurred = rises + blur_m * rng.standard_normal(line_count)
        depths[:] = np.inf
        for index in range(len(sizes)):
            part, size = parts[frame, index], sizes[index]
            compute_unit_axes(part, size, axes)
            radius = 1.15 * max(size[0], size[1]) * max(size[2], size[3], size[4])
            near, far = distance / (distance + part[0, 0]), distance / (distance + part[1, 0])
            y0, z0 = part[0, 1] * near, (part[0, 2] - sensor_height_m) * near
            y1, z1 = part[1, 1] * far, (part[1, 2] - sensor_height_m) * far
            origin = complex(-distance - part[0, 0], -part[0, 1])
            for line in range(line_count):
                slope = pattern.slopes[frame, line]
                gap0, gap1 = z0 - slope * y0 - blurred[line], z1 - slope * y1 - blurred[line]
                margin = radius * (1 + abs(slope))
                if min(gap0, gap1) > margin or max(gap0, gap1) < -margin:
                    continue
                start = int((min(y0, y1) - radius - first_m[line]) / step) + 1
                stop = int((max(y0, y1) + radius - first_m[line]) / step) + 1
                for column in range(max(start, 0), min(stop, column_count)):
                    y = first_m[line] + column * step
                    depth = intersect_part(
                        axes,
                        size,
                        origin,
                        sensor_height_m - part[0, 2],
                        complex(distance, y),
                        blurred[line] + slope * y,
                    )
                    depths[line, column] = min(depths[line, column], depth)
        for line in range(line_count):
            shift = velocities[frame] * pattern.delays[frame, line]
            for column in range(column_count):
                depth = depths[line, column]
                if depth < np.inf:
                    y = first_m[line] + column * step
                    points[count, 0] = depth * distance + shift.real
                    points[count, 1] = depth * y + shift.imag
                    points[count, 2] = depth * (rises[line] + pattern.slopes[frame, line] * y)
                    frames[count] = frame
                    count += 1
    return points[:count], frames[:count]
