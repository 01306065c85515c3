"""`lgei enroll`: add people to a gallery."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lgei.core.errors import FileError, LgeiError, LgeiWarning
from lgei.core.jobs import run_all
from lgei.core.track import Track
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.enrolment_criteria import MIN_TOTAL_WALKING_S, RECOMMENDED_WALKING_S
from lgei.recognition.gait.features import compute_walking_duration
from lgei.recognition.gait.gallery import Gallery, summarize_enrolments
from lgei.recognition.gait.gallery_store import Enrolment, normalize_name
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.workflows.reader_options import ReaderOptions
from lgei.workflows.track_selection import TrackSelector

type NamedTracks = list[tuple[str, Track]]


def enroll(
    gallery: str | PathLike[str],
    name: str | None = None,
    recording: str | PathLike[str] | None = None,
    track: int | Sequence[int] | None = None,
    *,
    subject: int | None = None,
    table: str | PathLike[str] | None = None,
    weights: str | PathLike[str] | None = None,
    **reader_options: Any,
) -> pd.DataFrame:
    """Enrol one person, or everyone in a list. On failure nobody is enrolled.

    Parameters
    ----------
    gallery : path
        The gallery's directory, which is created if it is missing.
    name : str, optional
        A name that is already enrolled gains the new tracks.
    recording : path, optional
        A recording or a tracks.laz; with `subject`, also the output directory of `reidentify`.
    track : int or sequence of int, optional
        The person's track numbers, if the recording holds several people.
    subject : int, optional
        The person's number from `reidentify`, instead of `track`.
    table : path, optional
        A CSV list, instead of the four parameters above; see `read_enrolment_list`.
    weights : path, optional
        The identity model, as `lgei train` writes it. The default is the shipped one.
    **reader_options
        The fields of `ReaderOptions`.

    Returns
    -------
    DataFrame
        One row per person: name, and the tracks, walking_s and sensors that were added.
    """
    enrolled, options = Gallery(gallery, weights), ReaderOptions(**reader_options)
    enrolments, model = enrolled.read_enrolments(missing_ok=True), load_identity_model(weights)
    numbers = [] if track is None else np.atleast_1d(track).tolist()
    if numbers and subject is not None:
        raise LgeiError("give either track or subject, not both")
    if table is not None and not numbers and (name, recording, subject) == (None, None, None):
        source, people = table, _select_listed_tracks(Path(table), options, weights)
    elif table is None and name is not None and recording is not None:
        name, selector = normalize_name(name), TrackSelector(recording, options, model)
        tracks = selector.select_tracks(numbers, subject, "--track N")
        source, people = recording, [(name, selected) for selected in tracks]
    else:
        raise LgeiError("give either a name and a recording, or a table of them")
    _check_walking_durations(people, enrolments, source)
    classifier = None
    try:
        classifier = enrolled.fit_classifier() if enrolments else None
    except (
        FileError
    ) as error:  # An unreadable track must not block enrolment, which can restore it.
        warnings.warn(str(error), LgeiWarning, stacklevel=2)
    added = summarize_enrolments(enrolled.add(people))
    if classifier:
        _warn_of_duplicates(people, classifier)
    return added


def describe_enrolments(added: pd.DataFrame) -> str:
    """Return the terminal's summary of the result of `enroll`."""
    advice = "; enrol a longer walk too, to be identified more often"
    return "\n".join(
        f"Enrolled {row.name} from {row.walking_s:.0f} s of walking"
        + f" in {row.tracks} tracks" * (row.tracks > 1)
        + advice * (row.walking_s < RECOMMENDED_WALKING_S)
        for row in added.itertuples()
    )


def _check_walking_durations(
    people: NamedTracks, enrolments: list[Enrolment], source: str | PathLike[str]
) -> None:
    totals_s: defaultdict[str, float] = defaultdict(float)
    for enrolment in enrolments:
        totals_s[enrolment.name.casefold()] += enrolment.walking_s
    distinct = {(name.casefold(), track.feet.tobytes()): track for name, track in people}
    for (folded_name, _), track in distinct.items():
        totals_s[folded_name] += compute_walking_duration(track)
    for name, _ in people:
        if (total_s := totals_s[name.casefold()]) < MIN_TOTAL_WALKING_S:
            raise FileError(
                source,
                f"{name} walks in full view for {total_s:.1f} s, so there is too little gait to "
                f"enrol ({MIN_TOTAL_WALKING_S:g} s in total is the minimum); add other passes, or "
                "record the person walking for about 45 s",
            )


def _warn_of_duplicates(people: NamedTracks, classifier: OpenSetClassifier) -> None:
    """Two names for one person compete for the same probes, so that neither is accepted."""
    names, tracks = zip(*people, strict=True)
    for name, match in sorted(set(zip(names, classifier.predict(tracks), strict=True))):
        if match and match.casefold() != name.casefold():
            message = (
                f"{name}'s walk matches {match}, who is already enrolled; "
                "if they are one person, `lgei gallery forget` one name, or neither will be given"
            )
            warnings.warn(message, LgeiWarning, stacklevel=3)


def _select_listed_tracks(
    table: Path, options: ReaderOptions, weights: str | PathLike[str] | None
) -> NamedTracks:
    from lgei.workflows.enrolment_list import read_enrolment_list, select_row_tracks  # pydantic

    rows_by_recording = defaultdict(list)
    for row in read_enrolment_list(table, options):
        rows_by_recording[row.recording, row.reader_options].append(row)
    select_tracks = partial(select_row_tracks, weights=weights and Path(weights).resolve())
    results = run_all(select_tracks, rows_by_recording.values(), description="Tracking")
    return [pair for pairs in results for pair in pairs]
