"""Runs that travel: exports, merging, and the files that no export may replace."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import z_feature_map

import qnm_hw
from qnm_hw import InputError, QnmError, merge_database, remove
from qnm_hw.store import schema
from tests.study.test_own_data import QASM, own_job
from tests.support import command, query, small_job, stored_counts

LEARN = {"baselines": True}
PRIVATE = {"account": "private-account", "instance": "crn:private-instance"}
JOB = small_job(samples=25, learn=LEARN, design="landmarks", tiles=2, tile_gap=0, **PRIVATE)
OLD_DATABASE = Path(__file__).parents[1] / "databases" / "format_0001.db"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A database with a run, its baselines and a prediction, between two unrelated runs."""
    db = tmp_path_factory.mktemp("lab") / "qnm.db"
    qnm_hw.run({"name": "unpublished", **small_job(backend="aer")}, db, learn=False)
    result = qnm_hw.run(JOB, db)
    predicted = qnm_hw.predict(result.id, [0.7], db)
    qnm_hw.run({"name": "unpublished", **small_job(backend="aer", seed=1)}, db, learn=False)
    return db, result, predicted, qnm_hw.export(result.id, db.with_name("run.db"), db)


def row_counts(db):
    return {table: query(db, f"SELECT count(*) FROM {table}") for table in schema.metadata.tables}


def test_a_co_author_analyses_predicts_and_replays_from_the_file_alone(lab, tmp_path):
    _, result, predicted, exported = lab
    db = shutil.copy(exported, tmp_path)
    assert [run.kind for run in qnm_hw.runs(db)] == ["kernel", "baseline", "prediction"]
    before = stored_counts(db)
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("DELETE FROM evaluations")  # so that the scores are worked out from the counts
    assert qnm_hw.compare("last", db=db).runs[0].as_json() == result.as_json()
    assert qnm_hw.predict("last", [0.7], db).as_json() == predicted.as_json()
    assert stored_counts(db) == before
    assert qnm_hw.replay("last", db, learn=False).info.executions == result.info.executions


def test_the_file_names_no_account_instance_folder_or_other_run(lab, tmp_path):
    assert b"private" in lab[0].read_bytes()
    assert b"private" not in lab[3].read_bytes() and b"unpublished" not in lab[3].read_bytes()

    (folder := tmp_path / "private").mkdir()
    qnm_hw.run(own_job(folder, QASM, "a,b\n1,2\n3,4\n"), tmp_path / "qnm.db", learn=False)
    assert b"private" in (tmp_path / "qnm.db").read_bytes()
    exported = qnm_hw.export("last", tmp_path / "run.db", tmp_path / "qnm.db")
    assert b"private" not in exported.read_bytes()
    assert qnm_hw.compare("last", db=exported).runs[0].overlaps


def test_a_devices_run_travels_with_its_job_ids_but_no_instance(ibm, tmp_path):
    db = tmp_path / "qnm.db"
    result = qnm_hw.run(small_job(samples=2, backend="ibm_manila", shots=64), db, learn=False, yes=True)
    exported = qnm_hw.export("last", tmp_path / "run.db", db)
    assert result.info.instance.startswith("crn:") and b"crn:" not in exported.read_bytes()
    assert all(job_id.encode() in exported.read_bytes() for job_id in ibm.jobs)
    (merged,) = merge_database(exported, tmp_path / "theirs.db").added
    assert (merged.simulated, merged.billed_seconds) == (False, result.info.billed_seconds)
    assert qnm_hw.replay("last", tmp_path / "theirs.db", learn=False).info.simulated


def test_a_merged_detached_run_is_collected_and_not_sent_again(ibm, tmp_path):
    job = small_job(samples=2, backend="ibm_manila", shots=64)
    qnm_hw.run(job, tmp_path / "laptop.db", learn=False, yes=True, detach=True)
    sent = len(ibm.jobs)
    merge_database(tmp_path / "laptop.db", tmp_path / "cluster.db")
    assert qnm_hw.resume("last", tmp_path / "cluster.db").info.complete and len(ibm.jobs) == sent


def test_merging_twice_changes_nothing_and_buys_nothing(lab, tmp_path):
    _, result, _, exported = lab
    db, untouched = tmp_path / "mine.db", exported.read_bytes()
    qnm_hw.run(small_job(backend="aer", seed=2), db, learn=False)
    assert len(merge_database(exported, db).added) == 3
    once = row_counts(db)
    again = merge_database(exported, db)
    assert (len(again.added), len(again.present), row_counts(db)) == (0, 3, once)
    assert qnm_hw.run(JOB, db).results == result.results and row_counts(db) == once
    assert exported.read_bytes() == untouched


def test_a_merged_twin_never_takes_the_place_of_ones_own_run(tmp_path):
    job, mine, theirs = small_job(backend="aer"), tmp_path / "mine.db", tmp_path / "theirs.db"
    own = qnm_hw.run(job, mine, learn=False)
    qnm_hw.run(job, theirs, learn=False)
    merge_database(theirs, mine)
    again = qnm_hw.run(job, mine, learn=False)
    assert (again.id, again.info.executions) == (own.id, own.info.executions)


def test_a_topped_up_run_takes_its_earlier_counts_along_and_merges_with_them(tmp_path):
    db, target = tmp_path / "qnm.db", tmp_path / "target.db"
    first = qnm_hw.run(small_job(data={"values": [0.5, 1, 2]}, backend="aer"), db, learn=False)
    second = qnm_hw.run(small_job(data={"values": [0.5, 1, 2, 3]}, backend="aer"), db, learn=False)
    for run in (first, second):
        merge_database(qnm_hw.export(run.id, tmp_path / f"{run.id}.db", db), target)
    assert stored_counts(target) == stored_counts(db)
    assert qnm_hw.compare("last", db=tmp_path / f"{second.id}.db").runs[0].overlaps == second.overlaps


