"""Trajectories that cross a circular area, with collision avoidance.

Each subject heads for the far side, and trades a detour against the distance to the first predicted
collision. Positions are complex: x + iy.
"""

from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import BoolArray, ComplexArray, Float32Array, FloatArray
from lgei.core.jit import kernel
from lgei.simulate.gesture_schedule import DECELERATION_S, GESTURE_CLEARANCE_M, GestureSchedule

STEP_S = 0.05
MARGIN_S = 4.0  # Padding at both ends, so that a recording starts in mid-stride.
MIN_SEPARATION_M = 0.5  # Between two trunks' axes: shoulder to shoulder.
PASSING_DISTANCE_M = 0.58  # The separation that subjects aim for.
HORIZON_M = 2.0
MAX_TURN_RATE_RAD_S = 2.2
ACCELERATION_M_S2 = 1.5
GOAL_TIMEOUT_S = 8.0  # After this time a subject selects another goal.
MIN_CADENCE_RATIO = 0.7  # Of the nominal cadence: slowing down mostly shortens the steps.


@dataclass(frozen=True, eq=False)
class PlannedTrajectory:
    """One subject's state at T sample times, to be interpolated.

    Attributes
    ----------
    times : ndarray of shape (T,)
        Seconds.
    position : complex ndarray of shape (T,)
        Metres, in scene coordinates.
    heading : ndarray of shape (T,)
        Radians, unwrapped.
    speed : ndarray of shape (T,)
        Metres per second.
    phase : ndarray of shape (T,)
        Strides since the start. It also increases while the subject stands.
    step_scale : ndarray of shape (T,)
        Step length as a fraction of the nominal one.
    """

    times: FloatArray
    position: ComplexArray
    heading: FloatArray
    speed: FloatArray
    phase: FloatArray
    step_scale: FloatArray


def plan_trajectories(
    rng: np.random.Generator,
    duration_s: float,
    area_diameter_m: float,
    stride_m: FloatArray,
    stride_s: FloatArray,
    schedules: list[GestureSchedule],
    min_clearances_m: list[float],
) -> list[PlannedTrajectory]:
    """Plan the trajectories of N subjects.

    Parameters
    ----------
    rng : numpy.random.Generator
    duration_s, area_diameter_m : float
    stride_m, stride_s : ndarray of shape (N, K)
        Nominal length and duration of each subject's strides.
    schedules : list of GestureSchedule
    min_clearances_m : list of float
        Distance that others aim to keep from each subject.

    Returns
    -------
    list of PlannedTrajectory
    """
    subject_count = len(schedules)
    times = np.arange(-MARGIN_S, duration_s + MARGIN_S, STEP_S)
    is_stopping = np.zeros((subject_count, len(times)), np.bool_)
    clearance_m = np.full(
        (subject_count, len(times)), np.array(min_clearances_m)[:, None], np.float32
    )
    for subject_index, schedule in enumerate(schedules):
        for start, end in schedule.stops:
            is_stopping[
                subject_index, slice(*times.searchsorted((start - DECELERATION_S, end)))
            ] = True
        for start, gesture in schedule.gestures:
            span = times.searchsorted((start - 3 * DECELERATION_S, start + gesture.duration_s))
            clearance_m[subject_index, slice(*span)] = GESTURE_CLEARANCE_M

    position = np.zeros(clearance_m.shape, np.complex128)
    heading, speed, phase, step_scale = np.zeros((4, *clearance_m.shape))
    position[:, 0] = _draw_start_positions(rng, subject_count, area_diameter_m / 2)
    heading[:, 0], phase[:, 0] = (
        2 * np.pi * rng.random(subject_count),
        1 + rng.random(subject_count),
    )
    # Each goal is near the boundary, roughly opposite the position from which it is chosen.
    size = (subject_count, int(duration_s) + 16)
    goal_radius, turn = rng.uniform(0.9, 1.05, size), rng.uniform(-1.2, 1.2, size)
    goals = np.asarray(-area_diameter_m / 2 * goal_radius * np.exp(1j * turn), np.complex128)
    _integrate_trajectories(
        position,
        heading,
        speed,
        phase,
        step_scale,
        goals,
        stride_m,
        stride_s,
        is_stopping,
        clearance_m,
    )
    return [
        PlannedTrajectory(times, *row)
        for row in zip(position, heading, speed, phase, step_scale, strict=True)
    ]


def _draw_start_positions(
    rng: np.random.Generator, subject_count: int, radius: float
) -> list[complex]:
    positions: list[complex] = []
    while len(positions) < subject_count:
        candidate = 0.9 * radius * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        if all(abs(candidate - other) > PASSING_DISTANCE_M for other in positions):
            positions.append(candidate)
    return positions


