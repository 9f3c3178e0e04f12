"""Runs on a device as a user meets them: cost, consent, the cap, fallback, detaching and replay."""

import io
import json
import logging
import pickle
import sys
from collections import Counter

import numpy as np
import pytest

import qnm_hw
from qnm_hw import InputError, QnmError
from qnm_hw.measure.budget import shots
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import measure_request
from qnm_hw.measure.planning import make_plan
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.store.database import Database
from qnm_hw.store.setups import load_device
from qnm_hw.study.prepared import PreparedJob
from tests.stand_in import rules
from tests.stand_in.audit import assert_sound
from tests.stand_in.chip import instructions
from tests.stand_in.service import INSTANCES, TOKEN
from tests.stand_in.user import JOB_ROWS, hardware_job
from tests.support import command, query, stored_counts, write_job


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "qnm.db"


@pytest.fixture
def several_jobs(monkeypatch):
    monkeypatch.setattr(shots, "JOB_ROWS", JOB_ROWS)


def run(db, detach=False, **measure):
    return qnm_hw.run(hardware_job(**measure), db, learn=False, yes=True, detach=detach)


def job_request(db, controls, **measure):
    return PreparedJob(qnm_hw.load_job(hardware_job(**measure)), controls).kernel_request(db)


def gram_error(result, mitigation):
    return next(
        r["gram_rmse"] for r in result.overlaps if r["mitigation"] == mitigation and not r["denoised"]
    )


def test_a_tiled_twirled_run_matches_its_plan_and_the_physics(ibm, db):
    job = hardware_job(zne_scales=[1, 3, 5], shots=4096, tiles=2, dynamical_decoupling=True)
    plan = qnm_hw.plan(job, db)
    assert (ibm.jobs, db.exists(), plan.allowance_seconds) == ({}, False, ibm.allowance)

    result = qnm_hw.run(job, db, learn=False, yes=True)
    (sent,) = ibm.jobs.values()
    assert (result.info.simulated, result.info.executions) == (False, plan.executions)
    assert sent.executions == plan.executions
    assert result.info.billed_seconds == sent.billed == pytest.approx(plan.qpu_seconds, rel=0.05)
    calibration, *folded = sorted({item.circuit.count_ops().get("cx", 0) for item in sent.program.items})
    assert (calibration, [count / folded[0] for count in folded]) == (0, [1, 3, 5])
    assert gram_error(result, "zne") < gram_error(result, "readout") < gram_error(result, "raw")
    assert gram_error(result, "zne") < 0.015
    assert_sound(ibm, db)


@pytest.mark.parametrize(
    ("device", "gate"), [("ibm_manila", "cx"), ("ibm_fez", "cz"), ("ibm_sherbrooke", "ecr")]
)
def test_twirled_rounds_are_run_billed_and_archived(ibm, db, device, gate):
    ibm.add_device(device)
    result = run(db, backend=device, rounds=3, zne_scales=[1, 3], tiles=2, shots=3000)
    (sent,) = ibm.jobs.values()
    steps = [item.circuit.count_ops() for item in sent.program.items]
    assert {(count["measure"], count["reset"]) for count in steps} == {(3 * 4, 2 * 4)}
    assert any(gate in count for count in steps)
    assert result.info.executions == sent.executions
    assert sent.billed <= result.info.qpu_seconds <= 1.05 * sent.billed + 1
    assert gram_error(result, "zne") < min(0.015, gram_error(result, "raw"))
    assert_sound(ibm, db)


def test_measure_reset_is_used_where_it_is_listed_and_errs_no_more(ibm, db):
    job = hardware_job(rounds=8, qubits=[0, 1], shots=20_000)
    before = qnm_hw.plan(job, db).qpu_seconds
    ibm.chips["ibm_manila"].list_measure_reset()
    assert qnm_hw.plan(job, db).qpu_seconds < 0.95 * before

    ibm.add_device("ibm_manila").list_measure_reset(errors={0: 0.001, 1: 0.3})
    result = run(db, rounds=3, qubits=[0, 1], dynamical_decoupling=True)
    for item in ibm.jobs["job0000"].program.items:
        steps = Counter((step.name, on) for step, on in instructions(item.circuit))
        assert [steps[name, (0,)] for name in ("measure_reset", "reset", "measure")] == [2, 0, 1]
        assert [steps[name, (1,)] for name in ("measure_reset", "reset", "measure")] == [0, 2, 3]
    assert gram_error(result, "readout") < 0.06
    assert_sound(ibm, db)


