"""Bills in resource units, the instance's limit, batches that expire, dry runs and backend objects."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from qiskit.circuit.library import z_feature_map
from qiskit_ibm_runtime import QiskitRuntimeService

import qnm_hw
from qnm_hw import InputError, QnmError
from qnm_hw.measure.budget import shots
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.connection import Connection
from qnm_hw.measure.ibm.dry_run import dry_run
from qnm_hw.measure.ibm.login import borrow_login, device_executor
from qnm_hw.measure.ibm.states import Uncertain
from qnm_hw.measure.ibm.usage import Bill, job_bill
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.study.prepared import PreparedJob
from tests.measure.ibm.test_executor import piece, submit
from tests.stand_in.audit import assert_sound
from tests.stand_in.service import INSTANCES, TOKEN
from tests.stand_in.user import hardware_job
from tests.support import command, query, write_job

JOBS = 3


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(shots, "JOB_ROWS", 11)
    return tmp_path / "qnm.db"


@pytest.fixture
def units_only(ibm):
    ibm.reports_seconds, ibm.units_a_second = False, 0.05
    return ibm


def run(db, detach=False, **measure):
    return qnm_hw.run(hardware_job(**measure), db, learn=False, yes=True, detach=detach)


def send_all(db, **measure):
    run(db, detach=True, **measure)
    qnm_hw.resume("last", db, detach=True, skip_check=True)


def test_the_guides_example_bill_is_read_once_it_is_final():
    detail = {"value": 0.250005, "unit": "resource_units", "metric": {"id": "x", "value": 15}}
    usage = {"value": 0.250005, "unit": "resource_units", "details": [detail]}
    assert job_bill(usage | {"status": "complete"}) == job_bill(usage) == Bill(15, 0.250005)
    assert job_bill(usage | {"status": "pending"}) is job_bill({"value": 0}) is job_bill(None) is None


def test_without_seconds_bills_and_timings_are_kept(units_only, db):
    run(db, mode="session")
    status = qnm_hw.status("last", db)
    assert [job["billed_seconds"] for job in status.jobs] == [job.seconds for job in units_only.jobs.values()]
    assert sum(job["billed_units"] for job in status.jobs) == pytest.approx(0.05 * units_only.billed)
    assert status.info.billed_seconds > units_only.billed  # the session's idle time
    for (text,), job in zip(
        query(db, "SELECT chunk_timing FROM submissions"), units_only.jobs.values(), strict=True
    ):
        (chunk,) = json.loads(text)
        assert sum(part["size"] for part in chunk["parts"]) * job.program.shots == job.executions


def test_without_seconds_the_first_job_is_checked_and_the_cap_holds(units_only, db):
    units_only.billing_factor = 3
    with pytest.raises(QnmError, match=r"was billed 12\.0 s"):
        run(db, max_qpu_seconds=40)
    with pytest.raises(QnmError, match=r"12\.0 s spent already"):
        qnm_hw.resume("last", db, skip_check=True)
    assert len(units_only.jobs) == 1


def test_an_allowance_in_units_goes_by_the_rate_of_the_last_bill(units_only, db):
    units_only.allowance = 6  # at the rate of the guide's example it would seem to be 18 s
    with pytest.raises(QnmError, match=r"about 2\.0 s left \(0\.1 resource units\)"):
        run(db)
    assert len(units_only.jobs) == 1


@pytest.mark.parametrize("reports_seconds", [True, False])
def test_queued_jobs_count_against_the_allowance(ibm, db, reports_seconds):
    ibm.reports_seconds, ibm.queue_seconds, ibm.allowance, ibm.queued_by_others = (
        reports_seconds,
        50,
        110,
        [100],
    )
    assert Connection().remaining().seconds == pytest.approx(10)
    run(db, detach=True)
    with pytest.raises(QnmError, match=r"about 2\.0 s left"):
        qnm_hw.resume("last", db, skip_check=True)
    assert len(ibm.jobs) == JOBS - 1


def test_jobs_that_are_held_at_the_limit_are_not_waited_for(ibm, db):
    send_all(db)
    ibm.used_by_others, start = ibm.allowance, ibm.clock.now()
    with pytest.raises(QnmError, match=r"(?s)usage limit.*qnm cancel.*qnm resume"):
        qnm_hw.resume("last", db)
    assert ibm.clock.now() < start + 300
    assert all("usage limit" in job["reason"] for job in qnm_hw.status("last", db).jobs)
    ibm.used_by_others = 0
    qnm_hw.resume("last", db)
    assert len(ibm.jobs) == JOBS
    assert_sound(ibm, db)


def test_another_runs_held_job_is_not_waited_for_under_a_shared_cap(ibm, db):
    controls = Controls(yes=True, detach=True)

    def measure(seed, controls):
        job = qnm_hw.load_job(hardware_job(samples=3, seed=seed, max_qpu_seconds=20))
        PreparedJob(job, controls).measure(Database(db))

    measure(1, controls)
    ibm.used_by_others = ibm.allowance
    with pytest.raises(QnmError, match=r"about 0\.0 s left"):
        measure(2, replace(controls, detach=False))


@pytest.mark.parametrize("status", ["Failed", "Cancelled"])
def test_jobs_of_a_batch_that_expired_are_sent_again_under_the_same_consent(ibm, db, status):
    ibm.plan, ibm.expired_status = "open", status
    send_all(db)
    late = ibm.jobs["job0002"]
    late.starts, late.ends = late.starts + 700, late.ends + 700
    ibm.clock.sleep(86_400)
    qnm_hw.resume("last", db)
    assert [job.fate for job in ibm.jobs.values()] == [None, None, "expired", None]
    assert_sound(ibm, db)


def test_a_job_that_a_person_cancelled_stays_so_after_its_batch_expired(ibm, db):
    ibm.plan = "open"
    send_all(db)
    ibm.cancel(ibm.jobs["job0002"])
    ibm.clock.sleep(86_400)
    with pytest.raises(QnmError, match="cancelled"):
        qnm_hw.resume("last", db)
    assert len(ibm.jobs) == JOBS


def test_a_dry_run_gives_the_bill_and_costs_nothing(units_only, db, capsys):
    job = write_job(db.with_name("j.toml"), hardware_job())
    code, out, err = command(capsys, "plan", job, "--dry-run", "--db", db)
    assert (code, units_only.jobs, db.exists()) == (0, {}, False), err
    run(db, detach=True)
    assert re.search(rf"Resource units +{0.05 * units_only.jobs['job0000'].seconds:.4g}", out)


def test_a_dry_run_that_is_refused_or_not_offered_sends_no_real_job(ibm):
    with pytest.raises(QnmError, match="would refuse the job.*executions"):
        dry_run(Measure(), "ibm_manila", None, piece(shots=2_000_000))
    ibm.plan = "open"
    with pytest.raises(QnmError, match="Flex, Premium and On-Prem"):
        dry_run(Measure(), "ibm_manila", None, piece())
    assert not ibm.jobs


@pytest.fixture
def users_service(ibm, monkeypatch):
    """A login that only the object knows of."""
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    return QiskitRuntimeService(
        token=TOKEN, url=ibm.environment["QISKIT_IBM_URL"], instance=INSTANCES["second"]
    )


def test_a_backend_objects_login_gets_the_safe_transport(ibm, users_service):
    settings = borrow_login(users_service.backend("ibm_manila"))
    assert settings == {"backend": "ibm_manila", "instance": INSTANCES["second"]}
    ibm.submit_faults.append("accept_502")
    with pytest.raises(Uncertain) as raised:
        submit(device_executor(Measure(**settings), "ibm_manila", None), piece())
    assert [job.instance for job in ibm.jobs.values()] == [INSTANCES["second"]]
    assert TOKEN not in str(raised.value)


def test_a_kernel_on_a_backend_object_keeps_its_cap_and_stores_no_token(ibm, users_service, db):
    backend = users_service.backend("ibm_manila")
    kernel = qnm_hw.QuantumKernel(z_feature_map(2, reps=1), backend=backend, db=db, max_qpu_seconds=30)
    assert kernel.evaluate([[0, 0]], [[0.3, 0]]) == pytest.approx(np.cos(0.3) ** 2, abs=0.03)
    assert not kernel.simulated
    with pytest.raises(QnmError, match="max_qpu_seconds = 30"):
        kernel.evaluate(np.arange(12).reshape(6, 2))
    assert len(ibm.jobs) == 1
    assert TOKEN.encode() not in db.read_bytes()


def test_a_mock_device_never_passes_for_a_real_one(users_service):
    with pytest.raises(InputError, match="random bits"):
        borrow_login(users_service.backend("mock_manila"))
