"""The swap test: an ancilla controls the exchange of the two systems."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.citations import BUHRMAN
from qnm_hw.physics.overlap_tests.base import OverlapTest, side_by_side

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def _build(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    width = first.num_qubits
    ancilla = 2 * width
    circuit = side_by_side(first, second, ancillas=1, bits=1, name="swap")
    circuit.h(ancilla)
    for qubit in system:
        circuit.cswap(ancilla, qubit, width + qubit)
    circuit.h(ancilla)
    circuit.measure(ancilla, 0)
    return circuit


TEST = OverlapTest("Swap", _build, references=(BUHRMAN,))
