"""A pair is bought once whoever asks, keys name meaning, and a fitted model carries what it needs."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import z_feature_map

import qnm_hw
from qnm_hw import QKRR, InputError, QnmError, QuantumKernel, spec
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.overlap_tests.base import OverlapTest, side_by_side
from tests.kernel.test_quantum_kernel import damping, measured_pairs
from tests.support import query, small_job, stored_counts

LINE = np.linspace(0, 2, 40)[:, None]


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "qnm.db"


def rotation():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("x"), 0)
    return circuit


def angles(job, tmp_path):
    """The job's states, from a run elsewhere."""
    run = qnm_hw.run(job, tmp_path / "other.db", backend="exact", learn=False)
    return np.load(qnm_hw.export(run.id, tmp_path / "other.npz", tmp_path / "other.db"))["theta"][:, None]


@pytest.mark.parametrize("job_first", [True, False])
@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
def test_a_job_and_a_kernel_share_their_pairs_in_either_order(db, tmp_path, backend, job_first):
    job = small_job(backend=backend, zne_scales=[1, 3, 5] if backend == "aer" else [1])
    X, kernel = angles(job, tmp_path), QuantumKernel(damping(), backend=backend, shots=1024, mitigation="raw")
    if job_first:
        qnm_hw.run(job, learn=False)
    else:
        kernel.evaluate(X[::-1])
    counts = stored_counts(db)
    assert qnm_hw.plan(job).executions == kernel.plan(X).executions == 0
    exported = np.load(qnm_hw.export(qnm_hw.run(job, learn=False).id, "job.npz"))
    assert np.array_equal(exported["gram_raw"], kernel.evaluate(X)) and stored_counts(db) == counts


def test_a_prediction_and_a_kernel_share_their_pairs(db, tmp_path):
    job = small_job(samples=25, backend="aer")
    X, new = angles(job, tmp_path), angles(small_job(data={"values": [0.77, 1.33]}), tmp_path)
    kernel = QuantumKernel(damping(), backend="aer", shots=1024)
    qnm_hw.run(job)
    qnm_hw.predict("last", [0.77])
    assert kernel.plan(new[:1], X).executions == 0
    kernel.evaluate(new[1:], np.vstack([X, new[1:]]))
    counts = stored_counts(db)
    (row,) = qnm_hw.predict(qnm_hw.runs()[0].id, [1.33]).rows
    assert row["prediction"] < 0.1 and stored_counts(db) == counts


def test_landmarks_take_the_pairs_that_a_full_matrix_measured(db):
    settings = {"circuit": rotation(), "backend": "aer"}
    QuantumKernel(**settings).evaluate(LINE[:12])
    found = QuantumKernel(**settings, design="landmarks", landmarks=3).evaluate(LINE[:12])
    assert len(measured_pairs(db)) == 12 * 13 // 2
    assert found == pytest.approx(np.cos((LINE[:12] - LINE[:12].T) / 2) ** 2, abs=0.05)


def test_a_kernels_run_can_be_exported_whole_or_as_a_block(db):
    kernel = QuantumKernel(rotation(), backend="aer")
    block = kernel.evaluate(LINE[:2], LINE[10:13])
    assert np.array_equal(np.load(qnm_hw.export("last", "block.npz"))["gram_raw"][:2, 2:], block)
    X = LINE[[12, 0, 30, 1]]
    whole = kernel.evaluate(X)
    assert np.array_equal(np.load(qnm_hw.export("last", "whole.npz"))["gram_raw"], whole)


def test_a_run_is_charged_only_its_part_of_a_shared_job(db):
    jobs = [
        small_job(
            data={"samples": 20, "time": t}, overlap="bell", design="landmarks", backend="aer", qpu_seconds=30
        )
        for t in (1, 2)
    ]
    first, second = (qnm_hw.run(job, learn=False).info for job in jobs)
    assert second.pieces == 2 and second.qpu_seconds == pytest.approx(first.qpu_seconds, rel=0.2)


# What the code chooses where a key is left out and its default is None.
CHOSEN = {
    "data": {"bath": "lorentzian", "range": [0.1, 3.0], "time": 2.0},
    "measure": {"landmarks": 3, "twirling": True, "rep_delay_us": 250},
}


