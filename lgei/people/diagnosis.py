"""Explain why a recording has no track, or why its heights are uncertain."""

import warnings

import numpy as np

from lgei.core.arrays import BoolArray
from lgei.core.errors import FileError, LgeiWarning
from lgei.core.recording import Recording
from lgei.core.track import Track
from lgei.people.background.model import Background
from lgei.people.cluster_shape import Clusters
from lgei.people.config import GroundConfig, TrackerConfig
from lgei.people.detection_filter import evaluate_shape_tests
from lgei.people.detection_table import Detections

_NO_FLOOR = "no beam reaches the floor, so heights cannot be measured"
_NO_FLOOR_REMEDY = "lower the sensor or tilt it down until it sees the floor"


def check_unobserved_floor(tracks: list[Track], recording: Recording, config: GroundConfig) -> None:
    """Check a ground that is at the lowest static points, because no floor is in view.

    Feet that reach it confirm it. Otherwise it may be too high, and heights too small.

    Raises
    ------
    FileError
        If the people are too short for it to be near the floor.
    """
    lowest_m = min(
        np.quantile(track[:600].local[:, 2], 0.01) for track in tracks if track[:600].counts.any()
    )
    if lowest_m < 0.15:
        return
    if max(track.stature for track in tracks) < config.min_apparent_stature_m:
        raise FileError(recording.name, f"{_NO_FLOOR}; {_NO_FLOOR_REMEDY}")
    message = (
        f"{_NO_FLOOR} exactly; they are measured from the lowest returns, and may be too small"
    )
    warnings.warn(f"{recording.name}: {message}", LgeiWarning, stacklevel=3)


def explain_empty_result(
    detections: Detections,
    is_rejected: BoolArray,
    background: Background,
    recording: Recording,
    config: TrackerConfig,
) -> str:
    """Return the cause of an empty result, and its remedy.

    Parameters
    ----------
    detections : Detections
    is_rejected : ndarray of shape (C,)
        Which clusters are carts or mirror images.
    background : Background
    recording : Recording
    config : TrackerConfig
    """
    frame_count, clusters = len(detections.frame_times), detections.clusters
    duration_s = np.ptp(detections.frame_times) + 1 / recording.rate_hz
    if not detections.stage_counts["returns"]:
        return "the recording has no returns. Check that the sensor was scanning and uncovered."
    if frame_count < config.sensor_pose.min_frame_count or duration_s < 1:
        return (
            f"the recording is too short: {frame_count} frame{'s' * (frame_count > 1)} in "
            f"{duration_s:.1f} s cannot separate people from the background. Give a longer "
            "recording, or the directory that holds all of its frames."
        )
    static = background.static_points
    if len(static) and np.ptp(static, axis=0).max() < config.detection.max_stature_m:
        return (
            f"the whole scene is {np.ptp(static, axis=0).max():.1f} m across. If each frame holds "
            "one segmented person, use --segmented; otherwise convert the coordinates to metres."
        )

    # Noise, rain and leaves make clusters too, but those do not travel.
    is_object = _find_travelling_clusters(detections) | detections.is_plausible
    if np.count_nonzero(is_object) < 4:
        reason = f"nothing moved in view during these {duration_s:.1f} s."
        if not background.ground.is_observed:
            return f"{reason} No floor is in view: if people were there, {_NO_FLOOR_REMEDY}."
        return f"{reason} A person who is motionless throughout is part of the background."
    if is_rejected.sum() > 0.3 * is_object.sum():
        return (
            "the moving objects are box-shaped and have no head, like carts, or are mirror images."
        )
    if detections.is_plausible.sum() > 0.5 * is_object.sum():
        return _explain_brief_detections(detections, recording, config)
    return _explain_failed_shape_test(clusters[is_object], background, config)


def _find_travelling_clusters(detections: Detections) -> BoolArray:
    """Return which clusters are in a tracklet of at least 4 frames that travels over 0.7 m."""
    _, first, inverse, counts = np.unique(
        detections.tracklet_ids, return_index=True, return_inverse=True, return_counts=True
    )
    travel_m = np.zeros(len(first))
    np.maximum.at(travel_m, inverse, np.hypot(*(detections.xy - detections.xy[first][inverse]).T))
    return np.asarray(((travel_m > 0.7) & (counts >= 4))[inverse])


def _explain_brief_detections(
    detections: Detections, recording: Recording, config: TrackerConfig
) -> str:
    ids = detections.tracklet_ids[detections.is_plausible]
    frame_count = len(np.unique(detections.frames[detections.is_plausible]))
    longest_s = np.unique(ids, return_counts=True)[1].max() / recording.rate_hz
    min_duration_s = config.track_filter.min_duration_s
    if longest_s > min_duration_s + 0.2:
        return "objects of a person's size move only in place, like doors or plants."
    if len(np.unique(ids)) > 0.5 * len(ids) and frame_count > 0.5 * len(detections.frame_times):
        return (
            "people are detected (see detections.csv), but their positions jump between frames. "
            f"Check that the frames are consecutive and at {recording.rate_hz:.3g} Hz."
        )
    return (
        f"people are in view for at most {longest_s:.1f} s at a time (see detections.csv), and a "
        f"track needs {min_duration_s:g} s. Aim the sensor along their path."
    )


def _explain_failed_shape_test(
    clusters: Clusters, background: Background, config: TrackerConfig
) -> str:
    tests = evaluate_shape_tests(clusters, config.detection)
    failed = next((name for name, passed in tests.items() if passed.mean() < 0.5), None)
    failed = failed or min(tests, key=lambda name: tests[name].mean())
    bottom_m, top_m = np.median(clusters["bottom"]), np.median(clusters["top"])
    if failed in ("min_height", "extent") and not background.ground.is_observed:
        return f"{_NO_FLOOR}; {_NO_FLOOR_REMEDY}."
    range_m = np.median(np.hypot(clusters["x"], clusters["y"]))
    point_count, is_cut = np.median(clusters["point_count"]), np.isinf(clusters["top_gap_m"])
    if failed == "area" and point_count < 6:
        return (
            f"the moving objects are {range_m:.0f} m away, and give only {point_count:.0f} returns "
            "per frame. Move the sensor closer, or aim more of its beams at them."
        )
    if failed in ("area", "min_height", "extent") and (is_cut.mean() > 0.5 or bottom_m > 0.8):
        return (
            f"the beams reach the moving objects only from {bottom_m:.1f} to {top_m:.1f} m above "
            "the ground. Aim the sensor so that it sees people from legs to head."
        )
    if failed == "clearance":
        return "everything that moves is part of a static object, like foliage or a curtain."
    if failed == "footprint":
        length_m = np.median(clusters["footprint_m"])
        return f"the moving objects are {length_m:.1f} m long, like vehicles."
    if failed == "extent" and range_m > 15:
        return (
            f"the moving objects are {range_m:.0f} m away, where too few beams hit them. Move the "
            "sensor closer."
        )
    return (
        f"the moving objects extend from {bottom_m:.1f} to {top_m:.1f} m above the ground, unlike "
        "people. If they are people, give the vertical with --up."
    )
