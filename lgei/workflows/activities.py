"""`lgei activities`: detect the gestures of the people in a recording."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from lgei.core.errors import FileError, LgeiError
from lgei.io.csv_tables import write_table
from lgei.people.result import TrackingResult
from lgei.recognition.activity.event_detection import detect_events
from lgei.recognition.activity.labels import GESTURES
from lgei.visualization.reports.track_report import write_report
from lgei.workflows.outputs import stage_outputs, write_tracking_result
from lgei.workflows.reader_options import ReaderOptions
from lgei.workflows.track import describe_tracks, summarize_tracks


@dataclass(frozen=True, repr=False)
class Activities:
    """The result of `activities`.

    Attributes
    ----------
    people : TrackingResult
    events : DataFrame
        track, first_frame, last_frame, activity and score.
    """

    people: TrackingResult
    events: pd.DataFrame

    def __repr__(self) -> str:
        return self.events.to_string(index=False) if len(self.events) else "No gestures."


def activities(
    recording: str | PathLike[str], output: str | PathLike[str] | None = None, **reader_options: Any
) -> Activities:
    """Track the people in a recording, and detect their gestures.

    Parameters
    ----------
    recording : path
        A recording, or a tracks.laz.
    output : path, optional
        The directory for events.csv and the files of `track`.
    **reader_options
        The fields of `ReaderOptions`.

    Returns
    -------
    Activities
    """
    with stage_outputs(output, recording) as directory:
        people = ReaderOptions(**reader_options).read_people(recording)
        try:
            events = detect_events(people.tracks)
        except LgeiError as error:
            raise FileError(recording, str(error)) from error
        if directory:
            write_tracking_result(people, directory)
            write_table(events, directory / "events.csv")
            write_report(people, directory, events=events)
    return Activities(people, events)


def summarize_activities(result: Activities) -> dict[str, Any]:
    """Return the columns of a batch's summary.csv for `result`."""
    return summarize_tracks(result.people) | _count_events(result)


def describe_activities(result: Activities) -> str:
    """Return the terminal's summary of `result`."""
    counts = ", ".join(f"{count} {name}" for name, count in _count_events(result).items() if count)
    gesture_line = f"\nGestures: {counts or 'none'}." if result.people.tracks else ""
    return describe_tracks(result.people) + gesture_line


def _count_events(result: Activities) -> dict[str, int]:
    return {name: int((result.events.activity == name).sum()) for name in GESTURES}
