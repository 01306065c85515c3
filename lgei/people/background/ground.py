"""Fit the ground to static points, given an approximate vertical."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array, FloatArray, IntArray
from lgei.core.spherical_grid import COLUMN_COUNT, ROW_COUNT, compute_cell_index
from lgei.core.track import compute_gravity_rotation
from lgei.people.config import GroundConfig

GRID_HALF_WIDTH_M = 64.0  # The tracker's grids extend this far from the sensor along x and y.
TILE_M = 0.5
TILE_COUNT = round(2 * GRID_HALF_WIDTH_M / TILE_M)
_MIN_FLOOR_FRACTION = 0.02  # Of the static points. A smaller surface may be furniture.


@dataclass(frozen=True)
class Ground:
    """The ground. Leveled coordinates are the sensor's, rotated so that z is `up`.

    Attributes
    ----------
    up : ndarray of shape (3,)
        The vertical unit vector, in the recording's axes.
    elevation : ndarray of shape (TILE_COUNT, TILE_COUNT)
        The ground's leveled z in metres, by leveled x and y.
    is_observed : bool
        False if no floor is in view, so that `elevation` is only an upper bound.
    """

    up: FloatArray
    elevation: Float32Array
    is_observed: bool = True

    @cached_property
    def rotation(self) -> FloatArray:
        """The 3 x 3 rotation from the recording's axes to leveled axes."""
        return compute_gravity_rotation(self.up)

    def get_elevation(self, xy: NDArray[np.floating]) -> Float32Array:
        """Return the ground's leveled z, of shape (N,), at leveled positions of shape (N, 2)."""
        return self.elevation[_compute_tile_indices(xy)]


@dataclass(frozen=True)
class StaticCloud:
    """Static points in metres from the sensor, at most one per cell of the spherical grid.

    Attributes
    ----------
    points : ndarray of shape (N, 3)
    oriented_points, normals : ndarray of shape (M, 3)
        The points that have a surface normal, and their unit normals, which face the sensor.
    """

    points: FloatArray
    oriented_points: FloatArray
    normals: FloatArray

    @classmethod
    def from_points(cls, points: NDArray[np.floating]) -> StaticCloud:
        """Estimate the normals of `points`, of shape (N, 3)."""
        points = points.astype(np.float64)
        return cls(points, *_estimate_normals(points))


def fit_ground_plane(cloud: StaticCloud, prior_up: FloatArray, config: GroundConfig) -> Ground:
    """Fit a planar ground below the sensor. With no floor in view, it is at the lowest points.

    Parameters
    ----------
    cloud : StaticCloud
    prior_up : ndarray of shape (3,)
        A unit vector within `config.max_slope_deg` of the ground's normal.
    config : GroundConfig

    Returns
    -------
    Ground
    """
    if (plane := _fit_lowest_plane(cloud, prior_up, config)) is None:
        ceiling = _fit_lowest_plane(cloud, -prior_up, config)
        up = _estimate_vertical(cloud.normals, -ceiling[0] if ceiling else prior_up, 3)
        levels = cloud.points @ up
        level = np.quantile(levels, 0.002) if len(levels) else 0.0
        # One ring on the floor has no normals, but many more points than a slice of the walls.
        counts, _ = np.histogram(levels, level + np.array([-0.03, 0.03, 0.27]))
        is_observed = bool(counts[0] > max(counts[1] * 0.75, 20))
        if config.sensor_height_m is not None:
            level, is_observed = -config.sensor_height_m, True
        return Ground(up, np.full((TILE_COUNT, TILE_COUNT), level, np.float32), is_observed)

    normal, offset = plane
    up = _estimate_vertical(cloud.normals, normal, tolerance_deg=1.5)
    a, b, c = compute_gravity_rotation(up) @ normal
    centers = (np.arange(TILE_COUNT) + 0.5) * TILE_M - GRID_HALF_WIDTH_M
    return Ground(up, ((offset - a * centers[:, None] - b * centers) / c).astype(np.float32))


def fit_terrain(ground: Ground, cloud: StaticCloud, config: GroundConfig) -> Ground:
    """Deform a planar `ground` to the horizontal surfaces that continue it, by region growing."""
    is_horizontal = cloud.normals @ ground.up > np.cos(np.radians(config.max_slope_deg))
    points = cloud.oriented_points[is_horizontal] @ ground.rotation.T
    tiles = _compute_tile_indices(points[:, :2])
    residuals = points[:, 2] - ground.elevation[tiles]
    inlier_count = np.count_nonzero(np.abs(residuals) < config.inlier_distance_m)
    if inlier_count <= _MIN_FLOOR_FRACTION * len(cloud.points):
        return ground
    correction = np.zeros_like(ground.elevation)
    for _ in range(6):
        is_inlier = np.abs(residuals - correction[tiles]) < 2.5 * config.inlier_distance_m
        bins = (tiles[0] * TILE_COUNT + tiles[1])[is_inlier]
        totals = [np.bincount(bins, w, TILE_COUNT**2) for w in (residuals[is_inlier], None)]
        sums = np.stack(totals, axis=-1, dtype=np.float32).reshape(TILE_COUNT, TILE_COUNT, 2)
        # The narrow kernel dominates on the beams' rings; the wide one interpolates between them.
        sums = cv2.GaussianBlur(sums, (0, 0), 2) + 0.02 * cv2.GaussianBlur(sums, (0, 0), 8)
        correction = sums[..., 0] / (sums[..., 1] + 1e-4)
    return replace(ground, elevation=ground.elevation + correction)


