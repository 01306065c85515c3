"""Points as binary rows of x, y, z and optionally intensity: KITTI's .bin and NumPy's .npy."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lgei.io.pointcloud.point_cloud import POSITIONAL_FIELDS, PointCloud, check_point_count

_OTHER_ROW_LENGTHS = (3, 5, 6, 7)
_READABLE_ROW_LENGTHS = (4, 5)  # KITTI's; and nuScenes', whose fifth value is ignored.
_SAMPLED_VALUE_COUNT = 4200  # A multiple of every row length.


def read_kitti(path: Path) -> PointCloud:
    """Read rows of four or five float32 values. There is no header, so the values are checked."""
    check_point_count(path, path.stat().st_size // 16)
    values = np.fromfile(path, "<f4")
    with np.errstate(all="ignore"):
        row_length = _detect_row_length(values)
        if row_length not in _READABLE_ROW_LENGTHS:
            reason = f"its rows have {row_length} float32 values"
            raise ValueError(f"{reason}, and are not rows of x, y, z and intensity")
        if path.stat().st_size % (4 * row_length):
            raise ValueError(f"its size is not a multiple of {row_length} float32 values")
        rows = values.reshape(-1, row_length)[:, :4]
        magnitudes = np.abs(rows[:1000])
        is_implausible = (magnitudes > 1e7) | ((magnitudes > 0) & (magnitudes < 1e-20))
        is_implausible |= rows[:1000, 3:] < -1
    if is_implausible.sum() > 0.05 * is_implausible.size:
        raise ValueError("its numbers are not rows of x, y, z and intensity as float32")
    return _convert_rows(rows)


def read_npy(path: Path) -> PointCloud:
    """Read a structured array, or an array of shape (N, 3) to (N, 16). Nothing is unpickled."""
    rows = np.load(path, mmap_mode="r", allow_pickle=False)
    check_point_count(path, len(rows))
    return PointCloud.from_fields(np.array(rows)) if rows.dtype.names else _convert_rows(rows)


def _detect_row_length(values: NDArray[np.float32]) -> int:
    """Return the row length at which the columns differ most. Another length mixes them."""
    sample = values[:_SAMPLED_VALUE_COUNT]
    sample = np.arcsinh(np.nan_to_num(sample[: len(sample) // 420 * 420]), dtype=np.float64)
    if not len(sample) or sample.var() == 0:
        return 4
    sample -= sample.mean()

    def compute_explained_variance(row_length: int) -> float:
        return float(np.mean(sample.reshape(-1, row_length).mean(axis=0) ** 2) / sample.var())

    best_length, best_score = 4, compute_explained_variance(4)
    for row_length in _OTHER_ROW_LENGTHS:
        if (score := compute_explained_variance(row_length)) > 1.5 * best_score + 0.05:
            best_length, best_score = row_length, score
    return best_length


def _convert_rows(rows: NDArray[np.floating]) -> PointCloud:
    if rows.ndim != 2 or not 3 <= rows.shape[1] <= 16 or rows.dtype.kind not in "fiu":
        raise ValueError(f"it holds {rows.dtype} of shape {rows.shape}, not one row per point")
    return PointCloud.from_fields(dict(zip(POSITIONAL_FIELDS, np.asarray(rows).T, strict=False)))
