"""Noiseless overlaps, against which a run's Gram error is scored. No estimator sees them."""

import numpy as np
from qiskit.quantum_info import Statevector

from qnm_hw.circuits.states import StateFamily
from qnm_hw.work import used_columns


def noiseless_overlaps(family: StateFamily, values: np.ndarray) -> np.ndarray:
    """Tr[ρσ] of the system for every pair of rows."""
    circuit, system = family.circuit, family.system_qubits
    width = circuit.num_qubits
    states = np.array(
        [Statevector(circuit.assign_parameters(row)).data for row in used_columns(circuit, values)]
    )
    if len(system) == width:
        return np.abs(states.conj() @ states.T) ** 2
    # Axis k of the reshaped states is qubit width - k.
    states = np.moveaxis(
        states.reshape(-1, *[2] * width), [width - qubit for qubit in system], range(1, len(system) + 1)
    ).reshape(len(values), 2 ** len(system), -1)
    densities = (states @ states.conj().swapaxes(1, 2)).reshape(len(values), -1)
    return (densities.conj() @ densities.T).real
