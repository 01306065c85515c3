"""The CSV list of `lgei enroll --from`."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, InstanceOf, model_validator

from lgei.core.errors import FileError, LgeiError
from lgei.core.track import Track
from lgei.io.csv_tables import Row, read_table
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.gallery_store import normalize_name
from lgei.workflows.reader_options import READER_COLUMNS, ReaderOptions
from lgei.workflows.track_selection import TrackSelector

_SELECTION_COLUMNS = ("track", "subject")


def _check_exists(path: Path) -> Path:
    if not path.exists():
        raise LgeiError(f"there is no recording {str(path)!r}")
    return path.resolve()


class EnrolmentRow(BaseModel):
    """One line of the list. `row` names that line in errors."""

    model_config = ConfigDict(frozen=True)

    row: InstanceOf[Row]
    name: Annotated[str, AfterValidator(normalize_name)]
    recording: Annotated[Path, AfterValidator(_check_exists)]
    reader_options: InstanceOf[ReaderOptions]
    track: int | None = None
    subject: int | None = None

    @model_validator(mode="after")
    def _check_selection(self) -> Self:
        if None not in (self.track, self.subject):
            raise LgeiError("give either track or subject, not both")
        return self


def read_enrolment_list(path: Path, reader_options: ReaderOptions) -> list[EnrolmentRow]:
    """Read and validate every line, so that a mistake is reported before any tracking.

    Parameters
    ----------
    path : Path
        A CSV file with name and recording, and optionally track, subject and `READER_COLUMNS`.
    reader_options : ReaderOptions
        The defaults for empty cells.

    Returns
    -------
    list of EnrolmentRow
    """
    entries = []
    for row in read_table(path, ("name", "recording"), (*_SELECTION_COLUMNS, *READER_COLUMNS)):
        values = {column: row.parse_int(column) for column in _SELECTION_COLUMNS if row[column]}
        recording, row_options = row.resolve_path("recording"), reader_options.update_from_row(row)
        try:
            entries.append(
                EnrolmentRow(
                    row=row,
                    name=row["name"],
                    recording=recording,
                    reader_options=row_options,
                    **values,
                )
            )
        except LgeiError as error:
            raise row.make_error(str(error)) from error
    if not entries:
        raise FileError(path, "lists nobody")
    return entries


def select_row_tracks(
    entries: list[EnrolmentRow], weights: str | PathLike[str] | None
) -> list[tuple[str, Track]]:
    """Return (name, track) pairs for `entries`, which share a recording and its reader options."""
    model = load_identity_model(weights)
    selector, pairs = TrackSelector(entries[0].recording, entries[0].reader_options, model), []
    for entry in entries:
        # With the same name's other lines, so that they are checked to be one person.
        numbers = [
            other.track
            for other in entries
            if other.track is not None and other.name.casefold() == entry.name.casefold()
        ]
        if entry.track is not None and entry.track != numbers[0]:
            continue
        try:
            tracks = selector.select_tracks(
                [] if entry.track is None else numbers, entry.subject, "a `track` column"
            )
        except FileError as error:
            raise entry.row.make_error(str(error)) from error
        pairs += [(entry.name, track) for track in tracks]
    return pairs
