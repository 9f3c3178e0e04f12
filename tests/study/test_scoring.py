import json

import numpy as np
import pandas as pd
import pytest

import qnm_hw
from tests.support import command, small_job


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    db = tmp_path_factory.mktemp("scoring") / "q.db"
    result = qnm_hw.run(small_job(samples=30, design="landmarks", shots=20_000, zne_scales=[1, 3]), db)
    return db, result, np.load(qnm_hw.export(result.id, db.with_name("run.npz"), db))["label"]


def imported(folder, overlaps, labels, shots=4000, pairs=None):
    i, j = pairs or np.triu_indices(len(labels))
    successes = np.random.default_rng(0).binomial(shots, overlaps[i, j])
    counts = {
        "i": i,
        "j": j,
        "shots": shots,
        "successes": successes,
        "label_i": labels[i],
        "label_j": labels[j],
    }
    pd.DataFrame(counts).to_csv(folder / "counts.csv", index=False)
    return qnm_hw.import_counts(folder / "counts.csv", db=folder / "q.db")


def on_a_circle(angles):
    return np.cos(np.subtract.outer(angles, angles) / 2) ** 2


def test_the_mse_is_the_mean_over_all_held_out_predictions(stored, capsys):
    db, result, labels = stored
    document = json.loads(command(capsys, "compare", "last", "--db", db, "--json")[1])
    assert len(document["results"]) == 12
    for row, predictions in zip(document["results"], result.predictions.values(), strict=True):
        assert row["mse"] == row["mse_mean"] == pytest.approx(np.mean((predictions - labels) ** 2))
        assert row["mse_quartiles"][0] <= row["mse_median"] <= row["mse_quartiles"][1]
    assert [gain["step"] for gain in document["gains"]] == ["denoising", "readout correction", "ZNE"]
    assert document["use_now"].items() <= result.recommended.items()
    assert f"Buy next time: {document['buy_next_time']['advice']}" in str(result)
    assert document["zne_at_equal_cost"]["share"] == pytest.approx(
        1 - result.overlaps[2]["executions"] / result.info.executions
    )


def test_the_table_is_short_unless_all_rows_are_asked_for(stored, capsys):
    short, whole = (
        command(capsys, "compare", "last", "--db", stored[0], *more)[1] for more in ([], ["--all"])
    )
    lines = [
        [line for line in text.splitlines() if "QKRR" in line or "QSVM" in line] for text in (short, whole)
    ]
    assert len(lines[0]) <= 5 and len(lines[1]) == 14  # two of them are Mitiq's
    assert all(sum("*" in line for line in table) == 1 for table in lines)
    assert "Executions" in short and "Shots" not in short


def test_denoising_does_no_harm_where_the_last_sample_has_to_be_extrapolated(tmp_path):
    """In one split the two largest labels are held out together."""
    measure = {"design": "landmarks", "tiles": "auto", "rounds": 6, "qpu_seconds": 8, "zne_scales": [1]}
    job = {"seed": 1, "data": {"channel": "amplitude_damping", "samples": 60}, "measure": measure}
    result = qnm_hw.run(job, tmp_path / "q.db")
    for plain, denoised in zip(result.results[:2], result.results[2:4], strict=True):
        assert denoised["denoised"] and denoised["mse"] < 1.25 * plain["mse"]


def test_class_labels_train_a_classifier(tmp_path):
    numbers = np.arange(30) % 3
    angles = numbers + np.random.default_rng(1).normal(0, 0.1, 30)
    result = imported(tmp_path, on_a_circle(angles), np.array(["cat", "dog", "owl"])[numbers])
    assert result.classes == ["cat", "dog", "owl"] and "Accuracy" in str(result)
    assert result.recommended["accuracy"] == 1 and result.recommended["accuracy_stderr"] > 0
    assert "accuracy" in str(
        qnm_hw.write_report(result.id, tmp_path / "r.html", tmp_path / "q.db").read_bytes()
    )


def test_a_run_trains_on_the_samples_that_have_labels(tmp_path):
    angles = np.linspace(0, 2, 36)
    labels = np.where(np.arange(36) % 6 == 3, np.nan, angles)
    result = imported(tmp_path, on_a_circle(angles), labels)
    assert result.recommended["r2"] > 0.99
    assert all(np.array_equal(np.isnan(found[0]), np.isnan(labels)) for found in result.predictions.values())


def test_counts_without_signal_train_nothing_and_say_so(tmp_path):
    result = imported(tmp_path, np.full((30, 30), 1 / 3000), np.linspace(0, 1, 30), shots=3000)
    assert not result.results and result.recommended is None
    assert "No model was trained: the counts hold no signal." in str(result)


def test_no_model_is_trained_on_a_failed_completion(tmp_path):
    """The last three states are landmarks, and cannot span 30 states of eight dimensions."""
    rng = np.random.default_rng(2)
    states = rng.normal(size=(33, 8))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    i, j = np.triu_indices(33)
    kept = (j >= 30) | (j == i + 1) & (i % 2 == 0)
    labels = np.append(states[:30, 0], [np.nan] * 3)
    result = imported(tmp_path, np.square(states @ states.T).clip(max=1), labels, pairs=(i[kept], j[kept]))
    assert not result.results and not result.completion_check["passed"]
    assert "No model was trained: the landmarks' completion failed its check." in str(result)
