"""From a CSV file to its cells: find the header by its names, and let the libraries do the rest."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.files import read_file
from qnm_hw.reading.names import spelling
from qnm_hw.reading.numbers import to_number
from qnm_hw.reading.table import CsvTable, stray_value
from qnm_hw.reading.totals import without_totals

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 200_000_000
MAX_COLUMNS = 20_000
HEADER_LINES = 200  # the header is looked for this far down
SNIFFED_LINES = 10  # csv.Sniffer judges this many at a time
DELIMITERS = ["\t", ";", ","]  # where several fit, the first: commas also stand in names and numbers


def read_table(path: str | Path, expected: Iterable[str] = ()) -> CsvTable:
    """Read a table that is separated by commas, semicolons or tabs.

    Titles above the header, empty rows and a closing row of totals are left out.

    Args:
        path: A file in UTF-8.
        expected: Every column name that the caller might use. The header is the line with most of them.

    Raises:
        InputError: The file cannot be read, is too large, or is no table with a header.
    """
    path = Path(path)
    text = _text_of(path)
    lines = text.split("\n", HEADER_LINES)[:HEADER_LINES]
    above = _lines_above_header(path, lines, expected)
    try:
        delimiter = _delimiter(lines[above:])
    except csv.Error as error:
        raise InputError(
            f"{path}, line {above + 1}: cannot tell what separates the columns. Use commas, semicolons or "
            "tabs, and put quotation marks around names that contain one of them."
        ) from error
    if (width := lines[above].count(delimiter) + 1) > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    header = lines[above].lstrip("# ") if re.match(r"# *\w", lines[above]) else lines[above]  # numpy.savetxt
    body = text[sum(len(line) + 1 for line in lines[: above + 1]) :]
    # The header fixes the width. One more delimiter leaves room for rows that end in one.
    cells = _cells(path, f"{header}{delimiter}\n{body}", delimiter, above)
    return without_totals(CsvTable(path, cells, delimiter))


def _text_of(path: Path) -> str:
    content = read_file(path, MAX_BYTES, "Split the table.")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    if "\0" in text:  # pandas would cut the cell there
        raise InputError(f"{path} is not a text table. Save it as 'CSV UTF-8'.")
    return text


def _words(line: str, delimiters: str = "".join(DELIMITERS)) -> list[str]:
    """A line's filled cells, before its delimiter is known."""
    cells = (cell.strip('" ') for cell in re.split(f"[{delimiters}]", line, maxsplit=MAX_COLUMNS))
    return [cell for cell in cells if cell]


def _has_numbers(line: str) -> bool:
    return any(math.isfinite(to_number(word, ".")) for word in _words(line))


def _may_be_header(line: str, above: list[str]) -> bool:
    """A line with numbers must be wider than those above it, or a class "target" would pass for a name."""
    mark = next((mark for mark in DELIMITERS if mark in line), ",")
    width = len(_words(line, mark))
    return not _has_numbers(line) or all(len(_words(title, mark)) < width for title in above)


def _lines_above_header(path: Path, lines: list[str], expected: Iterable[str]) -> int:
    filled = {number: words for number, line in enumerate(lines) if (words := _words(line))}
    if not filled:
        raise InputError(f"{path} is empty. It needs a header row and rows of values.")
    names = set(map(spelling, expected)) - {()}
    found = {}
    for number, words in filled.items():
        if _may_be_header(lines[number], lines[:number]):
            found[number] = len(names.intersection(map(spelling, words)))
    if any(found.values()):
        return max(found, key=lambda number: (found[number], len(filled[number]) > 1))

    # With no name to go by, the header stands right above the first numbers.
    first = next((number for number in filled if _has_numbers(lines[number])), None)
    if first is None:
        return min(filled)
    if first > min(filled):
        return max(number for number in filled if number < first)
    if filled[first] != [str(place) for place in range(len(filled[first]))]:  # as pandas names columns
        raise InputError(
            f"{path}, line {first + 1}: expected column names but found numbers. "
            "Put a header row with a name for each column above the values."
        )
    return first


def _delimiter(lines: list[str]) -> str:
    """What separates the cells of the first line. The rows below it tell where it could be either of two."""
    in_header = [mark for mark in DELIMITERS if mark in lines[0]]
    if len(in_header) < 2:
        return in_header[0] if in_header else "\t"
    sniffer = csv.Sniffer()
    sniffer.preferred = DELIMITERS
    sample = [line for line in lines if _words(line)][:SNIFFED_LINES]
    return sniffer.sniff("\n".join(sample), "".join(in_header)).delimiter


def _cells(path: Path, text: str, delimiter: str, above: int) -> pd.DataFrame:
    """Every cell as text. The index holds the line of the file on which each row ends."""
    import pandas as pd

    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if too_long := re.search(r"fields in line (\d+)", str(error)):
            raise stray_value(path, above + int(too_long[1]), above + 1, delimiter) from error
        raise InputError(f"{path} has a quotation mark that is never closed. Remove it.") from error
    heights = np.ones(len(cells), dtype=int)
    if text.count("\n", 0, -1) >= len(cells):  # some quoted cell spans lines
        heights += cells.map(lambda cell: cell.count("\n")).sum(axis=1).to_numpy()
    return cells.set_axis(above + heights.cumsum())
