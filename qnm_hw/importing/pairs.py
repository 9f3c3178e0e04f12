"""Which samples a table of counts names, and whether they make a full matrix, test rows or landmarks."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.importing.names import EXACT_INTEGERS, Names, read_names
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable

PAIR_COLUMNS = (
    ("i", "j"),
    ("sample_i", "sample_j"),
    ("sample", "landmark"),
    ("first", "second"),
    ("row", "column"),
    ("row", "col"),
    ("a", "b"),
)
TEST_COLUMNS = ("test_i", "test_j")  # true where the sample on that side is held out for testing
# Two orders of one pair that differ by more than this, and by more than shot noise, are two pairs.
ORDER_GAP, ORDER_SIGMAS = 0.2, 6.0


def pair_columns(table: CsvTable) -> tuple[str, str] | None:
    """Find the columns that name each row's two samples."""
    return next((pair for pair in PAIR_COLUMNS if all(name in table for name in pair)), None)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The two states that each row of a table compares."""

    table: CsvTable
    columns: tuple[str, str]
    names: Names
    written: np.ndarray  # (rows, 2): each row's states, in its own order
    distinct: np.ndarray  # (pairs, 2), with i <= j
    inverse: np.ndarray  # each row's place in `distinct`

    @classmethod
    def of(cls, table: CsvTable, columns: tuple[str, str] | None = None) -> Pairs:
        """Read the pairs from these columns, or from the first of `PAIR_COLUMNS` that the table has."""
        columns = columns or pair_columns(table)
        if columns is None:
            raise InputError(
                f"{table.path} does not say which two samples a row compares; its columns are "
                f"{', '.join(table.headers[:12])}. Name the columns i and j, or use --column i=HEADER."
            )
        names, written = read_names(table, *columns)
        if not 2 <= len(names) <= limits.SAMPLES:
            raise InputError(f"{table.path} names {len(names):,} samples. Give from 2 to {limits.SAMPLES:,}.")
        keys, inverse = np.unique(
            np.minimum(*written.T) * len(names) + np.maximum(*written.T), return_inverse=True
        )
        return cls(table, columns, names, written, np.column_stack(np.divmod(keys, len(names))), inverse)

    def require_one_condition(self, understood: Collection[str]) -> None:
        """Refuse to add up a pair's rows if they differ in any other column than these.

        Such a column may be a noise scale or a device. Those that end in _i or _j describe a sample.
        """
        table = self.table
        if len(self.distinct) == len(table):
            return
        first = np.unique(self.inverse, return_index=True)[1][self.inverse]
        for column, header in zip(table.columns, table.headers, strict=True):
            if column in understood or column in self.columns or column.endswith(("_i", "_j")):
                continue
            cells, numbers = table.text(column), table.floats(column)
            are_one_number = (numbers == numbers[first]) & (np.abs(numbers) < EXACT_INTEGERS)
            if (differs := (cells != cells[first]) & ~are_one_number).any():
                row = int(differs.argmax())
                raise InputError(
                    f"{table.where(row)}: the pair {self.listed(self.written[[row]])} has {header} "
                    f"{cells[row][:60]!r} here and {cells[first[row]][:60]!r} above. Import one file for "
                    f"each {header}. If they repeat one measurement, add them with --ignore {header!r}."
                )

    def listed(self, pairs: np.ndarray) -> str:
        """Name pairs of states in a message."""
        return ", ".join(f"({', '.join(self.names.text[pair])})" for pair in pairs)

    def summed(self, counts: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Add up the counts of each distinct pair, from these rows."""
        sums = [np.bincount(self.inverse[rows], column, len(self.distinct)) for column in counts[rows].T]
        return np.column_stack(sums).astype(counts.dtype)

    def test_samples(self) -> np.ndarray:
        """Find the samples that were measured against all training samples, but not against each other.

        Where no column marks them, they must be fewer than half: more make a table of landmarks.
        """
        size, is_test = len(self.names), np.zeros(len(self.names), dtype=bool)
        for side, column in enumerate(TEST_COLUMNS):
            if column in self.table:
                is_test[self.written[self.table.flags(column), side]] = True
        if is_test.any():
            if size - is_test.sum() < 2:
                raise InputError(
                    f"{self.table.path} marks all but one sample, or all, for testing. Mark fewer."
                )
            return np.flatnonzero(is_test)
        test = np.flatnonzero(self._partners < size - 1)
        training = size - len(test)
        if (self._partners[test] != training).any() or training <= min(size // 2, limits.LANDMARKS):
            return test[:0]
        # Two such samples may be a full matrix that lacks one pair. They are test samples only if neither
        # has a self-overlap, and either the others have theirs or the two come last.
        has_own = self._has_own
        come_last = len(test) == 2 and test[0] == training
        if len(test) == 2 and (has_own[test].any() or not (has_own.any() or come_last)):
            return test[:0]
        return test

    def landmarks(self, test: np.ndarray) -> np.ndarray:
        """Find the states that every other one was measured against; none if that is all but `test`.

        Raises:
            InputError: Pairs are missing.
        """
        size, is_training = len(self.names), ~np.isin(np.arange(len(self.names)), test)
        first, second = self._off_diagonal.T
        partners = np.bincount(first, is_training[second], size)
        partners += np.bincount(second, is_training[first], size)
        lacking = is_training.sum() - is_training - partners
        complete = np.flatnonzero(lacking == 0)
        if len(complete) == size:
            return complete[:0]
        # One misspelt name leaves a single complete row, and one landmark could complete nothing.
        is_few = 2 <= len(complete) <= min(size // 2, limits.LANDMARKS)
        if is_few and not len(test) and not self._is_cut_short(partners):
            return complete
        absent = int(lacking[test].sum() + lacking[is_training].sum() // 2)
        state = int(lacking.argmax())
        known = self.distinct[(self.distinct == state).any(axis=1)]
        unpaired = np.setdiff1d(np.flatnonzero(is_training), [state, *known.flat])
        examples = np.sort([[state, other] for other in unpaired[:3]])
        raise InputError(
            f"{self.table.path} names {size:,} samples and lacks {absent:,} of their pairs, such as "
            f"{self.listed(examples)}. Give every pair, or remove the samples that lack some. A table of "
            f"landmarks pairs from 2 to {limits.LANDMARKS} of them with every sample and with each other."
        )

    def _is_cut_short(self, partners: np.ndarray) -> bool:
        """Tell a full matrix with gaps from landmarks: it has many pairs outside its complete rows."""
        others = partners[partners < len(partners) - 1] - np.count_nonzero(partners == len(partners) - 1)
        return bool(others.mean() > max((len(others) - 1) / 4, 1))

    @cached_property
    def _partners(self) -> np.ndarray:
        """How many other states each was measured against."""
        return np.bincount(self._off_diagonal.ravel(), minlength=len(self.names))

    @cached_property
    def _has_own(self) -> np.ndarray:
        """Which states were measured against themselves."""
        first, second = self.distinct.T
        return np.isin(np.arange(len(self.names)), first[first == second])

    @cached_property
    def _off_diagonal(self) -> np.ndarray:
        return self.distinct[self.distinct[:, 0] != self.distinct[:, 1]]

    def unmeasured_diagonal(self, needed: np.ndarray, test: OverlapTest) -> np.ndarray:
        """Find those of the `needed` states whose overlap with themselves has to be taken as 1."""
        absent = needed[~self._has_own[needed]]
        if not len(absent) or (test.whole_register and len(absent) == len(needed)):
            return absent
        remedy = "Give all of them or none."
        if not test.whole_register:
            remedy = "In this overlap test that is the state's purity, which need not be 1. Measure it too."
        raise InputError(
            f"{self.table.path} does not pair {len(absent):,} of its samples with themselves, such as "
            f"{self.listed(np.column_stack([absent, absent])[:3])}. {remedy}"
        )

    def without_mirror_image(self, counts: np.ndarray, has_landmarks: bool) -> np.ndarray:
        """Give the rows' counts, with 0 for the pairs (j, i) if all of them are copies of (i, j).

        Raises:
            InputError: A pair with a landmark gives quite another result in the other order.
        """
        i, j = self.written.T
        if len(self.distinct) == len(self.table):
            return counts
        forward, backward = self.summed(counts, i < j), self.summed(counts, i > j)
        both = np.logical_and(forward.any(axis=1), backward.any(axis=1))
        forward, backward = forward[both], backward[both]
        if len(forward) > 2 and (forward == backward).all():
            log.info("Each pair (j, i) is a copy of (i, j), so it is counted once.")
            return np.where(((i > j) & both[self.inverse])[:, None], 0, counts)
        shots = np.array([forward.sum(axis=1), backward.sum(axis=1)])
        gap = np.abs(forward[:, 0] / shots[0] - backward[:, 0] / shots[1])
        apart = gap > np.maximum(ORDER_GAP, ORDER_SIGMAS * np.sqrt((0.25 / shots).sum(axis=0)))
        if has_landmarks and apart.any():
            raise InputError(
                f"{self.table.path}: the pair {self.listed(self.distinct[both][apart][:1])} gives quite "
                "another result in the other order. If the landmarks are not the samples of the same "
                "numbers, give them names of their own, such as L0 and L1."
            )
        return counts
