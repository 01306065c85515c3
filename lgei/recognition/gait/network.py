"""The identity network, defined once for Keras training and for numpy inference."""

from types import ModuleType
from typing import Any

import numpy as np

from lgei.recognition.gait.features import CHANNEL_COUNT, GLOBAL_FEATURE_COUNT, GaitFeatures
from lgei.recognition.gait.sections import SLICE_COUNT
from lgei.recognition.numpy_inference import apply_layers

CLIP_SIGMA = 5.0  # Standardised features are clipped to this magnitude.
BAND_COUNT = 8
_BAND_SPACING = (SLICE_COUNT - 1) / (BAND_COUNT - 1)
BANDS = np.maximum(
    1 - abs(np.arange(SLICE_COUNT) / _BAND_SPACING - np.arange(BAND_COUNT)[:, None]), 0, dtype="f4"
)
"""BAND_COUNT x SLICE_COUNT: the weight of each slice in each of the overlapping height bands."""
ASYMMETRIC_DIMENSION_COUNT = 8
"""So many leading dimensions change sign with a mirror image, as a bag's side does."""


def get_layer_shapes(
    slice_units: int, band_units: int, body_units: int, dimension_count: int
) -> dict[str, list[tuple[int, int]]]:
    """Return the kernel shapes of each group of layers that `apply_network` reads."""
    pooled_count = BAND_COUNT * (band_units + 1) + GLOBAL_FEATURE_COUNT
    return {
        "slice": [(CHANNEL_COUNT, 2 * slice_units + band_units)],
        "context": [(GLOBAL_FEATURE_COUNT, 2 * slice_units)],
        "position": [(SLICE_COUNT, 2 * slice_units)],
        "attention": [(slice_units, 2 * band_units)],
        "body": [(pooled_count, body_units), (body_units, body_units)],
        "head": [(body_units // 2, 2 * dimension_count)],
        "shortcut": [(pooled_count, dimension_count)],
    }


def standardize_features(features: GaitFeatures, weights: dict[str, Any]) -> GaitFeatures:
    """Scale `features` to the training set's mean and SD. An empty slice stays 0."""
    slices = (features.slices - weights["slice_mean"]) / weights["slice_scale"]
    slices *= features.slices[..., :1] > 0
    global_features = (features.global_features - weights["global_mean"]) / weights["global_scale"]
    clipped = (array.clip(-CLIP_SIGMA, CLIP_SIGMA) for array in (slices, global_features))
    return GaitFeatures(next(clipped), next(clipped), features.sides)


def apply_network(
    weights: dict[str, Any], features: GaitFeatures, ops: ModuleType = np, dropout: Any = 1.0
) -> tuple[Any, Any, Any]:
    """Map standardised features to embeddings.

    A shared gated MLP maps each slice to values and attention weights. The values are
    attention-pooled into height bands, so a beam may cross a band anywhere or not at all. A
    second gated MLP maps the bands and the global features to the outputs.

    Parameters
    ----------
    weights : dict
        Layers as in `get_layer_shapes`.
    features : GaitFeatures
        N windows, from `standardize_features`.
    ops : module
        `numpy`, or `keras.ops` in training.
    dropout : float or array
        Multiplies the second MLP's input.

    Returns
    -------
    mean, variance : arrays of shape (N, D)
        Subjects have a variance of 1 in each dimension; `variance` is that of the window's error.
    pooled : array of shape (N, K)
        The second MLP's input.
    """
    slices, global_features, sides = features

    def apply(name: str, inputs: Any) -> Any:
        return apply_layers(weights[name], inputs, ops=ops)

    context = apply("context", global_features)[:, None] + apply("position", np.eye(SLICE_COUNT))
    hidden, linear = ops.split(apply("slice", slices), [context.shape[-1]], axis=2)
    values, attention = ops.split(apply("attention", _gate(hidden + context, ops)), 2, axis=2)
    attention = ops.where(slices[..., 1:2] == 0, 0.0, _rectify_smoothly(attention, ops))
    totals = ops.matmul(BANDS, attention)
    bands = ops.matmul(BANDS, attention * (values + linear)) / (totals + 1)
    bands = ops.reshape(bands, (-1, BAND_COUNT * values.shape[-1]))
    pooled = ops.concatenate([bands, ops.log1p(ops.mean(totals, axis=2)), global_features], axis=1)

    scores, logits = ops.split(
        apply("head", _gate(apply("body", pooled * dropout), ops)), 2, axis=1
    )
    is_asymmetric = np.arange(scores.shape[1]) < ASYMMETRIC_DIMENSION_COUNT
    scores = (scores + apply("shortcut", pooled)) * ops.where(is_asymmetric, sides[:, None], 1.0)
    # A score has a variance of 1 over windows, and this correlation with the subject's true value.
    correlation = 0.545 + 0.45 * ops.tanh(logits / 2)
    return scores / correlation, correlation**-2 - 1, pooled


def _gate(values: Any, ops: ModuleType) -> Any:
    """Apply a gated linear unit, whose products let a feature's meaning depend on the view."""
    gates, linear = ops.split(values, 2, axis=-1)
    return ops.maximum(gates, 0) * linear


def _rectify_smoothly(values: Any, ops: ModuleType) -> Any:
    """Apply squareplus (Barron, 2021), a cheaper softplus."""
    return (values + ops.sqrt(values * values + 2)) / 2
