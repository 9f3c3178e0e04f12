import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RYGate, efficient_su2, pauli_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector, partial_trace, random_unitary
from sklearn.base import clone

import qnm_hw
from qnm_hw import InputError, QnmError, QuantumKernel
from qnm_hw.kernel.stored import stored_estimates
from qnm_hw.measure import clock
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import measure_request
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.measure.request import MeasuredCircuit, Request
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Measure
from qnm_hw.store.blobs import from_npy
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunRecord
from tests.support import query

RNG = np.random.default_rng(0)
ANGLES = RNG.uniform(0, 3, (40, 1))


def damping():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cry(Parameter("t"), 0, 1)
    circuit.cx(1, 0)
    return circuit


def true_overlaps(circuit, left, right=None, system=None):
    environment = [q for q in range(circuit.num_qubits) if system is not None and q not in system]
    rho, sigma = (
        [partial_trace(Statevector(circuit.assign_parameters(row)), environment).data for row in rows]
        for rows in (left, left if right is None else right)
    )
    return np.array([[np.trace(a @ b).real for b in sigma] for a in rho])


def measured_pairs(db):
    """Every stored row at noise scale 1, as the set of its two states."""
    rows = [from_npy(blob) for (blob,) in query(db, "SELECT parameter_values FROM pubs WHERE template = 0")]
    return [frozenset(map(tuple, row.reshape(2, -1))) for row in np.concatenate(rows)]


def random_family(qubits, rng):
    circuit, x = QuantumCircuit(qubits), ParameterVector("x", 3)
    angles = [x[0], 2 * x[1] - 0.3, x[0] * x[2], x[2].sin() + x[1]]
    for angle in angles:
        a, *others = rng.permutation(qubits).tolist()
        circuit.unitary(random_unitary(2, seed=int(rng.integers(1000))), [a])
        if others:
            getattr(circuit, rng.choice(["cry", "rxx", "cp"]))(angle, a, others[0])
            circuit.h(others[-1])
        else:
            circuit.rx(angle, a)
    return circuit


@settings(max_examples=16, deadline=None, derandomize=True)
@given(
    system=st.integers(1, 3),
    environment=st.integers(0, 2),
    test=st.sampled_from(["inversion", "swap", "ancilla", "bell"]),
    seed=st.integers(0, 10**6),
)
def test_random_circuits_match_quantum_info(tmp_path_factory, system, environment, test, seed):
    rng = np.random.default_rng(seed)
    qubits = system + environment * (test != "inversion")
    circuit, kept = random_family(qubits, rng), rng.permutation(qubits)[:system].tolist()
    X = rng.uniform(-3, 3, (3, 3))
    truth = true_overlaps(circuit, X, system=kept)
    kernel = QuantumKernel(circuit, kept, overlap=test, backend="exact")
    assert kernel.evaluate(X) == pytest.approx(truth, abs=1e-10)
    assert kernel.evaluate(X[:1], X[1:]) == pytest.approx(truth[:1, 1:], abs=1e-10)

    # The kernel needs no overlap circuit on exact, so that one is run by itself.
    measured = OVERLAP_TESTS[test].circuit(StateFamily.of(circuit, kept))
    rows = np.array([[*a, *b] for a in X for b in X])
    db = Database(tmp_path_factory.getbasetemp() / "random.db")
    source = MeasuredCircuit.open(db, measured, Measure(backend="exact"), 0, Controls())
    run = measure_request(Request(source, rows, RunRecord("test", "", 0, {}, {})))
    found = stored_estimates(db, run, rows, OVERLAP_TESTS[test].observable(measured.num_clbits))
    assert found["raw"].value == pytest.approx(truth.ravel(), abs=1e-9)


