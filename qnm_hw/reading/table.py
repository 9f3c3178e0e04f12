"""A table that was read: its columns as text or numbers, and faults named by their line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from qnm_hw.errors import InputError, suggest
from qnm_hw.reading.names import column_key
from qnm_hw.reading.numbers import MAYBE_THOUSANDS, to_numbers

if TYPE_CHECKING:
    import pandas as pd

    Cells: TypeAlias = np.ndarray | pd.Categorical  # numbers with NaN for a gap, or else text

ROW_NAMES = ""  # the key of an unnamed first column, such as the index that pandas saves


class CsvTable:
    """The filled rows of a CSV file or a data frame. Every method matches column names by `column_key`.

    Attributes:
        path: The file, or what messages call a data frame.
        columns: The columns' keys, in the file's order.
        headers: Their names as typed.
        lines: Each row's line in the file, or its position in the data frame.
        unit: What messages call an entry of `lines`.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[tuple[str, Cells]],
        lines: np.ndarray,
        decimal: str = ".",
        unit: str = "line",
    ) -> None:
        """Take each column's header and cells."""
        self.path, self._decimal, self.unit = path, decimal, unit
        self._cells: dict[str, Cells] = {}
        self._headers: dict[str, str] = {}
        filled = np.zeros(len(lines), dtype=bool)
        for position, (header, cells) in enumerate(columns):
            header = _typed(header)
            key = column_key(header)
            has_value = np.asarray(~np.isnan(cells) if _is_numeric(cells) else cells != "")
            filled |= has_value
            if header and key in self._cells:
                raise InputError(f"{path}: two columns are named {header!r}. Rename one.")
            if header:
                self._cells[key], self._headers[key] = cells, header
            elif position == 0:
                self._cells[ROW_NAMES] = cells
            elif has_value.any():
                raise stray_value(path, lines[has_value.argmax()])
        if not filled.any():
            raise InputError(f"{path} has a header but no rows of values.")
        self._rows, self.lines = np.flatnonzero(filled), lines[filled]

    @property
    def columns(self) -> list[str]:
        return list(self._headers)

    @property
    def headers(self) -> list[str]:
        return list(self._headers.values())

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._cells

    def find(self, *names: str) -> str | None:
        """The key of the first of these alternative names that the table has."""
        return next((column_key(name) for name in names if name in self), None)

    def require(self, *names: str) -> str:
        """As `find`, but a table with none of the names is an error."""
        if (key := self.find(*names)) is None:
            raise InputError(
                f"{self.path} has no column {' or '.join(map(repr, names))}. "
                f"{suggest(names[0], self.columns[:30])}"
            )
        return key

    def where(self, row: int) -> str:
        """The file and line of a row, to begin a message with."""
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def refuse(self, bad_rows: np.ndarray, fault: str, *columns: np.ndarray) -> None:
        """Raise an InputError at the first bad row, if any. Its values in `columns` fill `fault`'s braces."""
        if bad_rows.any():
            row = int(bad_rows.argmax())
            fault = fault.format(*(column[row] for column in columns)) if columns else fault
            raise InputError(f"{self.where(row)}: {fault}")

    def rows(self, kept: np.ndarray | slice) -> CsvTable:
        """The table with only these rows."""
        part = copy(self)
        part.lines, part._rows = self.lines[kept], self._rows[kept]
        return part

    def renamed(self, headers: Mapping[str, str]) -> CsvTable:
        """The table in which each name means the column of that header, and no other that was so called."""
        new_keys = {self.require(header): column_key(name) for name, header in headers.items()}
        if len(new_keys) < len(headers):
            raise InputError(f"{self.path}: --column gives one column two names. Leave one out.")
        keys = {key: key for key in self._cells if key not in new_keys.values()} | new_keys
        table = copy(self)
        table._cells = {keys[key]: cells for key, cells in self._cells.items() if key in keys}
        table._headers = {keys[key]: header for key, header in self._headers.items() if key in keys}
        return table

    def assigned(self, **columns: np.ndarray | float | str) -> CsvTable:
        """The table with these columns too. Each is one value, or has one for each row."""
        table = copy(self)
        table._cells = {key: cells[self._rows] for key, cells in self._cells.items()}
        table._headers, table._rows = self._headers | {name: name for name in columns}, np.arange(len(self))
        for name, values in columns.items():
            cells = np.broadcast_to(values, len(self))
            table._cells[name] = cells if _is_numeric(cells) else cells.astype(object)
        return table

    def distinct(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place among a column's distinct cells, and their text. It is quicker than `text`."""
        places, cells = self._factorized(name)
        if _is_numeric(cells):
            return places, np.where(np.isnan(cells), "", cells.astype(str)).astype(object)
        return places, np.array([_typed(cell) for cell in cells], dtype=object)

    def text(self, name: str) -> np.ndarray:
        """A column as it was typed, without surrounding spaces. An empty cell is `""`."""
        places, text = self.distinct(name)
        return text[places]

    def floats(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for every cell that is no number."""
        cells = self._cells[self.require(name)][self._rows]
        if _is_numeric(cells):
            return cells.astype(float)
        if isinstance(cells, np.ndarray):
            return to_numbers(cells, self._decimal)
        places, distinct = self._factorized(name)
        return to_numbers(distinct, self._decimal)[places]

    def numbers(self, name: str, *, allow_empty: bool = False) -> np.ndarray:
        """A column as finite floats. With `allow_empty`, an empty cell is NaN."""
        values = self.floats(name)
        bad = ~np.isfinite(values)
        if allow_empty and bad.any():
            bad &= self.text(name).astype(bool)
        self._refuse_cell(name, bad, "a finite number")
        return values

    def integers(self, name: str) -> np.ndarray:
        """A column as whole numbers."""
        values = self.numbers(name)
        self._refuse_cell(name, (values != np.rint(values)) | (np.abs(values) > 2**53), "a whole number")
        return values.astype(np.int64)

    def flags(self, name: str) -> np.ndarray:
        """Which cells of a column say true, yes or 1."""
        places, text = self.distinct(name)
        return np.array([cell.casefold() in ("true", "yes", "1", "1.0") for cell in text])[places]

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """Several columns as finite floats, shaped (rows, names)."""
        return np.column_stack([self.numbers(name) for name in names])

    def _factorized(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        import pandas as pd

        places, cells = pd.factorize(self._cells[self.require(name)][self._rows], use_na_sentinel=False)
        return places, np.asarray(cells)

    def _refuse_cell(self, name: str, bad: np.ndarray, wanted: str) -> None:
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


def _is_numeric(cells: Cells) -> bool:
    return cells.dtype.kind in "iuf"


def stray_value(path: Path, line: int) -> InputError:
    """The error for a row that is longer than the header."""
    return InputError(
        f"{path}, line {line}: a value has no column in the header. "
        "Name every column, and put quotation marks around values that contain the separator."
    )
