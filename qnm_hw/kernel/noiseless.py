"""Noiseless overlaps: what a run's Gram error is scored against, and the kernel of the `exact` backend."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.transpiler.passes import BasisTranslator, RemoveBarriers

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.measure.offline import timings
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.physics.angles import angle_values
from qnm_hw.physics.chains import (
    LARGEST_BOND,
    bond_dimension,
    chain_marginals,
    chain_order,
    chain_overlaps,
    chain_states,
)
from qnm_hw.physics.states import StateFamily
from qnm_hw.progress import progress_bar
from qnm_hw.work import used_columns

GATES = ["rz", "h", "sx", "x", "cx", "cz", "swap", "ccx"]  # Aer knows them, and only rz has an angle
AMPLITUDES_AT_ONCE = 2**18  # of temporary arrays
VECTORS_UP_TO = 16  # qubits. Above them, Bloch vectors come sooner from a matrix product state
AER_FROM = 13  # qubits. Below them, evolving many samples as one array is quicker


class _Group(NamedTuple):
    """Qubits that share gates with each other and with no others."""

    circuit: QuantumCircuit
    system: list[int]
    places: list[int]  # of those qubits among the family's system qubits


def noiseless_overlaps(
    family: StateFamily, values: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """Work out Tr[ρσ] of the system, holding one state for each row and little else.

    Args:
        family: The circuit and its system.
        values: The parameter values of the matrix's rows.
        others: Those of its columns, if they are not `values` again.

    Raises:
        InputError: The states fit in memory neither as vectors nor as matrix product states.
    """
    samples = len(values) + (0 if others is None else len(others))
    overlaps = np.ones((len(values), len(values if others is None else others)))
    for group in _groups(family) if overlaps.size else ():
        size = group.circuit.num_qubits
        if size <= limits.IDEAL_QUBITS and samples << size <= limits.EXACT_AMPLITUDES:
            overlaps *= _from_vectors(group, values, others)
        else:
            overlaps *= _from_chains(group, values, others, samples)
    return overlaps


def noiseless_vectors(family: StateFamily, values: np.ndarray) -> np.ndarray:
    """Work out each system qubit's Bloch vector, shaped (rows of values, qubits, 3).

    Raises:
        InputError: The states fit in memory neither as vectors nor as matrix product states.
    """
    states = np.tile(np.diag([1.0 + 0j, 0]), (len(values), len(family.system_qubits), 1, 1))
    for group in _groups(family):
        circuit, size = group.circuit, group.circuit.num_qubits
        order = chain_order(circuit) if size > VECTORS_UP_TO else []
        if order and bond_dimension(circuit, order):
            chain = chain_marginals(circuit, order, used_columns(circuit, values))
            states[:, group.places] = chain[:, group.system]
        elif size <= limits.IDEAL_QUBITS:
            evolved = (_by_aer if size >= AER_FROM else _as_arrays)(circuit, values)
            states[:, group.places] = np.concatenate(
                [_marginals(vectors, group.system) for vectors in evolved]
            )
        else:
            raise InputError(
                f"States of {size} entangled qubits do not fit in memory. Above {limits.IDEAL_QUBITS} "
                f"qubits they need matrix product states with bonds below {LARGEST_BOND}. Entangle less."
            )
    coherence = 2 * states[..., 1, 0]
    return np.stack([coherence.real, coherence.imag, (states[..., 0, 0] - states[..., 1, 1]).real], axis=-1)


def _marginals(vectors: np.ndarray, qubits: list[int]) -> np.ndarray:
    """Give these qubits' density matrices, shaped (vectors, qubits, 2, 2)."""
    halves = (vectors.reshape(len(vectors), -1, 2, 1 << qubit) for qubit in qubits)
    return np.stack([np.einsum("nasb,natb->nst", half, half.conj()) for half in halves], axis=1)


@lru_cache(maxsize=8)
def _groups(family: StateFamily) -> list[_Group]:
    """Split the circuit into its independent groups. Those without a qubit of the system change nothing."""
    translated = BasisTranslator(SessionEquivalenceLibrary, GATES)(RemoveBarriers()(family.circuit))
    translated.global_phase = 0
    system = {translated.qubits[qubit]: place for place, qubit in enumerate(family.system_qubits)}
    groups = []
    for dag in circuit_to_dag(translated).separable_circuits(remove_idle_qubits=True):
        if own := [place for place, qubit in enumerate(dag.qubits) if qubit in system]:
            groups.append(_Group(dag_to_circuit(dag), own, [system[dag.qubits[k]] for k in own]))
    return groups


