"""The classifier through the job manager: simulators, and the real Runtime client against a stand-in."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs

from qnm_hw import CircuitCentricClassifier, QnmError
from qnm_hw.classifier.study import classify_markovianity
from qnm_hw.measure.compile import templates
from qnm_hw.measure.offline.executor import OfflineExecutor
from tests.support import query, stored_counts

X, Y = make_blobs(24, centers=[[-1, 0], [1, 1]], cluster_std=0.4, random_state=0)
SMALL = {"structure": "chain", "blocks": 1, "starts": 2}
TINY_TRAINING = {"training": "counts", "measured_steps": 2, "batch_size": 2, "step_shots": 32, "shots": 64}


@pytest.fixture
def db(tmp_path):
    return tmp_path / "qnm.db"


def executions(db):
    return query(db, "SELECT total(executed) FROM pieces")[0][0]


def test_four_rounds_halve_the_standard_error(db):
    fitted = CircuitCentricClassifier(**SMALL, max_iter=5, backend="aer", shots=1000, db=db).fit(X, Y)
    one, four = (fitted.set_params(rounds=rounds).measure(X).stderr["raw"].mean() for rounds in (1, 4))
    assert one / four == pytest.approx(2, rel=0.1)


def test_three_classes_from_shots_agree_with_the_statevector(db):
    X, y = load_iris(return_X_y=True)
    fitted = CircuitCentricClassifier(starts=1, max_iter=20, db=db).fit(X, y)
    exact = fitted.measure(X).probabilities["raw"]
    assert not db.exists()
    found = fitted.set_params(backend="aer").measure(X)
    assert np.std((found.probabilities["raw"] - exact) / found.stderr["raw"]) == pytest.approx(1, abs=0.15)


def test_mitigation_approaches_the_truth_on_one_template_and_nothing_is_bought_twice(db, monkeypatch):
    compiled, compile_setup = [], templates.compile_setup
    monkeypatch.setattr(templates, "compile_setup", lambda *a: compiled.append(a) or compile_setup(*a))
    fitted = CircuitCentricClassifier(**SMALL, db=db).fit(X, Y)
    exact = fitted.measure(X).probabilities["raw"]
    fitted.set_params(backend="fake_manila", shots=100_000, tiles=2)
    fitted.predict(X[:10])
    plan, before = fitted.plan(X), executions(db)
    score = fitted.evaluate(X, Y)
    assert executions(db) - before == plan.executions
    assert plan.reused_qpu_seconds > 0

    errors = {name: np.abs(found - exact).mean() for name, found in score.prediction.probabilities.items()}
    assert errors["zne"] < errors["readout"] / 2 < errors["raw"] / 2
    assert (
        score.as_json().items() >= {"simulated": True, "tiles": 2, "accuracy": 1, "mitigation": "zne"}.items()
    )
    fitted.predict_proba(X[::-2])
    assert (executions(db) - before, len(compiled)) == (plan.executions, 1)


def test_training_from_counts_learns_without_the_simulator_and_costs_what_was_planned(db, monkeypatch):
    monkeypatch.delattr("qnm_hw.classifier.simulator.Simulator.gradient")
    classifier = CircuitCentricClassifier(
        **SMALL, training="counts", measured_steps=15, batch_size=8, backend="fake_manila", db=db
    )
    plan = classifier.plan_fit(X, Y)
    assert not db.exists()
    model = classifier.fit(X, Y).model_
    assert executions(db) == plan.executions
    assert (model.trained_on, model.simulated) == ("fake_manila", True)
    assert model.qpu_seconds == pytest.approx(plan.qpu_seconds)
    assert model.losses[-1] < model.losses[0] / 2
    assert classifier.score(X, Y) == 1
    assert executions(db) == plan.executions


def test_a_bias_that_absorbed_noise_is_not_used_without_noise(db):
    angles = np.linspace(0.2, 3, 30)[:, None]
    labels = angles[:, 0] > 0.9  # the likelihood puts this boundary far from P = 1/2, where noise moves it
    measuring = {"backend": "fake_manila", "mitigation": "raw", "shots": 100_000, "db": db}
    fitted = CircuitCentricClassifier(
        encoding="phase_damping", objective="likelihood", training="refine", measured_steps=0, **measuring
    )
    assert fitted.fit(angles, labels).score(angles, labels) == 1
    exact = fitted.set_params(backend="exact").measure(angles)
    assert (exact.indices() == labels).all()
    assert (fitted.model_.decide(exact.probabilities["raw"]) != labels).any()


@pytest.mark.parametrize("training", ["counts", "refine"])
def test_an_interrupted_training_resumes_to_the_same_model(tmp_path, monkeypatch, training):
    def fit(name):
        settings = SMALL | TINY_TRAINING | {"training": training, "backend": "aer", "db": tmp_path / name}
        return CircuitCentricClassifier(**settings).fit(X, Y).model_

    whole, simulate, calls = fit("whole.db"), OfflineExecutor.run, iter(range(100))

    def fail_once(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return simulate(*arguments)

    monkeypatch.setattr(OfflineExecutor, "run", fail_once)
    with pytest.raises(KeyboardInterrupt):
        fit("broken.db")
    assert fit("broken.db").model_dump() == whole.model_dump()
    assert stored_counts(tmp_path / "broken.db") == stored_counts(tmp_path / "whole.db")


def test_a_device_training_is_approved_once_as_a_whole(db, ibm):
    classifier = CircuitCentricClassifier(**SMALL, **TINY_TRAINING, backend="ibm_manila", db=db)
    plan = classifier.plan_fit(X, Y)
    with pytest.raises(QnmError, match="not confirmed"):
        classifier.fit(X, Y)
    with pytest.raises(QnmError, match="would pass max_qpu_seconds"):
        clone(classifier).set_params(yes=True, max_qpu_seconds=plan.qpu_seconds).fit(X, Y)
    assert not ibm.jobs

    asked = []
    model = classifier.set_params(confirm=lambda plan: asked.append(plan) or True).fit(X, Y).model_
    assert [whole.qpu_seconds for whole in asked] == [plan.qpu_seconds]
    assert (model.trained_on, model.simulated, len(ibm.jobs)) == ("ibm_manila", False, plan.jobs)

    classifier.set_params(confirm=None).fit(X, Y).predict(X)
    assert len(ibm.jobs) == plan.jobs
    with pytest.raises(QnmError, match="not confirmed"):
        classifier.predict(X + 1)


def test_clones_share_one_cap(db, ibm):
    settings = {"backend": "ibm_manila", "shots": 64, "zne_scales": [1], "db": db, "yes": True}
    classifier = CircuitCentricClassifier(**SMALL, **settings)
    classifier.set_params(max_qpu_seconds=classifier.fit(X, Y).plan(X).least_cap + 0.5)
    assert clone(classifier).fit(X, Y).measure(X).simulated is False
    with pytest.raises(QnmError, match="spent already"):
        clone(classifier).fit(X, Y).predict(X + 1)
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize("channel", ["amplitude_damping", "phase_damping"])
def test_markovian_and_non_markovian_states_are_told_apart(db, channel):
    results = classify_markovianity(channel, db, splits=2, starts=1).as_json()["results"]
    accuracy = {(r["model"], r["environment"]): r["accuracy"] for r in results if r["mitigation"] == "zne"}
    assert len(accuracy) == 4
    assert accuracy["circuit", True] >= 0.95
    assert min(accuracy.values()) >= 0.9