def test_merging_brings_the_counts_that_an_unfinished_run_lacked(tmp_path):
    db, target = tmp_path / "qnm.db", tmp_path / "target.db"
    qnm_hw.run(small_job(backend="aer"), db, learn=False)
    shutil.copy(db, target)
    with closing(sqlite3.connect(target)) as connection:
        connection.executescript("DELETE FROM measurements; UPDATE pieces SET executed = NULL")
    with pytest.raises(QnmError, match="qnm resume"):
        qnm_hw.export("last", tmp_path / "run.db", target)
    assert [run.complete for run in merge_database(db, target).completed] == [True]
    assert stored_counts(target) == stored_counts(db)


def test_a_database_of_the_first_release_merges_whole_and_stays_as_it_was(tmp_path):
    old = Path(shutil.copy(OLD_DATABASE, tmp_path))
    merge_database(old, tmp_path / "qnm.db")
    assert old.read_bytes() == OLD_DATABASE.read_bytes()
    assert sorted(stored_counts(tmp_path / "qnm.db")) == sorted(stored_counts(old))


def test_damaged_and_foreign_files_are_refused(lab, tmp_path):
    (cut := tmp_path / "cut.db").write_bytes(lab[3].read_bytes()[:20_000])
    query(foreign := tmp_path / "foreign.db", "CREATE TABLE t (x)")
    for path in (cut, foreign, tmp_path / "absent.db"):
        with pytest.raises(InputError, match=str(path)):
            merge_database(path, tmp_path / "qnm.db")
    assert not (tmp_path / "qnm.db").exists()


def test_a_csv_export_counts_the_shots_of_all_tiles_and_imports_again(lab, tmp_path):
    db, result, *_ = lab
    rows = pd.read_csv(qnm_hw.export(result.id, tmp_path / "run.csv", db))
    assert set(rows.shots) == {2 * 1024}
    np.testing.assert_allclose(rows.successes / rows.shots, rows.raw)
    imported = qnm_hw.import_counts(tmp_path / "run.csv", tmp_path / "new.db", learn=False)
    assert imported.info.simulated
    there = np.load(qnm_hw.export("last", tmp_path / "there.npz", tmp_path / "new.db"))
    here = np.load(qnm_hw.export(result.id, tmp_path / "here.npz", db))
    np.testing.assert_allclose(there["gram_raw"], here["gram_raw"])
    np.testing.assert_allclose(there["label"], here["label"])


def test_baselines_export_their_bloch_vectors(tmp_path):
    db = tmp_path / "qnm.db"
    result = qnm_hw.run(small_job("phase_damping", backend="exact", learn=LEARN), db, learn=False)
    arrays = np.load(qnm_hw.export(result.id, tmp_path / "run.npz", db))
    # Phase damping leaves the coherence cos(θ/2) of |+⟩.
    expected = np.outer(np.cos(arrays["theta"] / 2), [1, 0, 0])
    np.testing.assert_allclose(arrays["bloch"], expected, atol=1e-9)
    rows = pd.read_csv(qnm_hw.export(result.baselines.info.id, tmp_path / "bloch.csv", db))
    np.testing.assert_allclose(rows[["x", "y", "z"]], expected, atol=1e-9)


@pytest.mark.parametrize("others", [None, [[0.3], [2.0]]])
def test_a_kernels_run_exports_and_reports(tmp_path, others):
    db = tmp_path / "qnm.db"
    kernel = qnm_hw.QuantumKernel(z_feature_map(1, reps=1), backend="aer", db=db)
    kernel.evaluate([[0.1], [0.5], [1.0]], others)
    arrays = np.load(qnm_hw.export("last", tmp_path / "k.npz", db))
    rows = pd.read_csv(qnm_hw.export("last", tmp_path / "k.csv", db))
    assert len(rows) == 6 and ("gram_raw_denoised" in arrays) == (others is None)
    np.testing.assert_allclose(rows.raw, np.cos(rows.parameter_i - rows.parameter_j) ** 2, atol=0.03)
    assert "QuantumKernel" in qnm_hw.write_report("last", tmp_path / "k.html", db).read_text(encoding="utf-8")


def test_no_export_replaces_a_database_or_an_input_from_any_folder(tmp_path, monkeypatch, capsys):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    own_job(project, QASM, "a,b\n1,2\n3,4\n")
    qnm_hw.run("job.toml", learn=False)
    qnm_hw.export("last", "run.db")
    monkeypatch.chdir(tmp_path)
    moved = project.rename(tmp_path / "moved")
    before = {path: path.read_bytes() for path in moved.glob("[!.]*")}
    for name in ("table.csv", "qnm.db", "run.db"):
        assert command(capsys, "export", "last", "--db", "moved/qnm.db", "--out", f"moved/{name}")[0] == 2
    assert {path: path.read_bytes() for path in moved.glob("[!.]*")} == before


def test_removing_a_run_leaves_what_the_others_had(lab, tmp_path):
    db, alone = shutil.copy(lab[0], tmp_path), lab[3]
    assert len(remove(lab[1].id, db).removed) == 3
    for table, [(rows,)] in row_counts(db).items():
        assert rows == row_counts(lab[0])[table][0][0] - row_counts(alone)[table][0][0]
    assert Path(db).stat().st_size < lab[0].stat().st_size
