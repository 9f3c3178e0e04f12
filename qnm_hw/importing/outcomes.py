"""Read the outcomes in a table of overlap counts as successes and failures.

Each overlap test defines which outcomes are successes: those that equal pure states always give.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.importing.histograms import (
    BITS,
    COUNTS,
    NUMBERED,
    OUTCOME_COLUMN,
    PROBABILITIES,
    SHOTS,
    bit_string,
    has_histograms,
    read_histograms,
    shots_for_probabilities,
    whole_counts,
)
from qnm_hw.importing.pairs import Pairs
from qnm_hw.kernel.flips import COMPARED_PAIRS, tolerated_flips
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable

MOST_EXCESS = 0.25  # by which a probability may lie outside 0 to 1
ROUNDED_SUM = 0.01  # by which rounded probabilities may miss a sum of 1
MOST_QUBITS = 1_000  # a float still holds their number of outcomes
SUCCESSES = ("successes", "success", "n_successes", "num_successes")
OVERLAPS = ("overlap", "fidelity", "kernel")
FLIPS = "flips"
# These follow from a row's counts, so they may differ between rows that are added up.
DERIVED = ("failures", "frequency", "fraction", "share", "percent", "stderr")
COUNT_COLUMNS = (*SHOTS, *SUCCESSES, *OVERLAPS, *BITS, FLIPS, *COUNTS, *PROBABILITIES, *DERIVED)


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
    rounded: bool = False  # from probabilities

    def by_row(self, rows: int, succeeded: np.ndarray) -> np.ndarray:
        """Give each row's successes and failures."""
        return (
            np.bincount(2 * self.rows + ~succeeded, self.numbers, 2 * rows).reshape(rows, 2).astype(np.int64)
        )


def count_columns(table: CsvTable) -> list[str]:
    """List the table's columns that hold counts, or follow from them."""
    found = [name for name in table.columns if name in COUNT_COLUMNS or OUTCOME_COLUMN.fullmatch(name)]
    # An export's column `overlap` names the test.
    return [name for name in found if name not in OVERLAPS or np.isfinite(table.floats(name)).all()]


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
        shots = whole_counts(table, table.require(*SHOTS))
        return without_flips(table, _out_of(table, whole_counts(table, successes), shots), qubits, flips)

    if not has_histograms(table) and FLIPS not in table:
        return without_flips(table, _from_shares(table, test), qubits, flips)

    by_flips = FLIPS in table and not table.find(*BITS)
    tallies = _flip_tallies(table, test, qubits) if by_flips else _bit_string_tallies(table, test, qubits)
    counts = tallies.by_row(len(table), tallies.succeeded)
    if tallies.succeeded.all() and table.find(*SHOTS):  # only the successes were written down
        counts = _out_of(table, counts[:, 0], whole_counts(table, table.require(*SHOTS)))
        return without_flips(table, counts, tallies.qubits, flips)
    _require_all_shots(pairs, counts.sum(axis=1), by_flips or bool(table.find(*BITS)), tallies.rounded)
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


def _from_shares(table: CsvTable, test: OverlapTest) -> np.ndarray:
    """Count the successes behind a column of overlaps, or of the probabilities of success."""
    column = table.find(*OVERLAPS, *PROBABILITIES)
    if column is None:
        raise InputError(
            f"{table.path} has no counts; its columns are {', '.join(table.headers[:12])}. Give the columns "
            "shots and successes, shots and overlap, bitstring and count, flips and count, or one for each "
            "bit string, such as 00. --column NAME=HEADER reads another header as one of these."
        )
    values, shots = table.numbers(column), shots_for_probabilities(table)
    share = (values - test.failure) / test.span if column in OVERLAPS else values
    # Making a matrix positive semidefinite moves an entry past 0 or 1 by about its shot noise.
    outside = np.abs(share - share.clip(0, 1)) > np.minimum(3 / np.sqrt(shots.clip(1)), MOST_EXCESS)
    fault = f"{column} is {{:g}}, which the {test.title.lower()} test cannot give. Check it, and --overlap."
    table.refuse(outside, fault, values)
    successes = np.rint(share.clip(0, 1) * shots)
    if np.abs(successes / shots.clip(1) - share).max() > _last_digit(values):
        log.warning(
            "These values are not whole counts out of their shots, and are rounded to such. Check the shots: "
            "the error bars hold for raw overlaps only, not for mitigated, repaired or exact ones."
        )
    return _out_of(table, successes.astype(np.int64), shots)


def _last_digit(values: np.ndarray) -> float:
    """The place to which the values were rounded, or the precision of a float32."""
    return next((10.0**-k for k in range(6) if np.abs(values - values.round(k)).max() < 1e-7), 1e-6)


