"""Every database that a release wrote keeps opening, whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import qnm_hw
from qnm_hw.store.database import Database
from qnm_hw.store.schema import REVISION, metadata
from tests.databases.write import ANGLES, JOBS, PROBE, PROJECTED, kernels
from tests.support import query

# A migration may change what requests are found by. A setup's instance has moved to its runs.
REKEYED = {("setups", "key"), ("runs", "key"), ("setups", "instance")}
RELEASED = sorted((Path(__file__).parents[1] / "databases").glob("format_*.db"))


@pytest.fixture(params=RELEASED, ids=lambda path: path.stem)
def original(request):
    return request.param


@pytest.fixture
def db(original, tmp_path):
    return Database(shutil.copy(original, tmp_path)).path


def test_the_current_format_has_a_database_with_rows_in_every_table():
    assert RELEASED[-1].name == f"format_{REVISION}.db"
    assert [table for table in metadata.tables if not query(RELEASED[-1], f"SELECT 1 FROM {table}")] == []


def test_no_row_is_lost(original, db):
    for (table,) in query(
        original, "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'qnm_version'"
    ):
        columns = ", ".join(
            f'"{column[1]}"'
            for column in query(original, f"PRAGMA table_info({table})")
            if (table, column[1]) not in REKEYED
        )
        assert query(db, f"SELECT {columns} FROM {table}") == query(
            original, f"SELECT {columns} FROM {table}"
        )


def test_each_run_and_job_keeps_its_instance(original, db):
    owner = "setups" if "instance" in str(query(original, "PRAGMA table_info(setups)")) else "runs"
    billed = query(
        original, f"SELECT {owner}.instance FROM runs JOIN setups ON setups.id = setup_id ORDER BY number"
    )
    assert [(run.instance,) for run in qnm_hw.runs(db)] == billed
    assert set(query(db, "SELECT instance FROM submissions")) == set(billed) - {(None,)}
    assert query(db, "PRAGMA foreign_key_check") == []


def test_the_counts_give_the_overlaps_that_were_stored(original, db, tmp_path):
    stored = query(
        original, "SELECT run_id, i, j, raw, zne FROM gram_entries JOIN analyses ON id = analysis_id"
    )
    of_jobs = [run for run in qnm_hw.runs(db) if run.kind == "kernel"]
    assert [run.simulated for run in of_jobs] == [False, True, True, True, None]
    # With two noise scales, the first two releases added nothing to Mitiq's value.
    extrapolated = "gram_mitiq" if original in RELEASED[:2] else "gram_zne"
    for run in of_jobs:
        found = np.load(qnm_hw.export(run.id, tmp_path / "x.npz", db))
        direct = [row[1:] for row in stored if row[0] == run.id and row[2] < len(found["label"])]
        assert direct
        for i, j, raw, zne in direct:
            assert found["gram_raw"][i, j] == pytest.approx(raw)
            assert zne is None or found[extrapolated][i, j] == pytest.approx(zne)


def test_stored_jobs_keep_their_keys_so_nothing_is_bought_again(db):
    before = qnm_hw.runs(db)
    for name, job in JOBS.items():
        assert qnm_hw.run(job, db, learn=False).info.name == name
    trained = next(run for run in before if run.name == "landmarks")
    assert qnm_hw.predict(trained.id, [0.5], db).rows[0]["prediction"] == pytest.approx(0.19, abs=0.05)
    assert qnm_hw.runs(db) == before


def test_stored_circuits_and_calibrations_still_run(db):
    measured = qnm_hw.runs(db)[0]
    assert qnm_hw.replay(measured.id, db, backend="fake_manila").info.executions == measured.executions


@pytest.mark.parametrize("original", RELEASED[1:], ids=lambda path: path.stem)
def test_stored_rounds_noise_models_and_anchors_still_serve_their_kernels(db):
    for kernel in kernels(db):
        assert kernel.plan(ANGLES).executions == 0
        assert np.abs(kernel.evaluate(ANGLES) - np.cos((ANGLES - ANGLES.T) / 2) ** 2).mean() < 0.15


@pytest.mark.parametrize("original", RELEASED[2:], ids=lambda path: path.stem)
def test_stored_probes_checks_and_projected_kernels_are_not_bought_again(db):
    before = qnm_hw.runs(db)
    assert [row["causes"] for row in qnm_hw.probe(**PROBE, db=db).as_json()["series"]] == [[], []]
    assert qnm_hw.check(PROBE["backend"], db=db).as_json()["rounds"] > 1
    assert qnm_hw.run(PROJECTED, db, learn=False).info.name == "projected"
    assert qnm_hw.runs(db) == before
