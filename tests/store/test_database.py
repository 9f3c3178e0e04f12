import io
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Engine, event

import qnm_hw
from qnm_hw.store import database, schema
from qnm_hw.store.analyses import ensure_analysis
from qnm_hw.store.database import Database
from qnm_hw.store.runs import load_record
from qnm_hw.store.setups import load_device, load_setup
from tests.support import command, query, small_job, stored_counts, write_job


def execute(db, sql):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(sql)


@pytest.fixture
def db(tmp_path):
    qnm_hw.run(small_job(), tmp_path / "qnm.db", learn=False)
    return tmp_path / "qnm.db"


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path / "job.toml", small_job(samples=60, seed=1))


def test_the_migrations_match_the_models(tmp_path):
    with Database(tmp_path / "new.db").writing() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_run_keeps_what_is_needed_to_repeat_it(db):
    store, (run,) = Database(db), qnm_hw.runs(db)
    record = load_record(store, run.id)
    assert qnm_hw.load_job(record.job) == qnm_hw.load_job(small_job())
    assert record.seed == 7 and record.versions["numpy"] == np.__version__
    assert load_device(store, run.setup_id).target.num_qubits == 5
    assert load_setup(store, run.setup_id).templates[0].circuit.count_ops()["measure"] == 2
    counts = [np.load(io.BytesIO(blob), allow_pickle=False) for (blob,) in stored_counts(db)]
    assert sum(array.sum() for array in counts) == run.executions == (21 + 4) * 1024


@pytest.mark.parametrize(
    ("sql", "simulated"),
    [
        ("UPDATE measurements SET dispersion = 2", 1),
        ("DELETE FROM measurements", 0),
        ("DELETE FROM measurements", "NULL"),
    ],
)
def test_counts_cannot_be_rewritten_nor_a_devices_deleted(db, sql, simulated):
    execute(db, f"UPDATE setups SET simulated = {simulated}")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        execute(db, sql)


def test_a_new_mitigation_gets_its_columns_without_a_migration(db):
    place = {"view": np.zeros(1, int), "i": np.zeros(1, int), "j": np.ones(1, int), "shots": np.ones(1, int)}
    entries = {**place, "raw": np.array([0.5]), "novel": np.array([0.75])}
    ensure_analysis(Database(db), qnm_hw.runs(db)[0].id, "richardson", lambda: entries)
    assert query(db, "SELECT raw, novel FROM gram_entries WHERE novel IS NOT NULL") == [(0.5, 0.75)]


def test_a_database_from_a_newer_version_is_left_alone(db, capsys):
    execute(db, "UPDATE qnm_version SET version_num = '9999'")
    before = db.read_bytes()
    status, _, err = command(capsys, "runs", "--db", db)
    assert status == 2 and "newer qnm-hw" in err and db.read_bytes() == before


@pytest.mark.parametrize("sqlite", [False, True])
def test_somebody_elses_file_is_left_alone(tmp_path, job, capsys, sqlite):
    path = tmp_path / "thesis"
    execute(path, "CREATE TABLE notes (text)") if sqlite else path.write_text("Chapter 1\n" * 100)
    before = path.read_bytes()
    status, _, err = command(capsys, "run", job, "--db", path)
    assert status == 2 and "not a qnm-hw database" in err and path.read_bytes() == before


def test_a_missing_folder_is_named(tmp_path, job, capsys):
    status, _, err = command(capsys, "run", job, "--db", tmp_path / "none" / "qnm.db")
    assert status != 0 and "folder" in err and "none" in err


@pytest.mark.parametrize(
    ("pragma", "words"), [("query_only = ON", "read-only"), ("max_page_count = 1", "disk is full")]
)
def test_a_database_that_cannot_be_written_harms_nothing(db, job, capsys, pragma, words):
    """SQLite raises the same errors under these settings, and root is not bound by permissions."""

    def restrict(connection, _):
        connection.execute(f"PRAGMA {pragma}")

    before = db.read_bytes()
    event.listen(Engine, "connect", restrict)
    try:
        status, _, err = command(capsys, "run", job, "--no-learn", "--db", db)
    finally:
        event.remove(Engine, "connect", restrict)
    assert status == 1 and words in err and db.read_bytes() == before
    assert command(capsys, "run", job, "--no-learn", "--db", db)[0] == 0


def test_a_locked_database_is_named(db, capsys, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(db)) as other:
        other.execute("BEGIN EXCLUSIVE")
        status, _, err = command(capsys, "runs", "--db", db)
    assert status == 1 and "locked by another program" in err


def test_two_runs_write_to_one_new_database_at_once(tmp_path):
    db = tmp_path / "qnm.db"
    jobs = [small_job(samples=80, seed=seed, backend="aer", shots=100_000) for seed in (1, 2)]
    files = [write_job(tmp_path / f"{k}.toml", job) for k, job in enumerate(jobs)]
    started = [
        subprocess.Popen(
            [sys.executable, "-m", "qnm_hw", "run", file, "--no-learn", "--db", db], stdout=subprocess.DEVNULL
        )
        for file in files
    ]
    assert [process.wait() for process in started] == [0, 0]
    for job in jobs:
        qnm_hw.run(job, tmp_path / "serial.db", learn=False)
    assert sorted(stored_counts(db)) == sorted(stored_counts(tmp_path / "serial.db"))
    assert query(db, "SELECT count(*) FROM gram_entries") == [(2 * 3240,)]
