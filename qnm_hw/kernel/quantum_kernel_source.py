"""Where a `QuantumKernel`'s overlaps come from, once its settings are checked and its backend is chosen."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from qiskit import QuantumCircuit

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex, positions
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.kernel.pairs import CHECK_PAIRS, USUAL_LANDMARKS, Design, orient, pair_rows, sample_landmarks
from qnm_hw.kernel.quantum_kernel_pairs import Cap, StoredPairs
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Flag, Measure, Seed, Table, validated

QUERIES_AT_ONCE = 1_000  # the denoiser holds square matrices of the training and the new states
EXACT_DIGITS = 13  # so that a state's overlap with itself is 1, and not just below the kernel's cusp


class Options(Table):
    """A kernel's arguments that are not keys of `[measure]`."""

    mitigation: Literal["raw", "readout", "zne"]
    extrapolation: Literal["linear", "richardson"]
    seed: Seed
    require_hardware: Flag


@dataclass(frozen=True, eq=False)
class Source:
    family: StateFamily
    measure: Measure
    backend: Backend
    seed: int
    mitigation: str
    pairs: StoredPairs
    cap: Cap = field(default_factory=Cap)

    @classmethod
    def of(
        cls, circuit: QuantumCircuit, system_qubits: Sequence[int] | None, settings: dict[str, Any], db: Path
    ) -> Source:
        """`settings` holds the keys of `Options` and of `[measure]`. Circuits are folded only on request."""
        options = validated(Options, {key: settings[key] for key in Options.model_fields})
        mitigation, seed = options.mitigation, options.seed
        table = {
            key: value for key, value in settings.items() if key in Measure.model_fields and value is not None
        }
        measure = validated(Measure, table if mitigation == "zne" else {"zne_scales": [1], **table})
        if mitigation == "zne" and len(measure.zne_scales) == 1:
            raise InputError('mitigation="zne" needs several zne_scales, such as [1, 3, 5].')
        family = StateFamily.of(circuit, system_qubits)
        measured = measure.test.circuit(family)

        def pairs_on(backend: Backend) -> StoredPairs:
            return StoredPairs(measured, measure, backend, seed, db, mitigation, options.extrapolation)

        backend = choose_backend(measure, options.require_hardware)
        # Without an account, pairs that a device measured earlier still beat a simulation.
        if backend.stands_in_for and pairs_on(device := Backend(backend.stands_in_for, False)).has_runs():
            backend = device
        return cls(family, measure, backend, seed, mitigation, pairs_on(backend))

    @property
    def is_exact(self) -> bool:
        """N states give all N² exact overlaps, sooner than the database could return them."""
        return self.measure.backend == "exact"

    def measured(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair's own overlap and standard error."""
        if self.is_exact:
            overlaps = self._exact(left, right)
            return overlaps, np.zeros_like(overlaps)
        rows, places = self._pairs_of(left, right)
        found = self.pairs.estimates(rows, self.cap)[self.mitigation]
        return found.value[places], found.stderr[places]

    def plan(self, left: np.ndarray, right: np.ndarray, design: Design | None) -> PlanSummary:
        if design is None:
            return self.pairs.plan(self._pairs_of(left, right)[0], self.cap)
        design = design.with_queries(_new_states(design, left))
        return self.pairs.plan(design.rows(), self.cap, design)

    def design(self, training: np.ndarray, landmarks: np.ndarray | None) -> Design:
        """Its samples are the distinct rows in the order of their hashes, whatever order they came in."""
        values = RowIndex(training).rows[:, None]
        if self.measure.design == "full" or self.is_exact:
            if len(values) > limits.FULL_MATRIX_SAMPLES:
                raise _too_many(len(values))
            return Design(values, values[:0], np.empty((0, 2), dtype=int), self.seed)
        count = self.measure.landmarks or USUAL_LANDMARKS
        chosen = self.pairs.landmarks(count) if landmarks is None else landmarks[:, None]
        chosen = sample_landmarks(values, count) if chosen is None else chosen
        others = np.flatnonzero(RowIndex(chosen[:, 0]).find(values[:, 0]) < 0)
        checks = others[: 2 * min(CHECK_PAIRS, len(others) // 2)].reshape(-1, 2)
        return Design(values, chosen, checks, self.seed)

    def projected(self, design: Design, rows: np.ndarray, denoise: bool, training: np.ndarray) -> np.ndarray:
        """The overlaps of any rows with the design's training rows, which alone shape the denoising."""
        if self.is_exact:
            return self._exact(rows, training)
        known = design.values[:, 0]
        new, train = _new_states(design, rows), np.arange(len(known))
        if len(new) > QUERIES_AT_ONCE:  # one request, so that a cap accepts or refuses it whole
            self._gram(design.with_queries(new))
        blocks = []
        for start in range(0, max(len(new), 1), QUERIES_AT_ONCE):
            gram = self._gram(design.with_queries(new[start : start + QUERIES_AT_ONCE]))
            block = gram.overlaps(self.mitigation, denoise).block(train)
            blocks.append(block(np.arange(len(known) if start else 0, gram.samples), train))
        _warn_if_truncated(gram)
        states = np.concatenate([design.values, new])
        return np.concatenate(blocks)[np.ix_(positions(rows, states), positions(training, states))]

    def _gram(self, design: Design) -> Gram:
        estimates = self.pairs.estimates(design.rows(), self.cap, design)
        outcomes = 2**self.family.circuit.num_qubits if self.measure.test.whole_register else None
        return Gram(estimates, design.pairs, len(design.values), len(design.landmarks), outcomes)

    def _pairs_of(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of values to measure, and each matrix entry's place among them."""
        states = RowIndex(np.concatenate([left, right]))
        i, j = states.inverse[: len(left), None], states.inverse[len(left) :]
        if len(i) * len(j) > limits.FULL_MATRIX_SAMPLES**2:
            raise _too_many(max(len(i), len(j)))
        keys, places = np.unique(np.minimum(i, j) * len(states) + np.maximum(i, j), return_inverse=True)
        first, second = orient(states.rows, *np.divmod(keys, len(states)), self.seed)
        return pair_rows(states.rows, first, second), places

    def _exact(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        qubits, columns = self.family.circuit.num_qubits, len(right)
        rows = max(len(left), columns)
        if rows << qubits > limits.REFERENCE_AMPLITUDES or len(left) * columns > limits.ENTRY_VALUES:
            raise InputError(
                f"{len(left):,} by {columns:,} overlaps of {qubits} qubits are over the limits of "
                f"{limits.REFERENCE_AMPLITUDES:,} amplitudes and {limits.ENTRY_VALUES:,} overlaps. "
                "Use fewer samples or qubits."
            )
        return noiseless_overlaps(self.family, left, None if np.array_equal(left, right) else right).round(
            EXACT_DIGITS
        )


def _new_states(design: Design, rows: np.ndarray) -> np.ndarray:
    distinct = RowIndex(rows).rows
    return distinct[RowIndex(design.values[:, 0]).find(distinct) < 0, None]


def _too_many(samples: int) -> InputError:
    return InputError(
        f"{samples:,} samples are too many: the full matrix takes at most {limits.FULL_MATRIX_SAMPLES:,} "
        'by as many. Use fewer, or design="landmarks" on a backend other than exact.'
    )


def _warn_if_truncated(gram: Gram) -> None:
    if (check := gram.completion_check()) and not check.passed:
        warnings.warn(
            f"{gram.landmarks} landmarks are too few for this kernel: the completion misses {check.pairs} "
            f"directly measured pairs by {check.rms_difference:.3f}, where shot noise explains "
            f'{check.expected:.3f}. Use more landmarks, or design="full".',
            stacklevel=4,
        )
