"""Detect gesture events in tracks, with the shipped network.

The network gives class probabilities five times per second. Viterbi decoding segments them into
events.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lgei.core.arrays import Float32Array, IntArray
from lgei.core.errors import LgeiError
from lgei.core.jit import kernel
from lgei.core.track import Track
from lgei.recognition.activity.basis_point_set import (
    encode_postures,
    mirror_postures,
    resample_postures,
    sample_frames,
    transform_to_view_axes,
)
from lgei.recognition.activity.labels import GESTURES
from lgei.recognition.activity.network import (
    CLASS_COUNT,
    POSTURES_PER_STEP,
    RECEPTIVE_RADIUS_STEPS,
    STEP_S,
    apply_network,
)
from lgei.recognition.numpy_inference import load_weights

CHUNK_STEPS = 600  # Long tracks are processed in overlapping chunks, which bounds memory.
MIN_FRAME_RATE_HZ = 4  # Spinning lidars turn at 5 Hz or more, and so does the training set.
# The decoding constants were chosen on validation data (docs/activity_model.md).
TRANSITION_COST = 5.0  # Of starting or ending an event, in log probability.
MIN_EVENT_STEPS = 3
MIN_EVENT_SCORE = 0.6
# Distractors are oversampled in training, and so is "phone"; these offsets correct the priors.
LOGIT_OFFSETS = {"bend": 3.0, "watch": 1.2, "phone": -0.55, "wave": 2.3, "wave2": 1.3}
# Carrying a phone in front of the chest resembles "watch", but it lasts longer or is done while
# walking. The longest "watch" in training lasts 8 s.
MAX_WATCH_DURATION_S = 8.5
MAX_WATCH_SPEED_M_S = 0.6
EVENT_COLUMNS = {
    "track": int,
    "first_frame": int,
    "last_frame": int,
    "activity": str,
    "score": float,
}


def detect_events(
    tracks: Sequence[Track], weights: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Detect the gestures in whole tracks.

    Parameters
    ----------
    tracks : sequence of Track
        Of any duration, at `MIN_FRAME_RATE_HZ` or more.
    weights : mapping, optional
        The network's weights. The default is the shipped model.

    Returns
    -------
    DataFrame
        One row per event, with `EVENT_COLUMNS`. `score` is the event's mean class probability.

    Raises
    ------
    LgeiError
        If the median frame rate of the tracks is below `MIN_FRAME_RATE_HZ`.
    """
    tracks = [track for track in tracks if len(track) > 1]
    if tracks:
        interval_s = np.median(np.concatenate([np.diff(track.times) for track in tracks]))
        if interval_s * MIN_FRAME_RATE_HZ > 1 + 1e-6:
            raise LgeiError(
                f"gesture detection needs at least {MIN_FRAME_RATE_HZ} frames per second, "
                f"not {1 / interval_s:.3g}; check --rate"
            )
    weights = weights or load_weights("activities")
    rows = [event for track in tracks for event in _detect_track_events(track, weights)]
    return pd.DataFrame(rows, columns=list(EVENT_COLUMNS)).astype(EVENT_COLUMNS)


def compute_log_probabilities(track: Track, weights: Mapping[str, Any]) -> Float32Array:
    """Classify each step of a track, averaging the logits of the track and its mirror image.

    Parameters
    ----------
    track : Track
        At least two frames.
    weights : mapping
        The network's weights.

    Returns
    -------
    ndarray of shape (steps, CLASS_COUNT)
        Log probabilities of no gesture and of each of `GESTURES`, every `STEP_S` seconds.
    """
    frame_indices, is_observed = sample_frames(track.times)
    step_count = len(frame_indices) // POSTURES_PER_STEP
    logits = np.empty((step_count, CLASS_COUNT), np.float32)
    for start in range(0, step_count, CHUNK_STEPS):
        first = max(start - RECEPTIVE_RADIUS_STEPS, 0)
        stop = min(start + CHUNK_STEPS + RECEPTIVE_RADIUS_STEPS, step_count)
        samples = slice(first * POSTURES_PER_STEP, stop * POSTURES_PER_STEP)
        indices = frame_indices[samples]
        chunk = track[indices[0] : indices[-1] + 1]
        postures = resample_postures(
            encode_postures(chunk, transform_to_view_axes(chunk)),
            indices - indices[0],
            is_observed[samples],
        )
        outputs = apply_network(weights, np.stack([postures, mirror_postures(postures)]))
        outputs = outputs[:, start - first :, :CLASS_COUNT].mean(axis=0)
        logits[start : start + CHUNK_STEPS] = outputs[:CHUNK_STEPS]
    logits[:, 1:] += [LOGIT_OFFSETS[gesture] for gesture in GESTURES]
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _detect_track_events(
    track: Track, weights: Mapping[str, Any]
) -> Iterator[tuple[int, int, int, str, float]]:
    log_probabilities = compute_log_probabilities(track, weights)
    labels = decode_labels(log_probabilities, TRANSITION_COST)
    # The index of each step's first frame. The last step runs to the end of the track.
    step_frames = sample_frames(track.times)[0][::POSTURES_PER_STEP][: len(labels)]
    step_frames = np.append(step_frames, len(track))
    for start, stop in pairwise(np.flatnonzero(np.diff(labels, prepend=-1, append=-1))):
        label = labels[start]
        score = float(np.exp(log_probabilities[start:stop, label]).mean())
        if not label or score < MIN_EVENT_SCORE or stop - start < MIN_EVENT_STEPS:
            continue
        activity, first = GESTURES[label - 1], step_frames[start]
        last = max(step_frames[stop] - 1, first)
        if activity == "watch" and (
            (stop - start) * STEP_S > MAX_WATCH_DURATION_S
            or np.median(track.speed[first : last + 1]) > MAX_WATCH_SPEED_M_S
        ):
            continue
        yield track.id, track.frames[first], track.frames[last], activity, round(score, 3)


@kernel
def decode_labels(log_probabilities: Float32Array, transition_cost: float) -> IntArray:
    """Find the most probable label sequence with the Viterbi algorithm.

    Parameters
    ----------
    log_probabilities : ndarray of shape (steps, classes)
        Class 0 is no gesture, which also precedes and follows the sequence.
    transition_cost : float
        Subtracted for each start and each end of a gesture.

    Returns
    -------
    ndarray of shape (steps,)
    """
    step_count, class_count = log_probabilities.shape
    totals = np.zeros((step_count + 1, class_count))
    backpointers = np.zeros((step_count + 1, class_count), np.int64)
    for step in range(step_count + 1):
        for label in range(class_count):
            best = -np.inf
            for previous in range(class_count):
                total = totals[step - 1, previous] if step else -transition_cost * (previous > 0)
                if previous != label:
                    total -= transition_cost * ((previous > 0) + (label > 0))
                if total > best:
                    best, backpointers[step, label] = total, previous
            totals[step, label] = best + (
                log_probabilities[step, label] if step < step_count else 0
            )
    labels, label = np.empty(step_count, np.int64), 0
    for step in range(step_count, 0, -1):
        label = labels[step - 1] = backpointers[step, label]
    return labels
