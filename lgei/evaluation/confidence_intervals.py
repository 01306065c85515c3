"""Confidence intervals over independent subject groups."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def compute_confidence_interval(values: ArrayLike) -> tuple[float, float, float]:
    """Return (mean, lower, upper) of `values` with a 95% Student t interval.

    The bounds are NaN if len(values) < 2.
    """
    values = np.atleast_1d(np.asarray(values, float))
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return mean, np.nan, np.nan
    margin = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
    return mean, mean - margin, mean + margin
