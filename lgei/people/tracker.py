"""The causal stage of the tracker: background subtraction, detection and tracklet chaining."""

from dataclasses import dataclass

from lgei.core.arrays import Float32Array, IntArray
from lgei.core.frame import Frame
from lgei.people.background.model import Background, find_nearer_firings
from lgei.people.background.sensor_poses import compute_range_consistency
from lgei.people.cluster_shape import Clusters
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.people.detection import Detector
from lgei.people.tracklets import TrackletChainer


@dataclass(frozen=True, slots=True)
class FrameDetections:
    """The C clusters of one frame.

    Attributes
    ----------
    index, time
        Those of the `Frame`.
    pose_index : int
        The index of the background that was subtracted, or -1 if none matches the frame.
    is_incomplete : bool
        Whether the scan may have missed a person, through packet loss or a non-repetitive pattern.
    clusters : ndarray of shape (C,), with `CLUSTER_DTYPE`
    tracklet_ids : ndarray of shape (C,)
        Equal to the id of a cluster in an earlier frame if it is unambiguously the same object.
    points : ndarray of shape (P, 3)
        The clusters' points in cluster order, in the recording's coordinates.
    intensity : ndarray of shape (P,) or None
    return_count, foreground_count : int
    """

    index: int
    time: float
    pose_index: int
    is_incomplete: bool
    clusters: Clusters
    tracklet_ids: IntArray
    points: Float32Array
    intensity: Float32Array | None
    return_count: int
    foreground_count: int


class Tracker:
    """Detects objects and chains them into tracklets, one frame at a time, in constant memory.

    Parameters
    ----------
    backgrounds : list of Background
        One per pose of the sensor. The attribute may be replaced between frames.
    config : TrackerConfig
    """

    def __init__(
        self, backgrounds: list[Background], config: TrackerConfig = DEFAULT_CONFIG
    ) -> None:
        self.backgrounds, self.config = backgrounds, config
        self._detector = Detector(config.detection)
        self._chainer = TrackletChainer(config.tracklet)

    def update(self, frame: Frame) -> FrameDetections:
        """Process the next frame. The result depends on no later frame."""
        config = self.config.sensor_pose
        cells, ranges = frame.polar()
        consistencies = [
            compute_range_consistency(cells, ranges, background.median_ranges, config)
            / background.median_consistency
            for background in self.backgrounds
        ]
        pose_index = consistencies.index(max(consistencies))
        background = self.backgrounds[pose_index]
        firings, return_count = find_nearer_firings(cells, ranges, background.range_limits)
        # A small part of a scan is too little evidence that the sensor has moved.
        is_testable = return_count >= config.sampled_ray_count
        is_inconsistent = is_testable and consistencies[pose_index] <= config.min_frame_consistency
        if is_inconsistent or any(a < frame.time < b for a, b in background.moving_intervals_s):
            pose_index, firings = -1, firings[:0]

        foreground = background.filter_firings(frame, cells, firings)
        clusters, indices = self._detector.find_clusters(foreground, background)
        is_incomplete = frame.incomplete or pose_index < 0 or not background.is_repetitive
        tracklet_ids = self._chainer.update(clusters, frame.time, is_incomplete)
        return FrameDetections(
            frame.index,
            frame.time,
            pose_index,
            is_incomplete,
            clusters,
            tracklet_ids,
            foreground.xyz.take(indices, axis=0),
            frame.get_intensity(foreground.firings.take(indices)),
            return_count,
            len(foreground.xyz),
        )
