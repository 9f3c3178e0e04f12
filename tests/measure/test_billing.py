"""New work is billed where the user says, whoever measured the counts that it shares."""

import pytest
from qiskit.circuit.library import z_feature_map
from qiskit_ibm_runtime import QiskitRuntimeService

import qnm_hw
from qnm_hw import QnmError
from tests.stand_in.service import INSTANCES, TOKEN
from tests.support import command, query, small_job, write_job

FIRST, SECOND = INSTANCES["first"], INSTANCES["second"]  # the first is the account's default


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(values, **measure):
    return small_job(data={"values": values}, backend="ibm_manila", shots=64, **measure)


def run(job, db="qnm.db", **options):
    return qnm_hw.run(job, db, learn=False, **({"yes": True} | options))


def billed(ibm):
    return [job.instance for job in ibm.jobs.values()]


@pytest.mark.parametrize("first_is_detached", [False, True])
def test_a_job_that_shares_pairs_bills_its_own_instance(ibm, capsys, tmp_path, first_is_detached):
    first = run(job([0.5, 1], instance="first"), detach=first_is_detached)
    later = write_job(tmp_path / "later.toml", job([0.5, 1, 2], instance="second"))
    assert f"instance second, {SECOND}" in command(capsys, "plan", later)[1]
    status, _, err = command(capsys, "run", later, "--no-learn")
    assert status == 1 and f"billed to instance second, {SECOND}" in err and len(ibm.jobs) == 1

    assert run(later).info.instance == SECOND
    assert billed(ibm) == [FIRST, SECOND]
    assert ibm.jobs["job0001"].executions == ibm.jobs["job0000"].executions  # three new pairs, as before
    assert qnm_hw.resume(first.id, learn=False).info.complete and len(ibm.jobs) == 2


def test_a_colleagues_database_brings_counts_but_no_instance(ibm):
    theirs = run(job([0.5, 1], instance="second"), "theirs.db", detach=True)
    (merged,) = qnm_hw.merge_database("theirs.db").added
    assert (merged.state, merged.instance) == ("unfinished", None)
    assert "second" not in str(query("qnm.db", "SELECT job FROM runs"))
    run(job([0.5, 1, 2]))
    assert billed(ibm) == [SECOND, FIRST]
    assert qnm_hw.status(theirs.id).info.state == "done"


def test_a_job_in_an_instance_that_cannot_be_reached_is_not_bought_again(ibm, monkeypatch):
    run(job([0.5, 1], instance="second"), "theirs.db", detach=True)
    qnm_hw.merge_database("theirs.db")
    monkeypatch.delitem(INSTANCES, "second")
    with pytest.raises(QnmError, match="(?s)sent to the instance .*second.*--new"):
        run(job([0.5, 1, 2]))
    assert len(ibm.jobs) == 1


def test_a_backend_object_bills_its_own_instance(ibm):
    qnm_hw.QuantumKernel(z_feature_map(1), backend="ibm_manila", shots=64, max_qpu_seconds=60).evaluate(
        [[0.1]]
    )
    service = QiskitRuntimeService(token=TOKEN, url=ibm.environment["QISKIT_IBM_URL"], instance=SECOND)
    backend = service.backend("ibm_manila")
    kernel = qnm_hw.QuantumKernel(z_feature_map(1), backend=backend, shots=64, max_qpu_seconds=60)
    plan = kernel.plan([[0.1], [0.2]])
    assert plan.reused_qpu_seconds > 0 and SECOND in plan.instance
    kernel.evaluate([[0.1], [0.2]])
    assert billed(ibm) == [FIRST, SECOND]


def test_naming_another_instance_for_a_stored_run_asks_again(ibm):
    stored = run(job([0.5, 1]), detach=True)
    ibm.jobs["job0000"].fate = "cancel"
    assert qnm_hw.cancel().info.state == "cancelled"
    asked = []
    moved = run(
        job([0.5, 1], instance="second"), yes=False, confirm=lambda plan: not asked.append(plan.instance)
    )
    assert asked == [f"instance second, {SECOND}"] and billed(ibm) == [FIRST, SECOND]
    assert (moved.id, moved.info.instance) == (stored.id, SECOND)
