"""The tracker's output for one recording."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lgei.core.arrays import Float32Array
from lgei.core.track import Track

TRACK_COLUMNS = [
    "frame",
    "time",
    "track",
    "x",
    "y",
    "height",
    "heading",
    "speed",
    "points",
    "partial",
]


@dataclass(frozen=True, repr=False)
class TrackingResult:
    """The people in a recording, in the recording's coordinates.

    Attributes
    ----------
    name : str
        The recording's name.
    frame_count : int
    tracks : list of Track
        Numbered from 1, in order of appearance.
    detections : DataFrame
        `frame`, `x`, `y`, `height` (metres) and `points` of every detected person, tracked or not.
    static_points : ndarray of shape (N, 3)
        A sample of the background, in metres.
    stage_counts : dict of str to int
        The numbers of `returns`, `foreground` points, `clusters`, `detections` and `tracks`.
    empty_reason : str
        If there is no track, the cause and its remedy, without the recording's name.
    rate_hz, rate_is_assumed, start_time
        Copied from the `Recording`.
    """

    name: str
    frame_count: int
    tracks: list[Track]
    detections: pd.DataFrame
    static_points: Float32Array
    stage_counts: dict[str, int]
    empty_reason: str = ""
    rate_hz: float = 10.0
    rate_is_assumed: bool = False
    start_time: float | None = None

    def __repr__(self) -> str:
        return f"TrackingResult({len(self.tracks)} tracks in {self.frame_count} frames)"

    def table(self) -> pd.DataFrame:
        """Return the rows of tracks.csv.

        Returns
        -------
        DataFrame
            One row per track and frame, with `TRACK_COLUMNS`, in metres, seconds and radians.
        """
        if not self.tracks:
            return pd.DataFrame(columns=TRACK_COLUMNS)
        columns_by_track = [
            (
                track.frames,
                track.times,
                np.full(len(track), track.id),
                *track.position.T,
                track.heights,
                track.heading,
                track.speed,
                track.counts,
                track.partial,
            )
            for track in self.tracks
        ]
        columns = map(np.concatenate, zip(*columns_by_track, strict=True))
        table = pd.DataFrame(dict(zip(TRACK_COLUMNS, columns, strict=True)))
        return table.sort_values(["frame", "track"], ignore_index=True)
