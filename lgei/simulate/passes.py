"""Scenes in which subjects enter, walk along a route and exit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter1d

from lgei.core.arrays import ComplexArray
from lgei.core.errors import LgeiError
from lgei.core.validation import validated
from lgei.simulate.bodies import Person
from lgei.simulate.gesture_schedule import GestureSchedule
from lgei.simulate.kinematics import SimulatedActor, compute_stride_lengths
from lgei.simulate.random_streams import Seed, create_generator
from lgei.simulate.scene import Scene, assemble_scene, compute_clearance, draw_drivers
from lgei.simulate.site import COURTYARD, Cart, Point, Site
from lgei.simulate.trajectories import STEP_S, PlannedTrajectory

SAMPLE_SPACING_M = 0.05
CORNER_SIGMA_M = 0.3  # Corners of a route are rounded by a Gaussian of this SD.
PADDING_M = 4.0  # A trajectory extends this far past both ends, for the first and last footprints.
BODY_RADIUS_M = 0.2
DELAY_STEP_S = 0.25
MAX_PASS_COUNT = 2000


@validated
class Passes:
    """A route, and the timing of the passes along it.

    Attributes
    ----------
    route : tuple of (float, float)
        Waypoints in scene coordinates. A subject appears at one end and disappears at the other.
    count : int
        Passes per subject.
    gap : (float, float)
        Minimum and maximum seconds from one exit to the next entry. Negative gaps overlap passes.
    direction : {"random", "forward", "alternate"}
        With "alternate", each subject enters where the previous one exited.
    spread : float
        Maximum lateral offset of a pass from the route, in metres.
    lead : float
        Seconds before the first entry and after the last exit.
    """

    route: Annotated[tuple[Point, ...], Field(min_length=2)] = ((0.0, -2.25), (0.0, 2.25))
    count: Annotated[int, Field(ge=1, le=MAX_PASS_COUNT)] = 1
    gap: Point = (0.5, 3.0)
    direction: Literal["random", "forward", "alternate"] = "random"
    spread: Annotated[float, Field(ge=0, le=10)] = 0.2
    lead: Annotated[float, Field(ge=0, le=3600)] = 2.0

    def __post_init__(self) -> None:
        if self.gap[0] > self.gap[1]:
            raise LgeiError(f"gap={list(self.gap)} must be a minimum and a maximum")
        if np.hypot(*np.diff(self.route, axis=0).T).min() < 0.5:
            raise LgeiError(f"the waypoints of route={self.route} must be at least 0.5 m apart")


def simulate_passes(
    people: Sequence[Person],
    seed: Seed,
    passes: Passes | None = None,
    site: Site = COURTYARD,
    carts: Sequence[Cart] = (),
) -> Scene:
    """Simulate subjects who pass one after another, in a new random order in each round.

    A pass is delayed if it would collide with another, or overlap one of the same subject.

    Parameters
    ----------
    people : sequence of Person
    seed : int or tuple of int
    passes : Passes, optional
        By default, one straight pass each, 4.5 m long, across the sensor's line of sight.
    site : Site
        Its walls must be clear of the route.
    carts : sequence of Cart
        One that is not pushed makes passes of its own.

    Returns
    -------
    Scene
        It has one actor per pass, in order of entry, and lasts as long as the passes do.
    """
    passes = passes or Passes()
    subjects = [*people, *draw_drivers(carts)]
    if not 1 <= (pass_count := len(subjects) * passes.count) <= MAX_PASS_COUNT:
        raise LgeiError(f"a scene has 1 to {MAX_PASS_COUNT} passes, not {pass_count}")
    rng = create_generator("passes", seed)
    route = _sample_route(passes)
    normal = 1j * np.gradient(route) / abs(np.gradient(route))
    inner = slice(padding := round(PADDING_M / SAMPLE_SPACING_M), -padding)
    corridor = (route + np.outer(np.linspace(-1, 1, 21), passes.spread * normal))[:, inner].ravel()
    site.validate_clearance(corridor, 0, BODY_RADIUS_M, f"the route (spread={passes.spread:g} m)")

    actors: list[SimulatedActor] = []
    order = np.concatenate([rng.permutation(len(subjects)) for _ in range(passes.count)])
    for index, subject_index in enumerate(order):
        is_reversed = {"random": rng.random() < 0.5, "forward": False, "alternate": index % 2}
        path = route + rng.uniform(-1, 1) * passes.spread * normal
        path = path[::-1] if is_reversed[passes.direction] else path
        actor = _walk_path(subjects[subject_index], path, create_generator("strides", seed, index))
        entry_s = passes.lead
        if actors:
            entry_s = max(actors[-1].exit_s + rng.uniform(*passes.gap), actors[-1].entry_s)
        while any(_is_conflict(_delay(actor, entry_s), other, carts) for other in actors[-50:]):
            entry_s += DELAY_STEP_S
        actors.append(_delay(actor, entry_s))
    duration_s = max(actor.exit_s for actor in actors) + passes.lead
    return assemble_scene(actors, duration_s, 2 * abs(corridor).max(), seed, site, carts)


def _sample_route(passes: Passes) -> ComplexArray:
    """Return evenly spaced points of the route, padded at both ends, with rounded corners."""
    waypoints = np.array([complex(*point) for point in passes.route])
    for end, neighbor in ((0, 1), (-1, -2)):
        outward = waypoints[end] - waypoints[neighbor]
        waypoints[end] += PADDING_M * outward / abs(outward)
    arc_m = np.append(0, abs(np.diff(waypoints)).cumsum())
    points = np.interp(np.arange(0, arc_m[-1], SAMPLE_SPACING_M), arc_m, waypoints)
    return np.asarray(gaussian_filter1d(points, CORNER_SIGMA_M / SAMPLE_SPACING_M, mode="nearest"))


def _walk_path(subject: Person, path: ComplexArray, rng: np.random.Generator) -> SimulatedActor:
    """Follow `path` at the subject's nominal stride length and duration, entering at time 0."""
    strides = subject.gait.draw_strides(rng)
    arc_m = np.append(0, abs(np.diff(path)).cumsum())
    lengths_m = compute_stride_lengths(subject.build, strides)
    stride_count = int(arc_m[-1] / lengths_m.min()) + 4
    stride_arc_m, stride_times = (
        np.append(0, np.resize(values, stride_count).cumsum())
        for values in (lengths_m, strides.durations_s)
    )
    stride_arc_m -= stride_arc_m[1] + rng.random() * lengths_m[1]
    phase = np.interp(arc_m, stride_arc_m, np.arange(stride_count + 1))
    times = np.interp(arc_m, stride_arc_m, stride_times)
    padding = round(PADDING_M / SAMPLE_SPACING_M)
    times -= times[padding]
    heading, speed = np.unwrap(np.angle(np.gradient(path))), np.gradient(arc_m, times)
    trajectory = PlannedTrajectory(times, path, heading, speed, phase, np.ones(len(path)))
    return SimulatedActor(subject, strides, trajectory, GestureSchedule([], []), 0, times[-padding])


def _delay(actor: SimulatedActor, delay_s: float) -> SimulatedActor:
    trajectory = replace(actor.trajectory, times=actor.trajectory.times + delay_s)
    return replace(actor, trajectory=trajectory, entry_s=delay_s, exit_s=actor.exit_s + delay_s)


def _is_conflict(actor: SimulatedActor, other: SimulatedActor, carts: Sequence[Cart]) -> bool:
    """Return whether two passes are simultaneous, and collide or are of one subject."""
    times = np.arange(actor.entry_s, min(actor.exit_s, other.exit_s), STEP_S)
    if not len(times):
        return False
    first, second = (
        np.interp(times, each.trajectory.times, each.trajectory.position) for each in (actor, other)
    )
    clearance_m = max(compute_clearance(each.person, carts) for each in (actor, other))
    return actor.person.name == other.person.name or abs(first - second).min() < clearance_m
