"""Open-set identification scores of subjects that a model was not fitted on."""

from typing import NamedTuple

import numpy as np

from lgei.core.arrays import FloatArray, IntArray
from lgei.recognition.gait.embedding import Embeddings, IdentityModel
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier

ROUND_COUNT = 4


class ValidationScores(NamedTuple):
    """The outcome of each probe window.

    Attributes
    ----------
    ranks : ndarray of shape (G,)
        The rank of an enrolled subject's own name, from 1.
    genuine_scores : ndarray of shape (G,)
        The log10 odds of that name.
    impostor_scores : ndarray of shape (I,)
        The best log10 odds of a subject who is not enrolled.
    """

    ranks: IntArray
    genuine_scores: FloatArray
    impostor_scores: FloatArray

    @property
    def rank1(self) -> float:
        """The fraction of enrolled subjects' probes whose own name ranks first."""
        return float(np.mean(self.ranks == 1))

    @property
    def mean_rank(self) -> float:
        """The mean of `ranks`."""
        return float(self.ranks.mean())


def validate_embeddings(
    model: IdentityModel, embeddings: Embeddings, subjects: IntArray, sessions: IntArray
) -> ValidationScores:
    """Probe one session of each subject against their others, in `ROUND_COUNT` rounds.

    Each round leaves a different part of the subjects out of the gallery, as impostors.

    Parameters
    ----------
    model : IdentityModel
    embeddings : Embeddings of shape (N, D)
        `model`'s embeddings of N windows.
    subjects, sessions : ndarray of shape (N,)
        At least three subjects, each with two or more sessions that are numbered from 0.

    Returns
    -------
    ValidationScores
    """
    labels = np.unique(subjects, return_inverse=True)[1]
    session_counts = np.zeros(labels.max() + 1, np.int64)
    np.maximum.at(session_counts, labels, sessions + 1)
    results = []
    for index in range(ROUND_COUNT):
        is_probe = sessions == (index + labels // ROUND_COUNT) % session_counts[labels]
        is_enrolled = labels % ROUND_COUNT != index
        keys = np.unique(np.column_stack([labels, sessions])[is_enrolled & ~is_probe], axis=0)
        masks = ((labels == label) & (sessions == session) for label, session in keys)
        tracks = [Embeddings(embeddings.mean[mask], embeddings.variance[mask]) for mask in masks]
        classifier = OpenSetClassifier(0, model).fit_embeddings(
            tracks, keys[:, 0].astype(str).tolist()
        )
        scores = classifier.score_embeddings(Embeddings(*(rows[is_probe] for rows in embeddings)))
        is_own = classifier.classes_.astype(int) == labels[is_probe, None]
        is_genuine, genuine = is_enrolled[is_probe], scores[is_own]
        ranks = (scores[is_genuine] >= genuine[:, None]).sum(axis=1)
        results.append((ranks, genuine, scores[~is_genuine].max(axis=1)))
    return ValidationScores(*map(np.concatenate, zip(*results, strict=True)))
