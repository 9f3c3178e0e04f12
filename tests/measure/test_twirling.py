"""Twirls that are fixed in the circuits, against Qiskit's state vectors and the limits of a request."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qnm_hw.measure.budget.margins import JOB_GATES
from qnm_hw.measure.budget.twirls import MOST_PUBS, Twirls, request_gates
from qnm_hw.measure.compile.twirling import balanced_paulis, twirled_rounds
from qnm_hw.work import Template, in_rounds, to_qpy


def random_round(seed, gate):
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(3, 2)
    for kind in rng.integers(0, 6, 30):
        first, second = rng.permutation(3)[:2].tolist()
        if kind == 0:
            getattr(circuit, gate)(first, second)
        elif kind < 3:
            circuit.rz(rng.normal(), first)
        else:
            (circuit.x if kind == 3 else circuit.sx)(first)
    circuit.barrier()
    circuit.measure([2, 0], [0, 1])
    return circuit


def chances(circuit, stray=0.0):
    """With a stray ZZ and Z after each two-qubit gate."""
    gates = QuantumCircuit(3)
    for step in circuit.remove_final_measurements(inplace=False).data:
        gates.append(step)
        if len(step.qubits) == 2:
            gates.rzz(stray, *step.qubits)
            gates.rz(stray, step.qubits[0])
    return Statevector(gates).probabilities([2, 0])


def copies_of(circuit, count, seed):
    return [
        in_rounds(circuit, [copy]) for copy in twirled_rounds(circuit, count, np.random.default_rng(seed))
    ]


@given(st.integers(0, 10_000), st.sampled_from([("cz", 4), ("cx", 4), ("ecr", 16)]))
@settings(max_examples=12, derandomize=True, deadline=None)
def test_no_twirl_changes_the_outcomes_and_a_set_cancels_a_stray_phase_to_first_order(seed, case):
    gate, count = case
    circuit = random_round(seed, gate)
    ideal, copies = chances(circuit), copies_of(circuit, count, seed)
    for copy in copies:
        assert chances(copy) == pytest.approx(ideal, abs=1e-12)
    assert np.mean([chances(copy, 1e-4) for copy in copies], axis=0) == pytest.approx(ideal, abs=1e-6)


def test_a_gate_meets_every_pauli_once_in_sixteen_copies_and_in_an_order_of_its_own():
    drawn = balanced_paulis(50, 32, np.random.default_rng(0))
    assert (np.sort(drawn.reshape(2, 16, 50), axis=1) == np.arange(16)[:, None]).all()
    assert np.unique(drawn, axis=1).shape[1] == 50


@given(st.integers(1, 100_000), st.integers(1, 64), st.integers(1, 50), st.integers(1, 9))
@settings(derandomize=True, deadline=None)
def test_twirls_lose_few_shots_and_keep_a_request_within_its_bounds(shots, rounds, tiles, scales):
    templates = [Template(to_qpy(random_round(0, "cz")), 1.0, tiles, 2, 0.0, rounds)] * scales
    twirls = Twirls.of(templates, shots)
    circuits = twirls.each_row * twirls.groups
    assert shots % twirls.each_row <= max(1, shots // 100)
    assert circuits * scales <= MOST_PUBS and circuits * request_gates(templates, twirled=True) <= JOB_GATES
    assert circuits * rounds >= 8
