"""Columns of labels, and the rule for whether they are classes or quantities."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qnm_hw.reading.table import CsvTable

# Whole numbers are taken for classes if there are few different ones, with several samples for each.
MOST_NUMBERED_CLASSES = 10
SAMPLES_FOR_EACH_CLASS = 3
MISSING_MARKS = ("", "nan", "na", "n/a", "#n/a", "null", "?")


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels as numbers, NaN where there is none."""

    values: np.ndarray  # for classes, the place in `classes`
    classes: list[str] | None = None

    @classmethod
    def read(cls, table: CsvTable, columns: Sequence[str], classes: bool | None) -> Labels:
        """Read cells shaped (rows, columns). Text gives classes, and numbers stay as they are.

        Raises:
            InputError: There are words among numbers, and `classes` does not say that these are classes.
        """
        text = np.column_stack([table.text(column) for column in columns]).astype(str)
        given = text != ""
        is_number = np.isfinite(np.column_stack([table.floats(column) for column in columns]))
        if (given & ~is_number).any() and (classes or (classes is None and not is_number.any())):
            names = np.unique(text[given])
            return cls(np.where(given, np.searchsorted(names, text), np.nan), names.tolist())
        return cls(np.column_stack([table.numbers(column, allow_empty=True) for column in columns]))

    def with_numbered_classes(self, classes: bool | None) -> Labels:
        """Turn numbers, one for each sample, into classes: if told to, or if they are a few whole ones."""
        is_known = np.isfinite(self.values)
        distinct = np.unique(self.values[is_known])
        if classes is None:
            most = min(MOST_NUMBERED_CLASSES, is_known.sum() / SAMPLES_FOR_EACH_CLASS)
            classes = 2 <= len(distinct) <= most and bool((distinct == np.rint(distinct)).all())
        if self.classes or not classes or not len(distinct):
            return self
        places = np.where(is_known, np.searchsorted(distinct, self.values), np.nan)
        return Labels(places, [f"{value:.15g}" for value in distinct])


def missing_mark(names: Iterable[str]) -> str | None:
    """Find a name that stands for a missing label, and would be learnt as a class of its own."""
    return next((name for name in names if _folded(name) in MISSING_MARKS), None)


def two_spellings(names: Iterable[str]) -> tuple[str, str] | None:
    """Find two names that differ only in letter case or Unicode form. The earlier comes first."""
    seen: dict[str, str] = {}
    for name in names:
        if (earlier := seen.setdefault(_folded(name), name)) != name:
            return earlier, name
    return None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
