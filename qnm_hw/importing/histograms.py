"""Read the counts or probabilities of each outcome, from a table's rows, columns or printed dictionaries."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable

MOST_SHOTS = 10**10  # of one row, so that no sum overflows
SHOTS = ("shots", "n_shots", "num_shots", "total")
BITS = ("bitstring", "bit_string", "bits", "outcome")
COUNTS = ("count", "counts")
PROBABILITIES = ("probability", "probabilities", "probs", "quasi_dist")
OUTCOME_COLUMN = re.compile(r"(?:n|counts?)?_?([01]+)")
NUMBERED = "0x"  # begins an outcome that is given as a number
# What Python prints around a value, as in np.int64(5), Counter({...}) and tensor(5, requires_grad=True).
_WRAPPER = re.compile(r"[A-Za-z][\w.]*\(|(?:, *\w+=[\w.]+)?\)")
_INTEGER_KEY = re.compile(r"(?<=[{,]) *(\d{1,300}) *:")


@dataclass(frozen=True, eq=False)
class Histograms:
    """Every count of one outcome in a table."""

    rows: np.ndarray
    keys: np.ndarray  # the outcomes, as `bit_string` takes them
    counts: np.ndarray
    rounded: bool  # from probabilities


def has_histograms(table: CsvTable) -> bool:
    """Whether the table tells outcomes apart, and does not just give one probability for each pair."""
    if table.find(*BITS, *COUNTS) or any(map(OUTCOME_COLUMN.fullmatch, table.columns)):
        return True
    column = table.find(*PROBABILITIES)
    return column is not None and bool(re.search(r"[{\[]", table.rows(slice(1)).text(column)[0]))


def read_histograms(table: CsvTable) -> Histograms:
    """Read them. Probabilities become counts out of the row's shots.

    Raises:
        InputError: A cell holds no count or probability.
    """
    rows, keys, values = _cells(table)
    are_whole = values == np.rint(values)
    # Values that are all 0 or 1 may be single shots, unless they are said to be probabilities.
    rounded = bool(values.max() <= 1 and not (are_whole.all() and table.find(*COUNTS)))
    impossible = ~((values >= 0) & (values <= MOST_SHOTS) & (are_whole | rounded))
    if impossible.any():
        cell = int(impossible.argmax())
        raise InputError(
            f"{table.where(rows[cell])}: {values[cell]:g} is neither a count nor a probability. "
            "Give the outcomes as they were measured, before any mitigation."
        )
    if rounded:
        values = values * shots_for_probabilities(table)[rows]
    return Histograms(rows, keys, np.rint(values).astype(np.int64), rounded)


def bit_string(key: str) -> str:
    """Write an outcome in bits. Qiskit puts spaces between registers, and has hexadecimal in raw results."""
    return f"{int(key, 16):b}" if re.fullmatch(r"0x[\da-fA-F]+", key) else key.replace(" ", "")


def whole_counts(table: CsvTable, column: str) -> np.ndarray:
    """Read a column of counts."""
    numbers = table.numbers(column)
    table.refuse(
        (numbers < 0) | (numbers > MOST_SHOTS) | (numbers != np.rint(numbers)),
        f"{column} is {{:g}}, not a whole number from 0 to {MOST_SHOTS:,}. Correct the row or remove it.",
        numbers,
    )
    return numbers.astype(np.int64)


def shots_for_probabilities(table: CsvTable) -> np.ndarray:
    """Read each row's shots, without which a probability has no error bar."""
    if column := table.find(*SHOTS):
        return whole_counts(table, column)
    raise InputError(
        f"{table.path} has no counts, but shares of them. Add a column 'shots', or give --shots."
    )


def _cells(table: CsvTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List, for every outcome in the table: its row, its key and its value."""
    rows = np.arange(len(table))
    if bits := table.find(*BITS):
        return rows, table.text(bits), table.numbers(table.require(*COUNTS, *PROBABILITIES))
    if columns := {name: match[1] for name in table.columns if (match := OUTCOME_COLUMN.fullmatch(name))}:
        if len(columns) < 2 ** max(map(len, columns.values())) and not table.find(*SHOTS):
            log.warning(
                "Outcomes other than %.80s are taken never to have occurred.", ", ".join(columns.values())
            )
        values = np.nan_to_num(np.concatenate([table.numbers(name, allow_empty=True) for name in columns]))
        keys = np.array(list(columns.values()), dtype=object)
        return np.tile(rows, len(columns)), keys.repeat(len(table)), values
    column = table.require(*COUNTS, *PROBABILITIES)
    cells = [_dictionary(table, row, cell) for row, cell in enumerate(table.text(column))]
    return (
        np.repeat(rows, [len(cell) for cell in cells]),
        np.array([key for cell in cells for key in cell], dtype=object),
        np.array([value for cell in cells for value in cell.values()], dtype=float),
    )


def _dictionary(table: CsvTable, row: int, cell: str) -> dict[str, float]:
    """Read a dictionary of outcomes, or PennyLane's array of them, as JSON or as Python prints it."""
    text = (_WRAPPER.sub("", cell) if "(" in cell else cell).replace("'", '"')
    found: Any
    try:
        if text.startswith("[") and text.endswith("]"):
            words = text[1:-1].replace(",", " ").split()
            width = (len(words) - 1).bit_length()
            found = {f"{k:0{width}b}": float(word) for k, word in enumerate(words)}
        else:
            found = json.loads(text if '"' in text else _INTEGER_KEY.sub(_quoted_hexadecimal, text))
    except (ValueError, RecursionError):
        found = None
    values: Any = found.values() if isinstance(found, dict) and found else [None]
    if not all(type(value) in (int, float) and abs(value) <= MOST_SHOTS for value in values):
        raise InputError(
            f'{table.where(row)}: {cell[:60]!r} is not a dictionary of counts, such as {{"0": 95, "1": 5}}. '
            "If the column holds the successes, name it so."
        )
    return found


def _quoted_hexadecimal(key: re.Match[str]) -> str:
    return f'"{int(key[1]):#x}":'
