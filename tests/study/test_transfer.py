import json

import numpy as np
import pandas as pd
import pytest

import qnm_hw
from tests.support import command, small_job, stored_counts


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    db = tmp_path_factory.mktemp("transfer") / "q.db"
    jobs = {
        "exact": small_job(samples=25, backend="exact", overlap="bell"),
        "swap": small_job(samples=25, backend="exact", overlap="swap"),
        "noisy": small_job(samples=25, overlap="bell", shots=100_000, zne_scales=[1, 3]),
        "inversion": small_job(samples=25, backend="exact"),
        "fewer": small_job(samples=6, backend="exact", overlap="bell"),
        "phase": small_job("phase_damping", samples=25, backend="exact", overlap="bell"),
    }
    return db, {name: qnm_hw.run(job, db, learn=False).id for name, job in jobs.items()}


def errors(rows):
    return {(row["mitigation"], row["denoised"], row["model"]): row["mse"] for row in rows}


def test_transfer_to_equal_overlaps_loses_nothing(stored):
    db, ids = stored
    found = qnm_hw.compare(ids["exact"], ids["swap"], db=db, rounding=0)
    assert errors(found.transfers[0].results) == pytest.approx(errors(found.runs[0].results), rel=0.01)


def test_transfer_shows_the_bias_that_a_run_hides_from_itself(stored, capsys):
    db, ids = stored
    counts = stored_counts(db)
    arguments = ["compare", ids["noisy"], "--train-on", ids["exact"], "--rounding", "0", "--db", db]
    document = json.loads(command(capsys, *arguments, "--json")[1])
    (transfer,) = document["transfer"]
    assert (transfer["trained_on"], transfer["run"]) == (ids["exact"], ids["noisy"])
    carried, own = errors(transfer["results"]), errors(document["runs"][1]["results"])
    assert carried.keys() == own.keys()
    assert carried["raw", True, "qkrr"] > 3 * own["raw", True, "qkrr"]
    assert carried["zne", True, "qkrr"] < carried["raw", True, "qkrr"] / 2
    heading = f"Transfer from {ids['exact']} on exact (simulated) to {ids['noisy']}"
    assert heading in command(capsys, *arguments)[1]
    assert stored_counts(db) == counts


@pytest.mark.parametrize(
    ("other", "reason"),
    [("inversion", "different qubits"), ("fewer", "different samples"), ("phase", "different samples")],
)
def test_transfer_between_unlike_runs_is_refused(stored, other, reason):
    db, ids = stored
    with pytest.raises(qnm_hw.InputError, match=reason):
        qnm_hw.compare(ids[other], db=db, train_on=ids["exact"])


def test_unlike_runs_still_compare_and_show_in_a_notebook(stored):
    db, ids = stored
    found = qnm_hw.compare(ids["exact"], ids["fewer"], db=db, rounding=0)
    assert not found.transfers and "different samples" in found.transfer_notes[0]
    assert found._repr_html_().count("<table>") == 3
    assert set(found.to_frame()["run"]) == {ids["exact"], ids["fewer"]}


def test_imported_counts_are_matched_by_their_labels(stored, tmp_path):
    db, ids = stored
    arrays = np.load(qnm_hw.export(ids["inversion"], tmp_path / "exact.npz", db))
    i, j = np.triu_indices(25)
    counts = {
        "i": i,
        "j": j,
        "shots": 10**6,
        "successes": (arrays["gram_raw"][i, j] * 1e6).round().astype(int),
    }

    def imported(labels):
        pd.DataFrame(counts | {"label_i": labels[i], "label_j": labels[j]}).to_csv(
            tmp_path / "c.csv", index=False
        )
        return qnm_hw.import_counts(tmp_path / "c.csv", db=db, learn=False).id

    found = qnm_hw.compare(imported(arrays["label"]), db=db, train_on=ids["inversion"], rounding=0, repeats=1)
    carried, own = errors(found.transfers[0].results), errors(found.runs[0].results)
    assert carried["raw", False, "qkrr"] == pytest.approx(own["raw", False, "qkrr"], rel=0.2)
    with pytest.raises(qnm_hw.InputError, match="different samples"):
        qnm_hw.compare(imported(arrays["label"][::-1]), db=db, train_on=ids["inversion"])


def test_the_default_table_shows_what_mitigation_gives_a_model_that_learnt_without_noise(tmp_path, capsys):
    measure = {"design": "landmarks", "shots": 200_000, "zne_scales": [1, 3, 5]}
    job, db = small_job(samples=100, **measure), tmp_path / "q.db"
    result = qnm_hw.run(job, db)
    raw, *_, fullest = (row["transfer_error"] for row in result.overlaps)
    assert raw > 1e-3 > 30 * result.best_raw["mse"] and fullest < 2.7e-5
    exact = qnm_hw.run(small_job(samples=100, backend="exact"), db)
    carried = errors(qnm_hw.compare(result.id, db=db, train_on=exact.id).transfers[0].results)
    assert carried["raw", False, "qkrr"] == pytest.approx(raw, rel=0.01)
    assert "Transfer MSE" in str(result) and "Transfer" not in str(exact) and "mitiq" not in str(result)

    assert [(row["mitigation"], row["recommended"]) for row in result.references] == [("mitiq", False)] * 2
    rows = command(capsys, "compare", result.id, "--all", "--db", db)[1].splitlines()
    assert sum(row.startswith("mitiq") and row.endswith("readout, linear extrapolation") for row in rows) == 2
