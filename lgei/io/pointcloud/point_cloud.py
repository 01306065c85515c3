"""The points of one point file or one PointCloud2 message."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import FileError
from lgei.core.frame import ZERO_VECTOR, Vector3

MAX_POINT_COUNT = 20_000_000  # Per frame. The densest spinning lidars produce half a million.
INTENSITY_NAMES = ("intensity", "scalar_intensity", "reflectivity", "reflectance", "signal", "i")
RING_NAMES = ("ring", "scalar_ring", "channel")
POSITIONAL_FIELDS = ["x", "y", "z", "intensity"]  # The meaning of columns that have no names.


class PointCloud(NamedTuple):
    """Finite points, in the file's coordinates.

    Attributes
    ----------
    xyz : ndarray of shape (N, 3)
        float32, or float64 if the file has that precision.
    intensity, ring : ndarray of shape (N,), or None
        None if the file has no such field.
    viewpoint : tuple of 3 floats
        The sensor's position, if the file states it.
    """

    xyz: NDArray[np.floating]
    intensity: NDArray[np.number] | None = None
    ring: NDArray[np.integer] | None = None
    viewpoint: Vector3 = ZERO_VECTOR

    @classmethod
    def from_fields(
        cls,
        fields: Mapping[str, NDArray[np.number]] | NDArray[np.void],
        viewpoint: Vector3 = ZERO_VECTOR,
    ) -> PointCloud:
        """Select fields by name, in any case, and drop the points that denote no return.

        Parameters
        ----------
        fields : mapping of arrays of shape (N,), or a structured array
            Must include x, y and z.
        viewpoint : tuple of 3 floats
            The sensor's position.
        """
        names = fields.dtype.names or () if isinstance(fields, np.ndarray) else fields
        columns = {name.lower(): fields[name] for name in names}
        if not {"x", "y", "z"} <= set(columns):
            raise ValueError(f"it has no x, y and z among its fields ({', '.join(columns)[:80]})")
        x, y, z = (columns[axis] for axis in "xyz")
        with np.errstate(all="ignore"):
            xyz = np.stack([x, y, z], axis=1, dtype=np.result_type(x, y, z, np.float32))
            l1_norm = np.abs(xyz[:, 0]) + np.abs(xyz[:, 1]) + np.abs(xyz[:, 2])
            is_valid = l1_norm < 1e15  # For no return, drivers write NaN, infinity or zeros.
            if np.count_nonzero(l1_norm == 0) > 1:
                is_valid &= l1_norm > 0
            valid = slice(None) if is_valid.all() else np.flatnonzero(is_valid)
            intensities = (
                columns[name][valid].copy() for name in INTENSITY_NAMES if name in columns
            )
            rings = (
                columns[name][valid].astype(np.int16) for name in RING_NAMES if name in columns
            )
            return cls(xyz[valid], next(intensities, None), next(rings, None), viewpoint)


EMPTY_CLOUD = PointCloud(np.empty((0, 3), np.float32))


def compute_voxel_keys(xyz: NDArray[np.floating], voxel_size_m: float) -> NDArray[np.int64]:
    """Return one integer per point of `xyz` (N, 3), which is equal for points in one voxel."""
    voxels = np.floor(xyz / voxel_size_m).astype(np.int64)
    return np.asarray((voxels[:, 0] << 42) + (voxels[:, 1] << 21) + voxels[:, 2])


def check_point_count(path: Path, point_count: int, capacity: float = np.inf) -> None:
    """Validate a header's point count before memory is allocated for it.

    Parameters
    ----------
    path : Path
        The file, for the error message.
    point_count : int
        The number of points that the file declares.
    capacity : float
        The most points that a file of this size can hold.
    """
    if point_count > MAX_POINT_COUNT:
        reason = f"declares {point_count:,} points; the limit per frame is {MAX_POINT_COUNT:,}"
        raise FileError(path, reason)
    if point_count > capacity:
        raise FileError(path, f"declares {point_count:,} points, but is truncated")
