"""`lgei plan`: evaluate placements of a sensor in simulation, and recommend one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated

import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from lgei.core.errors import FileError, LgeiError
from lgei.core.jobs import run_all
from lgei.core.sensors import SENSORS, get_sensor
from lgei.core.validation import validated
from lgei.evaluation.observation import observe_view
from lgei.evaluation.placement import (
    AREA_DIAMETER_M,
    FAILURE_ACCURACY,
    FAR_DISTANCES_M,
    MAX_SIMULTANEOUS_SUBJECTS,
    MOUNTING_COLUMNS,
    NEAR_DISTANCES_M,
    Method,
    PlacementProtocol,
    Recommendation,
    evaluate_placement,
    recommend_placement,
    summarise_placements,
)
from lgei.io.atomic_write import atomic_directory
from lgei.io.csv_tables import write_table
from lgei.io.velodyne.calibration import read_calibration
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.simulate import Mount
from lgei.visualization import placement_plots, plots
from lgei.visualization.reports.html import write_page

DEFAULT_HEIGHTS_M, DEFAULT_TILTS_DEG = (1.1, 2.0, 3.0), (0.0, 5.0, 15.0)
TRACKED_COLUMNS = {"accuracy": "tracked", "low": "tracked_low", "high": "tracked_high"}
# By laser count: the firing pattern for a calibration without a model, and the default casts.
DEFAULT_MODELS = {16: "VLP-16", 32: "HDL-32E", 64: "HDL-64E"}
DEFAULT_CAST_COUNTS = {16: 5, 32: 3, 64: 3}


@validated
class PlanSettings:
    """The number of subject groups, the first group's seed, and the minimum usable accuracy."""

    casts: Annotated[int, Field(ge=2, le=100)]  # A confidence interval needs two.
    seed: Annotated[int, Field(ge=0, le=1_000_000_000)]
    target: Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class Plan:
    """The `table` of plan.csv, and the `advice` for a group of `people` and a `target` accuracy."""

    table: pd.DataFrame
    advice: Recommendation
    people: int
    target: float

    def __str__(self) -> str:
        best, sensor = self.advice, self.table["sensor"].iloc[0]
        tilt = f"tilted {'down' if best.tilt > 0 else 'up'} by {abs(best.tilt):g}°"
        mounting = f"{best.mount_height:g} m high and {tilt if best.tilt else 'level'}"
        goal = f"{self.target:.0%} of 6 s windows in a simulated group of {self.people}"
        if best.usable is None:
            return (
                f"No evaluated placement of the {sensor} identifies {goal}. The best is "
                f"{best.accuracy:.0%}, at {best.distance:g} m, {mounting}."
            )
        near, far = best.usable
        span = f"from {near:g} to {far:g} m" if near < far else f"only at {near:g} m"
        return (
            f"Mount the {sensor} {mounting}, {best.distance:g} m from the middle of the walking "
            f"area. At that height and tilt it identifies at least {goal}, {span}."
        )


def plan(
    sensor: str | None = None,
    output: str | PathLike[str] | None = None,
    *,
    calibration: str | PathLike[str] | None = None,
    rate: float = 10.0,
    people: int = 5,
    distances: Sequence[float] = (),
    heights: Sequence[float] = DEFAULT_HEIGHTS_M,
    tilts: Sequence[float] = DEFAULT_TILTS_DEG,
    casts: int | None = None,
    seed: int = 0,
    target: float = 0.9,
    scheduler: str | None = None,
) -> Plan:
    """Evaluate placements of a sensor in simulation, and recommend one.

    Parameters
    ----------
    sensor : str, optional
        The sensor's model.
    output : path, optional
        A directory for plan.csv and report.html.
    calibration : path, optional
        A beam table, in place of the model's.
    rate : float
        Revolutions per second.
    people : int
        The number of subjects to distinguish.
    distances : sequence of float
        Metres to the centre of the walking area. By default, from 4 m until identification fails.
    heights, tilts : sequence of float
        Metres above the ground, and degrees of downward tilt.
    casts, seed : int
        The number of random subject groups that select the mounting, and the seed of the first.
        As many further groups measure its accuracy.
    target : float
        The minimum accuracy of a usable placement, in (0, 1].
    scheduler : str, optional
        The address of a Dask scheduler.

    Returns
    -------
    Plan
    """
    mount = replace(_build_mount(sensor, calibration), rate=rate)
    cast_count = DEFAULT_CAST_COUNTS[mount.model.laser_count] if casts is None else casts
    settings, protocol = PlanSettings(cast_count, seed, target), PlacementProtocol(people)
    seeds = range(settings.seed, settings.seed + settings.casts)
    mountings = list(product(heights or DEFAULT_HEIGHTS_M, tilts or DEFAULT_TILTS_DEG))
    sweep = partial(sweep_placements, mount, protocol=protocol, scheduler=scheduler)

    def build_plan() -> Plan:
        table = sweep(mountings, distances, seeds, perfect_tracking=True)
        best = recommend_placement(table, target)
        rows = table[(table["mount_height"] == best.mount_height) & (table["tilt"] == best.tilt)]
        # New groups, since the best of several mountings is biased upwards on those that chose it.
        test_seeds = range(seeds.stop, seeds.stop + len(seeds))
        tracked = sweep([(best.mount_height, best.tilt)], rows["distance"].tolist(), test_seeds)
        scores = tracked[["distance", *MOUNTING_COLUMNS, *TRACKED_COLUMNS]]
        table = table.drop(columns=["method", "lost"])
        table = table.merge(scores.rename(columns=TRACKED_COLUMNS), how="left")
        if calibration:
            table["sensor"] = f"{mount.sensor} with {Path(calibration).name}"
        return Plan(table, recommend_placement(tracked, target), people, target)

    if output is None:
        return build_plan()
    with atomic_directory(output) as directory:  # Entered first, so that a bad path fails at once.
        result = build_plan()
        write_table(result.table, directory / "plan.csv")
        _write_report(result, mount, protocol, len(seeds), directory / "report.html")
    return result


