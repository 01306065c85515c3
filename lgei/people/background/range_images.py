"""Range images of sampled frames, and the static surfaces in them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array, IntArray
from lgei.core.frame import Frame, PointFrame
from lgei.core.jit import kernel
from lgei.core.spherical_grid import COLUMN_COUNT, ROW_COUNT
from lgei.people.config import BackgroundConfig

CELL_COUNT = ROW_COUNT * COLUMN_COUNT


@dataclass(frozen=True)
class RangeImages:
    """The ranges of F frames.

    Attributes
    ----------
    frames : list of Frame
    cells : ndarray of shape (C,)
        The cells of the spherical grid that have a return in any sampled frame.
    ranges : ndarray of shape (F, C)
        Metres; infinite for a firing without a return, and NaN for a cell without a firing.
    is_repetitive : bool
        Whether the sensor fires in the same directions in every frame.
    coverage : float
        The fraction of frames in which a typical cell has a firing.
    """

    frames: list[Frame]
    cells: IntArray
    ranges: Float32Array
    is_repetitive: bool
    coverage: float

    def select_frames(self, indices: IntArray) -> RangeImages:
        """Return the images of the frames at `indices`."""
        return replace(self, frames=[self.frames[i] for i in indices], ranges=self.ranges[indices])


def build_range_images(frames: list[Frame], config: BackgroundConfig) -> RangeImages:
    """Project `frames` to the spherical grid, keeping the nearest return in each cell."""
    hit_counts, scratch = np.zeros(CELL_COUNT, np.int32), np.zeros(CELL_COUNT, np.float32)
    sparse_images = [_project_firings(*frame.polar(), hit_counts, scratch) for frame in frames]
    cells = np.flatnonzero(hit_counts)
    column_by_cell = _index_cells(cells)
    frequencies = hit_counts[cells] / len(frames)
    is_repetitive = not (
        isinstance(frames[0], PointFrame)
        and frequencies @ frequencies < config.min_repeat_fraction * frequencies.sum()
    )

    ranges = np.empty((len(frames), len(cells)), np.float32)
    # Packets list the firings without a return. Point files do not, so every empty cell of a
    # complete, repetitive scan counts as such a firing.
    min_cell_count = 0.8 * np.median([len(fired) for fired, _ in sparse_images])
    for frame, row, (fired, values) in zip(frames, ranges, sparse_images, strict=True):
        is_complete = isinstance(frame, PointFrame) and len(fired) >= min_cell_count
        row[:] = np.inf if is_repetitive and is_complete else np.nan
        _write_image(row, fired, values, column_by_cell)
        if is_repetitive:
            _fill_from_neighbors(row, cells, column_by_cell)
    coverage = 1.0 if is_repetitive else float(np.median(frequencies))
    return RangeImages(frames, cells, ranges, is_repetitive, coverage)


def _index_cells(cells: IntArray) -> NDArray[np.int32]:
    """Return, for every cell of the grid, its index in `cells` or -1."""
    column_by_cell = np.full(CELL_COUNT, -1, np.int32)
    column_by_cell[cells] = np.arange(len(cells))
    return column_by_cell


def estimate_static_ranges(
    images: RangeImages, config: BackgroundConfig
) -> tuple[Float32Array, Float32Array]:
    """Return each cell's median range and the range of its nearest static surface.

    The surface is at a high quantile of the cell's ranges, unless a nearer one is present
    throughout the recording in the cell's neighbourhood. That finds surfaces which return only
    some rays: glass, mesh, dark paint, and everything that a non-repetitive scan samples.

    Returns
    -------
    median_ranges, static_ranges : ndarray of shape (CELL_COUNT,)
        Metres, or infinity for an open direction.
    """
    ordered = np.sort(np.ascontiguousarray(images.ranges.T))

    def get_quantile(counts: IntArray, quantile: float) -> Float32Array:
        ranks = np.rint(np.maximum(counts - 1, 0) * quantile).astype(np.intp)
        return np.fmin(ordered[np.arange(len(ordered)), ranks], np.inf)

    firing_counts, return_counts = (ordered > 0).sum(axis=1), (ordered < np.inf).sum(axis=1)
    median_ranges, static_ranges = np.full((2, CELL_COUNT), np.inf, np.float32)
    median_ranges[images.cells] = get_quantile(firing_counts, 0.5)
    if images.is_repetitive:
        static_ranges[images.cells] = get_quantile(firing_counts, config.range_quantile)
        period_count, min_presence, row_radius = len(images.frames), config.range_quantile, 1
    else:
        period_count = int(np.clip(len(images.frames) // 5, 1, config.period_count))
        min_presence, row_radius = config.min_non_repetitive_presence, 3

    column_by_cell = _index_cells(images.cells)
    offsets = np.add.outer(COLUMN_COUNT * np.arange(-row_radius, row_radius + 1), np.arange(-3, 4))
    # A surface that returns fewer rays than this, such as a wire fence, must not hide people.
    is_opaque = return_counts >= 0.4 * firing_counts
    for quantile in (
        (config.range_quantile, 0.7) if images.is_repetitive else (config.range_quantile,)
    ):
        candidates = get_quantile(return_counts, quantile)
        is_nearer = candidates < static_ranges[images.cells] - config.range_margin_m
        columns = np.flatnonzero(is_nearer & is_opaque)
        absences = _count_absences(
            images.ranges,
            columns,
            images.cells[columns],
            candidates[columns],
            column_by_cell,
            offsets.ravel(),
            period_count,
            max_count := round((1 - min_presence) * (period_count - 1)),
        )
        columns = columns[absences <= max_count]
        static_ranges[images.cells[columns]] = candidates[columns]
    return median_ranges, static_ranges


def erode_ranges(ranges: Float32Array, radius: int) -> Float32Array:
    """Return, per cell, the minimum of `ranges` within `radius` rows and columns.

    Rays of one cell reach a surface at grazing incidence over a wide interval of ranges, and fall
    on either side of an edge. The nearest of those ranges is the adjacent cell's.
    """
    image = np.pad(ranges.reshape(ROW_COUNT, COLUMN_COUNT), ((0, 0), (radius, radius)), "wrap")
    eroded = cv2.erode(image, np.ones((2 * radius + 1,) * 2, np.uint8))
    return np.asarray(eroded[:, radius:-radius], np.float32).ravel()


@kernel
def _project_firings(
    cells: NDArray[np.int32],
    ranges: Float32Array,
    hit_counts: NDArray[np.int32],
    image: Float32Array,
) -> tuple[NDArray[np.int32], Float32Array]:
    """Return the cells with a firing and their nearest ranges, and increment `hit_counts`.

    `image` is scratch space, and is zero before and after.
    """
    fired, count = np.empty(len(cells) + 1, np.int32), 0
    for i in range(len(cells)):
        cell, distance = np.uint32(cells[i]), ranges[i] if ranges[i] > 0 else np.float32(np.inf)
        fired[count] = cell
        count += image[cell] == 0
        image[cell] = image[cell] if 0 < image[cell] < distance else distance
    nearest = np.empty(count, np.float32)
    for i in range(count):
        nearest[i], image[fired[i]] = image[fired[i]], 0
        hit_counts[fired[i]] += nearest[i] < np.inf
    return fired[:count].copy(), nearest


@kernel
def _write_image(
    image: Float32Array,
    fired: NDArray[np.int32],
    ranges: Float32Array,
    column_by_cell: NDArray[np.int32],
) -> None:
    for i in range(len(fired)):
        if column_by_cell[fired[i]] >= 0:
            image[column_by_cell[fired[i]]] = ranges[i]


@kernel
def _fill_from_neighbors(
    image: Float32Array, cells: IntArray, column_by_cell: NDArray[np.int32]
) -> None:
    """Fill the cells that are empty because a beam fell in the next cell, or one echo was lost."""
    measured = image.copy()
    for i in range(len(cells)):
        if not image[i] < np.inf:
            for offset in (-1, 1, -COLUMN_COUNT, COLUMN_COUNT):
                neighbor = column_by_cell[(cells[i] + offset) % len(column_by_cell)]
                if neighbor >= 0 and not image[i] < np.inf and measured[neighbor] > 0:
                    image[i] = measured[neighbor]


@kernel
def _count_absences(
    ranges: Float32Array,
    columns: IntArray,
    cells: IntArray,
    candidates: Float32Array,
    column_by_cell: NDArray[np.int32],
    offsets: IntArray,
    period_count: int,
    max_count: int,
) -> IntArray:
    """Count, to just over `max_count`, the periods with no return at each candidate's range.

    The cells at `offsets` are searched. A period in which the candidate is occluded is not counted.
    """
    absences = np.zeros(len(columns), np.int64)
    for period in range(period_count):
        start = period * len(ranges) // period_count
        stop = (period + 1) * len(ranges) // period_count
        for i in range(len(columns)):
            tolerance = 0.08 + 0.01 * candidates[i]
            is_present = absences[i] > max_count
            for frame in range(start, stop):
                is_present |= ranges[frame, columns[i]] < candidates[i] + tolerance
            for offset in offsets:
                if is_present:
                    break
                neighbor = column_by_cell[(cells[i] + offset) % len(column_by_cell)]
                for frame in range(start, stop if neighbor >= 0 else start):
                    is_present |= abs(ranges[frame, neighbor] - candidates[i]) < tolerance
            absences[i] += not is_present
    return absences
