import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import Pauli, Statevector
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import qnm_hw
from qnm_hw import QSVC, InputError, QuantumKernel
from qnm_hw.kernel import noiseless
from qnm_hw.kernel.rbf import rbf, rbf_stderr
from qnm_hw.measure.histograms import counts_from_shots
from qnm_hw.mitigation.marginals import estimate_marginals
from qnm_hw.work import BIT_STRINGS, CALIBRATION_VALUES, Setup, Template
from tests.support import stored_counts
from tests.test_settings import NamesSeen

MAP = zz_feature_map(2, reps=1)
X = np.random.default_rng(0).uniform(0, 2, (30, 2))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def true_vectors(circuit, rows, qubits=None):
    states = [Statevector(circuit.assign_parameters(row)) for row in rows]
    qubits = range(circuit.num_qubits) if qubits is None else qubits
    return np.array(
        [[[s.expectation_value(Pauli(axis), [q]).real for axis in "XYZ"] for q in qubits] for s in states]
    )


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([None, [0, 3], [2]]))
def test_exact_features_are_qiskits_expectation_values(seed, system):
    circuit = QuantumCircuit(5).compose(efficient_su2(3, reps=1), [3, 0, 4])  # qubits 1 and 2 are idle
    rows = np.random.default_rng(seed).uniform(-3, 3, (3, circuit.num_parameters))
    found = QuantumKernel(circuit, system, overlap="projected", backend="exact").features(rows)
    assert found == pytest.approx(true_vectors(circuit, rows, system), abs=1e-12)


def test_matrix_product_states_give_the_same_vectors(monkeypatch):
    monkeypatch.setattr(noiseless, "VECTORS_UP_TO", 2)
    circuit = QuantumCircuit(5).compose(efficient_su2(5, reps=2, entanglement="linear"), [3, 0, 4, 1, 2])
    rows = np.random.default_rng(1).uniform(-3, 3, (2, circuit.num_parameters))
    found = QuantumKernel(circuit, overlap="projected", backend="exact").features(rows)
    assert found == pytest.approx(true_vectors(circuit, rows), abs=1e-7)


def test_the_kernel_is_the_gaussian_of_the_features_and_each_state_is_bought_once():
    kernel = QuantumKernel(MAP, overlap="projected", backend="aer", shots=2000, gamma=0.5)
    assert kernel.plan(X).circuits == 3 * len(X)
    features = kernel.features(X).reshape(len(X), -1)
    counts = stored_counts("qnm.db")
    assert kernel.evaluate(X) == pytest.approx(rbf_kernel(features, gamma=0.5))
    wider = clone(kernel).set_params(gamma=2.0)
    assert wider.evaluate(X[:4], X[2:]) == pytest.approx(rbf_kernel(features[:4], features[2:], gamma=2.0))
    assert stored_counts("qnm.db") == counts
    assert kernel.plan(X + 1, X).circuits == 3 * len(X)
    assert np.load(qnm_hw.export("last", "out.npz"))["bloch"].shape == (len(X), 3, 2)
    with pytest.raises(InputError, match="projected"):
        QuantumKernel(MAP, backend="exact").features(X)


def test_error_bars_hold_with_tiles_and_rounds_and_mitigation_helps():
    settings = {"overlap": "projected", "shots": 100, "tiles": 3, "rounds": 4, "zne_scales": [1, 3]}
    kernel = QuantumKernel(MAP, backend="fake_guadalupe", **settings)
    truth, misses = true_vectors(MAP, X), {}
    for mitigation in ("raw", "readout", "zne"):
        vectors, errors = kernel.set_params(mitigation=mitigation).features(X, return_stderr=True)
        misses[mitigation] = abs(np.sum(vectors * truth) / np.sum(truth**2) - 1)
    assert misses["zne"] < 0.02 < misses["raw"] and misses["readout"] < misses["raw"]
    assert 0.7 < np.sqrt(np.mean(((vectors - truth) / errors) ** 2)) < 1.3
    assert len(qnm_hw.runs()) == 1


def test_the_kernels_error_matches_its_scatter():
    rng = np.random.default_rng(2)
    vectors, errors = rng.uniform(-0.5, 0.5, (6, 9)), rng.uniform(0.01, 0.04, (6, 9))
    draws = vectors + errors * rng.normal(size=(2000, 6, 9))
    scatter = np.sqrt(np.mean([(rbf(d, d, 0.7) - rbf(vectors, vectors, 0.7)) ** 2 for d in draws], axis=0))
    assert rbf_stderr((vectors, vectors), (errors, errors), 0.7) == pytest.approx(scatter, rel=0.1)


