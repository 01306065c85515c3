"""Locate the sensor in point clouds that may have been transformed to a map frame.

A short piece of one scan line spreads along the line and, through range noise, along the ray, but
not across both. Its plane therefore contains the sensor, and the planes of many pieces intersect
there. This needs no beam table, ring field or point order, but it needs scan lines that repeat.
"""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray
from lgei.core.frame import ZERO_VECTOR, Vector3
from lgei.core.spherical_grid import COLUMN_COUNT, ROW_COUNT, compute_cell_index
from lgei.io.pointcloud.point_cloud import PointCloud, compute_voxel_keys

POOLED_CLOUD_COUNT = 8
ORIGIN_TOLERANCE_M = 0.35  # An HDL-64E's beams start up to 0.22 m from its origin.
MAX_OCCLUDED_FRACTION = 0.25  # Real sensors' own clouds reach 0.07, through edges and foliage.
MAX_POINTS_PER_CELL = 50  # A spinning sensor has up to about 10, and a Livox Avia 2.
_MIN_POINT_COUNT = 1000  # Per cloud. A smaller one is a segmented object, not a scene.
_MAX_POOLED_POINT_COUNT = 150_000
_VOXEL_M = 0.08  # Several times the range noise, and less than the spacing of most scan lines.
_MIN_VOXEL_POINT_COUNT = 8
_MIN_SPREAD_M, _MAX_THICKNESS_RATIO = 0.002, 0.1  # Of a voxel's points, as standard deviations.
_MIN_PLANE_COUNT, _MAX_PLANE_COUNT = 100, 1500
_HYPOTHESIS_COUNT = 200
_INLIER_ANGLE_RAD = np.radians(1.5)
_MIN_INLIER_FRACTION = 0.8  # Real Velodyne, Hesai and Ouster clouds reach 0.95.
_MAX_PARALLEL_FRACTION = 0.25  # A floor and two walls also intersect in one point.
_MAX_STANDARD_ERROR_M = 0.1


def locate_sensor(clouds: list[PointCloud]) -> Vector3:
    """Return the sensor's position in the coordinates of `clouds`.

    A stated viewpoint, or else (0, 0, 0), is returned unless the scan lines contradict it.

    Parameters
    ----------
    clouds : list of PointCloud
        About `POOLED_CLOUD_COUNT` non-empty clouds of a fixed sensor.
    """
    viewpoint = clouds[0].viewpoint if clouds else ZERO_VECTOR
    scenes = [cloud.xyz for cloud in clouds if len(cloud.xyz) >= _MIN_POINT_COUNT]
    estimate = estimate_sensor_position(np.concatenate(scenes)) if scenes else None
    if estimate is None:
        return viewpoint
    # Some SLAM tools store the pose in VIEWPOINT, and leave the points in the sensor's frame.
    for candidate in (viewpoint, ZERO_VECTOR):
        if np.linalg.norm(estimate - candidate) < ORIGIN_TOLERANCE_M:
            return candidate
    x, y, z = estimate.round(3).tolist()
    return x, y, z


