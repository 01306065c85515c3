"""`lgei identify`: match the people in a recording against a gallery."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lgei.core.errors import FileError, LgeiError
from lgei.core.track import Track
from lgei.io.csv_tables import write_table
from lgei.people.result import TrackingResult
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.gallery import Gallery
from lgei.recognition.gait.identity_assignment import (
    MIN_WINDOW_DURATION_S,
    compute_decisions,
    find_identity_conflicts,
    split_windows,
)
from lgei.recognition.gait.track_splitting import split_mixed_tracks
from lgei.visualization.reports.track_report import explain_empty_result, write_report
from lgei.workflows.outputs import stage_outputs, write_tracking_result
from lgei.workflows.reader_options import ReaderOptions

_REPORTED_MATCH_COUNT = 3


@dataclass(frozen=True, repr=False)
class Identification:
    """The result of `identify`. A name is "" for an unknown person.

    Attributes
    ----------
    people : TrackingResult
    identities : DataFrame
        One row per track: track, name, closest and score.
    windows : DataFrame
        One row per 6 s window, scored alone: track, first_frame, last_frame, name, closest, score.
    scores : DataFrame
        Tracks by enrolled names.
    rejection_reasons : dict of int to str
        By track number: why a track is unknown although its score is above 0.
    split_tracks : dict of int to int
        For each part of a track that held several people: that track's number in `lgei.track`.
    """

    people: TrackingResult
    identities: pd.DataFrame
    windows: pd.DataFrame
    scores: pd.DataFrame
    rejection_reasons: dict[int, str]
    split_tracks: dict[int, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.identities.to_string(index=False)


def identify(
    gallery: str | PathLike[str],
    recording: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    method: Literal["metric", "committee"] = "metric",
    *,
    weights: str | PathLike[str] | None = None,
    **reader_options: Any,
) -> Identification:
    """Track the people in a recording, and identify those who are enrolled.

    Parameters
    ----------
    gallery : path
        The gallery's directory, which is only read.
    recording : path
        A recording, or a tracks.laz.
    output : path, optional
        The directory for identities.csv, windows.csv and the files of `track`.
    method : {"metric", "committee"}
        The embedding model, or the paper's committee of networks.
    weights : path, optional
        The embedding model, as `lgei train` writes it. The default is the shipped one.
    **reader_options
        The fields of `ReaderOptions`.

    Returns
    -------
    Identification
    """
    enrolled = open_gallery(gallery, method, weights)
    with stage_outputs(output, recording) as directory:
        recogniser = (
            _fit_committee(enrolled) if method == "committee" else enrolled.fit_classifier()
        )
        people = ReaderOptions(**reader_options).read_people(recording)
        parts = split_mixed_tracks(people.tracks, load_identity_model(weights))
        tracks = [part for track in people.tracks for part in parts.get(track.id, [track])]
        result = identify_tracks(replace(people, tracks=tracks), recogniser)
        result = replace(
            result, split_tracks={part.id: number for number in parts for part in parts[number]}
        )
        if directory:
            write_tracking_result(result.people, directory)
            write_table(result.identities, directory / "identities.csv")
            write_table(result.windows, directory / "windows.csv")
            write_report(result.people, directory, identities=_build_report_table(result))
    return result


def open_gallery(
    path: str | PathLike[str], method: str = "metric", weights: str | PathLike[str] | None = None
) -> Gallery:
    """Open a gallery, and raise `LgeiError` unless `method` can identify people with it."""
    if method not in ("metric", "committee"):
        raise LgeiError(f"there is no method {method!r}; choose metric or committee")
    if method == "committee" and weights is not None:
        raise LgeiError(
            "weights are for the metric method; the committee is trained on the gallery"
        )
    load_identity_model(weights)
    gallery = Gallery(path, weights)
    names = {enrolment.name for enrolment in gallery.read_enrolments()}
    if not names:
        raise FileError(path, "nobody is enrolled; add someone with `lgei enroll`")
    if method == "committee" and len(names) < 2:
        raise FileError(path, "the committee needs at least two people; enrol another")
    return gallery


def identify_tracks(people: TrackingResult, recogniser: Any) -> Identification:
    """Identify each track and each window.

    Parameters
    ----------
    people : TrackingResult
    recogniser : object
        A fitted classifier with ``classes_`` and a ``decision_function`` for tracks of any length.

    Returns
    -------
    Identification
    """
    tracks, classes = people.tracks, np.asarray(recogniser.classes_)

    def score_probes(probes: list[Track]) -> NDArray[np.floating]:
        return recogniser.decision_function(probes) if probes else np.empty((0, len(classes)))

    windows = [window for track in tracks for window in split_windows(track)]
    window_table = pd.DataFrame(
        [(window.id, window.frames[0], window.frames[-1]) for window in windows],
        columns=["track", "first_frame", "last_frame"],
    ).join(compute_decisions(score_probes(windows), classes))
    scores = score_probes(tracks)
    identities = compute_decisions(scores, classes)
    identities.insert(0, "track", [track.id for track in tracks])
    reasons = _find_rejection_reasons(tracks, list(identities["name"]), list(identities["score"]))
    identities.loc[identities["track"].isin(reasons), "name"] = ""
    score_table = pd.DataFrame(scores, index=identities["track"], columns=classes)
    return Identification(people, identities, window_table, score_table, reasons)


def summarize_identification(result: Identification) -> dict[str, Any]:
    """Return the columns of a batch's summary.csv for `result`."""
    names = result.identities["name"]
    row = {
        "tracks": len(names),
        "unknown": int((names == "").sum()),
        "names": "; ".join(sorted(set(names) - {""})),
    }
    if names.empty:
        row["message"] = f"{result.people.name}: {explain_empty_result(result.people)}"
    return row


