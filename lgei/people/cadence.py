"""Estimate cadence from the legs, and check an assumed frame rate against it."""

from typing import NamedTuple

import numpy as np

from lgei.core.errors import FileError
from lgei.core.recording import Recording
from lgei.core.track import Track
from lgei.core.windows import compute_window_slices
from lgei.people.config import CadenceConfig

_STEP_LENGTHS_M = 1 / np.linspace(1 / 1.1, 1 / 0.36, 120)
_LEG_HEIGHT_M = 0.6
_MIN_SPEED_M_S = 0.2  # Low enough for a walk whose frame rate is understated three times.
_SEGMENT_M, _MIN_SEGMENT_M = 4.0, 1.8  # Distance walked per periodogram.
_MAX_CHECKED_FRAME_COUNT = 600  # Per track.
_MAX_CHECKED_TRACK_COUNT = 20


class Cadence(NamedTuple):
    """Steps per second and the length of one step, which is half a stride. NaN if unknown."""

    steps_per_s: float
    step_length_m: float


def estimate_cadence(track: Track) -> Cadence:
    """Find the period, in distance walked, of the legs' spread along the heading.

    The step length does not depend on the frame rate; the cadence is the speed divided by it.

    Returns
    -------
    Cadence
        NaN unless the legs are visible and periodic over at least 1.8 m of walking.
    """
    is_leg = track.local[:, 2] < _LEG_HEIGHT_M
    frames, forward = np.repeat(np.arange(len(track)), track.counts)[is_leg], track.local[is_leg, 0]
    counts = np.bincount(frames, minlength=len(track))
    mean, mean_square = (
        np.bincount(frames, forward**power, len(track)) / counts.clip(1) for power in (1, 2)
    )
    spread = np.sqrt((mean_square - mean**2).clip(0))
    distances = np.r_[0, np.linalg.norm(np.diff(track.feet, axis=0), axis=1).cumsum()]
    is_walking = track.speed > _MIN_SPEED_M_S

    periodograms, weights, speeds = [], [], []
    for start, stop in np.flatnonzero(np.diff(is_walking, prepend=0, append=0)).reshape(-1, 2):
        bout = start + np.flatnonzero(((counts >= 3) & ~track.partial)[start:stop])
        segment_count = max(1, round((distances[stop - 1] - distances[start]) / _SEGMENT_M))
        for span in compute_window_slices(len(bout), window_count=segment_count):
            segment = bout[span]
            if len(segment) < 12 or np.ptp(distances[segment]) < _MIN_SEGMENT_M:
                continue
            signal = spread[segment] - spread[segment].mean()
            phases = (
                2 * np.pi * (distances[segment] - distances[segment[0]]) / _STEP_LENGTHS_M[:, None]
            )
            basis = np.cos(phases, dtype=np.float32) + 1j * np.sin(phases, dtype=np.float32)
            power = 2 * np.abs(basis @ signal) ** 2 / (len(signal) * (signal @ signal) + 1e-12)
            speeds.append(np.median(track.speed[segment]))
            is_resolved = 2 * speeds[-1] / track.rate_hz < _STEP_LENGTHS_M
            periodograms.append(power * is_resolved)
            weights.append(len(segment))
    if periodograms:
        power = np.average(periodograms, axis=0, weights=weights)
        peak = power.argmax()
        # Noise explains 2 / N of a segment's variance on average, and rarely over five times that.
        min_power = max(0.25, 11 / np.sqrt(np.mean(weights) * sum(weights)))
        if power[peak] >= min_power and 0 < peak < len(power) - 1:
            step_length_m = float(_STEP_LENGTHS_M[peak])
            return Cadence(np.average(speeds, weights=weights) / step_length_m, step_length_m)
    return Cadence(np.nan, np.nan)


def validate_assumed_rate(tracks: list[Track], recording: Recording, config: CadenceConfig) -> None:
    """Raise `FileError` if the frame rate is assumed, and most walkers' cadence contradicts it."""
    if not recording.rate_is_assumed:
        return
    longest = sorted(tracks, key=len, reverse=True)[:_MAX_CHECKED_TRACK_COUNT]
    estimates = np.reshape(
        [estimate_cadence(track[:_MAX_CHECKED_FRAME_COUNT]) for track in longest], (-1, 2)
    )
    is_known = np.isfinite(estimates[:, 0])
    cadences, step_lengths = estimates[is_known].T
    if not len(cadences):
        return
    cadence, walk_ratio = np.median(cadences), np.median(step_lengths / cadences)
    min_cadence, max_cadence = config.cadence_range_hz
    min_ratio, max_ratio = config.walk_ratio_range_m_s
    # The speed guards against a harmonic or a subharmonic of the step frequency.
    speed, (min_speed, max_speed) = np.median(step_lengths * cadences), config.speed_range_m_s
    is_too_slow = cadence < min_cadence and walk_ratio > max_ratio and speed < min_speed
    is_too_fast = cadence > max_cadence and walk_ratio < min_ratio and speed > max_speed
    frame_count = is_known @ [len(track) for track in longest]
    if is_too_slow or (is_too_fast and frame_count >= config.min_running_frame_count):
        likely_rate_hz = recording.rate_hz * config.typical_cadence_hz / cadence
        raise FileError(
            recording.name,
            f"the files have no timestamps, and at the assumed {recording.rate_hz:g} Hz people "
            f"take {cadence:.1f} steps per second, which suggests a frame rate near "
            f"{likely_rate_hz:.0f} Hz; give the true rate with --rate",
        )
