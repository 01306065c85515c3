import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgei import LgeiError
from lgei.io.csv_tables import read_table, write_table
from testing.captures import save_file


def read_list(directory, text):
    content = text if isinstance(text, bytes) else text.encode()
    return read_table(save_file(directory, content, "people.csv"), ["name", "recording"], ["track"])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,recording,track\nZoë,walks/a.pcap,2\n", 2),
        ("\ufeffName;Recording ;TRACK\r\n\r\n Zoë ;walks\\a.pcap;2,0\r\n;;\r\n", 3),
        ('Our lab, May\n\ntrack, notes, recording, name\n2, "a, b", walks/a.pcap, Zoë', 4),
        ("sep=\t\rname\trecording\ttrack\t\rZoë\t./walks/a.pcap\t2\t\rname\trecording\ttrack\r", 3),
    ],
)
def test_list_is_independent_of_separator_case_and_title(tmp_path, text, line):
    (row,) = read_list(tmp_path, text)
    assert (row["name"], row.parse_int("track"), row.line) == ("Zoë", 2, line)
    assert row.resolve_path("recording") == tmp_path / "walks" / "a.pcap"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no column name, recording"),
        ("name,file\n", "no column recording"),
        ("name,recording,trak\n", "line 1: is the column trak meant as track"),
        ("name,recording,Name\n", "two columns are called name"),
        ("name,recording\nDoe, Jo,a.pcap\n", "line 2: too many cells"),
        ('name,recording\n"Jo,a.pcap\nAl,b.pcap\n', "line 2: .*closing quote"),
        ("name,recording\nZoë,a.pcap\n".encode("cp1252"), "UTF-8"),
        ("name,recording,track\n\nJo,a.pcap,1.5\n", "line 3: track: '1.5' is not an integer"),
        ("name,recording,track\nJo,a.pcap,nan\n", "line 2: track: 'nan' is not a number"),
    ],
)
def test_ambiguous_list_is_refused_with_the_reason(tmp_path, text, reason):
    with pytest.raises(LgeiError, match=rf"people\.csv: .*{reason}"):
        read_list(tmp_path, text)[0].parse_int("track")


def test_numbers_are_rounded_and_missing_values_are_empty(tmp_path):
    table = pd.DataFrame({"n": [1, -2], "x": [-0.0001, np.nan], "name": [None, "100%"]})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "n,x,name\n1,0.000,\n-2,,100%\n"


@given(st.text("=+-@'\",; aë%", min_size=1).map(str.strip).filter(bool))
def test_text_is_escaped_and_round_trips(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_table(pd.DataFrame({"name": [name], "n": [1]}), path)
    with path.open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[1][0][0] not in "=+-@"
    assert read_table(path, ["name"])[0]["name"] == name
