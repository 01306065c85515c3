"""The background model, and background subtraction.

A range limit per direction rejects most returns before they are converted to points. A voxel grid
then rejects dynamic background, such as foliage and the edges of objects.
"""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.frame import Frame
from lgei.core.jit import kernel
from lgei.core.spherical_grid import COLUMN_COUNT, ROW_COUNT, compute_cell_index
from lgei.people.background.beam_spacing import BeamSpacing
from lgei.people.background.ground import GRID_HALF_WIDTH_M, TILE_M, Ground

GRID_HEIGHT_M = 3.0
VOXEL_M = 0.2
VOXEL_GRID_SHAPE = (round(2 * GRID_HALF_WIDTH_M / VOXEL_M),) * 2 + (round(GRID_HEIGHT_M / VOXEL_M),)
NEAR_STATIC, DYNAMIC_BACKGROUND = 1, 2  # The states of `Background.voxels`.
_KERB_HEIGHT_M = 0.3  # Lower objects do not occlude.
_CLEARANCE_M = 0.5  # An object nearer than this to a body's axis is beside it, not in front.


@dataclass(frozen=True)
class Foreground:
    """The K points of one frame that are not background.

    Attributes
    ----------
    xyz : ndarray of shape (K, 3)
        Metres, in the recording's coordinates.
    leveled : ndarray of shape (K, 3)
        Leveled x and y, and the height above the ground, in metres.
    is_near_static : ndarray of shape (K,)
        Whether a voxel adjacent to the point's holds background.
    firings, rows : ndarray of shape (K,)
        Each point's index into `Frame.polar`, and its row of the spherical grid.
    """

    xyz: Float32Array
    leveled: Float32Array
    is_near_static: BoolArray
    firings: IntArray
    rows: NDArray[np.int32]


@dataclass
class Background:
    """The static scene in one pose of the sensor.

    Attributes
    ----------
    median_ranges, range_limits : ndarray of shape (CELL_COUNT,)
        Per cell of the spherical grid, the median range and the range below which a return may be
        foreground, in metres.
    ground : Ground
    origin : ndarray of shape (3,)
        The sensor's position in the recording's coordinates, and the origin of leveled ones.
    spacing : BeamSpacing
    is_repetitive : bool
        Whether the sensor fires in the same directions in every frame.
    min_height_m : float
        Returns less than this far above the ground are ground.
    median_consistency : float
        The `compute_range_consistency` of a typical frame.
    static_points : ndarray of shape (N, 3)
        One background point per cell, in metres from the sensor.
    voxels : ndarray of shape VOXEL_GRID_SHAPE
        0, `NEAR_STATIC` or `DYNAMIC_BACKGROUND`.
    stationary_xy : ndarray of shape (S, 2)
        The leveled positions of people who stay there throughout the recording.
    moving_intervals_s : list of (float, float)
        The times during which the sensor is known to have been moving.
    """

    median_ranges: Float32Array
    range_limits: Float32Array
    ground: Ground
    origin: FloatArray
    spacing: BeamSpacing
    is_repetitive: bool
    min_height_m: float
    median_consistency: float
    static_points: Float32Array
    voxels: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(VOXEL_GRID_SHAPE, np.uint8))
    stationary_xy: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    moving_intervals_s: list[tuple[float, float]] = field(default_factory=list)

    @cached_property
    def upward_gaps_rad(self) -> FloatArray:
        """`BeamSpacing.get_upward_gaps` for this vertical."""
        return self.spacing.get_upward_gaps(self.ground.up)

    @cached_property
    def sensor_height_m(self) -> float:
        """The sensor's height above the ground."""
        return -float(self.ground.get_elevation(np.zeros((1, 2)))[0])

    @cached_property
    def occluder_ranges(self) -> Float32Array:
        """Per cell, the range in metres beyond which static objects occlude a body's axis.

        The rows between beams are filled from the nearest beams.
        """
        x, y, z = (self.static_points @ self.ground.rotation.T).T
        occluders = self.static_points[z - self.ground.get_elevation(np.c_[x, y]) > _KERB_HEIGHT_M]
        ranges = np.full((ROW_COUNT, COLUMN_COUNT), np.inf, np.float32)
        ranges.flat[compute_cell_index(occluders)] = (
            np.linalg.norm(occluders, axis=1) + _CLEARANCE_M
        )
        return np.asarray(cv2.erode(ranges, np.ones((5, 1), np.uint8)), np.float32).ravel()

    def extract_foreground(self, frame: Frame) -> Foreground:
        """Subtract the background from `frame`."""
        cells, ranges = frame.polar()
        firings, _ = find_nearer_firings(cells, ranges, self.range_limits)
        return self.filter_firings(frame, cells, firings)

    def filter_firings(
        self, frame: Frame, cells: NDArray[np.int32], firings: IntArray
    ) -> Foreground:
        """Convert `firings` to points, without ground, dynamic background or points off the grid.

        `cells` is the first result of `frame.polar`.
        """
        ground = self.ground
        return Foreground(
            *_filter_points(
                frame.points(firings),
                firings,
                cells,
                self.origin,
                ground.rotation,
                ground.elevation,
                self.voxels,
                self.min_height_m,
            )
        )


