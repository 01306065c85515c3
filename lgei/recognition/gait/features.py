"""The features of a window of a track, in metres and seconds.

The body is cut into horizontal slices at fixed fractions of its stature. Each slice's section
statistics are summarised over the frames by their mean, their SD, their harmonics in the gait
phase and their covariance with the view angle. Position and absolute heading are not used.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lgei.core.arrays import BoolArray, ComplexArray, Float32Array, FloatArray
from lgei.core.track import Track, compute_gravity_rotation
from lgei.recognition.gait.sections import (
    SLICE_COUNT,
    STATISTIC_COUNT,
    STATISTICS,
    measure_outlines,
    measure_sections,
)

MIN_WALKING_SPEED_M_S = 0.4
MIN_STRIDE_LENGTH_M = 1.0
STANDING_WEIGHT, PARTIAL_WEIGHT = 0.2, 0.1  # An unoccluded walking frame has the weight 1.
STRIDE_FREQUENCIES_HZ = np.arange(0.6, 1.26, 0.015)


def _find_statistics(names: str) -> list[int]:
    return [STATISTICS.index(name) for name in names.split()]


# The statistics that vary with the stride, the step, the view angle and twice the view angle.
_HARMONIC_STATISTICS = (
    _find_statistics("x y u d xy ud left_arm_x right_arm_x sd_u width_u front back"),
    _find_statistics("x rms_x rms_u width_u front back"),
    _find_statistics("x y u d width_u"),
    _find_statistics("d rms_u width_u"),
)
_HARMONIC_INDICES = np.concatenate(
    [
        (2 * order + part) * STATISTIC_COUNT + np.array(indices)
        for order, indices in enumerate(_HARMONIC_STATISTICS)
        for part in (0, 1)
    ]
)
_SD_STATISTICS = _find_statistics("x y u d rms_x xy width_u front back left_arm_x right_arm_x")
COVERAGE_CHANNEL_COUNT = 11
"""A slice's first channels describe how it was sampled. Its shape follows, then its harmonics."""
SHAPE_CHANNEL_COUNT = STATISTIC_COUNT + len(_SD_STATISTICS)
CHANNEL_COUNT = COVERAGE_CHANNEL_COUNT + SHAPE_CHANNEL_COUNT + len(_HARMONIC_INDICES)
GLOBAL_FEATURE_COUNT = 29


class GaitFeatures(NamedTuple):
    """The features of N windows. All are 0 for a window without points.

    Attributes
    ----------
    slices : ndarray of shape (N, SLICE_COUNT, CHANNEL_COUNT)
        All channels are 0 for a slice that no beam crossed.
    global_features : ndarray of shape (N, GLOBAL_FEATURE_COUNT)
        Stature in metres first; then its bounds, cadence, speed and the viewing conditions.
    sides : ndarray of shape (N,)
        1 if the sensor saw mostly the walker's left. Otherwise -1, and the other fields describe
        the walker's mirror image, which halves the views that the network has to learn.
    """

    slices: Float32Array
    global_features: Float32Array
    sides: Float32Array


def find_walking_frames(track: Track) -> BoolArray:
    """Return a mask of the frames in which the person walks and is not occluded."""
    return (track.speed > MIN_WALKING_SPEED_M_S) & ~track.partial & (track.counts > 0)


def compute_walking_duration(track: Track) -> float:
    """Return the seconds of unoccluded walking, or 0 if the person moved less than a stride."""
    positions = track.feet[find_walking_frames(track)]
    if len(positions) == 0 or np.linalg.norm(np.ptp(positions, axis=0)) < MIN_STRIDE_LENGTH_M:
        return 0.0
    return len(positions) / track.rate_hz


def extract_features(windows: Sequence[Track]) -> GaitFeatures:
    """Measure the shape and the gait in each window.

    Parameters
    ----------
    windows : sequence of Track
        A few seconds each.

    Returns
    -------
    GaitFeatures
    """
    slices = np.zeros((len(windows), SLICE_COUNT, CHANNEL_COUNT), np.float32)
    global_features = np.zeros((len(windows), GLOBAL_FEATURE_COUNT), np.float32)
    sides = np.zeros(len(windows), np.float32)
    for index, window in enumerate(windows):
        outlines = measure_outlines(window.local, window.offsets)
        if outlines[0].any():
            slices[index], global_features[index], sides[index] = _measure_window(window, outlines)
    return GaitFeatures(slices, global_features, sides)