@pytest.mark.parametrize(("devices_own", "asked"), [(1.0, None), (250.0, 20)])
def test_with_a_short_delay_the_estimate_is_near_the_highest_reported_bill(ibm, db, devices_own, asked):
    ibm.chips["ibm_manila"].configuration["default_rep_delay"] = devices_own
    ibm.beside_reset, ibm.each_circuit = 9e-6, 2e-3
    info = run(db, detach=True, shots=100_000, twirling=True, rep_delay_us=asked).info
    (sent,) = ibm.jobs.values()
    assert sent.fate is None
    assert info.qpu_seconds == pytest.approx(sent.seconds, rel=0.1)
    assert sent.seconds < sent.executions * 60e-6


def test_a_delay_that_the_device_no_longer_allows_is_not_sent(ibm, db, several_jobs):
    run(db, detach=True, rep_delay_us=20)
    ibm.chips["ibm_manila"].configuration["rep_delay_range"] = [50.0, 500.0]
    with pytest.raises(QnmError, match="allows 50 to 500 µs, not 20"):
        qnm_hw.resume("last", db)
    assert len(ibm.jobs) == 1


def test_jobs_are_cut_at_the_limit_on_instructions_after_twirling(ibm, db, monkeypatch):
    monkeypatch.setattr(shots, "JOB_INSTRUCTIONS", 12_000)
    monkeypatch.setattr(rules, "MOST_INSTRUCTIONS", 12_000)
    run(db, rounds=4, twirling=True)
    assert len(ibm.jobs) > 1
    assert max(rules.control_instructions(job.program) for job in ibm.jobs.values()) > 9_000
    assert_sound(ibm, db)


@pytest.mark.parametrize("leakage", [0.0, 0.3])
def test_rounds_that_decay_are_left_out(ibm, db, leakage):
    ibm.chips["ibm_manila"].leakage = leakage
    assert ("rounds were kept" in str(run(db, tiles=2, rounds=8, twirling=True))) == bool(leakage)


def test_the_same_job_is_never_bought_again(ibm, db, monkeypatch):
    first = run(db)
    ibm.chips["ibm_manila"].properties["qubits"].reverse()  # tomorrow's calibration
    assert run(db, twirling=False, mode="job", max_qpu_seconds=50).id == first.id
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    assert run(db).id == first.id
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize(("mode", "groups"), [("auto", ["batch"]), ("job", []), ("session", ["dedicated"])])
def test_modes_and_the_submission_rate(ibm, db, several_jobs, mode, groups):
    run(db, mode=mode)
    assert sorted({session.mode for session in ibm.sessions.values()}) == groups
    assert len(ibm.jobs) == 7
    assert_sound(ibm, db)


def test_a_sessions_idle_time_is_recorded(ibm, db, several_jobs):
    billed = run(db, mode="session").info.billed_seconds
    assert billed == pytest.approx(
        sum(ibm.describe_session(s)["elapsed_time"] for s in ibm.sessions.values())
    )
    assert billed < ibm.billed + 10


def test_least_busy_and_the_instance_stay_with_the_run(ibm, db, monkeypatch):
    ibm.add_device("ibm_lima").queue_length = 5
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "second")
    run(db, detach=True, backend="least_busy")
    ibm.chips["ibm_manila"].queue_length = 9
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "first")
    info = run(db, backend="least_busy").info
    assert (info.backend, info.instance, len(ibm.jobs)) == ("ibm_manila", INSTANCES["second"], 1)


