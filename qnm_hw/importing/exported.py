"""Read back a CSV table that `qnm export` wrote. It says itself how and where its counts were measured."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.importing.outcomes import Outcomes, read_outcomes, without_flips
from qnm_hw.importing.pairs import Pairs
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.reading import CsvTable

EXPORT_COLUMNS = ("run", "backend", "simulated", "view", "raw", "raw_stderr")
IMPORTED = "imported"  # how the backend of every imported run begins


@dataclass(frozen=True, eq=False)
class Export:
    """The table of an exported run."""

    table: CsvTable

    @classmethod
    def of(cls, table: CsvTable) -> Export | None:
        """Recognise an export by its columns."""
        if not all(column in table for column in EXPORT_COLUMNS):
            return None
        if not all(column in table for column in ("successes", "overlap", "qubits", "flips_tolerated")):
            raise InputError(f"{table.path} is an export without its counts. Export the run again.")
        return cls(table)

    @property
    def overlap(self) -> str:
        return self._constant("overlap")

    @property
    def qubits(self) -> int | None:
        return int(self.table.integers("qubits")[0]) if self._constant("qubits") else None

    @property
    def backend(self) -> str:
        backend = self._constant("backend")
        return backend if backend.startswith(IMPORTED) else f"{IMPORTED} from {backend}"

    @property
    def simulated(self) -> bool | None:
        return {"true": True, "false": False}.get(self._constant("simulated").lower())

    def pairs(self) -> Pairs:
        """Read the rows that hold counts of their own."""
        self._constant("run")
        table = self.table
        numbered = Pairs.of(table, ("i", "j"))
        if "sample_i" not in table:
            return numbered
        columns = ("sample_i", "sample_j")
        pairs = Pairs.of(table, columns)
        if not self._constant("backend").startswith(IMPORTED):
            return pairs if len(pairs.names) == len(numbered.names) else numbered
        # An import stores each pair once. Its export repeats the pairs of landmarks, and lists a diagonal
        # that was taken as 1.
        entries = table.integers("view") * len(pairs.distinct) + pairs.inverse
        rows = np.sort(np.unique(entries, return_index=True)[1])
        measured = rows[table.numbers("shots")[rows] > 0]
        return Pairs.of(table.rows(measured if len(measured) else rows), columns)

    def outcomes(self, pairs: Pairs, test: OverlapTest, qubits: int | None, flips: str | int) -> Outcomes:
        """Read the counts of `pairs()`. A run on the backend `exact` has probabilities in their place."""
        table = pairs.table
        if table.numbers("shots").any():
            outcomes = read_outcomes(pairs, test, qubits, flips)
        else:
            share = (table.numbers("raw") - test.failure) / test.span
            outcomes = without_flips(table, np.column_stack([share, 1 - share]), qubits, flips)
        self._constant("flips_tolerated")
        return replace(outcomes, flips=int(table.integers("flips_tolerated")[0]))

    def _constant(self, column: str) -> str:
        cells = self.table.text(column)
        if (differs := cells != cells[0]).any():
            raise InputError(
                f"{self.table.where(int(differs.argmax()))}: {column} is not {cells[0][:60]!r} as above. "
                "Import each run's export by itself."
            )
        return str(cells[0])
