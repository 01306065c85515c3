"""A compiled parser for rows of plain decimal numbers, which point files hold by the million.

It accepts only what is unambiguous, and leaves all other input to `lgei.io.delimited_text`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray
from lgei.core.jit import kernel

_TAB, _NEWLINE, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO = b'\t\n "+,-.0'
_LETTER_A, _LETTER_E, _LETTER_N = b"aen"
_LOWER_CASE_BIT = 32
_MAX_EXPONENT = 99
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_EXPONENT + 1)])


def parse_decimal_rows(
    text: bytes, separator: str, column_count: int, column_indices: Sequence[int]
) -> FloatArray | None:
    """Parse selected columns. A value is correctly rounded if it has at most 15 digits.

    Parameters
    ----------
    text : bytes
        Rows without a header, separated by line feeds.
        Empty rows are skipped, and an empty cell is NaN.
    separator : str
        One character; a space stands for any run of spaces and tabs. Unless it is a comma, a
        comma is accepted as the decimal mark.
    column_count : int
        Any cell beyond this number must be empty.
    column_indices : sequence of int
        The C columns to parse.

    Returns
    -------
    ndarray of shape (C, row_count), or None
        None if a cell is quoted, or a selected cell is not a plain number.
    """
    data = np.frombuffer(text + b"\n", np.uint8)
    output_rows = np.full(column_count, -1)
    output_rows[list(column_indices)] = np.arange(len(column_indices))
    values = np.empty((len(column_indices), np.count_nonzero(data == _NEWLINE)))
    row_count = _parse_rows(data, ord(separator), output_rows, values)
    return None if row_count < 0 else values[:, :row_count]


@kernel
def _parse_rows(
    data: NDArray[np.uint8],
    separator: int,
    output_rows: NDArray[np.int64],
    values: FloatArray,
) -> int:
    """Fill `values`, and return the row count or -1. The newline that ends `data` bounds loops."""
    one = np.uint64(1)  # Unsigned offsets need no check for a negative index.
    offset, row = np.uint64(0), 0
    while offset < len(data):
        column, is_empty_row = 0, True
        for output_row in range(len(values)):
            values[output_row, row] = np.nan
        while data[offset] != _NEWLINE:
            byte = data[offset]
            if byte == separator and byte != _SPACE:
                column, offset = column + 1, offset + one
                continue
            if byte in (_SPACE, _TAB):
                offset += one
                continue
            if column >= len(output_rows) or byte == _QUOTE:
                return -1
            is_empty_row = False
            start = offset
            if output_rows[column] >= 0:
                value, offset = _parse_number(data, offset, separator)
                values[output_rows[column], row] = value
            else:
                while data[offset] > _SPACE and data[offset] != separator:
                    offset += one
            end = offset
            while data[offset] == _SPACE:
                offset += one
            if separator == _SPACE:
                column, is_terminated = column + 1, data[end] <= _SPACE
            else:
                is_terminated = data[offset] == separator or data[offset] == _NEWLINE
            if end == start or not is_terminated:
                return -1
        offset += one
        row += not is_empty_row
    return row


@kernel
def _parse_number(
    data: NDArray[np.uint8], start: np.uint64, separator: int
) -> tuple[float, np.uint64]:
    """Return the number at `start` and the offset after it, which is `start` if there is none."""
    one = np.uint64(1)
    sign = -1.0 if data[start] == _MINUS else 1.0
    offset = start + np.uint64(data[start] == _MINUS or data[start] == _PLUS)
    mantissa, digit_count, integer_digit_count = 0.0, 0, -1
    while True:
        byte = data[offset]
        if _ZERO <= byte <= _ZERO + 9:
            mantissa, digit_count = 10 * mantissa + (byte - _ZERO), digit_count + 1
        elif integer_digit_count < 0 and (byte == _POINT or byte == _COMMA != separator):
            integer_digit_count = digit_count
        else:
            break
        offset += one
    if not digit_count:
        for letter in (_LETTER_N, _LETTER_A, _LETTER_N):
            if data[offset] | _LOWER_CASE_BIT != letter:
                return np.nan, start
            offset += one
        return np.nan, offset
    exponent = 0 if integer_digit_count < 0 else integer_digit_count - digit_count
    if data[offset] | _LOWER_CASE_BIT == _LETTER_E:
        offset += one
        exponent_sign = -1 if data[offset] == _MINUS else 1
        offset += np.uint64(data[offset] == _MINUS or data[offset] == _PLUS)
        first_digit, magnitude = offset, 0
        while _ZERO <= data[offset] <= _ZERO + 9 and magnitude <= _MAX_EXPONENT:
            magnitude, offset = 10 * magnitude + int(data[offset]) - _ZERO, offset + one
        if offset == first_digit:
            return np.nan, start
        exponent += exponent_sign * magnitude
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan, start
    scale = _POWERS_OF_TEN[abs(exponent)]
    return sign * (mantissa / scale if exponent < 0 else mantissa * scale), offset
