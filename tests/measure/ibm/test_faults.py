"""Under each fault a run ends with every piece bought once and every count stored, or says how to go on."""

import sqlite3
from contextlib import closing

import pytest

import qnm_hw
from qnm_hw import QnmError
from qnm_hw.measure import clock
from qnm_hw.measure.budget import shots
from qnm_hw.measure.ibm import transport
from tests.stand_in.audit import assert_sound, duplicates, lost_results
from tests.stand_in.fault_mix import run_with_faults
from tests.stand_in.user import JOB_ROWS, Command, hardware_job
from tests.support import command, write_job

JOBS = 3


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(shots, "JOB_ROWS", 11)
    return tmp_path / "qnm.db"


def run(db, detach=False, **measure):
    return qnm_hw.run(hardware_job(**measure), db, learn=False, yes=True, detach=detach)


def states(db):
    return [job["state"] for job in qnm_hw.status("last", db).jobs]


def during_the_wait(ibm, monkeypatch, action, jobs=JOBS):
    """Do something, once, when that many jobs have been sent and the manager pauses."""
    pending = [action]

    def sleep(seconds):
        if pending and len(ibm.jobs) >= jobs:
            pending.pop()()
        ibm.clock.sleep(seconds)

    monkeypatch.setattr(clock, "sleep", sleep)


@pytest.mark.parametrize("fault", ["accept_502", "accept_504", "accept_drop", "429", "late"])
def test_a_spoilt_submission_is_bought_once(ibm, db, fault):
    ibm.submit_faults.extend([fault, None, fault])
    run(db)
    assert len(ibm.jobs) == JOBS
    assert_sound(ibm, db)


def test_a_tag_that_stays_hidden_stops_the_run_and_is_found_later(ibm, db):
    ibm.submit_faults.append("late")
    ibm.listing_lag = 500
    for attempt in (run, lambda db: qnm_hw.resume("last", db, yes=True)):
        with pytest.raises(QnmError, match=r"(?s)Cannot tell.*--resubmit.*qnm resume"):
            attempt(db)
    assert len(ibm.jobs) == 1
    assert states(db) == ["unconfirmed", "not sent", "not sent"]
    ibm.clock.sleep(500)
    qnm_hw.resume("last", db)
    assert_sound(ibm, db)


@pytest.mark.parametrize(("wait", "resubmit"), [(900, False), (0, True)])
def test_a_job_that_never_arrived_is_sent_again_in_time_or_on_request(ibm, db, wait, resubmit):
    ibm.submit_faults.append("502")
    with pytest.raises(QnmError, match="Cannot tell"):
        run(db)
    ibm.clock.sleep(wait)
    qnm_hw.resume("last", db, resubmit=resubmit)
    assert_sound(ibm, db)


def test_resubmit_still_looks_first(ibm, db):
    ibm.submit_faults.append("late")
    ibm.listing_lag = 200
    with pytest.raises(QnmError, match="Cannot tell"):
        run(db)
    ibm.clock.sleep(200)
    qnm_hw.resume("last", db, resubmit=True)
    assert_sound(ibm, db)


def test_a_spent_allowance_stops_sending_but_not_collecting(ibm, db):
    ibm.submit_faults.extend([None, None, "409"])
    with pytest.raises(QnmError, match=r"(?s)allowance is spent.*qnm resume"):
        run(db)
    assert states(db) == ["stored", "stored", "not sent"]
    ibm.allowance = ibm.billed + 1
    with pytest.raises(QnmError, match=r"1\.0 s left"):
        qnm_hw.resume("last", db)
    ibm.allowance = 600
    qnm_hw.resume("last", db)
    assert_sound(ibm, db)


@pytest.mark.parametrize(
    ("fate", "message"),
    [("fail", "Internal error"), ("timeout", "RAN TOO LONG"), ("cancel", "was cancelled")],
)
def test_a_job_without_a_result_is_bought_again_only_with_consent(ibm, db, fate, message):
    ibm.fates.extend([None, fate])
    with pytest.raises(QnmError, match=message):
        run(db)
    assert lost_results(ibm, db) == 0
    assert qnm_hw.status("last", db).missing["executions"] == ibm.jobs["job0001"].executions
    with pytest.raises(QnmError, match="not confirmed"):
        qnm_hw.resume("last", db)
    assert len(ibm.jobs) == JOBS
    qnm_hw.resume("last", db, yes=True)
    assert_sound(ibm, db)


