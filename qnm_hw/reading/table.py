"""A table that was read: its columns as text or numbers, and faults named by their line."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.errors import InputError, suggest
from qnm_hw.reading.names import column_key
from qnm_hw.reading.numbers import MAYBE_THOUSANDS, decimal_mark, to_numbers

if TYPE_CHECKING:
    import pandas as pd

SAMPLED_CELLS = 20_000  # these show the decimal mark


class CsvTable:
    """The filled rows of a CSV file. Every method matches column names by `column_key`.

    Attributes:
        columns: The columns' keys, in the file's order.
        headers: Their names as typed.
        lines: Each row's line in the file.
    """

    def __init__(self, path: Path, cells: pd.DataFrame, delimiter: str) -> None:
        """`cells` holds text, with the header as its first row and line numbers as its index."""
        self.path, self._header_line = path, cells.index[0]
        header, body = list(map(_typed, cells.iloc[0])), cells.iloc[1:]
        self._cells, self.lines = body.to_numpy(), body.index.to_numpy()
        filled = self._cells.astype(bool)
        if not filled.any():
            raise InputError(f"{path} has a header on line {self._header_line} but no rows of values.")
        self._positions: dict[str, int] = {}
        for position, name in enumerate(header):
            if name in self:
                raise InputError(
                    f"{path}, line {self._header_line}: two columns are named {name!r}. Rename one."
                )
            if name:
                self._positions[column_key(name)] = position
            elif position and filled[:, position].any():  # an unnamed first column is a row index
                raise stray_value(
                    path, self.lines[filled[:, position].argmax()], self._header_line, delimiter
                )
        self.columns, self.headers = list(self._positions), [name for name in header if name]
        if not (kept := filled.any(axis=1)).all():
            self._cells, self.lines = self._cells[kept], self.lines[kept]
        self._decimal = decimal_mark([cell.strip() for cell in self._cells.flat[:SAMPLED_CELLS]], delimiter)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._positions

    def find(self, *names: str) -> str | None:
        """The key of the first of these alternative names that the table has."""
        return next((column_key(name) for name in names if name in self), None)

    def require(self, *names: str) -> str:
        """As `find`, but a table with none of the names is an error."""
        if (key := self.find(*names)) is None:
            raise InputError(
                f"{self.path}: the header on line {self._header_line} has no column "
                f"{' or '.join(map(repr, names))}. {suggest(names[0], self.columns[:30])}"
            )
        return key

    def where(self, row: int) -> str:
        """The file and line of a row, to begin a message with."""
        return f"{self.path}, line {self.lines[row]}"

    def rows(self, kept: np.ndarray | slice) -> CsvTable:
        """The table with only these rows."""
        part = copy(self)
        part.lines, part._cells = self.lines[kept], self._cells[kept]
        return part

    def text(self, name: str) -> np.ndarray:
        """A column as it was typed, without surrounding spaces. An empty cell is `""`."""
        codes, distinct = self._distinct(name)
        return np.array(list(map(_typed, distinct)), dtype=object)[codes]

    def floats(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for every cell that is no number."""
        codes, distinct = self._distinct(name)
        return to_numbers(distinct, self._decimal)[codes]

    def numbers(self, name: str, *, allow_empty: bool = False) -> np.ndarray:
        """A column as finite floats. With `allow_empty`, an empty cell is NaN."""
        values = self.floats(name)
        bad = ~np.isfinite(values)
        if allow_empty:
            bad &= self.text(name).astype(bool)
        self._refuse(name, bad, "a finite number")
        return values

    def integers(self, name: str) -> np.ndarray:
        """A column as whole numbers."""
        values = self.numbers(name)
        self._refuse(name, (values != np.rint(values)) | (np.abs(values) > 2**53), "a whole number")
        return values.astype(np.int64)

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """Several columns as finite floats, shaped (rows, names)."""
        return np.column_stack([self.numbers(name) for name in names])

    def _distinct(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column's distinct cells, after each row's place among them. A million counts hold few."""
        import pandas as pd

        return pd.factorize(self._cells[:, self._positions[self.require(name)]])

    def _refuse(self, name: str, bad: np.ndarray, wanted: str) -> None:
        if not bad.any():
            return
        row = int(bad.argmax())
        cell = self.text(name)[row]
        if not cell:
            fault = "the value is missing. Fill it in or remove the row."
        elif MAYBE_THOUSANDS.fullmatch(cell) and self._decimal not in cell:
            fault = f"{cell!r} may be thousands or a decimal. Save numbers without thousands separators."
        else:
            fault = f"{cell[:60]!r} is not {wanted}. Correct it or remove the row."
        raise InputError(f"{self.where(row)}, column {name!r}: {fault}")


def _typed(cell: str) -> str:
    """Take off spaces, and the apostrophe that keeps a spreadsheet from reading text as a formula."""
    cell = cell.strip()
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def stray_value(path: Path, line: int, header_line: int, delimiter: str) -> InputError:
    """The error for a row that is longer than the header."""
    return InputError(
        f"{path}, line {line}: a value has no column in the header on line {header_line}. "
        f"Name every column, and put quotation marks around values that contain {delimiter!r}."
    )
