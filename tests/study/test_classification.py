import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import sqrtm
from sklearn.metrics import confusion_matrix
from sklearn.metrics.pairwise import rbf_kernel

import qnm_hw
from qnm_hw import InputError
from qnm_hw.learning.suitability import RIDGE, alignment, geometric_difference
from tests.support import command, stored_counts, write_job

CIRCUIT = 'OPENQASM 3.0;\ninclude "stdgates.inc";\ninput float u;\nqubit[1] q;\nry(u) q[0];\n'
U = np.append(np.linspace(0.2, 1.0, 20), np.linspace(2.0, 2.8, 20))
NAMES = np.where(U < 1.5, "low", "high")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "map.qasm").write_text(CIRCUIT)


def job(labels, u=U, measure=None, **data):
    pd.DataFrame({"u": u, "label": labels}).to_csv("table.csv", index=False)
    return {
        "data": {"circuit": "map.qasm", "table": "table.csv", **data},
        "measure": measure or {"backend": "exact"},
        "learn": {"repeats": 1},
    }


def test_named_classes_from_the_command_line_to_the_report(tmp_path, capsys):
    path = write_job(tmp_path / "job.toml", job(NAMES))
    found = json.loads(command(capsys, "run", path, "--json")[1])
    assert found["classes"] == ["high", "low"] and found["confusion"] == [[20, 0], [0, 20]]
    assert [row["accuracy"] for row in (*found["results"], *found["classical"])] == [1, 1, 1]
    assert found["better"] == "tie" and found["suitability"]["alignment"] > 0.9
    assert "Confusion matrix" in (text := command(capsys, "run", path)[1]) and " tie: " in text
    assert [row["prediction"] for row in qnm_hw.predict("last", [0.5, 2.5]).rows] == ["low", "high"]
    assert "Geometric difference" in qnm_hw.write_report().read_text(encoding="utf-8")
    with pytest.raises(InputError, match="no MSE"):
        qnm_hw.plan(job(NAMES, measure={"backend": "aer"}), target_mse=0.1)


def test_whole_numbers_are_classes_unless_the_job_says_otherwise_and_the_counts_are_shared():
    labels, measure = (U > 1.5).astype(int), {"backend": "aer", "shots": 200}
    regression = qnm_hw.run(job(labels, measure=measure, classes=False))
    counts = stored_counts("qnm.db")
    classifier = qnm_hw.run(job(labels, measure=measure))
    assert regression.recommended["r2"] > 0.9 and [row["model"] for row in regression.classical] == [
        "svm",
        "krr",
    ]
    assert classifier.classes == ["0", "1"] and classifier.recommended["accuracy"] == 1
    assert stored_counts("qnm.db") == counts


@pytest.mark.parametrize(
    ("labels", "data", "message"),
    [
        (U, {"classes": True}, "40 classes"),
        (["low"] * 40, {}, "one class"),
        (["Low", *NAMES[1:]], {}, "Spell them alike"),
        (["n/a", *NAMES[1:]], {}, "missing label"),
        (NAMES, {"classes": False}, "not a finite number"),
    ],
)
def test_labels_that_make_no_classes_are_refused_before_measuring(labels, data, message):
    with pytest.raises(InputError, match=message):
        qnm_hw.run(job(labels, **data))
    assert not qnm_hw.runs()


def test_each_side_wins_where_it_should():
    u = np.random.default_rng(0).uniform(0, 200, 60)
    periodic = qnm_hw.run(job(np.sign(np.cos(u)), u))  # the circuit has this period, and a Gaussian has none
    assert periodic.contest.winner == "quantum"
    threshold = qnm_hw.run(job(np.sign(u - 100), u))
    assert threshold.contest.winner == "classical" and "classical model (accuracy" in str(threshold.contest)
    predicted = threshold.predictions[
        "raw_denoised_qsvc" if threshold.recommended["denoised"] else "raw_qsvc"
    ]
    assert threshold.confusion == confusion_matrix(u > 100, predicted[0] == 1).tolist()


def test_scale_multiplies_the_features_in_runs_predictions_and_sweeps():
    u = np.append(np.arange(20), np.arange(30, 50)) * 2 * np.pi  # unscaled, all are one state
    grid = {**job(NAMES, u), "sweep": {"scale": [1.0, 0.01]}}
    swept = qnm_hw.sweep(grid, workers=1, out="out")
    blind, tuned = swept.rows()
    assert blind["accuracy"] < 0.8 and tuned["accuracy"] == 1
    exported = np.load(qnm_hw.export(tuned["run"], "tuned.npz"))
    assert exported["gram_raw"] == pytest.approx(np.cos(0.01 * (u[:, None] - u) / 2) ** 2)
    assert exported["parameter"] == pytest.approx(u)
    assert [row["prediction"] for row in qnm_hw.predict(tuned["run"], u[[3, 33]]).rows] == ["low", "high"]


def test_a_projected_job_is_scored_exported_and_reported_and_predicts():
    measure = {
        "backend": "fake_manila",
        "overlap": "projected",
        "qpu_seconds": 6,
        "rounds": 4,
        "zne_scales": [1, 3],
    }
    result = qnm_hw.run(job(NAMES, measure=measure))
    assert result.recommended["accuracy"] == 1 and result.info.qpu_seconds <= 6
    errors = {row["mitigation"]: row["gram_rmse"] for row in result.overlaps if not row["denoised"]}
    assert errors["readout"] < errors["raw"] < 0.1
    rows = pd.read_csv(qnm_hw.export("last", "vectors.csv"))
    assert 0.7 < ((rows["z"] - np.cos(U)) / rows["z_stderr"]).std() < 1.3
    assert "Bloch vectors" in qnm_hw.write_report().read_text(encoding="utf-8")
    found = qnm_hw.predict("last", [0.55, 2.45, 4.7])
    assert [row["prediction"] for row in found.rows[:2]] == ["low", "high"] and not found.drifted
    assert [bool(row["reason"]) for row in found.rows] == [False, False, True]
    exact = qnm_hw.run(job(NAMES, measure={"backend": "exact", "overlap": "projected"}))
    (transfer,) = qnm_hw.compare(exact.id, result.id).transfers
    assert min(row["accuracy"] for row in transfer.results) == 1


def test_the_figures_of_suitability_follow_their_definitions():
    rng = np.random.default_rng(1)
    quantum, classical = (rbf_kernel(rng.normal(size=(12, 3))) for _ in range(2))
    root = sqrtm(quantum).real
    expected = np.sqrt(np.linalg.norm(root @ np.linalg.inv(classical + RIDGE * np.eye(12)) @ root, 2))
    assert geometric_difference(quantum, [classical]) == pytest.approx(expected)
    assert geometric_difference(quantum, [classical, quantum]) == pytest.approx(1, abs=0.01)
    labels, centring = rng.normal(size=(12, 1)), np.eye(12) - 1 / 12
    a, b = centring @ quantum @ centring, centring @ labels @ labels.T @ centring
    assert alignment(quantum, labels) == pytest.approx((a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b))
