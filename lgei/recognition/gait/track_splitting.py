"""Detect a track that passes from one person to another, and split it there."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.core.track import Track
from lgei.core.windows import compute_window_slices
from lgei.recognition.gait.embedding import Embeddings, IdentityModel
from lgei.recognition.gait.features import compute_walking_duration, find_walking_frames
from lgei.recognition.gait.subject_scoring import compare_groups

# log10 of the likelihood ratio for two people, chosen on validation data. One real walker's windows
# can reach 15 in a turn, so the lower value applies only where the stature also changes: slightly
# if the tracker lost the person there, and otherwise by more than a change of posture explains.
SPLIT_THRESHOLD, _HANDOVER_THRESHOLD = 20.0, 6.0
_MIN_STATURE_CHANGE_M, _MIN_UNINTERRUPTED_STATURE_CHANGE_M = 0.05, 0.2
_WINDOW_S, _MIN_WINDOW_S = 2.5, 1.5  # A window is shorter only if its whole walk is.
_MAX_GAP_S = 0.35  # A longer pause in walking ends a window; a longer one in sight interrupts.
_MAX_SPEED_M_S = 5.0  # A faster displacement between frames is a jump of the tracker.
_CONTEXT_WINDOW_COUNT = 4  # Pooled on each side of a boundary.
_CANDIDATE_COUNT = 11  # Frames tried around a boundary that has no interruption.


def find_subject_changes(track: Track, model: IdentityModel) -> list[int]:
    """Find where the windows before and after a frame are of different people.

    Only walking counts, because a gesture or an occlusion also changes the embedding.

    Returns
    -------
    list of int
        Ascending indices into `track`, each the first frame of another person.
    """
    interruptions = measure_interruptions(track)
    spans = find_walking_windows(track, interruptions)
    if len(spans) < 2:
        return []
    embeddings = model.embed_tracks([track[span] for span in spans])
    gaps = [slice(before.stop, after.start + 1) for before, after in pairwise(spans)]
    is_interrupted = np.array([interruptions[gap].any() for gap in gaps])
    stature_changes_m = abs(np.diff([track[span].stature for span in spans]))
    is_handover = stature_changes_m > np.where(
        is_interrupted, _MIN_STATURE_CHANGE_M, _MIN_UNINTERRUPTED_STATURE_CHANGE_M
    )
    thresholds = np.where(is_handover, _HANDOVER_THRESHOLD, SPLIT_THRESHOLD)

    # Binary segmentation: split at the strongest boundary, and then search each side.
    changes, pending = [], [(0, len(spans))]
    while pending:
        start, stop = pending.pop()
        windows = Embeddings(*(array[start:stop] for array in embeddings))
        margins = compute_boundary_ratios(windows, model) + thresholds[start : stop - 1]
        if margins.min(initial=0) < 0:
            index = start + int(margins.argmin())
            pending += [(start, index + 1), (index + 1, stop)]
            if is_interrupted[index]:
                changes.append(gaps[index].start + int(interruptions[gaps[index]].argmax()))
            else:
                changes.append(_locate_change(track, spans[index], spans[index + 1], model))
    return sorted(set(changes))


def split_mixed_tracks(tracks: Sequence[Track], model: IdentityModel) -> dict[int, list[Track]]:
    """Split each track at its `find_subject_changes`.

    Returns
    -------
    dict
        By the number of each mixed track: its parts. They are numbered on from the highest number
        in `tracks`, so that every other number keeps its meaning.
    """
    numbers = count(1 + max((track.id for track in tracks), default=0))
    parts = {}
    for track in tracks:
        if changes := find_subject_changes(track, model):
            slices = (track[start:stop] for start, stop in pairwise([0, *changes, len(track)]))
            parts[track.id] = [
                replace(_trim_track(part), id=next(numbers)) for part in slices if len(part.points)
            ]
    return parts


def measure_interruptions(track: Track) -> FloatArray:
    """Return, for each of T frames, the length in seconds of the interruption that it ends, or 0.

    Time in partial view counts for a tenth, so that the maximum is at a gap without points.
    """
    interruptions = np.zeros(len(track))
    has_points = track.counts > 0
    for is_seen, weight in ((has_points & ~track.partial, 0.1), (has_points, 1.0)):
        indices = np.flatnonzero(is_seen)
        gaps_s = np.diff(track.times[indices])
        distances_m = np.linalg.norm(np.diff(track.feet[indices], axis=0), axis=1)
        is_gap = (gaps_s > _MAX_GAP_S) | (distances_m > _MAX_SPEED_M_S * gaps_s)
        interruptions[indices[1:][is_gap]] += weight * gaps_s[is_gap]
    return interruptions


def find_walking_windows(track: Track, interruptions: FloatArray) -> list[slice]:
    """Divide each uninterrupted walk of `track` into equal windows."""
    indices = np.flatnonzero(find_walking_frames(track))
    is_break = (np.diff(track.times[indices]) > _MAX_GAP_S) | (interruptions[indices[1:]] > 0)
    spans = []
    for bout in np.split(indices, np.flatnonzero(is_break) + 1):
        duration_s = len(bout) / track.rate_hz
        if duration_s >= _MIN_WINDOW_S:
            window_count = max(1, int(duration_s / _WINDOW_S))
            for span in compute_window_slices(len(bout), window_count=window_count):
                spans.append(slice(int(bout[span][0]), int(bout[span][-1]) + 1))
    return [span for span in spans if compute_walking_duration(track[span])]


def compute_boundary_ratios(windows: Embeddings, model: IdentityModel) -> FloatArray:
    """Return `compare_groups` at each of the N - 1 boundaries between N `windows`."""

    def select_windows(start: int, stop: int) -> Embeddings:
        return Embeddings(*(array[max(start, 0) : stop] for array in windows))

    ratios = [
        compare_groups(
            select_windows(index - _CONTEXT_WINDOW_COUNT, index),
            select_windows(index, index + _CONTEXT_WINDOW_COUNT),
            model,
        )
        for index in range(1, len(windows.mean))
    ]
    return np.array(ratios)


def _locate_change(track: Track, before: slice, after: slice, model: IdentityModel) -> int:
    """Return the frame, in or between two windows, at which the two sides differ most."""
    first = before.start + (before.stop - before.start) // 3
    last = after.stop - (after.stop - after.start) // 3
    candidates = np.linspace(first, last, _CANDIDATE_COUNT, dtype=int)
    ratios = [
        compare_groups(
            model.embed_tracks([track[before.start : index]]),
            model.embed_tracks([track[index : after.stop]]),
            model,
        )
        for index in candidates
    ]
    return int(candidates[np.argmin(ratios)])


def _trim_track(track: Track) -> Track:
    first, last = np.flatnonzero(track.counts)[[0, -1]]
    return track[first : last + 1]
