"""Group tracks by person, with a scoring model that adapts to the tracks at hand."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.core.track import Track
from lgei.recognition.gait.embedding import WINDOW_S, Embeddings, IdentityModel
from lgei.recognition.gait.enrolment_criteria import MIN_PASS_WALKING_S
from lgei.recognition.gait.features import compute_walking_duration, find_walking_frames
from lgei.recognition.gait.subject_adaptation import adapt_embeddings
from lgei.recognition.gait.subject_scoring import add_walk_variance
from lgei.recognition.gait.track_clusters import TrackClusters

PASS_COUNT = 2  # Further passes reinforce the first one's wrong merges.
_DRIFT_FRACTION = 0.25  # Adaptation estimates the rest. Chosen on validation data.
_MAX_HALVED_TRACK_COUNT = 200  # Per recording.
_MIN_HALVED_WALKING_S = 2.5


class EmbeddedTracks(NamedTuple):
    """What `assign_subjects` needs of one recording's N tracks.

    Attributes
    ----------
    numbers : ndarray of shape (N,)
    intervals : ndarray of shape (N, 2)
        First and last frames.
    is_linkable : ndarray of shape (N,)
        The track has enough walking to be compared.
    embeddings : Embeddings of shape (N, D)
    half_differences : Embeddings of shape (M, D)
        See `adapt_embeddings`.
    """

    numbers: IntArray
    intervals: IntArray
    is_linkable: BoolArray
    embeddings: Embeddings
    half_differences: Embeddings


def embed_recording(tracks: Sequence[Track], model: IdentityModel) -> EmbeddedTracks:
    """Embed the `tracks` of one recording."""
    walking_s = np.array([compute_walking_duration(track) for track in tracks])
    halved = [
        tracks[index] for index in np.flatnonzero(walking_s >= _MIN_HALVED_WALKING_S).tolist()
    ]
    halves = [_halve_walk(track) for track in halved[:_MAX_HALVED_TRACK_COUNT]]
    first, second = (
        add_walk_variance(
            model.embed_tracks([pair[side] for pair in halves]), model, _DRIFT_FRACTION
        )
        for side in (0, 1)
    )
    return EmbeddedTracks(
        np.array([track.id for track in tracks], np.int64),
        np.array([track.frames[[0, -1]] for track in tracks], np.int64).reshape(-1, 2),
        walking_s >= MIN_PASS_WALKING_S,
        add_walk_variance(model.embed_tracks(tracks), model, _DRIFT_FRACTION),
        Embeddings(first.mean - second.mean, first.variance + second.variance),
    )


def assign_subjects(recordings: Mapping[str, EmbeddedTracks], model: IdentityModel) -> pd.DataFrame:
    """Assign subject numbers to the tracks of `recordings`, which are keyed by name.

    Tracks of different recordings never count as concurrent: two sensors can see one person.

    Returns
    -------
    DataFrame
        One row per track, in the given order: recording, track, subject (from 1, in order of
        first appearance) and score (see `cluster_tracks`; 0 for a track that is not linkable).
    """
    rows = [(name, number) for name, each in recordings.items() for number in each.numbers.tolist()]
    labels, scores = np.arange(len(rows)), np.zeros(len(rows))
    if rows:
        _, frame_intervals, flags, embeddings, halves = zip(*recordings.values(), strict=True)
        # Recordings are placed end to end on one axis.
        stride = 2 * max(abs(each).max(initial=0) for each in frame_intervals) + 1
        intervals = np.vstack([each + index * stride for index, each in enumerate(frame_intervals)])
        indices = np.flatnonzero(np.concatenate(flags))
        stacked = Embeddings(
            *(np.vstack(parts)[indices] for parts in zip(*embeddings, strict=True))
        )
        differences = Embeddings(*map(np.vstack, zip(*halves, strict=True)))
        clusters, scores[indices] = cluster_tracks(
            stacked, differences, intervals[indices], model.blocks
        )
        labels[indices] = indices[clusters]
    table = pd.DataFrame(rows, columns=["recording", "track"])
    return table.assign(subject=pd.factorize(labels)[0] + 1, score=scores)


def cluster_tracks(
    embeddings: Embeddings,
    half_differences: Embeddings,
    intervals: IntArray,
    blocks: Sequence[slice] = (slice(None),),
) -> tuple[IntArray, FloatArray]:
    """Give each track a subject. An ambiguous track gets a subject of its own.

    Each pass adapts the scoring model to the clusters of the one before.

    Parameters
    ----------
    embeddings : Embeddings of shape (N, D)
        One per track, from `add_walk_variance`.
    half_differences : Embeddings of shape (M, D)
        See `adapt_embeddings`.
    intervals : ndarray of shape (N, 2)
        Each track's first and last frame. Tracks whose intervals overlap never share a subject.
    blocks : sequence of slice
        See `IdentityModel.blocks`.

    Returns
    -------
    labels : ndarray of shape (N,)
        The index of the first track of each track's subject.
    scores : ndarray of shape (N,)
        See `TrackClusters.score_track`. A track that is alone has at most 0.
    """
    if len(intervals) < 2:
        return np.arange(len(intervals)), np.zeros(len(intervals))
    labels = np.arange(len(intervals))
    for _ in range(PASS_COUNT):
        adapted = (
            adapt_embeddings(
                _select_axes(embeddings, block), _select_axes(half_differences, block), labels
            )
            for block in blocks
        )
        clusters = TrackClusters(Embeddings(*map(np.hstack, zip(*adapted, strict=True))), intervals)
        clusters.merge_all()
        labels = clusters.labels
    scores = np.array([clusters.score_track(index) for index in range(len(labels))])
    # A track that matches two subjects, or only part of its own, is separated again.
    labels = np.where(scores > 0, labels, len(labels) + np.arange(len(labels)))
    _, first_indices, inverse, sizes = np.unique(labels, True, True, True)
    return first_indices[inverse], np.where(sizes[inverse] > 1, scores, scores.clip(max=0))


def _select_axes(embeddings: Embeddings, block: slice) -> Embeddings:
    return Embeddings(embeddings.mean[:, block], embeddings.variance[:, block])


def _halve_walk(track: Track) -> tuple[Track, Track]:
    """Split the first two windows of walking in `track` into halves."""
    indices = np.flatnonzero(find_walking_frames(track))[: round(2 * WINDOW_S * track.rate_hz)]
    middle = indices[len(indices) // 2]
    return track[indices[0] : middle], track[middle : indices[-1] + 1]
