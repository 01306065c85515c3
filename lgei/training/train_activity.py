"""Train the shipped gesture detector: `python -m lgei.training.train_activity`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, pairwise
from typing import Any

import numpy as np

from lgei.core.arrays import Float32Array, FloatArray
from lgei.core.jobs import run_all
from lgei.recognition.activity.basis_point_set import (
    BASIS_POINTS,
    BASIS_RADIUS_M,
    CONTEXT_FEATURE_COUNT,
    FEATURE_COUNT,
    mirror_postures,
)
from lgei.recognition.activity.labels import GESTURES
from lgei.recognition.activity.network import (
    CLASS_COUNT,
    DILATIONS,
    POSTURES_PER_STEP,
    TAP_COUNT,
    apply_network,
)
from lgei.recognition.keras_training import import_keras
from lgei.recognition.numpy_inference import WEIGHTS_DIRECTORY, save_weights
from lgei.training.activity_dataset import AUXILIARY_TARGET_COUNT, Example, simulate_examples

FIRST_SEED = 100_000  # Lower seeds belong to the identity model, to validation or to test scenes.


@dataclass(frozen=True)
class ActivityTrainingConfig:
    """The size of the training set and of the network, and the optimiser's settings."""

    varied_scene_count: int = 900
    staged_scene_count: int = 500
    update_count: int = 8400
    batch_steps: int = 1440
    clip_steps: tuple[int, ...] = (60, 60, 60, 9, 60, 60, 60, 15)
    """The clip length of successive batches. Short clips teach it to work without context."""
    learning_rate: float = 0.006
    weight_decay: float = 0.08
    posture_units: tuple[int, ...] = (160, 96)
    channel_count: int = 80
    shape_noise_m: float = 0.03
    pose_loss_weight: float = 0.4


def train_activity_model(
    examples: Sequence[Example], config: ActivityTrainingConfig = ActivityTrainingConfig()
) -> dict[str, Any]:
    """Train the gesture network from random weights.

    Parameters
    ----------
    examples : sequence of Example
        Tracks of equal duration.
    config : ActivityTrainingConfig
        The network's size and the optimiser's settings.

    Returns
    -------
    dict
        The weights, as `detect_events` and `save_weights` take them.
    """
    keras = import_keras()
    import tensorflow as tf

    sample = np.concatenate([example.postures[::160] for example in examples])
    sample = np.concatenate([sample, mirror_postures(sample)])
    statistics = {
        "mean": sample.mean(axis=0, dtype=float).astype(np.float32),
        "scale": sample.std(axis=0, dtype=float).astype(np.float32) + 20,
    }
    variables = create_variables(config)
    trainable = keras.tree.flatten(variables)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, config.update_count, warmup_target=config.learning_rate, warmup_steps=100
    )
    optimizer = keras.optimizers.Muon(  # It needs about half as many updates as Adam.
        schedule, weight_decay=config.weight_decay, exclude_layers=["head"], global_clipnorm=1.0
    )
    optimizer.build(trainable)

    @tf.function(jit_compile=True, autograph=False)
    def apply_update(clips: Any, shape_noise: Any, classes: Any, auxiliary: Any) -> Any:
        clips = tf.cast(clips, tf.float32)
        clips = tf.nn.relu(clips + shape_noise * tf.minimum(clips / 100, 1))
        with tf.GradientTape() as tape:
            outputs = apply_network(convert_variables(variables) | statistics, clips, keras.ops)
            cross_entropy = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(classes, outputs[..., :CLASS_COUNT])
            )
            # Regressing the heading and the pose helps the network to locate the arms.
            errors = tf.reduce_mean(tf.square(outputs[..., CLASS_COUNT:] - auxiliary), axis=(0, 1))
            loss = cross_entropy + 0.25 * tf.reduce_sum(errors[:2])
            loss += config.pose_loss_weight * tf.reduce_sum(errors[2:])
        optimizer.apply(tape.gradient(loss, trainable))
        return cross_entropy

    losses = [float(apply_update(*batch)) for batch in _generate_batches(examples, config)]
    deciles = np.array_split(losses, min(10, len(losses)))
    print("Cross-entropy during training:", *(f"{np.mean(decile):.3f}" for decile in deciles))
    return keras.tree.map_structure(np.asarray, convert_variables(variables)) | statistics


def create_variables(config: ActivityTrainingConfig) -> dict[str, list[tuple[Any, Any]]]:
    """Return the initial Keras kernel and bias of each layer of `apply_network`.

    Every kernel is a matrix, because Muon orthogonalises only matrices.
    """
    keras = import_keras()
    keras.utils.set_random_seed(FIRST_SEED)
    channels = config.channel_count

    def create_layer(
        name: str, shape: tuple[int, int], initializer: str = "glorot_uniform"
    ) -> tuple[Any, Any]:
        kernel = keras.Variable(keras.initializers.get(initializer)(shape), name=f"{name}_kernel")
        return kernel, keras.Variable(np.zeros(shape[1], np.float32), name=f"{name}_bias")

    posture_shapes = pairwise([FEATURE_COUNT, *config.posture_units])
    variables = {
        "posture": [create_layer(f"posture{i}", shape) for i, shape in enumerate(posture_shapes)],
        "step": [create_layer("step", (POSTURES_PER_STEP * config.posture_units[-1], channels))],
        "head": [create_layer("head", (channels, CLASS_COUNT + AUXILIARY_TARGET_COUNT))],
    }
    for index in range(len(DILATIONS)):
        variables[f"block{index}"] = [
            create_layer(f"convolution{index}", (TAP_COUNT * channels, channels)),
            create_layer(f"projection{index}", (channels, channels), "zeros"),
        ]
    return variables