def _tolerance(pairs: Pairs, tallies: _Tallies, width: int, setting: str | int) -> int:
    """Choose how many flipped bits a success may have, from the self-overlaps and some other pairs."""
    own = pairs.distinct[:, 0] == pairs.distinct[:, 1]
    chosen = np.union1d(np.flatnonzero(own), np.flatnonzero(~own)[:: len(own) // COMPARED_PAIRS + 1])
    pair = pairs.inverse[tallies.rows]
    kept = np.isin(pair, chosen)
    counts = np.zeros((len(chosen), width + 1), dtype=np.int64)
    np.add.at(counts, (np.searchsorted(chosen, pair[kept]), tallies.ones[kept]), tallies.numbers[kept])
    return tolerated_flips(counts, own[chosen], setting)


def _require_all_shots(pairs: Pairs, counted: np.ndarray, row_for_each_outcome: bool, rounded: bool) -> None:
    """Check what the rows counted against their shots. A pair's outcomes may be spread over rows."""
    table, total = pairs.table, counted
    if row_for_each_outcome:
        total = np.bincount(pairs.inverse, counted)[pairs.inverse]
    _refuse(table, total == 0, "the pair has no counts")
    if column := table.find(*SHOTS):
        shots = whole_counts(table, column)
        explained = (np.abs(total - shots) <= rounded * (1 + ROUNDED_SUM * shots)) | (counted == shots)
        if row_for_each_outcome:  # a pair may have been measured several times
            explained |= (shots > 0) & (total % shots.clip(1) == 0)
        _refuse(table, ~explained, "the counts add up to {:.0f}, but there are {} shots", total, shots)


def _flip_tallies(table: CsvTable, test: OverlapTest, qubits: int | None) -> _Tallies:
    if not test.whole_register:
        raise InputError(
            f"{table.path} counts flipped bits, as only an inversion test does. Check --overlap."
        )
    ones, most = whole_counts(table, FLIPS), qubits or MOST_QUBITS
    _refuse(table, ones > most, f"{{}} flips are more than the {most:,} qubits", ones)
    if np.ptp(ones) == 0 and not (table.find(*SHOTS) and ones[0] == 0):
        raise InputError(f"{table.path} counts only shots with {ones[0]} flips. Add the other shots.")
    return _Tallies(
        np.arange(len(table)), whole_counts(table, table.require(*COUNTS)), ones, ones == 0, qubits
    )


def _bit_string_tallies(table: CsvTable, test: OverlapTest, qubits: int | None) -> _Tallies:
    import pandas as pd

    histograms = read_histograms(table)
    inverse, keys = pd.factorize(histograms.keys)
    first = np.unique(inverse, return_index=True)[1]
    # A number does not show how many bits were measured.
    numbered = any(key.startswith(NUMBERED) for key in keys)
    strings = [bit_string(key) for key in keys]
    width = _width(table, strings, histograms.rows[first], test, qubits, numbered)
    digits = np.array([bits.zfill(width) for bits in strings], dtype=f"S{width}").view(np.uint8)
    bits = digits.reshape(-1, width)[:, ::-1] == ord("1")  # Qiskit writes bit 0 last
    succeeded = test.succeeds(bits)
    if len(keys) == 1 and not (table.find(*SHOTS) and succeeded[0]):
        raise InputError(f"{table.path} counts only the outcome {strings[0]}. Add the other outcomes.")
    known = None if numbered and test.whole_register and not qubits else width
    ones = bits.sum(axis=1)[inverse]
    return _Tallies(histograms.rows, histograms.counts, ones, succeeded[inverse], known, histograms.rounded)


def _out_of(table: CsvTable, successes: np.ndarray, shots: np.ndarray) -> np.ndarray:
    _refuse(table, successes > shots, "{} successes in {} shots are impossible", successes, shots)
    _refuse(table, shots == 0, "the pair has no shots")
    return np.column_stack([successes, shots - successes])


def _refuse(table: CsvTable, bad: np.ndarray, fault: str, *columns: np.ndarray) -> None:
    table.refuse(bad, f"{fault}. Correct the row or remove it.", *columns)


def _width(
    table: CsvTable,
    strings: list[str],
    rows: np.ndarray,
    test: OverlapTest,
    qubits: int | None,
    numbered: bool,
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
    may_lack_zeros = numbered or min(map(len, strings)) < width
    if may_lack_zeros and not test.whole_register and not qubits and test.can_measure(2):
        raise InputError(
            f"{table.path} has outcomes without their leading zeros, so their bits cannot be told apart. "
            "Give the number of measured bits with --qubits."
        )
    if not test.can_measure(width):
        raise InputError(
            f"{table.path} has outcomes of {width} bits, but the {test.title.lower()} test measures "
            f"{test.measures}. Check --overlap, or leave the other bits out."
        )
    return width
