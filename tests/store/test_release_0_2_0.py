"""What release 0.2.0 left behind still works, and none of its counts is bought again."""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qnm_hw
from tests.databases import programs_0_2_0 as programs
from tests.databases.detached import restore_job
from tests.databases.write import device_with_resets
from tests.stand_in import chip
from tests.support import query, stored_counts

RELEASE = Path(__file__).parents[1] / "databases" / "release_0_2_0"
RESULTS = json.loads((RELEASE / "results.json").read_text())
PIECES = "SELECT id FROM pieces"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture
def db(tmp_path, ibm, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chip, "_bundled", device_with_resets)
    monkeypatch.setattr(chip, "_target", chip._target.__wrapped__)  # other devices had this name
    ibm.add_device(programs.DEVICE)
    return Path(shutil.copy(RELEASE / "qnm.db", tmp_path))


def pickled():
    return pickle.loads(gzip.decompress((RELEASE / "estimators.pickle.gz").read_bytes()))


def exported(run, db):
    return np.load(qnm_hw.export(run, db.with_name("run.npz"), db))


def test_its_jobs_find_their_counts_and_their_baselines(db, ibm):
    before = query(db, PIECES)
    assert qnm_hw.run(programs.IN_ROUNDS, db, learn=False).info.name == "in rounds"
    assert qnm_hw.run(programs.WITH_BASELINES, db, learn=False).info.name == "with baselines"
    assert exported("in rounds", db)["gram_raw"] == pytest.approx(np.array(RESULTS["in rounds"]))
    assert exported("with baselines", db)["bloch"] == pytest.approx(
        np.array(RESULTS["with baselines"]["bloch"])
    )
    assert query(db, PIECES) == before and not ibm.jobs


def test_its_exports_can_be_imported(tmp_path):
    db = tmp_path / "qnm.db"
    merged = qnm_hw.merge_database(RELEASE / "exported.db", db)
    assert [run.kind for run in merged.added] == ["kernel", "baseline", "prediction"]
    qnm_hw.import_counts(RELEASE / "exported.csv", db, name="from the table", learn=False)
    expected = exported("with baselines", db)["landmark_gram_raw"][:25]
    assert exported("from the table", db)["landmark_gram_raw"][:25] == pytest.approx(expected)


@pytest.mark.parametrize("by_job_file", [False, True])
def test_its_detached_run_resumes(db, ibm, by_job_file):
    accepted = restore_job(ibm, RELEASE)
    before = stored_counts(db)
    result = qnm_hw.run(programs.DETACHED, db, learn=False) if by_job_file else qnm_hw.resume("detached", db)
    assert (result.info.name, result.info.executions) == ("detached", accepted.executions)
    assert len(ibm.jobs) == 1 and stored_counts(db)[: len(before)] == before


def test_its_probe_opens_reports_and_exports_the_same_counts(db):
    then = pd.read_csv(RELEASE / "probe.csv")
    run = then["run"][0]
    assert [row["qubit"] for row in qnm_hw.resume(run, db).as_json()["series"]] == [0, 1]
    assert qnm_hw.write_report(run, "probe.html", db).stat().st_size > 10_000
    now = pd.read_csv(qnm_hw.export(run, "probe.csv", db))
    assert len(now) == len(then) == len(then.merge(now, on=list(then.columns)))
    assert len(qnm_hw.estimate(RELEASE / "probe.csv").series) == 2


def test_its_pickled_estimators_predict_as_they_did_without_a_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = pickled()
    for name, (_, X, _) in programs.estimators().items():
        assert programs.outputs(models[name], X) == pytest.approx(np.array(RESULTS[name]), abs=1e-6), name
    assert not (tmp_path / "qnm.db").exists()


def test_its_pickled_estimators_measure_new_states_and_can_be_pickled_again(db, ibm):
    models = pickle.loads(pickle.dumps(pickled()))
    truth = np.cos(programs.NEW_ANGLES[:, 0] / 2)
    for name in ("svr_with_landmarks", "ridge_without_a_kernel"):
        assert models[name].predict(programs.NEW_ANGLES) == pytest.approx(truth, abs=0.1), name
    assert models["svc_under_own_noise"].predict(programs.NEW_ANGLES).all()
    assert models["ridge_on_a_device"].predict(programs.NEW_ANGLES).shape == (3,) and len(ibm.jobs) == 1


def test_its_estimators_are_fitted_again_from_its_counts(db, ibm):
    before = query(db, PIECES)
    for model, X, y in programs.estimators().values():
        model.fit(X, y)
    assert query(db, PIECES) == before and not ibm.jobs
