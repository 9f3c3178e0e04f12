"""The tests that compare two states in one circuit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.citations import BUHRMAN, CINCIO, HAVLICEK
from qnm_hw.physics.overlap_tests.base import OverlapTest, side_by_side

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def _inversion(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    """Prepare one state and undo the other. A shot that reads all zeros is a success."""
    from qiskit import QuantumCircuit

    width = first.num_qubits
    circuit = QuantumCircuit(width, width, name="inversion")
    circuit.compose(first, inplace=True)
    circuit.barrier()  # or the transpiler merges the halves, and neither state is prepared
    circuit.compose(second.inverse(), inplace=True)
    circuit.measure(range(width), range(width))
    return circuit


def _swap(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    """Let an ancilla control the exchange of the two systems."""
    width = first.num_qubits
    ancilla = 2 * width
    circuit = side_by_side(first, second, ancillas=1, bits=1, name="swap")
    circuit.h(ancilla)
    for qubit in system:
        circuit.cswap(ancilla, qubit, width + qubit)
    circuit.h(ancilla)
    circuit.measure(ancilla, 0)
    return circuit


def _ancilla(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    """Get the swap test's result from fewer gates, as in Cincio et al. (2018)."""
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


def _bell(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    """Measure each pair of system qubits in the Bell basis."""
    width = first.num_qubits
    circuit = side_by_side(first, second, ancillas=0, bits=2 * len(system), name="bell")
    for qubit in system:
        circuit.cx(qubit, width + qubit)
        circuit.h(qubit)
    circuit.measure([*system, *(width + qubit for qubit in system)], circuit.clbits)
    return circuit


def _even_singlets(bits: np.ndarray) -> np.ndarray:
    """Tell which shots hold an even number of singlets: places at which both halves read 1."""
    first, second = np.split(bits, 2, axis=-1)
    return np.count_nonzero(first & second, axis=-1) % 2 == 0


INVERSION = OverlapTest(
    "Inversion",
    _inversion,
    failure=0.0,
    whole_register=True,
    can_measure=lambda qubits: qubits > 0,
    measures="every qubit",
    references=(HAVLICEK,),
)
SWAP = OverlapTest("Swap", _swap, references=(BUHRMAN,))
ANCILLA = OverlapTest("Ancilla-based", _ancilla, references=(CINCIO,))
BELL = OverlapTest(
    "Bell-basis",
    _bell,
    succeeds=_even_singlets,
    can_measure=lambda qubits: qubits % 2 == 0,
    measures="an even number of qubits",
    references=(CINCIO,),
)
