"""Cluster one frame's foreground around the peaks of its density, seen from above.

Density peaks separate two people who are shoulder to shoulder; Euclidean clustering merges them.
"""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, IntArray
from lgei.core.jit import kernel
from lgei.people.background.ground import GRID_HALF_WIDTH_M
from lgei.people.background.model import GRID_HEIGHT_M, Background, Foreground
from lgei.people.cluster_shape import CLUSTER_DTYPE, Clusters, measure_clusters
from lgei.people.config import DetectionConfig

PILLAR_M = 0.1  # Points are pooled into pillars: the cells of a horizontal grid of this size.
LAYER_M = 0.05  # Pillars are divided into layers of this height to find isolated returns.


class Detector:
    """Clusters foreground points. It reuses one grid, so each thread needs its own instance."""

    def __init__(self, config: DetectionConfig) -> None:
        self._config = config
        self._grid = np.zeros((round(2 * GRID_HALF_WIDTH_M / PILLAR_M),) * 2, np.int32)

    def find_clusters(
        self, foreground: Foreground, background: Background
    ) -> tuple[Clusters, IntArray]:
        """Cluster `foreground`, the result of subtracting `background`.

        Returns
        -------
        clusters : ndarray of shape (C,), with `CLUSTER_DTYPE`
        indices : ndarray of shape (P,)
            The points of `foreground` that belong to a cluster, in cluster order.
        """
        config = self._config
        clusters, indices = _find_clusters(
            foreground.leveled,
            foreground.is_near_static,
            self._grid,
            background.spacing.firing_gap_rad,
            config.min_isolated_count,
            config.density_sigma_m,
            config.min_separation_m,
            config.trunk_radius_m,
            config.max_body_radius_m,
            config.min_vertical_extent_m,
        )
        return measure_clusters(clusters, indices, foreground, background, config)


@kernel
def _find_clusters(
    leveled: Float32Array,
    is_near_static: BoolArray,
    grid: NDArray[np.int32],
    firing_gap_rad: float,
    min_isolated_count: int,
    density_sigma_m: float,
    min_separation_m: float,
    trunk_radius_m: float,
    max_radius_m: float,
    min_extent_m: float,
) -> tuple[Clusters, IntArray]:
    coordinates, pillar_by_point = _index_pillars(leveled, grid)
    is_isolated = _find_isolated_points(leveled, coordinates, pillar_by_point, grid, firing_gap_rad)
    if is_isolated.sum() < min_isolated_count:  # In clear air, such a return is a hand or a foot.
        is_isolated[:] = False
    pillars, coordinates = _pool_points(
        leveled, is_near_static, is_isolated, coordinates, pillar_by_point, grid
    )
    peaks = _find_density_peaks(pillars, coordinates, grid, density_sigma_m, min_separation_m)
    _measure_footprints(pillars, coordinates, grid, min_extent_m / 2)
    for pillar in range(len(pillars)):
        grid[coordinates[pillar, 0], coordinates[pillar, 1]] = 0

    clusters, _ = _assign_pillars(pillars, peaks, trunk_radius_m, max_radius_m)
    trunks = _remove_limbs(clusters, max_radius_m, min_extent_m)
    clusters, cluster_by_pillar = _assign_pillars(pillars, trunks, trunk_radius_m, max_radius_m)

    offsets = np.zeros(len(clusters) + 1, np.int64)
    for cluster in range(len(clusters)):
        offsets[cluster + 1] = offsets[cluster] + clusters[cluster]["point_count"]
    indices = np.empty(offsets[-1], np.int64)
    for i in range(len(leveled)):
        cluster = -1 if is_isolated[i] else cluster_by_pillar[pillar_by_point[i]]
        if cluster >= 0:
            indices[offsets[cluster]] = i
            offsets[cluster] += 1
    return clusters, indices


@kernel
def _extend_cluster(
    cluster: np.void, x: float, y: float, bottom: float, top: float, weight: float
) -> None:
    is_empty = cluster["weight"] == 0
    cluster["weight"] += weight
    cluster["x"] += (x - cluster["x"]) * weight / cluster["weight"]
    cluster["y"] += (y - cluster["y"]) * weight / cluster["weight"]
    cluster["bottom"] = bottom if is_empty else min(cluster["bottom"], bottom)
    cluster["top"] = max(cluster["top"], top)


@kernel
def _compute_distance(first: np.void, second: np.void) -> float:
    return float(np.sqrt((first["x"] - second["x"]) ** 2 + (first["y"] - second["y"]) ** 2))


