"""Open the DATASET argument of `lgei evaluate` and `lgei train`."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from lgei.core.errors import FileError, LgeiError
from lgei.core.track import Track
from lgei.evaluation.datasets.dataset import CLIPS_PER_JOB, Dataset, LabelledSequence, Role
from lgei.evaluation.datasets.lreid import SPLIT_DIRECTORIES, is_lreid_root, open_lreid
from lgei.evaluation.datasets.sustech1k import is_sustech1k_root, open_sustech1k
from lgei.io.csv_tables import Row, read_table
from lgei.recognition.gait.gallery_store import normalize_name
from lgei.workflows.reader_options import READER_COLUMNS, ReaderOptions

REQUIRED_COLUMNS = ("subject", "recording", "role")
ROLES: dict[str, Role] = {
    "train": "train",
    "training": "train",
    "gallery": "gallery",
    "probe": "probe",
    "query": "probe",
}
MAX_PARENT_DEPTH = 3  # An archive may unpack to, for example, ReID3D/database/LReID.
PICKLE_SUFFIXES = (".pkl", ".pickle")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar", ".zst")
_LAYOUTS = (
    "LReID (bbox_test/subject/*.bin) or SUSTech1K's raw release (subject/variation/view/PCDs/*.pcd)"
)
_PICKLE_REASON = (
    f"is pickled, and a pickle can run code when opened; use the raw layout: {_LAYOUTS}"
)


@dataclass(frozen=True)
class ListedRecording:
    """A recording that a CSV data set lists, with the reader options of its line."""

    path: Path
    options: ReaderOptions

    def read_tracks(self) -> list[Track]:
        """Return every track of the recording."""
        try:
            return self.options.read_people(self.path).tracks
        except FileError as error:
            # In a data set a full scene is selected by a column, not by omitting an option.
            advice = "read it without --segmented", "select the person in the column `track`"
            raise FileError(error.path, error.reason.replace(*advice)) from error


def open_dataset(path: str | PathLike[str], **reader_options: Any) -> Dataset:
    """List and validate the sequences of a data set, without reading their points.

    Parameters
    ----------
    path : path-like
        A directory that holds LReID or SUSTech1K in its raw layout, or a CSV file with the columns
        `subject`, `recording` and `role`, and optionally `condition`, `track` and reader options.
    **reader_options
        Arguments of `ReaderOptions`: the defaults for the lines of a CSV file.

    Returns
    -------
    Dataset
        No subject is in both training and test.
    """
    path = Path(path)
    if not path.exists():
        raise FileError(path, "does not exist")
    if path.is_dir():
        if reader_options:
            raise FileError(path, f"reader options ({', '.join(reader_options)}) need a CSV file")
        return _open_directory(path)
    if path.suffix.lower() in PICKLE_SUFFIXES:
        raise FileError(path, _PICKLE_REASON)
    if path.suffix.lower() in ARCHIVE_SUFFIXES:
        raise FileError(path, "is an archive; unpack it and give the directory")
    reader_options.setdefault("segmented", True)
    return _open_csv(path, ReaderOptions(**reader_options))


def _open_directory(directory: Path) -> Dataset:
    """Open the one data set that is `directory` or up to `MAX_PARENT_DEPTH` levels below it."""
    is_split = directory.resolve().name in SPLIT_DIRECTORIES
    candidates = [directory.resolve().parent if is_split else directory]
    for _ in range(MAX_PARENT_DEPTH + 1):
        roots = [root for root in candidates if is_lreid_root(root) or is_sustech1k_root(root)]
        if len(roots) > 1:
            raise FileError(directory, f"holds several data sets; give {roots[0]} or {roots[1]}")
        if roots:
            return (open_lreid if is_lreid_root(roots[0]) else open_sustech1k)(roots[0])
        candidates = sorted(child for parent in candidates for child in parent.glob("[!._]*/"))
    if _contains_pickle(directory):
        raise FileError(directory, _PICKLE_REASON)
    raise FileError(directory, f"does not hold {_LAYOUTS}; list other data in a CSV file")


def _contains_pickle(directory: Path) -> bool:
    return any(path.suffix.lower() in PICKLE_SUFFIXES for path in directory.rglob("*.p*"))


def _open_csv(path: Path, defaults: ReaderOptions) -> Dataset:
    spellings: dict[tuple[str, str], str] = {}
    rows = read_table(path, REQUIRED_COLUMNS, ("condition", "track", *READER_COLUMNS))
    if not rows:
        raise FileError(path, "lists no recordings")
    sequences = [_parse_row(row, defaults, spellings) for row in rows]

    first_by_track: dict[tuple[Path, str, int | None], Row] = {}
    first_by_split: dict[tuple[str, bool], Row] = {}
    for row, sequence in zip(rows, sequences, strict=True):
        key = row.resolve_path("recording").resolve(), row["source"], sequence.track_id
        if (first := first_by_track.setdefault(key, row)) is not row:
            raise row.make_error(f"{sequence.name} is already listed on line {first.line}")
        is_training = sequence.role == "train"
        first_by_split.setdefault((sequence.subject, is_training), row)
        if other := first_by_split.get((sequence.subject, not is_training)):
            raise row.make_error(
                f"subject {sequence.subject} is in both training and test (see line {other.line}); "
                "a subject with the role train cannot be gallery or probe"
            )
    has_scenes = any(sequence.track_id is not None for sequence in sequences)
    return Dataset(
        path, "CSV", tuple(sequences), sources_per_job=1 if has_scenes else CLIPS_PER_JOB
    )


def _parse_row(
    row: Row, defaults: ReaderOptions, spellings: dict[tuple[str, str], str]
) -> LabelledSequence:
    """Validate one line. A subject or condition keeps its first spelling, in any letter case."""
    for column in REQUIRED_COLUMNS:
        if not row[column]:
            raise row.make_error(f"{column} is empty")
    if row["role"].lower() not in ROLES:
        raise row.make_error(f"role is {row['role']!r}; expected train, gallery or probe")
    for column in ("recording", "calibration"):
        if row[column] and not row.resolve_path(column).exists():
            raise row.make_error(f"{column} {row.resolve_path(column)} does not exist")
    recording = row.resolve_path("recording").resolve()
    if recording.suffix.lower() in PICKLE_SUFFIXES:
        raise row.make_error(f"{row['recording']} {_PICKLE_REASON}")
    try:
        subject = normalize_name(row["subject"])
    except LgeiError as error:
        raise row.make_error(str(error)) from error
    subject = spellings.setdefault(("subject", subject.casefold()), subject)
    condition = spellings.setdefault(("condition", row["condition"].casefold()), row["condition"])
    track_id = row.parse_int("track") if row["track"] else None
    source = ListedRecording(
        recording,
        replace(defaults, segmented=defaults.segmented and track_id is None).update_from_row(row),
    )
    suffixes = [f"#{value}" for value in (row["source"], track_id) if value not in ("", None)]
    return LabelledSequence(
        row["recording"] + "".join(suffixes),
        subject,
        ROLES[row["role"].lower()],
        source,
        track_id,
        conditions=(condition,) if condition else (),
        row=row,
    )
