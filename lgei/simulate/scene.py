"""Subjects and carts moving in a site, independent of any sensor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lgei.core.arrays import FloatArray
from lgei.core.errors import LgeiError
from lgei.simulate.bodies import Person, draw_people
from lgei.simulate.gesture_schedule import GestureSampler, GestureSchedule, draw_schedule
from lgei.simulate.kinematics import SimulatedActor, compute_stride_lengths
from lgei.simulate.random_streams import Seed, create_generator
from lgei.simulate.site import COURTYARD, Box, Cart, Site
from lgei.simulate.trajectories import PASSING_DISTANCE_M, plan_trajectories

MIN_AREA_PER_SUBJECT_M2 = 1.3  # A denser crowd stops walking.
MAX_SUBJECT_HOURS = 100  # Trajectories take 4 MB per subject and hour.
AREA_MARGIN_M = 0.5  # Subjects overshoot the walking area as they turn.
HANDLE_DISTANCE_M = 0.45  # From a subject's trunk to the cart that they push.


@dataclass(frozen=True, eq=False)
class MovingCart:
    """A cart in a scene.

    Attributes
    ----------
    name : str
        Label in the ground truth.
    cart : Cart
    driver : SimulatedActor
        Whose trajectory it follows. Unless the cart is pushed, the driver is not rendered.
    """

    name: str
    cart: Cart
    driver: SimulatedActor

    def build_box(self, time_s: float) -> Box:
        """Return the cart's box at `time_s`."""
        trajectory = self.driver.trajectory
        position = np.interp(time_s, trajectory.times, trajectory.position)
        heading = np.interp(time_s, trajectory.times, trajectory.heading)
        offset_m = HANDLE_DISTANCE_M + self.cart.length / 2 if self.cart.pushed_by else 0
        return self.cart.build_box(complex(position + offset_m * np.exp(1j * heading)), heading)


@dataclass(frozen=True, eq=False)
class Scene:
    """Everything that happens, in scene coordinates (see `Mount`).

    Attributes
    ----------
    actors : list of SimulatedActor
        One for each visit of each subject.
    seconds : float
        Duration.
    across : float
        Diameter in metres of the circle about the origin in which subjects walk.
    seed : int or tuple of int
    site : Site
    carts : tuple of MovingCart
    """

    actors: list[SimulatedActor]
    seconds: float
    across: float
    seed: Seed
    site: Site = COURTYARD
    carts: tuple[MovingCart, ...] = ()

    @property
    def people(self) -> list[Person]:
        """The subject of each actor."""
        return [actor.person for actor in self.actors]

    @property
    def events(self) -> pd.DataFrame:
        """One row per gesture: person, activity, and start and end in seconds."""
        rows = [
            (actor.person.name, gesture.activity, start, start + gesture.duration_s)
            for actor in self.actors
            for start, gesture in actor.schedule.gestures
        ]
        return pd.DataFrame(rows, columns=["person", "activity", "start", "end"])

    def compute_joints(self, actor_index: int, times: ArrayLike) -> FloatArray:
        """Return `SimulatedActor.compute_joints`, of shape (T, J, 3), for one actor."""
        return self.actors[actor_index].compute_joints(np.asarray(times, float))


