"""A kernel matrix as a table of overlaps. Rows below its square are test samples."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.importing.pairs import ORDER_GAP, ORDER_SIGMAS, TEST_COLUMNS
from qnm_hw.reading import CsvTable
from qnm_hw.reading.formats import NPY
from qnm_hw.reading.sources import table_of
from qnm_hw.reading.table import ROW_NAMES


@dataclass(frozen=True, eq=False)
class KernelMatrix:
    """Overlaps with a column for each training sample, NaN where none is given."""

    path: Path
    values: np.ndarray
    column_names: list[str] | None = None
    row_names: list[str] | None = None

    @classmethod
    def read(cls, data: Any, path: Path) -> KernelMatrix:
        """Take an array, a data frame, or the bytes of a .npy or CSV file."""
        if not is_array(data):
            return cls.of_table(table_of(data, path, matrix=True))
        try:
            values = np.load(io.BytesIO(data), allow_pickle=False) if isinstance(data, bytes) else data
            values = np.real_if_close(np.asarray(values)).astype(float, casting="same_kind")
        except (ValueError, TypeError, EOFError, MemoryError) as error:
            raise InputError(f"{path} is no array of real numbers: {error!s:.100}. Save it again.") from error
        if values.ndim != 2:
            raise InputError(f"{path} has the shape {values.shape}. Give one matrix, with two axes.")
        return cls(path, values)

    @classmethod
    def of_table(cls, table: CsvTable) -> KernelMatrix:
        """Take a table's numbers. A first column that is unnamed, or holds no overlaps, names the rows."""
        columns, names = table.columns, ROW_NAMES if ROW_NAMES in table else None
        if not np.any(np.abs(table.floats(columns[0])) <= 1) or _counts_rows(table, columns[0]):
            names, *columns = columns
        if not columns:
            raise InputError(f"{table.path} has no column of overlaps. Give a square matrix.")
        values = np.column_stack([table.numbers(column, allow_empty=True) for column in columns])
        headers = table.headers[-len(columns) :] if _unless_numbered(table.headers) else []
        row_names = None if names is None else table.text(names).tolist()
        return cls(table.path, values, _unless_numbered(headers), row_names and _unless_numbered(row_names))

    def table(self, shots: int, test: KernelMatrix | None) -> CsvTable:
        """Give a row for each measured pair, with the test samples of both matrices marked."""
        import pandas as pd

        size = self.values.shape[1]
        if len(self.values) < size or not 2 <= size <= limits.FULL_MATRIX_SAMPLES:
            raise InputError(
                f"{self.path} has {len(self.values):,} rows and {size:,} columns. Give a square matrix of 2 "
                f"to {limits.FULL_MATRIX_SAMPLES:,} training samples, with any test samples in rows below it."
            )
        values = np.vstack([self._measured_square(shots), self.values[size:]])
        if test:
            values = np.vstack([values, test._against(self)])
        if len(gaps := np.argwhere(np.isnan(values[size:]))):
            raise InputError(
                f"{(test or self).path}: test sample {gaps[0, 0]} has no overlap with training sample "
                f"{gaps[0, 1]}, counting from 0. Fill it in or remove the row."
            )
        i, j = np.nonzero(~np.isnan(values))
        names = self._names(test, len(values))
        sides = [("i", i), ("j", j)]
        if names:
            sides = [(side, pd.Categorical.from_codes(places, names)) for side, places in sides]
        columns = [*sides, ("overlap", values[i, j]), ("shots", np.full(len(i), shots))]
        if len(values) > size:
            columns.append((TEST_COLUMNS[0], (i >= size).astype(np.int8)))
        return CsvTable(self.path, columns, i, unit="row")

    def _measured_square(self, shots: int) -> np.ndarray:
        """The training block, with NaN for a triangle that is a copy of the other or was left at 0."""
        size = self.values.shape[1]
        square, below = self.values[:size], np.tri(size, k=-1, dtype=bool)
        lower, upper = square[below], square.T[below]
        if not np.nan_to_num(upper).any() and np.nan_to_num(lower).any():
            return np.where(below, np.nan, square.T)
        if not np.nan_to_num(lower).any() or np.allclose(lower, upper, rtol=0, atol=0.1 / shots):
            return np.where(below, np.nan, square)
        if len(apart := np.argwhere(np.abs(square - square.T) > max(ORDER_GAP, ORDER_SIGMAS / shots**0.5))):
            i, j = apart[0]
            raise InputError(
                f"{self.path} is not symmetric: it has {square[i, j]:.3g} at ({i}, {j}) and "
                f"{square[j, i]:.3g} at ({j}, {i}), counting from 0. Put the training samples' square first."
            )
        # An entry that equals its mirror image is taken as a copy, which never makes an error bar too small.
        return np.where(below & (square == square.T), np.nan, square)

    def _against(self, training: KernelMatrix) -> np.ndarray:
        """These test rows, checked against the training samples' columns."""
        size = training.values.shape[1]
        if self.values.shape[1] != size:
            raise InputError(
                f"{self.path} has {self.values.shape[1]:,} columns for {size:,} training samples. "
                "Give a row for each test sample, and a column for each training sample."
            )
        if self.column_names and training.column_names and self.column_names != training.column_names:
            raise InputError(
                f"{self.path} and {training.path} name their columns differently. Sort them alike."
            )
        return self.values

    def _names(self, test: KernelMatrix | None, samples: int) -> list[str] | None:
        """Name every row. None if the matrix has no names, so that its samples count from 0."""
        size, columns = self.values.shape[1], self.column_names
        names = self.row_names or columns
        if not names:
            return None
        if columns and names[:size] != columns and set(names[:size]) & set(columns):
            raise InputError(
                f"{self.path} has other samples in its rows than in its columns. Sort them alike."
            )
        if len(set(names)) < len(names):
            raise InputError(f"{self.path} gives two rows one name. Rename one.")
        if test and test.row_names and len({*names, *test.row_names}) == samples:
            return [*names, *test.row_names]
        if all(map(str.isdecimal, names)):
            start = max(map(int, names)) + 1
            return [*names, *map(str, range(start, start + samples - len(names)))]
        return [*names, *(f"test {k}" for k in range(samples - len(names)))]


def is_array(data: Any) -> bool:
    """Whether this is an array, nested lists or the bytes of a .npy file."""
    return data.startswith(NPY) if isinstance(data, bytes) else isinstance(data, np.ndarray | list)


def _counts_rows(table: CsvTable, column: str) -> bool:
    """Whether a column holds different whole numbers, as no overlaps of three samples do."""
    values = table.floats(column)
    return len(np.unique(values)) == len(values) > 2 and bool((values == np.rint(values)).all())


def _unless_numbered(names: list[str]) -> list[str] | None:
    return None if names == list(map(str, range(len(names)))) else names
