"""What users of Qiskit and qiskit-machine-learning bring: their backends, circuits and calls."""

import io
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import QubitProperties
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_machine_learning import algorithms as peer
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel, TrainableFidelityStatevectorKernel
from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
from qiskit_machine_learning.optimizers import COBYLA
from sklearn.base import clone
from sklearn.decomposition import KernelPCA

import qnm_hw
from qnm_hw import QKRR, InputError, QnmError, QuantumKernel
from qnm_hw.store.database import Database
from qnm_hw.store.setups import load_setup
from tests.kernel.test_quantum_kernel import damping, true_overlaps
from tests.stand_in.service import TOKEN
from tests.support import small_job, stored_counts

X = np.random.default_rng(3).uniform(0, 2, (24, 2))
CLASSES = (X[:, 0] > X[:, 1]).astype(int)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "k.db"


def noisy(two_qubit_error):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(two_qubit_error, 2), ["cx"])
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.01), ["sx", "x"])
    model.add_readout_error(ReadoutError([[0.95, 0.05], [0.1, 0.9]]), [1])
    return AerSimulator(noise_model=model)


@pytest.mark.parametrize(
    "simulator",
    [noisy(0.04), AerSimulator.from_backend(FakeManilaV2()), GenericBackendV2(3, seed=1)],
    ids=["own", "from_backend", "generic"],
)
def test_a_simulators_own_noise_gives_its_own_counts(db, simulator):
    kernel = QuantumKernel(damping(), backend=simulator, shots=100_000, mitigation="raw", db=db)
    ours = kernel.evaluate([[1.0]])[0, 0]
    circuit = load_setup(Database(db), 1).templates[0].circuit.assign_parameters([1.0, 1.0])
    theirs = simulator.run(circuit, shots=100_000, seed_simulator=1).result().get_counts()["00"] / 100_000
    assert ours == pytest.approx(theirs, abs=0.005) and ours < 0.995
    assert kernel.simulated and qnm_hw.replay("last", db).info.simulated
    assert stored_counts(db)[:2] == stored_counts(db)[2:]


def test_two_noise_models_never_share_counts_and_equal_ones_do(db):
    def overlap(simulator):
        return QuantumKernel(damping(), backend=simulator, db=db).evaluate([[1.0]])[0, 0]

    simulator = noisy(0.01)
    first = overlap(simulator)
    assert overlap(noisy(0.01)) == first and len(qnm_hw.runs(db)) == 1
    simulator.options.noise_model.add_all_qubit_quantum_error(depolarizing_error(0.2, 1), ["rz"])
    assert overlap(simulator) < first - 0.2


@pytest.mark.parametrize(
    ("gates", "width", "simulator"),
    [
        (["h"], 1, AerSimulator),
        (["h", "x"], 1, AerSimulator),
        (["cz"], 2, partial(AerSimulator.from_backend, FakeManilaV2())),
    ],
)
def test_errors_that_would_never_act_are_refused(db, gates, width, simulator):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, width), gates)
    with pytest.raises(InputError, match=f"errors on {gates[0]} would never act"):
        QuantumKernel(damping(), backend=simulator(noise_model=model), db=db).evaluate([[1.0]])


@pytest.mark.parametrize("couplers", [None, [[0, 1], [1, 2], [2, 3], [3, 4]]])
def test_own_noise_acts_on_chosen_qubits_and_under_a_coupling_map(db, couplers):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.2, 2), ["cz"])
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("x"), 0)
    circuit.cx(0, 1)
    simulator = AerSimulator(noise_model=model, coupling_map=couplers)
    found = QuantumKernel(circuit, backend=simulator, qubits=[3, 4], db=db).evaluate([[1.0]])
    assert found[0, 0] == pytest.approx(0.8**2 + (1 - 0.8**2) / 4, abs=0.02)
    assert sorted(load_setup(Database(db), 1).qubits[0]) == [3, 4]


