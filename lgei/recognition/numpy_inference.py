"""Layers and weight files of the shipped networks, which train in Keras and run in numpy.

Importing TensorFlow takes longer than the rest of a command, and these networks are a few matrix
products. Weight files hold plain arrays, so loading one runs no code.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"

type Layers = list[tuple[Float32Array, Float32Array]]
"""The kernel and bias of each layer. A ReLU follows every layer but the last."""


def export_layers(model: Any) -> Layers:
    """Return the weights of a Keras `Sequential` of `Dense` and `Conv1D(padding="same")` layers."""
    arrays = model.get_weights()
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def apply_layers(
    layers: Layers,
    inputs: NDArray[np.floating],
    dilations: Sequence[int] = (),
    ops: ModuleType = np,
) -> Float32Array:
    """Apply dense and one-dimensional convolutional layers in sequence.

    Parameters
    ----------
    layers : Layers
        A kernel of shape (inputs, outputs) is dense. One of shape (taps, inputs, outputs) is a
        convolution with zero padding.
    inputs : ndarray of shape (..., channels), or (..., steps, channels) for a convolution
        The first layer's input.
    dilations : sequence of int
        The dilation of each layer. The default is 1.
    ops : module
        `numpy`, or `keras.ops` to train Keras variables through the same code.

    Returns
    -------
    ndarray of shape (..., outputs)
    """
    values = ops.array(inputs, dtype="float32")
    for index, (kernel, bias) in enumerate(layers):
        if index:
            values = ops.maximum(values, 0)
        if kernel.ndim == 3:
            values = _gather_taps(
                values, kernel.shape[0], dilations[index] if dilations else 1, ops
            )
        rows = ops.reshape(values, (-1, values.shape[-1]))
        product = ops.matmul(rows, ops.reshape(kernel, (-1, bias.shape[0])))
        values = ops.reshape(product, (*values.shape[:-1], bias.shape[0])) + bias
    return values


def _gather_taps(values: Any, tap_count: int, dilation: int, ops: ModuleType) -> Any:
    """Concatenate each step with its neighbours, so that a convolution is one matrix product."""
    span, step_count = (tap_count - 1) * dilation, values.shape[-2]
    padded = ops.pad(values, [*[(0, 0)] * (values.ndim - 2), (span // 2, span - span // 2), (0, 0)])
    starts = range(0, span + 1, dilation)
    return ops.concatenate([padded[..., i : i + step_count, :] for i in starts], axis=-1)


def save_weights(path: Path, weights: Mapping[str, Layers | NDArray[np.floating]]) -> None:
    """Write an .npz file, with layers as float16 and other arrays as float32.

    Parameters
    ----------
    path : Path
        The file to write.
    weights : mapping of str to Layers or ndarray
        A name must not contain a full stop.
    """
    arrays: dict[str, Any] = {}
    for name, value in weights.items():
        if isinstance(value, list):
            for index, (kernel, bias) in enumerate(value):
                arrays[f"{name}.{index}.kernel"] = kernel.astype(np.float16)
                arrays[f"{name}.{index}.bias"] = bias.astype(np.float16)
        else:
            arrays[name] = np.asarray(value, np.float32)
    np.savez_compressed(path, **arrays)


@cache
def load_weights(name: str, directory: Path = WEIGHTS_DIRECTORY) -> dict[str, Any]:
    """Read a file that `save_weights` wrote.

    Parameters
    ----------
    name : str
        The file's name without ".npz".
    directory : Path
        The default holds the shipped weights.

    Returns
    -------
    dict of str to Layers or ndarray
        All arrays are float32. The result is cached, and must not be modified.
    """
    return read_weights(directory / f"{name}.npz")


def read_weights(path: Path) -> dict[str, Any]:
    """Return what `load_weights` does for the file `path`, without caching it."""
    weights: dict[str, Any] = {}
    with np.load(path, allow_pickle=False) as file:
        for key in file.files:
            array = file[key].astype(np.float32)
            if key.endswith(".kernel"):
                bias = file[key.removesuffix("kernel") + "bias"].astype(np.float32)
                weights.setdefault(key.split(".")[0], []).append((array, bias))
            elif not key.endswith(".bias"):
                weights[key] = array
    return weights
