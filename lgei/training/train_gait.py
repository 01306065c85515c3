"""Train the shipped identity model: `python -m lgei.training.train_gait`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lgei.core.jobs import run_all
from lgei.recognition.gait.embedding import SHIPPED_WEIGHTS_PATH, WEIGHTS_FORMAT
from lgei.recognition.gait.features import GaitFeatures
from lgei.recognition.gait.network import get_layer_shapes, standardize_features
from lgei.recognition.numpy_inference import save_weights
from lgei.training.gait_dataset import (
    CONDITIONS,
    OTHER_OUTFIT,
    OTHER_WALK,
    GaitDataset,
    simulate_dataset,
)
from lgei.training.gait_optimizer import Batch, OptimizerConfig, optimize_network

FIRST_SEED = 10_000
SUBJECTS_PER_JOB = 100
THRESHOLD = 2.3  # Chosen on the validation data of docs/models.md, for an FPIR below 2%.


@dataclass(frozen=True)
class GaitTrainingConfig:
    """The size of the training set, of a batch and of the network."""

    subject_count: int = 18_300
    batch_subject_count: int = 64
    batch_stature_sd_m: float = 0.06
    """A batch's subjects are of similar stature, because others are easy to distinguish."""
    slice_units: int = 64
    band_units: int = 28
    body_units: int = 384
    dimension_count: int = 64
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)


def train_gait_model(
    dataset: GaitDataset, config: GaitTrainingConfig = GaitTrainingConfig()
) -> dict[str, Any]:
    """Train the identity network from random weights.

    Parameters
    ----------
    dataset : GaitDataset
        It is standardised in place, to save memory.
    config : GaitTrainingConfig

    Returns
    -------
    dict
        The weights, as `IdentityModel` and `save_weights` take them.
    """
    weights = _compute_feature_statistics(dataset) | _initialize_layers(config)
    batches = _generate_batches(dataset, weights, config)
    weights, losses = optimize_network(weights, batches, config.optimizer)
    deciles = np.array_split(losses, min(10, len(losses)))
    print("Loss during training:", *(f"{decile.mean():.2f}" for decile in deciles))
    return weights | {"threshold": np.array(THRESHOLD), "format": np.array(WEIGHTS_FORMAT)}


def _compute_feature_statistics(dataset: GaitDataset) -> dict[str, Any]:
    slices = np.concatenate(dataset.slices[:2000]).astype(np.float32)
    global_features, is_observed = np.concatenate(dataset.global_features), slices[..., :1] > 0
    statistics = {
        "slice_mean": slices.mean(axis=0, where=is_observed, dtype=float),
        "slice_scale": slices.std(axis=0, where=is_observed, dtype=float) + 1e-4,
        "global_mean": global_features.mean(axis=0, dtype=float),
        "global_scale": global_features.std(axis=0, dtype=float) + 1e-4,
    }
    return {name: values.astype(np.float32) for name, values in statistics.items()}


def _initialize_layers(config: GaitTrainingConfig) -> dict[str, Any]:
    rng = np.random.default_rng(FIRST_SEED)
    sizes = config.slice_units, config.band_units, config.body_units, config.dimension_count
    layers = {
        name: [
            (rng.normal(0, 0.7 / np.sqrt(shape[0]), shape), np.zeros(shape[1])) for shape in shapes
        ]
        for name, shapes in get_layer_shapes(*sizes).items()
    }
    return layers | {"drift": np.tile([[0.2], [0.5]], config.dimension_count)}


def _generate_batches(
    dataset: GaitDataset, weights: dict[str, Any], config: GaitTrainingConfig
) -> Iterator[Batch]:
    """Yield batches whose subjects share a condition and have similar statures."""
    rng, size = np.random.default_rng(FIRST_SEED), config.batch_subject_count
    statures = np.median(dataset.global_features[..., 0], axis=1)
    sample = np.concatenate(dataset.traits[:2000]).astype(np.float32)
    trait_mean, trait_scale = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    for slices, global_features, sides, traits in zip(*dataset[:4], strict=True):
        features = standardize_features(GaitFeatures(slices, global_features, sides), weights)
        slices[:], global_features[:] = features[:2]
        traits[:] = (traits - trait_mean) / trait_scale
    while True:
        index = rng.choice(dataset.conditions)
        members = np.flatnonzero(dataset.conditions == index)
        offsets = (statures[members] - statures[rng.choice(members)]) / config.batch_stature_sd_m
        subjects = members[np.argsort(offsets**2 / 2 - rng.gumbel(size=len(members)))[:size]]
        arrays = [np.concatenate(array[subjects]) for array in dataset[:4]]
        change = np.equal(CONDITIONS[index].change, (OTHER_WALK, OTHER_OUTFIT))
        yield Batch(*arrays, np.tile(change, (len(arrays[0]), 1)).astype(np.float32))  # type: ignore[arg-type, call-arg]


def main(config: GaitTrainingConfig = GaitTrainingConfig()) -> None:
    """Simulate the training set, train the network and overwrite the shipped weights."""
    starts = range(FIRST_SEED, FIRST_SEED + config.subject_count, SUBJECTS_PER_JOB)
    jobs = [range(start, start + SUBJECTS_PER_JOB) for start in starts]
    parts = run_all(simulate_dataset, jobs, description="Simulating walks")
    dataset = GaitDataset(*map(np.concatenate, zip(*parts, strict=True)))
    del parts
    save_weights(SHIPPED_WEIGHTS_PATH, train_gait_model(dataset, config))


if __name__ == "__main__":
    main()
