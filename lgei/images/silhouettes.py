"""Project a subject's points and connect them into silhouettes (section 3 of the paper)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt, Interval
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.spherical_grid import compute_column_index
from lgei.core.track import Track
from lgei.images import packed_morphology
from lgei.images.packed_morphology import WORD_BITS, BitPlanes

IMAGE_SHAPE = (200, 150)
UPSCALE_FACTOR = 4  # The largest at which the paper's 5 x 5 dilation bridges one empty grid row.
GRID_SHAPE = (50, 38)  # The outermost columns each lose one pixel to the image border.
HDL64_SPACING_DEG, VLP16_SPACING_DEG = 26.8 / 63, 2.0  # Section 2.2.

type KernelSize = Annotated[int, Interval(ge=1, le=50)]


@dataclass(frozen=True)
class SilhouetteConfig:
    """Projection and morphology parameters. Kernel sizes are in pixels of the 200 x 150 image.

    `lgei.study.settings` validates users' values against these annotations.

    Attributes
    ----------
    plane : {"side", "frontal"}
        The vertical projection plane: along the heading, or perpendicular to it.
    cell_m : float
        The side of a cell of the 50 x 38 projection grid. By default the image is 2.5 m high.
    stretch : bool
        Scale each frame so that the subject fills its height, which removes stature.
    dilation : int
        The side of the square kernel of the first dilation.
    kernel_width, kernel_height : int
        The kernel of the dilation and erosion cycles.
    cycles : int
        The number of cycles for the VLP-16. See `compute_cycle_count` for other sensors.
    reading : {"stacked", "alternating"}
        All dilations and then all erosions, or each dilation followed by its erosion.
    keep_partial : bool
        Include partially occluded frames in averages.
    """

    plane: Literal["side", "frontal"] = "side"
    cell_m: Annotated[float, Gt(0)] = 0.05
    stretch: bool = False
    dilation: KernelSize = 5
    kernel_width: KernelSize = 3
    kernel_height: KernelSize = 5
    cycles: Annotated[int, Interval(ge=0, le=50)] = 5
    reading: Literal["stacked", "alternating"] = "stacked"
    keep_partial: bool = False

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The image's left, right, bottom and top edges in metres, as matplotlib takes them."""
        half_width_m = IMAGE_SHAPE[1] / UPSCALE_FACTOR * self.cell_m / 2
        return -half_width_m, half_width_m, 0.0, GRID_SHAPE[0] * self.cell_m

    def compute_cycle_count(self, track: Track) -> int:
        """Return `cycles` for a VLP-16, 0 for an HDL-64E, and otherwise scale by beam spacing."""
        if track.sensor == "VLP-16":
            return self.cycles
        if track.sensor.startswith("HDL-64E"):
            return 0
        relative_spacing = (estimate_beam_spacing_deg(track) - HDL64_SPACING_DEG) / (
            VLP16_SPACING_DEG - HDL64_SPACING_DEG
        )
        return round(self.cycles * float(np.clip(relative_spacing, 0, 2)))

    def select_frames(self, track: Track) -> BoolArray:
        """Return the mask (T,) of the frames of `track` that enter an average."""
        return (track.counts > 0) & (self.keep_partial | ~track.partial)


PAPER_CONFIG = SilhouetteConfig()


def estimate_beam_spacing_deg(track: Track) -> float:
    """Estimate the vertical angle between beams from the frame of `track` with the most points.

    Gaps are measured within narrow azimuth columns, because a beam crosses a subject obliquely in
    a levelled cloud. The median is weighted by gap size, which suppresses gaps within one beam.
    The result is 0 if the track has no points.
    """
    if not len(track.points):
        return 0.0
    frame_index = np.argmax(track.counts)
    points = track.points[track.offsets[frame_index] : track.offsets[frame_index + 1]]
    x, y, z = (points - track.origin).astype(np.float32).T
    columns = compute_column_index(np.arctan2(y, x))
    elevations_deg = np.degrees(np.arctan2(z, np.hypot(x, y)))
    order = np.lexsort((elevations_deg, columns))
    gaps = np.sort(np.append(np.diff(elevations_deg[order])[np.diff(columns[order]) == 0], 0))
    return float(gaps[np.searchsorted(np.cumsum(gaps), gaps.sum() / 2)])


