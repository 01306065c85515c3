"""The clusters of a sequence of frames, as one table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.people.cluster_shape import CLUSTER_DTYPE, Clusters
from lgei.people.config import DetectionConfig
from lgei.people.detection_filter import filter_detections, find_prisms
from lgei.people.tracker import FrameDetections

_BLOCK_LENGTH = 9_000_000  # The allocator returns only blocks this large to the system.

type DetectionIndices = IntArray  # Rows of `Detections.clusters` of one object, in time order.


@dataclass(frozen=True)
class Detections:
    """The C clusters of F consecutive frames. Frames are counted from the first of them.

    Attributes
    ----------
    first_frame : int
        The first frame's index in the recording.
    frame_times, pose_indices, is_incomplete : ndarray of shape (F,)
        See `FrameDetections`.
    offsets : ndarray of shape (F + 1,)
        Frame f holds `clusters[offsets[f]:offsets[f + 1]]`.
    clusters, tracklet_ids : ndarray of shape (C,)
        See `FrameDetections`.
    is_plausible : ndarray of shape (C,)
        Whether the cluster could be a person.
    is_prism : ndarray of shape (C,)
        Whether it is shaped like a box.
    points : list of ndarray of shape (4 P,)
        Per frame and in cluster order, the flattened points and then their intensities or NaN.
    stage_counts : Counter
        The numbers of `returns` and of `foreground` points.
    """

    first_frame: int
    frame_times: FloatArray
    pose_indices: IntArray
    is_incomplete: BoolArray
    offsets: IntArray
    clusters: Clusters
    tracklet_ids: IntArray
    is_plausible: BoolArray
    is_prism: BoolArray
    points: list[Float32Array]
    stage_counts: Counter[str]

    @cached_property
    def frames(self) -> IntArray:
        """Each cluster's frame, of shape (C,)."""
        return np.repeat(np.arange(len(self.frame_times)), np.diff(self.offsets))

    @cached_property
    def times(self) -> FloatArray:
        """Each cluster's time in seconds, of shape (C,)."""
        return self.frame_times[self.frames]

    @cached_property
    def person_counts(self) -> IntArray:
        """Each frame's number of plausible clusters, of shape (F,)."""
        return np.bincount(self.frames[self.is_plausible], minlength=len(self.frame_times))

    @cached_property
    def xy(self) -> FloatArray:
        """Each cluster's leveled position in metres, of shape (C, 2)."""
        return np.c_[self.clusters["x"], self.clusters["y"]]


def build_detection_table(frames: Iterable[FrameDetections], config: DetectionConfig) -> Detections:
    """Concatenate the results of `Tracker.update` for one or more consecutive frames."""
    times, pose_indices, is_incomplete, offsets, points = [], [], [], [0], []
    cluster_bytes, id_bytes = bytearray(), bytearray()
    buffer = np.empty(0, np.float32)
    stage_counts: Counter[str] = Counter()
    for frame in frames:
        times.append(frame.time)
        pose_indices.append(frame.pose_index)
        is_incomplete.append(frame.is_incomplete)
        offsets.append(offsets[-1] + len(frame.clusters))
        cluster_bytes += frame.clusters.tobytes()
        id_bytes += frame.tracklet_ids.tobytes()
        split, length = 3 * len(frame.points), 4 * len(frame.points)
        if len(buffer) < length:
            buffer = np.empty(max(_BLOCK_LENGTH, length), np.float32)
        buffer[:split] = frame.points.ravel()
        buffer[split:length] = np.nan if frame.intensity is None else frame.intensity
        points.append(buffer[:length])
        buffer = buffer[length:]
        stage_counts["returns"] += frame.return_count
        stage_counts["foreground"] += frame.foreground_count

    clusters = np.frombuffer(cluster_bytes, CLUSTER_DTYPE)
    return Detections(
        frame.index + 1 - len(times),
        np.array(times),
        np.array(pose_indices),
        np.array(is_incomplete),
        np.array(offsets),
        clusters,
        np.frombuffer(id_bytes, np.int64),
        filter_detections(clusters, config),
        find_prisms(clusters, config),
        points,
        stage_counts,
    )
