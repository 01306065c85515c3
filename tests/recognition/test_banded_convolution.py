import numpy as np
import pytest


@pytest.mark.parametrize(("shape", "kernel_size"), [((20, 15, 1), 3), ((9, 7, 5), (7, 4))])
def test_output_equals_keras_convolution(shape, kernel_size):
    from lgei.recognition.banded_convolution import BandedConv2D, keras

    images = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
    reference, banded = keras.layers.Conv2D(4, kernel_size), BandedConv2D(4, kernel_size)
    expected = reference(images)
    banded.build(images.shape)
    banded.set_weights(reference.get_weights())
    assert np.allclose(banded(images), expected, atol=1e-5)
