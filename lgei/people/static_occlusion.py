"""Find the frames that show only part of a person, which the paper excludes (section 3)."""

import numpy as np

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.core.spherical_grid import compute_cell_index
from lgei.people.background.model import Background
from lgei.people.config import OcclusionConfig


def find_occluded_frames(
    xy: FloatArray, background: Background, config: OcclusionConfig
) -> BoolArray:
    """Return whether the background occludes a body at each of the (T, 2) leveled positions."""
    ground = background.ground
    lateral = xy[:, ::-1] * (1, -1) / np.hypot(*xy.T)[:, None].clip(0.1)
    lateral_offsets = np.linspace(-0.8, 0.8, 5)[:, None, None, None] * config.body_half_width_m
    samples = np.empty((5, 3, len(xy), 3), np.float32)
    samples[..., :2] = xy + lateral_offsets * lateral
    samples[..., 2] = ground.get_elevation(xy) + np.array([0.7, 1.1, 1.5])[:, None]
    points = samples.reshape(-1, 3) @ ground.rotation.astype(np.float32)
    ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
    is_occluded = background.occluder_ranges[compute_cell_index(points)] < ranges
    return np.asarray(is_occluded.reshape(15, -1).mean(axis=0) > config.max_occluded_fraction)


def find_sparse_frames(
    point_counts: IntArray, xy: FloatArray, rate_hz: float, config: OcclusionConfig
) -> BoolArray:
    """Return which of T frames have few points: lost packets, a sector's edge, a partial scan."""
    areas = point_counts * (xy**2).sum(axis=1)
    radius = round(rate_hz)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(areas, radius, "reflect"), 2 * radius + 1
    )
    return np.asarray(areas < config.min_point_fraction * np.median(windows, axis=1))