@pytest.mark.parametrize("backend", ["fake_manila", "ibm_manila"])
def test_spelling_out_any_default_costs_nothing(db, ibm, backend):
    job = {"data": {"channel": "amplitude_damping"}, "measure": {"backend": backend, "design": "landmarks"}}
    job["measure"]["max_qpu_seconds"] = 9000
    first = qnm_hw.run(job, learn=False, yes=True, detach=True)
    assert qnm_hw.plan({**job, "seed": 7, "name": ""}).run == first.id
    for name, table in {"data": spec.Data, "measure": spec.Measure, "learn": spec.Learn}.items():
        defaults = {key: field.default for key, field in table.model_fields.items()} | CHOSEN.get(name, {})
        for key, value in defaults.items():
            if key != "label":  # it belongs to a circuit of one's own
                spelled = {**job, name: {key: value, **job.get(name, {})}}
                assert qnm_hw.plan(spelled).run == first.id, key


def test_a_new_overlap_test_is_one_object_in_the_table(db, monkeypatch):
    def build(first, second, system):  # the swap test with its answer flipped
        circuit = side_by_side(first, second, ancillas=1, bits=1, name="flipped")
        ancilla, width = 2 * first.num_qubits, first.num_qubits
        circuit.h(ancilla)
        circuit.cswap(ancilla, system[0], width + system[0])
        circuit.h(ancilla)
        circuit.x(ancilla)
        circuit.measure(ancilla, 0)
        return circuit

    monkeypatch.setitem(OVERLAP_TESTS, "flipped", OverlapTest("Flipped", build, lambda bits: bits[..., 0]))
    result = qnm_hw.run(
        small_job(samples=80, overlap="flipped", backend="aer", design="landmarks", shots=50_000)
    )
    assert result.recommended["gram_rmse"] < 0.02 and result.recommended["r2"] > 0.9


@pytest.mark.parametrize("move", ["renamed", "another machine"])
def test_a_pickled_model_predicts_the_same_without_its_database(tmp_path, monkeypatch, move):
    (tmp_path / "lab").mkdir()
    monkeypatch.chdir(tmp_path / "lab")
    model = QKRR(QuantumKernel(rotation(), backend="fake_manila")).fit(LINE, LINE[:, 0])
    pickled, expected = pickle.dumps(model), model.predict([[0.5], [1.5]])
    monkeypatch.chdir(tmp_path)
    if move == "renamed":
        (db := tmp_path / "lab" / "qnm.db").rename("old.db")
    else:
        db = tmp_path / "qnm.db"
        shutil.rmtree("lab")
    found = pickle.loads(pickled).predict([[0.5], [1.5]])
    assert found == pytest.approx(expected, abs=1e-9) and found == pytest.approx([0.5, 1.5], abs=0.03)
    assert len(measured_pairs(db)) == 2 * 41


def test_a_pickled_model_keeps_what_was_spent_under_its_cap(db, ibm):
    kernel = QuantumKernel(rotation(), backend="ibm_manila", shots=256)
    kernel.set_params(max_qpu_seconds=kernel.plan(LINE[::8]).least_cap + 0.5)
    pickled = pickle.dumps(QKRR(kernel, alpha=0.1).fit(LINE[::8], LINE[::8, 0]))
    db.unlink()
    model = pickle.loads(pickled)
    assert model.predict(LINE[:1]) == pytest.approx(0, abs=0.3)
    with pytest.raises(QnmError, match="spent already"):
        model.predict([[0.7]])
    assert len(ibm.jobs) == 1


def test_a_relative_database_is_one_file_wherever_a_worker_started(db, tmp_path, monkeypatch):
    pickled = pickle.dumps(QuantumKernel(rotation(), backend="aer"))
    (tmp_path / "worker").mkdir()
    monkeypatch.chdir(tmp_path / "worker")
    pickle.loads(pickled).evaluate(LINE[:2])
    assert query(db, "SELECT count(*) FROM runs") == [(1,)] and not list((tmp_path / "worker").iterdir())


def test_data_frames_match_by_name_as_csv_columns_do():
    kernel, X = (
        QuantumKernel(z_feature_map(2), backend="exact"),
        np.array([[0.1, 0.9], [0.4, 0.2], [1.0, 0.3]]),
    )
    mixed = np.column_stack([X[:, 1], 2 * X[:, 0]])
    expected = kernel.evaluate(mixed[:, ::-1], X)
    assert np.array_equal(kernel.evaluate(pd.DataFrame(mixed, columns=["X_1", "X0"]), X), expected)
    assert np.array_equal(kernel.evaluate(pd.DataFrame(mixed[:, ::-1], columns=["x1", "x2"]), X), expected)
    with pytest.raises(InputError, match="no column"):
        kernel.evaluate(pd.DataFrame(X, columns=["x1", "other"]))
