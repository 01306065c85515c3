"""Probabilistic linear discriminant analysis (PLDA) of embeddings, adapted to a gallery.

The network was trained on simulated subjects, and real ones vary in other ways. The covariances
within and between subjects are therefore estimated from the gallery. The model's own values count
as additional observations, and dominate while the gallery is small.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag, eigh

from lgei.core.arrays import Float32Array, FloatArray
from lgei.core.jit import kernel
from lgei.recognition.gait.embedding import (
    UNOBSERVED_VARIANCE,
    Embeddings,
    pool_embeddings,
    pool_windows,
    stack_embeddings,
)

# The constants were chosen on the validation data of docs/models.md.
PRIOR_WINDOW_COUNT, PRIOR_SUBJECT_COUNT = 100, 70
# The subjects' overall variance is one number, so a few subjects determine it. Its prior is below
# the training population's 1, which is wider than a real one.
PRIOR_SCALE, PRIOR_SCALE_COUNT = 0.65, 3
DRIFT_MIXTURE_WEIGHTS = (0.7, 0.2, 0.1)  # No change, another walk, another outfit.
# Mixture weight of the impostor component that is centred on the candidate's template; the rest is
# centred on the gallery's mean. Two children must not match only because the others are adults.
SIMILAR_IMPOSTOR_PRIOR = 0.1


@dataclass(frozen=True)
class PldaModel:
    """A statistical model of S enrolled subjects.

    Attributes
    ----------
    templates : Embeddings of shape (S, D)
        Each subject's pooled windows.
    centre : ndarray of shape (D,)
        The mean subject.
    within : ndarray of shape (D, D)
        The covariance of a window's error, in units of its predicted SD.
    between : ndarray of shape (D, D)
        The covariance of the subjects.
    typical_sd : ndarray of shape (D,)
        An enrolled window's predicted SD.
    blocks : sequence of slice
        See `IdentityModel.blocks`.
    """

    templates: Embeddings
    centre: FloatArray
    within: FloatArray
    between: FloatArray
    typical_sd: FloatArray
    blocks: Sequence[slice]

    @classmethod
    def fit(
        cls,
        subjects: Sequence[Sequence[Embeddings]],
        redundancies: Sequence[float],
        blocks: Sequence[slice] = (slice(None),),
    ) -> Self:
        """Estimate the model.

        Parameters
        ----------
        subjects : sequence of sequence of Embeddings
            For each subject, the embeddings of each track's windows.
        redundancies : sequence of float
            For each subject, the mean number of tracks that contain any one frame.
        blocks : sequence of slice
            See `IdentityModel.blocks`.

        Returns
        -------
        PldaModel
        """
        templates = stack_embeddings(
            [
                pool_embeddings(stack_embeddings([*map(pool_windows, tracks)]), redundancy)
                for tracks, redundancy in zip(subjects, redundancies, strict=True)
            ]
        )
        windows = [*map(stack_embeddings, subjects)]
        identity = np.eye(templates.mean.shape[1])
        scatter = PRIOR_WINDOW_COUNT * identity
        counts = np.full(len(identity), float(PRIOR_WINDOW_COUNT))
        for (mean, variance), template, redundancy in zip(
            windows, templates.mean, redundancies, strict=True
        ):
            is_observed = variance < UNOBSERVED_VARIANCE
            window_counts = is_observed.sum(axis=0) / redundancy
            errors = (mean - template) / np.sqrt(variance) * is_observed * (window_counts >= 2)
            scatter += errors.T @ errors / redundancy
            counts += (window_counts - 1) * (window_counts >= 2)
        weights = 1 / (1 + templates.variance)
        centre = np.average(templates.mean, axis=0, weights=weights)
        offsets = (templates.mean - centre) * np.sqrt(weights)
        scale = (offsets**2).sum(axis=0).mean() + PRIOR_SCALE * PRIOR_SCALE_COUNT
        scale /= len(offsets) - 1 + PRIOR_SCALE_COUNT
        between = offsets.T @ offsets + PRIOR_SUBJECT_COUNT * scale * identity
        between /= len(offsets) - 1 + PRIOR_SUBJECT_COUNT
        typical_sd = np.sqrt(np.median(stack_embeddings(windows).variance, axis=0))
        return cls(
            templates,
            centre,
            scatter / np.sqrt(np.outer(counts, counts)),
            between,
            typical_sd,
            blocks,
        )

    def compute_log_ratios(
        self, probes: Embeddings, drift_variance: Float32Array, templates: Embeddings | None = None
    ) -> FloatArray:
        """Return how much likelier each probe is to be each subject than an unknown one.

        Parameters
        ----------
        probes : Embeddings of shape (N, D)
        drift_variance : ndarray of shape (2, D)
            See `IdentityModel.drift_variance`.
        templates : Embeddings of shape (S, D), optional
            The default is the enrolled subjects'.

        Returns
        -------
        ndarray of shape (N, S)
            Natural logarithms of likelihood ratios.
        """
        drifts = zip(DRIFT_MIXTURE_WEIGHTS, (0 * drift_variance[0], *drift_variance), strict=True)
        ratios = [
            np.log(weight) + self._compare(probes, templates or self.templates, drift)
            for weight, drift in drifts
        ]
        return np.asarray(np.logaddexp.reduce(ratios))

    def _compare(self, probes: Embeddings, templates: Embeddings, drift: FloatArray) -> FloatArray:
        # Along these axes subjects have a variance of 1, and a typical window's errors are
        # uncorrelated. Any other window's errors are taken to be uncorrelated there too.
        error = self.within * np.outer(self.typical_sd, self.typical_sd) + np.diag(drift)
        axes = block_diag(*(eigh(error[b, b], self.between[b, b])[1] for b in self.blocks))
        (mean, variance), (subjects, uncertainty) = (
            self._rotate_embeddings(side, axes) for side in (probes, templates)
        )
        correlation = np.maximum(1 - drift @ axes**2 / 2, 0.05)
        reliability = 1 / (1 + uncertainty)
        gain = correlation * reliability
        genuine = _compute_log_densities(mean, variance, gain * subjects, 1 - gain * correlation)
        origin = np.zeros((1, len(axes)))
        anyone = _compute_log_densities(mean, variance, origin, origin + 1)
        similar = _compute_log_densities(mean, variance, reliability * subjects, 1 + reliability)
        impostor = np.logaddexp(
            np.log(1 - SIMILAR_IMPOSTOR_PRIOR) + anyone, np.log(SIMILAR_IMPOSTOR_PRIOR) + similar
        )
        return np.asarray(genuine - impostor)

    def _rotate_embeddings(
        self, embeddings: Embeddings, axes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        variances = np.empty(embeddings.variance.shape)
        for variance, sd in zip(variances, np.sqrt(embeddings.variance), strict=True):
            scaled = sd[:, None] * axes
            variance[:] = (scaled * (self.within @ scaled)).sum(axis=0)
        return (embeddings.mean - self.centre) @ axes, variances


@kernel
def _compute_log_densities(
    probes: FloatArray, variances: FloatArray, centres: FloatArray, spreads: FloatArray
) -> FloatArray:
    """Return the log normal density of each probe around each centre, minus a constant."""
    densities = np.zeros((len(probes), len(centres)))
    for i in range(len(probes)):
        for j in range(len(centres)):
            # One logarithm serves 32 dimensions; a longer product could overflow.
            for start in range(0, probes.shape[1], 32):
                distance, volume = 0.0, 1.0
                for k in range(start, min(start + 32, probes.shape[1])):
                    total = variances[i, k] + spreads[j, k]
                    distance += (probes[i, k] - centres[j, k]) ** 2 / total
                    volume *= total
                densities[i, j] -= (np.log(volume) + distance) / 2
    return densities
