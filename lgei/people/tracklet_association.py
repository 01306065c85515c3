"""Link tracklets across crossings and occlusions, by one assignment over all frames."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.people.chain_extension import extend_to_boundaries, fill_gaps
from lgei.people.config import AssociationConfig, TrackerConfig, TrackletConfig
from lgei.people.detection_filter import sum_neighborhoods
from lgei.people.detection_table import DetectionIndices, Detections
from lgei.people.link_costs import Links, find_candidate_links


def associate_tracklets(detections: Detections, config: TrackerConfig) -> list[DetectionIndices]:
    """Group the clusters by object. Clusters that belong to no object are omitted."""
    chains = _select_reliable_tracklets(detections, config.tracklet)
    if not chains:
        return []
    # Longer chains have better stature estimates, which can resolve ambiguous links.
    for _ in range(config.association.round_count):
        count = len(chains)
        chains = _link_tracklets(chains, detections, config.association)
        if len(chains) == count:
            break
    chains = fill_gaps(chains, detections, config.association)
    return extend_to_boundaries(chains, detections, config.association)


def _select_reliable_tracklets(
    detections: Detections, config: TrackletConfig
) -> list[DetectionIndices]:
    """Return the segments of tracklets that show one unoccluded person, in order of start.

    Identity switches occur at mostly occluded clusters and at the two ends of a tracklet.
    """
    clusters, ids, times = detections.clusters, detections.tracklet_ids, detections.times
    areas = clusters["weight"] * (detections.xy**2).sum(axis=1)
    median_areas = pd.Series(areas).groupby(ids).transform("median").to_numpy()
    order = np.argsort(ids, kind="stable")
    is_visible = (areas > config.min_visible_fraction * median_areas) & (
        clusters["point_count"] >= 6
    )
    is_continued = np.diff(ids[order], prepend=-1, append=-1) == 0
    is_reliable = is_visible[order] & is_continued[:-1] & is_continued[1:]
    is_reliable &= ~_find_reversals(order, detections, config)

    runs = np.flatnonzero(np.diff(is_reliable, prepend=False, append=False)).reshape(-1, 2)
    runs = runs[times[order[runs[:, 1] - 1]] - times[order[runs[:, 0]]] > config.min_duration_s]

    def is_person(indices: DetectionIndices) -> bool:
        segment = clusters[indices]
        if detections.is_plausible[indices].mean() <= 0.4:
            return False
        if segment["top"].max() >= config.min_standing_height_m:
            return True
        # A low object is more often a bush than a child, unless it walks or keeps a head's shape.
        distance_m = np.hypot(*(detections.xy[indices[-1]] - detections.xy[indices[0]]))
        duration_s = times[indices[-1]] - times[indices[0]]
        has_head = np.mean(segment["top_radius_m"] < 0.8 * segment["trunk_radius_m"]) > 0.6
        is_solid = detections.is_plausible[indices].mean() > 0.8 and duration_s > 0.5
        return bool(distance_m > 1.0 or (has_head and is_solid))

    segments = (order[start:stop] for start, stop in runs)
    return sorted(filter(is_person, segments), key=lambda indices: indices[0])


def _find_reversals(order: IntArray, detections: Detections, config: TrackletConfig) -> BoolArray:
    """Flag where a tracklet reverses faster than a person can: one left as another entered."""
    interval_s = (
        np.median(np.diff(detections.frame_times)) if len(detections.frame_times) > 1 else 1.0
    )
    lag = int(np.clip(round(config.reversal_s / max(interval_s, 0.01)), 2, 10))
    xy, times, ids = detections.xy[order], detections.times[order], detections.tracklet_ids[order]
    velocities = (xy[lag:] - xy[:-lag]) / (times[lag:] - times[:-lag]).clip(0.01)[:, None]
    alignments = (velocities[lag:] * velocities[:-lag]).sum(axis=1)
    is_reversal = np.zeros(len(order), bool)
    is_reversal[lag:-lag] = (ids[2 * lag :] == ids[: -2 * lag]) & (
        alignments < -(config.min_reversal_speed_m_s**2)
    )
    return is_reversal


def _link_tracklets(
    tracklets: list[DetectionIndices], detections: Detections, config: AssociationConfig
) -> list[DetectionIndices]:
    """Make the links of the optimal assignment that are unambiguous."""
    links, count = find_candidate_links(tracklets, detections, config), len(tracklets)
    if not len(links.costs):
        return tracklets
    (is_chosen,) = _solve_assignments(links, [links.costs], count)
    is_at_entrance = _find_entrance_links(links, is_chosen, tracklets, detections, config)
    links = replace(links, costs=links.costs + config.entrance_cost * is_at_entrance)
    last_frames = detections.frames[[indices[-1] for indices in tracklets]]
    is_crowded = detections.person_counts[last_frames[links.earlier]] >= config.crowd_size
    thresholds = np.where(
        is_crowded, config.min_crowd_link_probability, config.min_link_probability
    )
    is_chosen = _estimate_link_probabilities(links, count, config) >= thresholds
    successors = np.full(count, count)
    successors[links.earlier[is_chosen]] = links.later[is_chosen]

    chains = []
    for index in np.setdiff1d(np.arange(count), successors):
        members = []
        while index < count:
            members.append(tracklets[index])
            index = successors[index]
        chains.append(np.concatenate(members))
    return chains


def _find_entrance_links(
    links: Links,
    is_chosen: BoolArray,
    tracklets: list[DetectionIndices],
    detections: Detections,
    config: AssociationConfig,
) -> BoolArray:
    """Return which links start or end where people enter and exit.

    At such a position, tracklets often have no continuation even in the optimal assignment.
    """
    is_open = np.ones((2, len(tracklets)), bool)
    is_open[0, links.earlier[is_chosen]] = is_open[1, links.later[is_chosen]] = False
    end_times = detections.times[[[indices[end] for indices in tracklets] for end in (-1, 0)]]
    is_open &= np.abs(end_times - detections.frame_times[[[-1], [0]]]) > config.boundary_s
    xy = np.r_[links.tail_xy, links.head_xy]
    open_counts, counts = sum_neighborhoods(
        xy, config.entrance_cell_m, is_open.ravel(), np.ones(len(xy))
    )
    is_entrance = (open_counts >= 2) & (open_counts >= config.min_entrance_fraction * counts)
    return np.asarray(is_entrance[links.earlier] | is_entrance[len(tracklets) + links.later])


def _solve_assignments(
    links: Links, cost_sets: Iterable[FloatArray], count: int
) -> Iterator[BoolArray]:
    """Yield, per array of costs, which links are in the assignment of minimum total cost."""
    # Column `count + i` ends tracklet i, at no cost. The constant keeps every weight positive.
    rows = np.r_[links.earlier, np.arange(count)]
    columns = np.r_[links.later, count + np.arange(count)]
    matrix = csr_array((np.arange(len(rows), dtype=float), (rows, columns)))
    order = matrix.data.astype(np.intp)
    for costs in cost_sets:
        matrix.data = np.append(costs, np.zeros(count))[order] + 100
        _, successors = min_weight_full_bipartite_matching(matrix)
        yield successors[links.earlier] == links.later


def _estimate_link_probabilities(links: Links, count: int, config: AssociationConfig) -> FloatArray:
    """Return how often each link is chosen under Gumbel noise on the costs (perturb-and-MAP)."""
    rng, shape = np.random.default_rng(0), links.costs.shape
    samples = (
        links.costs - rng.gumbel(-np.euler_gamma, 1, shape) for _ in range(config.sample_count)
    )
    return sum(_solve_assignments(links, samples, count), np.zeros(shape)) / config.sample_count
