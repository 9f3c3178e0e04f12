"""Wide circuits as matrix product states, whose size follows the entanglement and not the width."""

from collections.abc import Iterator

import numpy as np
from qiskit import QuantumCircuit

from qnm_hw.progress import progress_bar

MPS = "matrix_product_state"  # Aer's name for the method
LARGEST_BOND = 64  # at which one two-qubit gate takes Aer some milliseconds


def gate_seconds(bond: int) -> float:
    """Estimate Aer's time for one gate, on one core. The figures were measured on an AMD EPYC."""
    return 5e-6 + 3e-8 * bond**3


def chain_order(circuit: QuantumCircuit) -> list[int]:
    """Line the qubits up so that those which share a gate stand close together."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    joined = np.zeros((circuit.num_qubits, circuit.num_qubits), dtype=bool)
    for step in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        joined[np.ix_(qubits, qubits)] = True
    return reverse_cuthill_mckee(csr_array(joined), symmetric_mode=True).tolist()


def in_order(circuit: QuantumCircuit, order: list[int]) -> QuantumCircuit:
    """Give the circuit with qubit `order[k]` in place k."""
    return QuantumCircuit(circuit.num_qubits).compose(circuit, np.argsort(order).tolist())


def bond_dimension(circuit: QuantumCircuit, order: list[int]) -> int | None:
    """Find the largest bond that the circuit's states need, by a trial at arbitrary values.

    Returns:
        None if it reaches `LARGEST_BOND`. That is found out early, as ever more of the gates are tried.
    """
    from qiskit_aer import AerSimulator

    values = np.random.default_rng(0).uniform(0.3, 2.8, circuit.num_parameters)
    bound = in_order(circuit, order).assign_parameters(values)
    simulator = AerSimulator(method=MPS, matrix_product_state_max_bond_dimension=LARGEST_BOND)
    largest, length = 1, 64
    while True:
        trial = bound.copy_empty_like()
        for step in bound.data[:length]:
            trial.append(step)
        trial.save_matrix_product_state()
        _, weights = simulator.run(trial, shots=1).result().data()[MPS]
        largest = max([largest, *map(len, weights)])
        if largest >= LARGEST_BOND:
            return None
        if length >= len(bound.data):
            return largest
        length = length * 3 // 2


def _tensors(circuit: QuantumCircuit, order: list[int], rows: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Give each row's state in right-canonical form: for each qubit, a tensor (left bond, 2, right bond)."""
    from qiskit_aer import AerSimulator

    simulator, saving = AerSimulator(method=MPS), in_order(circuit, order)
    saving.save_matrix_product_state()
    with progress_bar("Simulating", len(rows)) as advance:
        for row in rows:
            tensors, weights = simulator.run(saving.assign_parameters(row), shots=1).result().data()[MPS]
            yield [np.stack(pair, axis=1) * w for pair, w in zip(tensors, [*weights, 1], strict=True)]
            advance()


def chain_marginals(circuit: QuantumCircuit, order: list[int], rows: np.ndarray) -> np.ndarray:
    """Give each qubit's density matrix at rows of values, shaped (rows, qubits, 2, 2)."""
    marginals = np.empty((len(rows), len(order), 2, 2), dtype=complex)
    for own, tensors in zip(marginals, _tensors(circuit, order, rows), strict=True):
        left = np.ones((1, 1))  # the qubits so far, traced out
        for qubit, tensor in zip(order, tensors, strict=True):
            joined = np.tensordot(left, tensor.conj(), 1)
            own[qubit] = np.einsum("asb,atb->st", tensor, joined)
            left = np.tensordot(tensor, joined, ((0, 1), (0, 1)))
    return marginals


def chain_states(circuit: QuantumCircuit, order: list[int], rows: np.ndarray) -> list[np.ndarray]:
    """Give the states at rows of values: for each qubit, tensors shaped (rows, left bond, 2, right bond)."""
    states = list(_tensors(circuit, order, rows))
    chain = []
    for site in zip(*states, strict=True):
        padded = np.zeros((len(rows), *np.max([tensor.shape for tensor in site], axis=0)), dtype=complex)
        for place, tensor in zip(padded, site, strict=True):
            place[: len(tensor), :, : tensor.shape[2]] = tensor
        chain.append(padded)
    return chain


def chain_overlaps(left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
    """Give |<a|b>|² for every state of `left` with every state of `right`."""
    rows, columns = len(left[0]), len(right[0])
    overlaps = np.empty((rows, columns))
    with progress_bar("Comparing", rows) as advance:
        for row in range(rows):
            joint = np.ones((columns, 1, 1))  # the open bonds of the qubits so far: the row's, the column's
            for own, other in zip(left, right, strict=True):
                half = joint @ other.reshape(columns, other.shape[1], -1)
                bra = own[row].reshape(-1, own.shape[3]).conj().T
                joint = bra @ half.reshape(columns, -1, other.shape[3])
            overlaps[row] = abs(joint[:, 0, 0]) ** 2
            advance()
    return overlaps