def convert_variables(variables: dict[str, list[tuple[Any, Any]]]) -> dict[str, Any]:
    """Return the tensors that `apply_network` takes, with convolution kernels split by tap."""
    keras = import_keras()
    weights: dict[str, Any] = keras.tree.map_structure(keras.ops.convert_to_tensor, variables)
    for index in range(len(DILATIONS)):
        (kernel, bias), projection = weights[f"block{index}"]
        kernel = keras.ops.reshape(kernel, (TAP_COUNT, -1, bias.shape[0]))
        weights[f"block{index}"] = [(kernel, bias), projection]
    return weights


def _generate_batches(
    examples: Sequence[Example], config: ActivityTrainingConfig
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield random crops at random playback speeds. Half are mirrored, and a quarter reversed."""
    rng = np.random.default_rng(FIRST_SEED)
    posture_count = len(examples[0].postures)
    targets = np.stack([example.targets for example in examples])
    long_cdf, short_cdf = (weights.cumsum() for weights in _compute_sampling_weights(targets))
    for clip_steps in islice(cycle(config.clip_steps), config.update_count):
        clip_count = config.batch_steps // clip_steps
        cdf = long_cdf if clip_steps == max(config.clip_steps) else short_cdf
        steps = np.searchsorted(cdf, rng.uniform(0, cdf[-1], clip_count))
        example_indices, centre_steps = np.divmod(steps, targets.shape[1])
        centres = centre_steps + clip_steps * rng.uniform(-0.3, 0.3, clip_count)
        speeds = np.exp(rng.normal(0, 0.1, (clip_count, 1))).clip(0.7, 1.4)
        offsets = speeds * np.arange(clip_steps * POSTURES_PER_STEP)
        starts = centres[:, None] * POSTURES_PER_STEP
        starts = (starts - offsets[:, -1:] / 2).clip(0, posture_count - 1 - offsets[:, -1:])
        indices = (starts + offsets).astype(int)
        indices[::4] = indices[::4, ::-1]
        step_indices = indices[:, ::POSTURES_PER_STEP] // POSTURES_PER_STEP
        clips = np.stack(
            [examples[i].postures[j] for i, j in zip(example_indices, indices, strict=True)]
        )
        labels = targets[example_indices[:, None], step_indices].astype(np.float32)
        half = clip_count // 2
        clips[:half] = mirror_postures(clips[:half])
        labels[:half, :, 2] *= -1
        noise = _draw_shape_noise(rng, clip_count, config.shape_noise_m)
        yield clips, noise, labels[..., 0].astype(np.int32), labels[..., 1:]


def _compute_sampling_weights(targets: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """Return each step's weight as the centre of a long clip, and of a short clip.

    Long clips favour "watch" and "phone", which need context. Short clips favour gestures and
    distractors that face the sensor, where small arm movements are visible.
    """
    is_active = targets[..., 3:].any(axis=-1)
    needs_context = np.isin(targets[..., 0], [1 + GESTURES.index(n) for n in ("watch", "phone")])
    faces_sensor = targets[..., 1] < -0.7
    short_weights = 0.25 + is_active * np.where(faces_sensor, 3, 1)
    return 0.6 + 0.4 * is_active + needs_context, np.asarray(short_weights, float)


def _draw_shape_noise(rng: np.random.Generator, clip_count: int, max_sd_m: float) -> Float32Array:
    """Return (clip_count, 1, FEATURE_COUNT) smooth feature offsets, as from a hood or a bag.

    They are constant over a clip, so the network learns to rely on motion more than on shape.
    """
    wave_vectors = rng.normal(0, 7, (clip_count, 4, 3))
    phases = rng.uniform(0, 2 * np.pi, (clip_count, 4, 1))
    field = np.sin((wave_vectors @ BASIS_POINTS.T + phases).astype(np.float32)).sum(axis=1)
    offsets = field / np.sqrt(2) * rng.uniform(0, max_sd_m, (clip_count, 1)) * 255 / BASIS_RADIUS_M
    return np.pad(offsets, [(0, 0), (0, CONTEXT_FEATURE_COUNT)])[:, None].astype(np.float32)


def main(config: ActivityTrainingConfig = ActivityTrainingConfig()) -> None:
    """Simulate the training set, train the network and overwrite the shipped weights."""
    seeds = range(FIRST_SEED, FIRST_SEED + config.varied_scene_count + config.staged_scene_count)
    scenes = run_all(
        simulate_examples, seeds[: config.varied_scene_count], description="Varied gestures"
    ) + run_all(
        partial(simulate_examples, is_varied=False),
        seeds[config.varied_scene_count :],
        description="Staged gestures",
    )
    examples = [example for scene in scenes for example in scene]
    save_weights(WEIGHTS_DIRECTORY / "activities.npz", train_activity_model(examples, config))


if __name__ == "__main__":
    main()