def test_a_job_that_timed_out_gets_more_time(ibm, db, monkeypatch):
    monkeypatch.setattr(shots, "JOB_ROWS", 100)
    ibm.billing_factor = 12
    with pytest.raises(QnmError, match="1305"):
        run(db)
    qnm_hw.resume("last", db, yes=True)
    assert len(ibm.jobs) == 2
    assert_sound(ibm, db)


@pytest.mark.parametrize("comes_later", [True, False])
def test_an_empty_result(ibm, db, comes_later):
    ibm.fates.extend([None, "empty"])
    with pytest.raises(QnmError, match=r"empty result.*--resubmit"):
        run(db)
    assert states(db) == ["stored", "ready to collect", "stored"]
    if comes_later:
        ibm.jobs["job0001"].fate = None
    qnm_hw.resume("last", db, resubmit=True, yes=True)
    assert len(ibm.jobs) == JOBS + (not comes_later)
    assert_sound(ibm, db)


def test_a_job_deleted_from_the_service(ibm, db):
    run(db, detach=True)
    ibm.jobs["job0000"].instance, ibm.jobs["job0000"].fate = "nowhere", "cancel"
    with pytest.raises(QnmError, match=r"does not know job job0000.*--resubmit"):
        qnm_hw.resume("last", db, yes=True)
    qnm_hw.resume("last", db, yes=True, resubmit=True)
    assert_sound(ibm, db)


@pytest.mark.parametrize("endpoint", ["metrics", "properties"])
def test_counts_do_not_wait_for_the_bill_or_the_calibration(ibm, db, monkeypatch, endpoint):
    monkeypatch.setattr(shots, "JOB_ROWS", 100)
    run(db, detach=True)
    ibm.broken.add(endpoint)
    qnm_hw.resume("last", db)
    assert_sound(ibm, db)
    ibm.broken.clear()
    assert qnm_hw.status("last", db).info.billed_seconds == ibm.billed


def test_jobs_finish_out_of_order(ibm, db):
    ibm.fates.extend([None, "slow"])
    run(db)
    assert ibm.jobs["job0001"].ends > ibm.jobs["job0002"].ends
    assert_sound(ibm, db)


def test_polls_that_hang_or_fail_are_repeated(ibm, db, monkeypatch):
    monkeypatch.setattr(transport, "READ_TIMEOUT", 0.5)
    ibm.read_faults.extend(["hang", "drop", "502", "502", "html", None, None, "drop", "drop"])
    run(db)
    assert not ibm.read_faults
    assert_sound(ibm, db)


def test_the_run_outlasts_an_outage_and_stops_in_a_long_one(ibm, db, monkeypatch):
    def cut_off(seconds):
        ibm.down_until = ibm.clock.now() + seconds

    cut_off(3)
    during_the_wait(ibm, monkeypatch, lambda: cut_off(600))
    run(db)
    assert_sound(ibm, db)

    during_the_wait(ibm, monkeypatch, lambda: cut_off(5000), jobs=JOBS + 1)
    with pytest.raises(QnmError, match=r"(?s)out of reach.*qnm resume"):
        run(db, seed=8)
    assert "last known" in qnm_hw.status("last", db).notes[0]
    cut_off(0)
    assert qnm_hw.resume("last", db).info.complete
    assert len(ibm.jobs) == 2 * JOBS


def test_a_session_that_expires_is_replaced(ibm, db):
    ibm.submit_faults.extend([None, None, "expire"])
    run(db, mode="session")
    assert [job.fate for job in ibm.jobs.values()] == [None, "expired", None, None]
    assert len(ibm.sessions) > 1
    assert all(
        s.mode == "dedicated" and 0 < s.max_time <= 600 and not s.accepting for s in ibm.sessions.values()
    )
    assert_sound(ibm, db)


