"""Posture features: the distance from each of a fixed set of basis points to the body.

This is a basis point set (Prokudin, Lassner and Romero, 2019). A nearest-point distance depends
little on point density, and it responds to a single return from a hand. The basis points are fixed
in the sensor's view axes, so the features need no estimate of the subject's heading.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.core.track import Track, compute_gravity_rotation

POSTURE_RATE_HZ = 10
BASIS_RADIUS_M = 0.4  # A feature is 255 on the body's surface, and 0 from this distance.
VOXEL_SIZE_M = 0.04  # Only the first point in each voxel is used.
LOWER_BODY_HEIGHT_M = 1.1  # Points below it centre the body, because arms do not move them.
MAX_SAMPLE_OFFSET_S = 0.25  # A sample with no frame this near in time is unobserved.
MAX_FRAME_INTERVAL_S = 5.0  # A longer gap is shortened to this, so a clock jump costs no memory.
CONTEXT_FEATURE_COUNT = 4

type Postures = NDArray[np.uint8]
"""Shape (..., FEATURE_COUNT): a feature for each basis point, then the context features."""


def _build_basis_points() -> Float32Array:
    """Return (512, 3) points in view axes. The second half is the mirror image of the first."""
    # Multiples of the inverse powers of the root of x^4 = x + 1 are a low-discrepancy sequence.
    unit = np.arange(1, 257)[:, None] * 1.2207440846 ** -np.arange(1.0, 4) % 1
    away = np.interp(unit[:, 0], [0, 0.1, 0.85, 1], [-0.7, -0.35, 0.3, 0.7])
    left = np.interp(unit[:, 1], [0, 0.8, 1], [0, 0.45, 0.85])
    up = np.interp(unit[:, 2], [0, 0.12, 0.9, 1], [0.15, 0.8, 1.9, 2.3])
    return np.array([np.tile(away, 2), np.append(left, -left), np.tile(up, 2)], np.float32).T


BASIS_POINTS = _build_basis_points()
FEATURE_COUNT = len(BASIS_POINTS) + CONTEXT_FEATURE_COUNT


def compute_view_azimuths(track: Track) -> FloatArray:
    """Return the (T,) azimuths of the subject from the sensor, in radians about `track.up`."""
    levelled = (track.feet - track.origin) @ compute_gravity_rotation(track.up).T
    return np.arctan2(levelled[:, 1], levelled[:, 0])


def transform_to_view_axes(track: Track) -> Float32Array:
    """Return the (P, 3) points in metres from the feet: away from the sensor, left and up."""
    return replace(track, heading=compute_view_azimuths(track)).local


def sample_frames(times_s: FloatArray) -> tuple[IntArray, BoolArray]:
    """Resample a track's frames at `POSTURE_RATE_HZ`.

    Parameters
    ----------
    times_s : ndarray of shape (T,)
        `Track.times`, with T >= 2.

    Returns
    -------
    frame_indices : ndarray of shape (S,)
        The index of the frame nearest to each sample.
    is_observed : ndarray of shape (S,)
        False where the sample falls in a gap of the recording.
    """
    intervals_s = np.diff(times_s).clip(0, MAX_FRAME_INTERVAL_S)
    elapsed_s = np.append(0, intervals_s.cumsum())
    duration_s = elapsed_s[-1] + np.median(intervals_s)
    samples_s = np.arange(round(duration_s * POSTURE_RATE_HZ)) / POSTURE_RATE_HZ
    # The millisecond breaks ties, as at 5 Hz, independently of rounding errors.
    indices = np.searchsorted(elapsed_s[:-1] + intervals_s / 2, samples_s - 1e-3)
    return indices, abs(elapsed_s[indices] - samples_s) <= MAX_SAMPLE_OFFSET_S


def encode_postures(track: Track, points: Float32Array) -> Postures:
    """Compute the posture features of each frame.

    Parameters
    ----------
    track : Track
        Gives the frame offsets and the context features.
    points : ndarray of shape (P, 3)
        The track's points from `transform_to_view_axes`.

    Returns
    -------
    ndarray of shape (T, FEATURE_COUNT)
        The context features are range, speed, sensor height and whether the frame has points.
    """
    postures = np.zeros((len(track), FEATURE_COUNT), np.uint8)
    _encode_distances(points, track.offsets, BASIS_POINTS.T.copy(), postures)
    feet = track.feet - track.origin
    context = [
        np.linalg.norm(feet, axis=1) / 20,
        track.speed / 2,
        -feet @ track.up / 4,
        track.counts > 0,
    ]
    postures[:, -CONTEXT_FEATURE_COUNT:] = 255 * np.clip(np.column_stack(context), 0, 1)
    return postures


def resample_postures(
    postures: Postures, frame_indices: IntArray, is_observed: BoolArray
) -> Postures:
    """Select the rows that `sample_frames` gives. An unobserved one reads as an empty frame."""
    samples = postures[frame_indices]
    samples[~is_observed, : len(BASIS_POINTS)] = samples[~is_observed, -1] = 0
    return samples


def mirror_postures(postures: Postures) -> Postures:
    """Return the postures of the subject's mirror image."""
    count = len(BASIS_POINTS)
    left, right, context = np.split(postures, [count // 2, count], axis=-1)
    return np.concatenate([right, left, context], axis=-1)


@kernel
def _encode_distances(
    points: Float32Array, offsets: IntArray, basis: Float32Array, postures: Postures
) -> None:
    """Fill the first `basis.shape[1]` columns of `postures`. `basis` has shape (3, B)."""
    voxel_last_frame = np.full((64, 64, 64), -1, np.int32)
    squares = np.empty(basis.shape[1], np.float32)
    for frame in range(len(postures)):
        away, left, total_weight = 0.0, 0.0, 1e-9
        for i in range(offsets[frame], offsets[frame + 1]):
            weight = 1.0 if points[i, 2] < LOWER_BODY_HEIGHT_M else 0.05
            away += weight * points[i, 0]
            left += weight * points[i, 1]
            total_weight += weight
        squares[:] = BASIS_RADIUS_M**2
        for i in range(offsets[frame], offsets[frame + 1]):
            x = np.float32(points[i, 0] - away / total_weight)
            y = np.float32(points[i, 1] - left / total_weight)
            z = points[i, 2]
            u, v = int(x / VOXEL_SIZE_M + 32) & 63, int(y / VOXEL_SIZE_M + 32) & 63
            w = int(z / VOXEL_SIZE_M) & 63
            if voxel_last_frame[u, v, w] < frame:
                voxel_last_frame[u, v, w] = frame
                for j in range(len(squares)):
                    dx, dy, dz = basis[0, j] - x, basis[1, j] - y, basis[2, j] - z
                    square = dx * dx + dy * dy + dz * dz
                    squares[j] = square if square < squares[j] else squares[j]
        for j in range(len(squares)):
            postures[frame, j] = np.uint8(255.5 - 255 / BASIS_RADIUS_M * np.sqrt(squares[j]))
