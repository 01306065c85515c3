"""Reflectance features, which `lgei train --intensity` adds for same-day recognition."""

import numpy as np

from lgei.core.arrays import Float32Array
from lgei.core.track import Track

BAND_COUNT = 14
HARMONIC_COUNT = 5
QUANTILES = np.linspace(0, 1, 33)
FEATURE_COUNT = BAND_COUNT * HARMONIC_COUNT


def has_intensity(track: Track) -> bool:
    """Return whether the track's points have intensities that are not all equal."""
    values = track.intensity
    return values is not None and len(values) > 0 and bool(np.ptp(values) > 0)


def extract_intensity_features(
    window: Track, stature_m: float, quantiles: Float32Array
) -> Float32Array:
    """Describe the distribution of intensity in each height band by its cosine series.

    Parameters
    ----------
    window : Track
    stature_m : float
    quantiles : ndarray of shape (len(QUANTILES),)
        The training set's intensities at `QUANTILES`. Ranks make any sensor's scale usable.

    Returns
    -------
    ndarray of shape (FEATURE_COUNT,)
        NaN if `has_intensity` is false.
    """
    if window.intensity is None or not has_intensity(window) or stature_m <= 0:
        return np.full(FEATURE_COUNT, np.nan, np.float32)
    ranks = np.interp(window.intensity, quantiles, QUANTILES).astype(np.float32)
    levels = window.local[:, 2] / np.float32(stature_m) * (BAND_COUNT - 1)
    weights = np.maximum(1 - abs(levels - np.arange(BAND_COUNT, dtype=np.float32)[:, None]), 0)
    cosines = np.cos(np.pi * ranks[:, None] * np.arange(1, HARMONIC_COUNT + 1, dtype=np.float32))
    # A band with few points is shrunk towards the uniform distribution, whose series is 0.
    return np.ravel(weights @ cosines / (weights.sum(axis=1, keepdims=True) + 3))
