import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lgei.recognition.keras_training import (
    OptimizerConfig,
    encode_signed_targets,
    fit_network,
    import_keras,
)

CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]], float)
XOR = encode_signed_targets(["same", "other", "other", "same"], ["other", "same"])


def build_mlp(shape, outputs):
    keras = import_keras()
    layers = [keras.layers.Dense(width, activation="tanh") for width in (8, outputs)]
    return keras.Sequential([keras.Input(shape), *layers])


def test_networks_of_one_architecture_keep_their_own_weights():
    first = fit_network(build_mlp, CORNERS, XOR)
    second = fit_network(build_mlp, CORNERS, -XOR)
    assert np.allclose(pickle.loads(pickle.dumps(first)).predict(CORNERS), XOR, atol=0.1)
    assert np.allclose(second.predict(CORNERS), -XOR, atol=0.1)


def test_a_fit_depends_on_its_seed_and_not_on_earlier_fits():
    first, other, again = (
        fit_network(build_mlp, CORNERS, XOR, OptimizerConfig(steps=20), seed) for seed in (1, 2, 1)
    )
    assert np.array_equal(first.losses, again.losses)
    assert not np.array_equal(first.losses, other.losses)


def test_concurrent_fits_equal_sequential_fits():
    def fit_losses(seed):
        return fit_network(build_mlp, CORNERS, XOR, seed=seed).losses

    expected = list(map(fit_losses, range(4)))
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(fit_losses, range(4))), expected)


def test_training_loop_equals_keras_adam():
    keras = import_keras()
    config = OptimizerConfig(steps=5, batch_size=4, weight_decay=0.5)
    model = build_mlp((2,), 2)
    model.set_weights(fit_network(build_mlp, CORNERS, XOR, OptimizerConfig(1, 4, 0)).weights)
    schedule = keras.optimizers.schedules.PolynomialDecay(config.learning_rate, config.steps, 0)
    model.compile(keras.optimizers.Adam(schedule, weight_decay=config.weight_decay), "mse")
    for _ in range(config.steps):
        model.train_on_batch(CORNERS, XOR)
    trained = fit_network(build_mlp, CORNERS, XOR, config)
    assert np.allclose(trained.predict(CORNERS), model(CORNERS), atol=1e-5)


def test_importing_keras_leaves_the_environment_unchanged(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    before = dict(os.environ)
    assert import_keras.__wrapped__().backend.backend() == "tensorflow"
    assert dict(os.environ) == before
