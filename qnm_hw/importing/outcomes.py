"""Read the outcomes in a table of overlap counts as successes and failures.

A shot is a success when it speaks for equal states, as its overlap test defines.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.importing.pairs import Pairs
from qnm_hw.kernel.flips import COMPARED_PAIRS, tolerated_flips
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable

MOST_SHOTS = 10**10  # of one row, so that no sum overflows
MOST_QUBITS = 1_000  # a float still holds their number of outcomes
SHOTS = ("shots", "n_shots", "num_shots", "total")
SUCCESSES = ("successes", "success", "n_successes", "num_successes")
BITS = ("bitstring", "bit_string", "bits", "outcome")
FLIPS = "flips"
COUNTS = ("count", "counts")
# These follow from a row's counts, so they may differ between rows that are added up.
DERIVED = ("failures", "probability", "frequency", "fraction", "share", "percent", "stderr")
COUNT_COLUMNS = (*SHOTS, *SUCCESSES, *BITS, FLIPS, *COUNTS, *DERIVED)
_OUTCOME_COLUMN = re.compile(r"(?:n|counts?)?_?([01]+)")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What each row of a table counted."""

    counts: np.ndarray  # (rows, 2): successes and failures
    qubits: int | None  # measured in each shot, where that is known
    flips: int = 0  # the flipped bits that a success may have


@dataclass(frozen=True, eq=False)
class _Tallies:
    """Every number in a table that counts one kind of outcome."""

    rows: np.ndarray
    numbers: np.ndarray
    ones: np.ndarray  # in the outcome's bits
    succeeded: np.ndarray
    qubits: int | None

    def by_row(self, rows: int, succeeded: np.ndarray) -> np.ndarray:
        counts = np.zeros((rows, 2), dtype=np.int64)
        np.add.at(counts, (self.rows, 1 - succeeded), self.numbers)
        return counts


def count_columns(table: CsvTable) -> list[str]:
    """List the table's columns that hold counts, or follow from them."""
    return [name for name in table.columns if name in COUNT_COLUMNS or _OUTCOME_COLUMN.fullmatch(name)]


def read_outcomes(pairs: Pairs, test: OverlapTest, qubits: int | None, flips: str | int) -> Outcomes:
    """Read a table's counts, in any of the forms that docs/importing.md lists.

    Args:
        pairs: The table and its pairs.
        test: The overlap test that gave the counts.
        qubits: How many it measured, if the user said so.
        flips: The setting for bit-flip tolerance.

    Raises:
        InputError: If there are no counts, or a row's are impossible.
    """
    table = pairs.table
    if successes := table.find(*SUCCESSES):
        shots = _counts(table, table.require(*SHOTS))
        return without_flips(table, _out_of(table, _counts(table, successes), shots), qubits, flips)

    by_flips = FLIPS in table and not table.find(*BITS)
    tallies = _flip_tallies(table, test, qubits) if by_flips else _bit_string_tallies(table, test, qubits)
    counts = tallies.by_row(len(table), tallies.succeeded)
    if tallies.succeeded.all() and table.find(*SHOTS):  # only the successes were written down
        counts = _out_of(table, counts[:, 0], _counts(table, table.require(*SHOTS)))
        return without_flips(table, counts, tallies.qubits, flips)
    _require_all_shots(pairs, counts.sum(axis=1), row_for_each_outcome=by_flips or bool(table.find(*BITS)))
    if not test.whole_register:
        return without_flips(table, counts, tallies.qubits, flips)
    # Unrelated states flip half of the bits, so the register is taken to be twice the most flips.
    width = tallies.qubits or min(2 * int(tallies.ones.max()), MOST_QUBITS)
    if tolerated := _tolerance(pairs, tallies, width, flips):
        return Outcomes(tallies.by_row(len(table), tallies.ones <= tolerated), width, tolerated)
    return Outcomes(counts, tallies.qubits)


