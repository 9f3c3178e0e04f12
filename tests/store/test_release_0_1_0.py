"""What release 0.1.0 left behind still works, and none of its counts is bought again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import qnm_hw
from tests.databases import programs
from tests.databases.detached import restore_job
from tests.databases.write import made_up_device
from tests.stand_in import chip
from tests.support import query, stored_counts

RELEASE = Path(__file__).parents[1] / "databases" / "release_0_1_0"
RESULTS = json.loads((RELEASE / "results.json").read_text())


@pytest.fixture
def db(tmp_path, ibm, monkeypatch):
    monkeypatch.setattr(chip, "_bundled", made_up_device)
    ibm.add_device(programs.DEVICE)
    return Path(shutil.copy(RELEASE / "qnm.db", tmp_path))


@pytest.mark.parametrize("program", programs.PROGRAMS, ids=lambda program: program.__name__)
def test_its_programs_give_the_same_numbers_and_measure_nothing(db, ibm, program):
    before = query(db, "SELECT id FROM pieces")
    assert program(db) == pytest.approx(np.array(RESULTS[program.__name__]), abs=1e-9)
    assert query(db, "SELECT id FROM pieces") == before and not ibm.jobs


def test_its_kernels_runs_can_be_exported(db, tmp_path):
    run = qnm_hw.runs(db)[0]
    exported = np.load(qnm_hw.export(run.id, tmp_path / "kernel.npz", db))
    assert exported["gram_readout"] == pytest.approx(np.array(RESULTS["kernel_on_a_device"][:3]))


@pytest.mark.parametrize("by_job_file", [False, True])
def test_its_detached_run_resumes(db, ibm, by_job_file):
    accepted = restore_job(ibm, RELEASE)
    detached, before = qnm_hw.runs(db)[-1], stored_counts(db)
    result = qnm_hw.run(programs.DETACHED, db, learn=False) if by_job_file else qnm_hw.resume(detached.id, db)
    assert (result.id, result.info.executions) == (detached.id, accepted.executions)
    assert len(ibm.jobs) == 1 and stored_counts(db)[: len(before)] == before


def test_its_model_file_predicts_as_it_did():
    model = qnm_hw.CircuitCentricClassifier.load(RELEASE / "model.json")
    assert model.predict_proba(programs.ROWS) == pytest.approx(np.array(RESULTS["model"]))
