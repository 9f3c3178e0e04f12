import json
import shutil
import subprocess
import sys
from importlib import resources

import numpy as np
import pandas as pd
import pytest

import qnm_hw
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.offline import running as manager
from qnm_hw.physics.channels import circuit_angles
from qnm_hw.spec import Data
from qnm_hw.store.database import Database
from qnm_hw.study.prediction.predicting import plan_prediction
from qnm_hw.study.prediction.queries import Queries
from tests.degraded import degrade
from tests.support import command, query, small_job

VALUES = [0.3, 0.77, 1.4, 2.9]
BATHS = Data(channel="amplitude_damping").baths
TRUTH = BATHS.labels(VALUES)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "qnm.db"
    qnm_hw.run(small_job(samples=100, design="landmarks", tiles=2, qpu_seconds=2000, zne_scales=[1, 3]), path)
    return path


@pytest.fixture
def db(trained, tmp_path):
    return shutil.copy(trained, tmp_path)


def column(result, key):
    return [row[key] for row in result.rows]


def covers(result, truth):
    low, high = np.transpose(column(result, "interval"))
    return ((low <= truth) & (truth <= high)).all()


def test_predictions_are_close_covered_and_the_same_in_a_new_process(db):
    result = qnm_hw.predict("last", VALUES, db)
    assert column(result, "prediction") == pytest.approx(TRUTH, abs=0.02)
    assert covers(result, TRUTH) and not result.drifted
    assert min(low for low, _ in column(result, "interval")) >= 0
    assert column(result, "verdict") == ["non-Markovian"] * 3 + ["Markovian"]
    arguments = [sys.executable, "-m", "qnm_hw", "predict", "last", *map(str, VALUES), "--db", db, "--json"]
    again = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert again["simulated"] and again["measured_in"] == [result.measured_in[0].id]
    assert [row["prediction"] for row in again["predictions"]] == pytest.approx(column(result, "prediction"))


def test_a_state_is_measured_once_and_with_a_training_pairs_shots(db):
    first = qnm_hw.predict("last", [0.5, 1.0], db)
    second = qnm_hw.predict("last", [2.0, 0.5, 2.0], db)
    assert column(second, "prediction")[1] == pytest.approx(column(first, "prediction")[0])
    assert column(second, "verdict")[0] == column(second, "verdict")[2] == "undecided"
    assert len(query(db, "SELECT id FROM pieces")) == 3
    run = KernelRun.load(Database(db), first.trained_on)
    shots = (
        Queries.measure(run, circuit_angles(BATHS.coherence(0.5, [2.0])), Controls())
        .gram([False])
        .estimates["raw"]
        .shots
    )
    assert set(shots[300:303]) == {np.median(shots)}
    assert len(second.measured_in) == 2


def test_drift_is_noticed_and_allowed_for(db, monkeypatch):
    load = manager.load_device
    monkeypatch.setattr(
        manager, "load_device", lambda *where: degrade(load(*where), range(5), gate_error=0.03)
    )
    result = qnm_hw.predict("last", VALUES, db)
    assert result.drifted and "has drifted" in str(result)
    assert column(result, "prediction") == pytest.approx(TRUTH, abs=0.04)
    assert covers(result, TRUTH)


def test_nothing_is_promised_outside_the_training_range(db):
    (row,) = qnm_hw.predict("last", 0.02, db).rows
    assert (row["interval"], row["verdict"]) == (None, "undecided")


def test_a_plan_costs_what_is_then_measured_and_stores_nothing(db, capsys):
    plan = json.loads(command(capsys, "predict", "last", "0.4", "--plan", "--json", "--db", db)[1])
    assert len(qnm_hw.runs(db)) == 1
    assert qnm_hw.predict("last", 0.4, db).executions == plan["executions"] > 0
    assert plan_prediction("last", 0.4, db).executions == 0


