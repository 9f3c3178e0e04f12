import json

import numpy as np
import pandas as pd
import pytest

import qnm_hw
from qnm_hw.errors import InputError
from qnm_hw.spec import Data
from qnm_hw.study.prediction.predicting import predict_states
from tests.support import command, small_job

BATHS = Data(channel="amplitude_damping").baths


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """A noisy model, whose raw overlaps are several percent from the true ones."""
    path = tmp_path_factory.mktemp("trained") / "qnm.db"
    qnm_hw.run(small_job(samples=120, overlap="bell", design="landmarks", shots=400_000), path)
    return path


def bloch(values, time=2.0):
    c = BATHS.coherence(values, [time])[:, 0]
    return pd.DataFrame({"x": c, "y": 0.0, "z": 1 - c**2})


def test_a_model_from_a_noisy_simulation_serves_true_states(db, tmp_path, capsys):
    values = [0.2, 0.5, 1.0, 2.8]
    bloch(values).to_csv(tmp_path / "s.csv", index=False)
    status, out, _ = command(capsys, "predict", "last", "--states", tmp_path / "s.csv", "--db", db, "--json")
    result = json.loads(out)
    assert status == 0 and result["qpu_seconds"] == 0 and "count as exact" in " ".join(result["notes"])
    assert [row["prediction"] for row in result["predictions"]] == pytest.approx(
        BATHS.labels(values), abs=0.006
    )
    assert [row["verdict"] for row in result["predictions"]] == ["non-Markovian"] * 3 + ["Markovian"]


def test_intervals_hold_the_shot_noise_of_tomography_counts(db, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.uniform(0.15, 1.2, 100)
    counts = bloch(values).rename_axis("series").reset_index().melt("series", var_name="basis")
    counts = counts.assign(
        prepared="+", time=2, shots=1000, ones=rng.binomial(1000, (1 - counts.pop("value")) / 2)
    )
    counts.to_csv(tmp_path / "s.csv", index=False)
    rows = predict_states("last", tmp_path / "s.csv", db).rows
    low, high = np.transpose([row["interval"] or [np.nan] * 2 for row in rows])
    assert 0.9 <= np.mean((low <= BATHS.labels(values)) & (BATHS.labels(values) <= high)) <= 0.99
    assert "Markovian" not in {row["verdict"] for row in rows}


def test_states_unlike_the_family_get_no_interval_and_z_may_be_missing(db, tmp_path):
    (tmp_path / "s.csv").write_text(
        "x,y,z,stderr\n0.6,0.5,0.64,0.01\n0.6,0,0,0.01\n0.995,0,0.01,0.002\n0.6,0,,0.01\n"
    )
    *odd, no_z = predict_states("last", tmp_path / "s.csv", db).rows
    assert {(row["interval"], row["verdict"], row["reason"]) for row in odd} == {
        (None, None, "unlike the training states")
    }
    assert no_z["verdict"] == "non-Markovian"


def test_several_times_are_matched_and_a_negative_coherence_keeps_its_sign(tmp_path):
    job = small_job(
        data={"time": [5.0, 1.0], "samples": 80}, overlap="bell", design="landmarks", backend="exact"
    )
    qnm_hw.run(job, tmp_path / "db")
    assert bloch([0.6], 5.0).x[0] < 0
    pd.concat([bloch([0.6], t).assign(time=t) for t in (1.0, 2.0, 5.0)]).to_csv(
        tmp_path / "s.csv", index=False
    )
    (row,) = predict_states("last", tmp_path / "s.csv", tmp_path / "db").rows
    assert row["interval"] and row["prediction"] == pytest.approx(BATHS.labels(0.6)[0], abs=2e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x,y\n1.5,0.5,0", r"run's time\(s\), 2;"),
        ("time,distance\n2,0.5", "no state prepared in +"),
        ("prepared,basis,shots,ones\n+,X,100,20", "lacks X or Y"),
    ],
)
def test_files_that_do_not_fit_the_run_are_refused(db, tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        predict_states("last", tmp_path / "s.csv", db)


def test_a_run_that_measures_the_environment_is_refused(tmp_path):
    qnm_hw.run(small_job(backend="exact"), tmp_path / "db", learn=False)
    with pytest.raises(InputError, match='overlap = "bell"'):
        predict_states("last", tmp_path / "s.csv", tmp_path / "db")
