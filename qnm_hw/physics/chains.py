"""Wide circuits as matrix product states, whose size follows the entanglement and not the width."""

from __future__ import annotations

import numpy as np
from qiskit import QuantumCircuit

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
    """The circuit with qubit `order[k]` in place k."""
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
