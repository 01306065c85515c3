"""CSV tables: read lists that users write, and write results that are safe in a spreadsheet."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lgei.core.errors import FileError
from lgei.io.atomic_write import atomic_file
from lgei.io.delimited_text import detect_layout, normalize_column_name, parse_number, read_rows

if TYPE_CHECKING:
    import pandas as pd

MAX_LIST_BYTES = 20_000_000  # Enough for 100,000 recordings.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")  # OWASP's list for CSV injection.
_TRUE_VALUES, _FALSE_VALUES = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")
_WRITE_CHUNK_ROW_COUNT = 50_000


@dataclass(frozen=True)
class Row:
    """One row of a list. `row[column]` is the cell's text, or "" if the cell is absent.

    The parsing methods raise a `FileError` that names the line and the column.

    Attributes
    ----------
    file : Path
        The list.
    line : int
        The row's line number, from 1.
    cells : dict
        Text by normalized column name.
    separator : str
        The file's separator, which decides whether a decimal comma is ambiguous.
    """

    file: Path
    line: int
    cells: dict[str, str]
    separator: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(normalize_column_name(column), "")

    def make_error(self, reason: str) -> FileError:
        """Return an error that names the file, the line and `reason`."""
        return FileError(self.file, f"line {self.line}: {reason}")

    def parse_float(self, column: str) -> float:
        """Parse `column` as a finite number."""
        try:
            value = parse_number(self[column], self.separator)
        except ValueError as error:
            raise self.make_error(f"{column}: {error}") from None
        if not math.isfinite(value):
            raise self.make_error(f"{column}: {self[column]!r} is not a number")
        return value

    def parse_int(self, column: str) -> int:
        """Parse `column` as an integer, which may be written "2.0"."""
        if not (value := self.parse_float(column)).is_integer():
            raise self.make_error(f"{column}: {self[column]!r} is not an integer")
        return int(value)

    def parse_bool(self, column: str) -> bool:
        """Parse `column` as yes or no. An empty cell is False."""
        if self[column].lower() not in _TRUE_VALUES + _FALSE_VALUES:
            raise self.make_error(f"{column} is {self[column]!r}; write yes or no")
        return self[column].lower() in _TRUE_VALUES

    def resolve_path(self, column: str) -> Path:
        """Resolve `column` against the list's directory. Either type of slash is accepted."""
        if not self[column] or "\0" in self[column]:
            raise self.make_error(f"{column} must name a file")
        text = self[column].strip('"').replace("\\", "/")
        return self.file.parent / (Path(text).expanduser() if text[:2] == "~/" else text)


def read_table(
    path: str | PathLike[str], required: Sequence[str], optional: Sequence[str] = ()
) -> list[Row]:
    """Read the rows under the header, without empty rows and repeated headers.

    Parameters
    ----------
    path : path
        A delimited text file.
    required : sequence of str
        Columns that the header must name.
    optional : sequence of str
        Further known columns. An unknown column is ignored, unless it resembles an absent one of
        these, which is an error.

    Returns
    -------
    list of Row
    """
    from difflib import get_close_matches

    path = Path(path)
    layout = detect_layout(path, required)
    if path.stat().st_size > MAX_LIST_BYTES:
        raise FileError(path, f"is over {MAX_LIST_BYTES:,} bytes, which is too large for a list")
    known = [normalize_column_name(name) for name in (*required, *optional)]
    unknown = sorted(set(layout.columns) - set(known))
    location = f"line {layout.skipped_line_count}"
    for name in known:
        if layout.columns.count(name) > 1:
            raise FileError(path, f"{location}: two columns are called {name}")
        if name not in layout.columns and (similar := get_close_matches(name, unknown, 1, 0.75)):
            raise FileError(path, f"{location}: is the column {similar[0]} meant as {name}?")
    rows = []
    for line_number, cells in read_rows(path, layout):
        values = dict(zip(layout.columns, map(_unescape_formula, cells), strict=False))
        row = Row(path, line_number, values, layout.separator)
        if any("\n" in row[name] for name in known):
            raise row.make_error("a cell runs over several lines; is a closing quote missing?")
        if any(normalize_column_name(row[name]) != name for name in known[: len(required)]):
            rows.append(row)
    return rows


def write_table(table: pd.DataFrame, path: str | PathLike[str], decimals: int = 3) -> None:
    """Write `table` as CSV, atomically and without its index.

    Parameters
    ----------
    table : DataFrame
        A missing value becomes an empty cell. Text that a spreadsheet would evaluate as a formula
        is prefixed with an apostrophe.
    path : path
        The output file.
    decimals : int
        Decimal places of floating-point columns.
    """
    with atomic_file(path) as target, target.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(escape_text(name) for name in table.columns) + "\n")
        for start in range(0, len(table), _WRITE_CHUNK_ROW_COUNT):
            chunk = table.iloc[start : start + _WRITE_CHUNK_ROW_COUNT]
            prepared = (_prepare_column(column, decimals) for _, column in chunk.items())
            formats, columns = zip(*prepared, strict=True)
            # One format string per row is several times as fast as pandas' `to_csv`.
            file.writelines(map((",".join(formats) + "\n").__mod__, zip(*columns, strict=True)))


def _prepare_column(column: pd.Series, decimals: int) -> tuple[str, list[object]]:
    """Return a printf format for `column`, and the values to apply it to."""
    template, values = "%s", column.tolist()
    if column.dtype.kind == "f":
        template = f"%.{decimals}f"
        values = (column.to_numpy(np.float64, na_value=np.nan).round(decimals) + 0.0).tolist()
    elif column.dtype.kind not in "iub":
        values = [escape_text(value) for value in values]
    if not column.hasnans:
        return template, values
    pairs = zip(values, column.isna(), strict=True)
    return "%s", ["" if is_missing else template % value for value, is_missing in pairs]


def escape_text(value: object) -> str:
    """Return `value` as a CSV cell, quoted if necessary and never a spreadsheet formula."""
    text = str(value)
    if isinstance(value, str) and _is_formula(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]', text) else text


def _unescape_formula(text: str) -> str:
    return text[1:] if text[:1] == "'" and _is_formula(text) else text


def _is_formula(text: str) -> bool:
    return text.lstrip(" '").startswith(_FORMULA_PREFIXES)
