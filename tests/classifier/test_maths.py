"""The simulator, the encodings, both gradients and the bias, against independent answers."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, partial_trace

from qnm_hw.classifier import simulator as simulator_module
from qnm_hw.classifier.descent import CountsTraining, StatevectorLoss
from qnm_hw.classifier.encoding import AmplitudeEncoding, ChannelEncoding
from qnm_hw.classifier.gates import Gate, append_gates, build_gates
from qnm_hw.classifier.objectives import (
    OBJECTIVES,
    best_offsets,
    count_misses,
    measured_qubits,
    outcome_classes,
)
from qnm_hw.classifier.simulator import Simulator
from qnm_hw.physics.amplitudes import amplitude_angles, append_amplitudes
from qnm_hw.physics.channels import CHANNELS

quick = settings(max_examples=25, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32 - 1)


def random_gates(rng, qubits, count):
    sizes = rng.integers(1, min(qubits, 2) + 1, count)
    return [Gate(str(rng.choice(list("xyz"))), tuple(rng.permutation(qubits)[:k].tolist())) for k in sizes]


def random_states(rng, rows, qubits):
    states = rng.normal(size=(rows, 2**qubits))
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def qiskit_probabilities(gates, weights, states, measured):
    circuit = QuantumCircuit(states.shape[1].bit_length() - 1)
    append_gates(circuit, gates, weights)
    return np.array([Statevector(state).evolve(circuit).probabilities(range(measured)) for state in states])


def finite_differences(function, point):
    return np.array([(function(point + h) - function(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))])


@quick
@given(seeds, st.integers(1, 8))
def test_probabilities_equal_qiskit(seed, qubits):
    rng = np.random.default_rng(seed)
    gates, weights = random_gates(rng, qubits, 25), rng.uniform(-7, 7, 25)
    states, measured = random_states(rng, 3, qubits), int(rng.integers(1, qubits + 1))
    found = Simulator(gates, qubits, measured).probabilities(weights, states)
    np.testing.assert_allclose(found, qiskit_probabilities(gates, weights, states, measured), 0, 1e-12)


@quick
@given(seeds, st.integers(1, 6))
def test_the_template_prepares_signed_and_sparse_amplitudes(seed, qubits):
    rng = np.random.default_rng(seed)
    vector = rng.normal(size=2**qubits) * (rng.random(2**qubits) < 0.7)
    vector[rng.integers(2**qubits)] = -1
    vector /= np.linalg.norm(vector)
    circuit = QuantumCircuit(qubits)
    append_amplitudes(circuit, amplitude_angles(vector[None])[0], range(qubits))
    np.testing.assert_allclose(Statevector(circuit).data, vector, 0, 1e-12)


def test_copies_are_a_tensor_product():
    X = np.array([[3.0, -4.0, 12.0]])
    states = AmplitudeEncoding.fit(X, copies=3, standardize=False, measured=1).states(X)
    np.testing.assert_allclose(states[0], reduce(np.kron, [np.array([3, -4, 12, 0]) / 13] * 3))


@pytest.mark.parametrize("name", CHANNELS)
def test_channel_states_have_the_closed_form_bloch_vector(name):
    state = ChannelEncoding(kind=name, environment=False, copies=2).states(np.array([[4.1]]))[0]
    x, _, z = CHANNELS[name].bloch_vector(4.1)
    system = np.array([[1 + z, x], [x, 1 - z]]) / 2
    np.testing.assert_allclose(
        partial_trace(Statevector(state), [2, 3]).data, np.kron(system, system), 0, 1e-12
    )


@pytest.mark.parametrize("qubits", range(2, 9))
def test_the_entangling_geometry_has_3n_plus_1_gates_that_all_matter(qubits):
    rng = np.random.default_rng(qubits)
    gates = build_gates("entangling", qubits, 1, 1)
    loss = StatevectorLoss(
        Simulator(gates, qubits, 1), random_states(rng, 2, qubits), np.arange(2), OBJECTIVES["likelihood"]
    )
    assert (len(gates), sum(gate.controlled for gate in gates)) == (3 * qubits + 1, 2 * qubits)
    assert np.abs(loss(rng.normal(size=len(gates) + 2))[1][:-2]).min() > 1e-9


@pytest.mark.parametrize("objective", OBJECTIVES.values())
@pytest.mark.parametrize(("qubits", "classes"), [(2, 2), (3, 3), (7, 2)])
def test_both_gradients_equal_finite_differences(monkeypatch, objective, qubits, classes):
    monkeypatch.setattr(simulator_module, "_CHUNK_AMPLITUDES", 1)  # several chunks
    rng = np.random.default_rng(qubits)
    gates, states = random_gates(rng, qubits, 20), random_states(rng, 30, qubits)
    labels, point = np.arange(30) % classes, np.append(rng.uniform(-3, 3, 20), rng.normal(0, 0.1, classes))
    simulator = Simulator(gates, qubits, measured_qubits(classes))

    def measure(sets, rows):
        return np.array([simulator.probabilities(w, states[rows]) @ outcome_classes(classes) for w in sets])

    def plain_loss(point):
        return objective(measure([point[:20]], slice(None))[0], np.eye(classes)[labels], point[20:])[0] / 30

    expected = finite_differences(plain_loss, point)
    analytic = StatevectorLoss(simulator, states, labels, objective)(point)
    shifted = CountsTraining(gates, labels, objective, 1, 30, 0.1).loss(measure, point, np.arange(30))
    for value, gradient in (analytic, shifted):
        assert value == pytest.approx(plain_loss(point), abs=1e-12)
        np.testing.assert_allclose(gradient, expected, 0, 1e-7)


@settings(quick, max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), min_size=1, max_size=30))
def test_the_bias_equals_brute_force(rows):
    p, labels = np.array(rows).T / [[20], [1]]
    offsets = best_offsets(np.column_stack([1 - p, p]), labels.astype(int), np.zeros(2))
    least = min(np.sum((p + bias > 0.5) != labels) for bias in np.arange(-0.525, 0.55, 0.05))
    assert np.sum((p + offsets[1] > 0.5) != labels) == least


@quick
@given(seeds)
def test_no_single_offset_improves_on_three_classes(seed):
    rng = np.random.default_rng(seed)
    p, labels = rng.dirichlet(np.ones(3), 25), rng.integers(3, size=25)
    offsets = best_offsets(p, labels, np.zeros(3))
    others = [offsets + shift * unit for unit in np.eye(3) for shift in np.linspace(-1, 1, 101)]
    assert count_misses(p, labels, offsets) <= min(count_misses(p, labels, other) for other in others)