def sweep_placements(
    mount: Mount,
    mountings: Sequence[tuple[float, float]],
    distances: Sequence[float],
    seeds: Sequence[int],
    *,
    protocol: PlacementProtocol,
    perfect_tracking: bool = False,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Return `summarise_placements` for each (height, tilt) of `mountings` at `distances`.

    Without `distances`, each mounting moves outwards until it is below FAILURE_ACCURACY.
    """
    observe = partial(observe_view, perfect_tracking=perfect_tracking)
    methods = {"ours": Method(OpenSetClassifier())}
    stages = [sorted(set(distances))] if distances else [NEAR_DISTANCES_M, *zip(FAR_DISTANCES_M)]
    results = []
    for stage in stages:
        mounts = [
            replace(mount, distance=distance, height=height, tilt=tilt)
            for (height, tilt), distance in product(sorted(set(mountings)), stage)
        ]
        for each in mounts:
            each.validate_outside_area(AREA_DIAMETER_M)
        results += run_all(
            lambda job: evaluate_placement(job[0], job[1], methods, protocol, observe),
            product(mounts, seeds),
            description=f"{mount.sensor} out to {stage[-1]:g} m",
            scheduler=scheduler,
        )
        table = summarise_placements(pd.concat(results))
        working = table[(table["distance"] == stage[-1]) & (table["accuracy"] >= FAILURE_ACCURACY)]
        if not (mountings := list(working[MOUNTING_COLUMNS].itertuples(index=False, name=None))):
            break
    return table


def _build_mount(sensor: str | None, calibration: str | PathLike[str] | None) -> Mount:
    model = get_sensor(sensor) if sensor else None
    if calibration is None:
        if model is None:
            raise LgeiError(f"give --sensor ({', '.join(SENSORS)}) or --calibration")
        return Mount(model.family)
    beams = read_calibration(calibration, model)
    if len(beams) not in DEFAULT_MODELS:
        raise FileError(calibration, f"has {len(beams)} beams; 16, 32 or 64 can be simulated")
    return Mount(model.family if model else DEFAULT_MODELS[len(beams)], calibration=beams)


def _write_report(
    result: Plan, mount: Mount, protocol: PlacementProtocol, cast_count: int, path: Path
) -> None:
    table, best = result.table, result.advice
    tracked = table.dropna(subset="tracked")
    mount = replace(mount, height=best.mount_height, tilt=best.tilt)
    distances = tracked["distance"].tolist()[:: -(-len(tracked) // 10)]
    write_page(
        "plan.html",
        path,
        plan=result,
        protocol=protocol,
        cast_count=cast_count,
        area_diameter_m=AREA_DIAMETER_M,
        group_size=min(MAX_SIMULTANEOUS_SUBJECTS, protocol.people),
        rate_hz=mount.rate,
        tracked_rows=tracked.to_dict("records"),
        rows=table.to_dict("records"),
        curves=[
            *map(_encode_figure, placement_plots.plot_accuracy_by_height(table, result.target))
        ],
        beams=_encode_figure(placement_plots.plot_beam_coverage(mount, distances)),
    )


def _encode_figure(figure: Figure) -> str:
    plots.label_simulated(figure)
    return plots.encode_figure_uri(figure)
