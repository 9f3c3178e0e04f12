"""From the bytes of a CSV file to a table: find the header by its names, and let pandas do the rest."""

from __future__ import annotations

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.reading.formats import refuse_other_format
from qnm_hw.reading.names import spelling
from qnm_hw.reading.numbers import decimal_mark, to_number
from qnm_hw.reading.table import CsvTable, stray_value

if TYPE_CHECKING:
    import pandas as pd

MAX_COLUMNS = 20_000
HEADER_LINES = 200  # the header is looked for this far down
SNIFFED_LINES = 10  # csv.Sniffer judges this many at a time
SAMPLED_CELLS = 20_000  # these show the decimal mark, and each column's type
DELIMITERS = ["\t", ";", ","]  # where several fit, the first: commas also stand in names and numbers
_LONG_DECIMAL = re.compile(r"-?\d\.\d{9,}(e[+-]\d+)?")


def parse_csv(path: Path, content: bytes, expected: Iterable[str], matrix: bool) -> CsvTable:
    """Parse a table whose header is the line with most of the `expected` names.

    With `matrix`, a file without them may have no header, and spaces between its numbers.
    Its columns are then numbered from 0.
    """
    file = io.BytesIO(_plain_text(path, content))
    lines = [line.decode().removesuffix("\n") for line in islice(file, HEADER_LINES)]
    if not any(map(_words, lines)):
        raise InputError(f"{path} is empty. It needs a header row and rows of values.")
    above, names = _line_with_names(lines, expected)
    has_header = True
    if matrix and names < 2 and (start := _start_of_matrix(lines)):  # one name may be a title
        above, has_header = start
    elif not names:
        above = _line_above_numbers(path, lines)
    delimiter = _delimiter(path, lines, above, alone="\t" if has_header else " ")
    if (width := lines[above].count(delimiter) + 1) > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if has_header:
        header = re.sub(r"^# *(?=\w)", "", lines[above])  # as numpy.savetxt writes it
        above += 1
    else:
        header = delimiter.join(map(str, range(len(_words(lines[above], delimiter)))))
    file.seek(sum(len(line.encode()) + 1 for line in lines[:above]))
    # The header fixes the width. One more delimiter leaves room for rows that end in one.
    data = f"{header}{delimiter}\n".encode() + file.read()

    read = partial(_cells, path, data, delimiter, above)
    first = read(header=None, dtype=object, nrows=SAMPLED_CELLS // width + 2).to_numpy()
    headers, sample = first[0], first[1:]
    types = dict(enumerate(map(_column_type, sample.T)))
    empty = {k: [""] for k, kind in types.items() if kind is float}
    try:
        cells = read(names=list(types), dtype=types, na_values=empty)
    except ValueError:  # some cell is no number, or the file is faulty; text shows where
        cells = read(names=list(types), dtype=object)
    columns = [(headers[k], cells[k].values) for k in types]
    decimal = decimal_mark({cell.strip() for cell in sample.flat}, delimiter)
    return CsvTable(path, columns, above + _last_lines(cells, data), decimal)


def _column_type(sample: np.ndarray) -> object:
    """Choose the quickest type that loses nothing. A cell such as 01 or 1.10 may be a name, so is text."""
    if len(set(sample)) < len(sample) / 2:
        return "category"  # pandas makes no string of each cell, but sorts the distinct ones
    is_computed = sum(map(bool, map(_LONG_DECIMAL.fullmatch, sample))) > len(sample) / 2
    return float if is_computed else object


def _plain_text(path: Path, content: bytes) -> bytes:
    """Check that this is UTF-8, and give it with no byte-order mark and one kind of line end."""
    refuse_other_format(path, content)
    try:
        content.decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    if b"\0" in content:  # pandas would cut the cell there
        raise InputError(f"{path} is not a text table. Save it as 'CSV UTF-8'.")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removeprefix(codecs.BOM_UTF8)


def _words(line: str, delimiters: str = "".join(DELIMITERS)) -> list[str]:
    """A line's filled cells, before its delimiter is known."""
    cells = (cell.strip('" ') for cell in re.split(f"[{delimiters}]", line, maxsplit=MAX_COLUMNS))
    return [cell for cell in cells if cell]


def _is_number(word: str) -> bool:
    return math.isfinite(to_number(word, "."))


def _has_numbers(line: str) -> bool:
    return any(map(_is_number, _words(line)))


def _line_with_names(lines: list[str], expected: Iterable[str]) -> tuple[int, int]:
    """Find the line with most of the expected names, and how many it has."""
    names = set(map(spelling, expected)) - {()}
    ranks, widest = {0: (0, False)}, 0
    for number, line in enumerate(lines):
        width = len(_words(line, next((mark for mark in DELIMITERS if mark in line), ",")))
        # A line with numbers must be wider than those above it, or a class "target" would pass for a name.
        may_be_header = width > widest or not _has_numbers(line)
        if may_be_header and (found := names.intersection(map(spelling, _words(line)))):
            ranks[number] = (len(found), len(_words(line)) > 1)
        widest = max(widest, width)
    best = max(ranks, key=ranks.__getitem__)
    return best, ranks[best][0]


def _line_above_numbers(path: Path, lines: list[str]) -> int:
    """Find the header of a table that has no name to go by."""
    filled = [number for number, line in enumerate(lines) if _words(line)]
    first = next((number for number in filled if _has_numbers(lines[number])), None)
    if first is None:
        return filled[0]
    if first > filled[0]:
        return filled[filled.index(first) - 1]
    words = _words(lines[first])
    if words != [str(place) for place in range(len(words))]:  # as pandas names columns
        raise InputError(
            f"{path}, line {first + 1}: expected column names but found numbers. "
            "Put a header row with a name for each column above the values."
        )
    return first


def _start_of_matrix(lines: list[str]) -> tuple[int, bool] | None:
    """Find the first line of a matrix, and whether that names its columns."""
    header, names = None, 0
    for number, line in enumerate(lines):
        mark = next((mark for mark in DELIMITERS if mark in line), " ")
        words = _words(line, mark)
        if len(words) < 2 or not all(map(_is_number, words[1:])):
            header, names = (number, len(words)) if words and mark != " " else (header, names)
        elif header is not None and names >= max(len(words) - 1, 2) and mark in lines[header]:
            return header, True
        else:  # overlaps are at most 1, so a line of different whole numbers is a header
            is_numbering = all(word.isdecimal() for word in words[1:]) and len(set(words)) == len(words) > 2
            return number, is_numbering or line.lstrip('"').startswith(mark.strip() or "\t")
    return None


def _delimiter(path: Path, lines: list[str], first: int, alone: str) -> str:
    """Find what separates the cells of the first line. If it has two candidates, the rows below decide."""
    in_header = [mark for mark in DELIMITERS if mark in lines[first]]
    if len(in_header) < 2:
        return in_header[0] if in_header else alone
    sniffer = csv.Sniffer()
    sniffer.preferred = DELIMITERS
    sample = [line for line in lines[first:] if _words(line)][:SNIFFED_LINES]
    try:
        return sniffer.sniff("\n".join(sample), "".join(in_header)).delimiter
    except csv.Error as error:
        raise InputError(
            f"{path}, line {first + 1}: cannot tell what separates the columns. Use commas, semicolons or "
            "tabs, and put quotation marks around names that contain one of them."
        ) from error


def _cells(path: Path, data: bytes, delimiter: str, header_line: int, **options: Any) -> pd.DataFrame:
    import pandas as pd

    try:
        return pd.read_csv(
            io.BytesIO(data),
            sep=delimiter,
            keep_default_na=False,
            float_precision="round_trip",
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **{"header": 0, **options},
        )
    except pd.errors.ParserError as error:
        if too_long := re.search(r"fields in line (\d+)", str(error)):
            raise stray_value(path, header_line - 1 + int(too_long[1])) from error
        raise InputError(f"{path} has a quotation mark that is never closed. Remove it.") from error


def _last_lines(cells: pd.DataFrame, data: bytes) -> np.ndarray:
    """The line on which each row ends, counted from the header's as 0."""
    heights = np.ones(len(cells), dtype=int)
    if data.count(b"\n", 0, -1) > len(cells):  # some quoted cell spans lines
        heights += sum(cells[k].astype(str).str.count("\n").to_numpy() for k in cells)
    return heights.cumsum()
