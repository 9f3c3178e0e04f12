"""The inversion test: prepare one state, undo the other, and count the shots that read all zeros."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.citations import HAVLICEK
from qnm_hw.physics.overlap_tests.base import OverlapTest

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def _build(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    from qiskit import QuantumCircuit

    width = first.num_qubits
    circuit = QuantumCircuit(width, width, name="inversion")
    circuit.compose(first, inplace=True)
    circuit.barrier()  # or the transpiler merges the halves, and neither state is prepared
    circuit.compose(second.inverse(), inplace=True)
    circuit.measure(range(width), range(width))
    return circuit


TEST = OverlapTest(
    "Inversion",
    _build,
    failure=0.0,
    whole_register=True,
    can_measure=lambda qubits: qubits > 0,
    measures="every qubit",
    references=(HAVLICEK,),
)
