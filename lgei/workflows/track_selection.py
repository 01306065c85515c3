"""Select the tracks of one person for `lgei enroll`."""

import logging
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from lgei.core.errors import FileError
from lgei.core.track import Track
from lgei.io.csv_tables import read_table
from lgei.io.tracks import read_tracks
from lgei.people.result import TrackingResult
from lgei.recognition.gait.embedding import Embeddings, IdentityModel
from lgei.recognition.gait.enrolment_criteria import MIN_PASS_WALKING_S
from lgei.recognition.gait.features import compute_walking_duration
from lgei.recognition.gait.identity_assignment import MIN_WINDOW_DURATION_S, are_concurrent
from lgei.recognition.gait.subject_clustering import assign_subjects, embed_recording
from lgei.recognition.gait.subject_scoring import compare_groups, compute_link_threshold
from lgei.recognition.gait.track_splitting import (
    SPLIT_THRESHOLD,
    find_subject_changes,
    split_mixed_tracks,
)
from lgei.visualization.reports.track_report import explain_empty_result
from lgei.workflows.outputs import SUBJECTS_FILE
from lgei.workflows.reader_options import ReaderOptions

_MAX_LISTED_TRACK_COUNT = 12


class TrackSelector:
    """Selects from one recording, which is tracked at most once.

    Parameters
    ----------
    path : path
        A recording, a tracks.laz, or an output of `reidentify`.
    options : ReaderOptions
    model : IdentityModel
    """

    def __init__(
        self, path: str | PathLike[str], options: ReaderOptions, model: IdentityModel
    ) -> None:
        self.path, self.options, self.model = Path(path), options, model

    @cached_property
    def people(self) -> TrackingResult:
        """The recording's tracks. There is at least one."""
        people = self.options.read_people(self.path)
        if not people.tracks:
            raise FileError(self.path, explain_empty_result(people))
        return people

    def select_tracks(self, numbers: Sequence[int], subject: int | None, hint: str) -> list[Track]:
        """Select the tracks that can be enrolled, each of one person.

        Parameters
        ----------
        numbers : sequence of int
            Track numbers.
        subject : int or None
            A number from `reidentify`. With neither, the recording must hold one person.
        hint : str
            How the user gives a track number, for the error message.

        Returns
        -------
        list of Track
            Not empty. Each has `MIN_PASS_WALKING_S` of walking.
        """
        if subject is not None:
            tracks = self._select_subject(subject)
        else:
            tracks = self._select_numbers(numbers) if numbers else self._select_only_person(hint)
        usable = [each for each in tracks if compute_walking_duration(each) >= MIN_PASS_WALKING_S]
        if not usable or (numbers and len(usable) < len(tracks)):
            track = max((each for each in tracks if each not in usable), key=len)
            raise FileError(
                self.path,
                f"track {track.id} walks in full view for {compute_walking_duration(track):.1f} s, "
                "so there is too little gait to enrol; record the person walking for about 45 s",
            )
        for track in usable:
            if changes := find_subject_changes(track, self.model):
                raise self._build_mixed_track_error(track, changes)
        return usable

    def _select_numbers(self, numbers: Sequence[int]) -> list[Track]:
        available = {track.id: track for track in self.people.tracks}
        if not available.keys() >= set(numbers):  # `identify` numbers the parts of a split track.
            for parts in split_mixed_tracks(self.people.tracks, self.model).values():
                available |= {part.id: part for part in parts}
        if missing := set(numbers) - available.keys():
            reason = f"has no track {min(missing)}"
            raise FileError(self.path, reason + _format_tracks(self.people.tracks))
        tracks = [available[number] for number in sorted(set(numbers))]
        # The user has said that they are one person, so only strong evidence overrules that.
        if conflict := self._find_conflict(tracks, -SPLIT_THRESHOLD):
            raise FileError(self.path, f"{conflict}, so they are several people")
        return tracks

    def _select_only_person(self, hint: str) -> list[Track]:
        all_tracks = self.people.tracks
        tracks = [track for track in all_tracks if track.seconds >= MIN_WINDOW_DURATION_S]
        tracks = tracks or all_tracks
        if conflict := self._find_conflict(tracks, compute_link_threshold(1) / np.log(10)):
            reason = f"holds several people ({conflict}); select one with {hint}"
            raise FileError(self.path, reason + _format_tracks(all_tracks))
        return tracks

    def _select_subject(self, subject: int) -> list[Track]:
        if table_path := _find_subject_table(self.path):
            tracks = _read_subject_tracks(table_path, subject)
        else:
            table = assign_subjects(
                {"": embed_recording(self.people.tracks, self.model)}, self.model
            )
            numbers = set(table["track"][table["subject"] == subject])
            tracks = [track for track in self.people.tracks if track.id in numbers]
            if tracks:
                logging.getLogger("lgei").warning(
                    f"In {self.path} alone, subject {subject} is track "
                    f"{', '.join(map(str, sorted(numbers)))}. For the numbers of `reidentify` on "
                    "several recordings, give its output directory instead."
                )
        if not tracks:
            raise FileError(table_path or self.path, f"has no subject {subject}")
        return tracks

    def _find_conflict(self, tracks: list[Track], min_log_ratio: float) -> str:
        """Say why `tracks` are not one person, or return ""."""
        for first, second in pairwise(sorted(tracks, key=lambda track: track.frames[0])):
            if are_concurrent(first, second):
                return f"tracks {first.id} and {second.id} are in view at the same time"
        tracks = [each for each in tracks if compute_walking_duration(each) >= MIN_PASS_WALKING_S]
        if len(tracks) < 2:
            return ""
        embeddings = self.model.embed_tracks(tracks)

        def compare_subsets(first_mask: np.ndarray, second_mask: np.ndarray) -> float:
            first, second = (
                Embeddings(*(array[mask] for array in embeddings))
                for mask in (first_mask, second_mask)
            )
            return compare_groups(first, second, self.model)

        # Each track against the others finds an outlier. Two people with several tracks each are
        # found by the division along the first principal axis.
        centred = embeddings.mean - embeddings.mean.mean(axis=0)
        projections = np.linalg.svd(centred / np.sqrt(embeddings.variance.mean(axis=0)), False)[0]
        for mask in (*np.eye(len(tracks), dtype=bool), projections[:, 0] > 0):
            if 0 < mask.sum() < len(mask) and compare_subsets(mask, ~mask) < min_log_ratio:
                track, other = tracks[mask.argmax()], tracks[mask.argmin()]
                return (
                    f"tracks {min(track.id, other.id)} and {max(track.id, other.id)} do not match"
                )
        return ""

    def _build_mixed_track_error(self, track: Track, changes: list[int]) -> FileError:
        times = ", ".join(f"{track.times[index]:.1f}" for index in changes)
        reason = f"track {track.id} holds several people: it changes person at {times} s"
        if "people" in vars(self) and track in self.people.tracks:
            parts = split_mixed_tracks(self.people.tracks, self.model)[track.id]
            reason += "; select one of its parts" + _format_tracks(parts)
        return FileError(self.path, reason)