def describe_identification(result: Identification) -> str:
    """Return the terminal's summary of `result`: a line for each track."""
    lines = []
    for row in result.identities.itertuples():
        decision = f"{row.name} (" if row.name else f"unknown (closest {row.closest}, "
        suffix = "".join(f". {note}" for note in _list_notes(result, row.track))
        lines.append(f"track {row.track}: {decision}score {row.score:.1f}){suffix}")
    return "\n".join(lines) or explain_empty_result(result.people)


def _fit_committee(gallery: Gallery) -> Any:
    from lgei.recognition.gait.sequence_committee import SequenceCommittee  # It needs scikit-learn.

    names, tracks = zip(*gallery.tracks(), strict=True)
    return SequenceCommittee().fit(tracks, names)


def _find_rejection_reasons(
    tracks: list[Track], names: list[str], scores: list[float]
) -> dict[int, str]:
    reasons = {
        track.id: f"it lasts {track.seconds:.1f} s, and a name needs {MIN_WINDOW_DURATION_S:g} s"
        for track, name in zip(tracks, names, strict=True)
        if name and not split_windows(track)
    }
    names = ["" if track.id in reasons else name for track, name in zip(tracks, names, strict=True)]
    for index, winner_index in find_identity_conflicts(tracks, names, scores).items():
        reasons[tracks[index].id] = (
            f"track {tracks[winner_index].id} is in view at the same time, "
            f"and matches {names[index]} better"
        )
    return reasons


def _list_notes(result: Identification, number: int) -> list[str]:
    notes = []
    if number in result.split_tracks:
        notes.append(f"Split from track {result.split_tracks[number]}, which held several people")
    if number in result.rejection_reasons:
        notes.append(f"Not named, because {result.rejection_reasons[number]}")
    return notes


def _build_report_table(result: Identification) -> pd.DataFrame:
    scores, names = result.scores.to_numpy(), result.scores.columns
    rankings = np.argsort(-scores, axis=1, kind="stable")[:, :_REPORTED_MATCH_COUNT]
    matches = [
        [(names[index], row[index]) for index in ranking]
        for row, ranking in zip(scores, rankings, strict=True)
    ]
    numbers = result.identities["track"]
    notes = [[f"{note}." for note in _list_notes(result, number)] for number in numbers]
    return result.identities.assign(matches=matches, notes=notes)
