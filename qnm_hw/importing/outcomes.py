"""Read the outcomes in a table of overlap counts as successes and failures.

A shot is a success when it speaks for equal states: all zeros in the inversion test, an ancilla
that reads 0, or an even number of singlets in the Bell basis.
"""

import json
import re
from dataclasses import dataclass

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.progress import log
from qnm_hw.reading import Table

MOST_SHOTS = 10**10  # of one row, so that no sum overflows
SHOTS = ("shots", "n_shots", "num_shots", "total")
SUCCESSES = ("successes", "success", "n_successes", "num_successes")
BITS = ("bitstring", "bit_string", "bits", "outcome")
COUNTS = ("count", "counts")
_OUTCOME_COLUMN = re.compile(r"(?:n|counts?)?_?([01]+)")


@dataclass(frozen=True, eq=False)
class Outcomes:
    counts: np.ndarray  # (rows of the table, 2): successes and failures
    qubits: int | None  # measured in each shot, where that is known


def read_outcomes(table: Table, pairs: np.ndarray, test: str, qubits: int | None) -> Outcomes:
    """`pairs` numbers each row's pair of samples."""
    shots = _counts(table, name) if (name := table.find(*SHOTS)) else None
    if successes := table.find(*SUCCESSES):
        table.require(*SHOTS)
        assert shots is not None
        return Outcomes(_out_of(table, _counts(table, successes), shots), qubits)

    rows, strings, numbers = _bit_string_counts(table)
    distinct, first, inverse = np.unique(strings, return_index=True, return_inverse=True)
    width = _width(table, distinct.tolist(), rows[first], test, qubits)
    succeeded = np.array([_is_success(bits.zfill(width), test) for bits in distinct.tolist()])
    counts = np.zeros((len(table), 2), dtype=np.int64)
    np.add.at(counts, (rows, 1 - succeeded[inverse]), numbers)
    if shots is not None and succeeded.all():  # only the successes were written down
        return Outcomes(_out_of(table, counts[:, 0], shots), width)
    if len(distinct) == 1:
        raise InputError(f"{table.path} counts only the outcome {distinct[0]}. Add the other outcomes.")
    # With one row for each outcome, a pair's counts add up over rows, and over repeats of the pair.
    by_outcome = table.find(*BITS) is not None
    total = np.bincount(pairs, counts.sum(axis=1))[pairs] if by_outcome else counts.sum(axis=1)
    _refuse(table, total == 0, "the pair has no counts")
    if shots is not None:
        explained = (total == shots) | (shots == counts.sum(axis=1))
        if by_outcome:
            explained |= (shots > 0) & (total % shots.clip(1) == 0)
        _refuse(table, ~explained, "the counts add up to {:.0f}, but there are {} shots", total, shots)
    return Outcomes(counts, width)


def _counts(table: Table, column: str, empty_is_zero: bool = False) -> np.ndarray:
    numbers = np.nan_to_num(table.numbers(column, allow_empty=empty_is_zero))
    impossible = (numbers < 0) | (numbers > MOST_SHOTS) | (numbers != np.rint(numbers))
    _refuse(table, impossible, f"{column} is {{:g}}, not a whole number from 0 to {MOST_SHOTS:,}", numbers)
    return numbers.astype(np.int64)


def _out_of(table: Table, successes: np.ndarray, shots: np.ndarray) -> np.ndarray:
    _refuse(table, successes > shots, "{} successes in {} shots are impossible", successes, shots)
    _refuse(table, shots == 0, "the pair has no shots")
    return np.column_stack([successes, shots - successes])


def _refuse(table: Table, bad: np.ndarray, fault: str, *columns: np.ndarray) -> None:
    if bad.any():
        row = int(bad.argmax())
        fault = fault.format(*(column[row] for column in columns))
        raise InputError(f"{table.where(row)}: {fault}. Correct the row or remove it.")


def _bit_string_counts(table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every count in the table: its row, its bit string and its number."""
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
        "shots and successes, or bitstring and count, or one column for each bit string, such as 00 or n00."
    )


def _dictionary(table: Table, row: int, cell: str) -> dict[str, int]:
    """Qiskit's `get_counts()`, written as JSON or as Python prints it."""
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


def _width(table: Table, strings: list[str], rows: np.ndarray, test: str, qubits: int | None) -> int:
    """The number of measured qubits. A spreadsheet may have dropped the strings' leading zeros."""
    width = qubits or max(map(len, strings))
    for bits, row in zip(strings, rows, strict=True):
        if not bits or bits.strip("01") or len(bits) > width:
            raise InputError(
                f"{table.where(row)}: {bits[:60]!r} is not a string of{f' {qubits}' * bool(qubits)} bits. "
                "Write outcomes in 0 and 1."
            )
    if test == "bell" and not qubits and min(map(len, strings)) < width:
        raise InputError(
            f"{table.path} has bit strings of different lengths, so their halves cannot be told apart. "
            "If leading zeros were dropped, give the full length with --qubits."
        )
    if (test == "bell" and width % 2) or (test in ("swap", "ancilla") and width > 1):
        expected = "an even number of qubits" if test == "bell" else "one qubit"
        raise InputError(
            f"{table.path} has outcomes of {width} bits, but the {test} test measures {expected}. "
            "Check --overlap, or leave the other bits out."
        )
    return width


def _is_success(bits: str, test: str) -> bool:
    if test != "bell":
        return "1" not in bits
    half = len(bits) // 2
    return (int(bits[:half], 2) & int(bits[half:], 2)).bit_count() % 2 == 0
