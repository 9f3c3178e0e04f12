"""The project's one reader of CSV tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 200_000_000
MAX_COLUMNS = 20_000
_SAMPLED_ROWS = 200
_NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*(?:(?!\1)[.,]\d+)?")

_Row = tuple[int, list[str]]  # the line on which a row ends, and its cells up to the last filled one


def column_key(header: str) -> str:
    """What a header is matched by: `" Noise Scale"` and `"noise_scale"` name one column."""
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


def read_table(path: str | Path) -> Table:
    """Read a table with a header row, separated by commas, semicolons or tabs."""
    path = Path(path)
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(
                f"{path} has {size / 1e6:,.0f} MB; the limit is {MAX_BYTES / 1e6:.0f} MB. Split the table."
            )
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)  # a pipe has no size
        if len(text) > MAX_BYTES or "\0" in text:
            raise InputError(f"{path} is not a text table of at most {MAX_BYTES / 1e6:.0f} MB in UTF-8.")
        return Table(path, text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table: {error}. Check its quotation marks.") from error


class Table:
    """The filled rows of a CSV file. Every method matches column names by `column_key`.

    `columns` holds the keys in file order, `headers` the names as typed, `lines` each row's line in the file.
    """

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._delimiter, rows = _choose_delimiter(text)
        if not rows:
            raise InputError(f"{path} is empty. It needs a header row and rows of values.")
        self._header_line, header = _find_header(path, rows)
        self._body = "".join(text.split("\n", self._header_line)[self._header_line :])
        self._decimal = _decimal_mark(self._body, self._delimiter)
        head = islice(_reader(self._body, self._delimiter), _SAMPLED_ROWS)
        self._width = max([len(header), *map(len, head)])
        if self._width > MAX_COLUMNS:
            raise InputError(f"{path} has {self._width:,} columns; the limit is {MAX_COLUMNS:,}.")

        self._positions = self._index(header)
        self.columns = list(self._positions)
        self.headers = [header[position] for position in self._positions.values()]

        cells = self._parse(decimal=self._decimal, float_precision="round_trip")
        self._filled = cells.notna().any(axis=1).to_numpy()
        self._cells = cells[self._filled]
        self.lines = self._line_numbers(len(cells))[self._filled]
        if not len(self):
            raise InputError(f"{path} has a header on line {self._header_line} but no rows of values.")
        self._refuse_unnamed_cells()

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

    def text(self, name: str) -> np.ndarray:
        """A column as strings without surrounding spaces; an empty cell is `""`."""
        codes, distinct = self._distinct(name)
        return np.array(distinct, dtype=object)[codes]

    def numbers(self, name: str, *, allow_empty: bool = False) -> np.ndarray:
        """A column as finite floats. With `allow_empty`, an empty cell is NaN."""
        column = self._cells[self._positions[self.require(name)]]
        if column.dtype.kind in "iuf":
            values = column.to_numpy(dtype=float)
            empty = np.isnan(values)
        else:
            codes, distinct = self._distinct(name)
            values = np.array([_to_number(cell, self._decimal) for cell in distinct])[codes]
            empty = np.array([not cell for cell in distinct])[codes]
        self._refuse(name, ~np.isfinite(values) & ~(empty & allow_empty), "a finite number")
        return values

    def integers(self, name: str) -> np.ndarray:
        """A column as whole numbers."""
        values = self.numbers(name)
        self._refuse(name, (values != np.rint(values)) | (np.abs(values) > 2**53), "a whole number")
        return values.astype(np.int64)

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """Several columns as finite floats, shaped (rows, names)."""
        return np.column_stack([self.numbers(name) for name in names])

    def _parse(self, **options: Any) -> pd.DataFrame:
        import pandas as pd

        # A first row of zeros fixes the width: pandas would take the cells of a longer row for an index.
        data = self._delimiter.join("0" * self._width) + "\n" + self._body
        try:
            return pd.read_csv(
                io.BytesIO(data.encode()),
                sep=self._delimiter,
                header=None,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            reader = _reader(self._body, self._delimiter)
            if any(len(cells) > self._width for cells in reader):
                raise self._too_many_cells(self._header_line + reader.line_num) from error
            raise InputError(f"{self.path} has a quotation mark that is never closed. Remove it.") from error

    @cached_property
    def _strings(self) -> pd.DataFrame:
        return self._parse(dtype=object)[self._filled]

    def _distinct(self, name: str) -> tuple[np.ndarray, list[str]]:
        codes, distinct = self._strings[self._positions[self.require(name)]].factorize()
        return codes, [*(cell.strip() for cell in distinct), ""]  # an empty cell has the code -1

    def _index(self, header: list[str]) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, name in enumerate(header):
            if name and positions.setdefault(column_key(name), position) != position:
                raise InputError(
                    f"{self.path}, line {self._header_line}: two columns are named {name!r}. Rename one."
                )
        return positions

    def _line_numbers(self, rows: int) -> np.ndarray:
        if rows == self._body.count("\n") + (not self._body.endswith("\n")):
            return self._header_line + 1 + np.arange(rows)
        reader = _reader(self._body, self._delimiter)  # some quoted cell spans lines
        return self._header_line + np.array([reader.line_num for _ in reader], dtype=int)

    def _refuse_unnamed_cells(self) -> None:
        # An unnamed first column is the row index that pandas and R write.
        for position in sorted(set(range(1, self._width)) - set(self._positions.values())):
            if (filled := self._cells[position].notna().to_numpy()).any():
                raise self._too_many_cells(self.lines[filled.argmax()])

    def _too_many_cells(self, line: int) -> InputError:
        return InputError(
            f"{self.path}, line {line}: a value has no column in the header on line {self._header_line}. "
            f"Name every column, and put quotation marks around values that contain {self._delimiter!r}."
        )

    def _refuse(self, name: str, bad: np.ndarray, wanted: str) -> None:
        if not bad.any():
            return
        row = int(bad.argmax())
        cell = self.text(name)[row]
        if not cell:
            fault = "the value is missing. Fill it in or remove the row."
        elif re.fullmatch(_MAYBE_THOUSANDS, cell) and self._decimal not in cell:
            fault = f"{cell!r} may be thousands or a decimal. Save numbers without thousands separators."
        else:
            fault = f"{cell[:60]!r} is not {wanted}. Correct it or remove the row."
        raise InputError(f"{self.where(row)}, column {name!r}: {fault}")


def _reader(text: str, delimiter: str) -> Any:
    lines = (line.group() for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _first_rows(text: str, delimiter: str) -> list[_Row]:
    rows: list[_Row] = []
    reader = _reader(text, delimiter)
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
        if len(rows) == _SAMPLED_ROWS:
            break
    return rows


def _choose_delimiter(text: str) -> tuple[str, list[_Row]]:
    """The first of tab, semicolon and comma that splits most of the rows below any title."""
    sparse = None
    for delimiter in "\t;,":
        # One line without the delimiter may be longer than the csv module allows a cell to be.
        if delimiter not in text[:1_000_000]:
            continue
        rows = _first_rows(text, delimiter)
        lower = rows[len(rows) // 2 :]
        if 2 * sum(len(cells) > 1 for _, cells in lower) > len(lower):
            split = [",".join(cells) for _, cells in rows if len(cells) > 1]
            one_column_of_decimals = len(rows[0][1]) == 1 and all(map(_NUMBER.fullmatch, split))
            if delimiter != "," or not one_column_of_decimals:
                return delimiter, rows
        elif rows and len(rows[0][1]) > 1 and text.count(delimiter) >= len(rows):
            sparse = delimiter, rows  # on every line, but most cells after the first are empty
    return sparse or (";", _first_rows(text, ";"))


def _find_header(path: Path, rows: list[_Row]) -> _Row:
    """The first row that is as wide as the table. Titles and comments may stand above it."""
    width = max(multimode(len(cells) for _, cells in rows[len(rows) // 2 :]))
    wide = [row for row in rows if len(row[1]) >= width]
    line, header = wide[0]
    for next_line, cells in wide[1:-1]:
        is_title = width == 1 or next_line > line + 1 or header[0].startswith("#")
        if not is_title or any(map(_NUMBER.fullmatch, cells)):
            break
        line, header = next_line, cells

    numeric = [cell for cell in header if _NUMBER.fullmatch(cell)]
    are_bits = all(set(cell) <= {"0", "1"} and len(cell) == len(numeric[0]) for cell in numeric)
    are_positions = numeric == [str(position) for position in range(len(numeric))]
    if numeric and not (len(set(numeric)) == len(numeric) > 1 and (are_bits or are_positions)):
        raise InputError(
            f"{path}, line {line}: expected column names but found the number {numeric[0]!r}. "
            f"Put a header row with a name for each of the {width} columns above the values."
        )
    return line, [header[0].lstrip("# ") or header[0], *header[1:]]  # numpy.savetxt comments its header out


def _decimal_mark(body: str, delimiter: str) -> str:
    """The mark that goes with the delimiter, unless the file plainly uses only the other."""

    def is_seen(mark: str) -> bool:
        edge = '"' if mark == delimiter else rf'\s"{delimiter}'
        sample = f"\n{body[:1_000_000]}\n"
        number = rf"(?!{_MAYBE_THOUSANDS}[{edge}])[+\-−]?\d*[{mark}]\d+(?:[eE][+-]?\d+)?"
        return re.search(rf"[{edge}]{number}[{edge}]", sample) is not None

    usual, other = (",", ".") if delimiter == ";" else (".", ",")
    return other if not is_seen(usual) and is_seen(other) else usual


def _to_number(cell: str, decimal: str) -> float:
    """NaN for a cell that is no number, or that could be either of two."""
    cell = cell.replace("−", "-")
    if re.fullmatch(_MAYBE_THOUSANDS, cell):
        if decimal not in cell:
            return np.nan
    elif grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
