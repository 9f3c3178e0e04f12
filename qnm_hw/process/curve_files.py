"""Files of curves: counts, Bloch vectors or distances at several times, for one series or many."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.process.series import BASES, PREPARATIONS, Readings, Series, shot_noise
from qnm_hw.reading import CsvTable, read_table

SEQUENCES = ("ramsey", "echo")
KET_MARKS = "|>⟩"  # a state may be written as |+>
# Noise and readout correction carry a value a little past 1, but not this far.
_LARGEST_VALUE = 1.5
# Repeats that lie this many standard errors from their mean are not of one curve.
_REPEAT_DISAGREEMENT = 6.0
_UNSTATED_ERROR = 0.1  # by which repeats are judged if the file gives no errors: that of 100 shots
_TIME_HEADER = re.compile(r"time(?:[\s_\-/(\[]+(?:in[\s_])?([^)\]]*)[)\]]?)?", re.IGNORECASE)
_VALUE_COLUMNS = ("prepared", "basis", "shots", "ones", "x", "y", "z", "distance", "stderr")
_FORMS = "prepared, basis, shots and ones; or x and y; or distance"


class _Cells(NamedTuple):
    """One entry for each measured number of a file."""

    row: np.ndarray
    slot: np.ndarray  # 3 times the index of the preparation, plus that of the basis
    value: np.ndarray
    shots: np.ndarray | None = None
    stderr: np.ndarray | None = None


def read_series(path: str | Path, *, time_optional: bool = False) -> list[Series]:
    """Read a file of curves. Rows may come in any order, and repeats of a measurement are pooled.

    Args:
        path: A CSV table in one of the forms that docs/process.md lists.
        time_optional: Accept a file with no time column. Each series then has the one time NaN, and
            Bloch vectors with no `series` column are one series each, named by their line.

    Returns:
        The series in the order of their first rows. Without a `series` column there is one, named
        after the file.

    Raises:
        InputError: For a missing column, or a bad row, which is named by its line.
    """
    table = read_table(path, ("series", "time", "time_us", *_VALUE_COLUMNS))
    time_column, unit = _time_column(table)
    timeless = time_column not in table
    if timeless and not time_optional:
        raise InputError(
            f"{table.path} has no column 'time'. Give the column of waiting times that name, "
            "or one with a unit, such as 'time_us'."
        )
    times = np.full(len(table), np.nan) if timeless else table.numbers(time_column)
    _refuse(table, times < 0, "the time is negative. Count time from the preparation.")
    names, members = _series_of_rows(table, row_by_row=timeless and "ones" not in table)
    is_distance = "ones" not in table and "x" not in table and "distance" in table
    cells = _distances(table) if is_distance else _components(table)
    sequences = _choices(table, "sequence", SEQUENCES) if "sequence" in table else 0
    parts = 2 * members + sequences  # each series has a part without an echo, and may have one with it

    # A point is one time of one part.
    distinct_times, time_of_row = np.unique(times, return_inverse=True)
    points, point_of_row = np.unique(parts * len(distinct_times) + time_of_row, return_inverse=True)
    edges = np.searchsorted(points, np.arange(2 * len(names) + 1) * len(distinct_times))
    if (sizes := np.diff(edges)).max() > limits.CURVE_TIMES:
        raise InputError(
            f"{table.path}: {names[sizes.argmax() // 2]!r} has {sizes.max():,} times; the limit is "
            f"{limits.CURVE_TIMES:,}. Average neighbouring times, or name each curve in a column 'series'."
        )
    values, stderr = _pooled(table, cells, point_of_row, len(points))
    simulated = np.bincount(members, _marked(table, "simulated")) > 0
    shuffled = np.bincount(members, ~_marked(table, "shuffled")) == 0

    def series_of(part: int) -> Series:
        own, member = slice(edges[part], edges[part + 1]), part // 2
        own_times = distinct_times[points[own] % len(distinct_times)]
        series = Series(
            names[member], own_times, unit, simulated=bool(simulated[member]), shuffled=bool(shuffled[member])
        )
        if is_distance:
            return replace(series, distance=Readings(values[own, 0, 0], stderr[own, 0, 0]))
        bloch = {
            prepared: Readings(values[own, k], stderr[own, k])
            for k, prepared in enumerate(PREPARATIONS)
            if np.isfinite(values[own, k]).any()
        }
        return replace(series, bloch=bloch)

    return [
        replace(series_of(part), echo=series_of(part + 1) if sizes[part + 1] else None)
        for part in range(0, len(sizes), 2)
    ]


def _time_column(table: CsvTable) -> tuple[str, str]:
    found = [match for header in table.headers if (match := _TIME_HEADER.fullmatch(header.strip()))]
    if "time" in table or not found:
        return "time", ""
    if len(found) > 1:
        raise InputError(f"{table.path}: {found[0][0]!r} and {found[1][0]!r} both give a time. Keep one.")
    return found[0][0], found[0][1] or ""


def _series_of_rows(table: CsvTable, row_by_row: bool) -> tuple[list[str], np.ndarray]:
    import pandas as pd

    column = table.find("series", "qubit")
    if column is None and row_by_row:
        return [f"line {line}" for line in table.lines], np.arange(len(table))
    if column is None:
        return [table.path.stem], np.zeros(len(table), dtype=int)
    # An accent can be typed in two ways that look the same.
    labels = np.array([normalize("NFC", label) for label in table.text(column)], dtype=object)
    _refuse(table, labels == "", f"the {column} is missing. Name it on every row.")
    members, names = pd.factorize(labels)
    if column == "series" and "qubit" in table:
        with_qubits = pd.factorize(labels + " " + table.text("qubit"))
        if len(with_qubits[1]) > len(names):  # two qubits never make one curve
            members, names = with_qubits
    if len(names) > limits.CURVES:
        raise InputError(
            f"{table.path} has {len(names):,} series; the limit is {limits.CURVES:,}. Split the file."
        )
    return list(names), members


def _marked(table: CsvTable, column: str) -> np.ndarray:
    """Which rows say "true" in an optional column."""
    if column not in table:
        return np.zeros(len(table), dtype=bool)
    return np.array([cell.casefold() in ("true", "1") for cell in table.text(column)])


def _distances(table: CsvTable) -> _Cells:
    rows = np.arange(len(table))
    return _Cells(rows, np.zeros_like(rows), _bounded(table, "distance"), stderr=_stderr(table))


def _components(table: CsvTable) -> _Cells:
    rows = np.arange(len(table))
    prepared = _choices(table, "prepared", PREPARATIONS) if "prepared" in table else np.zeros_like(rows)
    if "ones" in table or ("basis" in table and "x" not in table):
        slots = 3 * prepared + _choices(table, "basis", BASES)
        shots, ones = _shots(table), table.integers("ones")
        _refuse(table, (ones < 0) | (ones > shots), "ones must lie between 0 and shots. Correct the row.")
        return _Cells(rows, slots, 1 - 2 * ones / shots, shots)

    if "x" not in table and "y" not in table:
        raise InputError(f"{table.path} has no measured values. It needs the columns {_FORMS}.")
    if "x" not in table or "y" not in table:
        raise InputError(
            f"{table.path} has only one of the columns x and y. One quadrature cannot tell precession "
            "from a revival. Measure both."
        )
    z = _bounded(table, "z", allow_empty=True) if "z" in table else np.full(len(table), np.nan)
    vectors = np.column_stack([_bounded(table, "x"), _bounded(table, "y"), z])
    row, basis = np.nonzero(np.isfinite(vectors))
    cells = _Cells(row, 3 * prepared[row] + basis, vectors[row, basis])
    if (stderr := _stderr(table)) is not None:
        return cells._replace(stderr=stderr[row])
    return cells._replace(shots=_shots(table)[row]) if "shots" in table else cells


def _pooled(table: CsvTable, cells: _Cells, point_of_row: np.ndarray, points: int) -> Readings:
    """The mean of each measurement's repeats, shaped (points, preparations, bases)."""
    shape = (points, len(PREPARATIONS), len(BASES))
    places, group = np.unique(point_of_row[cells.row] * shape[1] * shape[2] + cells.slot, return_inverse=True)
    weights = np.ones(len(group)) if cells.shots is None else cells.shots
    total = np.bincount(group, weights)
    mean = np.bincount(group, weights * cells.value) / total
    if cells.shots is not None:
        error, own_error = shot_noise(mean, total), shot_noise(mean[group], cells.shots)
    elif cells.stderr is not None:
        error, own_error = np.sqrt(np.bincount(group, cells.stderr**2)) / total, cells.stderr
    else:
        error, own_error = np.full(len(mean), np.nan), np.full(len(group), _UNSTATED_ERROR)

    # Pooling two qubits, or two jobs with different detunings, would make a beat that neither has.
    strays = (own_error > 0) & (np.abs(cells.value - mean[group]) > _REPEAT_DISAGREEMENT * own_error + 0.02)
    _refuse(
        table,
        np.isin(np.arange(len(table)), cells.row[strays]),
        "another row gives a very different value for the same measurement. "
        "Name each qubit or job in a column 'series'.",
    )
    pooled = Readings(np.full(shape, np.nan), np.full(shape, np.nan))
    pooled.values.flat[places], pooled.stderr.flat[places] = mean, error
    return pooled


