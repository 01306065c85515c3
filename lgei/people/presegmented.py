"""Recordings whose frames each hold one segmented person, as in public gait data sets."""

import numpy as np
import pandas as pd

from lgei.core.arrays import Float32Array, FloatArray
from lgei.core.errors import FileError
from lgei.core.frame import Frame
from lgei.core.recording import Recording
from lgei.core.track import Track, compute_gravity_rotation
from lgei.people.cadence import validate_assumed_rate
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.people.result import TrackingResult
from lgei.people.trajectory import build_track

_MAX_EXTENT_M = 4.0  # No person's points span more along any axis.
_MAX_RANGE_M = 1000.0
_GROUND_WINDOW_S = 4.0  # A distant sensor's beams hit the feet in only some frames.


def build_presegmented_track(recording: Recording, config: TrackerConfig = DEFAULT_CONFIG) -> Track:
    """Build one `Track` from all points. The lowest points are on the ground.

    The vertical is `recording.up`, or else z.

    Raises
    ------
    FileError
        If the frames do not each hold one upright person in metres, if they were centred one by
        one, or if the person's cadence contradicts an assumed frame rate.
    """
    origin, up = np.array(recording.origin), np.array(recording.up or (0.0, 0.0, 1.0))
    rotation = compute_gravity_rotation(up)
    frame_times, clouds, leveled, intensities = [], [], [], []
    for frame in recording:
        if len(frame.xyz) and (extent := np.ptp(frame.xyz, axis=0).max()) > _MAX_EXTENT_M:
            raise FileError(
                recording.name,
                f"frame {frame.index} is {extent:.1f} m across, so it is not one segmented person; "
                "read it without --segmented or, if it is in millimetres, convert it to metres",
            )
        leveled.append((frame.xyz - origin) @ rotation.T)
        if np.abs(leveled[-1]).max(initial=0) > _MAX_RANGE_M:
            raise FileError(
                recording.name,
                f"frame {frame.index} is over {_MAX_RANGE_M:g} m from the sensor; convert it to "
                "metres, or give the sensor's position with --origin",
            )
        frame_times.append(frame.time)
        clouds.append(frame.xyz)
        intensities.append(_get_point_intensity(frame))
    _validate_clouds([cloud for cloud in leveled if len(cloud)], recording)

    times = np.array(frame_times)
    lowest = np.array([cloud[:, 2].min(initial=np.inf) for cloud in leveled])
    track = build_track(
        1,
        np.arange(len(clouds)),
        times,
        np.concatenate(clouds),
        np.r_[0, np.cumsum(list(map(len, clouds)))],
        _estimate_ground(lowest, times) + origin @ up,
        rate_hz=recording.rate_hz,
        sensor=recording.sensor,
        up=up,
        origin=origin,
        intensity=_concatenate_intensities(intensities, clouds),
        config=config.trajectory,
    )
    validate_assumed_rate([track], recording, config.cadence)
    return track


def _get_point_intensity(frame: Frame) -> Float32Array | None:
    has_intensity = frame.get_intensity(np.empty(0, np.int64)) is not None
    return frame.intensity.astype(np.float32) if has_intensity else None


def _concatenate_intensities(
    intensities: list[Float32Array | None], clouds: list[Float32Array]
) -> Float32Array | None:
    """Return the intensities of all points, or None unless every point has one."""
    known = [values for values in intensities if values is not None]
    return np.concatenate(known) if sum(map(len, known)) == sum(map(len, clouds)) else None


def _validate_clouds(clouds: list[FloatArray], recording: Recording) -> None:
    """Check the non-empty frames, given in leveled coordinates from the sensor."""
    if not clouds:
        raise FileError(recording.name, "no frame holds any point")
    low, high, mean = (np.array([f(c, axis=0) for c in clouds]) for f in (np.min, np.max, np.mean))
    extents = np.median(high - low, axis=0)
    if extents[2] < extents.max():
        direction = "a horizontal axis" if recording.up else "xyz"[extents.argmax()]
        reason = (
            f"the person is longest along {direction}; export the points with z up, or use --up"
        )
        raise FileError(recording.name, reason)

    # A real body's centre moves by millimetres at least whenever its outline changes.
    outline_changes = len(clouds) >= 5 and (high - low)[:, :2].std(axis=0).max() > 0.03
    is_pinned = any(centers[:, :2].std(axis=0).max() < 1e-3 for centers in (mean, low + high))
    surrounds_sensor = np.median(np.hypot(*mean[:, :2].T)) < 0.3 and high[:, 2].max() > 0
    if (outline_changes and is_pinned) or (surrounds_sensor and np.ptp(mean[:, :2]) < 0.6):
        raise FileError(
            recording.name,
            "each frame was centred on the person, which removes the trajectory that gives speed, "
            "heading and viewing direction; export the points in the sensor's coordinates",
        )


def _estimate_ground(lowest: FloatArray, times: FloatArray) -> FloatArray:
    """Return a low quantile of the frames' `lowest` points over a window around each frame."""
    starts = np.searchsorted(times, times - _GROUND_WINDOW_S / 2)
    stops = np.searchsorted(times, times + _GROUND_WINDOW_S / 2, side="right")
    ground = np.array(
        [np.sort(lowest[i:j])[(j - i) // 10] for i, j in zip(starts, stops, strict=True)]
    )
    return np.where(np.isfinite(ground), ground, lowest.min())


def track_presegmented(
    recording: Recording, config: TrackerConfig = DEFAULT_CONFIG
) -> TrackingResult:
    """Return `build_presegmented_track` as a `TrackingResult` with one track."""
    track = build_presegmented_track(recording, config)
    x, y = track.position.T
    detections = pd.DataFrame(
        {"frame": track.frames, "x": x, "y": y, "height": track.heights, "points": track.counts}
    )[track.counts > 0]
    stage_counts = dict.fromkeys(("returns", "foreground"), len(track.points))
    stage_counts |= dict.fromkeys(("clusters", "detections"), len(detections)) | {"tracks": 1}
    return TrackingResult(
        recording.name,
        len(track),
        [track],
        detections,
        track.points[:0],
        stage_counts,
        rate_hz=recording.rate_hz,
        rate_is_assumed=recording.rate_is_assumed,
        start_time=recording.start_time,
    )
