import csv
import io

import pytest

from skel.views.csv import csv_cell, write_csv


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "  =1", "\n=1", "＝1", "\ufeff=1"]
)
def test_text_that_a_spreadsheet_would_work_out_is_marked(text):
    assert csv_cell(text) == f"'{text}"


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (-5, "-5"),
        (-0.5, "-0.5"),
        (None, ""),
        (True, "true"),
        ("a=b", "a=b"),
        ("", ""),
        ("\t=1", r"\t=1"),
        ("\r=1", r"\r=1"),
        ("\x1b[31m", r"\x1b[31m"),
        ({"a": [1]}, '{"a": [1]}'),
    ],
)
def test_other_cells(value, cell):
    assert csv_cell(value) == cell


def test_rows_read_back_and_the_header_is_guarded_too():
    stream = io.StringIO()
    write_csv(stream, ["@t", "b"], iter([['x,"y"\nz', 1]]))
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [["'@t", "b"], ['x,"y"\nz', "1"]]
