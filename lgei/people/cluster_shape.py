"""Remove the returns that are not connected to a cluster's body, and measure its shape."""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.people.background.model import Background, Foreground
from lgei.people.config import DetectionConfig

# Lengths are in metres. A band's radius is the horizontal RMS distance from its centroid, and its
# offset is the distance of that centroid from the trunk band's.
CLUSTER_DTYPE = np.dtype(
    [
        ("x", "f8"),  # Leveled.
        ("y", "f8"),
        ("bottom", "f8"),  # Above the ground.
        ("top", "f8"),
        ("weight", "f8"),  # The point count, with less weight for legs and raised hands.
        ("point_count", "i4"),
        ("near_static_count", "i4"),
        ("footprint_m", "f4"),  # The diagonal of the connected object that contains the cluster.
        ("area_m2", "f4"),  # Of the visible surface, as if seen horizontally.
        ("top_gap_m", "f4"),  # From `top` to the next beam; infinite at the field of view's edge.
        ("trunk_radius_m", "f4"),
        ("top_radius_m", "f4"),
        ("top_offset_m", "f4"),
        ("bottom_radius_m", "f4"),
        ("bottom_offset_m", "f4"),
    ]
)
type Clusters = NDArray[np.void]

BAND_M = 0.14  # The thickness of the top and bottom bands: a head without the shoulders.
LEG_HEIGHT_M = 0.5
OVERHEAD_M = 1.9


def measure_clusters(
    clusters: Clusters,
    indices: IntArray,
    foreground: Foreground,
    background: Background,
    config: DetectionConfig,
) -> tuple[Clusters, IntArray]:
    """Complete `clusters` in place, and return them with the `indices` that remain."""
    count = _measure_clusters(
        clusters,
        indices,
        foreground.leveled,
        foreground.is_near_static,
        foreground.rows,
        background.spacing.beam_gaps_rad,
        background.upward_gaps_rad,
        background.spacing.firing_gap_rad,
        background.sensor_height_m,
        config.trunk_radius_m,
    )
    return clusters, indices[:count]


@kernel
def _measure_clusters(
    clusters: Clusters,
    indices: IntArray,
    leveled: Float32Array,
    is_near_static: BoolArray,
    rows: NDArray[np.int32],
    beam_gaps_rad: FloatArray,
    upward_gaps_rad: FloatArray,
    firing_gap_rad: float,
    sensor_height_m: float,
    trunk_radius_m: float,
) -> int:
    start = count = 0
    for cluster in clusters:
        members = indices[start : start + cluster["point_count"]]
        start += len(members)
        distance = max(np.sqrt(cluster["x"] ** 2 + cluster["y"] ** 2), 0.5)
        # The length along a vertical line that one radian of elevation spans at the top.
        meters_per_rad = distance + (cluster["top"] - sensor_height_m) ** 2 / distance
        max_height_m = _find_connected_top(members, leveled, rows, beam_gaps_rad, meters_per_rad)

        first, bottom, top, top_row, solid_angle, near_static_count = count, np.inf, 0.0, 0, 0.0, 0
        for i in members:
            height = leveled[i, 2]
            if is_near_static[i] and height > LEG_HEIGHT_M:
                dx, dy = leveled[i, 0] - cluster["x"], leveled[i, 1] - cluster["y"]
                if dx * dx + dy * dy > trunk_radius_m**2:
                    continue
            if height <= max_height_m:
                indices[count] = i
                count += 1
                bottom = min(bottom, height)
                if height > top:
                    top, top_row = height, rows[i]
                solid_angle += beam_gaps_rad[rows[i]] * firing_gap_rad
                near_static_count += is_near_static[i]
        cluster["point_count"], cluster["near_static_count"] = count - first, near_static_count
        cluster["bottom"], cluster["top"] = min(bottom, top), top
        foreshortening = max(np.sqrt(distance / meters_per_rad), 0.4)
        cluster["area_m2"] = solid_angle * distance * meters_per_rad / foreshortening
        cluster["top_gap_m"] = upward_gaps_rad[top_row] * meters_per_rad
        _measure_bands(cluster, indices[first:count], leveled)
    return count


@kernel
def _find_connected_top(
    members: IntArray,
    leveled: Float32Array,
    rows: NDArray[np.int32],
    beam_gaps_rad: FloatArray,
    meters_per_rad: float,
) -> float:
    """Return the height above which returns are overhead, with a free beam below them."""
    top, is_growing = 0.0, False
    for i in members:
        top = max(top, leveled[i, 2]) if leveled[i, 2] < OVERHEAD_M else top
        is_growing |= leveled[i, 2] >= OVERHEAD_M
    if top == 0:
        return np.inf
    while is_growing:
        is_growing = False
        for i in members:
            max_step_m = 0.1 + 1.4 * beam_gaps_rad[rows[i] - 1] * meters_per_rad
            if top < leveled[i, 2] < top + max_step_m:
                top, is_growing = leveled[i, 2], True
    return top


@kernel
def _measure_bands(cluster: np.void, members: IntArray, leveled: Float32Array) -> None:
    bottom, top = cluster["bottom"], cluster["top"]
    sums = np.zeros((3, 4))  # Of 1, x, y and x^2 + y^2, in the trunk, top and bottom bands.
    for i in members:
        x, y, height = leveled[i, 0] - cluster["x"], leveled[i, 1] - cluster["y"], leveled[i, 2]
        band = 1 if height > top - BAND_M else 2 if height < bottom + BAND_M else 0
        if band or height > 0.45 * top:
            sums[band, 0] += 1
            sums[band, 1] += x
            sums[band, 2] += y
            sums[band, 3] += x * x + y * y
    for band in range(3):
        for column in range(1, 4):
            sums[band, column] /= sums[band, 0]  # NaN for an empty band.
        sums[band, 3] = np.sqrt(abs(sums[band, 3] - sums[band, 1] ** 2 - sums[band, 2] ** 2))
    cluster["trunk_radius_m"], cluster["top_radius_m"] = sums[0, 3], sums[1, 3]
    cluster["bottom_radius_m"] = sums[2, 3]
    cluster["top_offset_m"] = np.hypot(sums[1, 1] - sums[0, 1], sums[1, 2] - sums[0, 2])
    cluster["bottom_offset_m"] = np.hypot(sums[2, 1] - sums[0, 1], sums[2, 2] - sums[0, 2])