def test_no_verdict_at_the_boundary_is_wrong_and_no_row_contradicts_itself(db):
    values = np.linspace(1.2, 2.9, 120)
    rows = qnm_hw.predict("last", values, db).rows
    for value, row in zip(values, rows, strict=True):
        assert row["verdict"] != ("Markovian" if value < 2 else "non-Markovian")
        low, high = row["interval"] or (0, np.inf)
        assert low <= row["prediction"] <= high
        assert row["prediction"] > 0 if row["verdict"] == "non-Markovian" else low == 0
    assert sum(row["interval"] is None for row in rows) <= 3


def test_states_in_a_gap_between_the_samples_get_no_interval(tmp_path):
    values = [*np.linspace(0.1, 0.15, 20), *np.linspace(2.2, 3, 20)]
    qnm_hw.run(
        small_job(data={"values": values}, design="landmarks", backend="aer", shots=100_000), tmp_path / "db"
    )
    result = qnm_hw.predict("last", [0.3, 0.5, 0.8, 1, 1.4, 0.12, 2.6], tmp_path / "db")
    assert column(result, "verdict") == [None] * 5 + ["non-Markovian", "Markovian"]
    assert column(result, "interval")[:5] == [None] * 5 and "Unlike the training states" in str(result)


def test_a_circuits_values_are_named_and_a_far_state_gets_no_interval(tmp_path, capsys):
    db = tmp_path / "db"
    job = qnm_hw.load_job(str(resources.files("qnm_hw.jobs") / "thermal_damping.toml"))
    qnm_hw.run(job.measuring(backend="aer").changed(learn={"repeats": 1}), db)
    status, out, _ = command(
        capsys, "predict", "last", "Warmth=0.4,theta=1.7", "1.7,0.4", "0.3,0.4", "--db", db
    )
    header, _, named, plain, far = (line.split() for line in out.splitlines()[2:7])
    assert status == 0 and header[:2] == ["theta", "warmth"] and named == plain and "to" in named
    assert "unlike" in far
    frame = pd.DataFrame({"note": ["a"], "warmth": [0.4], "theta": [1.7]})
    assert column(qnm_hw.predict("last", frame, db), "value") == [[1.7, 0.4]]


def test_a_tables_unlabelled_rows_are_predicted_without_measuring(tmp_path):
    (tmp_path / "c.qasm").write_text('OPENQASM 3.0; include "stdgates.inc"; input float a; qubit q; ry(a) q;')
    rows = "".join(f"{a},{a}\n" for a in np.linspace(0, 1, 30))
    (tmp_path / "t.csv").write_text(f"a,label\n{rows}0.51,\n2.5,\n")
    data = {"circuit": tmp_path / "c.qasm", "table": tmp_path / "t.csv"}
    qnm_hw.run({"data": data, "measure": {"backend": "exact"}, "learn": {"repeats": 1}}, tmp_path / "db")
    result = qnm_hw.predict("last", db=tmp_path / "db")
    near, far = result.rows
    assert near["prediction"] == pytest.approx(0.51, abs=1e-3) and near["interval"]
    assert (far["value"], far["interval"], result.executions) == (2.5, None, 0)


def test_a_full_matrix_predicts_from_its_training_states(tmp_path):
    qnm_hw.run(small_job("phase_damping", 50, overlap="bell", shots=8192), tmp_path / "db")
    result = qnm_hw.predict("last", [0.15, 0.6], tmp_path / "db")
    assert column(result, "prediction") == pytest.approx(
        Data(channel="phase_damping").baths.labels([0.15, 0.6]), abs=0.02
    )


@pytest.mark.parametrize(
    "values",
    [
        ["-1"],
        ["nan"],
        ["0,5"],
        ["x"],
        [],
        ["depth=1"],
        ["width=1,a=2"],
        ["width=1,2"],
        ["1", "--require-hardware"],
    ],
)
def test_bad_values_measure_nothing(db, capsys, values):
    assert command(capsys, "predict", "last", *values, "--db", db)[0] == 2
    assert len(qnm_hw.runs(db)) == 1