@pytest.mark.parametrize(("terminal", "answer", "sent"), [(False, "y", 0), (True, "n", 0), (True, "y", 1)])
def test_confirmation(ibm, db, capsys, monkeypatch, terminal, answer, sent):
    stdin = io.StringIO(f"{answer}\n")
    stdin.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdin", stdin)
    code, out, err = command(
        capsys, "run", write_job(db.with_name("j.toml"), hardware_job()), "--no-learn", "--json"
    )
    assert "Price" in err
    assert (code, len(ibm.jobs), len(qnm_hw.runs(db))) == (1 - sent, sent, sent)
    assert json.loads(out)["simulated"] is False if sent else "--yes" in err


def test_work_stored_during_the_prompt_is_not_bought_again(ibm, db):
    qnm_hw.run(hardware_job(), db, learn=False, confirm=lambda plan: bool(run(db)))
    assert len(ibm.jobs) == 1


def test_yes_does_not_lift_the_cap(ibm, db):
    with pytest.raises(QnmError, match="max_qpu_seconds = 600"):
        run(db, shots=100_000)
    assert not ibm.jobs
    assert not qnm_hw.runs(db)


def test_the_cap_holds_when_every_job_runs_to_its_limit(ibm, db, several_jobs):
    ibm.fates.extend([None] + ["timeout"] * 20)
    with pytest.raises(QnmError, match="1305"):
        run(db, max_qpu_seconds=40)
    with pytest.raises(QnmError, match="--max-qpu-seconds"):
        qnm_hw.resume("last", db, yes=True)
    assert 25 < ibm.billed <= 40
    ibm.fates.clear()
    qnm_hw.resume("last", db, yes=True, max_qpu_seconds=100)
    assert_sound(ibm, db)


def test_a_tight_cap_kills_no_healthy_job(ibm, db, several_jobs):
    ibm.accounting_seconds = 30
    run(db, max_qpu_seconds=qnm_hw.plan(hardware_job(), db).least_cap + 1)
    assert len(ibm.jobs) == 7
    assert_sound(ibm, db)


def test_runs_under_the_same_controls_share_a_question_and_a_cap(ibm, db):
    ibm.accounting_seconds = 100
    store, asked = Database(db), []
    controls = Controls(confirm=lambda plan: asked.append(plan) or True)
    requests = [job_request(store, controls, seed=n, max_qpu_seconds=18) for n in (1, 2)]
    controls.approve(store, PlanSummary.total([make_plan(each).summary() for each in requests]))
    assert all(measure_request(each).complete for each in requests)
    assert [plan.jobs for plan in asked] == [2]
    elsewhere = Controls(yes=True, budget=pickle.loads(pickle.dumps(controls.budget)))
    with pytest.raises(QnmError, match="spent already"):
        measure_request(job_request(store, elsewhere, seed=3, max_qpu_seconds=18))


@pytest.mark.parametrize("problem", ["was billed", "was misread", "has not said"])
def test_the_first_job_is_checked_before_the_rest_is_spent(ibm, db, several_jobs, problem):
    if problem == "was billed":
        ibm.billing_factor = 5
    elif problem == "was misread":
        ibm.chips["ibm_manila"].readout = [[0.3, 0.3]] * 5
    else:
        ibm.accounting_seconds = 1e6
    for attempt in (run, lambda db: qnm_hw.resume("last", db, yes=True)):
        with pytest.raises(QnmError, match=f"{problem}.*--skip-check"):
            attempt(db)
    assert len(ibm.jobs) == 1
    qnm_hw.resume("last", db, skip_check=True)
    assert_sound(ibm, db)


