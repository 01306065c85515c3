"""Select the chains of clusters that are people."""

import numpy as np

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.people.background.model import Background
from lgei.people.cluster_shape import Clusters
from lgei.people.config import DetectionConfig, TrackerConfig
from lgei.people.detection_filter import find_prisms
from lgei.people.detection_table import DetectionIndices, Detections


def find_rigid_objects(
    chains: list[DetectionIndices], detections: Detections, config: TrackerConfig
) -> BoolArray:
    """Return which of the C clusters belong to carts, cages and other objects without a head."""
    object_by_cluster = np.full(len(detections.clusters), -1)
    for index, chain in enumerate(chains):
        if _is_rigid(detections.clusters[chain], config):
            object_by_cluster[chain] = index
    is_rigid = object_by_cluster >= 0
    # A large object has several density peaks. Only the one who pushes it has a head.
    for chain in chains if is_rigid.any() else ():
        radius_m = config.detection.max_body_radius_m
        is_beside = _find_nearest_chains(chain, object_by_cluster, detections, radius_m) >= 0
        clusters = detections.clusters[chain]
        is_wide = (clusters["footprint_m"] > 0.6) & (
            clusters["top_radius_m"] > config.detection.max_head_radius_m
        )
        is_headless = _compute_top_spread(clusters) > config.track_filter.max_shoulder_radius_m
        if is_beside.mean() > 0.6 and (is_wide | is_headless).mean() > 0.5:
            is_rigid[chain] = True
    return is_rigid


def _compute_top_spread(clusters: Clusters) -> Float32Array:
    """Return the RMS distance of the top band from the trunk's axis, which is small for a head."""
    return np.asarray(np.hypot(clusters["top_radius_m"], clusters["top_offset_m"]))


def _is_rigid(clusters: Clusters, config: TrackerConfig) -> bool:
    """Return whether an object has one cross-section at all heights, or is wide at its top."""
    clusters = clusters[np.isfinite(clusters["trunk_radius_m"] + clusters["bottom_radius_m"])]
    if not len(clusters):
        return False
    limits, trunk_radius_m = config.track_filter, clusters["trunk_radius_m"]
    shows_top = np.isfinite(clusters["top_gap_m"])
    is_headless = (clusters["footprint_m"] > limits.max_person_footprint_m) & (
        clusters["top_radius_m"] > limits.max_shoulder_radius_m + 0.04 * ~shows_top
    )
    # Sparse returns, from mesh or a non-repetitive scan, show the full footprint only sometimes.
    if np.mean(clusters["footprint_m"] > 0.9 * limits.max_person_footprint_m) > 0.2:
        is_broad = shows_top & (trunk_radius_m > 0.9 * limits.max_shoulder_radius_m)
        is_headless |= is_broad & (_compute_top_spread(clusters) > limits.max_shoulder_radius_m)
    return bool((find_prisms(clusters, config.detection) | is_headless).mean() > 0.5)


def filter_tracks(
    chains: list[DetectionIndices],
    detections: Detections,
    background: Background,
    rate_hz: float,
    config: TrackerConfig,
) -> list[DetectionIndices]:
    """Return the chains that have a person's shape for long enough, and are not background."""
    limits = config.track_filter

    def is_person(chain: DetectionIndices) -> bool:
        clusters, is_plausible = detections.clusters[chain], detections.is_plausible[chain]
        frame_count = np.ptp(detections.frames[chain]) + 1
        frames_per_s = frame_count / (np.ptp(detections.times[chain]) + 1 / rate_hz)
        if is_plausible.sum() < max(limits.min_duration_s * frames_per_s - 0.1, 4):
            return False
        travels = np.hypot(*np.ptp(detections.xy[chain], axis=0)) > limits.min_travel_m
        offsets = background.stationary_xy - detections.xy[chain].mean(axis=0)
        is_seated = (np.hypot(*offsets.T) < config.detection.trunk_radius_m).any()
        is_upright = (
            np.median(clusters["top"]) > config.tracklet.min_standing_height_m
            and np.median(clusters["footprint_m"]) < limits.max_stationary_width_m
        )
        is_clear = clusters["near_static_count"].sum() < 0.5 * clusters["point_count"].sum()
        stays = (is_seated or is_upright) and is_clear and is_plausible.mean() > 0.6
        return bool(stays or (travels and is_plausible.mean() > 0.3))

    return list(filter(is_person, chains))


def assign_detections_to_tracks(
    chains: list[DetectionIndices],
    is_excluded: BoolArray,
    detections: Detections,
    config: DetectionConfig,
) -> tuple[list[DetectionIndices], IntArray]:
    """Merge the clusters that are parts of one person.

    Bending or reaching can split a person into two clusters. A chain that is always beside a
    longer one is such a part, and so is an unassigned cluster within an arm's length, unless
    `is_excluded`.

    Returns
    -------
    chains : list of ndarray
        The chains that are not parts.
    chain_by_cluster : ndarray of shape (C,)
        The index of the chain that gets each cluster's points, or -1.
    """
    chain_by_cluster = np.full(len(detections.frames), -1)
    radius_m = config.max_body_radius_m - 0.3
    people: list[DetectionIndices] = []
    for chain in sorted(chains, key=lambda chain: -detections.clusters["weight"][chain].sum()):
        neighbors = _find_nearest_chains(chain, chain_by_cluster, detections, radius_m)
        neighbor = np.bincount(neighbors + 1).argmax() - 1
        is_beside = neighbor >= 0 and (neighbors == neighbor).mean() > 0.9
        if not (is_beside and len(chain) < len(people[neighbor]) / 2):
            chain_by_cluster[chain] = len(people)
            people.append(chain)
    unassigned = np.flatnonzero((chain_by_cluster < 0) & ~is_excluded)
    chain_by_cluster[unassigned] = _find_nearest_chains(
        unassigned, chain_by_cluster, detections, radius_m
    )
    return people, chain_by_cluster


def _find_nearest_chains(
    indices: IntArray, chain_by_cluster: IntArray, detections: Detections, radius_m: float
) -> IntArray:
    """Return, per cluster, the nearest chain within `radius_m` in its frame, or -1."""
    return _search_frames(
        indices, chain_by_cluster, detections.frames, detections.offsets, detections.xy, radius_m
    )


@kernel
def _search_frames(
    indices: IntArray,
    chain_by_cluster: IntArray,
    frames: IntArray,
    offsets: IntArray,
    xy: FloatArray,
    radius_m: float,
) -> IntArray:
    nearest = np.full(len(indices), -1)
    for i, index in enumerate(indices):
        min_squared = radius_m**2
        for other in range(offsets[frames[index]], offsets[frames[index] + 1]):
            squared = (xy[other, 0] - xy[index, 0]) ** 2 + (xy[other, 1] - xy[index, 1]) ** 2
            if chain_by_cluster[other] >= 0 and squared < min_squared:
                min_squared, nearest[i] = squared, chain_by_cluster[other]
    return nearest
