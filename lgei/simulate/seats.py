"""Seated subjects, who move only their arms and head."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from lgei.core.arrays import FloatArray
from lgei.core.validation import validated
from lgei.simulate.bodies import Person
from lgei.simulate.body_geometry import JOINTS
from lgei.simulate.gesture_schedule import draw_schedule
from lgei.simulate.gestures import ScriptedGestures
from lgei.simulate.kinematics import SimulatedActor
from lgei.simulate.random_streams import create_generator
from lgei.simulate.scene import Scene
from lgei.simulate.site import Point, Wall
from lgei.simulate.trajectories import PlannedTrajectory

SEATED_GESTURES = ("wave", "phone", "watch")
CHAIR_SIZE_M = 0.42
_FIRST_LOWER_LEG_JOINT = JOINTS.index("left knee")


@validated
class Seat:
    """A stool and its occupant's behaviour.

    Attributes
    ----------
    position : (float, float)
        Scene coordinates in metres. Walking subjects do not avoid it.
    heading : float
        Direction that the occupant faces, in degrees anticlockwise from x. 180 faces the sensor.
    interval : float
        Mean seconds between the occupant's one-handed gestures.
    """

    position: Point
    heading: Annotated[float, Field(ge=-360, le=360)] = 180.0
    interval: Annotated[float, Field(ge=0.1, le=3600)] = 3.0


@dataclass(frozen=True, eq=False)
class SeatedActor(SimulatedActor):
    """A stationary actor whose thighs are horizontal."""

    def compute_joints(self, times: FloatArray) -> FloatArray:
        """Lower the standing pose's hips to knee height, and move its lower legs forward."""
        joints = super().compute_joints(times)
        hip_z, knee_z = (joints[:, JOINTS.index(f"left {name}"), 2] for name in ("hip", "knee"))
        joints[:, :_FIRST_LOWER_LEG_JOINT, 2] -= (hip_z - knee_z)[:, None]
        heading = self.trajectory.heading[0]
        forward = np.array([np.cos(heading), np.sin(heading), 0])
        joints[:, _FIRST_LOWER_LEG_JOINT:] += self.person.build.thigh * forward
        return joints


def add_seated_person(scene: Scene, person: Person, seat: Seat) -> Scene:
    """Add a subject who sits on a stool throughout the scene.

    Parameters
    ----------
    scene : Scene
    person : Person
    seat : Seat

    Returns
    -------
    Scene
    """
    x, y = seat.position
    scene.site.validate_clearance(np.array([complex(x, y)]), 0, CHAIR_SIZE_M / 2, "a seat")
    rng = create_generator("seat", scene.seed, len(scene.actors))
    sampler = ScriptedGestures(SEATED_GESTURES, seat.interval)
    schedule = draw_schedule(rng, scene.seconds, 1, sampler, person.habit_seed)
    times, zeros = np.array([-10, scene.seconds + 10]), np.zeros(2)
    trajectory = PlannedTrajectory(
        times, np.full(2, complex(x, y)), zeros + np.radians(seat.heading), zeros, times + 11, zeros
    )
    actor = SeatedActor(person, person.gait.draw_strides(rng), trajectory, schedule)
    height_m = person.build.ankle + person.build.shank - 0.06
    stool = Wall((x - CHAIR_SIZE_M / 2, y), (x + CHAIR_SIZE_M / 2, y), height_m, CHAIR_SIZE_M)
    site = replace(scene.site, walls=(*scene.site.walls, stool))
    return replace(scene, actors=[*scene.actors, actor], site=site)
