"""The overlaps of `exact`, against Qiskit's state vectors and closed forms."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector, partial_trace

from qnm_hw import InputError, limits
from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.physics.states import StateFamily


def by_qiskit(circuit, rows, system=None):
    states = [Statevector(circuit.assign_parameters(row)) for row in rows]
    if system is None:
        return np.array([[abs(a.inner(b)) ** 2 for b in states] for a in states])
    others = [qubit for qubit in range(circuit.num_qubits) if qubit not in system]
    matrices = [partial_trace(state, others).data for state in states]
    return np.array([[np.vdot(a, b).real for b in matrices] for a in matrices])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sets(st.integers(0, 4), min_size=1))
def test_any_circuit_and_system_agree_with_qiskit(seed, system):
    rng = np.random.default_rng(seed)
    circuit, a, b = random_circuit(5, 1, max_operands=3, seed=seed), Parameter("a"), Parameter("b")
    circuit.cry(a, *rng.choice(5, 2, replace=False).tolist())
    circuit.u(a * b, b, 0.3, int(rng.integers(5)))
    circuit.compose(random_circuit(5, 1, max_operands=2, seed=seed + 1), inplace=True)
    rows = rng.uniform(-4, 4, (4, 2))
    found = noiseless_overlaps(StateFamily.of(circuit, sorted(system)), rows[:3], rows[1:])
    assert found == pytest.approx(by_qiskit(circuit, rows, system)[:3, 1:], abs=1e-10)


@pytest.mark.parametrize("system", [None, [0, 5, 12]])
def test_large_states_agree_with_qiskit(system):
    circuit, rows = (
        zz_feature_map(13, entanglement="linear"),
        np.random.default_rng(0).normal(2, 0.1, (3, 13)),
    )
    found = noiseless_overlaps(StateFamily.of(circuit, system), rows)
    assert found == pytest.approx(by_qiskit(circuit, rows, system), abs=1e-10)


def test_matrix_product_states_agree_with_qiskit(monkeypatch):
    monkeypatch.setattr(limits, "IDEAL_QUBITS", 4)
    circuit, rows = (
        zz_feature_map(8, entanglement="circular"),
        np.random.default_rng(0).normal(2, 0.1, (4, 8)),
    )
    rows[0] = np.pi  # a product state, whose bonds are smaller than the others'
    found = noiseless_overlaps(StateFamily.of(circuit), rows[:3], rows[1:])
    assert found == pytest.approx(by_qiskit(circuit, rows)[:3, 1:], abs=1e-7)


def test_a_hundred_qubits_need_no_state_vector():
    rows = np.array([[0.0] * 100, [0.1] * 100])
    found = noiseless_overlaps(StateFamily.of(z_feature_map(100, reps=1)), rows)
    assert found[0, 1] == pytest.approx(np.cos(0.1) ** 200)
    ghz = QuantumCircuit(100)
    ghz.ry(Parameter("a"), 0)
    ghz.cx(range(99), range(1, 100))
    assert noiseless_overlaps(StateFamily.of(ghz), np.array([[0.2], [1.2]]))[0, 1] == pytest.approx(
        np.cos(0.5) ** 2
    )


def test_the_states_are_held_once():
    family, rows = StateFamily.of(zz_feature_map(11, reps=1, entanglement="linear")), np.ones((1200, 11))
    tracemalloc.start()
    noiseless_overlaps(family, rows, rows[:1])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.6 * 1200 * 2**11 * 16


def test_what_fits_nowhere_is_refused():
    with pytest.raises(InputError, match="30 entangled qubits"):
        noiseless_overlaps(
            StateFamily.of(zz_feature_map(30, reps=12, entanglement="linear")), np.ones((2, 30))
        )
