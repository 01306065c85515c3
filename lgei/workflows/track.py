"""`lgei track`: detect and track the people in a recording."""

from os import PathLike
from typing import Any

from lgei.people.result import TrackingResult
from lgei.visualization.reports.track_report import explain_empty_result, write_report
from lgei.workflows.outputs import stage_outputs, write_tracking_result
from lgei.workflows.reader_options import ReaderOptions


def track(
    recording: str | PathLike[str], output: str | PathLike[str] | None = None, **reader_options: Any
) -> TrackingResult:
    """Track the people in a recording.

    Parameters
    ----------
    recording : path
        A capture, a bag, or a directory of point files.
    output : path, optional
        The directory for tracks.csv, detections.csv, tracks.laz and report.html.
    **reader_options
        The fields of `ReaderOptions`. `config` is the tracker's `TrackerConfig`.

    Returns
    -------
    TrackingResult
    """
    with stage_outputs(output, recording) as directory:
        people = ReaderOptions(**reader_options).read_people(recording)
        if directory:
            write_tracking_result(people, directory)
            write_report(people, directory)
    return people


def describe_tracks(people: TrackingResult) -> str:
    """Return the terminal's summary of `people`."""
    if not people.tracks:
        return explain_empty_result(people)
    track_count, frame_count = len(people.tracks), people.frame_count
    return (
        f"{track_count} track{'s' * (track_count > 1)} "
        f"in {frame_count} frame{'s' * (frame_count > 1)}."
    )


def summarize_tracks(people: TrackingResult) -> dict[str, Any]:
    """Return the columns of a batch's summary.csv for `people`."""
    row: dict[str, Any] = {"frames": people.frame_count, "tracks": len(people.tracks)}
    if not people.tracks:
        row["message"] = f"{people.name}: {explain_empty_result(people)}"
    return row
