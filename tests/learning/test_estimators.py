import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import check_estimator

from qnm_hw import QKRR, QSVC, QSVR, InputError, QuantumKernel
from qnm_hw.kernel import trained
from tests.kernel.test_quantum_kernel import ANGLES, damping, measured_pairs, true_overlaps
from tests.support import query

LABELS = np.sin(ANGLES[:, 0])


@pytest.fixture
def kernel(tmp_path):
    return QuantumKernel(damping(), backend="aer", shots=2048, db=tmp_path / "k.db")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [QKRR(), QSVR(), QSVC()], ids=["QKRR", "QSVR", "QSVC"])
def test_scikit_learns_checks(model):
    check_estimator(model)


def test_a_grid_search_measures_each_pair_once_and_stores_no_empty_run(kernel):
    model = Pipeline([("same", FunctionTransformer()), ("model", QKRR(kernel))])
    grid = {"model__alpha": np.logspace(-4, 0, 3), "model__quantum_kernel__mitigation": ["raw", "readout"]}
    search = GridSearchCV(model, grid, cv=KFold(4, shuffle=True, random_state=0), error_score="raise")
    assert search.fit(ANGLES, LABELS).best_score_ > 0.99
    pairs = measured_pairs(kernel.db)
    assert len(pairs) == len(set(pairs)) == 40 * 41 // 2
    runs = query(
        kernel.db, "SELECT count(pieces.id) FROM runs LEFT JOIN pieces ON run_id = runs.id GROUP BY number"
    )
    assert len(runs) <= 4 and min(runs) > (0,)

    assert search.best_score_ == search.fit(ANGLES, LABELS).best_score_


def test_new_rows_change_neither_the_fit_nor_each_other(kernel, monkeypatch):
    model = QKRR(kernel).fit(ANGLES[:30], LABELS[:30])
    together = model.predict(ANGLES[25:])
    assert together == pytest.approx(LABELS[25:], abs=0.06)
    assert model.predict(ANGLES[-1:]) == pytest.approx(together[-1:])
    monkeypatch.setattr(trained, "QUERIES_AT_ONCE", 4)
    assert pickle.loads(pickle.dumps(model)).predict(ANGLES[25:]) == pytest.approx(together)
    assert len(measured_pairs(kernel.db)) == 30 * 31 // 2 + 10 * 31


@pytest.mark.parametrize("model", [QKRR, QSVR])
def test_denoising_lowers_the_test_error(kernel, model):
    denoised, plain = (
        np.mean(
            (model(kernel, denoise=denoise).fit(ANGLES[:30], LABELS[:30]).predict(ANGLES[30:]) - LABELS[30:])
            ** 2
        )
        for denoise in (True, False)
    )
    assert denoised < plain / 2


def test_the_support_vector_machines_are_scikit_learns_on_the_true_kernel():
    rng, circuit = np.random.default_rng(1), zz_feature_map(2)
    X = rng.uniform(0, 1.5, (30, 2))
    y, truth = 5 * X[:, 0] - X[:, 1], true_overlaps(circuit, X, X[:22])
    exact = QuantumKernel(circuit, backend="exact")
    theirs = SVR(kernel="precomputed", C=3, epsilon=0.2, tol=1e-5).fit(truth[:22], y[:22]).predict(truth[22:])
    ours = QSVR(exact, C=3, epsilon=0.2, kernel="linear").fit(X[:22], y[:22]).predict(X[22:])
    assert ours == pytest.approx(theirs, abs=0.01)
    names = np.array(["low", "middle", "high"])[np.digitize(y, [2, 4])]
    theirs = SVC(kernel="precomputed").fit(truth[:22], names[:22]).predict(truth[22:])
    assert QSVC(exact, kernel="linear").fit(X[:22], names[:22]).predict(X[22:]).tolist() == theirs.tolist()


def test_ridge_regression_solves_the_papers_equations():
    truth = np.exp(-3 * np.sqrt((1 - true_overlaps(damping(), ANGLES[:12], ANGLES[:8])).clip(0)))
    system = np.block([[truth[:8] + 0.1 * np.eye(8), np.ones((8, 1))], [np.ones((1, 8)), np.zeros((1, 1))]])
    *weights, intercept = np.linalg.solve(system, [*LABELS[:8], 0])
    model = QKRR(QuantumKernel(damping(), backend="exact"), alpha=0.1, rounding=0).fit(ANGLES[:8], LABELS[:8])
    assert model.predict(ANGLES[8:12]) == pytest.approx(truth[8:] @ weights + intercept, abs=1e-6)


