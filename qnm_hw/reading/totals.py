"""The rows of totals that close a spreadsheet. They are no samples."""

import re

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.progress import log
from qnm_hw.reading.table import CsvTable

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
MOST_SUMMARY_ROWS = 3
ROUNDING = 0.005  # a total that is shown with three digits may be off by this share
LEAST_ROWS = 4  # above an unnamed total: fewer add up by chance, as in 0, 1, 2, 3


def without_totals(table: CsvTable) -> CsvTable:
    """Leave out closing rows that sum up the others, and say so.

    Raises:
        InputError: A closing row is called a total, but its numbers are none.
    """
    samples = len(table)
    while samples > max(1, len(table) - MOST_SUMMARY_ROWS) and _is_named_a_summary(table, samples - 1):
        samples -= 1
    if samples < len(table):
        if not any(_sums_up(table, name, samples, means=True) for name in table.columns):
            raise InputError(
                f"{table.where(samples)} is named like a row of totals, but does not add up. "
                "Remove it. If it is a sample, rename it or move it up."
            )
    elif _last_row_is_a_sum(table):
        samples -= 1
    else:
        return table
    log.warning("%s sums up the rows above it, and is left out.", table.where(samples))
    return table.rows(slice(samples))


def _is_named_a_summary(table: CsvTable, row: int) -> bool:
    """Tell whether a row is called a total. A word that rows above have too, such as a class, is none."""
    cells = table.rows(slice(row, row + 1))
    words = {name: cells.text(name)[0] for name in table.columns}
    return any(
        _SUMMARY.fullmatch(word) and word not in table.text(name)[:row] for name, word in words.items()
    )


def _last_row_is_a_sum(table: CsvTable) -> bool:
    """Tell whether the last row has two numbers or more, and each is its column's sum."""
    row = len(table) - 1
    last = table.rows(slice(row, None))
    numeric = [name for name in table.columns if np.isfinite(last.floats(name)[0])]
    if row < LEAST_ROWS or len(numeric) < 2 or not all(_sums_up(table, name, row) for name in numeric):
        return False
    # Columns that are zero but for one row add up whenever that row is repeated.
    return any(np.count_nonzero(table.floats(name)[:row]) > 1 for name in numeric)


def _sums_up(table: CsvTable, name: str, row: int, means: bool = False) -> bool:
    values = table.floats(name)
    with np.errstate(all="ignore"):
        total = np.nansum(values[:row])
        summaries = [total, total / row] if means else [total]
        return bool(np.isclose(values[row], summaries, rtol=ROUNDING, atol=0).any())
