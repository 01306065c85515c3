"""The output directory that `track`, `identify`, `activities` and `reidentify` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pandas as pd

from lgei.io.atomic_write import atomic_directory
from lgei.io.csv_tables import write_table
from lgei.io.tracks import write_tracks
from lgei.people.result import TrackingResult

SUBJECTS_FILE = "subjects.csv"
MANIFEST_FILE = ".receipt.json"  # In each subdirectory of a batch.
# The tables that refer to track numbers, and the start of each one's header.
_DEPENDENT_TABLES = {
    "identities.csv": b"track,name,closest,",
    "windows.csv": b"track,first_frame,last_frame,name,",
    "events.csv": b"track,first_frame,last_frame,activity,",
    SUBJECTS_FILE: b"recording,track,subject,",
}
_TRACKING_FILES = ("tracks.csv", "detections.csv", "tracks.laz")


@contextmanager
def stage_outputs(
    output: str | PathLike[str] | None, recording: str | PathLike[str]
) -> Iterator[Path | None]:
    """Stage the results for one recording, for their owner only.

    An unwritable `output` is refused on entry, before the work. If the staged tracks differ from
    those in `output`, the tables that refer to the old track numbers are deleted.

    Parameters
    ----------
    output : path or None
        The output directory.
    recording : path
        The input. If it is the tracks.laz in `output`, the tracker's files there are kept.

    Yields
    ------
    Path or None
        The staging directory, or None if `output` is None.
    """
    if output is None:
        yield None
        return
    output = Path(output)
    with atomic_directory(output, private=True) as staging_directory:
        yield staging_directory
        dependent_paths = [
            output / name
            for name, header in _DEPENDENT_TABLES.items()
            if not (staging_directory / name).exists() and has_header(output / name, header)
        ] + _find_batch_subject_files(output)
        is_in_place = Path(recording).resolve() == (output / "tracks.laz").resolve()
        if not (dependent_paths or is_in_place):
            return
        if not _has_same_tracks(output / "tracks.csv", staging_directory / "tracks.csv"):
            for path in dependent_paths:
                path.unlink(missing_ok=True)
        elif is_in_place:
            for name in _TRACKING_FILES:
                if (output / name).exists():
                    (staging_directory / name).unlink()


def write_tracking_result(people: TrackingResult, directory: Path) -> None:
    """Write tracks.csv, detections.csv and tracks.laz into `directory`."""
    write_table(people.table(), directory / "tracks.csv")
    write_table(people.detections, directory / "detections.csv")
    write_tracks(people.tracks, directory / "tracks.laz")


def has_header(path: Path, header: bytes) -> bool:
    """Return whether `path` is a file that starts with `header`."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(header)) == header


def _find_batch_subject_files(output: Path) -> list[Path]:
    """List the files of `reidentify` on a batch that has the tracks in `output` as a member."""
    batch_directory = output.absolute().parent
    is_member = (output / MANIFEST_FILE).exists() and not (batch_directory / "tracks.laz").exists()
    if is_member and has_header(batch_directory / SUBJECTS_FILE, _DEPENDENT_TABLES[SUBJECTS_FILE]):
        return [batch_directory / SUBJECTS_FILE, batch_directory / "report.html"]
    return []


def _has_same_tracks(old_path: Path, new_path: Path) -> bool:
    # Heights are left out, because tracks.laz rounds the points that they come from.
    try:
        old, new = (
            pd.read_csv(path, usecols=["frame", "track", "x", "y", "points"])
            for path in (old_path, new_path)
        )
    except OSError, ValueError:
        return False
    return bool(old.equals(new))
