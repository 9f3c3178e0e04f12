"""The formats that are new in release 0.3.0 keep opening. `test_upgrade.py` has its database.

That release fitted the estimators of `programs_0_2_0`, and exported one run of `format_0003.db`.
"""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import qnm_hw
from tests.databases import programs_0_2_0 as programs

RELEASE = Path(__file__).parents[1] / "databases" / "release_0_3_0"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def test_its_pickled_estimators_predict_as_they_did_and_measure_new_states(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = pickle.loads(gzip.decompress((RELEASE / "estimators.pickle.gz").read_bytes()))
    results = json.loads((RELEASE / "results.json").read_text())
    for name, (_, X, _) in programs.estimators().items():
        assert programs.outputs(models[name], X) == pytest.approx(np.array(results[name]), abs=1e-6), name
    assert not (tmp_path / "qnm.db").exists()
    truth = np.cos(programs.NEW_ANGLES[:, 0] / 2)
    assert models["svr_with_landmarks"].predict(programs.NEW_ANGLES) == pytest.approx(truth, abs=0.1)


def test_its_export_passes_its_checksum_and_can_be_imported(tmp_path):
    merged = qnm_hw.merge_database(RELEASE / "exported.db", tmp_path / "qnm.db")
    assert [(run.kind, run.complete) for run in merged.added] == [("kernel", True), ("prediction", True)]