def _measure_window(window: Track, outlines: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    top, second, bottom, leg_spread, leg_cross = outlines
    is_walking = find_walking_frames(window)
    weights = np.where(is_walking, 1, np.where(window.partial, PARTIAL_WEIGHT, STANDING_WEIGHT))
    weights *= top > 0
    strict_weights = weights**2  # For the estimates that a stop or an occlusion would bias.
    east, north, up = compute_gravity_rotation(window.up) @ (window.origin - window.feet).T
    view_angles = np.arctan2(north, east) - window.heading
    side = 1.0 if weights @ np.sin(view_angles) > 0 else -1.0
    view_angles *= side
    views = np.exp(1j * view_angles)

    stature_m, stature_bounds = _estimate_stature(top, second, strict_weights)
    stride_hz, phases, periodicity = _estimate_gait_phase(
        window.times, side * leg_cross, leg_spread, strict_weights * (leg_spread > 0)
    )
    local = window.local * np.array([1, side, 1], np.float32)
    sections = measure_sections(local, window.offsets, view_angles, stature_m)
    harmonics = np.stack([phases, phases**2, views, views**2], axis=1).view(float)
    states = np.column_stack([window.speed, window.partial, harmonics[:, 4:]])
    slices = _summarize_sections(*sections, harmonics, states, weights)

    speeds = _compute_quantiles(window.speed, strict_weights, (0.2, 0.5, 0.8))
    fractions = weights / weights.sum()
    conditions = [
        np.log1p(is_walking.sum() / window.rate_hz),
        np.log1p(weights.sum()),
        np.log1p(fractions @ window.counts),
        fractions @ np.arctan2(up - stature_m / 2, np.hypot(east, north)),
        fractions[1:] @ abs(np.angle(views[1:] / views[:-1])) * window.rate_hz,
        *fractions @ harmonics[:, 4:],
        *_compute_quantiles(bottom, strict_weights, (0.02, 0.5)),
        fractions @ np.minimum(top - second, 0.7),
        fractions @ np.maximum(top - stature_m + 0.15, 0),
    ]
    gait = [stride_hz, *periodicity, *speeds, speeds[1] / stride_hz]
    return slices, np.array([stature_m, *stature_bounds, *gait, *conditions]), side


def _compute_quantiles(
    values: FloatArray, weights: FloatArray, fractions: Sequence[float]
) -> FloatArray:
    """Return weighted quantiles, without the per-call overhead of `np.quantile`."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return np.asarray(values[order[np.searchsorted(totals, np.multiply(fractions, totals[-1]))]])


def _estimate_stature(
    top: FloatArray, second: FloatArray, weights: FloatArray
) -> tuple[float, FloatArray]:
    """Place the crown between the highest beam that hit it and the lowest that passed over."""
    hits = _compute_quantiles(top, weights, (0.5, 0.8, 0.96, 0.999))
    misses = _compute_quantiles(2 * top - second, weights, (0.001, 0.04, 0.2, 0.5))
    stature_m = hits[2] + np.clip(misses[1] - hits[2], 0, 0.3) / 2
    return float(stature_m), np.clip(np.concatenate([hits, misses]) - stature_m, -0.5, 0.5)


def _estimate_gait_phase(
    times: FloatArray, leg_cross: FloatArray, leg_spread: FloatArray, weights: FloatArray
) -> tuple[float, ComplexArray, FloatArray]:
    """Return strides per second, each frame's phase, and the power of the stride and the step.

    `leg_cross` peaks once per stride, with the left foot ahead, and `leg_spread` twice. Both are
    demodulated over a few steps at a time, because a stop or a turn shifts the phase.
    """
    times, total = times - times[0], weights.sum() + 1e-9
    wide, narrow = (_build_smoother(times, weights, sd_s) for sd_s in (1.3, 0.55))
    signals = np.stack([leg_cross, leg_spread], axis=1)
    signals -= wide @ signals
    signals /= np.sqrt(weights @ signals**2 / total) + 1e-9
    carriers = np.exp(-2j * np.pi * np.outer(times, STRIDE_FREQUENCIES_HZ))
    demodulated = np.stack([signals[:, :1] * carriers, signals[:, 1:] * carriers**2])
    powers = weights @ abs((wide @ demodulated.view(float)).view(complex)) ** 2 / total
    spectrum = powers.sum(axis=0) + 1e-12
    peak = spectrum.argmax()
    stride_hz = np.average(STRIDE_FREQUENCIES_HZ, weights=(spectrum / spectrum[peak]) ** 30)

    stride, step = demodulated[:, :, peak] @ narrow.T
    shifts = np.exp(-2j * np.pi * np.arange(32) / 32)
    fits = (1.5 * stride[:, None] * shifts + step[:, None] * shifts**2).real
    phases = (shifts[fits.argmax(axis=1)] * carriers[:, peak]).conj()
    return float(stride_hz), phases, powers[:, peak]


def _build_smoother(times: FloatArray, weights: FloatArray, sd_s: float) -> FloatArray:
    """Return the T x T matrix of a weighted Gaussian filter."""
    smoother = np.exp(-0.5 * (np.subtract.outer(times, times) / sd_s) ** 2) * weights
    return np.asarray(smoother / (smoother.sum(axis=1, keepdims=True) + 1e-9))


def _summarize_sections(
    counts: FloatArray,
    level_offsets: FloatArray,
    statistics: Float32Array,
    harmonics: FloatArray,
    states: FloatArray,
    weights: FloatArray,
) -> FloatArray:
    """Pool each slice's sections over the frames into `CHANNEL_COUNT` channels."""
    fractions = weights * counts / np.sqrt(counts + 2)
    totals = fractions.sum(axis=1)
    fractions /= totals[:, None] + 1e-9
    density = counts @ weights / weights.sum()
    offset = (fractions * level_offsets).sum(axis=1)
    offset_sd = np.sqrt((fractions * (level_offsets - offset[:, None]) ** 2).sum(axis=1))
    coverage = [np.log1p(totals), np.log1p(density), density / (density.mean() + 1e-9)]

    rows = fractions[:, None].astype(np.float32)
    means = rows @ statistics
    residuals = statistics - means
    sds = np.sqrt(rows @ residuals[..., _SD_STATISTICS] ** 2)
    covariances = (rows * harmonics.T.astype(np.float32)) @ residuals
    selected = covariances.reshape(SLICE_COUNT, -1)[:, _HARMONIC_INDICES]
    return np.column_stack(
        [*coverage, offset, offset_sd, fractions @ states, means[:, 0], sds[:, 0], selected]
    )
