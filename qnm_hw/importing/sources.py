"""Turn whatever holds the counts into one table, and settle where they came from."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from qnm_hw.errors import InputError
from qnm_hw.importing.matrices import KernelMatrix, is_array
from qnm_hw.importing.outcomes import COUNT_COLUMNS, SHOTS, count_columns
from qnm_hw.importing.pairs import PAIR_COLUMNS, pair_columns
from qnm_hw.importing.runtime_jobs import (
    CIRCUIT_COLUMNS,
    JobResult,
    fetched_results,
    job_table,
    results_in_file,
)
from qnm_hw.reading import CsvTable, TableSource, file_of, name_of
from qnm_hw.reading.formats import ZIP, is_json
from qnm_hw.reading.sources import read_bytes, table_of
from qnm_hw.spec import Measure, validated
from qnm_hw.text import listed

# The names that Qiskit, Aer, PennyLane and this package give to what is no device.
_SIMULATOR = re.compile(
    r"^(fake|aer(_|$)|exact$|generic_backend|default\.|lightning\.)|simulator|statevector", re.I
)
_MOCK = "mock_"


@dataclass(frozen=True, eq=False)
class CountsTable:
    """A table of counts, and what its source says about them."""

    table: CsvTable
    source: Path
    backend: str | None = None
    simulated: bool = False
    ignore: Sequence[str] = ()  # the columns in which rows of one pair may differ

    def origin(self, device: str | None, simulated: bool) -> tuple[str | None, bool | None]:
        """Join what the source and the user say into the device's name and whether it was simulated."""
        if device and self.backend and device != self.backend:
            raise InputError(f"{self.source} comes from {self.backend}, not {device}. Leave out --device.")
        device = device or self.backend
        if device and device.startswith(_MOCK):
            raise InputError(
                f"{device} returns random bits, not measurements. Import a job of the real device."
            )
        if simulated or self.simulated or _SIMULATOR.search(device or ""):
            return device, True
        return device, False if device else None


@dataclass(frozen=True, eq=False)
class CountsSource:
    """Where counts are, and how they are laid out. `import_counts` describes each field."""

    counts: Any
    columns: Mapping[str, str] | None = None
    shots: int | None = None
    test: Any = None
    pairs: TableSource | None = None
    order: str | None = None
    register: str | None = None
    jobs: Sequence[str] = ()
    login: Mapping[str, str | None] = field(default_factory=dict)

    def read(self) -> CountsTable:
        """Read a table, a matrix or Runtime results.

        Raises:
            InputError: It cannot be read, or an option does not belong to its form.
        """
        if (self.counts is None) == (not self.jobs):
            raise InputError("Give either a file of counts, or a Runtime job's id with --job.")
        if self.jobs:
            results = fetched_results(self.jobs, validated(Measure, dict(self.login)))
            return self._of_jobs(results, Path(f"job {self.jobs[0]}"))
        data, path = _loaded(self.counts)
        if isinstance(data, bytes) and (data.startswith(ZIP) or is_json(data)):
            return self._of_jobs(results_in_file(path, data), path)
        self._refuse_options(path, "no Runtime result", "pairs", "order", "register")
        if is_array(data):
            return self._of_matrix(KernelMatrix.read(data, path))
        table = table_of(data, path, [*chain(*PAIR_COLUMNS), *COUNT_COLUMNS], self.columns, matrix=True)
        if _is_matrix(table):
            return self._of_matrix(KernelMatrix.of_table(table))
        self._refuse_options(path, "a table of pairs, which lists its test samples too", "test")
        if table.find(*SHOTS):
            self._refuse_options(path, "a table with its own shots", "shots")
        elif self.shots:
            table = table.assigned(shots=self.shots)
        return CountsTable(table, path, simulated=_says_simulated(table))

    def _of_jobs(self, results: list[JobResult], source: Path) -> CountsTable:
        self._refuse_options(source, "a Runtime result", "shots", "test")
        table = job_table(results, source, self.pairs, self.order, self.register, self.columns)
        if len(results) > 1:
            results = [result for result in results if result.id in set(table.distinct("job")[1])]
        if len(backends := {result.backend for result in results}) > 1:
            raise InputError(
                f"The jobs ran on {listed(sorted(map(str, backends)))}. Import each device's apart."
            )
        simulated = any(result.is_simulated for result in results)
        return CountsTable(table, source, backends.pop(), simulated, CIRCUIT_COLUMNS)

    def _of_matrix(self, matrix: KernelMatrix) -> CountsTable:
        if not self.shots:
            raise InputError(
                f"{matrix.path} has no columns i and j, so is read as a matrix. "
                "Give the shots behind each overlap with --shots."
            )
        test = None if self.test is None else KernelMatrix.read(*_loaded(self.test))
        return CountsTable(matrix.table(self.shots, test), matrix.path)

    def _refuse_options(self, source: Path, form: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"{source} is {form}. Leave out --{option}.")


def _loaded(source: Any) -> tuple[Any, Path]:
    """A file's bytes, or data in memory as it is, and what messages call it."""
    if path := file_of(source):
        return read_bytes(path), path
    return source, Path("matrix") if is_array(source) else name_of(source)


def _is_matrix(table: CsvTable) -> bool:
    """Tell a matrix from a table of pairs. Its samples may be called a and b, as a pair's columns may."""
    pair = pair_columns(table)
    has_pairs = pair and (pair != ("a", "b") or count_columns(table))
    return not (has_pairs or table.find(*COUNT_COLUMNS))


def _says_simulated(table: CsvTable) -> bool:
    if "simulated" in table and table.flags("simulated").any():
        return True
    column = table.find("backend", "device")
    return bool(column) and any(map(_SIMULATOR.search, table.distinct(str(column))[1]))
