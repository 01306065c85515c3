"""Plots of sensor placements: accuracy by mounting, and the beams that hit a subject."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from lgei.core.sensors import Calibration
from lgei.simulate import Mount, Scene, View, draw_people, perform
from lgei.simulate.bodies import Build
from lgei.visualization.plots import FIGURE_WIDTH_IN, get_sensor_colour, plot_interval_lines
from lgei.visualization.style import PALETTE

BODY_GREY = "0.85"


def plot_accuracy_by_height(table: pd.DataFrame, target: float) -> list[Figure]:
    """Plot one sensor's `table` as a figure per height, with a line per tilt."""
    figures = []
    for height_m, rows in table.groupby("mount_height"):
        figures.append(Figure((3.6, 3.1), layout="constrained"))
        ax, rows = figures[-1].subplots(), rows.assign(tilt=rows["tilt"].map("tilt {:g}°".format))
        plot_accuracy_by_distance(ax, rows, "tilt", target, table["distance"].unique())
        ax.set_title(f"mounted at {height_m:g} m")
    return figures


def plot_accuracy_grids(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot each sensor's table as a grid of accuracies by mounting and distance."""
    figure = Figure((FIGURE_WIDTH_IN, 3.6), layout="constrained")
    axes = figure.subplots(1, len(tables), sharey=True, squeeze=False)[0]
    for ax, (sensor, table) in zip(axes, tables.items(), strict=True):
        grid = table.pivot(index=["mount_height", "tilt"], columns="distance", values="accuracy")
        ax.imshow(grid, cmap="Blues", vmin=0, vmax=1.1, aspect="auto")
        for (row, column), accuracy in np.ndenumerate(grid):
            text_colour = "white" if accuracy > 0.65 else "black"
            ax.text(
                column, row, f"{100 * accuracy:.0f}", ha="center", va="center", color=text_colour
            )
        ax.set_xticks(range(grid.shape[1]), [f"{distance:g}" for distance in grid.columns])
        ax.set_yticks(range(len(grid)), [f"{height:g} m, {tilt:g}°" for height, tilt in grid.index])
        ax.set_xlabel("distance (m)")
        ax.set_title(sensor, color=get_sensor_colour(sensor))
    axes[0].set_ylabel("height and tilt")
    figure.suptitle("windows identified correctly (%)")
    return figure


def plot_accuracy_by_distance(
    ax: Axes, table: pd.DataFrame, hue: str, target: float, ticks: Sequence[float]
) -> None:
    """Plot a line per `hue` on a logarithmic distance axis, and `target` as a dotted line."""
    plot_interval_lines(ax, table, x="distance", hue=hue)
    ax.axhline(target, color="0.4", linestyle=":", linewidth=1)
    ax.set(xscale="log", xlabel="distance (m)", ylabel="windows identified correctly")
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.minorticks_off()


def plot_beam_coverage(mount: Mount, distances: Sequence[float]) -> Figure:
    """Plot the beams from the side, and one frame's returns from a subject at `distances` (m)."""
    scene, frame = _simulate_reference_subject()
    figure = Figure((FIGURE_WIDTH_IN, 4.8), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(1, 1.2))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    colour = get_sensor_colour(mount.model.family, PALETTE[0])

    ax, max_distance_m = above.subplots(), 1.05 * max(distances)
    slopes = np.tan(mount.beams.elevation_rad - np.radians(mount.tilt))
    ax.plot(
        [0, max_distance_m],
        mount.height + np.outer([0, max_distance_m], slopes),
        color=colour,
        linewidth=0.5,
    )
    ax.vlines(distances, 0, scene.people[0].stature, color="0.25", linewidth=3)
    ax.plot(0, mount.height, "s", color=colour, clip_on=False)
    ax.set(xlim=(0, max_distance_m), ylim=(0, max(mount.height, 2) + 0.6))
    ax.set(xlabel="distance (m)", ylabel="height (m)")
    ax.set_title(f"{mount.sensor} at {mount.height:g} m, tilt {mount.tilt:g}°")

    dense_beams = Calibration.from_angles(np.radians(np.linspace(-11.5, 9.5, 64)))
    body = _compute_side_view(
        scene, frame, Mount("HDL-64E", 6, 1, noise=0, dropout=0, calibration=dense_beams)
    )
    axes = below.subplots(1, len(distances), sharey=True, squeeze=False)[0]
    for ax, distance in zip(axes, distances, strict=True):
        points = _compute_side_view(scene, frame, replace(mount, distance=distance, rate=10))
        ax.scatter(*body, s=6, color=BODY_GREY, linewidth=0, marker="s")
        ax.scatter(*points, s=4, color=colour, linewidth=0)
        ax.set(xlim=(-0.55, 0.55), ylim=(0, 1.9), aspect=1, xticks=[])
        ax.set_title(f"{distance:g} m\n{points.shape[1]} points", size=9)
    axes[0].set_ylabel("height (m)")
    return figure


def _simulate_reference_subject() -> tuple[Scene, int]:
    """Return a scene of one average subject, and a frame with a side view of a full stride."""
    scene = perform([replace(draw_people(1, 0)[0], build=Build())], 30, 0, standing=0)
    (actor,), times = scene.actors, np.arange(0, 30, 0.1)
    trajectory = actor.trajectory
    position, heading, phase = (
        np.interp(times, trajectory.times, v)
        for v in (trajectory.position, trajectory.heading, trajectory.phase)
    )
    cost = np.abs(position) + 2 * abs(np.cos(heading)) + abs(np.sin(2 * np.pi * phase))
    return scene, int(cost.argmin())


def _compute_side_view(scene: Scene, frame: int, mount: Mount) -> NDArray[np.float32]:
    """Return the forward and up coordinates (2, P) of the returns in `frame`."""
    (track,) = View(replace(scene, seconds=(frame + 1) / mount.rate), mount).tracks()
    return track[frame:].local[:, ::2].T
