"""A Keras convolution layer for very small images. Importing this module imports Keras."""

from typing import Any

import numpy as np

from lgei.recognition.keras_training import import_keras

keras = import_keras()


class BandedConv2D(keras.layers.Conv2D):  # type: ignore[name-defined]
    """`Conv2D` with stride 1 and no padding, as one product with a banded matrix.

    TensorFlow's CPU convolution is inefficient with as few channels as the paper's CNNs have.
    """

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        """Convolve `inputs` (N, H, W, C) with `kernel` (height, width, C, filters)."""
        ops, (_, height, width, _) = keras.ops, inputs.shape
        kernel_height, kernel_width, channel_count, filter_count = kernel.shape
        row_count, column_count = height - kernel_height + 1, width - kernel_width + 1
        strip_size = kernel_height * width * channel_count
        # Each output row is a linear function of a strip of `kernel_height` input rows.
        rows = (np.arange(row_count)[:, None] + np.arange(kernel_height)).ravel()
        strips = ops.reshape(ops.take(inputs, rows, axis=1), (-1, strip_size))
        shifts = np.stack([np.eye(width, column_count, -j, "float32") for j in range(kernel_width)])
        matrix = ops.reshape(ops.einsum("ijcf,jwo->iwcof", kernel, shifts), (strip_size, -1))
        return ops.reshape(ops.matmul(strips, matrix), (-1, row_count, column_count, filter_count))