def test_detach_status_and_resume(ibm, db, several_jobs, capsys):
    def answer(*arguments):
        code, out, err = command(capsys, *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    job = write_job(db.with_name("j.toml"), hardware_job(mode="session"))
    assert not answer("run", job, "--no-learn", "--yes", "--detach")["complete"]
    assert len(ibm.jobs) == 1
    assert not ibm.sessions["session0"].accepting
    ibm.clock.sleep(86_400)
    status = answer("status", "last")
    assert [job["state"] for job in status["submissions"]] == ["ready to collect"] + ["not sent"] * 6
    assert answer("resume", "last", "--detach")["submissions"][-1]["job_id"] == "job0006"
    ibm.clock.sleep(86_400)
    assert answer("resume", "last")["overlaps"]
    assert answer("cancel", "last")["state"] == "done"
    assert_sound(ibm, db)


def test_without_an_account_the_device_is_simulated_and_marked(db, capsys, request):
    job = write_job(db.with_name("j.toml"), hardware_job())
    code, _, err = command(capsys, "run", job, "--no-learn", "--require-hardware")
    assert (code, "no IBM Quantum account" in err, qnm_hw.runs(db)) == (1, True, [])
    code, out, err = command(capsys, "run", job, "--no-learn")
    assert (code, "fake_manila (simulated)" in out, "simulated on fake_manila" in err) == (0, True, True)
    with pytest.raises(InputError, match="is a simulator"):
        qnm_hw.plan(hardware_job(backend="fake_manila"), db, require_hardware=True)
    with pytest.raises(InputError, match="no fake_atlantis"):
        qnm_hw.plan(hardware_job(backend="ibm_atlantis"), db)

    ibm = request.getfixturevalue("ibm")
    real = run(db).info
    assert (real.simulated, real.executions) == (False, ibm.jobs["job0000"].executions)


@pytest.mark.parametrize("trouble", [{"token": "another"}, {"down_until": float("inf")}])
def test_with_an_account_a_failed_login_is_never_a_simulation(ibm, db, trouble):
    vars(ibm).update(trouble)
    with pytest.raises(QnmError, match="Could not log in"):
        run(db)
    assert not qnm_hw.runs(db)


def test_the_token_is_written_nowhere(ibm, db, capsys, caplog, several_jobs):
    caplog.set_level(logging.DEBUG)
    ibm.submit_faults.extend(["accept_502", "429", "409"])
    job = write_job(db.with_name("j.toml"), hardware_job())
    commands = [
        ("run", job, "--yes", "--no-learn"),
        ("status", "last", "--json"),
        ("resume", "last"),
        ("export", "last", "--out", "x.csv"),
    ]
    said = "".join(str(command(capsys, *each)) for each in commands) + caplog.text
    assert "[hidden]" in said
    assert TOKEN not in said + db.with_name("x.csv").read_text()
    assert TOKEN.encode() not in db.read_bytes()


def test_replay_runs_the_same_circuits_under_the_calibration_at_execution(ibm, db, monkeypatch):
    original = run(db, detach=True, zne_scales=[1, 3], shots=4096)
    for qubit in ibm.chips["ibm_manila"].properties["qubits"]:
        for item in qubit:
            item["value"] = 0.2 if item["name"].startswith("prob_meas") else item["value"]
    original = qnm_hw.resume("last", db)
    monkeypatch.delenv("QISKIT_IBM_TOKEN")

    replayed = qnm_hw.replay(original.id, db)
    info = replayed.info
    assert (info.simulated, info.parent_id, info.executions) == (True, original.id, original.info.executions)
    assert load_device(Database(db), info.setup_id).properties["asked_for"]
    assert gram_error(replayed, "raw") > 2 * gram_error(original, "raw")
    assert query(db, "SELECT count(DISTINCT qpy), count(*) FROM templates") == [(3, 6)]
    assert qnm_hw.replay(original.id, db).id == replayed.id
    assert len(qnm_hw.compare(original.id, replayed.id, db=db).runs) == 2


@pytest.mark.parametrize(("backend", "error"), [("fake_lima", 0.15), ("aer", 0.04), ("exact", 1e-9)])
def test_replay_on_another_backend(db, backend, error):
    run(db, backend="fake_manila", zne_scales=[1, 3], tiles=2)
    replayed = qnm_hw.replay("last", db, backend=backend)
    assert (replayed.info.backend, replayed.info.simulated) == (backend, True)
    assert gram_error(replayed, "raw") < error


def test_a_replay_of_a_simulation_repeats_it_and_never_reaches_a_device(ibm, db):
    run(db, backend="fake_manila")
    counts = stored_counts(db)
    qnm_hw.replay("last", db)
    np.testing.assert_equal(stored_counts(db), counts * 2)
    with pytest.raises(InputError, match="is a device"):
        qnm_hw.replay("last", db, backend="ibm_manila")
