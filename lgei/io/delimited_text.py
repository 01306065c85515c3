"""The reader of delimited text, shared by lists, point files and timestamp files.

The text is UTF-8. The separator, the decimal mark and the header's line are detected.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.core.errors import FileError

MAX_TITLE_LINE_COUNT = 50  # The header must be within this many lines.
MAX_NUMERIC_FILE_SIZE = 200_000_000  # VeloView exports an HDL-64E's frame in 30 MB.
_MISSING_VALUES = ("", "na", "n/a", "#n/a", "null", "none")
_WHITESPACE = " "  # As a separator, any run of spaces and tabs.
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*|,\d+)?|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


class TextLayout(NamedTuple):
    """Where the table is in a text file, and how its cells are separated.

    Attributes
    ----------
    skipped_line_count : int
        Lines before the first data row, including the header.
    separator : str
        One character. A space stands for any run of whitespace.
    columns : list of str
        The header's names after `normalize_column_name`. A column without a name is "".
    """

    skipped_line_count: int
    separator: str
    columns: list[str]


def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, without punctuation, and with "_" between its words."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def parse_number(text: str, separator: str) -> float:
    """Parse a number with a decimal point or a decimal comma.

    Raises
    ------
    ValueError
        If `text` is not a number, or is ambiguous, as "1,234" is when `separator` is a comma.
    """
    if separator == "," and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"the comma in {text!r} is ambiguous; write a decimal point, or nothing")
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number") from None


def detect_layout(
    path: Path, *column_sets: Sequence[str], min_unnamed_count: int = 0
) -> TextLayout:
    """Find the first line that names every column of one of `column_sets`.

    Parameters
    ----------
    path : Path
        The text file.
    *column_sets : sequence of str
        Alternative sets of required columns. An error message names the last.
    min_unnamed_count : int
        If not 0, whitespace is also a separator, and a row of at least this many numbers starts
        a table without a header.

    Returns
    -------
    TextLayout
    """
    required = [set(map(normalize_column_name, columns)) for columns in column_sets]
    missing = required[-1]
    with open_text(path) as file:
        for line_index in range(MAX_TITLE_LINE_COUNT):
            line = file.readline(csv.field_size_limit())
            separators = sorted(_SEPARATORS, key=line.count, reverse=True)
            for separator in separators + [_WHITESPACE] * bool(min_unnamed_count):
                cells = next(_split_lines([line.lstrip("#/ ")], separator), (0, []))[1]
                columns = list(map(normalize_column_name, cells))
                missing = min(missing, *(names - set(columns) for names in required), key=len)
                if not missing:
                    return TextLayout(line_index + 1, separator, columns)
                values = [cell.strip() for cell in cells if cell.strip()]
                is_numeric = all(map(_NUMBER.fullmatch, values)) and not line.startswith("#")
                if is_numeric and 0 < min_unnamed_count <= len(values):
                    return TextLayout(line_index, separator, [""] * len(cells))
    if min_unnamed_count:
        raise FileError(path, f"has no row of at least {min_unnamed_count} numbers")
    reason = f"has no column {', '.join(sorted(missing))}"
    raise FileError(path, f"{reason}; its header must name {', '.join(column_sets[-1])}")


def read_rows(path: Path, layout: TextLayout) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number, from 1, and the stripped cells of each non-empty data row."""
    with open_text(path) as file:
        lines = islice(file, layout.skipped_line_count, None)
        for line_index, raw_cells in _split_lines(lines, layout.separator):
            line_number = layout.skipped_line_count + line_index + 1
            cells = [cell.strip() for cell in raw_cells]
            if any(cells[len(layout.columns) :]):
                reason = f"too many cells; quote any value that contains {layout.separator!r}"
                raise FileError(path, f"line {line_number}: {reason}")
            if any(cells):
                yield line_number, cells


def read_numeric_columns(
    path: Path, layout: TextLayout, column_indices: Sequence[int]
) -> FloatArray:
    """Read columns of numbers. An empty or absent cell is NaN.

    Parameters
    ----------
    path : Path
        The text file.
    layout : TextLayout
        From `detect_layout`.
    column_indices : sequence of int
        C indices into `layout.columns`.

    Returns
    -------
    ndarray of shape (C, row_count)
    """
    from lgei.io.decimal_parser import parse_decimal_rows  # Reading a list does not need numba.

    if path.stat().st_size > MAX_NUMERIC_FILE_SIZE:
        raise FileError(path, f"is over {MAX_NUMERIC_FILE_SIZE:,} bytes, too large for one frame")
    with open_text(path) as file:
        for _ in range(layout.skipped_line_count):
            file.readline()
        text = file.read().encode()
    values = parse_decimal_rows(text, layout.separator, len(layout.columns), column_indices)
    if values is not None:
        return values
    # Quotes, comments, or an error whose line must be named.
    rows = [
        _parse_numeric_row(path, layout, column_indices, line_number, cells)
        for line_number, cells in read_rows(path, layout)
        if not cells[0].startswith("#")
    ]
    return np.array(rows).reshape(-1, len(column_indices)).T


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, and convert errors in reading or parsing it to `FileError`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise FileError(path, 'is not UTF-8 text; save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise FileError(path, f"is not a CSV file: {error}") from None
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from error


def _parse_numeric_row(
    path: Path,
    layout: TextLayout,
    column_indices: Sequence[int],
    line_number: int,
    cells: list[str],
) -> list[float]:
    texts = (cells[index] if index < len(cells) else "" for index in column_indices)
    try:
        return [
            np.nan if text.lower() in _MISSING_VALUES else parse_number(text, layout.separator)
            for text in texts
        ]
    except ValueError as error:
        raise FileError(path, f"line {line_number}: {error}") from None


def _split_lines(
    lines: Iterator[str] | list[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield the index of each row's first line, and its cells. A quoted cell may span lines."""
    if separator == _WHITESPACE:
        yield from enumerate(map(str.split, lines))
        return
    reader, line_index = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        yield line_index, cells
        line_index = reader.line_num
