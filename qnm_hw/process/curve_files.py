"""Files of curves: counts, Bloch vectors or distances at several times, for one series or many."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.process.curve_columns import choices, curve_table, time_column
from qnm_hw.process.series import BASES, PREPARATIONS, Readings, Series, shot_noise
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable, TableSource

# Noise and readout correction carry a value a little past 1, but not this far.
_LARGEST_VALUE = 1.5
# Repeats that lie this many standard errors from their mean are not of one curve.
_REPEAT_DISAGREEMENT = 6.0
_UNSTATED_ERROR = 0.1  # by which repeats are judged if the file gives no errors: that of 100 shots
_FORMS = "prepared, basis, shots and ones; or x and y; or p1; or distance. --column NAME=HEADER renames one"


class _Cells(NamedTuple):
    """One entry for each measured number of a file."""

    row: np.ndarray
    slot: np.ndarray  # 3 times the index of the preparation, plus that of the basis
    value: np.ndarray
    shots: np.ndarray | None = None
    stderr: np.ndarray | None = None


def read_series(
    source: TableSource, *, columns: Mapping[str, str] | None = None, time_optional: bool = False
) -> list[Series]:
    """Read a file of curves. Rows may come in any order, and repeats of a measurement are pooled.

    Args:
        source: A file or a data frame in one of the forms that docs/importing.md lists.
        columns: For some of those forms' columns, the header that stands in its place.
        time_optional: Accept a file with no time column. Each series then has the one time NaN, and
            Bloch vectors with no `series` column are one series each, named by their line.

    Returns:
        The series in the order of their first rows. Without a `series` column there is one, named
        after the file.

    Raises:
        InputError: For a missing column, or a bad row, which is named by its line.
    """
    table = curve_table(source, columns)
    time, unit = time_column(table)
    timeless = time not in table
    if timeless and not time_optional:
        raise InputError(
            f"{table.path} has no column 'time'. Give the column of waiting times that name, "
            "or one with a unit, such as 'time_us', or point to it with --column time=HEADER."
        )
    times = np.full(len(table), np.nan) if timeless else table.numbers(time)
    table.refuse(times < 0, "the time is negative. Count time from the preparation.")
    names, members = _series_of_rows(table, row_by_row=timeless and "ones" not in table)
    is_distance = "ones" not in table and "x" not in table and "distance" in table
    cells = _distances(table) if is_distance else _components(table)
    sequences, sequence_of_row = _sequences(table, names)
    # A part is one sequence of one series. Every series has the first, even if no row holds it.
    keys = np.r_[np.arange(len(names)) * len(sequences), members * len(sequences) + sequence_of_row]
    keys, parts = np.unique(keys, return_inverse=True)
    parts, (member_of_part, sequence_of_part) = parts[len(names) :], np.divmod(keys, len(sequences))

    # A point is one time of one part.
    distinct_times, time_of_row = np.unique(times, return_inverse=True)
    points, point_of_row = np.unique(parts * len(distinct_times) + time_of_row, return_inverse=True)
    edges = np.searchsorted(points, np.arange(len(keys) + 1) * len(distinct_times))
    if (sizes := np.diff(edges)).max() > limits.CURVE_TIMES:
        raise InputError(
            f"{table.path}: {names[member_of_part[sizes.argmax()]]!r} has {sizes.max():,} times; "
            f"the limit is {limits.CURVE_TIMES:,}. "
            "Average neighbouring times, or name each curve in a column 'series'."
        )
    values, stderr = _pooled(table, cells, point_of_row, len(points))
    simulated = np.bincount(members, _marked(table, "simulated")) > 0
    shuffled = np.bincount(members, ~_marked(table, "shuffled")) == 0
    waiting = choices(table, "neighbours", ("0", "+")) if "neighbours" in table else np.zeros(len(table))
    beside_plus = np.bincount(members, waiting) > 0

    def series_of(part: int) -> Series:
        own, member = slice(edges[part], edges[part + 1]), member_of_part[part]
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

    found: list[dict[str, Series]] = [{} for _ in names]
    for part, (member, sequence) in enumerate(zip(member_of_part, sequence_of_part, strict=True)):
        found[member][sequences[sequence]] = series_of(part)
    return [joined(own, "+" if plus else "0") for own, plus in zip(found, beside_plus, strict=True)]


def joined(sequences: dict[str, Series], neighbours: str) -> Series:
    """Make one series of a qubit's "ramsey" part, its "echo", and a "zz NAME" for each flipped neighbour."""
    zz = {name.removeprefix("zz "): part for name, part in sequences.items() if name.startswith("zz ")}
    return replace(sequences["ramsey"], echo=sequences.get("echo"), zz=zz, neighbours=neighbours)


