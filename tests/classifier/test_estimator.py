"""The estimator on the statevector."""

import json

import numpy as np
import pandas as pd
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Statevector
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_moons
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from qnm_hw import CircuitCentricClassifier, InputError

MOONS = make_moons(60, noise=0.1, random_state=0)
ANGLES = np.linspace(0.5, 3, 20)[:, None], np.arange(20) > 8


def quick(**settings):
    return CircuitCentricClassifier(**{"starts": 1, "max_iter": 40, **settings})


@parametrize_with_checks([quick()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("load", "most"), [(load_breast_cancer, 0.04), (load_wine, 0.05)])
def test_default_settings_suit_ordinary_tables(load, most):
    assert 1 - cross_val_score(CircuitCentricClassifier(), *load(return_X_y=True), cv=5).mean() <= most


def test_a_second_copy_bends_the_boundary():
    X, y = make_moons(400, noise=0.1, random_state=1)
    search = GridSearchCV(quick(max_iter=200), {"copies": np.array([1, 2])}, cv=2).fit(X, y)
    assert search.best_params_ == {"copies": 2}
    assert search.best_score_ > 0.97


@pytest.mark.parametrize(
    ("settings", "data"),
    [
        ({"copies": 2}, MOONS),
        ({"structure": "chain", "objective": "likelihood"}, load_iris(return_X_y=True)),
        ({"structure": ["RX 0", ("crz", 1, 0), "cry(0, 1)", "crx 1 0"], "blocks": 2}, MOONS),
        ({"standardize": False}, MOONS),
        ({"encoding": "amplitude_damping", "copies": 2}, ANGLES),
        ({"encoding": "phase_damping", "environment": False, "copies": 2}, ANGLES),
    ],
)
def test_saved_model_and_exported_circuit_give_the_same_probabilities(tmp_path, settings, data):
    X, y = data
    fitted = quick(**settings).fit(X, y)
    fitted.save(tmp_path / "model.json")
    loaded = CircuitCentricClassifier.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X), strict=True)

    template = qasm3.loads(loaded.to_qasm())
    by_name = {f"_x_{k}_": angle for k, angle in enumerate(loaded.encode(X)[7])}
    for circuit in (loaded.to_circuit(X[7]), template.assign_parameters(by_name)):
        state = Statevector(circuit.remove_final_measurements(inplace=False))
        outcomes = state.probabilities(range(circuit.num_clbits))
        expected = np.bincount(np.arange(len(outcomes)) % len(loaded.classes_), outcomes)
        np.testing.assert_allclose(fitted.measure(X).probabilities["raw"][7], expected, 0, 1e-10)
    np.testing.assert_array_equal(loaded.fit(X, y).weights_, fitted.weights_)


def test_predictions_follow_the_rule_of_the_bias():
    X, y = MOONS
    fitted = quick(objective="likelihood").fit(
        X[y == 0][:12].tolist() + X[y == 1].tolist(), [0] * 12 + [1] * 30
    )
    assert fitted.bias_ != 0
    np.testing.assert_array_equal(
        fitted.predict(X), fitted.measure(X).probabilities["raw"][:, 1] + fitted.bias_ > 0.5
    )


def test_gates_leave_a_forbidden_environment_alone():
    fitted = quick(encoding="amplitude_damping", environment=False, copies=2).fit(*ANGLES)
    assert {qubit for gate in fitted.model_.gate_list for qubit in gate.qubits} == {0, 1}
    assert fitted.score(*ANGLES) == 1


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_features_units_do_not_matter(unit):
    X, y = MOONS
    np.testing.assert_array_equal(quick().fit(X * unit, y).predict(X * unit), quick().fit(X, y).predict(X))


@pytest.mark.parametrize("constant", [0, 1e-3, 0.1 + 0.2, -50])
def test_a_column_that_was_constant_in_training_changes_nothing(tmp_path, constant):
    X, y = MOONS
    column = np.where(y, constant, constant * (1 + 2e-16))  # equal but for rounding
    quick().fit(np.column_stack([X, column]), y).save(tmp_path / "model.json")
    loaded = CircuitCentricClassifier.load(tmp_path / "model.json")
    expected = loaded.predict_proba(np.column_stack([X, column]))
    for shift in (0.02, 1e6):
        np.testing.assert_allclose(loaded.predict_proba(np.column_stack([X, column + shift])), expected)


def test_rows_far_from_the_training_rows_are_pointed_out():
    X, y = MOONS
    fitted = quick().fit(X, y)
    assert not fitted.measure(X).notes
    assert "1 of 2 rows lie far outside" in fitted.measure([[0, 0], [0, 1000]]).notes[0]


def test_a_data_frames_columns_are_found_by_name():
    frame = pd.DataFrame(MOONS[0], columns=["Width", "height"])
    fitted = quick().fit(frame, MOONS[1])
    other = frame[["height", "Width"]].rename(columns=str.upper)
    np.testing.assert_array_equal(fitted.predict_proba(other), fitted.predict_proba(frame))


def test_a_model_file_cannot_choose_a_device_or_approve_spending(tmp_path):
    quick().fit(*MOONS).save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["settings"] |= {"backend": "ibm_fez", "yes": True}
    path.write_text(json.dumps(document))
    loaded = CircuitCentricClassifier.load(path)
    assert (loaded.backend, loaded.yes) == ("exact", False)


@pytest.mark.parametrize(
    "change", [{"weights": [1]}, {"gates": ["h 0"]}, {"format": "other"}, {"encoding": 3}]
)
def test_a_damaged_model_is_refused(tmp_path, change):
    quick().fit(*MOONS).save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="is not a model"):
        CircuitCentricClassifier.load(path)


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({"standardize": False}, [[1, 2], [0, 0]], [0, 1], "Row 1 .* every feature is zero"),
        ({}, [[1, 2], [3, np.nan]], [0, 1], "Row 1 .* column 1 is missing"),
        ({}, [[1], [2], [3]], ["a", "b", None], "Row 2 .* label is missing"),
        ({}, [[1], [2]], [5, 5], "one class"),
        ({}, np.eye(2, 4096), [0, 1], "limit is 4,095"),
        ({"copies": 4}, np.eye(2, 30), [0, 1], "20 qubits; the limit is 16"),
        ({"copies": 0}, *MOONS, "copies"),
        ({"structure": "entangle"}, *MOONS, "Did you mean 'entangling'"),
        ({"structure": "cry 0 2"}, *MOONS, "qubits from 0 to 1"),
        ({"encoding": "phase_damping"}, *MOONS, "one column"),
        ({"training": "counts", "random_state": None}, *MOONS, "paid for twice"),
        ({"mitigation": "zne", "zne_scales": [1]}, *MOONS, "several zne_scales"),
    ],
)
def test_faults_name_the_row_or_the_limit(settings, X, y, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(X, y)
