"""Split a sequence of frames into windows."""

from itertools import pairwise

import numpy as np

from lgei.core.arrays import FloatArray


def compute_window_slices(
    frame_count: int,
    window_length: int | None = None,
    *,
    step: float | None = None,
    window_count: int | None = None,
) -> list[slice]:
    """Return the slices that split a sequence of `frame_count` frames into windows.

    Parameters
    ----------
    frame_count : int
        Length of the sequence.
    window_length : int, optional
        Frames per window. If omitted, `window_count` windows partition the sequence.
    step : float, optional
        Frames between the starts of consecutive windows. The default is `window_length`.
    window_count : int, optional
        Spread this many windows evenly from the first frame to the last, instead of by `step`.

    Returns
    -------
    list of slice
        Empty if the sequence is shorter than `window_length`.
    """
    if window_length is None:
        edges = np.linspace(0, frame_count, (window_count or 1) + 1, dtype=int).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]
    last_start = frame_count - window_length
    if last_start < 0:
        return []
    if window_count is None:
        starts = np.arange(0, last_start + 0.5, step or window_length).round()
    else:
        starts = np.linspace(0, last_start, window_count)
    return [slice(start, start + window_length) for start in starts.astype(int).tolist()]


def compute_time_window_slices(
    times: FloatArray, window_s: float, rate_hz: float, *, step_s: float | None = None
) -> list[slice]:
    """Return the slices that split timestamped frames into windows of equal duration.

    Dropped frames shorten a window's slice, and change neither its start nor its duration.

    Parameters
    ----------
    times : ndarray of shape (T,)
        Ascending timestamps in seconds.
    window_s : float
        The duration of a window.
    rate_hz : float
        The nominal frame rate.
    step_s : float, optional
        Seconds between the starts of consecutive windows. The default is `window_s`.

    Returns
    -------
    list of slice
        Without the windows that hold no frame.
    """
    if not len(times):
        return []
    # Rounding each interval keeps jitter and a slightly wrong `rate_hz` from accumulating.
    ticks = np.r_[0, np.rint(np.diff(times) * rate_hz).clip(1).cumsum()]
    step = None if step_s is None else step_s * rate_hz
    windows = compute_window_slices(int(ticks[-1]) + 1, round(window_s * rate_hz), step=step)
    bounds = (np.searchsorted(ticks, (window.start, window.stop)).tolist() for window in windows)
    return [slice(start, stop) for start, stop in bounds if start < stop]
