"""Adapt the scoring model to unlabelled tracks, given a provisional clustering of them.

A track's embedding is its subject's mean, with covariance `between`, plus an error, with
covariance `within` times the track's uncertainty. A site's people and views differ from those of
training, so both are estimated, and the model's own values count as extra observations.
"""

import numpy as np

from lgei.core.arrays import FloatArray, IntArray
from lgei.recognition.gait.embedding import Embeddings

# The weights of the priors, as numbers of observations. Chosen on validation data.
_CORRELATION_PRIOR_COUNT, _HALF_CORRELATION_PRIOR_COUNT, _VARIANCE_PRIOR_COUNT = 64, 20, 10
_SUBJECT_PRIOR_COUNT, _SPREAD_PRIOR_COUNT = 30, 3
_EM_ITERATION_COUNT = 5
_MIN_SUBJECT_VARIANCE = 0.3  # Otherwise many tracks of one person look like a uniform crowd.
_MAX_UNCERTAINTY = 1e3  # Above this a track has no information, as without intensities.


def adapt_embeddings(
    embeddings: Embeddings, half_differences: Embeddings, labels: IntArray
) -> Embeddings:
    """Centre and transform embeddings, so that subjects vary by 1 and errors are independent.

    Parameters
    ----------
    embeddings : Embeddings of shape (N, D)
    half_differences : Embeddings of shape (M, D)
        The differences between the two halves of some tracks, and their predicted variances. They
        need no labels, and give a lower bound for the covariance within subjects.
    labels : ndarray of shape (N,)
        The provisional subjects.

    Returns
    -------
    Embeddings of shape (N, D)
    """
    variance: FloatArray = np.quantile(embeddings.variance, 0.5, axis=0, method="lower")
    axis_weights = 1 / (1 + variance) / (1 / (1 + variance)).sum()
    uncertainty, half_uncertainty = (
        np.exp(np.log(each.variance / variance) @ axis_weights)[:, None]
        for each in (embeddings, half_differences)
    )
    labels = np.unique(labels, return_inverse=True)[1]
    precisions = np.bincount(labels, 1 / uncertainty[:, 0])[:, None]
    subject_means = np.zeros((len(precisions), len(variance)))
    np.add.at(subject_means, labels, embeddings.mean / uncertainty / precisions[labels])

    errors = (embeddings.mean - subject_means[labels]) / np.sqrt(uncertainty)
    within = _estimate_within(errors, len(labels) - len(precisions), variance, axis_weights)
    half_errors = half_differences.mean / np.sqrt(half_uncertainty)
    if len(half_errors := half_errors[half_uncertainty[:, 0] < _MAX_UNCERTAINTY]):
        within = _apply_lower_bound(within, _estimate_covariance(half_errors))
    centre = np.average(subject_means, axis=0, weights=(precisions / (1 + precisions))[:, 0])
    between = _estimate_between(subject_means - centre, precisions, within, axis_weights)
    error_variance, axes = _diagonalize(within, between)
    return Embeddings((embeddings.mean - centre) @ axes, uncertainty * error_variance)


def _diagonalize(matrix: FloatArray, reference: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return (values, axes), along which `matrix` is diag(values) and `reference` the identity."""
    whitening = np.linalg.inv(np.linalg.cholesky(reference)).T
    values, rotation = np.linalg.eigh(whitening.T @ matrix @ whitening)
    return values, whitening @ rotation


def _estimate_within(
    errors: FloatArray, count: int, variance: FloatArray, axis_weights: FloatArray
) -> FloatArray:
    """Shrink the covariance of `errors` to its diagonal, and that to a multiple of `variance`."""
    scatter = errors.T @ errors
    scale = (np.diag(scatter) / variance @ axis_weights + 1) / (count + 1)
    diagonal = np.diag(scatter) + _VARIANCE_PRIOR_COUNT * scale * variance
    prior = np.diag(diagonal / (count + _VARIANCE_PRIOR_COUNT))
    return (scatter + _CORRELATION_PRIOR_COUNT * prior) / (count + _CORRELATION_PRIOR_COUNT)


def _estimate_covariance(errors: FloatArray) -> FloatArray:
    scatter = errors.T @ errors
    prior = _HALF_CORRELATION_PRIOR_COUNT * np.diag(np.diag(scatter)) / len(errors)
    return (scatter + prior) / (len(errors) + _HALF_CORRELATION_PRIOR_COUNT)


def _apply_lower_bound(covariance: FloatArray, bound: FloatArray) -> FloatArray:
    """Enlarge `covariance` in the directions in which `bound` is larger."""
    values, axes = _diagonalize(bound, covariance)
    inverse = np.linalg.inv(axes)
    return np.asarray(inverse.T * values.clip(1) @ inverse)


def _estimate_between(
    offsets: FloatArray, precisions: FloatArray, within: FloatArray, axis_weights: FloatArray
) -> FloatArray:
    """Estimate the covariance of the true subjects from their noisy `offsets`, by EM."""
    between = identity = np.eye(len(within))
    count = len(offsets) - 1
    for _ in range(_EM_ITERATION_COUNT):
        error_variance, axes = _diagonalize(within, between)
        gains, inverse = 1 / (1 + error_variance / precisions), np.linalg.inv(axes)
        posteriors = gains * (offsets @ axes)
        scatter = (
            inverse.T @ (posteriors.T @ posteriors + np.diag((1 - gains).sum(axis=0))) @ inverse
        )
        spread = (np.diag(scatter) @ axis_weights + _SPREAD_PRIOR_COUNT) / (
            count + _SPREAD_PRIOR_COUNT
        )
        between = (scatter + _SUBJECT_PRIOR_COUNT * spread * identity) / (
            count + _SUBJECT_PRIOR_COUNT
        )
    mean_variance = float(np.diag(between) @ axis_weights)
    return between + max(0, _MIN_SUBJECT_VARIANCE - mean_variance) * identity
