"""Jobs that are too large for a request, or that the service refuses or fails for their size."""

import numpy as np
import pytest

import qnm_hw
from qnm_hw import InputError, QnmError
from qnm_hw.measure.budget import shots
from qnm_hw.measure.budget.cost import USUAL_TARIFF
from qnm_hw.measure.ibm.cutting import halves, is_about_size
from qnm_hw.spec import Measure
from tests.compiled import compiled
from tests.stand_in import rules
from tests.stand_in.audit import assert_sound
from tests.stand_in.user import hardware_job

UNTWIRLED = Measure(twirling=False)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "qnm.db"


def test_a_job_that_fails_for_memory_is_cut_until_it_runs_and_only_with_consent(ibm, db):
    ibm.most_circuits = 12
    with pytest.raises(QnmError, match=r"1336.*Resuming cuts it in two"):
        qnm_hw.run(hardware_job(), db, learn=False, yes=True)
    for _ in range(2):
        with pytest.raises(QnmError, match="not confirmed"):
            qnm_hw.resume("last", db)
    assert len(ibm.jobs) == 1
    assert [job["state"] for job in qnm_hw.status("last", db).jobs] == ["too large, and cut", "not sent"]

    with pytest.raises(QnmError, match="1336"):
        qnm_hw.resume("last", db, yes=True)
    asked = []
    result = qnm_hw.resume("last", db, learn=False, confirm=lambda plan: asked.append(plan) or True)
    ran = [job for job in ibm.jobs.values() if job.fate is None]
    assert [(plan.jobs, plan.qpu_seconds) for plan in asked] == [(4, sum(job.billed for job in ran))]
    assert result.info.billed_seconds == ibm.billed
    assert result.overlaps[-1]["gram_rmse"] < 0.04
    assert qnm_hw.run(hardware_job(), db, learn=False).id == result.id
    assert_sound(ibm, db)


def test_a_request_that_is_refused_comes_back_lighter(ibm, db):
    ibm.largest_request = 0
    with pytest.raises(QnmError, match=r"413.*Resuming cuts it in two"):
        qnm_hw.run(hardware_job(zne_scales=[1, 3]), db, learn=False, yes=True)
    ibm.largest_request = 0.7 * ibm.requests[0]
    assert qnm_hw.resume("last", db, learn=False, yes=True).info.pieces_done == len(ibm.jobs) == 2
    assert_sound(ibm, db)


def test_halves_share_no_entry_and_each_has_the_anchors_and_the_calibration():
    setup, rows = compiled("fake_manila", "bell"), 10 + np.arange(202.0).reshape(-1, 2)
    (piece,) = shots.allocate(setup, 2, np.ones(101), np.zeros(101), 64, None, 0, UNTWIRLED).pieces(
        rows, seed=1
    )
    entries = []
    for half in halves(piece, setup, True, USUAL_TARIFF):
        values = {pub.template: np.unique(pub.values, axis=0) for pub in half.pubs}
        first = values[setup.templates[0]]
        assert all(np.array_equal(values[template], first) for template in setup.templates)
        assert np.array_equal(first[first[:, 0] < 10], setup.anchors.values)
        assert len(values[setup.calibration]) == 2
        entries += first[first[:, 0] >= 10].tolist()
    assert sorted(entries) == rows.tolist()

    (single,) = shots.allocate(setup, 2, np.ones(1), np.zeros(1), 64, None, 0, UNTWIRLED).pieces(
        rows[:1], seed=1
    )
    with pytest.raises(QnmError, match="cannot be cut further"):
        halves(single, setup, True, USUAL_TARIFF)


@pytest.mark.parametrize(
    ("reason", "about_size"),
    [
        ("Internal error. (error 6073)", True),
        ('HTTP 400: {"errors": [{"code": 1336, "message": ""}]}', True),
        ("The job has too many control instructions for a qubit.", True),
        ("RAN TOO LONG (error 1305)", False),
        ("HTTP 400: Too many tags, or too long. Job 1336.", False),
    ],
)
def test_only_reasons_about_size_cut_a_job(reason, about_size):
    assert is_about_size(reason) == about_size


def test_a_plan_keeps_each_request_within_its_bounds(ibm, db, monkeypatch):
    monkeypatch.setattr(shots, "JOB_VALUES", 150)
    qnm_hw.run(hardware_job(twirling=True, shots=512), db, learn=False, yes=True)
    assert len(ibm.jobs) > 1
    assert 75 < max(rules.bound_values(job.program) for job in ibm.jobs.values()) <= 150

    monkeypatch.setattr(shots, "JOB_GATES", 1000)
    with pytest.raises(InputError, match="a request may have 1,000"):
        qnm_hw.plan(hardware_job(rounds=30), db)
