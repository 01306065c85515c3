"""The study's style, and the plots that several notebooks share."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from PIL import Image

from lgei.visualization.style import GREY, PALETTE

SENSOR_COLOURS = dict(
    zip(("HDL-64E", "VLP-16", "Puck Hi-Res", "HDL-32E", "VLP-32C"), PALETTE, strict=False)
)
FIGURE_WIDTH_IN = 9.0  # The width of a notebook's column at 100 dpi.


def use_style() -> None:
    """Apply the study's matplotlib style."""
    plt.rcParams.update(
        {
            "figure.figsize": (FIGURE_WIDTH_IN, 3.4),
            "figure.dpi": 100,
            "figure.constrained_layout.use": True,
            "figure.titlesize": 11,
            "font.size": 9.5,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "axes.prop_cycle": plt.cycler(color=PALETTE),
            "grid.color": "0.9",
            "legend.frameon": False,
        }
    )


def show_figure(figure: Figure, *, simulated: bool = True, save: str | Path | None = None) -> None:
    """Display a figure in a notebook as a PNG, write it to `save` (PNG or SVG), and close it."""
    from IPython import display

    if simulated:
        label_simulated(figure)
    image = encode_png(figure)
    if save is not None:
        Path(save).parent.mkdir(parents=True, exist_ok=True)
        Path(save).write_bytes(encode_svg(figure) if Path(save).suffix == ".svg" else image)
    plt.close(figure)
    display.display(display.Image(image))


def label_simulated(figure: Figure) -> None:
    """Write "simulated" below the lower right corner of `figure`."""
    figure.text(1, 0, "simulated", ha="right", va="top", style="italic", size=9, color="0.35")


def encode_png(figure: Figure) -> bytes:
    """Encode `figure` as a PNG of 256 colours, about a third of the size of matplotlib's."""
    full, compact = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", bbox_inches="tight", pil_kwargs={"compress_level": 0})
    image = Image.open(full).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(compact, "png", optimize=True)
    return compact.getvalue()


def encode_figure_uri(figure: Figure) -> str:
    """Return `figure` as a PNG data URI, for the `src` of an `img` element."""
    return "data:image/png;base64," + base64.b64encode(encode_png(figure)).decode()


def encode_svg(figure: Figure) -> bytes:
    """Encode `figure` as an SVG with real text. Equal figures give equal bytes."""
    buffer = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lgei"}):
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})
    return buffer.getvalue()


def get_sensor_colour(label: str, default: str = "black") -> str:
    """Return the colour of the sensor with whose name `label` starts, or `default`."""
    return next(
        (SENSOR_COLOURS[sensor] for sensor in SENSOR_COLOURS if label.startswith(sensor)), default
    )


def create_sensor_axes(
    sensors: Iterable[str], height: float = 3.4
) -> tuple[Figure, dict[str, Axes]]:
    """Create one titled plot per sensor, with shared axes, `height` inches high."""
    labels = list(sensors)
    figure, axes = plt.subplots(
        1, len(labels), figsize=(FIGURE_WIDTH_IN, height), sharex=True, sharey=True, squeeze=False
    )
    for label, ax in zip(labels, axes[0], strict=True):
        ax.set_title(label, color=get_sensor_colour(label))
    return figure, dict(zip(labels, axes[0], strict=True))


def plot_image_rows(
    rows: Mapping[str, Sequence[NDArray | None]],
    titles: Sequence[str] = (),
    *,
    vmax: float = 1.0,
    cmap: str = "gray",
    size: float = 1.15,
) -> Figure:
    """Plot labelled `rows` of images, each `size` inches wide. An image of None leaves a gap."""
    columns = max(len(images) for images in rows.values())
    size = min(size, (FIGURE_WIDTH_IN - 0.5) / columns)
    shapes = [image.shape for images in rows.values() for image in images if image is not None]
    image_height, image_width = shapes[0][:2] if shapes else (4, 3)
    figure, axes = plt.subplots(
        len(rows),
        columns,
        figsize=(size * columns + 0.5, size * image_height / image_width * len(rows) + 0.35),
        squeeze=False,
        subplot_kw={"xticks": [], "yticks": [], "frame_on": False},
    )
    for row, (label, images) in zip(axes, rows.items(), strict=True):
        row[0].set_ylabel(label, color=get_sensor_colour(label))
        for ax, image in zip(row, images, strict=False):
            if image is not None:
                ax.imshow(image, cmap=cmap, vmin=0, vmax=vmax)
    for ax, title in zip(axes[0], titles, strict=False):
        ax.set_title(title, size=9)
    return figure


