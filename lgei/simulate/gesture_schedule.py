"""Gestures, and the schedule of a subject's gestures and stops."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

SEGMENTS = (
    "trunk",
    "head",
    "left upper arm",
    "left forearm",
    "right upper arm",
    "right forearm",
)
BLEND_DURATION_S = 0.3  # Cross-fade between the resting pose and a gesture.
GESTURE_CLEARANCE_M = 1.1  # Distance kept from a gesturing subject; a bend extends 0.9 m.
DECELERATION_S = 1.0  # A subject starts to decelerate this long before a stop.


@dataclass(frozen=True, eq=False)
class Gesture:
    """A body-independent pose sequence, at N evenly spaced times.

    Attributes
    ----------
    activity : str
    duration_s : float
    directions : ndarray of shape (N, 6, 3)
        Distal direction of each of `SEGMENTS` as forward, left and up of the subject. A zero
        vector leaves the segment to the gait.
    crouch : ndarray of shape (N,) or None
        Drop of the hips as a fraction of leg length. The feet do not move.
    is_walking : bool
        Whether the subject keeps walking during the gesture.
    """

    activity: str
    duration_s: float
    directions: NDArray[np.floating]
    crouch: NDArray[np.floating] | None = None
    is_walking: bool = False


class GestureSampler(Protocol):
    """A source of gestures, scripted or recorded."""

    @property
    def interval_s(self) -> float:
        """Mean time from the end of one gesture to the start of the next."""

    def draw(self, rng: np.random.Generator, habit_seed: int) -> Gesture:
        """Draw one gesture of the subject whose habits are seeded by `habit_seed`."""


@dataclass(frozen=True)
class GestureSchedule:
    """One subject's gestures and stops.

    Attributes
    ----------
    gestures : list of (float, Gesture)
        Start time in seconds, and gesture.
    stops : list of (float, float)
        Start and end, in seconds, of the intervals spent standing. They may overlap.
    """

    gestures: list[tuple[float, Gesture]]
    stops: list[tuple[float, float]]


def draw_schedule(
    rng: np.random.Generator,
    duration_s: float,
    standing_fraction: float,
    sampler: GestureSampler | None,
    habit_seed: int,
) -> GestureSchedule:
    """Draw pauses, gestures and a stop around each stationary gesture.

    Parameters
    ----------
    rng : numpy.random.Generator
    duration_s : float
        Duration of the scene.
    standing_fraction : float
        Expected fraction of the time spent in pauses.
    sampler : GestureSampler or None
    habit_seed : int
        See `Person.habit_seed`.

    Returns
    -------
    GestureSchedule
    """
    stops = _draw_pauses(rng, duration_s, standing_fraction)
    gestures = _draw_gestures(rng, duration_s, sampler, habit_seed) if sampler else []
    for start, gesture in gestures:
        if not gesture.is_walking:
            before, after = rng.uniform(0.3, 1.5, 2)
            stops.append((start - before, start + gesture.duration_s + after))
    return GestureSchedule(gestures, stops)


def _draw_pauses(
    rng: np.random.Generator, duration_s: float, standing_fraction: float
) -> list[tuple[float, float]]:
    if standing_fraction in (0, 1):
        return [(-np.inf, np.inf)] if standing_fraction else []
    pauses, time_s = [], 0.0
    while time_s < duration_s:
        pause_s = rng.uniform(1, 5)
        start = time_s + rng.exponential(
            (3 + DECELERATION_S) * (1 - standing_fraction) / standing_fraction
        )
        time_s = start + pause_s
        pauses.append((start, time_s))
    return pauses


def _draw_gestures(
    rng: np.random.Generator, duration_s: float, sampler: GestureSampler, habit_seed: int
) -> list[tuple[float, Gesture]]:
    """Draw complete gestures. The scene starts, or ends, with one with probability 0.2."""
    starts_with_gesture, ends_with_gesture = rng.random(2) < 0.2
    gestures = []
    start = 0.0 if starts_with_gesture else rng.uniform(0, sampler.interval_s)
    while start + (gesture := sampler.draw(rng, habit_seed)).duration_s <= duration_s:
        gestures.append((start, gesture))
        start += gesture.duration_s + sampler.interval_s * rng.uniform(0.5, 1.5)
    if ends_with_gesture and gestures:
        last = gestures.pop()[1]
        gestures.append((duration_s - last.duration_s, last))
    return gestures
