"""`lgei reidentify`: give all the tracks of a person one anonymous number, without a gallery."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from lgei.core.errors import FileError, LgeiError
from lgei.core.jobs import run_all
from lgei.io.atomic_write import atomic_directory
from lgei.io.csv_tables import write_table
from lgei.io.tracks import read_tracks
from lgei.people.result import TrackingResult
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.subject_clustering import (
    EmbeddedTracks,
    assign_subjects,
    embed_recording,
)
from lgei.visualization.reports.track_report import (
    explain_empty_result,
    write_report,
    write_subject_report,
)
from lgei.visualization.reports.track_summary import build_track_summary
from lgei.visualization.reports.visits import Visit
from lgei.workflows.batch import lock_output_directory, run_batch
from lgei.workflows.outputs import SUBJECTS_FILE, stage_outputs, write_tracking_result
from lgei.workflows.reader_options import ReaderOptions
from lgei.workflows.track import summarize_tracks, track

type AnyPath = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Reidentification:
    """The result of `reidentify`.

    Attributes
    ----------
    subjects : DataFrame
        One row per track: recording, track, subject and score.
    people : TrackingResult or None
        The tracks, if there was one recording and no batch.
    summary : DataFrame or None
        The table of summary.csv, if a batch was written.
    """

    subjects: pd.DataFrame
    people: TrackingResult | None = None
    summary: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return self.subjects.to_string(index=False)


def reidentify(
    recordings: AnyPath | Iterable[AnyPath],
    output: AnyPath | None = None,
    *,
    weights: AnyPath | None = None,
    scheduler: str | None = None,
    **reader_options: Any,
) -> Reidentification:
    """Track the people in recordings, and number them. No embedding is stored.

    Parameters
    ----------
    recordings : path or iterable of path
        Recordings, or tracks.laz files.
    output : path, optional
        The directory for subjects.csv, report.html and the files of `track`. Several recordings
        make a batch, in which a failed one is reported in `summary` and left out.
    weights : path, optional
        The identity model, as `lgei train` writes it. The default is the shipped one.
    scheduler : str, optional
        The address of a Dask scheduler that does the tracking.
    **reader_options
        The fields of `ReaderOptions`.

    Returns
    -------
    Reidentification
    """
    paths = [recordings] if isinstance(recordings, str | PathLike) else list(recordings)
    if not paths:
        raise LgeiError("give at least one recording")
    model, options = load_identity_model(weights), ReaderOptions(**reader_options)
    if len(paths) == 1 and not scheduler:
        with stage_outputs(output, paths[0]) as directory:
            people = options.read_people(paths[0])
            subjects = assign_subjects(
                {os.fspath(paths[0]): embed_recording(people.tracks, model)}, model
            )
            if directory:
                write_tracking_result(people, directory)
                write_table(subjects, directory / SUBJECTS_FILE)
                write_report(people, directory, subjects=subjects)
        return Reidentification(subjects, people)
    if output is not None:
        return _reidentify_batch(paths, Path(output), weights, scheduler, reader_options)
    names = {Path(path).resolve(): os.fspath(path) for path in paths}
    embed = partial(_track_and_embed, options, weights and Path(weights).resolve())
    embedded = run_all(embed, names, description="Recordings", scheduler=scheduler)
    return Reidentification(
        assign_subjects(dict(zip(names.values(), embedded, strict=True)), model)
    )


def describe_reidentification(result: Reidentification) -> str:
    """Return the terminal's summary of `result`."""
    if result.people and not result.people.tracks:
        return explain_empty_result(result.people)
    visit_counts = result.subjects["subject"].value_counts()
    subject_count, track_count = len(visit_counts), len(result.subjects)
    return (
        f"{subject_count} {'person' if subject_count == 1 else 'people'} in {track_count} "
        f"track{'s' * (track_count != 1)}; {(visit_counts > 1).sum()} seen more than once."
    )


def _track_and_embed(options: ReaderOptions, weights: AnyPath | None, path: Path) -> EmbeddedTracks:
    return embed_recording(options.read_people(path).tracks, load_identity_model(weights))


def _summarize_recording(people: TrackingResult) -> dict[str, Any]:
    return summarize_tracks(people) | {"start_time": people.start_time}


def _reidentify_batch(
    paths: Sequence[AnyPath],
    output: Path,
    weights: AnyPath | None,
    scheduler: str | None,
    reader_options: dict[str, Any],
) -> Reidentification:
    """Track in a batch, so that a rerun reuses the tracks. Read one recording at a time."""
    if (output / "tracks.laz").exists():
        raise FileError(output, "holds the results for one recording; use another directory")
    summary = run_batch(
        track,
        paths,
        output,
        options=reader_options,
        summarise=_summarize_recording,
        scheduler=scheduler,
    )
    model, embedded, visits = load_identity_model(weights), {}, []
    with lock_output_directory(output), atomic_directory(output, private=True) as directory:
        for row in summary[summary["status"] != "failed"].itertuples():
            tracks = read_tracks(output / row.folder / "tracks.laz")
            embedded[row.recording] = embed_recording(tracks, model)
            start_time = None if pd.isna(row.start_time) else float(row.start_time)
            link = f"{quote(os.fsencode(row.folder))}/report.html"
            visits += [
                Visit(build_track_summary(each), start_time, recording=row.folder, link=link)
                for each in tracks
            ]
        subjects = assign_subjects(embedded, model)
        visits = [
            replace(visit, person=f"Subject {row.subject}", score=row.score)
            for visit, row in zip(visits, subjects.itertuples(), strict=True)
        ]
        write_table(subjects, directory / SUBJECTS_FILE)
        write_subject_report(visits, len(embedded), directory)
    return Reidentification(subjects, summary=summary)
