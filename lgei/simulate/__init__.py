"""Simulated subjects and sites, the recordings that sensors make of them, and the ground truth."""

from lgei.simulate.bodies import (
    ORDINARY,
    UNLIKE,
    WIDE,
    Person,
    Population,
    change_clothes,
    draw_people,
    make_child,
)
from lgei.simulate.mount import Mount
from lgei.simulate.passes import Passes, simulate_passes
from lgei.simulate.scenario import Scenario, read_scenario
from lgei.simulate.scene import Scene, perform
from lgei.simulate.seats import Seat, add_seated_person
from lgei.simulate.sensor_simulation import View
from lgei.simulate.site import Cart, Room, Site, Wall

__all__ = [
    "ORDINARY",
    "UNLIKE",
    "WIDE",
    "Cart",
    "Mount",
    "Passes",
    "Person",
    "Population",
    "Room",
    "Scenario",
    "Scene",
    "Seat",
    "Site",
    "View",
    "Wall",
    "add_seated_person",
    "change_clothes",
    "draw_people",
    "make_child",
    "perform",
    "read_scenario",
    "simulate_passes",
]
