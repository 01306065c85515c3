"""The compiled parser, against Python's `float` and against the general reader."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lgei.io.decimal_parser import parse_decimal_rows
from lgei.io.delimited_text import TextLayout, parse_number, read_rows


@pytest.mark.parametrize(("template", "tolerance"), [("%.3f", 0), ("%+g", 0), ("%.18E", 1e-15)])
@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_values_equal_pythons(template, tolerance, separator):
    rng = np.random.default_rng(0)
    cells = np.strings.mod(
        template, rng.normal(size=(200, 3)) * 10.0 ** rng.integers(-5, 8, (200, 3))
    )
    cells[7, 0] = "NaN"
    text = "\n\n".join(f" {separator}".join([*row, "label"]) for row in cells)
    text = text.replace(".", ",") if separator == ";" else text
    values = parse_decimal_rows(text.encode(), separator, 4, [2, 0])
    np.testing.assert_allclose(values, cells.astype(float).T[[2, 0]], rtol=tolerance)


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*'12,;. \t\n-e"#\0', "3.5", "nan", "1e400"]), max_size=8).map(
        "".join
    ),
    st.sampled_from(",;\t "),
)
def test_accepted_text_has_the_general_readers_values(tmp_path_factory, text, separator):
    values = parse_decimal_rows(text.encode(), separator, 2, [0, 1])
    if values is not None:
        (path := tmp_path_factory.getbasetemp() / "rows.txt").write_text(text)
        rows = (
            [*cells, ""][:2] for _, cells in read_rows(path, TextLayout(0, separator, ["", ""]))
        )
        expected = [[parse_number(cell or "nan", separator) for cell in row] for row in rows]
        np.testing.assert_allclose(values.T, np.reshape(expected, (-1, 2)), rtol=1e-15)