@kernel
def find_nearer_firings(
    cells: NDArray[np.int32], ranges: Float32Array, range_limits: Float32Array
) -> tuple[IntArray, int]:
    """Return the firings with a return nearer than their cell's limit, and the return count."""
    firings = np.empty(len(cells), np.int64)
    count = return_count = 0
    for i in range(len(cells)):
        return_count += ranges[i] > 0
        if (ranges[i] > 0) & (ranges[i] < range_limits[np.uint32(cells[i])]):
            firings[count] = i
            count += 1
    return firings[:count], return_count


@kernel
def _filter_points(
    xyz: Float32Array,
    firings: IntArray,
    cells: NDArray[np.int32],
    origin: FloatArray,
    rotation: FloatArray,
    elevation: Float32Array,
    voxels: NDArray[np.uint8],
    min_height_m: float,
) -> tuple[Float32Array, Float32Array, BoolArray, IntArray, NDArray[np.int32]]:
    points, leveled = np.empty((len(xyz), 3), np.float32), np.empty((len(xyz), 3), np.float32)
    is_near_static = np.empty(len(xyz), np.bool_)
    selected, rows = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.int32)
    count = 0
    for i in range(len(xyz)):
        a, b, c = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1], xyz[i, 2] - origin[2]
        x = rotation[0, 0] * a + rotation[0, 1] * b + rotation[0, 2] * c
        y = rotation[1, 0] * a + rotation[1, 1] * b + rotation[1, 2] * c
        z = rotation[2, 0] * a + rotation[2, 1] * b + rotation[2, 2] * c
        if not (abs(x) < GRID_HALF_WIDTH_M - 1 and abs(y) < GRID_HALF_WIDTH_M - 1):
            continue
        u, v = x + GRID_HALF_WIDTH_M, y + GRID_HALF_WIDTH_M
        height = z - elevation[int(u / TILE_M), int(v / TILE_M)]
        if min_height_m < height < GRID_HEIGHT_M - 0.01:
            state = voxels[int(u / VOXEL_M), int(v / VOXEL_M), int(height / VOXEL_M)]
            for axis in range(3):
                points[count, axis] = xyz[i, axis]
            leveled[count, 0], leveled[count, 1], leveled[count, 2] = x, y, height
            is_near_static[count] = state == NEAR_STATIC
            selected[count], rows[count] = firings[i], cells[firings[i]] // COLUMN_COUNT
            count += state != DYNAMIC_BACKGROUND
    return points[:count], leveled[:count], is_near_static[:count], selected[:count], rows[:count]