def test_zz_feature_map_matches_qiskit_machine_learning(tmp_path):
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    circuit, X = zz_feature_map(3), RNG.uniform(0, 6, (12, 3))
    theirs = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False).evaluate(X)
    assert QuantumKernel(circuit, backend="exact").evaluate(X) == pytest.approx(theirs, abs=1e-10)
    kernel = QuantumKernel(circuit, backend="aer", db=tmp_path / "k.db")
    overlaps, errors = kernel.evaluate(X, return_stderr=True)
    scores = ((overlaps - theirs) / errors)[np.triu_indices(12, 1)]
    assert 0.7 < scores.std() < 1.3
    # The kernel has full rank, so denoising must not cut any of it off.
    assert kernel.evaluate(X, denoise=True) == pytest.approx(theirs, abs=0.025)


def test_denoising_helps_a_noisy_kernel_of_high_rank(tmp_path):
    circuit, X = zz_feature_map(4), np.random.default_rng(2).uniform(0, 6, (25, 4))
    kernel, truth = (
        QuantumKernel(circuit, backend="fake_manila", db=tmp_path / "k.db"),
        true_overlaps(circuit, X),
    )
    for rows, columns in [(slice(20), slice(20)), (slice(20, None), slice(20))]:
        plain, denoised = (
            np.linalg.norm(kernel.evaluate(X[rows], X[columns], denoise=denoise) - truth[rows, columns])
            for denoise in (False, True)
        )
        assert denoised < plain


def modified_gates():
    circuit, x = QuantumCircuit(2, global_phase=Parameter("a")), Parameter("x")
    circuit.h(0)
    circuit.append(RYGate(x).control(annotated=True).inverse(annotated=True), [0, 1])
    circuit.barrier()
    return circuit


@pytest.mark.parametrize(
    "circuit", [efficient_su2(2), pauli_feature_map(2, paulis=["Y", "XZ"]), modified_gates()]
)
def test_library_circuits_keep_their_parameter_order(circuit):
    X = RNG.uniform(0, 3, (3, circuit.num_parameters))
    assert QuantumKernel(circuit, backend="exact").evaluate(X) == pytest.approx(true_overlaps(circuit, X))


def test_a_pair_is_measured_once_in_any_order_and_by_any_copy(tmp_path):
    db, X = tmp_path / "k.db", ANGLES[:9]
    kernel = QuantumKernel(damping(), [0], overlap="bell", backend="aer", db=db)
    block = kernel.evaluate(X[:3], X[3:])
    assert len(measured_pairs(db)) == 18
    whole = clone(kernel).evaluate(X)
    assert np.array_equal(whole[:3, 3:], block) and np.array_equal(whole, whole.T)
    assert whole == pytest.approx(true_overlaps(damping(), X, system=[0]), abs=0.04)
    for copy in (
        pickle.loads(pickle.dumps(kernel)),
        QuantumKernel(damping(), [0], overlap="bell", backend="aer", db=db),
    ):
        assert np.array_equal(copy.evaluate(X[::-1], X[[0, 0, 4]]), whole[::-1, [0, 0, 4]])
    pairs = measured_pairs(db)
    assert len(pairs) == len(set(pairs)) == 45
    assert query(db, "SELECT count(*) FROM runs") == [(2,)]


def test_a_changed_circuit_or_setting_gets_its_own_counts(tmp_path):
    circuit, X = damping(), ANGLES[:3]
    kernel = QuantumKernel(circuit, [0], overlap="swap", backend="aer", db=tmp_path / "k.db")
    errors = kernel.evaluate(X, return_stderr=True)[1]
    assert (kernel.set_params(shots=512).evaluate(X, return_stderr=True)[1] > 2 * errors)[0, 1]
    circuit.cx(0, 1)
    circuit.swap(0, 1)
    circuit.ry(3 * circuit.parameters[0], 0)
    assert kernel.evaluate(X) == pytest.approx(true_overlaps(circuit, X, system=[0]), abs=0.15)