def _find_subject_table(path: Path) -> Path | None:
    """Return subjects.csv, if `path` is that file, its directory or one of its tracks.laz."""
    if path.name == "tracks.laz":
        directories = [path.absolute().parent]
        if (directories[0].parent / "summary.csv").is_file():
            directories.append(directories[0].parent)
    else:
        directories = [path.parent if path.name == SUBJECTS_FILE else path]
    candidates = (directory / SUBJECTS_FILE for directory in directories)
    return next(filter(Path.is_file, candidates), None)


def _read_subject_tracks(table_path: Path, subject: int) -> list[Track]:
    numbers: dict[str, set[int]] = {}
    for row in read_table(table_path, ("recording", "track", "subject")):
        if row.parse_int("subject") == subject:
            numbers.setdefault(row["recording"], set()).add(row.parse_int("track"))
    directory = table_path.parent
    if (directory / "tracks.laz").exists():
        subdirectories = dict.fromkeys(numbers, "")
    else:
        rows = read_table(directory / "summary.csv", ("recording", "folder"))
        subdirectories = {row["recording"]: row["folder"] for row in rows if row["folder"]}
    tracks = []
    for recording, track_numbers in numbers.items():
        if recording not in subdirectories:
            reason = f"lists {recording}, but summary.csv does not; run `lgei reidentify` again"
            raise FileError(table_path, reason)
        stored = read_tracks(directory / subdirectories[recording] / "tracks.laz")
        tracks += [track for track in stored if track.id in track_numbers]
    return tracks


def _format_tracks(tracks: Sequence[Track]) -> str:
    longest = sorted(tracks, key=len, reverse=True)[:_MAX_LISTED_TRACK_COUNT]
    lines = [
        f"\n  track {track.id}: from {track.times[0]:.1f} to {track.times[-1]:.1f} s, "
        f"{track.stature:.2f} m tall, walks for {compute_walking_duration(track):.1f} s"
        for track in sorted(longest, key=lambda track: track.id)
    ]
    if omitted_count := len(tracks) - len(longest):
        lines.append(
            f"\n  and {omitted_count} shorter ones, which the report of `lgei track` shows"
        )
    return "".join(lines)
