"""The circuits of the classical baselines, which measure ⟨σx⟩, ⟨σy⟩ and ⟨σz⟩ of each system qubit."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qnm_hw.physics.states import StateFamily
from qnm_hw.work import parameter_name

# The rz and ry angles that turn x, y and z onto the measured axis.
_BASES = np.array([[0, -np.pi / 2], [-np.pi / 2, -np.pi / 2], [0, 0]])


def bloch_circuit(family: StateFamily) -> QuantumCircuit:
    """Build one template for all three bases. Its last two columns choose among them."""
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
    return np.hstack([states.repeat(len(_BASES), axis=0), np.tile(_BASES, (len(states), 1))])