def made_up(chances, misread, rounds, repeated=False):
    """Estimates of one tile whose qubits read 1 with these chances, shaped (rows, qubits)."""
    rng, bits = np.random.default_rng(3), chances.shape[1]
    template, calibration = (Template(b"", scale, 1, bits, 1.0, rounds, BIT_STRINGS) for scale in (1.0, None))

    def counts(of, chances):
        read = chances + misread * (1 - 2 * chances)
        shots = rng.random((len(read), 2000, 1 if repeated else rounds, bits)) < read[:, None, None]
        register = np.broadcast_to(shots, (len(read), 2000, rounds, bits)).reshape(len(read), 2000, -1)
        return counts_from_shots(np.packbits(register, axis=-1, bitorder="little")[..., ::-1], of)

    rows = np.arange(len(chances), dtype=float)[:, None]
    piece = {
        template: (rows, counts(template, chances)),
        calibration: (CALIBRATION_VALUES, counts(calibration, np.repeat([[0.0], [1.0]], bits, axis=1))),
    }
    qubits = [list(range(bits))]
    return estimate_marginals(
        Setup("device", False, qubits, qubits, (template,), calibration), lambda: [piece], rows
    )


def test_a_wide_tile_is_corrected_qubit_by_qubit_and_a_dead_qubit_spoils_no_other():
    chances, misread = np.random.default_rng(4).random((20, 40)), np.linspace(0, 0.1, 40)
    misread[7] = 0.5
    found = made_up(chances, misread, rounds=2)
    pulls = (found["readout"].value - (1 - 2 * chances)) / found["readout"].stderr
    assert np.delete(pulls, 7, axis=1).std() == pytest.approx(1, abs=0.15)
    assert (found["readout"].value[:, 7] == found["raw"].value[:, 7]).all()
    assert found.notes[0].startswith("Qubit 7: Readout was not corrected")


def test_rounds_that_repeat_each_other_do_not_shrink_the_error():
    found = made_up(np.full((5, 3), 0.5), 0.0, rounds=4, repeated=True)
    assert found["raw"].noise == pytest.approx(2000**-0.5, rel=0.02)


def test_more_qubits_than_a_histogram_holds():
    circuit = QuantumCircuit(20)
    for qubit, angle in enumerate(ParameterVector("x", 20)):
        circuit.ry(angle, qubit)
    rows = np.random.default_rng(5).uniform(0, 3, (2, 20))
    found = QuantumKernel(circuit, overlap="projected", backend="aer", shots=4000).features(rows)
    assert found == pytest.approx(np.stack([np.sin(rows), 0 * rows, np.cos(rows)], axis=-1), abs=0.07)


def test_a_classifier_predicts_alike_after_pickling_and_measures_only_new_states(tmp_path):
    kernel = QuantumKernel(MAP, overlap="projected", backend="fake_manila", shots=200, rounds=4)
    labels = X[:, 0] > 1
    model = QSVC(kernel, C=10.0).fit(X[:24], labels[:24])
    expected = model.decision_function(X[:24])
    assert np.mean((expected > 0) == labels[:24]) > 0.9
    reader = NamesSeen(pickle.dumps(model))
    (tmp_path / "qnm.db").unlink()
    copy = reader.load()
    assert {module for module, _ in reader.own} == {"qnm_hw"}
    assert copy.decision_function(X[:24]) == pytest.approx(expected)
    assert not (tmp_path / "qnm.db").exists()
    assert copy.predict(X[24:]).shape == (6,) and len(qnm_hw.runs()) == 1


def test_a_device_gives_the_same_vectors(ibm):
    settings = {"overlap": "projected", "shots": 200, "rounds": 4, "tiles": 2, "max_qpu_seconds": 60}
    kernel = QuantumKernel(MAP, backend="ibm_manila", **settings)
    assert kernel.features(X[:3]) == pytest.approx(true_vectors(MAP, X[:3]), abs=0.2)
    assert len(ibm.jobs) == 1 and not kernel.simulated


def test_states_that_do_not_differ_are_reported():
    kernel = QuantumKernel(MAP, overlap="projected", backend="aer", shots=100)
    with pytest.warns(UserWarning, match="no signal"):
        kernel.evaluate(1e-5 * X)