def test_a_fake_backend_with_other_lifetimes_is_not_its_name():
    fake = FakeManilaV2()
    kernel = QuantumKernel(damping(), backend=fake)
    assert kernel.origin == "fake_manila (simulated)"
    fake.target.qubit_properties = [QubitProperties(t1=1e-5, t2=1e-5)] * 5
    assert kernel.origin == "aer_with_own_noise (simulated)"


def test_a_fake_backend_is_its_name_until_it_is_changed(db):
    fake = FakeManilaV2()
    first = qnm_hw.run(small_job(samples=2), db, learn=False)
    assert qnm_hw.run(small_job(samples=2), db, backend=fake, learn=False).id == first.id
    for properties in fake.target["cx"].values():
        properties.error = 0.1
    changed = qnm_hw.run(small_job(samples=2), db, backend=fake, learn=False)
    assert changed.overlaps[0]["gram_rmse"] > 2 * first.overlaps[0]["gram_rmse"]


def test_a_device_object_runs_under_the_cap_and_its_token_is_never_pickled(db, ibm):
    kernel = QuantumKernel(damping(), backend=QiskitRuntimeService().backend("ibm_manila"), shots=64, db=db)
    with pytest.raises(InputError, match="max_qpu_seconds"):
        kernel.evaluate([[1.0]])
    model = QKRR(clone(kernel).set_params(max_qpu_seconds=60, qubits=[3, 4]), alpha=0.1).fit(
        X[:3, :1], X[:3, 0]
    )
    assert not model.simulated_ and len(ibm.jobs) == 1
    assert sorted(load_setup(Database(db), 1).qubits[0]) == [3, 4]
    assert TOKEN.encode() not in pickle.dumps([kernel, model]) + db.read_bytes()


def measured(circuit):
    return circuit.measure_all(inplace=False)


@pytest.mark.parametrize(
    "change",
    [
        measured,
        lambda circuit: transpile(circuit, FakeFez(), seed_transpiler=1),
        lambda circuit: transpile(measured(circuit), FakeFez(), initial_layout=[7, 3], seed_transpiler=1),
        lambda circuit: qasm3.loads(qasm3.dumps(transpile(circuit, FakeFez(), seed_transpiler=1))),
    ],
    ids=["measured", "transpiled", "routed", "through_qasm"],
)
def test_circuits_as_people_have_them(db, change):
    circuit = zz_feature_map(2)
    truth, theirs = true_overlaps(circuit, X[:3]), change(circuit)
    assert QuantumKernel(theirs, backend="exact").evaluate(X[:3]) == pytest.approx(truth, abs=1e-9)
    assert QuantumKernel(theirs, backend="aer", db=db).evaluate(X[:3]) == pytest.approx(truth, abs=0.03)


def through_qpy(circuit):
    file = io.BytesIO()
    qpy.dump(circuit, file)
    return qpy.load(io.BytesIO(file.getvalue()))[0]


@pytest.mark.parametrize("stored", [QuantumCircuit.copy, through_qpy])
@pytest.mark.parametrize(
    "options",
    [
        {"backend": FakeManilaV2(), "initial_layout": [4, 0, 2], "optimization_level": 1},
        {"basis_gates": ["u", "cx"], "optimization_level": 3},  # which turns the swap into a layout
    ],
)
def test_a_transpiled_circuit_keeps_the_numbers_of_its_system_qubits(db, options, stored):
    circuit, rows = zz_feature_map(3), X[:9, 0].reshape(3, 3)
    circuit.swap(0, 2)
    theirs = stored(transpile(circuit, seed_transpiler=1, **options))
    found = QuantumKernel(theirs, [0], overlap="bell", backend="exact").evaluate(rows)
    assert found == pytest.approx(true_overlaps(circuit, rows, system=[0]))
    whole = QuantumKernel(theirs, [0, 1, 2], backend="exact").evaluate(rows)
    assert whole == pytest.approx(true_overlaps(circuit, rows))