def _from_vectors(group: _Group, values: np.ndarray, others: np.ndarray | None) -> np.ndarray:
    mixed = 2 * len(group.system) <= group.circuit.num_qubits
    left = _states(group, values, mixed)
    right = left if others is None else _states(group, others, mixed)
    if mixed:
        return left.reshape(len(left), -1).view(float) @ right.reshape(len(right), -1).view(float).T
    # Tr[ρσ] is the squared norm of A†B, so no density matrix of a large system is needed.
    overlaps = np.zeros((len(left), len(right)))
    width = max(AMPLITUDES_AT_ONCE // len(left), 256)  # fewer make a slow matrix product
    for a, b in np.ndindex(left.shape[1], right.shape[1]):
        stretches = (slice(start, start + width) for start in range(0, left.shape[2], width))
        inner = np.asarray(sum(left[:, a, some].conj() @ right[:, b, some].T for some in stretches))
        overlaps += inner.real**2 + inner.imag**2
    return overlaps


def _states(group: _Group, values: np.ndarray, mixed: bool) -> np.ndarray:
    """Each row's density matrix of the system if `mixed`, or else its amplitudes (environment, system)."""
    size, system = group.circuit.num_qubits, 2 ** len(group.system)
    states = np.empty((len(values), system if mixed else 2**size // system, system), dtype=complex)
    done = 0
    for vectors in (_by_aer if size >= AER_FROM else _as_arrays)(group.circuit, values):
        # In a vector the highest qubit has the first axis.
        axes = sorted(size - qubit for qubit in group.system)
        by_qubit = np.moveaxis(vectors.reshape(-1, *[2] * size), axes, range(-len(axes), 0))
        amplitudes = by_qubit.reshape(len(vectors), -1, system)
        states[done : done + len(vectors)] = amplitudes.mT @ amplitudes.conj() if mixed else amplitudes
        done += len(vectors)
    return states


def _as_arrays(circuit: QuantumCircuit, values: np.ndarray) -> Iterator[np.ndarray]:
    """Give the state vectors of many rows at a time. Qiskit's `Statevector` takes the rows one by one."""
    size = circuit.num_qubits
    rows = AMPLITUDES_AT_ONCE >> size
    for some in np.split(values, range(rows, len(values), rows)):
        states = np.zeros((*[2] * size, len(some)), dtype=complex)
        states[(0,) * size] = 1
        for step in circuit.data:
            axes = [size - 1 - circuit.find_bit(qubit).index for qubit in reversed(step.qubits)]
            moved = np.moveaxis(states, axes, range(len(axes)))
            if step.is_parameterized():
                moved[1] *= np.exp(1j * np.array(angle_values(step.params[0], some)))
            else:
                product = step.matrix @ moved.reshape(2 ** len(axes), -1)
                states = np.moveaxis(product.reshape(moved.shape), range(len(axes)), axes)
        yield states.reshape(-1, len(some)).T


def _by_aer(circuit: QuantumCircuit, values: np.ndarray) -> Iterator[np.ndarray]:
    seconds = len(circuit.data) * 2**circuit.num_qubits * timings.AMPLITUDE
    with progress_bar("Simulating", len(values)) as advance, Runner(stoppable=True) as runner:
        for row in used_columns(circuit, values):
            yield runner.call(seconds, _state_vector, circuit.assign_parameters(row))[None]
            advance()


def _state_vector(circuit: QuantumCircuit) -> np.ndarray:
    from qiskit_aer import AerSimulator

    circuit.save_statevector()
    simulator = AerSimulator(method="statevector", zero_threshold=0.0)
    return np.asarray(simulator.run(circuit, shots=1).result().get_statevector())


def _from_chains(group: _Group, values: np.ndarray, others: np.ndarray | None, samples: int) -> np.ndarray:
    circuit, size = group.circuit, group.circuit.num_qubits
    order = chain_order(circuit)
    bond = bond_dimension(circuit, order) if len(group.system) == size else None
    if bond is None or samples * size * 2 * bond**2 > limits.EXACT_AMPLITUDES:
        raise InputError(
            f"{samples:,} states of {size} entangled qubits do not fit in memory. As vectors, they may have "
            f"{limits.IDEAL_QUBITS} qubits and {limits.EXACT_AMPLITUDES:,} amplitudes in all. As matrix "
            f"product states, they need bonds below {LARGEST_BOND}, and all qubits in the system. "
            "Use fewer samples, qubits or entangling layers."
        )
    left = chain_states(circuit, order, used_columns(circuit, values))
    right = left if others is None else chain_states(circuit, order, used_columns(circuit, others))
    return chain_overlaps(left, right)