@kernel
def _index_pillars(leveled: Float32Array, grid: NDArray[np.int32]) -> tuple[IntArray, IntArray]:
    """Return the occupied cells of `grid` and each point's, and write each index + 1 to `grid`."""
    pillar_by_point = np.empty(len(leveled), np.int64)
    coordinates = np.empty((len(leveled), 2), np.int64)
    count = 0
    for i in range(len(leveled)):
        u = int((leveled[i, 0] + GRID_HALF_WIDTH_M) / PILLAR_M)
        v = int((leveled[i, 1] + GRID_HALF_WIDTH_M) / PILLAR_M)
        if grid[u, v] == 0:
            coordinates[count, 0], coordinates[count, 1] = u, v
            count += 1
            grid[u, v] = count
        pillar_by_point[i] = grid[u, v] - 1
    return coordinates[:count], pillar_by_point


@kernel
def _find_isolated_points(
    leveled: Float32Array,
    coordinates: IntArray,
    pillar_by_point: IntArray,
    grid: NDArray[np.int32],
    firing_gap_rad: float,
) -> BoolArray:
    """Flag the returns with fewer neighbours than a wrist at their range would give: raindrops."""
    counts = np.zeros((len(coordinates) + 1, round(GRID_HEIGHT_M / LAYER_M) + 2), np.uint16)
    for i in range(len(leveled)):
        counts[pillar_by_point[i] + 1, int(leveled[i, 2] / LAYER_M) + 1] += 1
    is_isolated = np.zeros(len(leveled), np.bool_)
    for i in range(len(leveled)):
        pillar, layer = pillar_by_point[i], int(leveled[i, 2] / LAYER_M) + 1
        spacing_m = firing_gap_rad * np.sqrt(leveled[i, 0] ** 2 + leveled[i, 1] ** 2)
        min_count = min(1.5 + 0.03 / spacing_m, 6.0) if spacing_m < 0.07 else 0.0
        if counts[pillar + 1, layer] < int(min_count):
            count = 0
            for du in range(-1, 2):
                for dv in range(-1, 2):
                    other = grid[coordinates[pillar, 0] + du, coordinates[pillar, 1] + dv]
                    count += counts[other, layer - 1] + counts[other, layer]
                    count += counts[other, layer + 1]
            is_isolated[i] = count < max(int(min_count), 2)
    return is_isolated


@kernel
def _pool_points(
    leveled: Float32Array,
    is_near_static: BoolArray,
    is_excluded: BoolArray,
    coordinates: IntArray,
    pillar_by_point: IntArray,
    grid: NDArray[np.int32],
) -> tuple[Clusters, IntArray]:
    """Return the non-empty pillars and their coordinates; reindex `pillar_by_point` and `grid`."""
    pillars = np.zeros(len(coordinates), CLUSTER_DTYPE)
    for i in range(len(leveled)):
        if not is_excluded[i]:
            pillar, height = pillars[pillar_by_point[i]], float(leveled[i, 2])
            x, y = float(leveled[i, 0]), float(leveled[i, 1])
            _extend_cluster(pillar, x, y, height, height, 1.0 if 0.7 < height < 1.9 else 0.25)
            pillar["point_count"] += 1
            pillar["near_static_count"] += is_near_static[i]
    new_indices, count = np.empty(len(pillars), np.int64), 0
    for old in range(len(pillars)):
        u, v = coordinates[old, 0], coordinates[old, 1]
        is_occupied = pillars[old]["point_count"] > 0
        grid[u, v], new_indices[old] = (count + 1) * is_occupied, count
        pillars[count], coordinates[count, 0], coordinates[count, 1] = pillars[old], u, v
        count += is_occupied
    for i in range(len(leveled)):
        pillar_by_point[i] = new_indices[pillar_by_point[i]]
    return pillars[:count], coordinates[:count]


@kernel
def _find_density_peaks(
    pillars: Clusters,
    coordinates: IntArray,
    grid: NDArray[np.int32],
    sigma_m: float,
    min_separation_m: float,
) -> Clusters:
    """Return the local maxima of the smoothed weight, after non-maximum suppression."""
    gaussian = np.empty(7)
    for i in range(7):
        gaussian[i] = np.exp(-0.5 * ((i - 3) * PILLAR_M / sigma_m) ** 2)
    density = np.zeros(len(pillars) + 1)
    for pillar in range(len(pillars)):
        for du in range(7):
            for dv in range(7):
                neighbor = grid[coordinates[pillar, 0] + du - 3, coordinates[pillar, 1] + dv - 3]
                if neighbor:
                    density[neighbor] += pillars[pillar]["weight"] * gaussian[du] * gaussian[dv]

    maxima, maximum_count = np.empty(len(pillars), np.int64), 0
    for pillar in range(len(pillars)):
        u, v, highest = coordinates[pillar, 0], coordinates[pillar, 1], 0.0
        for du in range(-1, 2):
            for dv in range(-1, 2):
                highest = max(highest, density[grid[u + du, v + dv]])
        maxima[maximum_count] = pillar
        maximum_count += density[pillar + 1] == highest

    peaks, peak_count = np.zeros(maximum_count, CLUSTER_DTYPE), 0
    for first in maxima[:maximum_count]:
        is_suppressed = False
        for second in maxima[:maximum_count]:
            if (density[second + 1], second) > (density[first + 1], first):
                distance = _compute_distance(pillars[first], pillars[second])
                is_suppressed |= distance < min_separation_m
        peaks[peak_count] = pillars[first]
        peak_count += not is_suppressed
    return peaks[:peak_count]


