"""Summaries over subject groups (casts), with 95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lgei.evaluation.confidence_intervals import compute_confidence_interval


def summarise(frame: pd.DataFrame, by: Sequence[str], value: str = "correct") -> pd.DataFrame:
    """Average a column within each cast, and then over casts.

    The windows of one walk overlap, so the independent samples are the casts.

    Parameters
    ----------
    frame : DataFrame
        The columns `by`, `value` and cast.
    by : sequence of str
        The columns that define a row of the result.
    value : str
        A column of booleans, or of fractions in [0, 1].

    Returns
    -------
    DataFrame
        The columns `by`, accuracy (the mean), low, high (its interval) and casts (their number).
    """
    cast_means = frame.groupby([*by, "cast"], sort=False)[value].mean().reset_index()
    rows = [
        (*key, *np.clip(compute_confidence_interval(group[value]), 0, 1), len(group))
        for key, group in cast_means.groupby(list(by), sort=False)
    ]
    return pd.DataFrame(rows, columns=[*by, "accuracy", "low", "high", "casts"])
