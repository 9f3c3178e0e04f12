import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qnm_hw import reading
from qnm_hw.errors import InputError
from qnm_hw.reading import read_table
from qnm_hw.report.spreadsheet import write_csv


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.csv")

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("x,my_label\n0.5,a\n-1250.25,b\n", [2, 3]),
        ("\ufeffx,my_label\r\n0.5,a\r\n-1250.25,b", [2, 3]),
        (" X ; My Label \n0,5; a \n-1250,25;b\n", [2, 3]),
        ("x;my_label\n0.5;a\n−1250.25;b\n", [2, 3]),
        ("x\tmy_label\n0,5\ta\n-1.250,25\tb\n", [2, 3]),
        ('x,my_label\n"0,5",a\n"-1250,25",b\n', [2, 3]),
        ('x,my_label\n0.5,a\n"-1,250.25",b\n', [2, 3]),
        ("My data,\n\nx,my_label\n0.5,a\n,\n  \n-1250.25,b\n\n", [4, 7]),
        ("Monday, second try\n\nx,my_label\n0.5,a\n-1250.25,b\n", [4, 5]),
        ("sep=;\nx;my_label\n0,5;a;\n-1250,25;b;\n", [3, 4]),
        ("# x,my_label\n5e-1,a\n-1250.25,b\n", [2, 3]),
        (",x,my_label\n0,0.5,a\n1,-1250.25,b\n", [2, 3]),
        ('x,my_label\n0.5,"a\n"\n-1250.25,b\n', [3, 4]),
    ],
)
def test_files_as_people_save_them_read_alike(read, text, lines):
    table = read(text)
    assert table.columns == ["x", "my_label"]
    assert table.numbers("x").tolist() == [0.5, -1250.25]
    assert table.text("My label").tolist() == ["a", "b"]
    assert table.lines.tolist() == lines


def test_bit_strings_keep_their_zeros(read):
    table = read("bits,00,01\n01,5,7\n00,1,2\n")
    assert table.text("bits").tolist() == ["01", "00"]
    assert table.integers("01").tolist() == [7, 2]


def test_one_column_with_decimal_commas(read):
    assert read("Title\nvalue\n0,1\n2\n1,25\n3,5\n").numbers("value").tolist() == [0.1, 2, 1.25, 3.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("0.5,1\n0.7,0\n", "line 1: expected column names"),
        ("x,X\n1,2\n", "two columns"),
        ("xx,y\n1,2\n", "Did you mean 'xx'"),
        ("x,y\n1,2\n\n,3\n", "line 4, column 'x': the value is missing"),
        ("x,y\n1,2\nnan,3\n", "line 3.*'nan' is not a finite"),
        ("x,y\n1,2\ninf,3\n", "line 3.*'inf' is not a finite"),
        ("x,y\n1.5,2\n", "not a whole number"),
        ("x;y\n1.000;2\n", "thousands or a decimal"),
        ('x,y\n"1,000",2\n', "thousands or a decimal"),
        ("x,y\n1,2\n1,2,3\n1,2\n1,2\n", "line 3: a value has no column"),
        ("x,y\n" + "1,2\n" * 300 + "1,2,3\n", "line 302: a value has no column"),
        ('x,y\n1,2\n1,2\n1,"2\n', "never closed"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).integers("x")


def test_unreadable_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="UTF-8"):
        read("x\n1\n", "utf-16")
    monkeypatch.setattr(reading, "MAX_BYTES", 3)
    with pytest.raises(InputError, match="the limit is"):
        read("x\n1\n2\n")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5), st.booleans())
def test_numbers_survive_to_the_last_bit(tmp_path_factory, values, european):
    path = tmp_path_factory.mktemp("numbers") / "table.csv"
    style = {"sep": ";", "decimal": ","} if european else {}
    pd.DataFrame({"x": values, "y": 1}).to_csv(path, index=False, **style)
    np.testing.assert_array_equal(read_table(path).numbers("x"), values)


def test_written_text_is_no_formula(tmp_path):
    write_csv(tmp_path / "out.csv", pd.DataFrame({"=a": ["=1+1", " @x", "-1", "-1+A1"], "n": [-1, 2, 3, 4]}))
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=a,n",
        "'=1+1,-1",
        "' @x,2",
        "-1,3",
        "'-1+A1,4",
    ]
