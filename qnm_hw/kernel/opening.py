"""From a `QuantumKernel`'s arguments to the measured kernel that it shares with its clones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qnm_hw.errors import InputError
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.memory import KernelMemory
from qnm_hw.measure.arguments import Reading, measure_from
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.backends import Backend
from qnm_hw.measure.controls import Budget, Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.physics.states import AMPLITUDE_INSTRUCTION, StateFamily
from qnm_hw.spec import Learn, Measure
from qnm_hw.spec.arguments import plain
from qnm_hw.store.database import Database

_SETTINGS = ("system_qubits", *Reading.model_fields, *Measure.model_fields)


@dataclass(eq=False)
class SharedByClones:
    """What a kernel and its clones have in common. Another process gets the budget alone."""

    budget: Budget = field(default_factory=Budget)
    _built: dict[tuple[Callable, int], QuantumCircuit] = field(default_factory=dict)
    _opened: list[tuple[object, MeasuredKernel]] = field(default_factory=list)
    _memories: dict[tuple[Path, str, Learn], KernelMemory] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Budget]:
        return {"budget": self.budget}

    def circuit(self, build: Callable[[int], QuantumCircuit], features: int) -> QuantumCircuit:
        """Give the circuit that a function builds for this many features."""
        if (build, features) not in self._built:
            self._built[build, features] = build(features)
        return self._built[build, features]

    def kernel(self, circuit: QuantumCircuit, db: Path, arguments: Mapping[str, Any]) -> MeasuredKernel:
        """Check a kernel's arguments and open its measured kernel, unless a clone has done so."""
        named, backend = described(arguments["backend"])
        settings = {key: plain(arguments.get(key)) for key in _SETTINGS} | named
        if isinstance(settings["landmarks"], list):
            settings["landmarks"] = len(settings["landmarks"])
        asked = (settings, db, backend.variant if backend else None, _outline(circuit))
        for known, kernel in self._opened:
            if known == asked:
                return kernel
        kernel = self._open(circuit, db, settings, backend)
        if not kernel.source.backend.stands_in_for:  # or it would outlast the saving of an account
            self._opened.append((asked, kernel))
        return kernel

    def memory(self, kernel: MeasuredKernel, learn: Learn) -> KernelMemory:
        """Give the entries that have been read so far under these settings."""
        kernel.check_flips(learn.flips)
        key = (kernel.source.db.path, kernel.source.key, learn)
        return self._memories.setdefault(key, KernelMemory(learn))

    def _open(
        self, circuit: QuantumCircuit, db: Path, settings: dict[str, Any], backend: Backend | None
    ) -> MeasuredKernel:
        measure, reading = measure_from(settings, usually_folds=False)
        if reading.mitigation is None:
            raise InputError('mitigation: None is not allowed. Use "raw", "readout" or "zne".')
        controls = Controls(
            yes=settings["max_qpu_seconds"] is not None,
            confirm=_ask_for_a_cap,
            require_hardware=reading.require_hardware,
            budget=self.budget,
        )
        family = StateFamily.of(circuit, settings["system_qubits"])
        return MeasuredKernel.open(Database(db), family, measure, reading.seed, controls, backend)


def _outline(circuit: QuantumCircuit) -> object:
    """Copy a circuit so that it can be compared later. Qiskit cannot compare an amplitude encoding."""
    steps = [
        (step.qubits, list(step.params)) if step.name == AMPLITUDE_INSTRUCTION else step
        for step in circuit.copy().data
    ]
    return circuit.qubits[:], circuit.layout, steps


def _ask_for_a_cap(plan: PlanSummary) -> bool:
    raise InputError(
        f"Not sent: these pairs need {plan.cost_text}. Allow it with max_qpu_seconds={ceil(plan.least_cap)} "
        "or more, which covers the kernel and all its clones."
    )