def perform(
    people: Sequence[Person],
    seconds: float,
    seed: Seed,
    across: float = 6.0,
    standing: float = 0.05,
    gestures: GestureSampler | None = None,
    site: Site = COURTYARD,
    carts: Sequence[Cart] = (),
) -> Scene:
    """Simulate subjects who repeatedly cross a circular area.

    Parameters
    ----------
    people : sequence of Person
    seconds : float
        Duration.
    seed : int or tuple of int
        Selects trajectories, strides, gestures and sensor noise.
    across : float
        Diameter of the area in metres.
    standing : float
        Fraction of the time that subjects stand still, apart from gestures.
    gestures : GestureSampler, optional
    site : Site
        Its walls must be clear of the area.
    carts : sequence of Cart

    Returns
    -------
    Scene
    """
    drivers = draw_drivers(carts)
    validate_size(len(people) + len(drivers), seconds, across)
    rings = np.linspace(0j, across / 2 * np.exp(2j * np.pi * np.arange(180) / 180), 50)
    site.validate_clearance(rings.ravel(), 0, AREA_MARGIN_M, f"the area ({across=:g} m)")
    schedules = [
        draw_schedule(
            create_generator("timeline", seed, i), seconds, standing, gestures, person.habit_seed
        )
        for i, person in enumerate(people)
    ] + [GestureSchedule([], [])] * len(drivers)
    subjects = [*people, *drivers]
    strides = [
        subject.gait.draw_strides(create_generator("strides", seed, i))
        for i, subject in enumerate(subjects)
    ]
    lengths_m = [compute_stride_lengths(p.build, s) for p, s in zip(subjects, strides, strict=True)]
    trajectories = plan_trajectories(
        create_generator("routes", seed),
        seconds,
        across,
        np.array(lengths_m),
        np.array([sequence.durations_s for sequence in strides]),
        schedules,
        [compute_clearance(subject, carts) for subject in subjects],
    )
    rows = zip(subjects, strides, trajectories, schedules, strict=True)
    return assemble_scene(
        [SimulatedActor(*row) for row in rows], seconds, across, seed, site, carts
    )


def validate_size(subject_count: int, duration_s: float, area_diameter_m: float) -> None:
    """Raise `LgeiError` if a scene is too crowded or too long."""
    max_count = int(np.pi * area_diameter_m**2 / 4 / MIN_AREA_PER_SUBJECT_M2)
    if not 1 <= subject_count <= max_count:
        raise LgeiError(
            f"an area {area_diameter_m:g} m across holds 1 to {max_count} people, "
            f"not {subject_count}"
        )
    if not 0 < duration_s * subject_count <= MAX_SUBJECT_HOURS * 3600:
        raise LgeiError(
            f"people={subject_count} times seconds={duration_s:g} must be from 0 to "
            f"{MAX_SUBJECT_HOURS} hours"
        )


def _name_carts(carts: Sequence[Cart]) -> list[tuple[str, str, Cart]]:
    """Return each cart's name, its driver's name, and the cart."""
    return [
        (f"cart {index}", cart.pushed_by or f"cart {index}", cart)
        for index, cart in enumerate(carts, 1)
    ]


def draw_drivers(carts: Sequence[Cart]) -> list[Person]:
    """Return an invisible subject for each cart that moves alone, to plan its trajectory."""
    pairs = zip(_name_carts(carts), draw_people(len(carts), 0), strict=True)
    return [
        Person(name, person.build, person.outfit, person.gait)
        for (name, _, cart), person in pairs
        if not cart.pushed_by
    ]


def compute_clearance(subject: Person, carts: Sequence[Cart]) -> float:
    """Return the distance in metres that others keep from `subject` and their cart."""
    lengths_m = [
        cart.length + HANDLE_DISTANCE_M if cart.pushed_by else cart.length / 2
        for _, driver_name, cart in _name_carts(carts)
        if driver_name == subject.name
    ]
    return PASSING_DISTANCE_M + max(lengths_m, default=0)


def assemble_scene(
    actors: list[SimulatedActor],
    duration_s: float,
    area_diameter_m: float,
    seed: Seed,
    site: Site,
    carts: Sequence[Cart],
) -> Scene:
    """Attach `carts` to their drivers among `actors`, and drop the invisible drivers."""
    moving_carts = []
    for name, driver_name, cart in _name_carts(carts):
        drivers = [actor for actor in actors if actor.person.name == driver_name]
        if not drivers:
            raise LgeiError(f"pushed_by={driver_name!r} is not a subject of the scene")
        moving_carts += [MovingCart(name, cart, driver) for driver in drivers]
    cart_names = {cart.name for cart in moving_carts}
    actors = [actor for actor in actors if actor.person.name not in cart_names]
    return Scene(actors, duration_s, area_diameter_m, seed, site, tuple(moving_carts))
