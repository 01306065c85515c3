"""The report's overhead map."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, IntArray
from lgei.core.track import Track, compute_gravity_rotation
from lgei.visualization.reports.html import encode_png_uri

WIDTH, HEIGHT = 640, 480  # Of the SVG view box.
_MARGIN_M = 2.5
_MAX_SENSOR_DISTANCE_M = 200  # An origin farther than this from every track is not the sensor.
_MAX_VERTEX_COUNT = 30_000  # Over all trajectories, to bound the page's size.
_MIN_OBSTACLE_HEIGHT_M = 0.4
_MARKER_DIAMETER, _MAX_MARKER_COUNT = 28, 40
_SCALE_BAR_LENGTHS_M = (1, 2, 5, 10, 20, 50)


@dataclass(frozen=True)
class OverheadMap:
    """A map in SVG coordinates, with the recording's x axis to the right and its y axis up.

    Attributes
    ----------
    background : str
        A PNG data URI of the static points.
    sensor : (int, int)
    polylines : dict of int to str
        By track number: the `points` attribute of its trajectory.
    starts : dict of int to (int, int)
        By track number: its first position, unless its marker would cover an earlier one.
    scale_bar_m, scale_bar_width
        The scale bar's length in metres, and in SVG units.
    """

    background: str
    sensor: tuple[int, int]
    polylines: dict[int, str]
    starts: dict[int, tuple[int, int]]
    scale_bar_m: int
    scale_bar_width: float
    width: int = WIDTH
    height: int = HEIGHT


def build_overhead_map(static_points: Float32Array, tracks: list[Track]) -> OverheadMap:
    """Build a levelled map of the trajectories and the sensor, or of the scene if there are none.

    Parameters
    ----------
    static_points : ndarray of shape (N, 3)
        Metres, in the coordinates of `tracks`.
    tracks : list of Track

    Returns
    -------
    OverheadMap
    """
    rotation = compute_gravity_rotation(tracks[0].up) if tracks else np.eye(3)
    sensor = rotation @ tracks[0].origin if tracks else np.zeros(3)
    background = static_points @ rotation.T
    trajectories = {track.id: track.feet @ rotation.T for track in tracks}
    extent = np.concatenate([*trajectories.values()]) if tracks else _compute_bounds(background)
    if np.abs(extent - sensor).max(axis=1).min() < _MAX_SENSOR_DISTANCE_M:
        extent = np.vstack([extent, sensor])
    lower, upper = extent[:, :2].min(axis=0) - _MARGIN_M, extent[:, :2].max(axis=0) + _MARGIN_M
    scale = float(np.min((WIDTH, HEIGHT) / (upper - lower)))

    def project_points(xyz: NDArray[np.floating]) -> IntArray:
        centred = (xyz[..., :2] - (lower + upper) / 2) * (scale, -scale)
        return np.rint(centred + np.array([WIDTH, HEIGHT]) / 2).astype(np.int64)

    step = 1 + sum(map(len, tracks)) // _MAX_VERTEX_COUNT
    vertices = {id: project_points(xyz[::step]) for id, xyz in trajectories.items()}
    ground_m = np.median(extent[:, 2]) if tracks else -np.inf
    is_obstacle = background[:, 2] > ground_m + _MIN_OBSTACLE_HEIGHT_M
    bar_m = max(length for length in _SCALE_BAR_LENGTHS_M if length <= max(1, WIDTH / scale / 5))
    return OverheadMap(
        background=encode_png_uri(_rasterize_points(project_points(background), is_obstacle)),
        sensor=tuple(project_points(sensor).tolist()),
        polylines={id: " ".join(map(str, xy.ravel().tolist())) for id, xy in vertices.items()},
        starts=_place_markers(vertices),
        scale_bar_m=bar_m,
        scale_bar_width=round(bar_m * scale, 1),
    )


def _place_markers(vertices: dict[int, IntArray]) -> dict[int, tuple[int, int]]:
    markers: dict[int, tuple[int, int]] = {}
    for id, xy in list(vertices.items())[:_MAX_MARKER_COUNT]:
        if all(math.dist(xy[0], other) > _MARKER_DIAMETER for other in markers.values()):
            markers[id] = tuple(xy[0].tolist())
    return markers


def _compute_bounds(points: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.percentile(points, [2, 98], axis=0) if len(points) else np.zeros((1, 3))


def _rasterize_points(xy: IntArray, is_obstacle: BoolArray) -> NDArray[np.uint8]:
    """Draw the ground in light grey and obstacles in dark grey, at half the SVG's resolution."""
    image = np.full((HEIGHT // 2, WIDTH // 2), 250, np.uint8)
    is_inside = ((xy >= 0) & (xy < (WIDTH, HEIGHT))).all(axis=1)
    for mask, grey_level in ((is_inside, 218), (is_inside & is_obstacle, 120)):
        image[xy[mask, 1] // 2, xy[mask, 0] // 2] = grey_level
    return image
