"""Train the paper's small Keras networks, of which one run of the study needs hundreds.

A Keras model serves only as the definition of an architecture. Its variables are never assigned:
weights and optimiser state are arguments and results of a stateless TensorFlow graph, so one
compiled graph serves every fit, in any thread.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lgei.core.arrays import Float32Array, FloatArray

type ModelBuilder = Callable[[tuple[int, ...], int], Any]
"""Builds a Keras model from the shape of one input and the number of outputs."""

ADAM_BETA_1, ADAM_BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-7  # The defaults of Keras's Adam.
# These suppress TensorFlow's start-up log and select the CPU, unless the user has set them.
_TENSORFLOW_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "CUDA_VISIBLE_DEVICES": "-1",
}


@cache
def import_keras() -> ModuleType:
    """Import Keras with the TensorFlow backend, and leave `os.environ` as it was."""
    original = dict(os.environ)
    os.environ.update(_TENSORFLOW_DEFAULTS | original | {"KERAS_BACKEND": "tensorflow"})
    try:
        import keras

        keras.ops.zeros(1)  # TensorFlow reads its variables when it initialises its devices.
    finally:
        for name in os.environ.keys() - original:
            del os.environ[name]
        os.environ.update(original)
    return keras


@dataclass(frozen=True)
class OptimizerConfig:
    """Settings of Adam on the mean squared error. The paper gives none.

    The learning rate decays linearly from `learning_rate` to 0 over `steps` batches.
    """

    steps: int = 400
    batch_size: int = 32
    learning_rate: float = 0.01
    weight_decay: float = 0.0


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture, its trained `weights`, and the batch loss at each training step."""

    build_model: ModelBuilder
    weights: list[Float32Array]
    losses: Float32Array

    def predict(self, inputs: NDArray[np.floating]) -> Float32Array:
        """Return the outputs (N, C) for `inputs` (N, ...)."""
        model = _build_architecture(self.build_model, inputs.shape[1:], len(self.weights[-1]))
        return np.asarray(model.stateless_call(self.weights, [], inputs.astype(np.float32))[0])


def encode_signed_targets(labels: ArrayLike, classes: ArrayLike) -> Float32Array:
    """Return targets (N, C) that are +1 for each sample's class and -1 for the other classes."""
    return np.where(np.asarray(labels)[:, None] == np.asarray(classes), 1, -1).astype(np.float32)


def fit_network(
    build_model: ModelBuilder,
    inputs: NDArray[np.floating],
    targets: NDArray[np.floating],
    config: OptimizerConfig = OptimizerConfig(),
    seed: int = 0,
    loss_weights: NDArray[np.floating] | None = None,
) -> Network:
    """Train a network from random initial weights.

    Parameters
    ----------
    build_model : ModelBuilder
        Its model holds only kernels and biases, and its last variable is the output bias.
    inputs : ndarray of shape (N, ...)
    targets : ndarray of shape (N, C)
    config : OptimizerConfig
    seed : int
        Determines the initial weights and the order of the samples.
    loss_weights : ndarray of shape (N, C), optional
        The weight of each target's squared error. The default is 1.

    Returns
    -------
    Network
    """
    rng = np.random.default_rng(seed)
    architecture = build_model, inputs.shape[1:], targets.shape[1]
    variables = _build_architecture(*architecture).weights
    weights = [_draw_glorot_weights(tuple(v.shape), rng).astype(np.float32) for v in variables]
    sample_count = config.steps * config.batch_size
    epoch_count = -(-sample_count // len(inputs))
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epoch_count)])
    batches = order[:sample_count].reshape(config.steps, config.batch_size)
    rates = np.linspace(config.learning_rate, 0, config.steps, endpoint=False)
    train = _compile_training_loop(*architecture, config.batch_size, config.weight_decay)
    loss_weights = np.ones(targets.shape) if loss_weights is None else loss_weights
    arrays = (array.astype(np.float32) for array in (inputs, targets, loss_weights, rates))
    weights, losses = train(weights, *arrays, batches)
    return Network(build_model, [np.asarray(array) for array in weights], np.asarray(losses))


def _draw_glorot_weights(shape: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
    """Draw Keras's default initial weights from `rng`: Glorot uniform kernels and zero biases."""
    if len(shape) == 1:
        return np.zeros(shape)
    limit = np.sqrt(6 / (np.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return rng.uniform(-limit, limit, shape)


@cache
def _build_architecture(
    build_model: ModelBuilder, input_shape: tuple[int, ...], output_count: int
) -> Any:
    import_keras()
    return build_model(input_shape, output_count)


@cache
def _compile_training_loop(
    build_model: ModelBuilder,
    input_shape: tuple[int, ...],
    output_count: int,
    batch_size: int,
    weight_decay: float,
) -> Any:
    """Trace a whole fit as one graph. `Model.fit` spends longer on set-up than on these steps."""
    model = _build_architecture(build_model, input_shape, output_count)
    import tensorflow as tf

    def train(
        weights: Any, inputs: Any, targets: Any, loss_weights: Any, rates: Any, batches: Any
    ) -> Any:
        def apply_step(step: Any, states: Any, losses: Any) -> Any:
            weights, batch = [state[0] for state in states], batches[step]
            with tf.GradientTape() as tape:
                tape.watch(weights)
                outputs, _ = model.stateless_call(weights, [], tf.gather(inputs, batch))
                errors = tf.square(outputs - tf.gather(targets, batch))
                loss = tf.reduce_mean(errors * tf.gather(loss_weights, batch))
            count, rate = tf.cast(step + 1, tf.float32), rates[step]
            step_size = rate * tf.sqrt(1 - ADAM_BETA_2**count) / (1 - ADAM_BETA_1**count)
            # Adam is written out because Keras's optimisers keep their state in variables.
            updated = []
            for state, gradient in zip(states, tape.gradient(loss, weights), strict=True):
                weight, momentum, velocity = state
                if weight_decay:
                    weight -= weight * weight_decay * rate
                momentum += (gradient - momentum) * (1 - ADAM_BETA_1)
                velocity += (tf.square(gradient) - velocity) * (1 - ADAM_BETA_2)
                weight -= momentum * step_size / (tf.sqrt(velocity) + ADAM_EPSILON)
                updated.append((weight, momentum, velocity))
            return step + 1, updated, losses.write(step, loss)

        states = [(weight, tf.zeros_like(weight), tf.zeros_like(weight)) for weight in weights]
        _, states, losses = tf.while_loop(
            lambda step, *_: step < tf.size(rates),
            apply_step,
            (0, states, tf.TensorArray(tf.float32, tf.size(rates))),
            parallel_iterations=1,
        )
        return [state[0] for state in states], losses.stack()

    signature = [
        [tf.TensorSpec(variable.shape) for variable in model.weights],
        tf.TensorSpec((None, *input_shape)),
        tf.TensorSpec((None, output_count)),
        tf.TensorSpec((None, output_count)),
        tf.TensorSpec((None,)),
        tf.TensorSpec((None, batch_size), tf.int64),
    ]
    graph = tf.function(train, input_signature=signature, autograph=False)
    graph.get_concrete_function()  # Traced here, it does not count towards the retracing warning.
    return graph
