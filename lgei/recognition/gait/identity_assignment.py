"""From a recogniser's scores to a name for each track and each window."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lgei.core.track import Track
from lgei.core.windows import compute_time_window_slices
from lgei.recognition.gait.embedding import WINDOW_S

MIN_WINDOW_DURATION_S = 2.0  # About two strides.


def split_windows(track: Track, window_s: float = WINDOW_S) -> list[Track]:
    """Split `track` into consecutive windows of `window_s` seconds, without the remainder.

    Returns
    -------
    list of Track
        A shorter track is its own window if it lasts `MIN_WINDOW_DURATION_S`, and else has none.
    """
    spans = compute_time_window_slices(track.times, window_s, track.rate_hz)
    if not spans and compute_time_window_slices(track.times, MIN_WINDOW_DURATION_S, track.rate_hz):
        return [track]
    return [track[span] for span in spans]


def compute_decisions(scores: NDArray[np.floating], classes: NDArray[np.str_]) -> pd.DataFrame:
    """Accept or reject each probe's best match.

    Parameters
    ----------
    scores : ndarray of shape (N, C)
    classes : ndarray of shape (C,)
        The enrolled names.

    Returns
    -------
    DataFrame
        N rows of closest (the rank-1 name), its score, and name, which is "" unless score > 0.
    """
    top1_labels, top1_scores = classes[scores.argmax(axis=1)], scores.max(axis=1)
    names = np.where(top1_scores > 0, top1_labels, "")
    return pd.DataFrame({"name": names, "closest": top1_labels, "score": top1_scores})


def find_identity_conflicts(
    tracks: Sequence[Track], names: Sequence[str], scores: Sequence[float]
) -> dict[int, int]:
    """Find the tracks that lose their name to a concurrent track with a higher score.

    Parameters
    ----------
    tracks, names, scores : sequence of length N
        A name is "" for a rejected track.

    Returns
    -------
    dict
        Maps the index of each such track to the index of the track that keeps the name.
    """
    accepted: dict[str, list[int]] = {}
    conflicts = {}
    for index in np.argsort(np.negative(scores), kind="stable").tolist():
        if names[index]:
            holders = accepted.setdefault(names[index], [])
            concurrent = [
                other for other in holders if are_concurrent(tracks[index], tracks[other])
            ]
            if concurrent:
                conflicts[index] = concurrent[0]
            else:
                holders.append(index)
    return conflicts


def are_concurrent(first: Track, second: Track) -> bool:
    """Return whether the frame ranges of two tracks of one recording overlap."""
    return bool(first.frames[0] <= second.frames[-1] and second.frames[0] <= first.frames[-1])