def plot_confusion(
    ax: Axes, counts: pd.DataFrame, *, colour: str = PALETTE[0], title: str = ""
) -> None:
    """Plot `counts` of true (rows) against predicted (columns) classes, normalised by row."""
    fractions = counts.div(counts.sum(axis=1), axis=0).fillna(0).to_numpy(float)
    ax.imshow(
        fractions, cmap=LinearSegmentedColormap.from_list("", ["white", colour]), vmin=0, vmax=1
    )
    for row, column in np.argwhere(fractions >= 0.005):
        fraction = fractions[row, column]
        text_colour = "white" if fraction > 0.7 else "black"
        ax.text(
            column,
            row,
            f"{100 * fraction:.0f}",
            ha="center",
            va="center",
            color=text_colour,
            size=8.5,
        )
    ax.set_xticks(
        range(counts.shape[1]), map(str, counts.columns), rotation=45, rotation_mode="xtick"
    )
    ax.set_yticks(range(counts.shape[0]), map(str, counts.index))
    ax.set(xlabel="predicted (% of row)", ylabel="true", title=title)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color="0.8")


def plot_interval_bars(
    ax: Axes,
    table: pd.DataFrame,
    *,
    x: str,
    hue: str = "sensor",
    y: str = "accuracy",
    low: str = "low",
    high: str = "high",
    reference: str | None = None,
) -> None:
    """Plot the fractions `y` as bars with intervals, and the column `reference` as diamonds."""
    positions = {value: position for position, value in enumerate(table[x].unique())}
    groups = _group_by_hue(table, hue)
    width = 0.8 / len(groups)
    for index, (label, colour, rows) in enumerate(groups):
        centres = np.array([positions[value] for value in rows[x]]) + (index + 0.5) * width - 0.4
        ax.bar(centres, rows[y], 0.92 * width, color=colour, label=label)
        ax.vlines(centres, rows[low], rows[high], color="black", linewidth=1.2)
        if reference:
            name = reference if index == 0 else None
            ax.plot(centres, rows[reference], "D", color="white", mec="black", ms=5.5, label=name)
    ax.set_xticks(range(len(positions)), map(str, positions))
    _format_percent_axis(ax, y)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_interval_lines(
    ax: Axes,
    table: pd.DataFrame,
    *,
    x: str,
    hue: str = "sensor",
    y: str = "accuracy",
    low: str = "low",
    high: str = "high",
) -> None:
    """Plot the fractions `y` against `x`, with a band if `table` has the column `low`."""
    for index, (label, colour, rows) in enumerate(_group_by_hue(table, hue)):
        ax.plot(rows[x], rows[y], marker="os^Dv"[index % 5], ms=4, color=colour, label=label)
        if low in rows:
            ax.fill_between(rows[x], rows[low], rows[high], color=colour, alpha=0.15, linewidth=0)
    ax.set_xlabel(x)
    _format_percent_axis(ax, y)
    ax.legend()


def _group_by_hue(table: pd.DataFrame, hue: str) -> list[tuple[str, str, pd.DataFrame]]:
    """Return each group's label, colour and rows. Only sensors get the first two colours."""
    other_colours = (*PALETTE[2:], GREY)
    return [
        (str(label), get_sensor_colour(str(label), other_colours[index % len(other_colours)]), rows)
        for index, (label, rows) in enumerate(table.groupby(hue, sort=False))
    ]


def _format_percent_axis(ax: Axes, label: str) -> None:
    ax.set(ylim=(0, 1.03), ylabel=label)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
