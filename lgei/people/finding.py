"""Detect and track the people in a fixed sensor's recording."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from lgei.core.arrays import BoolArray
from lgei.core.errors import LgeiWarning
from lgei.core.recording import Recording
from lgei.core.track import WAIST_HEIGHT_M
from lgei.people.background.estimation import estimate_backgrounds
from lgei.people.background.model import Background
from lgei.people.cadence import validate_assumed_rate
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.people.detection_table import Detections, build_detection_table
from lgei.people.diagnosis import check_unobserved_floor, explain_empty_result
from lgei.people.mirrors import find_mirror_images
from lgei.people.result import TrackingResult
from lgei.people.track_builder import build_tracks
from lgei.people.track_filter import assign_detections_to_tracks, filter_tracks, find_rigid_objects
from lgei.people.tracker import FrameDetections, Tracker
from lgei.people.tracklet_association import associate_tracklets


def find_people(recording: Recording, config: TrackerConfig = DEFAULT_CONFIG) -> TrackingResult:
    """Estimate the background from a sample of frames, then track the people in front of it.

    Parameters
    ----------
    recording : Recording
    config : TrackerConfig

    Returns
    -------
    TrackingResult

    Raises
    ------
    FileError
        If the recording has no frame, the sensor is never fixed, the vertical or the floor cannot
        be inferred, or the walkers' cadence contradicts an assumed frame rate.
    """
    backgrounds = estimate_backgrounds(recording, config)
    frames = map(Tracker(backgrounds, config).update, recording)
    detections = build_detection_table(frames, config.detection)
    result, rejections = _track_table(detections, backgrounds, recording, config)
    if not result.tracks:
        reason = explain_empty_result(detections, rejections, backgrounds[0], recording, config)
        result = replace(result, empty_reason=reason)
    elif not backgrounds[0].ground.is_observed:
        check_unobserved_floor(result.tracks, recording, config.ground)
    validate_assumed_rate(result.tracks, recording, config.cadence)
    if moving_count := np.count_nonzero(detections.pose_indices < 0):
        message = f"the sensor was moving in {moving_count} frames, which are excluded"
        warnings.warn(f"{recording.name}: {message}", LgeiWarning, stacklevel=2)
    return result


def track_detections(
    frames: Iterable[FrameDetections],
    backgrounds: list[Background],
    recording: Recording,
    config: TrackerConfig = DEFAULT_CONFIG,
) -> TrackingResult:
    """Associate the results of `Tracker.update`, without the checks of `find_people`.

    Parameters
    ----------
    frames : iterable of FrameDetections
        One or more consecutive frames. They are not modified.
    backgrounds : list of Background
        The `Tracker`'s.
    recording : Recording
        Only its attributes are read.
    config : TrackerConfig

    Returns
    -------
    TrackingResult
    """
    detections = build_detection_table(frames, config.detection)
    return _track_table(detections, backgrounds, recording, config)[0]


def _track_table(
    detections: Detections,
    backgrounds: list[Background],
    recording: Recording,
    config: TrackerConfig,
) -> tuple[TrackingResult, BoolArray]:
    """Return the result, and which clusters are carts or mirror images."""
    chains = associate_tracklets(detections, config)
    is_rejected = find_rigid_objects(chains, detections, config)
    is_rejected |= find_mirror_images(chains, detections, backgrounds[0], config)
    if is_rejected.any():
        detections = replace(detections, is_plausible=detections.is_plausible & ~is_rejected)
        chains = associate_tracklets(detections, config)
    chains = filter_tracks(chains, detections, backgrounds[0], recording.rate_hz, config)
    chains, chain_by_cluster = assign_detections_to_tracks(
        chains, is_rejected, detections, config.detection
    )
    tracks = build_tracks(chains, chain_by_cluster, detections, backgrounds, recording, config)

    is_person = detections.is_plausible & (chain_by_cluster < 0)
    for chain in chains:
        is_person[chain] = True
    stage_counts = dict(detections.stage_counts)
    stage_counts.update(
        clusters=len(is_person), detections=int(is_person.sum()), tracks=len(tracks)
    )
    result = TrackingResult(
        recording.name,
        len(detections.frame_times),
        tracks,
        _tabulate_detections(is_person, detections, backgrounds, config.trajectory.trunk_depth_m),
        backgrounds[0].static_points + backgrounds[0].origin.astype(np.float32),
        stage_counts,
        rate_hz=recording.rate_hz,
        rate_is_assumed=recording.rate_is_assumed,
        start_time=recording.start_time,
    )
    return result, is_rejected


def _tabulate_detections(
    mask: BoolArray, detections: Detections, backgrounds: list[Background], trunk_depth_m: float
) -> pd.DataFrame:
    xy, frames, clusters = detections.xy[mask], detections.frames[mask], detections.clusters[mask]
    xy = xy * (1 + trunk_depth_m / np.hypot(*xy.T).clip(1))[:, None]
    for pose, background in enumerate(backgrounds):
        in_pose, ground = detections.pose_indices[frames] == pose, background.ground
        waists = np.c_[xy[in_pose], ground.get_elevation(xy[in_pose]) + WAIST_HEIGHT_M]
        xy[in_pose] = (waists @ ground.rotation + background.origin)[:, :2]
    return pd.DataFrame(
        {
            "frame": frames + detections.first_frame,
            "x": xy[:, 0],
            "y": xy[:, 1],
            "height": clusters["top"],
            "points": clusters["point_count"],
        }
    )
