"""Run a recognition method on a gallery and its probes, and collect its score for each pair."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.core.errors import LgeiError
from lgei.core.track import Track
from lgei.evaluation.baselines import (
    NearestNeighbour,
    compute_height_features,
    compute_lgei_features,
)
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.recognition.gait.sequence_committee import SequenceCommittee

IMPOSTOR_FOLD_COUNT = 5


def build_method(name: str, weights: str | PathLike[str] | None = None) -> Any:
    """Return an unfitted built-in method.

    Parameters
    ----------
    name : {"ours", "committee", "lgei", "height"}
        "metric", as `lgei identify` calls it, is "ours".
    weights : path-like, optional
        A file from `lgei train`, for "ours".
    """
    if name in ("ours", "metric"):
        return OpenSetClassifier(weights=weights)
    baselines = {
        "committee": SequenceCommittee(),
        "lgei": NearestNeighbour(compute_lgei_features),
        "height": NearestNeighbour(compute_height_features),
    }
    if name not in baselines:
        raise LgeiError(f"method is {name!r}; expected ours, {', '.join(baselines)}")
    return baselines[name]


def compute_pair_scores(
    method: Any,
    gallery: Sequence[Track | None],
    gallery_subjects: Sequence[str],
    probes: Sequence[Track | None],
) -> FloatArray:
    """Fit `method` on the gallery and score every probe against every gallery sequence.

    Parameters
    ----------
    method : object
        Has ``fit(tracks, subjects)``, and either ``score_pairs(tracks)``, with a column for each
        gallery track, or ``decision_function(tracks)``, with a column for each subject in
        ``classes_`` (by default, in sorted order). A subject's score serves all their sequences.
    gallery, probes : sequence of Track or None
        G and P sequences; None where one could not be read.
    gallery_subjects : sequence of str
        The subject of each gallery sequence.

    Returns
    -------
    ndarray of shape (P, G)
        -inf where a sequence is None or the method returned NaN.
    """
    rows, columns = (
        [index for index, track in enumerate(tracks) if track is not None]
        for tracks in (probes, gallery)
    )
    scores = np.full((len(probes), len(gallery)), -np.inf)
    if not rows or not columns:
        return scores
    subjects, probe_tracks = [gallery_subjects[i] for i in columns], [probes[i] for i in rows]
    method.fit([gallery[i] for i in columns], subjects)
    if hasattr(method, "score_pairs"):
        outputs = _validate_shape(method.score_pairs(probe_tracks), len(rows), len(columns))
    else:
        classes = list(getattr(method, "classes_", sorted(set(subjects))))
        outputs = np.asarray(method.decision_function(probe_tracks))
        if outputs.ndim == 1 and len(classes) == 2:  # scikit-learn's convention for two classes.
            outputs = np.column_stack([-outputs, outputs])
        by_subject = dict(
            zip(classes, _validate_shape(outputs, len(rows), len(classes)).T, strict=True)
        )
        untrained = np.full(len(rows), -np.inf)
        outputs = np.column_stack([by_subject.get(subject, untrained) for subject in subjects])
    scores[np.ix_(rows, columns)] = outputs
    scores[np.isnan(scores)] = -np.inf
    return scores


def compute_impostor_scores(
    method: Any,
    gallery: Sequence[Track | None],
    gallery_subjects: Sequence[str],
    probes: Sequence[Track | None],
    probe_subjects: Sequence[str],
) -> FloatArray | None:
    """Score each probe with a fit of `method` that has not seen the probe's subject.

    A classifier lowers the other subjects' scores for a subject on whom it was trained, so that
    dropping that subject's columns would underestimate the FPIR.

    Parameters
    ----------
    method, gallery, gallery_subjects, probes
        As for `compute_pair_scores`.
    probe_subjects : sequence of str
        The subject of each probe.

    Returns
    -------
    ndarray of shape (P, G), or None
        -inf for the gallery sequences that were held out. None if no further fit is needed: the
        method scores pairs, or some probes are not enrolled.
    """
    subjects = sorted(set(gallery_subjects))
    if hasattr(method, "score_pairs") or set(probe_subjects) - set(subjects):
        return None
    scores = np.full((len(probes), len(gallery)), -np.inf)
    for fold in range(IMPOSTOR_FOLD_COUNT if len(subjects) > 2 else 0):
        held_out = subjects[fold::IMPOSTOR_FOLD_COUNT]
        rows = np.flatnonzero(np.isin(probe_subjects, held_out)).tolist()
        enrolled = [
            None if subject in held_out else track
            for track, subject in zip(gallery, gallery_subjects, strict=True)
        ]
        fold_probes = [probes[row] for row in rows]
        scores[rows] = compute_pair_scores(method, enrolled, gallery_subjects, fold_probes)
    return scores


def find_leaked_probes(
    gallery: Sequence[Track | None], probes: Sequence[Track | None]
) -> list[int]:
    """Return the indices of the `probes` that have a frame with the points of a `gallery` frame."""
    gallery_frames = set().union(*map(_hash_frames, gallery))
    return [index for index, probe in enumerate(probes) if _hash_frames(probe) & gallery_frames]


def _hash_frames(track: Track | None) -> set[int]:
    frames = [] if track is None else np.split(track.points, track.offsets[1:-1])
    return {hash(points.tobytes()) for points in frames if len(points)}


def _validate_shape(outputs: Any, probe_count: int, column_count: int) -> FloatArray:
    scores = np.asarray(outputs, float)
    if scores.shape != (probe_count, column_count):
        raise LgeiError(
            f"the method returned scores of shape {scores.shape}; "
            f"expected ({probe_count}, {column_count}), with one row per probe"
        )
    return scores