@kernel
def _measure_footprints(
    pillars: Clusters, coordinates: IntArray, grid: NDArray[np.int32], min_extent_m: float
) -> None:
    """Set `footprint_m` per connected component, from its tall pillars so as to exclude arms."""
    queue, is_queued = np.empty(len(pillars), np.int64), np.zeros(len(pillars), np.bool_)
    for seed in range(len(pillars)):
        if is_queued[seed]:
            continue
        queue[0], is_queued[seed] = seed, True
        head, count = 0, 1
        min_x, max_x, min_y, max_y = np.inf, -np.inf, np.inf, -np.inf
        while head < count:
            pillar = pillars[queue[head]]
            u, v = coordinates[queue[head], 0], coordinates[queue[head], 1]
            head += 1
            if pillar["top"] - pillar["bottom"] > min_extent_m:
                min_x, max_x = min(min_x, pillar["x"]), max(max_x, pillar["x"])
                min_y, max_y = min(min_y, pillar["y"]), max(max_y, pillar["y"])
            for du in range(-1, 2):
                for dv in range(-1, 2):
                    neighbor = grid[u + du, v + dv] - 1
                    if neighbor >= 0 and not is_queued[neighbor]:
                        queue[count], is_queued[neighbor] = neighbor, True
                        count += 1
        if min_x <= max_x:
            diagonal = np.sqrt((max_x - min_x) ** 2 + (max_y - min_y) ** 2)
            for member in queue[:count]:
                pillars[member]["footprint_m"] = diagonal


@kernel
def _assign_pillars(
    pillars: Clusters, centers: Clusters, trunk_radius_m: float, max_radius_m: float
) -> tuple[Clusters, IntArray]:
    """Assign each pillar to the nearest center within `max_radius_m`, or to -1."""
    clusters = np.zeros(len(centers), CLUSTER_DTYPE)
    cluster_by_pillar = np.empty(len(pillars), np.int64)
    for i in range(len(pillars)):
        pillar = pillars[i]
        min_distance, cluster_by_pillar[i] = max_radius_m, -1
        for j in range(len(centers)):
            distance = _compute_distance(pillar, centers[j])
            if distance < min_distance:
                min_distance, cluster_by_pillar[i] = distance, j
        if cluster_by_pillar[i] >= 0:
            cluster = clusters[cluster_by_pillar[i]]
            weight = pillar["weight"] * (1 if min_distance < trunk_radius_m else 0.05)
            x, y = pillar["x"], pillar["y"]
            _extend_cluster(cluster, x, y, pillar["bottom"], pillar["top"], weight)
            cluster["point_count"] += pillar["point_count"]
            cluster["near_static_count"] += pillar["near_static_count"]
            cluster["footprint_m"] = max(cluster["footprint_m"], pillar["footprint_m"])
    return clusters, cluster_by_pillar


@kernel
def _remove_limbs(clusters: Clusters, max_radius_m: float, min_extent_m: float) -> Clusters:
    """Remove clusters of under 3 points, and short clusters beside one of greater weight."""
    trunks, count = np.zeros(len(clusters), CLUSTER_DTYPE), 0
    for cluster in clusters:
        is_limb = cluster["point_count"] < 3
        bottom, top = cluster["bottom"], cluster["top"]
        if top - bottom < min_extent_m or top < 0.85 or bottom > 1.2:
            for other in clusters:
                # A crouching or small person has more points than a limb, and is farther away.
                is_large = cluster["point_count"] > other["point_count"] / 2
                radius_m = 0.6 if is_large else max_radius_m - 0.2
                is_near = _compute_distance(cluster, other) < radius_m
                is_limb |= other["weight"] > cluster["weight"] and is_near
        trunks[count] = cluster
        count += not is_limb
    return trunks[:count]