def test_the_open_plan_gets_a_batch_for_a_session(ibm, db, caplog):
    ibm.plan = "open"
    run(db, mode="session")
    assert [session.mode for session in ibm.sessions.values()] == ["batch"]
    assert "no sessions" in caplog.text
    assert_sound(ibm, db)


def test_ctrl_c_leaves_jobs_running_and_closes_the_session(ibm, db, monkeypatch, capsys, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    during_the_wait(ibm, monkeypatch, interrupt, jobs=1)
    job = write_job(tmp_path / "job.toml", hardware_job(mode="session"))
    code, _, err = command(capsys, "run", job, "--no-learn", "--yes", "--db", db)
    run_id = qnm_hw.status("last", db).id
    assert code != 0
    assert f"qnm resume {run_id} --db {db}" in err
    assert f"qnm cancel {run_id}" in err
    assert states(db)[0] == "queued"
    assert not ibm.sessions["session0"].accepting
    assert command(capsys, "resume", run_id, "--db", db)[0] == 0
    assert_sound(ibm, db)


def test_cancelling_beside_a_running_command(ibm, db, monkeypatch):
    monkeypatch.setattr(shots, "JOB_ROWS", JOB_ROWS)
    during_the_wait(ibm, monkeypatch, lambda: qnm_hw.cancel("last", db))
    with pytest.raises(QnmError, match="cancelled"):
        run(db)
    assert states(db) == ["stored"] + ["cancelled"] * 4 + ["not sent"] * 2
    assert qnm_hw.runs(db)[0].state == "cancelled"
    with pytest.raises(QnmError, match="not confirmed"):
        qnm_hw.resume("last", db)
    assert len(ibm.jobs) == 5
    qnm_hw.resume("last", db, yes=True)
    assert_sound(ibm, db)


@pytest.mark.parametrize("moment", ["before the intent", "after acceptance", "while storing", "accept_kill"])
def test_a_killed_command_is_resumed_at_once(ibm, db, moment):
    mishap = None if moment == "accept_kill" else ("kill", moment, 1)
    ibm.submit_faults.extend([] if mishap else [None, moment])
    assert Command(ibm, "run", hardware_job(mode="session"), db, mishap, yes=True).outcome() == "killed"
    qnm_hw.resume("last", db)
    assert not any(session.accepting for session in ibm.sessions.values())
    assert_sound(ibm, db)


def test_killed_between_the_intent_and_the_submission(ibm, db):
    assert (
        Command(ibm, "run", hardware_job(), db, ("kill", "before sending", 1), yes=True).outcome() == "killed"
    )
    with pytest.raises(QnmError, match="Cannot tell"):
        qnm_hw.resume("last", db)
    assert states(db).count("stored") == 6
    qnm_hw.resume("last", db, resubmit=True)
    assert_sound(ibm, db)


@pytest.mark.parametrize(
    ("trouble", "moment", "message"),
    [
        ("lock", "before the intent", "locked"),
        ("lock", "after acceptance", "locked"),
        ("full", "before storing", "free space"),
    ],
)
def test_a_locked_or_full_database(ibm, db, trouble, moment, message):
    outcome = Command(ibm, "run", hardware_job(), db, (trouble, moment, 1), yes=True).outcome()
    assert message in outcome.lower()
    assert "qnm resume" in outcome
    qnm_hw.resume("last", db)
    assert_sound(ibm, db)


def test_two_processes_on_one_run(ibm, db):
    commands = [Command(ibm, "run", hardware_job(), db, yes=True) for _ in range(2)]
    assert [each.outcome() for each in commands] == ["done", "done"]
    assert len(ibm.jobs) == 7
    assert_sound(ibm, db)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_mix_of_faults(ibm, db, seed):
    struck, _ = run_with_faults(ibm, db, seed)
    assert struck.total() > 2
    assert_sound(ibm, db)


def test_the_audit_notices_a_duplicate_and_a_loss(ibm, db, tmp_path):
    run(db)
    run(tmp_path / "other.db", detach=True)
    assert (duplicates(ibm), lost_results(ibm, db)) == (1, 1)
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("DROP TRIGGER measurements_no_delete")
        connection.execute("DELETE FROM measurements WHERE pub_id = 1")
    assert lost_results(ibm, db) == 2
