"""Add to each chain of tracklets the clusters that were too unreliable to be linked."""

import numpy as np
import pandas as pd

from lgei.people.config import AssociationConfig
from lgei.people.detection_table import DetectionIndices, Detections
from lgei.people.link_costs import fit_endpoint


def fill_gaps(
    chains: list[DetectionIndices], detections: Detections, config: AssociationConfig
) -> list[DetectionIndices]:
    """Add each unassigned cluster to the nearest chain that has no cluster in its frame.

    A chain also recovers the clusters that were trimmed from its first and last tracklets.
    """
    ids, max_distance_m = detections.tracklet_ids, config.max_path_distance_m
    is_unassigned = np.ones(len(ids), bool)
    is_unassigned[np.concatenate(chains)] = False
    # A cluster between two chains of one tracklet could be either's, and is not recovered.
    assigned = pd.Series(np.arange(len(ids))).mask(is_unassigned).groupby(ids)
    previous, following = assigned.ffill().to_numpy(), assigned.bfill().to_numpy()
    anchors = np.where(np.isnan(previous) != np.isnan(following), np.fmax(previous, following), -1)
    unassigned = np.flatnonzero(is_unassigned)
    unassigned_times = detections.times[unassigned]
    candidates = []
    for chain_index, chain in enumerate(chains):
        chain_frames = detections.frames[chain]
        span_s = detections.times[chain[[0, -1]]] + (-config.max_gap_s, config.max_gap_s)
        indices = unassigned[slice(*np.searchsorted(unassigned_times, span_s))]
        indices = indices[~np.isin(detections.frames[indices], chain_frames)]
        frames = detections.frames[indices]
        expected = [np.interp(frames, chain_frames, axis) for axis in detections.xy[chain].T]
        distances = np.linalg.norm(detections.xy[indices] - np.transpose(expected), axis=1)
        for is_outside, end in ((frames < chain_frames[0], 0), (frames > chain_frames[-1], -1)):
            is_trimmed = anchors[indices[is_outside]] == chain[end]
            distances[is_outside] = np.where(is_trimmed, max_distance_m, np.inf)
        near = np.flatnonzero(distances <= max_distance_m)
        candidates += [(distances[i], chain_index, indices[i]) for i in near]

    added_by_frame: list[dict[int, int]] = [{} for _ in chains]
    for _, chain_index, index in sorted(candidates):
        added = added_by_frame[chain_index]
        if is_unassigned[index] and added.setdefault(detections.frames[index], index) == index:
            is_unassigned[index] = False
    return [
        np.sort(np.r_[chain, list(added.values())]).astype(np.intp)
        for chain, added in zip(chains, added_by_frame, strict=True)
    ]


def extend_to_boundaries(
    chains: list[DetectionIndices], detections: Detections, config: AssociationConfig
) -> list[DetectionIndices]:
    """Extend, over unassigned clusters, each chain that ends near the first or the last frame."""
    is_unassigned = np.ones(len(detections.frames), bool)
    is_unassigned[np.concatenate(chains)] = False
    frame_times = detections.frame_times

    def find_extension(chain: DetectionIndices, frames: range) -> list[int]:
        time_s, extension = detections.times[chain[0]], []
        if not frames or abs(frame_times[frames[-1]] - time_s) >= config.boundary_s:
            return []
        if detections.person_counts[frames[0]] >= config.crowd_size:  # It would be a guess.
            return []
        position, velocity, _ = fit_endpoint(chain, detections, config)
        for frame in frames:
            indices = np.arange(*detections.offsets[frame : frame + 2])
            indices, step_s = indices[is_unassigned[indices]], frame_times[frame] - time_s
            distances = np.hypot(*(detections.xy[indices] - position - step_s * velocity).T)
            gate_m = config.max_path_distance_m + config.velocity_sd_m_s * abs(step_s) / 2
            if len(indices) and distances.min() < gate_m:
                extension.append(index := indices[distances.argmin()])
                is_unassigned[index] = False
                position, time_s = detections.xy[index], frame_times[frame]
        return extension

    extended = []
    for chain in chains:
        first, last = detections.frames[chain[[0, -1]]]
        before = find_extension(chain, range(first - 1, -1, -1))
        after = find_extension(chain[::-1], range(last + 1, len(frame_times)))
        extended.append(np.r_[before[::-1], chain, after].astype(np.intp))
    return extended
