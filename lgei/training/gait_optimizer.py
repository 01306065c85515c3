"""The loss and the Keras training loop of the identity network.

The network is trained on the question that it will be asked: is this window the subject who was
enrolled from those? The loss is that of a likelihood ratio, so the network learns each
embedding's variance together with its mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lgei.core.arrays import Float32Array, FloatArray
from lgei.recognition.gait.features import GaitFeatures
from lgei.recognition.gait.network import apply_network, get_layer_shapes
from lgei.recognition.keras_training import import_keras

LAYER_NAMES = tuple(get_layer_shapes(0, 0, 0, 0))
# Row k marks the windows of a subject that are pooled into the template for probe window k.
TEMPLATE_WINDOWS = np.array([(0, 1, 1, 1), (1, 0, 1, 1), (1, 0, 0, 0), (0, 1, 0, 0)], np.float32)
OPEN_SET_MARGIN = 6.0  # The log ratio that a genuine pair should exceed, and impostors should not.


class Batch(NamedTuple):
    """Standardised `GaitFeatures` of S subjects, ordered by subject and then by window."""

    slices: Float32Array
    global_features: Float32Array
    sides: Float32Array
    targets: Float32Array
    """Values that a linear decoder should recover from each window's embedding."""
    changes: Float32Array
    """Each row is (another walk, another outfit): what separates a subject's windows."""


@dataclass(frozen=True)
class OptimizerConfig:
    """The optimiser's settings and the weights of the loss terms."""

    step_count: int = 5000
    learning_rate: float = 0.003
    weight_decay: float = 0.1
    dropout: float = 0.1
    slice_dropout: float = 0.04
    open_set_weight: float = 0.3
    target_weight: float = 25.0


def optimize_network(
    weights: dict[str, Any], batches: Iterator[Batch], config: OptimizerConfig
) -> tuple[dict[str, Any], FloatArray]:
    """Train the layers and the drift of `weights`.

    Parameters
    ----------
    weights : dict
        The initial weights, which are not modified.
    batches : iterator of Batch
        Endless. A subject has as many windows as `TEMPLATE_WINDOWS` has rows.
    config : OptimizerConfig

    Returns
    -------
    weights : dict
    losses : ndarray of shape (step_count,)
        The loss of each step.
    """
    keras = import_keras()
    keras.utils.set_random_seed(0)
    model = _build_model(weights, next(batches).targets.shape[1], config)
    warmup_count = config.step_count // 50 + 1
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, config.step_count, warmup_target=config.learning_rate, warmup_steps=warmup_count
    )
    optimizer = keras.optimizers.AdamW(
        schedule, config.weight_decay, beta_2=0.99, global_clipnorm=5.0
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "drift"])
    model.compile(optimizer, loss=lambda _, loss: loss, jit_compile=True)
    rng, losses = np.random.default_rng(0), np.zeros(config.step_count)
    for step, batch in zip(range(config.step_count), batches, strict=False):
        row_count = len(batch.sides)
        batch.slices[rng.random(batch.slices.shape[:2]) < config.slice_dropout] = 0
        is_kept = (
            rng.random((row_count, len(weights["shortcut"][0][0])), np.float32) > config.dropout
        )
        # An untrained network can satisfy the open-set term only by inflating every variance.
        ramp = np.full(row_count, min(step / (3 * warmup_count), 1) ** 3, np.float32)
        inputs = (*batch, is_kept / np.float32(1 - config.dropout), ramp)
        losses[step] = model.train_on_batch(inputs, ramp)
    trained = keras.tree.map_structure(keras.ops.convert_to_numpy, model.get_network_weights())
    return weights | trained, losses


def _build_model(weights: dict[str, Any], target_count: int, config: OptimizerConfig) -> Any:
    """Return a Keras model whose output is the loss of a batch."""
    keras = import_keras()
    ops = keras.ops

    class LossModel(keras.Model):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.network = {
                name: [
                    (self._add(f"{name}{i}_kernel", kernel), self._add(f"{name}{i}_bias", bias))
                    for i, (kernel, bias) in enumerate(weights[name])
                ]
                for name in LAYER_NAMES
            }
            retained = 1 - weights["drift"] / 2
            retained[1] /= retained[0]
            self.drift_logits = self._add("drift", np.log(retained / (1 - retained)) / 3)
            self.decoder = self._add("decoder", np.zeros((retained.shape[1], target_count)))
            self.built = True

        def _add(self, name: str, value: FloatArray) -> Any:
            variable = self.add_weight(value.shape, "zeros", name=name)
            variable.assign(value)
            return variable

        def get_network_weights(self) -> dict[str, Any]:
            layers = {
                name: [tuple(map(ops.convert_to_tensor, layer)) for layer in self.network[name]]
                for name in LAYER_NAMES
            }
            walk, outfit = ops.unstack(ops.sigmoid(3 * self.drift_logits))
            return layers | {"drift": 2 * (1 - ops.stack([walk, walk * outfit]))}

        def call(self, inputs: tuple[Any, ...]) -> Any:
            slices, global_features, sides, targets, changes, dropout, ramp = inputs
            current = self.get_network_weights()
            features = GaitFeatures(ops.cast(slices, "float32"), global_features, sides)
            mean, variance, _ = apply_network(current, features, ops, dropout)
            ratios = compute_batch_log_ratios(mean, variance, changes[:1] @ current["drift"], ops)
            is_same = ops.eye(ratios.shape[-1])
            genuine = ops.sum(ratios * is_same, axis=-1)
            impostors = ops.logsumexp(ratios - 1e4 * is_same, axis=-1)
            open_set = ops.softplus(OPEN_SET_MARGIN - genuine) + ops.softplus(
                impostors - OPEN_SET_MARGIN
            )
            closed_set = ops.softplus(impostors - genuine)
            loss = ops.mean(closed_set + config.open_set_weight * ramp[0] * open_set)
            errors = ops.matmul(mean / (1 + variance), self.decoder) - ops.cast(targets, "float32")
            return loss + config.target_weight * (ops.mean(errors**2, axis=1) - 1)

    return LossModel()


def compute_batch_log_ratios(mean: Any, variance: Any, drift: Any, ops: Any) -> Any:
    """Return windows x probe subjects x enrolled subjects log-likelihood ratios.

    Parameters
    ----------
    mean, variance : arrays of shape (S * len(TEMPLATE_WINDOWS), D)
        The embeddings of a `Batch`.
    drift : array of shape (1, D)
        What the change between a subject's windows adds to the variance of their difference.
    ops : module
        `numpy` or `keras.ops`.
    """
    shape = (-1, len(TEMPLATE_WINDOWS), mean.shape[1])
    mean, noise = ops.reshape(mean, shape), ops.reshape(variance + drift / 2, shape)
    stable = 1 - drift / 2  # The variance of the part that a subject's windows share.
    posterior_variance = 1 / (1 / stable + ops.matmul(TEMPLATE_WINDOWS, 1 / noise))
    posterior_mean = posterior_variance * ops.matmul(TEMPLATE_WINDOWS, mean / noise)
    mean, noise, posterior_mean, posterior_variance = (
        ops.transpose(array, (1, 0, 2))
        for array in (mean, noise, posterior_mean, posterior_variance)
    )
    spread = noise[:, :, None] + posterior_variance[:, None]
    genuine = (mean[:, :, None] - posterior_mean[:, None]) ** 2 / spread + ops.log(spread)
    impostor = mean**2 / (noise + stable) + ops.log(noise + stable)
    return (ops.sum(impostor, axis=-1)[..., None] - ops.sum(genuine, axis=-1)) / 2
