"""Scenarios: the subjects, site and sensors of a simulation, and their TOML files."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any
from zlib import crc32

from pydantic import Field

from lgei.core.errors import FileError, LgeiError
from lgei.core.sensors import get_sensor
from lgei.core.validation import validated
from lgei.io.velodyne.calibration import read_calibration
from lgei.simulate.bodies import Person, draw_people, make_child
from lgei.simulate.gesture_schedule import GestureSampler
from lgei.simulate.mount import Mount
from lgei.simulate.passes import Passes, simulate_passes
from lgei.simulate.scene import Scene, draw_drivers, perform, validate_size
from lgei.simulate.seats import Seat, add_seated_person
from lgei.simulate.site import Cart, Room, Site, Wall

DEFAULT_SCENARIO_PATH = Path(__file__).with_name("default.toml")
EXAMPLE_DIRECTORY = Path(__file__).with_name("examples")
REPEATED_SECTIONS = {"mount": Mount, "wall": Wall, "cart": Cart, "seat": Seat}
SINGLE_SECTIONS = {"room": Room, "passes": Passes}


@validated
class Scenario:
    """The settings of a simulation.

    Attributes
    ----------
    name : str
        Together with a seed, it selects the subjects.
    people : int
        Number of walking subjects.
    segments : int
        Number of separate sequences of the same subjects.
    seconds, across, standing : float
        The arguments of `perform`, for each segment. They are not used with `passes`.
    mounts : tuple of Mount
    children : int
        How many of the walking subjects, counted from the last, are children 1.1 m tall.
    room : Room or None
    walls : tuple of Wall
    passes : Passes or None
        If given, subjects enter and exit along a route instead of staying in the area.
    carts : tuple of Cart
    seats : tuple of Seat
        Each adds a subject.
    """

    name: str = "scenario"
    people: Annotated[int, Field(ge=0, le=100)] = 3
    segments: Annotated[int, Field(ge=1, le=100)] = 1
    seconds: Annotated[float, Field(ge=0.1, le=86400)] = 60.0
    across: Annotated[float, Field(ge=2, le=100)] = 6.0
    standing: Annotated[float, Field(ge=0, le=1)] = 0.05
    mounts: tuple[Mount, ...] = (Mount(),)
    children: Annotated[int, Field(ge=0)] = 0
    room: Room | None = None
    walls: tuple[Wall, ...] = ()
    passes: Passes | None = None
    carts: tuple[Cart, ...] = ()
    seats: tuple[Seat, ...] = ()

    def __post_init__(self) -> None:
        if self.children > self.people:
            raise LgeiError(f"children={self.children} exceeds people={self.people}")
        if self.passes is None and (self.people or self.carts or not self.seats):
            validate_size(self.people + len(draw_drivers(self.carts)), self.seconds, self.across)
            for mount in self.mounts:
                mount.validate_outside_area(self.across)

    def draw_subjects(self, seed: int) -> list[Person]:
        """Return the walking subjects of `seed`. They differ between scenario names."""
        subjects, adult_count = self._draw_adults(self.people, seed), self.people - self.children
        return subjects[:adult_count] + [make_child(person) for person in subjects[adult_count:]]

    def simulate_scene(
        self,
        seed: int,
        segment: int = 0,
        people: Sequence[Person] | None = None,
        gestures: GestureSampler | None = None,
    ) -> Scene:
        """Simulate one segment.

        Parameters
        ----------
        seed : int
        segment : int
            Index of the segment, from 0.
        people : sequence of Person, optional
            The walking subjects; by default, `draw_subjects(seed)`.
        gestures : GestureSampler, optional

        Returns
        -------
        Scene
        """
        scene_seed, site = (seed, crc32(self.name.encode()), segment), Site(self.room, self.walls)
        people = people or self.draw_subjects(seed)
        if self.passes:
            if gestures:
                raise LgeiError("subjects make no gestures in a scenario with [passes]")
            scene = simulate_passes(people, scene_seed, self.passes, site, self.carts)
        elif people or self.carts:
            settings = self.seconds, scene_seed, self.across, self.standing
            scene = perform(people, *settings, gestures, site, self.carts)
        else:
            scene = Scene([], self.seconds, self.across, scene_seed, site)
        seated = self._draw_adults(self.people + len(self.seats), seed)[self.people :]
        for person, seat in zip(seated, self.seats, strict=True):
            scene = add_seated_person(scene, person, seat)
        return scene

    def find_mount(self, sensor: str) -> Mount | None:
        """Return the first mount of the model `sensor`, or None."""
        target = Mount(sensor)
        name = (target.pattern or target.model).name
        return next((m for m in self.mounts if (m.pattern or m.model).name == name), None)

    def get_mount(self, sensor: str) -> Mount:
        """Return the first mount of the model `sensor`, or raise `LgeiError`."""
        if mount := self.find_mount(sensor):
            return mount
        sensors = ", ".join(mount.sensor for mount in self.mounts)
        raise LgeiError(f"scenario {self.name} has no {sensor}, only {sensors}")

    def _draw_adults(self, count: int, seed: int) -> list[Person]:
        return draw_people(count, (seed, crc32(self.name.encode())))


def read_scenario(path: str | PathLike[str] | None = None) -> Scenario:
    """Read a scenario file.

    Parameters
    ----------
    path : path-like, optional
        A TOML file or, if there is no such file, the name of one in `EXAMPLE_DIRECTORY`. By
        default, three subjects walk 6 m from a VLP-16.

    Returns
    -------
    Scenario
        Named after the file, unless it sets `name`.
    """
    path = Path(path or DEFAULT_SCENARIO_PATH)
    examples = {file.stem: file for file in sorted(EXAMPLE_DIRECTORY.glob("*.toml"))}
    if not path.is_file() and not path.suffix:
        if str(path) not in examples:
            raise FileError(path, f"is neither a file nor an example: {', '.join(examples)}")
        path = examples[str(path)]
    try:
        return _parse_scenario(_lowercase_keys(tomllib.loads(path.read_text("utf-8-sig"))), path)
    except OSError as error:
        target = "it" if error.filename == str(path) else error.filename
        raise FileError(path, f"cannot read {target}: {error.strerror}") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        advice = 'write lines such as `height = 1.8` or `sensor = "VLP-16"`, saved as UTF-8'
        raise FileError(path, f"is not a TOML file: {error}; {advice}") from error
    except LgeiError as error:
        raise FileError(path, str(error)) from error


def _parse_scenario(settings: dict[str, Any], path: Path) -> Scenario:
    if not settings:
        raise LgeiError("contains no settings")
    if "passes" in settings and (unused := settings.keys() & {"seconds", "across", "standing"}):
        raise LgeiError(f"{min(unused)} cannot be set in a scenario with [passes]")
    for section in REPEATED_SECTIONS:
        if f"{section}s" in settings:
            raise LgeiError(f"Scenario has no setting '{section}s'; did you mean {section}?")
        if tables := settings.pop(section, None):
            tables = tables if isinstance(tables, list) else [tables]
            settings[f"{section}s"] = [_parse_section(section, table, path) for table in tables]
    for section in SINGLE_SECTIONS.keys() & settings:
        settings[section] = _parse_section(section, settings[section], path)
    settings.setdefault("name", path.stem)
    return Scenario(**settings)


def _parse_section(section: str, table: object, path: Path) -> object:
    if not isinstance(table, dict):
        header = f"[[{section}]]" if section in REPEATED_SECTIONS else f"[{section}]"
        raise LgeiError(f"the settings of {section} go under a line that says {header}")
    settings = _lowercase_keys(table)
    if section == "mount" and isinstance(settings.get("calibration"), str):
        calibration_path = path.parent / settings["calibration"].replace("\\", "/")
        model = get_sensor(str(settings.get("sensor", Mount.sensor)))
        settings["calibration"] = read_calibration(calibration_path, model)
    return (REPEATED_SECTIONS | SINGLE_SECTIONS)[section](**settings)


def _lowercase_keys(table: dict[str, Any]) -> dict[str, Any]:
    for key, count in Counter(map(str.lower, table)).items():
        if count > 1:
            raise LgeiError(f"{key} is given twice, in different letter case")
    return {key.lower(): value for key, value in table.items()}