def test_denoising_keeps_a_weak_direction_that_holds_the_label(tmp_path):
    circuit = QuantumCircuit(2)
    for qubit, angle in enumerate(ParameterVector("x", 2)):
        circuit.ry(angle, qubit)
    X = np.random.default_rng(3).uniform([0, 0.92], [3, 1.08], (100, 2))
    kernel = QuantumKernel(circuit, backend="aer", shots=2048, db=tmp_path / "k.db")
    denoised, plain = (
        QKRR(kernel, denoise=denoise).fit(X[:70], X[:70, 1]).score(X[70:], X[70:, 1])
        for denoise in (True, False)
    )
    assert denoised > max(plain - 0.1, 0.4)


@pytest.mark.parametrize(("model", "names"), [(QKRR, ["alpha"]), (QSVR, ["C", "epsilon"])])
def test_the_chosen_hyperparameters_reproduce_the_model(kernel, model, names):
    searched = model(kernel).fit(ANGLES[:30], LABELS[:30])
    chosen = {name: getattr(searched, f"{name}_") for name in names}
    again = clone(searched).set_params(**chosen).fit(ANGLES[:30], LABELS[:30])
    assert np.array_equal(again.predict(ANGLES[30:]), searched.predict(ANGLES[30:]))


def test_weights_are_scikit_learns_and_a_weight_of_zero_measures_nothing(kernel):
    rng, circuit = np.random.default_rng(2), zz_feature_map(2)
    X, weights = rng.uniform(0, 1.5, (30, 2)), rng.uniform(0.05, 4, 22)
    y, truth = X[:, 0] > X[:, 1], true_overlaps(circuit, X, X[:22])
    theirs = SVC(kernel="precomputed", class_weight="balanced").fit(truth[:22], y[:22], weights)
    ours = QSVC(QuantumKernel(circuit, backend="exact"), kernel="linear", class_weight="balanced")
    ours.fit(X[:22], y[:22], weights)
    assert ours.decision_function(X[22:]) == pytest.approx(theirs.decision_function(truth[22:]), abs=0.01)
    assert sorted(ours.support_) == sorted(theirs.support_)
    QKRR(kernel).fit(ANGLES[:8], LABELS[:8], [1, 2, 0, 0, 1, 0, 3, 1])
    assert len(measured_pairs(kernel.db)) == 5 * 6 // 2


def test_probabilities_come_close_to_the_true_ones():
    rng = np.random.default_rng(3)
    X = rng.uniform(0, 2, (400, 1))
    chance = 1 / (1 + np.exp(5 * (1 - X[:, 0])))
    y = np.where(rng.random(400) < chance, "yes", "no")
    assert not hasattr(QSVC(), "predict_proba")
    model = QSVC(probability=True, kernel="linear").fit(X[:200], y[:200])
    assert model.classes_.tolist() == ["no", "yes"]
    assert log_loss(y[200:], model.predict_proba(X[200:])) < log_loss(y[200:], chance[200:]) + 0.05


@pytest.mark.parametrize("model", [QSVR, QSVC])
def test_max_iter_stops_the_solver_with_a_warning(model):
    with pytest.warns(ConvergenceWarning, match="max_iter = 2"):
        stopped = model(max_iter=2).fit(ANGLES, np.arange(len(ANGLES)) % 2)
    assert np.max(stopped.n_iter_) == 2


def test_a_fitted_model_keeps_its_kernel_as_it_was(kernel):
    model = QSVR(kernel, C=10, epsilon=0.01).fit(ANGLES[:8], LABELS[:8])
    before = model.predict(ANGLES[8:10])
    kernel.circuit.ry(kernel.circuit.parameters[0], 0)
    kernel.set_params(backend="exact")
    assert np.array_equal(model.predict(ANGLES[8:10]), before)


@pytest.mark.parametrize(
    ("model", "arguments", "error"),
    [
        (QKRR, {"alpha": -1}, InputError),
        (QKRR, {"kernel": "rbf"}, InputError),
        (QSVR, {"epsilon": "small"}, InputError),
        (QSVC, {"C": 0}, ValueError),
        (QSVC, {"max_iter": 0.5}, InputError),
    ],
)
def test_bad_settings_are_refused_before_measuring(kernel, model, arguments, error):
    with pytest.raises(error, match=next(iter(arguments))):
        model(kernel, **arguments).fit(ANGLES[:4], [0, 1, 0, 1])
    assert not kernel.db.exists()


def test_a_refit_forgets_the_probabilities_of_the_last_fit():
    model = QSVC(probability=True).fit(ANGLES, LABELS > 0.7)
    model.set_params(probability=False).fit(ANGLES, LABELS < 0.7)
    with pytest.raises(NotFittedError):
        model.set_params(probability=True).predict_proba(ANGLES)
