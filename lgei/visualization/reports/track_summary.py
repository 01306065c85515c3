"""The measurements that a report shows for one track, and for one person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lgei.core.track import Track
from lgei.people.cadence import estimate_cadence
from lgei.recognition.gait.enrolment_criteria import MIN_PASS_WALKING_S, MIN_TOTAL_WALKING_S
from lgei.recognition.gait.features import compute_walking_duration, find_walking_frames

MIN_POINT_COUNT = 20  # Per frame: about what a VLP-16 puts on an adult at 15 m.
_GAIT_FIELDS = ("height_m", "speed_m_s", "steps_per_min", "stride_m")


@dataclass(frozen=True)
class TrackSummary:
    """Measurements of one track. One that cannot be taken is NaN.

    Attributes
    ----------
    id : int
    start_s, end_s : float
        Seconds from the recording's start.
    walking_s : float
        Seconds of unoccluded walking.
    height_m, speed_m_s, steps_per_min, stride_m : float
        Over the walking frames. A stride is two steps.
    distance_m : float
        The median horizontal distance from the sensor.
    point_count : int
        The median per frame.
    """

    id: int
    start_s: float
    end_s: float
    walking_s: float
    height_m: float
    speed_m_s: float
    steps_per_min: float
    stride_m: float
    distance_m: float
    point_count: int

    @property
    def notes(self) -> list[str]:
        """What limits the enrolment or the identification of this track."""
        notes, walking = [], f"{self.walking_s:.1f} s of walking in full view"
        if self.walking_s < MIN_PASS_WALKING_S:
            notes.append(f"Cannot be enrolled: {walking}.")
        elif self.walking_s < MIN_TOTAL_WALKING_S:
            notes.append(
                f"Can be enrolled only with other passes: {walking}, "
                f"and a person needs {MIN_TOTAL_WALKING_S:g} s in total."
            )
        if self.point_count < MIN_POINT_COUNT:
            notes.append(f"Too far to identify reliably: {self.point_count} points per frame.")
        return notes


def build_track_summary(track: Track) -> TrackSummary:
    """Measure `track`."""
    has_points, is_walking = track.counts > 0, find_walking_frames(track)
    cadence = estimate_cadence(track[:])  # On a slice, so that `track` does not cache `local`.
    offsets = track.feet - track.origin
    horizontal_offsets = offsets - np.outer(offsets @ track.up, track.up)
    return TrackSummary(
        id=track.id,
        start_s=float(track.times[0]),
        end_s=float(track.times[-1] + 1 / track.rate_hz),
        walking_s=compute_walking_duration(track),
        height_m=track.stature,
        speed_m_s=float(np.median(track.speed[is_walking])) if is_walking.any() else np.nan,
        steps_per_min=60 * cadence.steps_per_s,
        stride_m=2 * cadence.step_length_m,
        distance_m=float(np.median(np.linalg.norm(horizontal_offsets, axis=1))),
        point_count=int(np.median(track.counts[has_points])) if has_points.any() else 0,
    )


def average_gait_measurements(summaries: Sequence[TrackSummary]) -> dict[str, float]:
    """Average the tracks of one person, weighted by their walking time.

    Returns
    -------
    dict
        height_m, speed_m_s, steps_per_min and stride_m. NaN where no track has a value.
    """
    values = np.array([[getattr(summary, name) for name in _GAIT_FIELDS] for summary in summaries])
    # The offset gives a height to someone who never walks.
    weights = np.array([[summary.walking_s + 1e-3] for summary in summaries]) * np.isfinite(values)
    with np.errstate(invalid="ignore"):
        means = np.nansum(weights * values, axis=0) / weights.sum(axis=0)
    return dict(zip(_GAIT_FIELDS, means.tolist(), strict=True))
