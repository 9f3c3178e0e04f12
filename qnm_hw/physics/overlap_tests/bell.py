"""The Bell-basis test: measure each pair of system qubits in the Bell basis, and count the singlets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.citations import CINCIO
from qnm_hw.physics.overlap_tests.base import OverlapTest, side_by_side

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def _build(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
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


TEST = OverlapTest(
    "Bell-basis",
    _build,
    succeeds=_even_singlets,
    can_measure=lambda qubits: qubits % 2 == 0,
    measures="an even number of qubits",
    references=(CINCIO,),
)
