"""The study on the user's own recordings, which a CSV file lists (docs/study.md)."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pydantic import NonNegativeInt

from lgei.core.errors import FileError, LgeiError
from lgei.core.recording import Recording
from lgei.core.sensors import get_sensor_family
from lgei.core.track import Track
from lgei.core.validation import validated
from lgei.evaluation.ground_truth_association import GroundTruthTrack
from lgei.io.csv_tables import Row, read_table
from lgei.study.cache import cached
from lgei.study.protocol import Trial
from lgei.workflows.reader_options import READER_COLUMNS, ReaderOptions

REQUIRED_COLUMNS = ("sequence", "sensor", "role", "file", "person")
INTEGER_COLUMNS = ("track", "first_frame", "last_frame")
ROLE_SYNONYMS = {"training": "train", "gallery": "train", "testing": "test", "probe": "test"}


@validated
class TrackSelection:
    """Which frames of which track a row selects, and their role."""

    role: Literal["train", "test"]
    track: NonNegativeInt | None = None
    first_frame: NonNegativeInt = 0
    last_frame: NonNegativeInt = sys.maxsize

    def __post_init__(self) -> None:
        if self.first_frame > self.last_frame:
            raise LgeiError(f"first_frame={self.first_frame} exceeds last_frame={self.last_frame}")


@dataclass(frozen=True)
class RecordingSource:
    """A recording, how to read it, and the digests of its files. It is the key of cached tracks."""

    file: Path
    options: ReaderOptions
    digest: bytes
    calibration_digest: bytes


@dataclass(frozen=True)
class ManifestEntry:
    """One row of a manifest: a subject's track in a recording."""

    row: Row
    person: str
    sequence: str
    sensor: str
    source: RecordingSource
    selection: TrackSelection

    @property
    def segmented(self) -> bool:
        """Whether each frame holds only one segmented subject."""
        return self.source.options.segmented

    def open_recording(self) -> Recording:
        """Return the frames."""
        return self.source.options.open_recording(self.source.file)

    def load_subjects(self) -> list[GroundTruthTrack]:
        """Return the selected frames of the selected track, as the subject's ground truth."""
        tracks, selection = _load_tracks(self.source), self.selection
        selected = [track for track in tracks if selection.track in (None, track.id)]
        if len(selected) != 1:
            track_ids = ", ".join(str(track.id) for track in tracks[:20]) or "none"
            reason = f"the tracks of {self.row['file']} are: {track_ids}"
            raise self.row.make_error(f"{reason}; give the number that `lgei track` shows")
        track, first_frame = selected[0], int(selected[0].frames[0])
        start, stop = selection.first_frame - first_frame, selection.last_frame + 1 - first_frame
        if not len(part := track[max(start, 0) : max(stop, 0)]):
            reason = f"track {track.id} lies in frames {first_frame} to {track.frames[-1]}"
            raise self.row.make_error(reason)
        return [GroundTruthTrack.from_track(self.person, part)]


def read_manifest_trials(manifest: Path, seeds: Sequence[int]) -> list[Trial]:
    """Build a trial for each sequence and sensor of `manifest`, and each of `seeds`.

    Raises
    ------
    FileError
        For the first invalid row, before any recording is tracked.
    """
    entries_by_cell = defaultdict(list)
    spellings: dict[tuple[str, str], str] = {}
    optional_columns = [c for c in (*INTEGER_COLUMNS, *READER_COLUMNS) if c not in REQUIRED_COLUMNS]
    for row in read_table(manifest.absolute(), REQUIRED_COLUMNS, optional_columns):
        entry = _parse_entry(row, spellings)
        entries_by_cell[entry.sequence, entry.sensor].append(entry)
    if not entries_by_cell:
        raise FileError(manifest, "lists no recordings")
    trials = []
    for (sequence, sensor), entries in entries_by_cell.items():
        train = tuple(entry for entry in entries if entry.selection.role == "train")
        test = tuple(entry for entry in entries if entry.selection.role == "test")
        _validate_disjoint(entries)
        _validate_subjects(train, test)
        trials += [Trial(sequence, sensor, seed, train, test) for seed in seeds]
    return trials


@cached
def _load_tracks(source: RecordingSource) -> list[Track]:
    return source.options.read_people(source.file).tracks


def _parse_entry(row: Row, spellings: dict[tuple[str, str], str]) -> ManifestEntry:
    """Parse `row`. `spellings` maps each case-folded name to its first spelling, and is updated."""
    for column in REQUIRED_COLUMNS:
        if not row[column]:
            raise row.make_error(f"{column} is empty")
    integers = {column: row.parse_int(column) for column in INTEGER_COLUMNS if row[column]}
    file = row.resolve_path("file").resolve()
    options = ReaderOptions(sensor=row["sensor"]).update_from_row(row)
    calibration = Path(options.calibration) if options.calibration else None
    for path in filter(None, (file, calibration)):
        if not path.exists():
            raise row.make_error(f"{path} does not exist")
    role = row["role"].lower()
    try:
        selection = TrackSelection(ROLE_SYNONYMS.get(role, role), **integers)  # type: ignore[arg-type]
        options.open_recording(file)
    except LgeiError as error:
        raise row.make_error(str(error)) from error
    digests = _hash_path(file), _hash_path(calibration) if calibration else b""
    person, sequence, sensor = (
        spellings.setdefault((column, normalize("NFKC", row[column]).casefold()), row[column])
        for column in ("person", "sequence", "sensor")
    )
    source = RecordingSource(file, options, *digests)
    return ManifestEntry(row, person, sequence, get_sensor_family(sensor), source, selection)


def _hash_path(path: Path) -> bytes:
    """Hash the content of a file or directory, so that a renamed copy has the same digest."""
    if path.is_dir():
        return hashlib.sha256(b"".join(map(_hash_path, sorted(path.iterdir())))).digest()
    return _hash_file(path, path.stat().st_ctime_ns)


@cache
def _hash_file(path: Path, change_time_ns: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _validate_disjoint(entries: Sequence[ManifestEntry]) -> None:
    """Require that no frame is in both training and test, and that no track is listed twice."""
    by_recording = defaultdict(list)
    for entry in entries:
        by_recording[entry.source.digest, entry.source.options.source].append(entry)
    for earlier, later in (p for group in by_recording.values() for p in combinations(group, 2)):
        first, second, other_line = earlier.selection, later.selection, earlier.row.line
        if first.last_frame < second.first_frame or second.last_frame < first.first_frame:
            continue
        if first.role != second.role:
            raise later.row.make_error(
                f"{later.row['file']} is in both training and test of {later.sequence} (line "
                f"{other_line}); use another recording, or split it with first_frame and last_frame"
            )
        if None in (first.track, second.track) or first.track == second.track:
            reason = f"line {other_line} has this track too; give each line its own track number"
            raise later.row.make_error(reason)


def _validate_subjects(train: Sequence[ManifestEntry], test: Sequence[ManifestEntry]) -> None:
    """Require a closed set of two or more subjects."""
    first = (train or test)[0]
    cell = f"{first.sequence} on the {first.sensor}"
    enrolled = {entry.person for entry in train}
    for entry in test:
        if entry.person not in enrolled:
            raise entry.row.make_error(f"{entry.person} is tested in {cell}, but not trained on")
    if len(enrolled) < 2 or not test:
        raise first.row.make_error(f"{cell} needs two or more people to train on, and one to test")
