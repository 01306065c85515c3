"""Adapt the identity model to labelled subjects, by regularised linear discriminant analysis.

The projection reads the network's output, its hidden layer and generic shape moments, so it can
recover differences between real people that the simulator did not teach. Variances and the
threshold are calibrated by cross-validation over subjects.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import uniform_filter1d

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.track import Track, compute_gravity_rotation
from lgei.recognition.gait.embedding import (
    Embeddings,
    IdentityModel,
    WindowDescription,
    standardize_inputs,
)
from lgei.recognition.gait.intensity import QUANTILES, has_intensity
from lgei.training.gait_validation import ValidationScores, validate_embeddings

VARIANT_COUNT = 5  # Each subject also appears deformed, as further subjects.
DEFORMATION_SDS = (0.05, 0.05, 0.025, 0.05, 0.05)  # Log depth, width, height, stride time, speed.
FOLD_COUNT = 3
TARGET_FPIR = 0.01
MIN_IMPOSTOR_COUNT = 200  # Fewer scores cannot justify a threshold below the shipped one.
NETWORK_OUTPUT_GAIN = 2.0  # The network's output is regularised less than the other inputs.
PRIOR_SUBJECT_COUNT = 5  # The network's own between-subject covariance counts as so many subjects.
# The training set shows how its own sequences differ. Other days add this, as `drift_variance`.
DRIFT_VARIANCE = (0.1, 0.5)
# For each input of `WindowDescription`: the output dimensions, and the ridge on the covariance.
PROJECTIONS = {"geometry": (64, 0.9), "intensity": (28, 0.05)}


class LabelledWindows(NamedTuple):
    """N windows, with the indices of their subjects and, within a subject, of their sessions.

    Windows of different sessions share no frames.
    """

    windows: Sequence[Track]
    subjects: IntArray
    sessions: IntArray


class Adaptation(NamedTuple):
    """The new weights, and the cross-validated scores without and with the projections.

    If `is_improved` is false, `weights` are the original ones with a recalibrated threshold.
    """

    weights: dict[str, Any]
    before: ValidationScores
    after: ValidationScores
    is_improved: bool


def adapt_model(
    model: IdentityModel,
    data: LabelledWindows,
    use_intensity: bool = False,
    on_step: Callable[[], None] = lambda: None,
) -> Adaptation:
    """Fit projections for `model`, and keep them if they help on held-out subjects.

    Parameters
    ----------
    model : IdentityModel
        Without projections.
    data : LabelledWindows
        At least two sessions of each subject. Every window has points.
    use_intensity : bool
        Whether to add a projection of reflectance features.
    on_step : callable
        Called `VARIANT_COUNT + FOLD_COUNT` times, to show progress.

    Returns
    -------
    Adaptation
    """
    base = dict(model.weights)
    if use_intensity:
        samples = [
            w.intensity for w in data.windows if w.intensity is not None and has_intensity(w)
        ]
        quantiles = np.quantile(np.concatenate(samples), QUANTILES)
        base["intensity_quantiles"] = quantiles.astype(np.float32)
    variants = []
    for variant in range(VARIANT_COUNT):
        windows = _deform_windows(data, np.random.default_rng(variant)) if variant else data.windows
        variants.append(IdentityModel(base).describe_windows(windows))
        on_step()

    names = list(PROJECTIONS)[: 1 + use_intensity]
    folds = [data.subjects % FOLD_COUNT == fold for fold in range(FOLD_COUNT)]
    fold_weights = []
    for is_held_out in folds:
        fold_weights.append(base | _fit_projections(variants, data.subjects, ~is_held_out, names))
        on_step()
    weights = base | _fit_projections(variants, data.subjects, data.subjects >= 0, names)
    _calibrate_variances(weights, fold_weights, folds, variants[0], data, names)

    before, after = (
        _cross_validate(models, folds, variants[0], data)
        for models in ([model] * FOLD_COUNT, [*map(IdentityModel, fold_weights)])
    )
    is_improved = (after.rank1, -after.mean_rank) > (before.rank1, -before.mean_rank)
    selected, scores = (weights, after) if is_improved else (model.weights, before)
    threshold = np.quantile(scores.impostor_scores, 1 - TARGET_FPIR, method="higher")
    minimum = 0 if len(scores.impostor_scores) >= MIN_IMPOSTOR_COUNT else model.threshold
    selected = selected | {"threshold": np.array(max(threshold, minimum))}
    return Adaptation(selected, before, after, is_improved)


def _deform_windows(data: LabelledWindows, rng: np.random.Generator) -> list[Track]:
    """Scale each subject's body and gait, and crop and thin each window at random."""
    scales = np.exp(rng.normal(0, DEFORMATION_SDS, (data.subjects.max() + 1, 5)))
    deformed = []
    for window, subject in zip(data.windows, data.subjects, strict=True):
        first, last = rng.integers(len(window) // 6 + 1, size=2)
        window = window[first : len(window) - last]
        forward, left, up = (window.local * (scales[subject, :3] - 1)).T
        shifts = (forward + 1j * left) * np.repeat(np.exp(1j * window.heading), window.counts)
        moves = np.column_stack([shifts.real, shifts.imag, up]) @ compute_gravity_rotation(
            window.up
        )
        keep_mask = rng.random(len(moves)) < rng.uniform(0.7, 1.1)
        changes = {
            "points": (window.points + moves)[keep_mask].astype(np.float32),
            "intensity": None if window.intensity is None else window.intensity[keep_mask],
            "offsets": np.append(0, keep_mask.cumsum())[window.offsets],
            "times": window.times * scales[subject, 3],
            "speed": window.speed * scales[subject, 4],
        }
        deformed.append(replace(window, **changes))
    return deformed


def _fit_projections(
    variants: Sequence[WindowDescription], subjects: IntArray, is_used: BoolArray, names: list[str]
) -> dict[str, Any]:
    """Return the statistics and the discriminant axes of each input in `names`, best first."""
    labels = np.concatenate([subjects[is_used] * len(variants) + i for i in range(len(variants))])
    weights: dict[str, Any] = {}
    for name in names:
        dimension_count, ridge = PROJECTIONS[name]
        inputs = np.concatenate([getattr(variant, name)[is_used] for variant in variants])
        is_valid = np.isfinite(inputs).all(axis=1)
        statistics = np.stack([inputs[is_valid].mean(axis=0), inputs[is_valid].std(axis=0) + 1e-3])
        inputs = standardize_inputs(inputs[is_valid], statistics)
        is_output = np.arange(inputs.shape[1]) < variants[0].embeddings.mean.shape[1] * (
            name == "geometry"
        )
        means, residuals = _split_by_label(inputs, labels[is_valid])
        within = residuals.T @ residuals / len(residuals)
        within = within + np.diag(ridge / np.where(is_output, NETWORK_OUTPUT_GAIN**2, 1))
        between = means.T @ means + np.diag(PRIOR_SUBJECT_COUNT * len(variants) * is_output)
        best = (len(within) - dimension_count, len(within) - 1)
        axes = eigh(between, within, subset_by_index=best)[1][:, ::-1]
        weights |= {f"{name}_statistics": statistics, f"{name}_projection": axes}
    return weights


def _split_by_label(values: Float32Array, labels: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean row of each label, and each row's residual from its label's mean."""
    _, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.zeros((len(counts), values.shape[1]))
    np.add.at(means, indices, values)
    means /= counts[:, None]
    return means, values - means[indices]


def _calibrate_variances(
    weights: dict[str, Any],
    fold_weights: list[dict[str, Any]],
    folds: list[BoolArray],
    description: WindowDescription,
    data: LabelledWindows,
    names: list[str],
) -> None:
    """Scale all projections in place so that held-out subjects have a variance of 1.

    A projection separates its own training subjects far better than others, so the variances of
    its k-th axis are measured on the k-th axes of the folds.
    """
    pairs = np.unique(np.column_stack([data.subjects, data.sessions]), axis=0)
    session_counts = np.bincount(pairs[:, 0])[data.subjects, None]
    for name in names:
        inputs = getattr(description, name)
        is_valid = np.isfinite(inputs).all(axis=1)
        outputs = np.zeros((len(inputs), PROJECTIONS[name][0]), np.float32)
        for each, rows in zip(fold_weights, folds, strict=True):
            standardized = standardize_inputs(inputs[rows], each[f"{name}_statistics"])
            outputs[rows] = standardized @ each[f"{name}_projection"]
        squares = _split_by_label(outputs[is_valid], data.subjects[is_valid])[1] ** 2
        squares *= (session_counts / (session_counts - 1))[is_valid]
        within, total = (
            uniform_filter1d(values.mean(axis=0), 3) for values in (squares, outputs[is_valid] ** 2)
        )
        between = np.maximum(total - within, 0.1 * total)
        variance = np.maximum(within / between, 0.01) / description.uncertainty[is_valid].mean()
        for each in (weights, *fold_weights):
            each[f"{name}_projection"] = each[f"{name}_projection"] / np.sqrt(between)
            each[f"{name}_variance"] = variance
    for each in (weights, *fold_weights):
        each["drift"] = np.outer(DRIFT_VARIANCE, np.ones(sum(PROJECTIONS[n][0] for n in names)))


def _cross_validate(
    models: Sequence[IdentityModel],
    folds: list[BoolArray],
    description: WindowDescription,
    data: LabelledWindows,
) -> ValidationScores:
    results = []
    for model, rows in zip(models, folds, strict=True):
        mean, variance = model.project_windows(description)
        embeddings = Embeddings(mean[rows], variance[rows])
        results.append(
            validate_embeddings(model, embeddings, data.subjects[rows], data.sessions[rows])
        )
    return ValidationScores(*map(np.concatenate, zip(*results, strict=True)))
