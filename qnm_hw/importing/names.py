"""The names of imported samples. They are text, even where they look like numbers."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

import numpy as np

from qnm_hw.reading import CsvTable

EXACT_INTEGERS = 2**53  # a float holds every whole number below it


@dataclass(frozen=True, eq=False)
class Names:
    """Distinct names: in rising order if they are different numbers, or else in the order of first use."""

    text: np.ndarray
    numbers: np.ndarray | None  # None unless each name is a number of its own: 1.1 and 1.10 are not

    def __len__(self) -> int:
        return len(self.text)

    def find(self, others: Names) -> np.ndarray:
        """Give each of the other names' place among these, or -1. Numbers may be written differently."""
        import pandas as pd

        places = pd.Index(self.text).get_indexer(others.text)
        if self.numbers is None or others.numbers is None or np.abs(self.numbers).max() >= EXACT_INTEGERS:
            return places
        return np.where(places >= 0, places, pd.Index(self.numbers).get_indexer(others.numbers))


def read_names(table: CsvTable, *columns: str) -> tuple[Names, np.ndarray]:
    """Read the names in these columns, and each cell's place among them, shaped (rows, columns).

    Raises:
        InputError: If a cell is empty.
    """
    import pandas as pd

    cells: list[np.ndarray] = []
    spelt: list[str] = []
    values: list[float] = []
    for column in columns:
        places, typed = table.distinct(column)
        table.refuse((typed == "")[places], "a sample is not named. Fill it in.")
        column_values = np.empty(len(typed))
        column_values[places] = table.floats(column)
        cells.append(places + len(spelt))
        spelt += map(_spelling, typed, column_values)
        values += list(column_values)
    spellings, text = pd.factorize(np.array(spelt, dtype=object))
    numbers = np.empty(len(text))
    numbers[spellings] = values
    places, first_used = pd.factorize(spellings[np.column_stack(cells)].ravel())
    places, text, numbers = places.reshape(len(table), -1), text[first_used], numbers[first_used]
    if not np.isfinite(numbers).all() or len(np.unique(numbers)) < len(numbers):
        return Names(text, None), places
    order = np.argsort(numbers)
    return Names(text[order], numbers[order]), np.argsort(order)[places]


def _spelling(name: str, value: float) -> str:
    """Normalise a name. Programs save a whole number as 1, 1.0 or 1e+00, and an accent in two ways."""
    if value.is_integer() and abs(value) < EXACT_INTEGERS and any(mark in name for mark in ".,+"):
        return str(int(value))
    return unicodedata.normalize("NFC", name)
