"""The measured kernel: which pairs a Gram matrix needs, and the request for those that are missing.

Job files, predictions and `QuantumKernel` all ask through it, so a pair is bought once whoever asks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import digest, positions
from qnm_hw.kernel.entries import setup_without_circuits
from qnm_hw.kernel.flips import require_fewer_flips
from qnm_hw.kernel.foresight import concentration_warning, require_completable
from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.kernel.pairs import CHECK_PAIRS, Design, check_pairs
from qnm_hw.kernel.projected import BlochDesign
from qnm_hw.measure.backends import EXACT, IDEAL, Backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.request import Compiled, MeasuredCircuit, Request
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.holdings import runs_on
from qnm_hw.store.runs import RunRecord, load_record
from qnm_hw.work import to_qpy

EARLIER_RUNS = 50  # the newest ones, whose landmarks may be kept
EXACT_DIGITS = 13  # so that a state's overlap with itself is 1, and not just below the kernel's cusp
LABEL_DIGITS = 10  # processors differ in the last digits of a label that they work out


@dataclass(frozen=True, eq=False)
class MeasuredKernel:
    """The overlaps of a family's states, under one overlap test on one backend."""

    family: StateFamily
    source: MeasuredCircuit

    @classmethod
    def open(
        cls,
        db: Database,
        family: StateFamily,
        measure: Measure,
        seed: int,
        controls: Controls,
        backend: Backend | None = None,
    ) -> Self:
        """Build the test's circuit and choose the backend. Nothing is compiled or stored."""
        source = MeasuredCircuit.open(
            db, measure.test.circuit(family), measure, seed, controls, backend=backend
        )
        if source.backend.name == EXACT:
            source = replace(source, compiler=lambda *_: setup_without_circuits(EXACT, simulated=True))
        return cls(family, source)

    @property
    def is_exact(self) -> bool:
        """Whether its overlaps come from state vectors, so that it runs no circuits."""
        return self.source.backend.name == EXACT

    @property
    def has_exact_overlaps(self) -> bool:
        """Whether `exact` gives its values. A projected kernel's go through its Bloch vectors."""
        return self.is_exact and self.source.measure.test.pairwise

    @property
    def uses_landmarks(self) -> bool:
        """Whether its matrix is completed from landmarks. A projected kernel has no use for them."""
        return self.source.measure.design == "landmarks" and self.source.measure.test.pairwise

    def exact(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Compute noiseless overlaps. They are never stored, since simulating N states is quicker."""
        _require_room(left, right)
        others = None if np.array_equal(left, right) else right
        return noiseless_overlaps(self.family, left, others).round(EXACT_DIGITS)

    def check_flips(self, setting: str | int) -> None:
        """Refuse more tolerated flips than the register allows, before any counts are bought."""
        if self.source.measure.test.whole_register:
            require_fewer_flips(setting, self.family.circuit.num_qubits)

    def pinned_to(self, compiled: Compiled | None) -> Self:
        """Give the same kernel on one setup only: that of the counts which a model has learnt from."""
        return replace(self, source=replace(self.source, pinned=compiled))

    def between(self, left: np.ndarray, right: np.ndarray) -> Design:
        """Give the design for the kernel of each row of `left` with each of `right`."""
        if self.source.measure.test.pairwise:
            return Design.between(left, right, self.source.seed)
        _require_room(left, right)
        states = left if np.array_equal(left, right) else np.concatenate([left, right])
        return BlochDesign.full(states[:, None], self.source.seed)

    def design(self, values: np.ndarray, landmarks: np.ndarray | None, fixed: bool = False) -> Design:
        """Choose the pairs for these samples: all, those with some landmarks or, if projected, none.

        Unless the `landmarks` are `fixed`, as many of an earlier run take their place, if it had most of
        these samples. Its check pairs are kept too.
        """
        seed = self.source.seed
        if not self.source.measure.test.pairwise:
            return BlochDesign.full(values, seed)
        if landmarks is None:
            return Design.full(values, seed)
        earlier = [
            design
            for design in self._earlier_designs()
            if design.landmarks.shape == landmarks.shape
            and (not fixed or np.array_equal(design.landmarks, landmarks))
        ]
        shared = [np.count_nonzero(positions(design.values, values) >= 0) for design in earlier]
        if any(shared):
            nearest = earlier[int(np.argmax(shared))]
            if 2 * max(shared) > min(len(nearest.values), len(values)):
                landmarks = nearest.landmarks
        checks = _kept_checks([d for d in earlier if np.array_equal(d.landmarks, landmarks)], values)
        if not len(checks):
            others = np.flatnonzero(positions(values, landmarks) < 0)
            checks = others[check_pairs(len(others), seed)]
        return Design(values, landmarks, checks, seed)

    def request(
        self, design: Design, record: RunRecord, wanted: np.ndarray | None = None, warns: bool = False
    ) -> Request:
        """Ask for the design's rows, or for those that are `wanted`. Its run keeps the design.

        With `warns`, its plan says if the shots could not tell the samples apart.
        """
        family = self.family
        arrays = {
            **record.arrays,
            **design.arrays(),
            "circuit": np.frombuffer(to_qpy(family.circuit), dtype=np.uint8),
            "system_qubits": np.array(family.system_qubits),
            "amplitudes": np.array(family.amplitudes, dtype=int),
        }
        weights = design.weights()
        if self.is_exact:
            weights = np.zeros_like(weights)
        elif wanted is not None:
            weights = weights * wanted

        def foresee(shots: int) -> str | None:
            require_completable(family, design, shots * int(design.weights().max()))
            if not warns:
                return None
            is_noisy = self.source.backend.name not in IDEAL
            return concentration_warning(family, self.source.measure.test, design, shots, is_noisy)

        return Request(
            self.source,
            design.rows(),
            replace(record, arrays=arrays),
            identity=design_identity(arrays) if "label" in arrays else None,
            weights=weights,
            are_pairs=design.are_pairs,
            span=self.source.measure.test.span,
            before_buying=None if design.queries else foresee,
        )

    def _earlier_designs(self) -> list[Design]:
        db = self.source.db
        runs = [run for run in runs_on(db, self.source.setup_ids()) if not run.auxiliary]
        records = (load_record(db, run.id) for run in runs[:EARLIER_RUNS])
        return [
            Design.from_arrays(record.arrays, record.seed) for record in records if "values" in record.arrays
        ]


def _require_room(left: np.ndarray, right: np.ndarray) -> None:
    if len(left) * len(right) > limits.ENTRY_VALUES:
        raise InputError(
            f"{len(left):,} by {len(right):,} overlaps are over the limit of {limits.ENTRY_VALUES:,}. "
            "Use fewer samples."
        )


def design_identity(arrays: Mapping[str, np.ndarray]) -> str:
    """Hash a job's samples and labels. Other labels make another run, which reuses every count."""
    rounded = []
    for name in ("parameter", "label"):
        mantissa, exponent = np.frexp(arrays[name])
        rounded += [mantissa.round(LABEL_DIGITS), exponent]
    classes = arrays["classes"].tolist() if "classes" in arrays else []
    return digest(arrays["values"], *rounded, len(arrays["landmarks"]), *classes)


def _kept_checks(earlier: list[Design], values: np.ndarray) -> np.ndarray:
    """Find the earlier check pairs whose two states are both among the samples, the oldest first."""
    kept: dict[tuple[int, ...], None] = {}
    for design in reversed(earlier):
        pairs = np.sort(positions(design.values, values)[design.checks], axis=1)
        kept |= dict.fromkeys(map(tuple, pairs[pairs[:, 0] >= 0].tolist()))
    return np.array(list(kept)[:CHECK_PAIRS], dtype=int).reshape(-1, 2)
