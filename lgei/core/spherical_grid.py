"""The grid of directions around a sensor, on which frames are compared.

A cell is half a degree square, which is wider than a Velodyne's azimuth step at any spin rate.
Cell `row * COLUMN_COUNT + column` is centred on the elevation `row * STEP_RAD - pi / 2` and on the
azimuth `column * STEP_RAD`, anticlockwise from x.
"""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray

COLUMN_COUNT = 720
ROW_COUNT = COLUMN_COUNT // 2 + 1
STEP_RAD = 2 * np.pi / COLUMN_COUNT


def compute_row_index(elevation_rad: NDArray[np.floating]) -> NDArray[np.int32]:
    """Return the grid row of each elevation, with the shape of `elevation_rad`."""
    return np.rint(elevation_rad / STEP_RAD + ROW_COUNT // 2).astype(np.int32)


def compute_column_index(azimuth_rad: NDArray[np.floating]) -> NDArray[np.int32]:
    """Return the grid column of each azimuth, with the shape of `azimuth_rad`."""
    return np.rint(azimuth_rad / STEP_RAD).astype(np.int32) % COLUMN_COUNT


def compute_cell_index(xyz: NDArray[np.floating]) -> NDArray[np.int32]:
    """Return the grid cell of each point.

    Parameters
    ----------
    xyz : ndarray of shape (N, 3)
        Finite coordinates relative to the sensor.

    Returns
    -------
    ndarray of shape (N,)
    """
    x, y, z = xyz.T
    rows = compute_row_index(np.arctan2(z, np.hypot(x, y)))
    return rows * COLUMN_COUNT + compute_column_index(np.arctan2(y, x))


def compute_cell_directions(cells: NDArray[np.integer]) -> FloatArray:
    """Return the unit vector through the centre of each cell.

    Parameters
    ----------
    cells : ndarray of shape (N,)
        Cell indices.

    Returns
    -------
    ndarray of shape (N, 3)
    """
    elevation = (cells // COLUMN_COUNT - ROW_COUNT // 2) * STEP_RAD
    azimuth = cells % COLUMN_COUNT * STEP_RAD
    horizontal = np.cos(elevation)
    return np.column_stack(
        [horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)]
    )
