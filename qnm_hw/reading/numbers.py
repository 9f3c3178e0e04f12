"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 or 1,234
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*(?:(?!\1)[.,]\d+)?")  # 1,234.5
_DECIMAL = re.compile(r"[+\-−]?\d*([.,])\d+([eE][+-]?\d+)?")


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that goes with the delimiter, unless the cells plainly use only the other."""
    plain = (_DECIMAL.fullmatch(cell) for cell in cells if not MAYBE_THOUSANDS.fullmatch(cell))
    seen = {number[1] for number in plain if number}
    if len(seen) == 1:
        return seen.pop()
    return "," if delimiter == ";" else "."


def to_numbers(cells: np.ndarray, decimal: str) -> np.ndarray:
    """`to_number` of each cell. NumPy converts a column of plain numbers ten times as fast."""
    if decimal == "." and "_" not in "".join(cells):
        with suppress(ValueError):
            return cells.astype(float)
    return np.array([to_number(cell.strip(), decimal) if cell else math.nan for cell in cells])


def to_number(cell: str, decimal: str) -> float:
    """The cell's value. NaN if it is no number, or if it could be either of two."""
    if MAYBE_THOUSANDS.fullmatch(cell):
        if decimal not in cell:
            return math.nan
    elif grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if "_" in cell:  # Python would read the name 1_2 as twelve
        return math.nan
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan
