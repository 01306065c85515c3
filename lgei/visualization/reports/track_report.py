"""report.html: who was where and when, in one recording or in several."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lgei.core.track import Track
from lgei.people.result import TrackingResult
from lgei.visualization.reports.html import write_page
from lgei.visualization.reports.overhead_map import build_overhead_map
from lgei.visualization.reports.timeline import build_lanes, compute_ticks
from lgei.visualization.reports.track_pictures import render_track_pictures
from lgei.visualization.reports.track_summary import build_track_summary
from lgei.visualization.reports.visits import Event, Visit, format_date, format_time, group_visits
from lgei.visualization.style import PALETTE

MAX_PICTURED_TRACK_COUNT = 1000  # Each takes about 4 kB and 10 ms.
_COLOURS = PALETTE[:6]  # The last two, black and yellow, are not visible on the map.
_STAGE_LABELS = {
    "foreground": "returns that are neither background nor ground",
    "detections": "clusters shaped like a person",
}


def write_report(
    people: TrackingResult,
    directory: Path,
    *,
    identities: pd.DataFrame | None = None,
    events: pd.DataFrame | None = None,
    subjects: pd.DataFrame | None = None,
) -> None:
    """Write report.html for one recording: a map, a timeline, and a card for each track.

    Parameters
    ----------
    people : TrackingResult
    directory : Path
    identities : DataFrame, optional
        track, name, matches (a list of names and scores) and notes (a list of sentences).
    events, subjects : DataFrame, optional
        The tables of events.csv and subjects.csv.
    """
    identity_rows, event_rows, subject_rows = map(_group_by_track, (identities, events, subjects))
    has_pictures = len(people.tracks) <= MAX_PICTURED_TRACK_COUNT
    visits = []
    for track in sorted(people.tracks, key=lambda track: track.times[0]):
        identity = next(iter(identity_rows[track.id]), {})
        subject = next(iter(subject_rows[track.id]), {})
        visits.append(
            Visit(
                build_track_summary(track),
                people.start_time,
                person=f"Subject {subject['subject']}" if subject else identity.get("name", ""),
                score=subject.get("score"),
                matches=identity.get("matches", ()),
                notes=identity.get("notes", ()),
                events=[_build_event(track, row) for row in event_rows[track.id]],
                pictures=render_track_pictures(track) if has_pictures else None,
            )
        )
    duration_s = max([people.frame_count / people.rate_hz, *(v.summary.end_s for v in visits)])
    persons = group_visits(visits)
    write_page(
        "report.html",
        Path(directory) / "report.html",
        name=Path(people.name).name or people.name,
        result=people,
        date=None if people.start_time is None else format_date(people.start_time),
        duration_s=duration_s,
        format_time=format_time,
        ticks=compute_ticks(duration_s),
        visits=visits,
        persons=persons,
        person_numbers={person.label: person.number for person in persons},
        lanes=build_lanes(visits, duration_s),
        map=build_overhead_map(people.static_points, people.tracks),
        colours=_COLOURS,
        has_identities=identities is not None,
        has_events=events is not None,
        has_subjects=subjects is not None,
        empty_message="" if visits else explain_empty_result(people),
        stage_counts={
            _STAGE_LABELS.get(stage, stage): count for stage, count in people.stage_counts.items()
        },
    )


def write_subject_report(visits: Sequence[Visit], recording_count: int, directory: Path) -> None:
    """Write report.html for `reidentify` on several recordings: each person's `visits`."""
    write_page(
        "subjects.html",
        directory / "report.html",
        visits=visits,
        persons=group_visits(visits),
        recording_count=recording_count,
        format_time=format_time,
        format_date=format_date,
    )


def explain_empty_result(people: TrackingResult) -> str:
    """Return why `people` has no track, and what to try."""
    return f"Nobody was found: {people.empty_reason}"


def _group_by_track(table: pd.DataFrame | None) -> defaultdict[int, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for row in [] if table is None else table.to_dict("records"):
        rows[row["track"]].append(row)
    return rows


def _build_event(track: Track, row: dict[str, Any]) -> Event:
    start_s, last_s = np.interp([row["first_frame"], row["last_frame"]], track.frames, track.times)
    return Event(row["activity"], start_s, last_s + 1 / track.rate_hz, row["score"])
