"""The paper's activity classifier (section 5, and the second row of Fig. 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array
from lgei.recognition.activity.labels import GESTURES
from lgei.recognition.keras_training import (
    OptimizerConfig,
    encode_signed_targets,
    fit_network,
    import_keras,
)

FEATURE_MAP_COUNT, KERNEL_SIZE, HIDDEN_UNIT_COUNT = 5, 7, 20  # Fig. 4.
THRESHOLD_CANDIDATES = np.linspace(0.95, -0.95, 39)  # Descending, so a tie selects the strictest.
TRAINING = OptimizerConfig(steps=800, weight_decay=1.0)  # Selected on seeds that are not scored.


@dataclass
class ActivityCNNs:
    """Ten one-versus-rest CNNs: one per gesture on the ADM, and one per gesture on the AXOR.

    Attributes
    ----------
    training : OptimizerConfig
        How each network is trained.
    seed : int
        Determines the initial weights and the order of the samples.
    gestures : tuple of str
        The classes that get a network. Any other label is a negative for all of them.
    balanced : bool
        Give each network's positives and negatives equal total weight in the loss.
    threshold : float
        The score above which a gesture is accepted.
    """

    training: OptimizerConfig = TRAINING
    seed: int = 0
    gestures: tuple[str, ...] = GESTURES
    balanced: bool = True
    threshold: float = 0.0

    def fit(self, images: NDArray[np.floating], activities: Sequence[str]) -> Self:
        """Train on `images` (N, 2, 20, 15), with the ADM first, and their N `activities`."""
        self.mean_ = images.mean(axis=0)
        self.scale_ = (images - self.mean_).std(axis=(0, 2, 3), keepdims=True) + 1e-6
        targets = encode_signed_targets(activities, self.gestures)
        is_positive = targets > 0
        fractions = np.where(is_positive, is_positive.mean(axis=0), 1 - is_positive.mean(axis=0))
        weights = 0.5 / fractions if self.balanced else None
        self.networks_ = [
            fit_network(build_one_vs_rest_cnns, inputs, targets, self.training, self.seed, weights)
            for inputs in self._preprocess(images)
        ]
        return self

    def decision_function(self, images: NDArray[np.floating]) -> Float32Array:
        """Return scores (N, gestures) in [-1, 1]: the mean of each gesture's two outputs."""
        pairs = zip(self.networks_, self._preprocess(images), strict=True)
        return np.mean([network.predict(inputs) for network, inputs in pairs], axis=0)

    def predict(self, images: NDArray[np.floating]) -> NDArray[np.str_]:
        """Return the gesture (N,) with the highest score if that exceeds `threshold`, or "walk"."""
        scores = self.decision_function(images)
        top_gestures = np.array(self.gestures)[scores.argmax(axis=1)]
        return np.where(scores.max(axis=1) > self.threshold, top_gestures, "walk")

    def select_threshold(self, images: NDArray[np.floating], activities: Sequence[str]) -> None:
        """Set `threshold` to maximise the mean recall on validation `images` and `activities`.

        All labels outside `gestures`, such as "walk" and "stand", form one class in which each
        label has equal weight.
        """
        scores, labels = self.decision_function(images), np.asarray(activities)
        is_accepted = scores.max(axis=1) > THRESHOLD_CANDIDATES[:, None]
        is_top_match = np.array(self.gestures)[scores.argmax(axis=1)] == labels
        recall_sum, negative_recalls = np.zeros(len(THRESHOLD_CANDIDATES)), []
        for label in np.unique(labels):
            if label in self.gestures:
                recall_sum += (is_accepted & is_top_match)[:, labels == label].mean(axis=1)
            else:
                negative_recalls.append(1 - is_accepted[:, labels == label].mean(axis=1))
        recall_sum += np.mean(negative_recalls, axis=0) if negative_recalls else 0
        self.threshold = float(THRESHOLD_CANDIDATES[recall_sum.argmax()])

    def _preprocess(self, images: NDArray[np.floating]) -> NDArray[np.floating]:
        return ((images - self.mean_) / (2 * self.scale_)).swapaxes(0, 1)[..., None]


def build_one_vs_rest_cnns(input_shape: tuple[int, ...], network_count: int) -> Any:
    """Build `network_count` CNNs as one Keras model. They share no weights."""
    from lgei.recognition.banded_convolution import BandedConv2D

    keras = import_keras()
    layers, hidden_shape = keras.layers, (network_count, HIDDEN_UNIT_COUNT)
    return keras.Sequential(
        [
            keras.Input(input_shape),
            BandedConv2D(network_count * FEATURE_MAP_COUNT, KERNEL_SIZE, activation="tanh"),
            layers.MaxPooling2D(2, padding="same"),
            layers.Reshape((-1, network_count, FEATURE_MAP_COUNT)),
            layers.Permute((2, 1, 3)),
            layers.Reshape((network_count, -1)),
            layers.EinsumDense("bnp,nph->bnh", hidden_shape, "tanh", bias_axes="nh"),
            layers.EinsumDense("bnh,nh->bn", (network_count,), "tanh", bias_axes="n"),
        ]
    )
