"""Map tracks to Gaussian embeddings, with the shipped weights or those from `lgei train`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array
from lgei.core.errors import FileError
from lgei.core.track import Track
from lgei.core.windows import compute_window_slices
from lgei.io.read_errors import wrap_parse_errors
from lgei.recognition.gait.features import (
    COVERAGE_CHANNEL_COUNT,
    MIN_WALKING_SPEED_M_S,
    SHAPE_CHANNEL_COUNT,
    compute_walking_duration,
    extract_features,
)
from lgei.recognition.gait.intensity import FEATURE_COUNT, extract_intensity_features
from lgei.recognition.gait.network import BANDS, apply_network, standardize_features
from lgei.recognition.numpy_inference import WEIGHTS_DIRECTORY, read_weights

SHIPPED_WEIGHTS_PATH = WEIGHTS_DIRECTORY / "identity.npz"
WEIGHTS_FORMAT = 1  # Changes with the features or the network.
MAX_WEIGHTS_SIZE_BYTES = 50_000_000
MIN_STOP_S, MIN_WALK_S = 1.5, 2.0
WINDOW_S = 6.0
UNOBSERVED_VARIANCE = 1e6
SHARED_VARIANCE_FRACTION = 0.2  # Of a window's error: the part that its whole track has too.
PROJECTION_NAMES = ("geometry", "intensity")


class Embeddings(NamedTuple):
    """N embeddings. In each dimension, subjects have a variance of 1.

    Attributes
    ----------
    mean : ndarray of shape (N, D)
    variance : ndarray of shape (N, D)
        The variance of the error in `mean`. It is large for a distant, short or occluded walk.
    """

    mean: NDArray[np.floating]
    variance: NDArray[np.floating]


class WindowDescription(NamedTuple):
    """All that the model computes of N windows before a projection from `lgei train`.

    Attributes
    ----------
    embeddings : Embeddings
        The network's output.
    geometry : ndarray of shape (N, K)
        The network's output, its pooled hidden layer and generic shape moments of each band.
    intensity : ndarray of shape (N, L)
        Reflectance features and the viewing conditions; NaN where a window has no intensity.
    uncertainty : ndarray of shape (N,)
        The geometric mean of the network's variances; infinite for a window without points.
    """

    embeddings: Embeddings
    geometry: Float32Array
    intensity: Float32Array
    uncertainty: Float32Array


@dataclass(frozen=True, eq=False)
class IdentityModel:
    """A set of weights that maps tracks to `Embeddings`.

    Attributes
    ----------
    weights : dict
        As `numpy_inference.read_weights` returns them.
    weights_hash : str
        Embeddings are comparable only if this is equal.
    """

    weights: dict[str, Any]
    weights_hash: str = ""

    @property
    def drift_variance(self) -> Float32Array:
        """What another walk, and another outfit, add to a difference's variance, as (2, D)."""
        return np.asarray(self.weights["drift"])

    @property
    def threshold(self) -> float:
        """The log10 of the odds above which a probe is given a name."""
        return float(self.weights["threshold"])

    @cached_property
    def _projection_names(self) -> list[str]:
        return [name for name in PROJECTION_NAMES if f"{name}_projection" in self.weights]

    @property
    def blocks(self) -> list[slice]:
        """The groups of dimensions that are scored separately, since a track may lack one."""
        ends = np.cumsum([len(self.weights[f"{name}_variance"]) for name in self._projection_names])
        return [slice(*span) for span in pairwise([0, *ends.tolist()])] or [slice(None)]

    def embed_tracks(self, tracks: Sequence[Track]) -> Embeddings:
        """Return one embedding for each track, pooled over the windows of its `select_walks`."""
        empty = Embeddings(self.drift_variance[:0], self.drift_variance[:0])
        windows = (stack_embeddings([*map(self.embed_windows, select_walks(t))]) for t in tracks)
        return stack_embeddings([empty, *map(pool_windows, windows)])

    def embed_windows(self, track: Track) -> Embeddings:
        """Return an embedding for each window of `split_track`."""
        return self.project_windows(self.describe_windows(split_track(track)))

    def describe_windows(self, windows: Sequence[Track]) -> WindowDescription:
        """Extract the features of `windows`, and run the network."""
        raw = extract_features(windows)
        features = standardize_features(raw, self.weights)
        mean, variance, pooled = apply_network(self.weights, features)
        is_empty = raw.sides == 0
        variance[is_empty] = UNOBSERVED_VARIANCE
        shapes = features.slices[..., COVERAGE_CHANNEL_COUNT:][..., :SHAPE_CHANNEL_COUNT]
        moments = BANDS @ shapes / (BANDS @ (raw.slices[..., :1] > 0) + 0.3)
        geometry = np.hstack([mean / (1 + variance), pooled, moments.reshape(len(windows), -1)])
        reflectance = np.full((len(windows), FEATURE_COUNT), np.nan, np.float32)
        if (quantiles := self.weights.get("intensity_quantiles")) is not None:
            for row, window, stature_m in zip(
                reflectance, windows, raw.global_features[:, 0], strict=True
            ):
                row[:] = extract_intensity_features(window, stature_m, quantiles)
        return WindowDescription(
            Embeddings(mean, variance),
            geometry.astype(np.float32),
            np.hstack([reflectance, features.global_features]),
            np.where(is_empty, np.inf, np.exp(np.log(variance).mean(axis=1))),
        )

    def project_windows(self, description: WindowDescription) -> Embeddings:
        """Apply the projections that `lgei train` added, if there are any."""
        if not self._projection_names:
            return description.embeddings
        means, variances = [], []
        for name in self._projection_names:
            inputs = standardize_inputs(
                getattr(description, name), self.weights[f"{name}_statistics"]
            )
            mean = inputs @ self.weights[f"{name}_projection"]
            variance = np.outer(description.uncertainty, self.weights[f"{name}_variance"])
            means.append(np.nan_to_num(mean))
            variances.append(
                np.where(np.isnan(mean), np.inf, variance).clip(max=UNOBSERVED_VARIANCE)
            )
        return Embeddings(np.hstack(means), np.hstack(variances))