def estimate_sensor_position(xyz: NDArray[np.floating]) -> FloatArray | None:
    """Estimate the sensor's position from the points alone.

    Parameters
    ----------
    xyz : ndarray of shape (N, 3)
        The concatenated points of several scans, in metres.

    Returns
    -------
    ndarray of shape (3,), or None
        None unless most planes agree on one well-determined point.
    """
    reference = np.median(xyz[:: len(xyz) // 1000 + 1], axis=0)
    position = _intersect_planes(*_find_scan_line_planes(xyz - reference))
    return None if position is None else position + reference


def is_sensor_centered(xyz: NDArray[np.floating]) -> bool:
    """Return whether, seen from (0, 0, 0), few points of `xyz` (N, 3) hide or crowd each other."""
    if len(xyz) < _MIN_POINT_COUNT:
        return True
    cells, ranges = compute_cell_index(xyz), np.linalg.norm(xyz, axis=1)
    nearest = np.full(ROW_COUNT * COLUMN_COUNT, np.inf, ranges.dtype)
    np.minimum.at(nearest, cells, ranges)
    occluded_fraction = np.mean(ranges > 1.1 * nearest[cells] + 0.5)
    points_per_cell = len(xyz) / np.isfinite(nearest).sum()
    return bool(
        occluded_fraction <= MAX_OCCLUDED_FRACTION and points_per_cell <= MAX_POINTS_PER_CELL
    )


def _find_scan_line_planes(xyz: NDArray[np.floating]) -> tuple[FloatArray, FloatArray]:
    """Return the centroids and unit normals, each (P, 3), of voxels whose points are coplanar."""
    keys = compute_voxel_keys(xyz, _VOXEL_M)
    # Subsampling keeps whole voxels, so that their point counts do not fall.
    selected = np.flatnonzero(keys % 1009 <= 1009 * _MAX_POOLED_POINT_COUNT / len(keys))
    selected = selected[np.argsort(keys[selected])]
    _, starts, counts = np.unique(keys[selected], return_index=True, return_counts=True)
    dense = _subsample(np.flatnonzero(counts >= _MIN_VOXEL_POINT_COUNT), 3 * _MAX_PLANE_COUNT)
    # 32 evenly spaced points per voxel, with repeats if it has fewer.
    members = starts[dense, None] + np.arange(32) * counts[dense, None] // 32
    points = xyz[selected[members]].astype(np.float64)
    centers = points.mean(axis=1)
    points -= centers[:, None]
    variances, axes = np.linalg.eigh(points.mT @ points / 32)
    thickness, width, _ = np.sqrt(variances.clip(0)).T
    is_plane = (width > _MIN_SPREAD_M) & (thickness < _MAX_THICKNESS_RATIO * width)
    is_plane &= np.abs(axes[:, :, 0]).max(axis=1) < 1 - 1e-9  # Rounding flattens along an axis.
    return centers[is_plane], axes[is_plane, :, 0]


def _intersect_planes(centers: FloatArray, normals: FloatArray) -> FloatArray | None:
    """Find the common point of the planes by RANSAC and least squares, if it is reliable."""
    selected = _subsample(np.arange(len(centers)), _MAX_PLANE_COUNT)
    if len(selected) >= _MIN_PLANE_COUNT:  # Drop the planes of large, flat surfaces.
        selected = selected[_compute_parallel_fraction(normals[selected]) <= _MAX_PARALLEL_FRACTION]
    if len(selected) < _MIN_PLANE_COUNT:
        return None
    centers, normals = centers[selected], normals[selected]
    offsets = np.einsum("ij,ij->i", normals, centers)
    triples = np.random.default_rng(0).integers(len(centers), size=(_HYPOTHESIS_COUNT, 3))
    hypotheses = (np.linalg.pinv(normals[triples]) @ offsets[triples, None])[..., 0]
    ranges = np.linalg.norm(hypotheses[:, None] - centers, axis=2)
    is_inlier = np.abs(hypotheses @ normals.T - offsets) < _INLIER_ANGLE_RAD * ranges
    position = hypotheses[is_inlier.sum(axis=1).argmax()]

    for _ in range(5):
        ranges = np.linalg.norm(position - centers, axis=1) + _VOXEL_M
        angles = (normals @ position - offsets) / ranges
        is_inlier = np.abs(angles) < _INLIER_ANGLE_RAD
        design = (normals / ranges[:, None])[is_inlier]
        position, _, rank, singular_values = np.linalg.lstsq(design, (offsets / ranges)[is_inlier])
        if rank < 3:
            return None
    is_reliable = (
        is_inlier.mean() >= _MIN_INLIER_FRACTION
        and _compute_parallel_fraction(normals[is_inlier]).max() <= _MAX_PARALLEL_FRACTION
        and angles[is_inlier].std() / singular_values[-1] <= _MAX_STANDARD_ERROR_M
    )
    return position if is_reliable else None


def _compute_parallel_fraction(normals: FloatArray) -> FloatArray:
    """Return, for each normal, the fraction of the normals that are parallel to it."""
    cosines = np.abs(normals @ _subsample(normals, 300).T)
    return np.asarray(np.mean(cosines > np.cos(_INLIER_ANGLE_RAD), axis=1))


def _subsample[Scalar: np.generic](values: NDArray[Scalar], max_count: int) -> NDArray[Scalar]:
    return values[:: len(values) // max_count + 1]
