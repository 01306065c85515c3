"""The paper's gait classifier: a committee of a CNN and an MLP on a 20 x 15 LGEI (section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lgei.core.arrays import Float32Array
from lgei.core.errors import LgeiError
from lgei.core.track import Track
from lgei.images.lgei import NETWORK_INPUT_SHAPE, compute_lgeis
from lgei.images.silhouettes import PAPER_CONFIG, SilhouetteConfig
from lgei.recognition.keras_training import (
    OptimizerConfig,
    encode_signed_targets,
    fit_network,
    import_keras,
)

TRAINING = OptimizerConfig(steps=200)  # Selected on seeds 1000 to 1002, as was `component_count`.


def build_gait_cnn(input_shape: tuple[int, ...], subject_count: int) -> Any:
    """Build the Keras model of Fig. 4, with one tanh output per subject."""
    from lgei.recognition.banded_convolution import BandedConv2D

    keras = import_keras()
    return keras.Sequential(
        [
            keras.Input(input_shape),
            BandedConv2D(5, 3, activation="tanh"),
            keras.layers.MaxPooling2D(2, padding="same"),
            BandedConv2D(9, 7, activation="tanh"),
            keras.layers.Flatten(),
            keras.layers.Dense(98, activation="tanh"),
            keras.layers.Dense(subject_count, activation="tanh"),
        ]
    )


def build_gait_mlp(input_shape: tuple[int, ...], subject_count: int) -> Any:
    """Build the Keras MLP. The paper does not give the size of its hidden layer."""
    keras = import_keras()
    layers = [keras.layers.Dense(width, activation="tanh") for width in (32, subject_count)]
    return keras.Sequential([keras.Input(input_shape), *layers])


@dataclass(eq=False)
class Committee:
    """Identifies the subjects on whose windows it was trained, with scikit-learn's interface.

    Attributes
    ----------
    config : SilhouetteConfig
        How the LGEIs are computed.
    training : OptimizerConfig
        How each network is trained.
    component_count : int
        The principal components kept before the discriminant analysis that feeds the MLP.
    members : tuple of {"cnn", "mlp"}
        The networks that vote.
    seed : int
        Determines the initial weights and the order of the samples.
    """

    config: SilhouetteConfig = PAPER_CONFIG
    training: OptimizerConfig = TRAINING
    component_count: int = 40
    members: tuple[str, ...] = ("cnn", "mlp")
    seed: int = 0

    def fit(self, windows: Sequence[Track], labels: Sequence[str]) -> Self:
        """Train on N gallery `windows` and their N subject `labels`. Blank LGEIs are skipped."""
        return self.fit_images(self.compute_images(windows), labels)

    def decision_function(self, windows: Sequence[Track]) -> Float32Array:
        """Return scores (N, subjects) in [-1, 1]: the maximum of the members' outputs."""
        return self.score_images(self.compute_images(windows))

    def predict(self, windows: Sequence[Track]) -> NDArray[np.str_]:
        """Return the subject (N,) with the highest score if that is above 0, and otherwise ""."""
        return self.predict_images(self.compute_images(windows))

    def compute_images(self, windows: Sequence[Track]) -> Float32Array:
        """Return the downscaled LGEIs (N, 20, 15) of `windows`."""
        return compute_lgeis(windows, self.config, NETWORK_INPUT_SHAPE)

    def fit_images(self, images: Float32Array, labels: Sequence[str]) -> Self:
        """Train on `images` (N, 20, 15) and their N subject `labels`."""
        is_usable = images.any(axis=(1, 2))
        images, subjects = images[is_usable], np.asarray(labels)[is_usable]
        self.classes_ = np.unique(subjects)
        if not 2 <= len(self.classes_) < len(images):
            raise LgeiError(
                "the committee needs several windows each of two or more people; "
                f"it has {len(images)} usable windows of {len(self.classes_)}"
            )

        self.mean_, self.scale_ = images.mean(axis=0), images.std(axis=0).max()
        self.reduction_ = make_pipeline(
            PCA(min(self.component_count, len(images) - len(self.classes_)), svd_solver="full"),
            LinearDiscriminantAnalysis(),
            StandardScaler(),
        ).fit(images.reshape(len(images), -1), subjects)

        inputs, targets = self._preprocess(images), encode_signed_targets(subjects, self.classes_)
        builders = {"cnn": build_gait_cnn, "mlp": build_gait_mlp}
        self.networks_ = {
            member: fit_network(builders[member], inputs[member], targets, self.training, self.seed)
            for member in self.members
        }
        return self

    def score_images(self, images: Float32Array) -> Float32Array:
        """Return the scores (N, subjects) of `images` (N, 20, 15). A blank image scores -1."""
        if not len(images):
            return np.empty((0, len(self.classes_)), np.float32)
        inputs = self._preprocess(images)
        outputs = [network.predict(inputs[member]) for member, network in self.networks_.items()]
        scores = np.max(outputs, axis=0)
        scores[~images.any(axis=(1, 2))] = -1
        return scores

    def predict_images(self, images: Float32Array) -> NDArray[np.str_]:
        """Return `predict` of the windows whose LGEIs are `images` (N, 20, 15)."""
        scores = self.score_images(images)
        return np.where(scores.max(axis=1) > 0, self.classes_[scores.argmax(axis=1)], "")

    def _preprocess(self, images: Float32Array) -> dict[str, NDArray[np.floating]]:
        return {
            "cnn": ((images - self.mean_) / self.scale_)[..., None],
            "mlp": self.reduction_.transform(images.reshape(len(images), -1)),
        }
