"""Plans that name cheaper settings, and the QPU time that a wanted error needs."""

import json

import pytest

import qnm_hw
from tests.support import command, small_job, write_job


def test_a_costly_job_is_told_the_settings_that_save_most_of_it(tmp_path):
    job = {"data": {"channel": "amplitude_damping"}}
    plan = qnm_hw.plan(job, tmp_path / "q.db")
    assert plan.saving.settings == {"design": "landmarks", "tiles": "auto", "rounds": "auto"}
    assert 'tiles = "auto"' in str(plan) and plan.qpu_seconds > 1000 * plan.saving.qpu_seconds
    thrifty = qnm_hw.plan(
        {**job, "measure": {**plan.saving.settings, "qpu_seconds": plan.saving.qpu_seconds}}
    )
    assert thrifty.saving is None and thrifty.entry_shots >= plan.entry_shots / 2


def test_the_rehearsed_budget_gives_about_the_wanted_error(tmp_path, capsys):
    job = small_job("phase_damping", 60, backend="aer", design="landmarks", qpu_seconds=100)
    path, db = write_job(tmp_path / "job.toml", job), tmp_path / "q.db"
    status, out, _ = command(capsys, "plan", path, "--target-mse", 2e-5, "--db", db, "--json")
    (found,) = json.loads(out)["rehearsals"]
    assert status == 0 and not db.exists()
    job["measure"]["qpu_seconds"] = found["qpu_seconds"]
    assert 2e-5 / 2.5 < qnm_hw.run(job, db).recommended["mse"] < 2e-5 * 2.5


@pytest.mark.parametrize(
    ("backend", "option", "words"),
    [
        ("aer", ["--target-mse", 0], "above 0"),
        ("exact", ["--target-mse", 1], "no QPU"),
        ("aer", ["--dry-run"], "simulator"),
    ],
)
def test_what_cannot_be_planned_for_is_refused(tmp_path, capsys, backend, option, words):
    path = write_job(tmp_path / "job.toml", small_job(samples=25, backend=backend))
    status, _, err = command(capsys, "plan", path, *option, "--db", tmp_path / "q.db")
    assert status == 2 and words in err


def test_a_dry_run_prices_the_first_job_and_spends_nothing(tmp_path, ibm):
    plan = qnm_hw.plan(small_job(backend="ibm_manila"), tmp_path / "q.db", dry_run=True)
    assert plan.dry_run.estimated_seconds == plan.qpu_seconds and ibm.billed == 0