def test_each_mitigation_comes_closer_and_they_share_counts(tmp_path):
    db, X = tmp_path / "k.db", ANGLES[:8]
    kernel = QuantumKernel(damping(), backend="fake_manila", zne_scales=[1, 3], shots=50_000, db=db)
    truth = true_overlaps(damping(), X)
    raw, readout, zne = (
        np.abs(clone(kernel).set_params(mitigation=name).evaluate(X) - truth).mean()
        for name in ("raw", "readout", "zne")
    )
    assert raw > readout > 2 * zne
    assert len(measured_pairs(db)) == 36


def test_an_interrupted_evaluation_keeps_what_it_measured(tmp_path, monkeypatch):
    db, simulate, calls = tmp_path / "k.db", OfflineExecutor.run, []
    kernel = QuantumKernel(damping(), backend="aer", shots=300_000, db=db)

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return simulate(*arguments)

    monkeypatch.setattr(OfflineExecutor, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kernel.evaluate(ANGLES[:12])
    overlaps, errors = kernel.evaluate(ANGLES[:13], return_stderr=True)
    assert query(db, "SELECT sum(executed) FROM pieces") == [(91 * 300_000,)]
    assert overlaps == pytest.approx(true_overlaps(damping(), ANGLES[:13]), abs=0.005)
    assert errors.max() < 0.5 / 300_000**0.5 * 1.01


def test_landmarks_complete_a_low_rank_kernel_and_are_kept(tmp_path):
    db = tmp_path / "k.db"
    kernel = QuantumKernel(
        damping(), [0], overlap="bell", backend="aer", design="landmarks", landmarks=5, db=db
    )
    truth = true_overlaps(damping(), ANGLES, system=[0])
    assert np.abs(kernel.evaluate(ANGLES, denoise=True) - truth).mean() < 0.02
    stored = len(measured_pairs(db))
    assert stored <= 40 * 5 + 16
    again = QuantumKernel(**kernel.get_params()).evaluate(ANGLES[:10], ANGLES[10:])
    assert np.abs(again - truth[:10, 10:]).mean() < 0.02
    assert len(measured_pairs(db)) <= stored + 16


def test_too_few_landmarks_are_refused_before_anything_is_measured(tmp_path):
    kernel = QuantumKernel(
        zz_feature_map(2), backend="aer", design="landmarks", landmarks=3, db=tmp_path / "k.db"
    )
    with pytest.raises(QnmError, match="rank was too low"):
        kernel.evaluate(RNG.uniform(0, 6, (30, 2)))
    assert not qnm_hw.runs(kernel.db)


def test_plan_counts_only_what_is_missing(tmp_path):
    db = tmp_path / "k.db"
    kernel = QuantumKernel(damping(), backend="aer", shots=100, db=db)
    assert kernel.plan(ANGLES[:4]).executions == 1000 and not db.exists()
    kernel.evaluate(ANGLES[:4])
    assert [kernel.plan(ANGLES[:n]).executions for n in (4, 5)] == [0, 500]


def test_a_device_needs_a_cap_which_all_copies_share(tmp_path, ibm, monkeypatch):
    kernel = QuantumKernel(damping(), backend="ibm_manila", shots=2000, db=tmp_path / "k.db")
    with pytest.raises(InputError, match="max_qpu_seconds"):
        kernel.evaluate(ANGLES[:3])
    assert not ibm.jobs and not kernel.simulated
    kernel.set_params(max_qpu_seconds=kernel.plan(ANGLES[:3]).least_cap + 1)
    copies = [clone(kernel), pickle.loads(pickle.dumps(kernel))]
    overlaps = kernel.evaluate(ANGLES[:3])
    assert overlaps == pytest.approx(true_overlaps(damping(), ANGLES[:3]), abs=0.12)
    for copy in copies:
        with pytest.raises(QnmError, match="spent already"):
            copy.evaluate(ANGLES[3:6])
    assert len(ibm.jobs) == 1

    # Stored pairs need neither a cap nor an account, and are not replaced by a simulation.
    for name in ibm.environment:
        monkeypatch.delenv(name)
    later = QuantumKernel(damping(), backend="ibm_manila", shots=2000, db=tmp_path / "k.db")
    assert np.array_equal(later.evaluate(ANGLES[:3]), overlaps) and later.origin == "ibm_manila"


def test_repeating_an_interrupted_call_collects_the_devices_job(tmp_path, ibm, monkeypatch):
    def kernel():
        return QuantumKernel(
            damping(), backend="ibm_manila", shots=500, max_qpu_seconds=60, db=tmp_path / "k.db"
        )

    def interrupt(seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(clock, "sleep", interrupt)
        kernel().evaluate(ANGLES[:3])
    assert len(ibm.jobs) == 1
    assert kernel().evaluate(ANGLES[1:3]) == pytest.approx(true_overlaps(damping(), ANGLES[1:3]), abs=0.15)
    assert len(ibm.jobs) == 1


def test_a_fallback_to_simulation_shows(tmp_path):
    kernel = QuantumKernel(damping(), backend="ibm_manila", db=tmp_path / "k.db")
    assert kernel.simulated and kernel.origin == "fake_manila (simulated)"
    with pytest.warns(UserWarning, match="ibm_manila is simulated on fake_manila"):
        assert qnm_hw.QKRR(kernel, alpha=0.1).fit(ANGLES[:3], [0, 1, 2]).simulated_
    with pytest.raises(QnmError, match="account"):
        kernel.set_params(require_hardware=True, max_qpu_seconds=100).evaluate(ANGLES[:3])


def test_columns_named_after_parameters_go_by_name():
    kernel, X = QuantumKernel(efficient_su2(1, reps=0), backend="exact"), RNG.uniform(0, 3, (4, 2))
    frame = pd.DataFrame(X[:, ::-1], columns=["θ[1]", "θ[0]"])
    assert np.array_equal(kernel.evaluate(frame), kernel.evaluate(X))
    assert not np.allclose(kernel.evaluate(frame.to_numpy()), kernel.evaluate(X))


def measuring():
    circuit = damping()
    circuit.measure_all()
    circuit.h(0)
    return circuit


@pytest.mark.parametrize(
    ("circuit", "arguments", "X", "message"),
    [
        (damping(), {"system_qubits": [0]}, [[1.0]], "inversion test compares whole registers"),
        (damping(), {"system_qubits": [2]}, [[1.0]], "qubits from 0 to 1"),
        (damping(), {"mitigation": "best"}, [[1.0]], "mitigation: 'best' is not allowed"),
        (damping(), {"shots": 0}, [[1.0]], "shots: 0"),
        (damping(), {"backend": "fake_fes"}, [[1.0]], "fake_fez"),
        (damping(), {"max_qpu_seconds": -1}, [[1.0]], "max_qpu_seconds"),
        (damping(), {}, [[1.0, 2.0]], "1 parameters: t"),
        (damping(), {}, [[1.0], [np.nan]], "Row 1"),
        (damping(), {}, [[1j]], "real numbers"),
        (damping(), {}, np.arange(4000.0), "too many"),
        (measuring(), {}, [[1.0]], "remove measurements"),
        ("bell", {}, [[1.0]], "QuantumCircuit"),
    ],
)
def test_bad_input_is_named(tmp_path, circuit, arguments, X, message):
    with pytest.raises(InputError, match=message):
        QuantumKernel(circuit, db=tmp_path / "k.db", **arguments).evaluate(X)


def test_too_long_a_simulation_is_refused_after_a_small_trial_too(tmp_path, monkeypatch):
    kernel = QuantumKernel(damping(), backend="aer", db=tmp_path / "k.db")
    kernel.evaluate([[1.0]])
    monkeypatch.setattr("qnm_hw.limits.SIMULATION_SECONDS", 0)
    with pytest.raises(InputError, match="Simulating this run would take"):
        kernel.evaluate(np.arange(20.0))