def test_a_circuit_may_start_with_initialize(db):
    circuit = QuantumCircuit(2)
    circuit.initialize([0.6, 0, 0, 0.8j])
    circuit.rz(Parameter("x"), 0)
    expected = abs(0.36 + 0.64 * np.exp(1j)) ** 2
    found = QuantumKernel(circuit, backend="aer", db=db).evaluate([[0.5]], [[1.5]])
    assert found[0, 0] == pytest.approx(expected, abs=0.02)
    circuit.initialize([1, 0], 0)
    with pytest.raises(InputError, match="'reset' is not a unitary gate"):
        QuantumKernel(circuit, backend="exact").evaluate([[0.5]])


@pytest.mark.parametrize("backend", ["exact", "aer"])
@pytest.mark.parametrize("circuit", [raw_feature_vector(4), raw_feature_vector])
def test_amplitude_encoding(db, backend, circuit):
    vectors = np.array([[1, 0, 0, 0], [0.6, 0.8, 0, 0], [3, -1, 2, -5]])
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    kernel = QuantumKernel(circuit, backend=backend, db=db)
    for denoise in (False, True):
        assert kernel.evaluate(vectors, denoise=denoise) == pytest.approx((unit @ unit.T) ** 2, abs=0.03)
    with pytest.raises(InputError, match="only zeros"):
        kernel.evaluate([[0, 0, 0, 0]])


def test_fifteen_qubits_give_the_closed_form(db):
    kernel = QuantumKernel(z_feature_map(15, reps=1), backend="aer", db=db)
    assert kernel.evaluate(np.zeros(15), np.full(15, 0.1))[0, 0] == pytest.approx(
        np.cos(0.1) ** 30, abs=0.015
    )


def test_bit_flips_are_tolerated_on_request_and_said(db):
    kernel = QuantumKernel(z_feature_map(3, reps=1), backend="aer", flips=1, db=db)
    with pytest.warns(UserWarning, match="up to 1 flipped"):
        found = kernel.evaluate([np.zeros(3), np.full(3, 0.5)])
    flip = np.sin(0.5) ** 2
    assert found[0, 1] == pytest.approx((1 - flip) ** 3 + 3 * flip * (1 - flip) ** 2, abs=0.015)
    assert kernel.set_params(flips="auto").evaluate([np.zeros(3)], [np.full(3, 0.5)]) < found[0, 1] - 0.3


def test_a_tolerance_that_cannot_be_had_is_refused(db):
    kernel, rows = QuantumKernel(z_feature_map(2, reps=1), backend="aer", flips=2, db=db), X[:2]
    with pytest.raises(InputError, match="every shot succeeds"):
        kernel.evaluate(rows)
    with pytest.raises(InputError, match="every shot succeeds"):
        qnm_hw.run({**small_job(), "learn": {"flips": 2}}, db, learn=False)
    assert not db.exists()
    with pytest.raises(InputError, match="a state with itself"):
        kernel.set_params(flips="on").evaluate(rows[0], rows[1])
    with pytest.warns(UserWarning, match="up to 1 flipped"):
        assert kernel.evaluate(rows)[0, 1] == pytest.approx(
            1 - np.prod(np.sin(rows[0] - rows[1]) ** 2), abs=0.02
        )


def test_the_peers_argument_names_and_an_empty_second_argument():
    kernel = QuantumKernel(feature_map=zz_feature_map(2), backend="exact")
    assert kernel.evaluate(x_vec=X[:2], y_vec=X[2:5]) == pytest.approx(
        true_overlaps(kernel.circuit, X[:2], X[2:5])
    )
    assert kernel.evaluate(X[0], X[:0]).shape == (1, 0) and kernel.num_features == 2


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (lambda kernel: peer.QSVC(quantum_kernel=kernel), CLASSES),
        (lambda kernel: peer.QSVR(quantum_kernel=kernel), X[:, 0]),
        (lambda kernel: peer.PegasosQSVC(quantum_kernel=kernel, C=100, num_steps=30, seed=5), CLASSES),
    ],
    ids=["QSVC", "QSVR", "PegasosQSVC"],
)
def test_the_peers_models_score_as_on_its_own_kernel(model, labels):
    circuit = z_feature_map(2, reps=1)
    kernels = (
        QuantumKernel(feature_map=circuit, backend="exact"),
        FidelityStatevectorKernel(feature_map=circuit),
    )
    ours, theirs = (model(kernel).fit(X[:16], labels[:16]).score(X[16:], labels[16:]) for kernel in kernels)
    assert ours == pytest.approx(theirs, abs=1e-3) and ours > 0.5


