"""The ancilla-based test of Cincio et al. (2018): the swap test's result from fewer gates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.citations import CINCIO
from qnm_hw.physics.overlap_tests.base import OverlapTest, side_by_side

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def _build(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    width = first.num_qubits
    ancilla = 2 * width
    circuit = side_by_side(first, second, ancillas=1, bits=1, name="ancilla")
    for qubit in system:
        _flip_on_singlet(circuit, qubit, width + qubit, ancilla)
    circuit.measure(ancilla, 0)
    return circuit


def _flip_on_singlet(circuit: QuantumCircuit, a: int, b: int, ancilla: int) -> None:
    """Flip the ancilla, up to a phase, when a and b are in the singlet."""

    def turned_cx() -> None:
        circuit.h(ancilla)
        circuit.tdg(ancilla)
        circuit.cx(b, ancilla)
        circuit.t(ancilla)
        circuit.h(ancilla)

    circuit.cx(a, b)
    turned_cx()
    circuit.cx(ancilla, a)
    turned_cx()


TEST = OverlapTest("Ancilla-based", _build, references=(CINCIO,))
