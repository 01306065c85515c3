import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from lgei.recognition.keras_training import import_keras
from lgei.recognition.numpy_inference import apply_layers, export_layers, load_weights, save_weights


def test_saved_layers_give_the_same_outputs_as_keras(tmp_path):
    keras = import_keras()
    keras.utils.set_random_seed(0)
    hidden = {"padding": "same", "activation": "relu", "bias_initializer": "random_normal"}
    model = keras.Sequential(
        [
            keras.Input((11, 4)),
            keras.layers.Conv1D(6, 4, **hidden),
            keras.layers.Conv1D(5, 3, dilation_rate=2, **hidden),
            keras.layers.Dense(2),
        ]
    )
    x = np.random.default_rng(0).normal(size=(3, 11, 4)).astype(np.float32)
    save_weights(tmp_path / "toy.npz", {"net": export_layers(model), "scale": x[0]})
    weights = load_weights("toy", tmp_path)
    assert_allclose(apply_layers(weights["net"], x, dilations=(1, 2, 1)), model(x), atol=3e-3)
    assert_array_equal(weights["scale"], x[0])
