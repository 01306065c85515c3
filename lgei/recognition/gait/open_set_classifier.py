"""Open-set identification: which enrolled subject a track shows, if any."""

from collections.abc import Sequence
from os import PathLike
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray
from lgei.core.track import Track
from lgei.recognition.gait.embedding import (
    WINDOW_S,
    Embeddings,
    IdentityModel,
    load_identity_model,
    pool_windows,
    stack_embeddings,
)
from lgei.recognition.gait.plda import PldaModel

# Even in a gallery of one, "unknown" is this many times likelier than a name.
UNKNOWN_PRIOR_COUNT = 10
# A longer track also makes a similar impostor more convincing, so the threshold rises by this much
# for each tenfold of `WINDOW_S`.
THRESHOLD_SLOPE_PER_DECADE = 1.0


class OpenSetClassifier:
    """Identify tracks by the odds that they show an enrolled subject. `fit` trains nothing.

    A name is given if its odds, against all other subjects and "unknown", exceed
    ``10 ** threshold``. The prior of "unknown" exceeds that of the whole gallery, so each name's
    prior falls as the gallery grows, and one threshold serves any size.

    Parameters
    ----------
    threshold : float, optional
        The default is the one that the weights were calibrated for.
    weights : path-like or IdentityModel, optional
        A file from `lgei train`. The default is the shipped model.

    Attributes
    ----------
    classes_ : ndarray of shape (S,)
        The enrolled names, sorted.
    """

    def __init__(
        self,
        threshold: float | None = None,
        weights: str | PathLike[str] | IdentityModel | None = None,
    ) -> None:
        self.model = weights if isinstance(weights, IdentityModel) else load_identity_model(weights)
        self.threshold = self.model.threshold if threshold is None else threshold

    def fit(self, tracks: Sequence[Track], names: Sequence[str]) -> Self:
        """Enrol `tracks` of any length under `names`. A frame in several tracks counts once."""
        redundancies = []
        for group in _group_by_name(tracks, names):
            positions = np.concatenate([track.feet for track in group])
            redundancies.append(min(len(positions) / len(np.unique(positions, axis=0)), len(group)))
        embeddings = [self.model.embed_windows(track) for track in tracks]
        return self.fit_embeddings(embeddings, names, redundancies)

    def fit_embeddings(
        self,
        embeddings: Sequence[Embeddings],
        names: Sequence[str],
        redundancies: Sequence[float] | None = None,
    ) -> Self:
        """Enrol tracks that are already embedded.

        Parameters
        ----------
        embeddings : sequence of Embeddings
            `IdentityModel.embed_windows` of each track.
        names : sequence of str
            The subject of each track.
        redundancies : sequence of float, optional
            See `PldaModel.fit`. By default the tracks share no frames.

        Returns
        -------
        self
        """
        subjects = _group_by_name(embeddings, names)
        self.classes_ = np.array(sorted(set(names)), str)
        self.plda_ = PldaModel.fit(subjects, redundancies or [1] * len(subjects), self.model.blocks)
        self.track_templates_ = stack_embeddings([*map(pool_windows, embeddings)])
        return self

    def decision_function(self, tracks: Sequence[Track]) -> FloatArray:
        """Return tracks x subjects log10 odds minus the threshold; at most one per row is > 0."""
        lengths = np.maximum([track.seconds / WINDOW_S for track in tracks], 1)[:, None]
        scores = self.score_embeddings(self.model.embed_tracks(tracks))
        return np.asarray(scores - THRESHOLD_SLOPE_PER_DECADE * np.log10(lengths))

    def score_embeddings(self, probes: Embeddings) -> FloatArray:
        """Return `decision_function` for single windows that are already embedded."""
        ratios = self.plda_.compute_log_ratios(probes, self.model.drift_variance)
        return np.asarray(compute_log_odds(ratios) / np.log(10) - self.threshold)

    def score_pairs(self, tracks: Sequence[Track]) -> FloatArray:
        """Return the log-likelihood ratio of each of `tracks` with each enrolled track alone."""
        probes, drift_variance = self.model.embed_tracks(tracks), self.model.drift_variance
        return self.plda_.compute_log_ratios(probes, drift_variance, self.track_templates_)

    def predict(self, tracks: Sequence[Track]) -> NDArray[np.str_]:
        """Return each track's name, or "" for an unknown subject."""
        scores = self.decision_function(tracks)
        return np.where(scores.max(axis=1) > 0, self.classes_[scores.argmax(axis=1)], "")


def compute_log_odds(log_ratios: FloatArray) -> FloatArray:
    """Convert (N, S) log-likelihood ratios to log odds against "unknown" and the other subjects."""
    unknown = np.full(len(log_ratios), np.log(log_ratios.shape[1] + UNKNOWN_PRIOR_COUNT))
    candidates = np.column_stack([log_ratios, unknown])
    rows, best = np.arange(len(candidates)), candidates.argmax(axis=1)
    relative = candidates - candidates[rows, best][:, None]
    weights = np.exp(np.maximum(relative, -700))
    weights[rows, best] = 0  # Subtracting it from the total instead would round the rest to 0.
    remainder = weights.sum(axis=1, keepdims=True)
    competing = 1 + remainder - weights
    competing[rows, best] = remainder[:, 0]
    return np.asarray(relative - np.log(competing))[:, :-1]


def _group_by_name[Item](items: Sequence[Item], names: Sequence[str]) -> list[list[Item]]:
    groups: dict[str, list[Item]] = {name: [] for name in sorted(set(names))}
    for item, name in zip(items, names, strict=True):
        groups[name].append(item)
    return list(groups.values())
