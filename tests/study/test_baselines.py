import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Pauli, Statevector

import qnm_hw
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.physics.overlap_tests.projected import PROJECTED, bloch_rows
from qnm_hw.physics.states import StateFamily
from qnm_hw.store.database import Database
from tests.support import command, small_job, stored_counts, write_job

WANTED = {"baselines": True}


def measured_vectors(job, db):
    result = qnm_hw.run(job, db, learn=False)
    run = KernelRun.load(Database(db), result.info)
    gram = run.projected_in(result.baselines.info).gram
    return gram.vectors(gram.plain_mitigation)[0], run.channel.bloch_vector(run.design.values[..., 0])


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.floats(-3, 3), min_size=8, max_size=8))
def test_the_three_bases_give_qiskits_pauli_expectations(values):
    circuit = efficient_su2(2, reps=1)
    state = Statevector(circuit.assign_parameters(values))
    template = PROJECTED.circuit(StateFamily.of(circuit)).remove_final_measurements(inplace=False)
    for axis, row in zip("XYZ", bloch_rows(np.array([[values]])), strict=True):
        turned = Statevector(template.assign_parameters(row))
        for qubit in range(2):
            expected = state.expectation_value(Pauli(axis), [qubit])
            assert turned.probabilities([qubit]) @ [1, -1] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("channel", CHANNELS)
def test_exact_vectors_equal_the_closed_form_at_each_time(channel, tmp_path):
    job = small_job(channel, data={"samples": 5, "time": [0.5, 1.0]}, learn=WANTED, backend="exact")
    vectors, expected = measured_vectors(job, tmp_path / "q.db")
    assert vectors.shape == (5, 2, 3, 1)  # the environment is not measured
    assert vectors[..., 0] == pytest.approx(expected, abs=1e-9)


def test_vectors_are_readout_corrected(tmp_path):
    vectors, expected = measured_vectors(small_job(learn=WANTED, shots=100_000), tmp_path / "q.db")
    # Uncorrected, the qubits of this device read ⟨σy⟩ = 0 as 0.02 or more.
    assert abs(vectors[:, 0, 1].mean()) < 0.008
    assert vectors[..., 0] == pytest.approx(expected, abs=0.04)


def test_baselines_join_a_stored_run_and_stay_apart_from_it(tmp_path, capsys):
    db, job = tmp_path / "q.db", small_job(samples=25, backend="aer", shots=64_000)
    alone = qnm_hw.run(job, db)
    job["learn"] |= WANTED
    planned = qnm_hw.plan(job, db)
    path = write_job(tmp_path / "job.toml", job)
    document = json.loads(command(capsys, "run", path, "--db", db, "--json")[1])
    baselines = document.pop("baselines")
    assert document == json.loads(json.dumps(alone.as_json()))
    assert (planned.executions, planned.baselines.executions) == (0, 25 * 3 * 64_000)
    assert baselines["executions"] == 25 * 3 * 64_000
    assert [(row["model"], row["recommended"]) for row in baselines["results"]] == [
        ("svm", False),
        ("krr", False),
    ]
    assert all(row["r2"] > 0.9 for row in baselines["results"])

    counts = stored_counts(db)
    assert qnm_hw.run(job, db).baselines.info.id == baselines["run"]
    assert stored_counts(db) == counts
    assert "Baselines on the projected kernel" in repr(qnm_hw.compare("last", db=db))


def test_a_new_run_gets_baselines_of_its_own(tmp_path):
    db, job = tmp_path / "q.db", small_job(backend="aer", learn=WANTED)
    first = qnm_hw.run(job, db, learn=False)
    again = qnm_hw.run(small_job(backend="aer"), db, learn=False, new=True)
    assert again.baselines is None
    second = qnm_hw.run(job, db, learn=False).baselines.info
    assert second.parent_id == again.id and second.id != first.baselines.info.id


def test_one_confirmation_and_one_cap_cover_a_run_and_its_baselines(ibm, tmp_path):
    db, asked = tmp_path / "q.db", []
    job = small_job(samples=2, learn=WANTED, backend="ibm_manila", qpu_seconds=4, max_qpu_seconds=12)
    with pytest.raises(qnm_hw.QnmError, match="max_qpu_seconds"):
        qnm_hw.run(job, db, learn=False, yes=True)
    assert not ibm.jobs and not qnm_hw.runs(db)

    job["measure"]["max_qpu_seconds"] = 60
    result = qnm_hw.run(job, db, learn=False, confirm=lambda plan: not asked.append(plan))
    (plan,) = asked
    assert plan.qpu_seconds == pytest.approx(result.info.qpu_seconds + result.baselines.info.qpu_seconds)
    assert len(ibm.jobs) == 2 and result.baselines.info.simulated is False


def test_equal_states_are_held_out_together_by_every_model(tmp_path):
    qnm_hw.init(tmp_path)
    table = tmp_path / "thermal_damping.csv"
    header, *rows = table.read_text(encoding="utf-8").splitlines()
    table.write_text("\n".join([header, *np.repeat(rows[:15], 2)]), encoding="utf-8")
    job = qnm_hw.load_job(tmp_path / "thermal_damping.toml").measuring(backend="aer")
    result = qnm_hw.run(job.changed(learn={**WANTED, "rounding": 0, "repeats": 1}), tmp_path / "q.db")
    assert len(result.predictions) == 8
    for predicted in result.predictions.values():
        assert predicted[:, ::2] == pytest.approx(predicted[:, 1::2], abs=1e-6)