def _choices(table: CsvTable, column: str, allowed: tuple[str, ...]) -> np.ndarray:
    """The index in `allowed` of each row's entry."""
    import pandas as pd

    codes, entries = pd.factorize(table.text(column))
    places = {word.casefold(): k for k, word in enumerate(allowed)}
    spelled = [entry.strip(KET_MARKS).replace("−", "-").casefold() for entry in entries]
    found = np.array([places.get(word, -1) for word in spelled])
    unknown = found[codes] < 0
    entry = entries[codes[unknown.argmax()]]
    _refuse(table, unknown, f"{column} is {entry[:40]!r}. Use one of: {', '.join(allowed)}.")
    return found[codes]


def _bounded(table: CsvTable, column: str, allow_empty: bool = False) -> np.ndarray:
    values = table.numbers(column, allow_empty=allow_empty)
    outside = np.abs(values) > _LARGEST_VALUE
    fault = f"{column} is {values[outside.argmax()]:g}, and its size cannot be far above 1."
    _refuse(table, outside, f"{fault} Correct the row, or scale the column to a full signal of 1.")
    return values


def _shots(table: CsvTable) -> np.ndarray:
    shots = table.integers("shots")
    _refuse(table, shots < 1, "shots must be at least 1. Correct or remove the row.")
    return shots


def _stderr(table: CsvTable) -> np.ndarray | None:
    if "stderr" not in table or not np.isfinite(table.numbers("stderr", allow_empty=True)).any():
        return None
    stderr = _bounded(table, "stderr")
    _refuse(table, stderr < 0, "stderr is negative. Correct the row.")
    return stderr


def _refuse(table: CsvTable, bad_rows: np.ndarray, fault: str) -> None:
    if bad_rows.any():
        raise InputError(f"{table.where(int(bad_rows.argmax()))}: {fault}")
