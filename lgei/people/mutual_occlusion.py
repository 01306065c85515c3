"""Interpolate chains of clusters over all frames, and find where people occlude each other."""

from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.people.config import TrackerConfig
from lgei.people.detection_table import DetectionIndices, Detections
from lgei.people.trajectory import smooth_series


@dataclass(frozen=True)
class InterpolatedChain:
    """One person's positions over T consecutive frames.

    Attributes
    ----------
    frames : ndarray of shape (T,)
    xy : ndarray of shape (T, 2)
        Leveled and smoothed, in metres.
    is_occluded : ndarray of shape (T,)
        Whether another person is in contact or on the line of sight.
    """

    frames: IntArray
    xy: FloatArray
    is_occluded: BoolArray


def interpolate_chains(
    chains: list[DetectionIndices],
    detections: Detections,
    sensor_height_m: float,
    rate_hz: float,
    config: TrackerConfig,
) -> list[InterpolatedChain]:
    """Interpolate `chains`, and extend those that are occluded at the first or the last frame."""
    times, boundary_s = detections.frame_times, config.association.boundary_s
    detected_spans = [detections.frames[chain[[0, -1]]] for chain in chains]
    extended_spans = [
        (
            0 if times[first] - times[0] < boundary_s else first,
            len(times) - 1 if times[-1] - times[last] < boundary_s else last,
        )
        for first, last in detected_spans
    ]
    extended = _interpolate_spans(
        chains, extended_spans, detections, sensor_height_m, rate_hz, config
    )
    spans = []
    for chain, (first, last) in zip(extended, detected_spans, strict=True):
        extensions = chain.is_occluded[chain.frames < first], chain.is_occluded[chain.frames > last]
        keep_start, keep_end = (2 * flags.sum() >= len(flags) for flags in extensions)
        spans.append(
            (chain.frames[0] if keep_start else first, chain.frames[-1] if keep_end else last)
        )
    if spans == extended_spans:
        return extended
    return _interpolate_spans(chains, spans, detections, sensor_height_m, rate_hz, config)


def _interpolate_spans(
    chains: list[DetectionIndices],
    spans: list[tuple[int, int]],
    detections: Detections,
    sensor_height_m: float,
    rate_hz: float,
    config: TrackerConfig,
) -> list[InterpolatedChain]:
    frame_ranges, positions = [np.arange(first, last + 1) for first, last in spans], []
    for chain, frames in zip(chains, frame_ranges, strict=True):
        detected = detections.frames[chain] - frames[0]
        xy, weights = np.zeros((len(frames), 2)), np.zeros(len(frames))
        xy[detected], weights[detected] = detections.xy[chain], 1
        times = detections.frame_times[frames]
        positions.append(smooth_series(xy, weights, times, rate_hz, config.trajectory.cutoff_hz))

    frames = np.concatenate(frame_ranges)
    order = np.argsort(frames, kind="stable")
    is_occluded = np.empty(len(frames), bool)
    is_occluded[order] = _find_occluded_positions(
        np.concatenate(positions)[order],
        np.searchsorted(frames[order], np.arange(len(detections.frame_times) + 1)),
        sensor_height_m,
        config.occlusion.body_half_width_m,
        config.occlusion.max_occluded_fraction,
        config.occlusion.contact_distance_m,
    )
    flags = np.split(is_occluded, np.cumsum(list(map(len, frame_ranges)))[:-1])
    return list(map(InterpolatedChain, frame_ranges, positions, flags, strict=True))


@kernel
def _find_occluded_positions(
    xy: FloatArray,
    offsets: IntArray,
    sensor_height_m: float,
    half_width_m: float,
    max_fraction: float,
    contact_m: float,
) -> BoolArray:
    """Return `is_occluded` for all people; frame f holds `xy[offsets[f]:offsets[f + 1]]`."""
    flags = np.zeros(len(xy), np.bool_)
    for frame in range(len(offsets) - 1):
        for i in range(offsets[frame], offsets[frame + 1]):
            x, y = xy[i, 0], xy[i, 1]
            distance = np.sqrt(x * x + y * y)
            for other in range(offsets[frame], offsets[frame + 1]):
                if other != i:
                    radial = (xy[other, 0] * x + xy[other, 1] * y) / distance
                    lateral = abs(xy[other, 0] * y - xy[other, 1] * x) / distance
                    shadow_edge = (lateral - half_width_m) * distance / radial
                    is_shadowed = shadow_edge < half_width_m * (1 - 2 * max_fraction)
                    # A high sensor sees over the nearer person's head to this one's knees.
                    is_shadowed &= (
                        sensor_height_m + (0.5 - sensor_height_m) * radial / distance < 1.9
                    )
                    flags[i] |= (radial - distance) ** 2 + lateral**2 < contact_m**2
                    flags[i] |= 0 < radial < distance and is_shadowed
    return flags