def load_identity_model(weights: str | PathLike[str] | None = None) -> IdentityModel:
    """Read an identity model.

    Parameters
    ----------
    weights : path-like, optional
        A file from `lgei train`. The default is the shipped model.

    Returns
    -------
    IdentityModel

    Raises
    ------
    FileError
        If the file is missing, damaged or not an identity model of this release.
    """
    path = SHIPPED_WEIGHTS_PATH if weights is None else Path(weights)
    if not path.is_file():
        raise FileError(path, "there is no such weights file; `lgei train` writes one")
    if path.stat().st_size > MAX_WEIGHTS_SIZE_BYTES:
        raise FileError(
            path, f"is larger than {MAX_WEIGHTS_SIZE_BYTES:,} bytes, so it is not an identity model"
        )
    with wrap_parse_errors(path, "weights from `lgei train`"):
        return _load_model(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load_model(path: Path, modification_time_ns: int) -> IdentityModel:
    weights = read_weights(path)
    if weights.get("format") != WEIGHTS_FORMAT:
        reason = f"is not an identity model of format {WEIGHTS_FORMAT}; run `lgei train` again"
        raise FileError(path, reason)
    model = IdentityModel(weights, hashlib.sha256(path.read_bytes()).hexdigest())
    # Embedding a point checks that every array is present, finite and of the right shape.
    zero, index = np.zeros(1), np.arange(2)
    point = Track(
        0,
        index[:1],
        zero,
        np.ones((1, 3)),
        zero,
        zero,
        zero > 0,
        np.array([[1, 1, 2]], np.float32),
        index,
    )
    checked = np.vstack([*model.embed_windows(point), model.drift_variance + model.threshold])
    if not np.isfinite(checked).all():
        raise FileError(path, "holds values that are not finite; run `lgei train` again")
    return model


def compute_embeddings(
    tracks: Sequence[Track], weights: str | PathLike[str] | None = None
) -> Float32Array:
    """Describe the body and gait in each track as a vector.

    Parameters
    ----------
    tracks : sequence of Track
        N tracks of any length.
    weights : path-like, optional
        A file from `lgei train`. The default is the shipped model.

    Returns
    -------
    ndarray of shape (N, D)
        Compare rows by cosine similarity, and only if the same weights made them. Each dimension
        is shrunk towards 0 by its uncertainty, so a track without points gives almost 0.
    """
    model = load_identity_model(weights)
    mean, variance = model.embed_tracks(tracks)
    return np.asarray(mean / (1 + variance + model.drift_variance[0] / 2), np.float32)


def standardize_inputs(inputs: Float32Array, statistics: Float32Array) -> Float32Array:
    """Scale the (N, K) input of a projection by `statistics`, its (2, K) means and SDs."""
    return np.asarray(((inputs - statistics[0]) / statistics[1]).clip(-4, 4))


def select_walks(track: Track) -> list[Track]:
    """Return the walks between the stops of a track that is longer than one window.

    People gesture while they stand, and the network would take that pose for their body's shape.
    A track with no walk of `MIN_WALK_S` is returned whole.
    """
    if track.seconds <= WINDOW_S:
        return [track]
    moving = np.flatnonzero(track.speed > MIN_WALKING_SPEED_M_S)
    bouts = np.split(moving, np.flatnonzero(np.diff(track.times[moving]) > MIN_STOP_S) + 1)
    walks = [track[bout[0] : bout[-1] + 1] for bout in bouts if len(bout)]
    return [walk for walk in walks if compute_walking_duration(walk) >= MIN_WALK_S] or [track]


def split_track(track: Track) -> list[Track]:
    """Split `track` into equal windows, no longer than those that the network was trained on."""
    window_count = max(1, int(np.ceil(len(track) / track.rate_hz / WINDOW_S - 0.1)))
    return [track[span] for span in compute_window_slices(len(track), window_count=window_count)]


def pool_embeddings(embeddings: Embeddings, redundancy: float = 1.0) -> Embeddings:
    """Combine (N, D) embeddings of one subject into (D,); `redundancy` rows share each error."""
    precisions = 1 / embeddings.variance
    total = precisions.sum(axis=0)
    return Embeddings((precisions * embeddings.mean).sum(axis=0) / total, redundancy / total)


def pool_windows(windows: Embeddings) -> Embeddings:
    """Combine the (N, D) embeddings of one track's windows into (D,)."""
    observed_count = np.maximum((windows.variance < UNOBSERVED_VARIANCE).sum(axis=0), 1)
    return pool_embeddings(windows, 1 + SHARED_VARIANCE_FRACTION * (observed_count - 1))


def stack_embeddings(rows: Sequence[Embeddings]) -> Embeddings:
    """Concatenate one or more embeddings of shape (D,) or (N, D)."""
    return Embeddings(*map(np.vstack, zip(*rows, strict=True)))
