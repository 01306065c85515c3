"""From a recording's path, and the options of its reader, to its tracks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Any, Self

import numpy as np
import pandas as pd

from lgei.core.errors import FileError, LgeiError
from lgei.core.recording import Recording
from lgei.io.csv_tables import Row
from lgei.io.open_recording import open_recording, parse_origin, parse_up
from lgei.io.tracks import is_tracks_file, read_tracks
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.people.finding import find_people
from lgei.people.presegmented import track_presegmented
from lgei.people.result import TrackingResult

READER_COLUMNS: dict[str, Callable[[Row, str], Any]] = {
    "calibration": Row.resolve_path,
    "rate": Row.parse_float,
    "source": Row.__getitem__,
    "origin": Row.__getitem__,
    "up": Row.__getitem__,
    "segmented": Row.parse_bool,
}
"""The columns of a CSV list that set reader options, and the parser of each."""


@dataclass(frozen=True)
class ReaderOptions:
    """The keyword arguments of every workflow that tracks people.

    Attributes
    ----------
    sensor, calibration, rate, source, origin, up
        See `open_recording`.
    segmented : bool
        Each frame already holds one segmented person.
    config : TrackerConfig
        The tracker's thresholds.
    """

    sensor: str | None = None
    calibration: str | PathLike[str] | None = None
    rate: float | None = None
    source: str | None = None
    origin: str | Sequence[float] | None = None
    up: str | Sequence[float] | None = None
    segmented: bool = False
    config: TrackerConfig = DEFAULT_CONFIG

    def __post_init__(self) -> None:
        # As tuples they are hashable, and a mistake is reported before any recording is read.
        if self.origin is not None:
            object.__setattr__(self, "origin", parse_origin(self.origin))
        if self.up is not None:
            object.__setattr__(self, "up", parse_up(self.up))

    def update_from_row(self, row: Row) -> Self:
        """Return a copy in which the filled `READER_COLUMNS` of `row` take precedence."""
        values = {name: parse(row, name) for name, parse in READER_COLUMNS.items() if row[name]}
        try:
            return replace(self, **values)
        except LgeiError as error:
            raise row.make_error(str(error)) from error

    def open_recording(self, path: str | PathLike[str]) -> Recording:
        """Open the recording at `path`."""
        return open_recording(
            path,
            self.sensor,
            self.calibration,
            self.rate,
            self.source,
            origin=self.origin,
            up=self.up,
        )

    def read_people(self, path: str | PathLike[str]) -> TrackingResult:
        """Track the people in the recording at `path`, or read them if it is a tracks.laz."""
        if is_tracks_file(path):
            for name in ("sensor", "calibration", "rate", "source", "origin", "up"):
                if getattr(self, name) is not None:
                    reason = f"holds finished tracks, so --{name} has no effect; give the recording"
                    raise FileError(path, reason)
            return _read_tracking_result(path)
        run_tracker = track_presegmented if self.segmented else find_people
        return run_tracker(self.open_recording(path), self.config)


def _read_tracking_result(path: str | PathLike[str]) -> TrackingResult:
    tracks = [track for track in read_tracks(path) if len(track)]
    if len({track.id for track in tracks}) < len(tracks):
        raise FileError(path, "has several tracks with one number; give each Track its own id")
    result = TrackingResult(
        fspath(path),
        frame_count=max((int(track.frames[-1]) + 1 for track in tracks), default=0),
        tracks=tracks,
        detections=pd.DataFrame(),
        static_points=np.empty((0, 3), np.float32),
        stage_counts={"tracks": len(tracks)},
        empty_reason="" if tracks else "the file holds no tracks.",
        rate_hz=tracks[0].rate_hz if tracks else 10.0,
    )
    detections = result.table().query("points > 0")[["frame", "x", "y", "height", "points"]]
    return replace(result, detections=detections)
