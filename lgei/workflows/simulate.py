"""`lgei simulate`: write a simulated recording and its ground truth."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from lgei.core.errors import FileError, LgeiError
from lgei.io.atomic_write import atomic_directory
from lgei.io.csv_tables import write_table
from lgei.io.pcap.writer import write_pcap
from lgei.io.pointcloud.filename_timestamps import format_frame_name
from lgei.io.pointcloud.pcd import write_pcd
from lgei.io.velodyne.calibration import read_calibration, write_calibration
from lgei.simulate import View, read_scenario
from lgei.simulate.gestures import ScriptedGestures
from lgei.simulate.sensor_simulation import TRUTH_COLUMNS

CAPTURE_NAME, POINT_DIRECTORY_NAME = "capture.pcap", "point_frames"
OUTPUT_NAMES = (
    *(CAPTURE_NAME, POINT_DIRECTORY_NAME, "calibration.yaml"),
    *("truth.csv", "true_events.csv", "true_distractors.csv"),
)
# The columns by which the truth.csv of any release is recognised.
_TRUTH_SIGNATURE = ",".join(TRUTH_COLUMNS[:10]).encode()


def simulate_recording(
    output: str | PathLike[str],
    scenario: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    segment: int = 1,
    people: int | None = None,
    seconds: float | None = None,
    only: str | None = None,
    gestures: bool = False,
    sensor: str | None = None,
    calibration: str | PathLike[str] | None = None,
    **mount_settings: float | None,
) -> pd.DataFrame:
    """Write a simulated recording and its ground truth (docs/simulator.md).

    Parameters
    ----------
    output : path-like
        The output directory. An earlier simulation in it is replaced.
    scenario : path-like, optional
        A scenario file, or the name of an example.
    seed : int
        Selects the subjects.
    segment : int
        Selects a sequence of those subjects, from 1.
    people, seconds : optional
        Override the scenario's values.
    only : str, optional
        The name of one subject, who walks alone.
    gestures : bool
        Whether subjects stop to gesture.
    sensor : str, optional
        Selects the scenario's mount of this model, or else replaces the first mount's model.
    calibration : path-like, optional
        A beam table that replaces the mount's.
    **mount_settings : float
        Override the fields of the `Mount`, such as `distance`.

    Returns
    -------
    DataFrame
        The content of truth.csv.
    """
    if seed < 0 or segment < 1:
        raise LgeiError(f"expected seed >= 0 and segment >= 1, got {seed=}, {segment=}")
    settings = read_scenario(scenario)
    if settings.passes and seconds is not None:
        raise LgeiError("seconds cannot be set in a scenario with [passes]")
    settings = replace(settings, **_drop_none(people=people, seconds=seconds))
    mount = settings.mounts[0]
    if sensor:
        mount = settings.find_mount(sensor) or replace(mount, sensor=sensor, calibration=None)
    beams = read_calibration(calibration, mount.model) if calibration else None
    mount = replace(mount, **_drop_none(calibration=beams, **mount_settings))

    subjects = settings.draw_subjects(seed)
    if only is not None:
        names = ", ".join(person.name for person in subjects)
        subjects = [person for person in subjects if person.name == only.upper()]
        if not subjects:
            raise LgeiError(f"{only=} is not among the walking subjects: {names}")
        settings = replace(settings, carts=(), seats=())
    sampler = ScriptedGestures() if gestures else None
    view = View(settings.simulate_scene(seed, segment - 1, subjects, sampler), mount)
    return _write_outputs(view, Path(output))


def _write_outputs(view: View, output_directory: Path) -> pd.DataFrame:
    _validate_output_directory(output_directory, writes_points=view.mount.pattern is not None)
    frame_names = set()
    with atomic_directory(output_directory) as staging_directory:
        if view.mount.pattern:
            (staging_directory / POINT_DIRECTORY_NAME).mkdir()
            for frame in view.recording():
                frame_names.add(name := f"{format_frame_name(frame)}.pcd")
                write_pcd(frame, staging_directory / POINT_DIRECTORY_NAME / name)
        else:
            write_pcap(view.packets(), staging_directory / CAPTURE_NAME)
            write_calibration(view.mount.beams, staging_directory / "calibration.yaml")
        write_table(truth := view.truth(), staging_directory / "truth.csv")
        write_table(view.events(), staging_directory / "true_events.csv")
        write_table(view.distractors(), staging_directory / "true_distractors.csv")
    for path in (output_directory / POINT_DIRECTORY_NAME).glob("frame[0-9]*_*s.pcd"):
        if path.name not in frame_names:
            path.unlink()
    return truth


def _validate_output_directory(directory: Path, writes_points: bool) -> None:
    """Allow only an earlier simulation to be replaced: a real capture may have the same name."""
    protected_names: tuple[str, ...] = OUTPUT_NAMES
    reason = "is not from an earlier simulation"
    if (truth_path := directory / "truth.csv").is_file():
        with truth_path.open("rb") as file:
            if _TRUTH_SIGNATURE in file.readline(2 * len(_TRUTH_SIGNATURE)):
                protected_names = (CAPTURE_NAME if writes_points else POINT_DIRECTORY_NAME,)
                reason = "is the recording of another type of sensor"
    for name in protected_names:
        if (directory / name).exists():
            raise FileError(directory / name, f"{reason}; use another output directory")


def _drop_none(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
