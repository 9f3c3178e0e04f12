"""Noiseless overlaps: what a run's Gram error is scored against, and the kernel of the `exact` backend."""

import numpy as np
from qiskit import QuantumCircuit

from qnm_hw.physics.states import StateFamily
from qnm_hw.work import used_columns

AMPLITUDES_AT_ONCE = 2**18
ROWS_AT_ONCE = 500  # each is a bound circuit in memory


def noiseless_overlaps(
    family: StateFamily, values: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """Tr[ρσ] of the system, for every row of `values` with every row of `others`, or of `values` again."""
    left = _amplitudes(family, values)
    right = left if others is None else _amplitudes(family, others)
    _, system, environment = left.shape
    if environment < system:
        # Tr[ρσ] is the squared norm of A†B, so no density matrix of a large system is needed.
        terms = (left[:, :, a].conj() @ right[:, :, b].T for a, b in np.ndindex(environment, environment))
        return np.asarray(sum(term.real**2 + term.imag**2 for term in terms))
    rho, sigma = ((a @ a.conj().swapaxes(1, 2)).reshape(len(a), -1).view(float) for a in (left, right))
    return rho @ sigma.T


def _amplitudes(family: StateFamily, values: np.ndarray) -> np.ndarray:
    """Shaped (rows, the system's basis states, the environment's)."""
    circuit, system = family.circuit, family.system_qubits
    values = used_columns(circuit, values)
    step = min(ROWS_AT_ONCE, max(1, AMPLITUDES_AT_ONCE >> circuit.num_qubits))
    states = np.concatenate([_evolved(circuit, values[k : k + step]) for k in range(0, len(values), step)])
    states = np.moveaxis(states, [1 + qubit for qubit in system], range(1, len(system) + 1))
    return states.reshape(len(values), 2 ** len(system), -1)


def _evolved(circuit: QuantumCircuit, values: np.ndarray) -> np.ndarray:
    """Every row's state at once, with an axis for each qubit. `Statevector` takes the rows one by one."""
    bound = [circuit.assign_parameters(row).data for row in values.tolist()]
    states = np.zeros((len(values), *[2] * circuit.num_qubits), dtype=complex)
    states.reshape(len(values), -1)[:, 0] = 1
    for position, step in enumerate(circuit.data):
        if step.name == "barrier":
            continue
        matrix = np.array(
            [data[position].matrix for data in (bound if step.is_parameterized() else bound[:1])]
        )
        axes = [1 + circuit.find_bit(qubit).index for qubit in reversed(step.qubits)]
        front = range(1, len(axes) + 1)
        moved = np.moveaxis(states, axes, front)
        product = matrix @ moved.reshape(len(values), matrix.shape[-1], -1)
        states = np.moveaxis(product.reshape(moved.shape), front, axes)
    return states
