"""Find people who stay in one position for the whole recording, and would become background.

The sensor never sees behind them, so they are recognised by their shape and by motion: a limb
moves while the trunk's ranges stay constant, or they are absent from some frames.
"""

from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import Float32Array, FloatArray, IntArray
from lgei.core.spherical_grid import COLUMN_COUNT, compute_cell_directions
from lgei.people.background.ground import Ground
from lgei.people.background.range_images import RangeImages
from lgei.people.cluster_shape import Clusters
from lgei.people.config import StationaryPersonConfig


@dataclass(frozen=True)
class StationaryPerson:
    """A person whom the range quantiles would include in the background.

    Attributes
    ----------
    xy : ndarray of shape (2,)
        The leveled position in metres.
    cells : ndarray of shape (C,)
        The cells of the spherical grid that the body covers.
    rear_ranges : ndarray of shape (C,)
        Per cell, a range just behind the body, in metres.
    """

    xy: FloatArray
    cells: IntArray
    rear_ranges: FloatArray


def find_stationary_people(
    images: RangeImages, ground: Ground, clusters: Clusters, config: StationaryPersonConfig
) -> list[StationaryPerson]:
    """Return the people among `clusters`, which were found without background subtraction."""
    candidates = clusters[
        (clusters["top"] > config.min_height_m)
        & (clusters["top"] < 2.5)
        & (clusters["top"] - clusters["bottom"] > 0.5)
        & (clusters["footprint_m"] < 0.9)
        & (clusters["point_count"] >= 15)
    ]
    rays = compute_cell_directions(images.cells) @ ground.rotation.T
    positions = np.c_[candidates["x"], candidates["y"]]
    # The clusters come from several frames, so most objects appear more than once.
    is_duplicate = np.tril(np.linalg.norm(positions[:, None] - positions, axis=2) < 0.05, -1)
    positions = positions[~is_duplicate.any(axis=1)]
    people = (_test_candidate(xy, images, rays, ground, config) for xy in positions)
    return [person for person in people if person]


def _test_candidate(
    xy: FloatArray,
    images: RangeImages,
    rays: FloatArray,
    ground: Ground,
    config: StationaryPersonConfig,
) -> StationaryPerson | None:
    # Each ray's range, lateral offset and height at its closest approach to the body axis.
    cos_elevation = np.hypot(rays[:, 0], rays[:, 1]).clip(0.1)
    axis_range = rays[:, :2] @ xy / cos_elevation**2
    lateral = np.abs(rays[:, 0] * xy[1] - rays[:, 1] * xy[0]) / cos_elevation
    height = axis_range * rays[:, 2] - ground.get_elevation(xy[None])[0]
    window = (axis_range > 0) & (lateral < config.clearance_radius_m)
    window &= (height > 0) & (height < 2.5)
    axis_range, lateral, height = axis_range[window], lateral[window], height[window]

    def compute_radii(ranges: Float32Array) -> FloatArray:
        return np.sqrt(((ranges - axis_range) * cos_elevation[window]) ** 2 + lateral**2)

    # Most candidates are walkers, whom a few frames suffice to reject.
    sample = images.ranges[:: len(images.ranges) // 12 + 1, window]
    hit_counts = ((compute_radii(sample) < config.trunk_radius_m) & (height > 0.3)).sum(axis=1)
    if np.quantile(hit_counts, 0.3) <= 0.2 * hit_counts.max():
        return None

    cells, ranges = images.cells[window], images.ranges[:, window]
    radius = compute_radii(ranges)
    firing_counts = (ranges > 0).sum(axis=0)
    is_covered = (radius < config.trunk_radius_m).sum(axis=0) > firing_counts / 2
    is_body = is_covered & (height > 0.3)
    body_count = is_body.sum()
    if body_count < 6 or height[is_body].max() > config.max_height_m:
        return None
    if lateral[is_body].max() < 0.1:
        return None
    is_nearby = radius < config.clearance_radius_m
    is_clutter = (is_nearby.sum(axis=0) > firing_counts / 2) & ~is_covered
    is_clutter &= height > 0.85  # A seat or a desk is lower.
    if is_clutter.sum() > 0.3 * body_count or (height[is_clutter] > config.max_height_m).sum() > 2:
        return None
    change = ranges - np.fmin(
        np.sort(ranges, axis=0)[firing_counts // 2, np.arange(len(cells))], 1e3
    )
    if np.nanmedian(np.abs(change[:, is_body])) > config.max_range_noise_m:
        return None

    # The cells at the edge of any object alternate between it and the background.
    offsets = (-1, 1, -COLUMN_COUNT, COLUMN_COUNT)
    is_edge = np.isin(cells, np.add.outer(offsets, cells[is_body])) & ~is_body
    is_nearer = (change < -config.min_motion_m) & ~is_edge & (height > 0.3)
    limb_counts = (is_nearer & (radius < config.limb_radius_m) & (height > 0.7)).sum(axis=1)
    other_counts = (is_nearer & is_nearby).sum(axis=1) - limb_counts
    return_count = body_count * images.coverage
    is_moving = (limb_counts >= max(3, 0.05 * return_count)) & (other_counts <= 0.2 * limb_counts)
    # Foliage moves a little in every frame. Limbs either rest in some frames or move widely.
    is_moving &= limb_counts > min(5 * np.quantile(limb_counts, 0.3), 0.2 * return_count)
    is_absent = (change[:, is_body] > 2 * config.min_motion_m).sum(axis=1) > 0.4 * return_count
    has_left = (is_absent[:-2] & is_absent[1:-1] & is_absent[2:]).any() and height[
        is_body
    ].max() > 1.3
    if is_moving.sum() < max(3, 0.03 * len(ranges)) and not has_left:
        return None
    is_person = (radius < config.trunk_radius_m).any(axis=0)
    rear_ranges = axis_range[is_person] + config.trunk_radius_m
    return StationaryPerson(xy, cells[is_person], rear_ranges)
