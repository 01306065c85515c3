"""Group sampled frames by the sensor's pose, so that each pose gets its own background."""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.frame import Frame
from lgei.core.jit import kernel
from lgei.core.recording import Recording
from lgei.core.spherical_grid import COLUMN_COUNT
from lgei.people.background.range_images import CELL_COUNT, RangeImages
from lgei.people.config import SensorPoseConfig


def group_by_sensor_pose(images: RangeImages, config: SensorPoseConfig) -> list[IntArray]:
    """Return the frame indices of each pose that has enough frames, the largest group first."""
    frame_count, ranges = len(images.frames), images.ranges
    same_pose = np.ones((frame_count, frame_count), bool)
    if frame_count >= 2 * config.min_frame_count:
        # Two frames of a non-repetitive scan share few cells.
        sample_count = round(config.sampled_ray_count / max(images.coverage**2, 0.1))
        same_pose = _compare_frames(ranges, sample_count, config)
        if images.is_repetitive:
            # A small tilt hardly changes the range to a wall, so the ground is compared separately.
            ground_ranges = ranges[:, _find_ground_cells(images.cells, ranges, config)]
            same_pose &= _compare_frames(ground_ranges, sample_count, config)

    groups = []
    while (sizes := same_pose.sum(axis=1)).max() >= min(config.min_frame_count, frame_count):
        members = _remove_displaced_frames(
            np.flatnonzero(same_pose[sizes.argmax()]), ranges, config
        )
        if len(members) >= min(config.min_frame_count, frame_count):
            groups.append(members)
        same_pose[members] = same_pose[:, members] = False
    return sorted(groups, key=len, reverse=True)


def _remove_displaced_frames(
    members: IntArray, ranges: Float32Array, config: SensorPoseConfig
) -> IntArray:
    """Remove the frames that see past the surfaces of the longest run of consecutive `members`.

    A large displacement of the sensor resembles occlusion, except that people only shorten ranges.
    """
    runs = np.split(members, np.flatnonzero(np.diff(members) > 1) + 1)
    longest = max(runs, key=len)
    if len(runs) == 1 or len(longest) < config.min_frame_count:
        return members
    sample = ranges[:, :: ranges.shape[1] // (4 * config.sampled_ray_count) + 1]
    farthest = np.fmax.reduce(sample[longest])
    is_farther = np.isfinite(sample) & (sample > farthest + config.max_surface_shift_m / 2)
    is_displaced = is_farther.sum(axis=1) > 0.05 * np.isfinite(sample).sum(axis=1)
    return members[~is_displaced[members]]


def sample_longest_still_interval(
    recording: Recording, frame_count: int, config: SensorPoseConfig
) -> list[Frame]:
    """Return up to twice `frame_count` frames of the longest interval of unchanging ranges.

    This reads every frame, to find an interval that grouping a sample of frames misses.
    """
    longest: list[Frame] = []
    current: list[Frame] = []
    reference, baseline, stride = np.empty(0, np.float32), np.nan, 1
    for frame in recording:
        if current:
            consistency = compute_range_consistency(*frame.polar(), reference, config)
            baseline = consistency if np.isnan(baseline) else baseline
            if consistency < max(config.min_group_consistency * baseline, 0.4):
                current = []
        if not current:
            cells, ranges = frame.polar()
            reference = np.full(CELL_COUNT, np.nan, np.float32)
            reference[cells] = np.where(ranges > 0, ranges, np.inf)
            current, baseline, stride = [frame], np.nan, 1
        elif (frame.index - current[0].index) % stride == 0:
            if len(current) == 2 * frame_count:
                current, stride = current[::2], 2 * stride
            current.append(frame)
        if not longest or current[-1].time - current[0].time > longest[-1].time - longest[0].time:
            longest = current
    return longest


def compute_range_consistency(
    cells: NDArray[np.int32], ranges: Float32Array, expected: Float32Array, config: SensorPoseConfig
) -> float:
    """Return how well a frame's returns agree with a range image, from 0 to 1.

    Parameters
    ----------
    cells, ranges : ndarray of shape (N,)
        The result of `Frame.polar`.
    expected : ndarray of shape (CELL_COUNT,)
        Ranges in metres.
    config : SensorPoseConfig
    """
    return _compare_with_image(
        cells,
        ranges,
        expected,
        config.sampled_ray_count,
        config.range_tolerance_m,
        config.max_surface_shift_m,
    )


def _compare_frames(ranges: Float32Array, sample_count: int, config: SensorPoseConfig) -> BoolArray:
    """Return which pairs of frames are about as consistent as a frame and its most similar."""
    sample = np.random.default_rng(0).permutation(ranges.shape[1])[:sample_count]
    consistency = _compute_pairwise_consistency(
        np.ascontiguousarray(ranges[:, sample]),
        config.range_tolerance_m,
        config.max_surface_shift_m,
    )
    # A high quantile, because the sensor may be fixed in only a minority of the frames.
    typical = np.quantile(np.sort(consistency)[:, -config.min_frame_count], 0.9)
    return np.asarray(consistency >= config.min_group_consistency * typical)


def _find_ground_cells(cells: IntArray, ranges: Float32Array, config: SensorPoseConfig) -> IntArray:
    """Return the indices of cells whose range grows from beam to beam, or none if they are few."""
    order = np.argsort(cells % COLUMN_COUNT, kind="stable")
    medians = np.sort(ranges[:: len(ranges) // 9], axis=0)[4][order]
    with np.errstate(invalid="ignore"):
        is_farther = (medians[1:] > 1.01 * medians[:-1]) & (medians[1:] < 1.5 * medians[:-1])
    indices = order[:-2][is_farther[:-1] & is_farther[1:] & (medians[:-2] < 15)]
    return indices if len(indices) >= config.sampled_ray_count // 4 else indices[:0]


@kernel
def _compute_consistency(
    first: Float32Array, second: Float32Array, tolerance_m: float, max_shift_m: float
) -> float:
    """Return the fraction of the ranges within `max_shift_m` that are within `tolerance_m`."""
    equal_count = similar_count = return_count = 0
    for i in range(len(first)):
        change = abs(first[i] - second[i])
        equal_count += change < tolerance_m
        similar_count += change < max_shift_m
        return_count += (first[i] < np.inf) & (second[i] > 0)
    # People occlude at most half of the scene. With less in common, the sensor has rotated.
    return (equal_count + 1) / (max(similar_count, return_count // 2) + 1)


@kernel
def _compute_pairwise_consistency(
    ranges: Float32Array, tolerance_m: float, max_shift_m: float
) -> FloatArray:
    consistency = np.empty((len(ranges), len(ranges)))
    for i in range(len(ranges)):
        for j in range(i + 1):
            value = _compute_consistency(ranges[i], ranges[j], tolerance_m, max_shift_m)
            consistency[i, j] = consistency[j, i] = value
    return consistency


@kernel
def _compare_with_image(
    cells: NDArray[np.int32],
    ranges: Float32Array,
    image: Float32Array,
    sample_count: int,
    tolerance_m: float,
    max_shift_m: float,
) -> float:
    observed, expected = np.empty(sample_count, np.float32), np.empty(sample_count, np.float32)
    count = 0
    for sample in range(sample_count if len(cells) else 0):
        # A golden-ratio sequence does not alias with the order of the beams.
        i = int(sample * 0.6180339887 % 1 * len(cells))
        if ranges[i] > 0:
            observed[count], expected[count] = ranges[i], image[cells[i]]
            count += 1
    return _compute_consistency(observed[:count], expected[:count], tolerance_m, max_shift_m)