@kernel
def _integrate_trajectories(
    position: ComplexArray,
    heading: FloatArray,
    speed: FloatArray,
    phase: FloatArray,
    step_scale: FloatArray,
    goals: ComplexArray,
    stride_m: FloatArray,
    stride_s: FloatArray,
    is_stopping: BoolArray,
    clearance_m: Float32Array,
) -> None:
    """Fill the first five arrays (subjects, steps) from their first columns."""
    subject_count, step_count = position.shape
    current_xy, goal, velocity = np.zeros((3, subject_count), np.complex128)
    goal_index, goal_age_s, current_clearance_m = (
        np.zeros(subject_count, np.int64),
        np.zeros(subject_count),
        np.zeros(subject_count),
    )
    for i in range(subject_count):
        current_xy[i] = goal[i] = position[i, 0]
    for step in range(1, step_count):
        for i in range(subject_count):
            current_clearance_m[i] = clearance_m[i, step]
        for i in range(subject_count):
            goal_age_s[i] += STEP_S
            if abs(goal[i] - current_xy[i]) < 0.6 or goal_age_s[i] > GOAL_TIMEOUT_S:
                goal[i] = (
                    goals[i, goal_index[i] % goals.shape[1]] * current_xy[i] / abs(current_xy[i])
                )
                goal_index[i], goal_age_s[i] = goal_index[i] + 1, 0

            stride = int(phase[i, step - 1]) % stride_s.shape[1]
            nominal_speed = stride_m[i, stride] / stride_s[i, stride]
            facing, current_speed = np.exp(1j * heading[i, step - 1]), speed[i, step - 1]
            turn = target_speed = 0.0
            if not is_stopping[i, step] or current_speed > 0:
                turn = _select_turn(
                    i, current_xy, velocity, current_clearance_m, goal[i], facing, nominal_speed
                )
            if not is_stopping[i, step]:
                free_distance_m = _compute_free_distance(
                    i, current_xy, velocity, current_clearance_m, facing, nominal_speed
                )
                target_speed = min(
                    nominal_speed * max(0.45, np.cos(min(abs(turn), 2.0) / 2)),
                    free_distance_m / 0.5,
                )
            turn_rate = min(max(4 * turn, -MAX_TURN_RATE_RAD_S), MAX_TURN_RATE_RAD_S)
            limit = ACCELERATION_M_S2 * STEP_S
            current_speed += min(max(target_speed - current_speed, -1.5 * limit), limit)

            heading[i, step] = heading[i, step - 1] + turn_rate * STEP_S
            velocity[i] = current_speed * np.exp(1j * heading[i, step])
            for j in range(subject_count):
                if (
                    j != i
                    and abs(current_xy[i] + velocity[i] * STEP_S - current_xy[j]) < MIN_SEPARATION_M
                ):
                    velocity[i] = current_speed = 0.0
            current_xy[i] += velocity[i] * STEP_S
            position[i, step], speed[i, step] = current_xy[i], current_speed
            cadence = MIN_CADENCE_RATIO + (1 - MIN_CADENCE_RATIO) * current_speed / nominal_speed
            phase[i, step] = phase[i, step - 1] + cadence * STEP_S / stride_s[i, stride]
            step_scale[i, step] = (
                step_scale[i, step - 1] + current_speed / nominal_speed / cadence
            ) / 2


@kernel
def _select_turn(
    i: int,
    current_xy: ComplexArray,
    velocity: ComplexArray,
    current_clearance_m: FloatArray,
    goal: complex,
    facing: complex,
    current_speed: float,
) -> float:
    """Return the angle from `facing` to subject i's lowest-cost direction towards `goal`."""
    straight = (goal - current_xy[i]) / abs(goal - current_xy[i])
    best, min_cost = straight, np.inf
    for choice in range(31):
        detour_rad = 0.2 * ((choice + 1) // 2) * (1 if choice % 2 else -1)
        direction = straight * np.exp(1j * detour_rad)
        free_distance_m = _compute_free_distance(
            i, current_xy, velocity, current_clearance_m, direction, current_speed
        )
        overshoot_m = max(0.0, abs(current_xy[i] + 0.7 * direction) - abs(goal))
        collision_cost = (1 - free_distance_m / HORIZON_M) ** 2
        cost = (
            abs(direction - straight)
            + 0.3 * abs(direction - facing)
            + 4 * collision_cost
            + 3 * overshoot_m
        )
        if cost < min_cost:
            best, min_cost = direction, cost
        if choice == 0 and free_distance_m == HORIZON_M:
            break
    turn = best / facing
    return np.arctan2(turn.imag, turn.real)


@kernel
def _compute_free_distance(
    i: int,
    current_xy: ComplexArray,
    velocity: ComplexArray,
    current_clearance_m: FloatArray,
    direction: complex,
    current_speed: float,
) -> float:
    """Return subject i's collision-free distance along `direction`, at constant velocities."""
    free_distance_m = HORIZON_M
    for j in range(len(current_xy)):
        offset, relative_velocity = (
            current_xy[j] - current_xy[i],
            current_speed * direction - velocity[j],
        )
        approach = (offset * relative_velocity.conjugate()).real
        if j == i or approach <= 0 or (offset * direction.conjugate()).real <= 0:
            continue
        relative_speed_squared = relative_velocity.real**2 + relative_velocity.imag**2
        margin_squared = (
            offset.real**2
            + offset.imag**2
            - max(current_clearance_m[i], current_clearance_m[j]) ** 2
        )
        discriminant = approach**2 - relative_speed_squared * margin_squared
        if discriminant > 0:
            free_distance_m = min(
                free_distance_m,
                max(
                    0.0, current_speed * (approach - np.sqrt(discriminant)) / relative_speed_squared
                ),
            )
    return free_distance_m