def without_flips(table: CsvTable, counts: np.ndarray, qubits: int | None, flips: str | int) -> Outcomes:
    """Wrap counts to which bit-flip tolerance cannot be applied, and refuse a setting that forces it."""
    if flips not in ("auto", "off", 0):
        raise InputError(
            f"--flips needs an inversion test's bit strings, or its columns flips and count, and "
            f"{table.path} has neither. Leave the option out."
        )
    return Outcomes(counts, qubits)


def _tolerance(pairs: Pairs, tallies: _Tallies, width: int, setting: str | int) -> int:
    own = pairs.distinct[:, 0] == pairs.distinct[:, 1]
    chosen = np.union1d(np.flatnonzero(own), np.flatnonzero(~own)[:: len(own) // COMPARED_PAIRS + 1])
    pair = pairs.inverse[tallies.rows]
    kept = np.isin(pair, chosen)
    counts = np.zeros((len(chosen), width + 1), dtype=np.int64)
    np.add.at(counts, (np.searchsorted(chosen, pair[kept]), tallies.ones[kept]), tallies.numbers[kept])
    return tolerated_flips(counts, own[chosen], setting)


def _require_all_shots(pairs: Pairs, counted: np.ndarray, row_for_each_outcome: bool) -> None:
    """Check what the rows counted against their shots. A pair's outcomes may be spread over rows."""
    table, total = pairs.table, counted
    if row_for_each_outcome:
        total = np.bincount(pairs.inverse, counted)[pairs.inverse]
    _refuse(table, total == 0, "the pair has no counts")
    if column := table.find(*SHOTS):
        shots = _counts(table, column)
        explained = (total == shots) | (counted == shots)
        if row_for_each_outcome:  # a pair may have been measured several times
            explained |= (shots > 0) & (total % shots.clip(1) == 0)
        _refuse(table, ~explained, "the counts add up to {:.0f}, but there are {} shots", total, shots)


def _flip_tallies(table: CsvTable, test: OverlapTest, qubits: int | None) -> _Tallies:
    if not test.whole_register:
        raise InputError(
            f"{table.path} counts flipped bits, as only an inversion test does. Check --overlap."
        )
    ones, most = _counts(table, FLIPS), qubits or MOST_QUBITS
    _refuse(table, ones > most, f"{{}} flips are more than the {most:,} qubits", ones)
    if np.ptp(ones) == 0 and not (table.find(*SHOTS) and ones[0] == 0):
        raise InputError(f"{table.path} counts only shots with {ones[0]} flips. Add the other shots.")
    return _Tallies(np.arange(len(table)), _counts(table, table.require(*COUNTS)), ones, ones == 0, qubits)


def _bit_string_tallies(table: CsvTable, test: OverlapTest, qubits: int | None) -> _Tallies:
    rows, strings, numbers = _bit_string_counts(table)
    distinct, first, inverse = np.unique(strings, return_index=True, return_inverse=True)
    width = _width(table, distinct.tolist(), rows[first], test, qubits)
    digits = np.char.zfill(distinct.astype(bytes), width).astype(f"S{width}").view(np.uint8)
    bits = digits.reshape(-1, width)[:, ::-1] == ord("1")  # Qiskit writes bit 0 last
    succeeded = test.succeeds(bits)
    if len(distinct) == 1 and not (table.find(*SHOTS) and succeeded[0]):
        raise InputError(f"{table.path} counts only the outcome {distinct[0]}. Add the other outcomes.")
    return _Tallies(rows, numbers, bits.sum(axis=1)[inverse], succeeded[inverse], width)


def _counts(table: CsvTable, column: str, empty_is_zero: bool = False) -> np.ndarray:
    numbers = np.nan_to_num(table.numbers(column, allow_empty=empty_is_zero))
    impossible = (numbers < 0) | (numbers > MOST_SHOTS) | (numbers != np.rint(numbers))
    _refuse(table, impossible, f"{column} is {{:g}}, not a whole number from 0 to {MOST_SHOTS:,}", numbers)
    return numbers.astype(np.int64)


def _out_of(table: CsvTable, successes: np.ndarray, shots: np.ndarray) -> np.ndarray:
    _refuse(table, successes > shots, "{} successes in {} shots are impossible", successes, shots)
    _refuse(table, shots == 0, "the pair has no shots")
    return np.column_stack([successes, shots - successes])


def _refuse(table: CsvTable, bad: np.ndarray, fault: str, *columns: np.ndarray) -> None:
    if bad.any():
        row = int(bad.argmax())
        fault = fault.format(*(column[row] for column in columns))
        raise InputError(f"{table.where(row)}: {fault}. Correct the row or remove it.")


def _bit_string_counts(table: CsvTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List, for every count in the table: its row, its bit string and its number."""
    rows = np.arange(len(table))
    if bits := table.find(*BITS):
        strings = np.char.replace(table.text(bits).astype(str), " ", "")
        return rows, strings, _counts(table, table.require(*COUNTS))
    if columns := {name: match[1] for name in table.columns if (match := _OUTCOME_COLUMN.fullmatch(name))}:
        if len(columns) < 2 ** max(map(len, columns.values())) and not table.find(*SHOTS):
            log.warning(
                "Outcomes other than %.80s are taken never to have occurred.", ", ".join(columns.values())
            )
        numbers = np.concatenate([_counts(table, name, empty_is_zero=True) for name in columns])
        return np.tile(rows, len(columns)), np.repeat(list(columns.values()), len(table)), numbers
    if column := table.find(*COUNTS):
        cells = [_dictionary(table, row, cell) for row, cell in enumerate(table.text(column))]
        return (
            np.repeat(rows, [len(cell) for cell in cells]),
            np.array([key.replace(" ", "") for cell in cells for key in cell]),
            np.array([number for cell in cells for number in cell.values()]),
        )
    raise InputError(
        f"{table.path} has no counts; its columns are {', '.join(table.headers[:12])}. Give the columns "
        "shots and successes, bitstring and count, flips and count, or one for each bit string, such as 00."
    )


def _dictionary(table: CsvTable, row: int, cell: str) -> dict[str, int]:
    """Read Qiskit's `get_counts()`, written as JSON or as Python prints it."""
    try:
        counts = json.loads(cell.replace("'", '"'))
    except (ValueError, RecursionError):
        counts = None
    numbers = counts.values() if isinstance(counts, dict) and counts else [None]
    if not all(type(number) is int and 0 <= number <= MOST_SHOTS for number in numbers):
        raise InputError(
            f'{table.where(row)}: {cell[:60]!r} is not a dictionary of counts, such as {{"0": 95, "1": 5}}. '
            "If the column holds the successes, name it so."
        )
    return counts


def _width(
    table: CsvTable, strings: list[str], rows: np.ndarray, test: OverlapTest, qubits: int | None
) -> int:
    """Find the number of measured qubits. A spreadsheet may have dropped the strings' leading zeros."""
    width = qubits or min(max(map(len, strings)), MOST_QUBITS)
    for bits, row in zip(strings, rows, strict=True):
        if not bits or bits.strip("01") or len(bits) > width:
            wanted = f"{width:,} bits" if len(bits) > width else "bits"
            raise InputError(
                f"{table.where(row)}: {bits[:60]!r} is not a string of {wanted}. Write outcomes in 0 and 1."
            )
    # Only where all zeros are the success do leading zeros not matter.
    if not test.whole_register and not qubits and min(map(len, strings)) < width and test.can_measure(2):
        raise InputError(
            f"{table.path} has bit strings of different lengths, so their bits cannot be told apart. "
            "If leading zeros were dropped, give the full length with --qubits."
        )
    if not test.can_measure(width):
        raise InputError(
            f"{table.path} has outcomes of {width} bits, but the {test.title.lower()} test measures "
            f"{test.measures}. Check --overlap, or leave the other bits out."
        )
    return width
