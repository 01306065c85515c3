"""Baseline classifiers and controls, against which an accuracy is interpreted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from lgei.core.arrays import FloatArray
from lgei.core.track import Track
from lgei.images.lgei import NETWORK_INPUT_SHAPE, compute_lgeis
from lgei.recognition.gait.committee import Committee


def build_height_classifier() -> Pipeline:
    """Return an unfitted linear discriminant classifier on `compute_height_features`."""
    return make_pipeline(FunctionTransformer(compute_height_features), LinearDiscriminantAnalysis())


def compute_height_features(windows: Sequence[Track]) -> FloatArray:
    """Compute the mean and the maximum of each window's per-frame height.

    The maximum is included because sparse beams seldom hit the top of the head.

    Parameters
    ----------
    windows : sequence of Track
        N windows. Occluded and empty frames are excluded.

    Returns
    -------
    ndarray of shape (N, 2)
        Metres above the ground; 0 for a window with no unoccluded frame.
    """
    heights_m = (window.heights[~window.partial & (window.counts > 0)] for window in windows)
    return np.array([(row.mean(), row.max()) if len(row) else (0, 0) for row in heights_m])


def compute_lgei_features(windows: Sequence[Track]) -> FloatArray:
    """Return the 20 x 15 LGEI of each of N `windows`, flattened to shape (N, 300)."""
    return compute_lgeis(windows, shape=NETWORK_INPUT_SHAPE).reshape(len(windows), -1).astype(float)


@dataclass
class NearestNeighbour:
    """Scores a pair of sequences by the negated distance between their features.

    Attributes
    ----------
    compute_features : callable
        Maps N tracks to an array of shape (N, D).
    metric : str
        A metric of `scipy.spatial.distance.cdist`.
    """

    compute_features: Callable[[Sequence[Track]], NDArray[np.floating]]
    metric: str = "euclidean"

    def fit(self, tracks: Sequence[Track], subjects: Sequence[str]) -> Self:
        """Store the features of G gallery `tracks`. `subjects` is not used."""
        self.gallery_features_ = self.compute_features(tracks)
        return self

    def score_pairs(self, tracks: Sequence[Track]) -> FloatArray:
        """Return the scores (P, G) of P probe `tracks`."""
        return -cdist(self.compute_features(tracks), self.gallery_features_, self.metric)


@dataclass
class ShuffledLabelControl:
    """A committee trained on permuted labels. It never rejects, so it should score chance."""

    committee: Committee

    def fit(self, windows: Sequence[Track], labels: Sequence[str]) -> Self:
        """Train `committee` on N `windows` and a fixed permutation of their N `labels`."""
        self.committee.fit(windows, list(np.random.default_rng(0).permutation(labels)))
        return self

    def predict(self, windows: Sequence[Track]) -> NDArray[np.str_]:
        """Return the label with the highest score for each of N `windows`, with shape (N,)."""
        return self.committee.classes_[self.committee.decision_function(windows).argmax(axis=1)]
