"""The angular resolution of a sensor, measured from its returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lgei.core.arrays import FloatArray
from lgei.core.spherical_grid import COLUMN_COUNT, ROW_COUNT, STEP_RAD
from lgei.people.background.range_images import RangeImages


@dataclass(frozen=True)
class BeamSpacing:
    """Angles between neighbouring rays, in radians.

    Attributes
    ----------
    beam_gaps_rad : ndarray of shape (ROW_COUNT,)
        Between beams, per row of the spherical grid.
    firing_gap_rad : float
        Between successive firings of a beam.
    first_row, last_row : int
        The rows that bound the field of view.
    """

    beam_gaps_rad: FloatArray
    firing_gap_rad: float
    first_row: int
    last_row: int

    def get_upward_gaps(self, up: FloatArray) -> FloatArray:
        """Return per row the angle to the next beam towards `up`; infinite if there is none."""
        gaps = self.beam_gaps_rad.copy()
        if up[2] > 0.5:
            gaps[self.last_row :] = np.inf
        elif up[2] < -0.5:
            gaps = np.roll(gaps, 1)
            gaps[: self.first_row + 1] = np.inf
        return gaps


def measure_beam_spacing(images: RangeImages) -> BeamSpacing:
    """Measure the spacing from the cells that have returns."""
    rows, columns = np.divmod(images.cells, COLUMN_COUNT)
    order = np.argsort(columns, kind="stable")
    steps = pd.Series(np.diff(rows[order]), rows[order][:-1])[np.diff(columns[order]) == 0]
    if steps.empty:
        return BeamSpacing(np.full(ROW_COUNT, np.radians(2)), STEP_RAD, 0, ROW_COUNT - 1)
    steps = steps.groupby(level=0).median()
    # Each row takes the gap of the nearest beam at or below it.
    beams = (np.searchsorted(steps.index, np.arange(ROW_COUNT), side="right") - 1).clip(0)
    cells, ranges = images.frames[len(images.frames) // 2].polar()
    return_counts = np.bincount(cells[ranges > 0])
    returns_per_cell = (return_counts.sum() + 1) / (np.count_nonzero(return_counts) + 1)
    return BeamSpacing(
        steps.to_numpy()[beams] * STEP_RAD / images.coverage,
        STEP_RAD / returns_per_cell,
        int(rows.min()),
        int(rows.max()),
    )