def _sequences(table: CsvTable, names: list[str]) -> tuple[list[str], np.ndarray]:
    """The sequences as `joined` takes them, beginning with "ramsey", and the index of each row's."""
    if "sequence" not in table:
        return ["ramsey"], np.zeros(len(table), dtype=int)
    rows, entries = table.distinct("sequence")
    words = [entry.strip().partition(" ") for entry in entries]
    spelt = [f"{word.casefold()} {name.strip()}".strip() for word, _, name in words]
    allowed = {"ramsey", "echo", *(f"zz {name}" for name in names)}
    fault = "sequence is {!r:.42}. Use ramsey, echo, or zz and the name of another series."
    table.refuse(np.array([each not in allowed for each in spelt])[rows], fault, entries[rows])
    places = {each: place for place, each in enumerate(dict.fromkeys(["ramsey", *spelt]))}
    return list(places), np.array([places[each] for each in spelt])[rows]


def _series_of_rows(table: CsvTable, row_by_row: bool) -> tuple[list[str], np.ndarray]:
    import pandas as pd  # slow to import, and only reading a file needs it

    column = table.find("series", "qubit")
    if column is None and row_by_row:
        return [f"{table.unit} {line}" for line in table.lines], np.arange(len(table))
    if column is None:
        return [table.path.stem], np.zeros(len(table), dtype=int)
    # An accent can be typed in two ways that look the same.
    labels = np.array([normalize("NFC", label) for label in table.text(column)], dtype=object)
    table.refuse(labels == "", f"the {column} is missing. Name it on every row.")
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
    return table.flags(column) if column in table else np.zeros(len(table), dtype=bool)


def _distances(table: CsvTable) -> _Cells:
    rows = np.arange(len(table))
    return _Cells(rows, np.zeros_like(rows), _bounded(table, "distance"), stderr=_stderr(table))


def _components(table: CsvTable) -> _Cells:
    rows = np.arange(len(table))
    prepared = choices(table, "prepared", PREPARATIONS) if "prepared" in table else np.zeros_like(rows)
    if not table.find("ones", "x", "y") and table.find("p1", "z"):
        return _populations(table, prepared)
    if "ones" in table or ("basis" in table and "x" not in table):
        slots = 3 * prepared + choices(table, "basis", BASES)
        shots, ones = _shots(table), table.integers("ones")
        table.refuse((ones < 0) | (ones > shots), "ones must lie between 0 and shots. Correct the row.")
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
    return _with_errors(table, _Cells(row, 3 * prepared[row] + basis, vectors[row, basis]))


def _populations(table: CsvTable, prepared: np.ndarray) -> _Cells:
    """Read p1, the share of ones in a row's basis, or else z. By default both are of a decay from 1."""
    scale = 2 if "p1" in table else 1
    values = 1 - 2 * table.numbers("p1") if "p1" in table else _bounded(table, "z")
    table.refuse(np.abs(values) > _LARGEST_VALUE, "p1 lies far outside 0 to 1. Give it as a probability.")
    bases = choices(table, "basis", BASES) if "p1" in table and "basis" in table else BASES.index("Z")
    if "prepared" not in table and np.all(bases == BASES.index("Z")):
        time, _ = time_column(table)
        if time in table and values[table.numbers(time).argmin()] > 0:
            raise InputError(
                f"{table.path} has populations alone, and they do not start near the excited state. Add a "
                "column 'prepared'. For a Ramsey curve, measure both quadratures and name them in 'basis'."
            )
        log.warning("%s is read as the decay after preparing 1. A Ramsey curve needs X and Y.", table.path)
        prepared = np.full(len(table), PREPARATIONS.index("1"))
    return _with_errors(table, _Cells(np.arange(len(table)), 3 * prepared + bases, values), scale)


def _with_errors(table: CsvTable, cells: _Cells, scale: float = 1) -> _Cells:
    if (stderr := _stderr(table)) is not None:
        return cells._replace(stderr=scale * stderr[cells.row])
    return cells._replace(shots=_shots(table)[cells.row]) if "shots" in table else cells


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
    table.refuse(
        np.isin(np.arange(len(table)), cells.row[strays]),
        "another row gives a very different value for the same measurement. "
        "Name each qubit or job in a column 'series'.",
    )
    pooled = Readings(np.full(shape, np.nan), np.full(shape, np.nan))
    pooled.values.flat[places], pooled.stderr.flat[places] = mean, error
    return pooled


def _bounded(table: CsvTable, column: str, allow_empty: bool = False) -> np.ndarray:
    values = table.numbers(column, allow_empty=allow_empty)
    outside = np.abs(values) > _LARGEST_VALUE
    fault = f"{column} is {values[outside.argmax()]:g}, and its size cannot be far above 1."
    table.refuse(outside, f"{fault} Correct the row, or scale the column to a full signal of 1.")
    return values


def _shots(table: CsvTable) -> np.ndarray:
    shots = table.integers("shots")
    table.refuse(shots < 1, "shots must be at least 1. Correct or remove the row.")
    return shots


def _stderr(table: CsvTable) -> np.ndarray | None:
    if "stderr" not in table or not np.isfinite(table.numbers("stderr", allow_empty=True)).any():
        return None
    stderr = _bounded(table, "stderr")
    table.refuse(stderr < 0, "stderr is negative. Correct the row.")
    return stderr
