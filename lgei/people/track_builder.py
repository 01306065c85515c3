"""Convert chains of clusters to `Track` objects."""

from itertools import pairwise

import numpy as np

from lgei.core.arrays import Float32Array, IntArray
from lgei.core.jit import kernel
from lgei.core.recording import Recording
from lgei.core.track import Track
from lgei.people.background.model import Background
from lgei.people.config import TrackerConfig
from lgei.people.detection_table import DetectionIndices, Detections
from lgei.people.mutual_occlusion import interpolate_chains
from lgei.people.static_occlusion import (
    find_occluded_frames,
    find_sparse_frames,
)
from lgei.people.trajectory import build_track


def build_tracks(
    chains: list[DetectionIndices],
    chain_by_cluster: IntArray,
    detections: Detections,
    backgrounds: list[Background],
    recording: Recording,
    config: TrackerConfig,
) -> list[Track]:
    """Return one `Track` per chain, in order of appearance. This empties `detections.points`."""
    if not chains:
        return []
    rate_hz, origin = recording.rate_hz, backgrounds[0].origin
    interpolated = interpolate_chains(
        chains, detections, backgrounds[0].sensor_height_m, rate_hz, config
    )
    points, intensities, offsets = _move_points(
        chain_by_cluster, [chain.frames for chain in interpolated], detections
    )

    tracks: list[Track] = []
    for i in np.argsort([chain[0] for chain in chains]):
        frames, xy = interpolated[i].frames, interpolated[i].xy
        is_sparse = find_sparse_frames(np.diff(offsets[i]), xy, rate_hz, config.occlusion)
        partial = interpolated[i].is_occluded | is_sparse
        poses = detections.pose_indices[frames]
        main_ground = backgrounds[np.bincount(poses[poses >= 0]).argmax()].ground
        elevation = main_ground.get_elevation(xy)
        for pose in np.unique(poses[poses >= 0]):
            mask, ground = poses == pose, backgrounds[pose].ground
            partial[mask] |= find_occluded_frames(xy[mask], backgrounds[pose], config.occlusion)
            feet = np.c_[xy[mask], ground.get_elevation(xy[mask])] @ ground.rotation
            elevation[mask] = feet @ main_ground.up
        tracks.append(
            build_track(
                len(tracks) + 1,
                frames + detections.first_frame,
                detections.frame_times[frames],
                points[i],
                offsets[i],
                elevation + origin @ main_ground.up,
                rate_hz=rate_hz,
                sensor=recording.sensor,
                partial=partial,
                up=main_ground.up,
                origin=origin,
                intensity=None if np.isnan(intensities[i]).any() else intensities[i],
                config=config.trajectory,
            )
        )
    return tracks


def _move_points(
    chain_by_cluster: IntArray, frame_ranges: list[IntArray], detections: Detections
) -> tuple[list[Float32Array], list[Float32Array], list[IntArray]]:
    """Return each chain's points, intensities and frame offsets.

    Each frame is released once it is copied, so that memory never holds all points twice.
    """
    sizes = detections.clusters["point_count"].astype(np.int64)
    order = np.argsort(chain_by_cluster, kind="stable")[np.count_nonzero(chain_by_cluster < 0) :]
    starts = np.r_[0, np.cumsum(sizes[order])]
    destinations = np.full(len(sizes), -1)
    destinations[order] = starts[:-1]
    points, intensity = np.empty((starts[-1], 3), np.float32), np.empty(starts[-1], np.float32)
    for frame in reversed(range(len(detections.frame_times))):
        span = slice(*detections.offsets[frame : frame + 2])
        _scatter_points(detections.points.pop(), sizes[span], destinations[span], points, intensity)

    bounds = np.searchsorted(chain_by_cluster[order], np.arange(len(frame_ranges) + 1))
    offsets = []
    for frames, (first, stop) in zip(frame_ranges, pairwise(bounds), strict=True):
        indices = order[first:stop]
        counts = np.bincount(detections.frames[indices] - frames[0], sizes[indices], len(frames))
        offsets.append(np.r_[0, np.cumsum(counts)].astype(np.int64))
    splits = starts[bounds[1:-1]]
    return np.split(points, splits), np.split(intensity, splits), offsets


@kernel
def _scatter_points(
    source: Float32Array,
    sizes: IntArray,
    destinations: IntArray,
    points: Float32Array,
    intensity: Float32Array,
) -> None:
    """Copy each cluster of one frame of `Detections.points` to its destination, unless -1."""
    start, intensity_start = 0, 3 * sizes.sum()
    for cluster in range(len(sizes)):
        for i in range(sizes[cluster] if destinations[cluster] >= 0 else 0):
            for axis in range(3):
                points[destinations[cluster] + i, axis] = source[3 * (start + i) + axis]
            intensity[destinations[cluster] + i] = source[intensity_start + start + i]
        start += sizes[cluster]