def test_the_peers_trainer_finds_the_same_parameters():
    angles, circuit = ParameterVector("θ", 1), QuantumCircuit(2)
    circuit.ry(angles[0], [0, 1])
    settings = {"feature_map": circuit.compose(zz_feature_map(2)), "training_parameters": angles}
    kernels = QuantumKernel(**settings, backend="exact"), TrainableFidelityStatevectorKernel(**settings)
    with pytest.raises(QnmError, match="assign_training_parameters"):
        kernels[0].evaluate(X)
    ours, theirs = (
        QuantumKernelTrainer(kernel, optimizer=COBYLA(maxiter=8), initial_point=[1.0]).fit(X, CLASSES)
        for kernel in kernels
    )
    assert ours.optimal_point == pytest.approx(theirs.optimal_point, abs=1e-3) and ours.optimal_point != 1
    assert ours.quantum_kernel.evaluate(X) == pytest.approx(theirs.quantum_kernel.evaluate(X), abs=1e-3)


def test_enforce_psd_serves_kernel_pca(db):
    kernel = QuantumKernel(zz_feature_map(2), backend="aer", shots=100, db=db)
    with pytest.raises(ValueError, match="negative eigenvalues"):
        KernelPCA(kernel="precomputed").fit(kernel.evaluate(X))
    matrix = kernel.set_params(enforce_psd=True).evaluate(X)
    assert KernelPCA(kernel="precomputed").fit_transform(matrix).shape[0] == len(X)
    assert matrix == pytest.approx(true_overlaps(kernel.circuit, X), abs=0.2)


@pytest.mark.parametrize("name", ["delay", "measure"])
def test_what_no_state_is_made_of_is_refused_by_name(db, name):
    circuit = QuantumCircuit(1, 1)
    circuit.ry(Parameter("x"), 0)
    circuit.delay(Parameter("t"), 0) if name == "delay" else circuit.measure(0, 0)
    circuit.h(0)
    with pytest.raises(InputError, match=f"'{name}' is not a unitary gate"):
        QuantumKernel(circuit, backend="fake_manila", db=db).evaluate(X[:2, : circuit.num_parameters])


def test_rows_and_blocks_of_a_data_frame_go_by_name():
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("a"), 0)
    circuit.ry(2 * Parameter("b"), 1)
    kernel, truth = QuantumKernel(circuit, backend="exact"), true_overlaps(circuit, X)
    frame = pd.DataFrame({"b": X[:, 1], "sample": "text", "a": X[:, 0]})
    assert kernel.evaluate(frame.iloc[0], frame) == pytest.approx(truth[:1])
    unnamed = pd.DataFrame(X, columns=["u", "v"])
    assert kernel.evaluate(unnamed, unnamed[["v", "u"]]) == pytest.approx(truth)


def test_the_peers_models_buy_each_pair_once_on_a_noisy_backend(db):
    circuit = z_feature_map(2, reps=1)
    ours = QuantumKernel(feature_map=circuit, backend=FakeManilaV2(), db=db)
    ours.evaluate(X)
    found, expected = (
        peer.PegasosQSVC(quantum_kernel=kernel, C=100, num_steps=30, seed=5).fit(X, CLASSES).predict(X)
        for kernel in (ours, FidelityStatevectorKernel(feature_map=circuit))
    )
    assert np.mean(found == expected) > 0.9 and len(qnm_hw.runs(db)) == 1
