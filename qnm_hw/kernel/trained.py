"""The overlaps of any states with a fixed set of training states, as a fitted model needs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from qnm_hw.hashing import RowIndex, positions
from qnm_hw.kernel.fitted import Fitted, dense_block
from qnm_hw.kernel.gram import Overlaps
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.memory import KernelMemory
from qnm_hw.kernel.pairs import Design
from qnm_hw.kernel.projected import AnyOverlaps

QUERIES_AT_ONCE = 1_000  # the denoiser holds square matrices of the training and the new states


class PinnedKernel(Protocol):
    """A clone of a `QuantumKernel` that keeps its backend, so a model never mixes simulation and device."""

    db: str | Path
    mitigation: str

    @property
    def simulated(self) -> bool: ...

    def measured(self) -> MeasuredKernel: ...

    def rows_of(self, measured: MeasuredKernel, X: Any, columns: Sequence[str] | None) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class _ExactOverlaps(Overlaps):
    """Noiseless overlaps with the training states. There is nothing to fit."""

    values: np.ndarray

    def fit(self, train: np.ndarray, name: str | None = None) -> Fitted:
        return Fitted(dense_block(self.values))


@dataclass(eq=False)
class TrainingKernel:
    """A kernel with its training states. Pickled, it carries their entries and the circuits that gave them.

    So a model predicts alike with any database, and measures only new states.
    """

    kernel: PinnedKernel
    memory: KernelMemory
    design: Design  # its samples are the distinct training rows
    places: np.ndarray  # of each training row among them
    columns: Sequence[str] | None  # the names that the training table's columns had

    def overlaps(self, denoise: bool) -> AnyOverlaps:
        """Give the overlaps among the distinct training rows, measuring what is missing."""
        measured = self.kernel.measured()
        overlaps = self._overlaps(measured, self.design, denoise)
        self.memory = self.memory.for_model(measured, self.design)
        return overlaps

    def rows_of(self, X: np.ndarray) -> np.ndarray:
        """Turn features, in the training table's order of columns, into rows of the circuit's values."""
        return self.kernel.rows_of(self.kernel.measured(), X, self.columns)

    def block(self, rows: np.ndarray, denoise: bool, fit: str | None = None) -> np.ndarray:
        """Give the overlaps of rows of values with the training rows, which alone shape the `fit`."""
        whole, known = self.with_states(rows), len(self.design.values)
        new, train = whole.values[known:], np.arange(known)
        measured = self.kernel.measured()
        if len(new) > QUERIES_AT_ONCE and not measured.is_exact:
            self.memory.gram(measured, whole)  # at once, so that a cap judges it whole
        blocks = []
        for start in range(0, max(len(new), 1), QUERIES_AT_ONCE):
            design = self.design.with_queries(new[start : start + QUERIES_AT_ONCE])
            fitted = self._overlaps(measured, design, denoise).fit(train, fit)
            blocks.append(fitted.block(np.arange(known if start else 0, len(design.values)), train))
        return np.concatenate(blocks)[np.ix_(positions(rows, whole.values), self.places)]

    def with_states(self, rows: np.ndarray) -> Design:
        """Give the design with the rows that it lacks added as new states."""
        distinct = RowIndex(rows).rows[:, None]
        return self.design.with_queries(distinct[positions(distinct, self.design.values) < 0])

    def _overlaps(self, measured: MeasuredKernel, design: Design, denoise: bool) -> AnyOverlaps:
        if measured.has_exact_overlaps:
            return _ExactOverlaps([], False, measured.exact(design.values[:, 0], self.design.values[:, 0]))
        gram, mitigation = self.memory.mitigated(measured, design, self.kernel.mitigation)
        return gram.overlaps(mitigation, denoise)

    def __getstate__(self) -> dict[str, Any]:
        carried = self.memory.limited_to(self.design) if self.memory.compiled else self.memory
        return {**vars(self), "memory": carried}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle. On a machine that lacks the database's folder, new counts go into the current one."""
        vars(self).update(state)
        path = Path(self.kernel.db)
        if not path.parent.is_dir():
            self.kernel.db = Path.cwd() / path.name
