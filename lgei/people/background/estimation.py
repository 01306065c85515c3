"""Estimate the background from frames that may contain people."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.errors import FileError
from lgei.core.frame import Frame
from lgei.core.recording import Recording
from lgei.core.spherical_grid import compute_cell_directions
from lgei.people.background.beam_spacing import measure_beam_spacing
from lgei.people.background.ground import (
    GRID_HALF_WIDTH_M,
    Ground,
    StaticCloud,
    fit_ground_plane,
    fit_terrain,
)
from lgei.people.background.model import (
    DYNAMIC_BACKGROUND,
    GRID_HEIGHT_M,
    NEAR_STATIC,
    VOXEL_GRID_SHAPE,
    VOXEL_M,
    Background,
    Foreground,
)
from lgei.people.background.range_images import (
    CELL_COUNT,
    RangeImages,
    build_range_images,
    erode_ranges,
    estimate_static_ranges,
)
from lgei.people.background.sensor_poses import (
    compute_range_consistency,
    group_by_sensor_pose,
    sample_longest_still_interval,
)
from lgei.people.background.stationary_people import find_stationary_people
from lgei.people.background.vertical import select_ground
from lgei.people.config import DEFAULT_CONFIG, BackgroundConfig, TrackerConfig
from lgei.people.detection import Detector


def estimate_backgrounds(
    recording: Recording, config: TrackerConfig = DEFAULT_CONFIG
) -> list[Background]:
    """Estimate one background per fixed pose of the sensor, from a sample of frames.

    Returns
    -------
    list of Background
        The most frequent pose first.

    Raises
    ------
    FileError
        If the recording has no frame, the sensor is never fixed for long, or the vertical is
        ambiguous.
    """
    sample_count = config.background.sampled_frame_count
    frames = recording.sample(sample_count)
    if not frames:
        raise FileError(recording.name, "holds no frames")
    _validate_scale(frames, recording)
    backgrounds = _estimate_from_frames(frames, recording, config, is_whole_recording=True)
    if not backgrounds and frames[-1].time - frames[0].time > config.sensor_pose.min_still_s:
        frames = sample_longest_still_interval(recording, sample_count, config.sensor_pose)
        backgrounds = _estimate_from_frames(frames, recording, config, is_whole_recording=False)
    if not backgrounds:
        raise FileError(
            recording.name,
            "the sensor is moving, so the background cannot be subtracted; keep it fixed for at "
            f"least {config.sensor_pose.min_still_s:g} s (or, if each frame holds one segmented "
            "person, use --segmented)",
        )
    if backgrounds[0].ground.is_observed and (
        abs(backgrounds[0].sensor_height_m) < config.ground.min_sensor_height_m
    ):
        raise FileError(
            recording.name,
            "the floor passes through the origin of the coordinates, so the sensor is elsewhere; "
            "give its position with --origin",
        )
    return backgrounds


def _validate_scale(frames: list[Frame], recording: Recording) -> None:
    """Raise `FileError` if nearly all returns are beyond the tracker's range."""
    ranges = np.concatenate([frame.polar()[1] for frame in frames[:: len(frames) // 3 + 1]])
    ranges = ranges[ranges > 0]
    if not len(ranges) or np.mean(ranges < GRID_HALF_WIDTH_M) > 0.02:
        return
    near_m, far_m = np.quantile(ranges, (0.02, 0.98))
    remedy = "convert the coordinates to metres"
    if far_m < 1.5 * near_m:
        remedy = "give the sensor's position with --origin"
    raise FileError(
        recording.name,
        f"the returns are {near_m:.0f} to {far_m:.0f} m from the sensor, and people are tracked "
        f"within {GRID_HALF_WIDTH_M - 1:g} m; {remedy}",
    )


def _estimate_from_frames(
    frames: list[Frame], recording: Recording, config: TrackerConfig, is_whole_recording: bool
) -> list[Background]:
    images = build_range_images(frames, config.background)
    times = np.array([frame.time for frame in frames])
    groups = group_by_sensor_pose(images, config.sensor_pose)
    is_mostly_grouped = is_whole_recording and 2 * sum(map(len, groups)) >= len(frames)
    poses, is_fixed = [], np.zeros(len(frames), bool)
    for members in groups:
        is_member = np.isin(np.arange(len(frames)), members)
        duration_s = max(times[stop - 1] - times[start] for start, stop in _find_runs(is_member))
        is_long = duration_s >= config.sensor_pose.min_still_s
        if is_mostly_grouped or is_long:
            background = _estimate_background(images.select_frames(members), recording, config)
            if background:
                poses.append((background, is_long))
                is_fixed[members] = True
    backgrounds = [background for background, is_long in poses if is_long or is_fixed.mean() >= 0.5]

    # A slowly moving sensor's frames can each resemble a background, so they are excluded by time.
    is_moving = np.r_[not is_whole_recording, ~is_fixed, not is_whole_recording]
    bounds = np.r_[-np.inf, -np.inf, times, np.inf, np.inf]
    intervals = [
        (bounds[start], bounds[stop + 1])
        for start, stop in _find_runs(is_moving)
        if stop - start >= 5 or not is_whole_recording
    ]
    return [replace(background, moving_intervals_s=intervals) for background in backgrounds]


def _find_runs(mask: BoolArray) -> IntArray:
    """Return the start and stop index of each run of true values, of shape (R, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _estimate_background(
    images: RangeImages, recording: Recording, config: TrackerConfig
) -> Background | None:
    """Return the background of one pose, or None if the sensor is moving."""
    frames, origin = images.frames, np.array(recording.origin)
    median_ranges, static_ranges = estimate_static_ranges(images, config.background)
    consistencies = [
        compute_range_consistency(*frame.polar(), median_ranges, config.sensor_pose)
        for frame in frames[:: len(frames) // 12 + 1]
    ]
    cells, points = _select_static_points(images, median_ranges, origin, config)
    cloud = StaticCloud.from_points(points)
    background = Background(
        median_ranges,
        _compute_range_limits(static_ranges, images, None, config.background),
        fit_ground_plane(cloud, np.array(recording.up or (0.0, 0.0, 1.0)), config.ground),
        origin,
        measure_beam_spacing(images),
        images.is_repetitive,
        config.background.min_height_m,
        float(np.median(consistencies)),
        points,
    )
    ground = background.ground
    if recording.up is None:
        sample = frames[:: len(frames) // 25 + 1]
        ground = select_ground(background, cloud, sample, recording, config)
    background = replace(background, ground=fit_terrain(ground, cloud, config.ground))

    above_ground = [_filter_all_returns(frames[len(frames) * i // 3], background) for i in range(3)]
    detector = Detector(config.detection)
    clusters = np.concatenate([detector.find_clusters(f, background)[0] for f in above_ground])
    people = find_stationary_people(images, background.ground, clusters, config.stationary_person)
    for person in people:
        static_ranges[person.cells] = np.maximum(static_ranges[person.cells], person.rear_ranges)
    limits = _compute_range_limits(static_ranges, images, background.ground, config.background)
    # An object that the sensor has seen behind is not background, however long it stayed.
    is_static = median_ranges[cells] > static_ranges[cells] - 2 * config.background.range_margin_m
    background = replace(
        background,
        range_limits=limits,
        static_points=points[is_static],
        stationary_xy=np.reshape([person.xy for person in people], (-1, 2)),
    )

    foregrounds = [background.extract_foreground(frame).leveled for frame in frames]
    dynamic = _mark_background_voxels(background, foregrounds, config.background)
    sample = frames[:: len(frames) // 25 + 1]
    if len(dynamic):
        foregrounds = [background.extract_foreground(frame).leveled for frame in sample]
    is_moving = _is_sensor_moving(background, foregrounds, above_ground[1], config.background)
    return None if is_moving else background


def _filter_all_returns(frame: Frame, background: Background) -> Foreground:
    cells, ranges = frame.polar()
    return background.filter_firings(frame, cells, np.flatnonzero(ranges > 0))


def _compute_range_limits(
    static_ranges: Float32Array,
    images: RangeImages,
    ground: Ground | None,
    config: BackgroundConfig,
) -> Float32Array:
    """Extend every static surface except `ground` to the adjacent cells, and apply the margin."""
    surface_ranges = static_ranges.copy()
    if ground:  # The ground is removed by height, and extending it would remove the feet.
        cells = np.flatnonzero(np.isfinite(static_ranges))
        points = compute_cell_directions(cells) * static_ranges[cells, None] @ ground.rotation.T
        heights = points[:, 2] - ground.get_elevation(points[:, :2])
        surface_ranges[cells[heights < 0.1 + 0.005 * static_ranges[cells]]] = np.inf
    eroded = erode_ranges(surface_ranges, radius=1 if images.is_repetitive else 2)
    nearest = np.minimum(static_ranges, eroded)
    return np.minimum(nearest - config.range_margin_m, 2 * GRID_HALF_WIDTH_M)


def _mark_background_voxels(
    background: Background,
    foregrounds: list[Float32Array],
    config: BackgroundConfig,
) -> IntArray:
    """Fill `background.voxels`, and return the indices of the dynamic voxels."""
    dynamic = _find_dynamic_voxels(foregrounds, config.period_count)
    leveled = background.static_points @ background.ground.rotation.T
    leveled[:, 2] -= background.ground.get_elevation(leveled[:, :2])
    leveled = leveled[(leveled[:, 2] > config.min_height_m) & (leveled[:, 2] < GRID_HEIGHT_M)]
    static, dynamic = (
        _exclude_voxels_near(voxels, background.stationary_xy)
        for voxels in (_find_occupied_voxels(leveled), dynamic)
    )
    _mark_voxels(background.voxels, static, NEAR_STATIC, 1)
    _mark_voxels(background.voxels, dynamic, NEAR_STATIC, 2)
    _mark_voxels(background.voxels, dynamic, DYNAMIC_BACKGROUND, 1)
    return dynamic


def _exclude_voxels_near(voxels: IntArray, people_xy: FloatArray) -> IntArray:
    """Remove the voxels within 1 m of a stationary person: their limbs and their seat."""
    indices = np.transpose(np.unravel_index(voxels, VOXEL_GRID_SHAPE)[:2])
    positions = (indices + 0.5) * VOXEL_M - GRID_HALF_WIDTH_M
    return voxels[(np.linalg.norm(positions[:, None] - people_xy, axis=2) > 1.0).all(axis=1)]


def _is_sensor_moving(
    background: Background,
    foregrounds: list[Float32Array],
    above_ground: Foreground,
    config: BackgroundConfig,
) -> bool:
    """Return whether too many of the returns above the ground are foreground.

    A crowd or traffic also causes that, but it neither shifts static surfaces nor is overhead.
    """

    def is_mostly_foreground(min_height_m: float) -> bool:
        foreground_count = np.median([(each[:, 2] > min_height_m).sum() for each in foregrounds])
        return_count = (above_ground.leveled[:, 2] > min_height_m).sum()
        return bool(foreground_count > max(50, config.max_foreground_fraction * return_count))

    return is_mostly_foreground(0) and (
        background.median_consistency < config.min_static_consistency
        or is_mostly_foreground(config.overhead_height_m)
    )


def _find_occupied_voxels(leveled: NDArray[np.floating]) -> IntArray:
    """Return the flat indices of the voxels that contain a point of `leveled`."""
    corner = np.array([GRID_HALF_WIDTH_M, GRID_HALF_WIDTH_M, 0])
    indices = ((leveled + corner) / VOXEL_M).astype(np.intp)
    voxels = np.sort(np.ravel_multi_index(tuple(indices.T), VOXEL_GRID_SHAPE, mode="clip"))
    return voxels[np.diff(voxels, prepend=-1) > 0]


def _select_static_points(
    images: RangeImages, median_ranges: Float32Array, origin: FloatArray, config: TrackerConfig
) -> tuple[NDArray[np.int32], Float32Array]:
    """Return cells and one point each, from the sensor, that is at the cell's median range."""
    tolerance_m = config.sensor_pose.range_tolerance_m
    with np.errstate(invalid="ignore"):
        is_static = np.abs(images.ranges - median_ranges[images.cells]) < tolerance_m
    frame_count = 1 if images.is_repetitive else round(2 / images.coverage)
    is_free = np.ones(CELL_COUNT, bool)
    selected_cells, points = [], []
    for index in np.argsort(-is_static.sum(axis=1), kind="stable")[:frame_count]:
        cells, ranges = images.frames[index].polar()
        is_typical = (ranges > 0) & (np.abs(ranges - median_ranges[cells]) < tolerance_m)
        firings = np.flatnonzero(is_typical & is_free[cells])
        firings = np.sort(firings[np.unique(cells[firings], return_index=True)[1]])
        is_free[cells[firings]] = False
        selected_cells.append(cells[firings])
        points.append(images.frames[index].points(firings) - origin)
    return np.concatenate(selected_cells), np.concatenate(points, dtype=np.float32)


def _find_dynamic_voxels(foregrounds: list[Float32Array], period_count: int) -> IntArray:
    """Return the voxels that contain foreground often, and in every period of the recording."""
    if len(foregrounds) < 2 * period_count:
        return np.empty(0, np.intp)
    occupied = [_find_occupied_voxels(leveled) for leveled in foregrounds]
    periods = np.arange(len(occupied)) * period_count // len(occupied)
    voxels, inverse = np.unique(np.concatenate(occupied), return_inverse=True)
    bins = inverse * period_count + np.repeat(periods, list(map(len, occupied)))
    counts = np.bincount(bins, minlength=len(voxels) * period_count).reshape(-1, period_count)
    return voxels[(counts > 0).all(axis=1) & (counts.sum(axis=1) > 0.25 * len(occupied))]


def _mark_voxels(voxels: NDArray[np.uint8], seeds: IntArray, state: int, radius: int) -> None:
    """Set to `state` the voxels within `radius` of a seed horizontally, and 1 vertically."""
    offsets = np.mgrid[-radius : radius + 1, -radius : radius + 1, -1:2].reshape(3, -1, 1)
    neighbors = np.array(np.unravel_index(seeds, VOXEL_GRID_SHAPE))[:, None] + offsets
    voxels.flat[np.ravel_multi_index(tuple(neighbors), VOXEL_GRID_SHAPE, mode="clip")] = state
