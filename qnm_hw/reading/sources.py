"""Read a table from what users have: a CSV file or a data frame."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from qnm_hw.errors import InputError, suggest
from qnm_hw.files import read_file
from qnm_hw.reading.names import column_key
from qnm_hw.reading.parsing import parse_csv
from qnm_hw.reading.table import ROW_NAMES, CsvTable
from qnm_hw.reading.totals import without_totals

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 200_000_000
FRAME = Path("data frame")  # stands for the file in messages and names


class HeldFrame:
    """A data frame among a job's settings, where it must have a truth value and a name, as a path has."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def __str__(self) -> str:
        return str(FRAME)


TableSource: TypeAlias = Union[str, os.PathLike[str], HeldFrame, "pd.DataFrame"]  # pandas is slow to import


def file_of(source: object) -> Path | None:
    """The file that a source names. None for data in memory."""
    return Path(source) if isinstance(source, str | os.PathLike) else None


def name_of(source: object) -> Path:
    """What messages call a source."""
    return file_of(source) or FRAME


def read_bytes(path: Path) -> bytes:
    """Read a file of data, within the limit on its size."""
    return read_file(path, MAX_BYTES, "Split it.")


def read_table(
    source: TableSource, expected: Iterable[str] = (), columns: Mapping[str, str] | None = None
) -> CsvTable:
    """Read a table. Titles above the header, empty rows and a closing row of totals are left out.

    Args:
        source: A data frame, or a UTF-8 file whose cells are separated by commas, semicolons or tabs.
        expected: Every column name that the caller might use. The header is the line with most of them.
        columns: For some expected names, the header that the table has in their place.

    Raises:
        InputError: The file cannot be read, is too large, or is no table with a header.
    """
    path = file_of(source)
    return table_of(read_bytes(path) if path else source, path or FRAME, expected, columns)


def table_of(
    data: Any,
    path: Path,
    expected: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    matrix: bool = False,
) -> CsvTable:
    """As `read_table`, from a file's bytes or a data frame. A `matrix` needs no header."""
    expected, columns = list(expected), columns or {}
    for name in columns:
        if column_key(name) not in map(column_key, expected):
            raise InputError(f"--column: no column is read as {name!r}. {suggest(name, expected)}")
    if isinstance(data, bytes):
        table = parse_csv(path, data, [*expected, *columns.values()], matrix)
    else:
        table = _frame_table(data.frame if isinstance(data, HeldFrame) else data, path)
    return without_totals(table.renamed(columns))


def _frame_table(frame: pd.DataFrame, path: Path) -> CsvTable:
    """Take a data frame as its CSV file would be read. A named index counts as columns."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Expected a file's name or a pandas DataFrame, not {type(frame).__name__}. "
            "Name the columns, as in pandas.DataFrame(data, columns=[...])."
        )
    index = frame.index
    levels = [(name, index.get_level_values(name)) for name in index.names if name and name not in frame]
    named = [*(levels or [(ROW_NAMES, index.get_level_values(0))]), *frame.items()]
    columns = [(str(header), _cells(column)) for header, column in named]
    # Row labels alone do not fill a row.
    filled = frame.notna().to_numpy().any(axis=1)
    table = CsvTable(path, columns, np.arange(len(frame)), unit="row")
    if not filled.any():
        raise InputError(f"{path} has no values.")
    return table.rows(filled[table.lines])


def _cells(column: pd.Series | pd.Index) -> np.ndarray:
    values = column.to_numpy()
    if values.dtype.kind in "iuf":
        return values
    text = np.array([str(cell) for cell in column.tolist()], dtype=object)
    text[np.asarray(column.isna())] = ""
    return text
