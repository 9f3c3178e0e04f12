"""What is done with a probe: its sampler, its transpiler, its replay, and the tiles of later jobs."""

import json
import logging
import sqlite3

import pytest
from qiskit import QuantumCircuit

import qnm_hw
from qnm_hw.store.database import Database
from qnm_hw.store.probes import recent_memory
from tests.stand_in.chip import Chip
from tests.support import command, small_job

QUICK = {"times": 16, "shots": 200}


def test_a_probe_predicts_prescribes_and_is_replayed_with_what_it_found(chip, tmp_path):
    chip.splittings, chip.detunings, chip.zz = {0: [20e3]}, {1: 9e3}, {(0, 1): 12e3}
    db = tmp_path / "qnm.db"
    probe = qnm_hw.resume(qnm_hw.probe("ibm_manila", db, yes=True, qubits=[0, 1], **QUICK).id, db)

    train = QuantumCircuit(2)
    for ticks in (0, 96_000, 48_000):
        train.delay(ticks)
        train.sx([0, 1])
    train.measure_all()
    predicted, true = (
        probe.sampler(1).run([train]).result()[0].data.meas.get_counts(),
        chip.counts(train, 4096),
    )
    assert sum(abs(predicted[bits] - true[bits]) for bits in true) / 2 < 0.05 * 4096

    stored = QuantumCircuit(1)
    stored.h(0)
    stored.delay(20, unit="us")
    stored.h(0)
    stored.measure_all()
    isa = probe.transpile(stored)
    assert isa.count_ops()["x"] == 2 and chip.counts(isa, 1000)["0"] > 850

    replay = qnm_hw.replay(probe.id, db)
    assert replay.run.simulated and replay.qubits[0].diagnosis.causes == ["two frequencies"]
    assert replay.qubits[0].diagnosis.splitting_khz.value == pytest.approx(20, rel=0.05)
    assert replay.couplers[0, 1].value == pytest.approx(12, abs=0.6)
    assert recent_memory(Database(db), "fake_manila", True) is None


def test_jobs_choose_tiles_with_a_recent_probe_and_buy_nothing_again(chip, ibm, tmp_path, capsys, caplog):
    db, job = tmp_path / "qnm.db", small_job(samples=3, backend="ibm_manila", shots=64, zne_scales=[1])
    plain = ibm.chips["ibm_manila"] = Chip("ibm_manila")  # it runs kernels
    earlier = qnm_hw.run(job, db, yes=True, learn=False)
    (published,) = qnm_hw.plan(job, db).qubits
    chip.t2[published[0]] = 6e-6
    ibm.chips["ibm_manila"] = chip
    probe = qnm_hw.probe("ibm_manila", db, yes=True, **QUICK)
    ibm.chips["ibm_manila"], billed = plain, ibm.billed
    assert qnm_hw.run(job, db, yes=True, learn=False).id == earlier.id and ibm.billed == billed
    assert not qnm_hw.plan(job, db).probes

    job["seed"] += 1
    plan = qnm_hw.plan(job, db)
    assert published[0] not in plan.qubits[0] and f"probe {probe.id}" in str(plan)
    with caplog.at_level(logging.INFO, "qnm_hw"):
        run = qnm_hw.run(job, db, yes=True, learn=False)
    assert f"chosen with probe {probe.id}" in caplog.text
    status, out, _ = command(capsys, "report", run.id, "--db", db, "--out", tmp_path / "run.html", "--json")
    assert (
        status == 0
        and json.loads(out)
        and f"chosen with probe {probe.id}" in (tmp_path / "run.html").read_text()
    )

    job["seed"] += 1
    with sqlite3.connect(db) as connection:
        connection.execute("UPDATE runs SET created = '2020-01-01T00:00:00+00:00'")
    assert qnm_hw.plan(job, db).qubits == [published]


def test_a_simulated_probe_steers_simulations_alone(chip, tmp_path, caplog):
    db = tmp_path / "qnm.db"
    probe = qnm_hw.probe("fake_manila", db, qubits=[0], noise="rough", **QUICK)
    plans = [
        qnm_hw.plan(small_job(backend=backend), db) for backend in ("fake_manila", "ibm_manila", "fake_lima")
    ]
    assert [list(plan.probes) for plan in plans] == [[probe.id], [], []]
    probe.transpile(QuantumCircuit(1))
    assert "says nothing about a device" in caplog.text
