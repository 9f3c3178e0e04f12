"""No writer stores into another's piece, and no damaged file enters a database."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import qnm_hw
from qnm_hw import InputError, QnmError
from qnm_hw.measure.offline.executor import OfflineExecutor
from tests.support import query, small_job, stored_counts

SIMULATED = small_job(samples=3, backend="aer")
ON_A_DEVICE = small_job(samples=3, backend="ibm_manila", shots=64)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def while_simulating(monkeypatch, action):
    simulate = OfflineExecutor.run

    def interrupted(*arguments):
        action()
        return simulate(*arguments)

    monkeypatch.setattr(OfflineExecutor, "run", interrupted)


def test_a_running_simulation_cannot_be_removed(monkeypatch):
    def try_to_remove():
        with pytest.raises(InputError, match="still simulating"):
            qnm_hw.remove("last")

    while_simulating(monkeypatch, try_to_remove)
    assert qnm_hw.run(SIMULATED, learn=False).info.complete
    assert len(qnm_hw.remove("last").removed) == 1


def test_ids_are_not_given_out_again():
    ids = "SELECT setups.id, pieces.id, analyses.id FROM setups, pieces, analyses"
    qnm_hw.run(SIMULATED, learn=False)
    qnm_hw.remove("last")
    qnm_hw.run(SIMULATED, learn=False)
    assert query("qnm.db", ids) == [(2, 2, 2)]


def test_a_simulation_whose_database_was_replaced_stores_nothing_as_a_devices(ibm, monkeypatch, tmp_path):
    def start_afresh():
        (tmp_path / "qnm.db").unlink()
        qnm_hw.run(ON_A_DEVICE, learn=False, yes=True, detach=True)

    while_simulating(monkeypatch, start_afresh)
    with pytest.raises(QnmError, match="no longer in the database"):
        qnm_hw.run(SIMULATED, learn=False)
    assert stored_counts("qnm.db") == []
    assert qnm_hw.resume(learn=False).info.executions == ibm.jobs["job0000"].executions


@pytest.fixture
def exported():
    qnm_hw.run(SIMULATED, "theirs.db", learn=False)
    return qnm_hw.export("last", "run.db", "theirs.db")


def test_any_flipped_bit_of_an_export_is_refused(exported, tmp_path):
    whole, random = exported.read_bytes(), np.random.default_rng(0)
    for place in random.integers(100, len(whole), 40):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << random.integers(8)
        exported.write_bytes(damaged)
        with pytest.raises(InputError, match="run.db is damaged"):
            qnm_hw.merge_database(exported)
    assert not (tmp_path / "qnm.db").exists()


def test_an_export_that_was_worked_in_still_merges(exported):
    qnm_hw.note("last", "checked", exported)
    assert qnm_hw.merge_database(exported).added[0].note == "checked"


@pytest.mark.parametrize(
    ("column", "offset"),
    [
        ("runs.job", 0),
        ("runs.inputs", 1),
        ("runs.arrays", 200),
        ("measurements.counts", -8),
        ("templates.qpy", 1),
    ],
)
def test_a_file_without_a_checksum_is_read_whole_before_it_is_merged(exported, column, offset, tmp_path):
    table, name = column.split(".")
    with closing(sqlite3.connect("theirs.db")) as connection, connection:
        connection.execute("DROP TRIGGER measurements_no_update")
        (value,) = connection.execute(f"SELECT {name} FROM {table}").fetchone()
        damaged = bytearray(value.encode() if isinstance(value, str) else value)
        damaged[offset] ^= 1
        connection.execute(
            f"UPDATE {table} SET {name} = ?", [damaged.decode() if isinstance(value, str) else damaged]
        )
    with pytest.raises(InputError, match="theirs.db is damaged"):
        qnm_hw.merge_database("theirs.db")
    assert not (tmp_path / "qnm.db").exists()


def test_a_full_disk_is_not_blamed_on_the_file(exported):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, usual[1]))
    try:
        with pytest.raises(QnmError, match="no room") as raised:
            qnm_hw.merge_database(exported)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not isinstance(raised.value, InputError)


def test_the_counts_of_a_job_that_was_cut_are_not_merged_into_the_whole_one(ibm):
    ibm.most_circuits = 20
    with pytest.raises(QnmError, match="cuts it in two"):
        qnm_hw.run(ON_A_DEVICE, "theirs.db", learn=False, yes=True)
    qnm_hw.merge_database("theirs.db")
    assert qnm_hw.resume("last", "theirs.db", learn=False, yes=True).info.pieces > 1
    with pytest.raises(InputError, match="cut in two in only one"):
        qnm_hw.merge_database("theirs.db")
    assert stored_counts("qnm.db") == []
