"""The gesture network. Keras training and numpy inference both call `apply_network`."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from lgei.recognition.activity.basis_point_set import POSTURE_RATE_HZ
from lgei.recognition.activity.labels import GESTURES
from lgei.recognition.numpy_inference import apply_layers

POSTURES_PER_STEP = 2
STEP_S = POSTURES_PER_STEP / POSTURE_RATE_HZ
DILATIONS = (1, 2, 4, 8, 16, 1)
TAP_COUNT = 3
RECEPTIVE_RADIUS_STEPS = sum(DILATIONS) * (TAP_COUNT // 2)
CLASS_COUNT = 1 + len(GESTURES)  # Class 0 is "no gesture".


def apply_network(weights: Mapping[str, Any], postures: Any, ops: ModuleType = np) -> Any:
    """Map posture features to class logits.

    A shared MLP encodes each posture. Pairs of postures form steps, which pass through residual
    blocks of dilated temporal convolutions.

    Parameters
    ----------
    weights : mapping
        The arrays "mean" and "scale", and the layers "posture", "step", "block0", ... and "head".
    postures : array of shape (..., steps * POSTURES_PER_STEP, FEATURE_COUNT)
        Posture features at `POSTURE_RATE_HZ`.
    ops : module
        `numpy` or `keras.ops`.

    Returns
    -------
    array of shape (..., steps, outputs)
        The first `CLASS_COUNT` outputs are logits. The rest are auxiliary training targets.
    """
    values = apply_layers(
        weights["posture"], (postures - weights["mean"]) / weights["scale"], ops=ops
    )
    step_shape = (*values.shape[:-2], -1, POSTURES_PER_STEP * values.shape[-1])
    values = apply_layers(weights["step"], ops.reshape(ops.maximum(values, 0), step_shape), ops=ops)
    for index, dilation in enumerate(DILATIONS):
        values = values + apply_layers(weights[f"block{index}"], values, (dilation, 1), ops)
    return apply_layers(weights["head"], values, ops=ops)