def _compute_tile_indices(xy: NDArray[np.floating]) -> tuple[IntArray, IntArray]:
    tiles = np.clip((xy + GRID_HALF_WIDTH_M) / TILE_M, 0, TILE_COUNT - 1).astype(np.intp)
    return tiles[:, 0], tiles[:, 1]


def _estimate_normals(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the points with neighbours 1.5 degrees above and 2 beside, and their normals."""
    cells = compute_cell_index(points)
    point_by_cell = np.full(ROW_COUNT * COLUMN_COUNT, -1)
    point_by_cell[cells] = np.arange(len(points))

    def find_neighbors(row_offsets: Iterable[int], column_offsets: Iterable[int]) -> IntArray:
        neighbors = np.full(len(points), -1)
        for row, column in product(row_offsets, column_offsets):
            pending = np.flatnonzero(neighbors < 0)
            neighbor_cells = cells[pending] + row * COLUMN_COUNT + column
            neighbors[pending] = point_by_cell.take(neighbor_cells, mode="wrap")
        return neighbors

    above, beside = find_neighbors(range(3, 14), (0, 1, -1)), find_neighbors((0, 1, -1), (4, 5, 6))
    normals = np.cross(points[above] - points, points[beside] - points)
    normals *= -np.sign((normals * points).sum(axis=1, keepdims=True))
    lengths = np.linalg.norm(normals, axis=1)
    is_valid = (above >= 0) & (beside >= 0) & (lengths > 0)
    return points[is_valid], normals[is_valid] / lengths[is_valid, None]


def _fit_lowest_plane(
    cloud: StaticCloud, prior_up: FloatArray, config: GroundConfig
) -> tuple[FloatArray, float] | None:
    """Find by RANSAC the plane below the sensor that has many inliers and few points under it."""
    min_cosine, tolerance_m = np.cos(np.radians(config.max_slope_deg)), config.inlier_distance_m
    faces_up = cloud.normals @ prior_up > min_cosine
    points, point_normals = cloud.oriented_points[faces_up], cloud.normals[faces_up]
    if len(points) < 30:
        return None
    rng = np.random.default_rng(0)
    a, b, c = rng.choice(points, (3, 300))
    normals = np.cross(b - a, c - a)
    normals *= (np.sign(normals @ prior_up) / (np.linalg.norm(normals, axis=1) + 1e-12))[:, None]
    offsets = (normals * a).sum(axis=1)
    sample = rng.integers(len(points), size=1500)
    is_inlier = np.abs(points[sample] @ normals.T - offsets) < tolerance_m
    is_inlier &= point_normals[sample] @ normals.T > np.cos(np.radians(10))
    is_below = rng.choice(cloud.points, 1500) @ normals.T - offsets < -4 * tolerance_m
    support = is_inlier.mean(axis=0) * len(points) - is_below.mean(axis=0) * len(cloud.points) / 2
    support[normals @ prior_up < min_cosine] = 0
    if support.max() < _MIN_FLOOR_FRACTION * len(cloud.points):
        return None

    normal, offset = normals[support.argmax()], offsets[support.argmax()]
    for _ in range(3):
        inliers = points[np.abs(points @ normal - offset) < tolerance_m]
        normal = np.linalg.eigh(np.cov(inliers.T))[1][:, 0]
        normal *= np.sign(normal @ prior_up)
        offset = inliers.mean(axis=0) @ normal
    return normal, float(offset)


def _estimate_vertical(
    normals: FloatArray, ground_normal: FloatArray, tolerance_deg: float
) -> FloatArray:
    """Return the direction parallel to the walls, which distinguishes slope from sensor tilt."""
    up = ground_normal
    prior = 20 * (np.eye(3) - np.outer(up, up))  # It has the weight of 20 wall points.
    for sigma_deg in (12, 12, 8, 5, 3, 3):
        weights = np.exp(-0.5 * (normals @ up / np.radians(sigma_deg)) ** 2)
        up = np.linalg.eigh((normals.T * weights) @ normals + prior)[1][:, 0]
    up = up * np.sign(up @ ground_normal)
    # The ground's normal is the more precise estimate, unless many walls clearly contradict it.
    if up @ ground_normal > np.cos(np.radians(tolerance_deg)):
        return ground_normal
    lean = up - (up @ ground_normal) * ground_normal
    wall_point_count = weights @ (normals @ lean) ** 2 / (lean @ lean)
    return up if wall_point_count > 0.02 * len(normals) else ground_normal
