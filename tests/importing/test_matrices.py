import numpy as np
import pandas as pd
import pytest

import qnm_hw
from qnm_hw import InputError
from tests.support import command

ANGLES = np.random.default_rng(0).uniform(0.2, 2.4, 36)
TRUTH = np.cos((ANGLES[:, None] - ANGLES) / 2) ** 2
SUCCESSES = np.triu(np.random.default_rng(1).binomial(1000, 0.9 * TRUTH + 0.05))
MEASURED = (SUCCESSES + np.triu(SUCCESSES, 1).T) / 1000
SMALL = MEASURED[:4, :4]


def counts(samples, training):
    """The same numbers as a table, without the pairs among test samples."""
    i, j = np.triu_indices(training, m=samples)
    return pd.DataFrame({"i": i, "j": j, "shots": 1000, "successes": SUCCESSES[i, j]})


def exported(result, folder):
    return np.load(qnm_hw.export(result.id, folder / "k.npz", folder / "k.db"))


@pytest.mark.parametrize(
    "save",
    [
        lambda file, matrix: np.save(file, matrix),
        lambda file, matrix: np.save(file, matrix.astype(np.float32)),
        lambda file, matrix: np.savetxt(file, matrix, header="Run of 3 May"),
        lambda file, matrix: np.savetxt(file, matrix, "%.3f", ",", header="Kernel\n", comments=""),
        lambda file, matrix: pd.DataFrame(matrix).to_csv(file),
        lambda file, matrix: pd.DataFrame(matrix).to_csv(file, index=False),
        lambda file, matrix: pd.DataFrame(matrix).to_csv(file, index_label="sample"),
        lambda file, matrix: pd.DataFrame(matrix).to_csv(file, header=False),
        lambda file, matrix: pd.DataFrame(matrix).to_csv(
            file, sep=";", decimal=",", header=False, index=False
        ),
    ],
)
@pytest.mark.parametrize("samples", [4, 6])
def test_a_saved_matrix_gives_the_run_of_its_counts(tmp_path, save, samples):
    with (tmp_path / "K").open("wb") as file:
        save(file, MEASURED[:samples, :4])
    found = qnm_hw.import_counts(tmp_path / "K", tmp_path / "k.db", shots=1000)
    assert found.id == qnm_hw.import_counts(counts(samples, 4), tmp_path / "k.db").id


def test_each_measurement_counts_once(tmp_path, caplog):
    def load(matrix, shots=1000):
        return qnm_hw.import_counts(matrix, tmp_path / "k.db", shots=shots)

    first = load(SMALL)
    assert exported(first, tmp_path)["gram_raw"] == pytest.approx(SMALL) and first.info.executions == 10_000
    assert (
        load(np.triu(SMALL)).id
        == load(np.tril(SMALL).tolist()).id
        == load(pd.DataFrame(SMALL)).id
        == first.id
    )
    both_orders = load(SMALL - 0.002 * np.tri(4, k=-1))
    assert both_orders.info.executions == 16_000
    assert exported(both_orders, tmp_path)["gram_raw"][0, 1] == pytest.approx(SMALL[0, 1] - 0.001)
    assert "not whole counts" not in caplog.text
    load(TRUTH[:4, :4])
    assert "not whole counts" in caplog.text


def test_samples_keep_their_names(tmp_path):
    named = pd.DataFrame(MEASURED[:5, :4], index=list("bacde"), columns=list("bacd"))
    named[:4].to_csv(tmp_path / "K.csv")
    found = qnm_hw.import_counts(tmp_path / "K.csv", tmp_path / "k.db", shots=1000, test=named[4:])
    assert exported(found, tmp_path)["sample"].tolist() == list("bacde")


@pytest.mark.parametrize("classes", [False, True])
def test_test_rows_are_scored_and_never_trained_on(tmp_path, capsys, classes):
    def load(labels):
        return qnm_hw.import_counts(counts(36, 28), tmp_path / "k.db", labels=labels, qubits=1)

    labels = np.where(ANGLES > 1.3, "far", "near") if classes else np.sin(ANGLES)
    result = load(labels)
    test = result.as_json()["test"]
    found = np.array([row["prediction"] for row in test["predictions"]])
    if classes:
        assert test["accuracy"] == np.mean(found == labels[28:]) > 0.8
    else:
        assert test["mse"] == pytest.approx(np.mean((found - labels[28:]) ** 2)) and test["r2"] > 0.98
    assert "8 test samples" in str(result)
    unlabelled = load(labels[:28])
    assert [row["prediction"] for row in unlabelled.unlabelled.rows] == found.tolist() and not unlabelled.test
    again = qnm_hw.export(result.id, tmp_path / "k.csv", tmp_path / "k.db")
    assert qnm_hw.import_counts(again, tmp_path / "k.db").id == result.id
    if not classes:
        assert (
            command(capsys, "report", result.id, "--db", tmp_path / "k.db", "--out", tmp_path / "p.html")[0]
            == 0
        )


@pytest.mark.parametrize(("samples", "training"), [(4, 3), (12, 4)])
def test_any_number_of_test_rows_stay_test_rows(tmp_path, samples, training):
    options = {"shots": 1000, "test": MEASURED[training:samples, :training]}
    result = qnm_hw.import_counts(MEASURED[:training, :training], tmp_path / "k.db", **options)
    arrays = exported(result, tmp_path)
    assert arrays["gram_raw"][:, :training] == pytest.approx(MEASURED[:samples, :training])
    assert np.isnan(arrays["gram_raw"][training:, training:]).all()
    assert arrays["gram_raw_denoised"][:, :training] == pytest.approx(TRUTH[:samples, :training], abs=0.1)
    again = qnm_hw.export(result.id, tmp_path / "k.csv", tmp_path / "k.db")
    assert qnm_hw.import_counts(again, tmp_path / "k.db").id == result.id


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (SMALL, {"shots": None}, "with --shots"),
        (SMALL[:3], {}, "3 rows and 4 columns"),
        (SMALL[None], {}, "two axes"),
        (SMALL * 1j, {}, "no array of real numbers"),
        (SMALL * 1000, {}, "row 0: overlap is 9"),
        (SMALL[::-1] ** 9, {}, "not symmetric"),
        (np.where(np.eye(4)[::-1], np.nan, SMALL), {}, "lacks 2 of their pairs"),
        (SMALL, {"test": MEASURED[:4, 4:6]}, "2 columns for 4 training samples"),
        (SMALL, {"test": [[1, 1, np.nan, 1]]}, "no overlap with training sample 2"),
        (pd.DataFrame(SMALL, index=list("abcd"), columns=list("abdc")), {}, "Sort them alike"),
    ],
)
def test_bad_matrices_are_named_and_nothing_is_stored(tmp_path, matrix, options, message):
    with pytest.raises(InputError, match=message):
        qnm_hw.import_counts(matrix, tmp_path / "k.db", **{"shots": 1000, **options})
    assert not (tmp_path / "k.db").exists()