def compute_grid_indices(
    track: Track, config: SilhouetteConfig
) -> tuple[IntArray, IntArray, IntArray, Float32Array]:
    """Locate the points of `track` on the projection grid.

    In the side view the subject walks to the right. In the frontal view they face the viewer.

    Parameters
    ----------
    track : Track
    config : SilhouetteConfig

    Returns
    -------
    frame_indices, rows, columns : ndarray of shape (P,)
        For each of the P points that fall inside the grid.
    depths_m : ndarray of shape (P,)
        The distance from the projection plane towards the viewer.
    """
    forward, left, up = track.local.T
    lateral, depths_m = {"side": (forward, -left), "frontal": (left, forward)}[config.plane]
    frame_indices = np.repeat(np.arange(len(track)), track.counts)
    cell_m: float | FloatArray = config.cell_m
    if config.stretch:
        cell_m = np.fmax(track.heights, config.cell_m)[frame_indices] / (GRID_SHAPE[0] - 0.5)
    rows = GRID_SHAPE[0] - 1 - np.floor(up / cell_m).astype(np.int64)
    columns = GRID_SHAPE[1] // 2 + np.floor(lateral / cell_m).astype(np.int64)
    inside = (rows >= 0) & (rows < GRID_SHAPE[0]) & (columns >= 0) & (columns < GRID_SHAPE[1])
    return frame_indices[inside], rows[inside], columns[inside], depths_m[inside]


def project_points(track: Track, config: SilhouetteConfig) -> BoolArray:
    """Return the occupancy grids (T, 50, 38) of the frames of `track` (Fig. 3)."""
    grids = np.zeros((len(track), *GRID_SHAPE), bool)
    grids[compute_grid_indices(track, config)[:3]] = True
    return grids


def upscale_grids(grids: NDArray) -> NDArray:
    """Upscale `grids` (..., 50, 38) to images (..., 200, 150) by repeating cells."""
    return grids.repeat(UPSCALE_FACTOR, axis=-1)[..., 1:-1].repeat(UPSCALE_FACTOR, axis=-2)


def render_silhouettes(track: Track, config: SilhouetteConfig) -> BoolArray:
    """Render the silhouette of every frame of `track`, including partially occluded frames.

    Parameters
    ----------
    track : Track
        T frames of one subject.
    config : SilhouetteConfig
        Projection and morphology parameters.

    Returns
    -------
    ndarray of bool, of shape (T, 200, 150)
    """
    images = np.empty((len(track), *IMAGE_SHAPE), bool)
    grids, cycle_count = project_points(track, config), config.compute_cycle_count(track)
    for index, planes in enumerate(render_packed_silhouettes(grids, config, cycle_count)):
        block = images[index * WORD_BITS :][:WORD_BITS]
        block[:] = packed_morphology.unpack_images(planes, len(block))
    return images


def render_packed_silhouettes(
    grids: BoolArray, config: SilhouetteConfig, cycle_count: int
) -> list[BitPlanes]:
    """Apply the morphology to `grids` (T, 50, 38). Each result (200, 150) packs 64 frames."""
    # n dilations by a rectangle equal one by a larger rectangle, and likewise for erosions. A
    # dilation followed by its erosion is a closing, which is idempotent.
    repeats = {"stacked": cycle_count, "alternating": min(cycle_count, 1)}[config.reading]
    height, width = repeats * (config.kernel_height - 1), repeats * (config.kernel_width - 1)
    packed = []
    for start in range(0, len(grids), WORD_BITS):
        planes = upscale_grids(packed_morphology.pack_images(grids[start : start + WORD_BITS]))
        planes = packed_morphology.dilate(planes, config.dilation + height, config.dilation + width)
        packed.append(_crop(packed_morphology.erode(planes, height + 1, width + 1)))
    return packed


def render_morphology_steps(frame: Track, config: SilhouetteConfig) -> dict[str, BoolArray]:
    """Return the first frame's image (200, 150) after each operation, keyed by its name."""
    cycles = range(1, config.compute_cycle_count(frame) + 1)
    operations = [(name, cycle) for cycle in cycles for name in ("dilation", "erosion")]
    if config.reading == "stacked":
        operations.sort()
    planes = upscale_grids(packed_morphology.pack_images(project_points(frame[:1], config)))
    steps = {"projection": planes}
    steps["dilation"] = planes = packed_morphology.dilate(planes, config.dilation, config.dilation)
    for name, cycle in operations:
        operation = packed_morphology.dilate if name == "dilation" else packed_morphology.erode
        planes = operation(planes, config.kernel_height, config.kernel_width)
        steps[f"{name} {cycle}"] = planes
    return {name: _crop(planes).astype(bool) for name, planes in steps.items()}


def _crop(planes: BitPlanes) -> BitPlanes:
    """Return the central 200 x 150 pixels of an image that dilation has enlarged."""
    top, left = (planes.shape[0] - IMAGE_SHAPE[0]) // 2, (planes.shape[1] - IMAGE_SHAPE[1]) // 2
    return np.ascontiguousarray(planes[top : top + IMAGE_SHAPE[0], left : left + IMAGE_SHAPE[1]])
