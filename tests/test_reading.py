import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from qnm_hw.errors import InputError
from qnm_hw.reading import match_columns, parsing, read_table, sources
from qnm_hw.report.spreadsheet import write_csv


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", expected=("x", "value", "bits")):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.csv", expected)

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


@pytest.mark.parametrize(
    "text",
    [
        "x,notes\n0.5,cold; first\n1.5,warm; second\n",
        "x,notes; remarks\n0.5,cold\n1.5,warm; second; third\n",
        "x;width, mm\n0,5;1,5\n1,5;2,5\n",
        '"width, mm";x\n1;0,5\n2;1,5\n',
        "400,450,x\n1,2,0.5\n3,4,1.5\n",
        "shots,1000\ndate,2024,June\nx,y\n0.5,x\n1.5,x\n",
        "x\nx,y\n0.5,1\n1.5,2\n",
    ],
)
def test_the_header_is_found_by_the_wanted_column(read, text):
    assert read(text).numbers("x").tolist() == [0.5, 1.5]


def test_without_known_names_the_header_stands_above_the_numbers(read):
    assert read("Monday, second try\na,b\n1,2\n").columns == ["a", "b"]
    assert read("a;kind\n0,5;x\n1,5;y\n").columns == ["a", "kind"]
    assert read("0,1\n0.5,1\n").columns == ["0", "1"]


SAMPLES = "name,x,y\na,0.125,0.5\nb,1.5,0.25\nc,2.25,0.75\nd,1.375,0\n"


@pytest.mark.parametrize(
    ("ending", "rows"),
    [
        ("Total,5.250,1.50\n", 4),
        ("Gesamt,5.25,1.5\n", 4),
        (",5.25,1.5\n", 4),
        ("\nSum:,5.25,\nMean,1.31,0.375\n", 4),
        ("e,5.25,1\n", 5),
        ("average,1,1\naverage,2,2\n", 6),
    ],
)
def test_totals_are_no_samples(read, caplog, ending, rows):
    assert len(read(SAMPLES + ending).numbers("x")) == rows
    assert ("left out" in caplog.text) == (rows == 4)


def test_rows_that_add_up_by_chance_stay(read):
    assert len(read("x,y\n0,0\n1,1\n2,2\n3,3\n")) == 4
    assert len(read("x,y\n0,0\n0,0\n0,0\n1,1\n1,1\n")) == 5
    with pytest.raises(InputError, match="line 6 is named like a row of totals"):
        read(SAMPLES + "Total,7,7\n")


def test_parameters_are_matched_by_name_alone():
    assert match_columns(["id", "X_1", "_x_0_", "THETA"], ["theta", "x[0]", "x[1]"], "X") == [3, 2, 1]
    assert match_columns(["t", "T"], ["T", "t"], "X") == [1, 0]
    with pytest.raises(InputError, match="X has no column for the circuit's 'a'"):
        match_columns([0, 1], ["a"], "X")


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


@pytest.mark.parametrize(
    ("row", "message"),
    [("0.5,a,3", "a value has no column"), ("nan,a", "'nan' is not"), (",a", "missing"), ("0.5", "missing")],
)
def test_a_fault_far_below_the_sampled_rows_is_named(read, monkeypatch, row, message):
    monkeypatch.setattr(parsing, "SAMPLED_CELLS", 20)
    rows = [f"{np.sqrt(k)},1" for k in range(2, 40)]
    with pytest.raises(InputError, match=f"line 42.*{message}"):
        read("\n".join(["Title", "x,value", "", *rows, row, *rows])).matrix(["x", "value"])


def test_a_data_frame_reads_as_its_file(read):
    frame = pd.DataFrame({"x": [0.1, None, 3], "n": [1, None, 2], "Bits": ["01", None, " 00"]})
    tables = read_table(frame), read(frame.to_csv(index=False))
    for name in ("x", "n", "bits"):
        assert tables[0].text(name).tolist() == tables[1].text(name).tolist()
        assert tables[0].numbers(name).tolist() == tables[1].numbers(name).tolist()
    assert tables[0].where(1) == "data frame, row 2"
    with pytest.raises(InputError, match="not ndarray"):
        read_table(np.eye(2))


def test_a_named_header_replaces_the_column_of_that_name(tmp_path):
    (path := tmp_path / "t.csv").write_text("Title\ntime,Wait (us)\n12:00,5\n")
    assert read_table(path, ["time"], {"time": "wait (US)"}).numbers("time").tolist() == [5]


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda file: savemat(file, {"K": np.eye(2)}), "a MATLAB file.*scipy.io.loadmat"),
        (lambda file: np.savez(file, K=np.eye(2)), "a NumPy archive.*numpy.load"),
        (lambda file: file.write(b"\x89HDF\r\n\x1a\n\0"), "an HDF5 file.*h5py.File"),
    ],
)
def test_other_formats_are_named_with_their_loader(tmp_path, save, message):
    with (tmp_path / "data").open("wb") as file:
        save(file)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "data")


def test_unreadable_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="UTF-8"):
        read("x\n1\n", "utf-16")
    monkeypatch.setattr(sources, "MAX_BYTES", 3)
    with pytest.raises(InputError, match="over the limit"):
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
    assert read_table(tmp_path / "out.csv").text("=a")[[0, 2, 3]].tolist() == ["=1+1", "-1", "-1+A1"]
