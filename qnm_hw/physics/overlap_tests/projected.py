"""The circuits of a projected kernel, which measure ⟨σx⟩, ⟨σy⟩ and ⟨σz⟩ of each system qubit.

The kernel is that of Huang et al., arXiv:2011.01938.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.work import parameter_name

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qnm_hw.physics.states import StateFamily

# The rz and ry angles that turn x, y and z onto the measured axis.
BASES = np.array([[0, -np.pi / 2], [-np.pi / 2, -np.pi / 2], [0, 0]])


class _Tomography(OverlapTest):
    def circuit(self, family: StateFamily) -> QuantumCircuit:
        """Build one circuit for all three bases. Its last two columns choose among them."""
        from qiskit import QuantumCircuit
        from qiskit.circuit import Parameter

        system = list(family.system_qubits)
        circuit = QuantumCircuit(family.circuit.num_qubits, len(system), name="bloch")
        circuit.compose(family.circuit, inplace=True)
        circuit.rz(Parameter(parameter_name(family.columns)), system)
        circuit.ry(Parameter(parameter_name(family.columns + 1)), system)
        circuit.measure(system, range(len(system)))
        return circuit


def bloch_rows(values: np.ndarray) -> np.ndarray:
    """Give three rows for each state of `values`, which is shaped (samples, views, columns)."""
    states = values.reshape(-1, values.shape[2])
    return np.hstack([states.repeat(len(BASES), axis=0), np.tile(BASES, (len(states), 1))])


PROJECTED = _Tomography("Projected", build=None)
