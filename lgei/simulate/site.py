"""Rooms, walls, screens, mirrors and carts, in scene coordinates.

All of them are upright boxes. Lengths are in metres.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from lgei.core.arrays import ComplexArray, FloatArray
from lgei.core.errors import LgeiError
from lgei.core.validation import validated

OPEN_WALL_HEIGHT_M = 7.0  # Of the walls of a site without a ceiling.
DOOR_HEIGHT_M = 2.1
CART_CLEARANCE_M = 0.12  # Between the ground and a cart's body.

type Coordinate = Annotated[float, Field(ge=-200, le=200)]
type Point = tuple[Coordinate, Coordinate]
type Fraction = Annotated[float, Field(ge=0, le=1)]


class Box(NamedTuple):
    """An upright box. A row of a box array has these columns.

    Attributes
    ----------
    x, y : float
        Centre.
    cos, sin : float
        Direction of the length.
    half_length, half_width, bottom, top : float
    opacity : float
        Fraction of rays that a face stops or reflects. The others pass.
    reflectance : float
        Fraction of rays that a face reflects specularly; at most `opacity`.
    """

    x: float
    y: float
    cos: float
    sin: float
    half_length: float
    half_width: float
    bottom: float
    top: float
    opacity: float = 1.0
    reflectance: float = 0.0


@validated
class Room:
    """A rectangular room. A corridor is a long, narrow one.

    Attributes
    ----------
    x, y : (float, float)
        Coordinates of the opposite walls, in increasing order.
    ceiling : float or None
        Height of the ceiling, or None for the open sky.
    """

    x: Point
    y: Point
    ceiling: Annotated[float, Field(ge=2.2, le=30)] | None = None

    def __post_init__(self) -> None:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise LgeiError(f"a room's x={list(self.x)} and y={list(self.y)} must be increasing")

    @property
    def bounds(self) -> FloatArray:
        """Minimum and maximum corner, of shape (2, 3)."""
        return np.array([self.x, self.y, (0, self.ceiling or OPEN_WALL_HEIGHT_M)]).T.copy()


@validated
class Wall:
    """A free-standing wall, screen, mirror or pane of glass.

    Attributes
    ----------
    start, end : (float, float)
        Ends of its centre line.
    height, thickness : float
    door : float
        Width of an opening in its middle, or 0 for none.
    reflectance : float
        Fraction of rays that it reflects like a mirror.
    transparent : bool
        Whether the other rays pass through it, as through glass, instead of returning from it.
    """

    start: Point
    end: Point
    height: Annotated[float, Field(gt=0, le=30)] = 3.0
    thickness: Annotated[float, Field(gt=0, le=20)] = 0.1
    door: Annotated[float, Field(ge=0)] = 0.0
    reflectance: Fraction = 0.0
    transparent: bool = False

    def __post_init__(self) -> None:
        if self.door >= abs(complex(*self.end) - complex(*self.start)):
            raise LgeiError(
                f"the wall from {list(self.start)} to {list(self.end)} must be longer than "
                f"door={self.door:g} m"
            )

    def build_boxes(self) -> list[Box]:
        """Return one box, or the two sides of the door and its lintel."""
        start, span = complex(*self.start), complex(*self.end) - complex(*self.start)
        length, direction = abs(span), span / abs(span)
        left, right = (length - self.door) / 2, (length + self.door) / 2
        sections = [(0.0, length, 0.0)]
        if self.door:
            sections = [(0.0, left, 0.0), (right, length, 0.0), (left, right, DOOR_HEIGHT_M)]
        return [
            Box(
                *(center.real, center.imag, direction.real, direction.imag),
                *((last - first) / 2, self.thickness / 2, bottom, self.height),
                opacity=self.reflectance if self.transparent else 1.0,
                reflectance=self.reflectance,
            )
            for first, last, bottom in sections
            for center in [start + direction * (first + last) / 2]
            if bottom < self.height
        ]


@validated
class Cart:
    """A box on wheels. The defaults describe a loaded roll cage.

    Attributes
    ----------
    length, width, height : float
    opacity : float
        Fraction of rays that each side stops: 1 if solid, about 0.3 for an empty wire cage.
    pushed_by : str or None
        Name of the subject who walks behind it, or None if it moves alone.
    """

    length: Annotated[float, Field(ge=0.2, le=3)] = 0.8
    width: Annotated[float, Field(ge=0.2, le=2)] = 0.7
    height: Annotated[float, Field(ge=0.2, le=2.5)] = 1.7
    opacity: Fraction = 1.0
    pushed_by: str | None = None

    def build_box(self, position: complex, heading: float) -> Box:
        """Return the box at `position`, with its length along `heading` (radians)."""
        pose = position.real, position.imag, np.cos(heading), np.sin(heading)
        size = self.length / 2, self.width / 2, CART_CLEARANCE_M, self.height
        return Box(*pose, *size, self.opacity)


@dataclass(frozen=True)
class Site:
    """The static surroundings of a scene.

    Attributes
    ----------
    room : Room or None
        The enclosure, or None for the courtyard with its poles and foliage.
    walls : tuple of Wall
    """

    room: Room | None = None
    walls: tuple[Wall, ...] = ()

    def build_boxes(self) -> list[Box]:
        """Return the boxes of all walls."""
        return [box for wall in self.walls for box in wall.build_boxes()]

    def validate_clearance(self, xy: ComplexArray, z: float, margin_m: float, label: str) -> None:
        """Check that positions are inside the room and clear of the walls.

        Parameters
        ----------
        xy : complex ndarray of shape (N,)
        z : float
            Their height above the ground.
        margin_m : float
            Minimum horizontal distance from any wall.
        label : str
            What the error message calls the positions.
        """
        if self.room:
            low, high = self.room.bounds
            points = np.column_stack([xy.real, xy.imag])
            is_inside = (points > low[:2] + margin_m) & (points < high[:2] - margin_m)
            if not is_inside.all() or z >= (self.room.ceiling or np.inf):
                raise LgeiError(
                    f"{label} must be more than {margin_m:g} m inside the room: "
                    f"x={list(self.room.x)}, y={list(self.room.y)}, ceiling={self.room.ceiling}"
                )
        for wall in self.walls:
            for box in wall.build_boxes():
                local = (xy - complex(box.x, box.y)) / complex(box.cos, box.sin)
                gap = np.hypot(
                    (abs(local.real) - box.half_length).clip(0),
                    (abs(local.imag) - box.half_width).clip(0),
                )
                if box.bottom <= z <= box.top and (gap <= margin_m).any():
                    raise LgeiError(
                        f"{label} must be more than {margin_m:g} m from the wall from "
                        f"{list(wall.start)} to {list(wall.end)}"
                    )


COURTYARD = Site()
