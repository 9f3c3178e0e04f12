import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from qnm_hw.kernel.fitted import Fitted, factor_block
from qnm_hw.learning.evaluation import CrossValidation, splits
from qnm_hw.learning.examples import Examples
from qnm_hw.learning.kernels import OverlapFunction, kernel_candidates
from qnm_hw.learning.ridge import left_out_predictions
from qnm_hw.learning.training import Trainer, many_small_fits
from qnm_hw.learning.uncertainty import clearly_lower
from qnm_hw.spec import Learn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 4))
Y = X @ [1.0, -2.0, 0.5, 0.0] + 7 + RNG.normal(0, 0.1, 80)
WEIGHTS = RNG.uniform(0.2, 3, 60)
TRAIN, TEST = np.arange(60), np.arange(60, 80)
LINEAR = Learn(kernel="linear", offset=0)


@pytest.fixture(autouse=True)
def as_in_a_run():
    with many_small_fits():
        yield


def circle(angles):
    return Fitted(factor_block(np.column_stack([np.cos(angles), np.sin(angles)])))


def held_out(fitted, labels, states=None, classes=False, **learn):
    states = np.arange(len(labels)) if states is None else states
    learn = Learn(**{"repeats": 1, **learn})
    folds = splits(labels, states, learn, classes)
    return CrossValidation(Trainer.of(learn, classes=classes), labels, states, folds).test(lambda _: [fitted])


def test_OverlapFunctions_are_the_papers():
    k = np.array([0.0, 0.75, 1.02])
    (exponential,) = kernel_candidates(Learn(rounding=0))
    assert exponential(k) == pytest.approx([np.exp(-3), np.exp(-1.5), 1])
    assert OverlapFunction(Learn(kernel="polynomial"))(k) == pytest.approx((k + 0.1) ** 3)
    assert OverlapFunction(Learn(kernel="linear", offset=2))(k) == pytest.approx(k + 2)


@pytest.mark.parametrize("centres", [60, 12], ids=["exact", "Nyström"])
def test_ridge_is_scikit_learns_with_weights_and_an_unpenalised_intercept(centres):
    expected = Ridge(5.0).fit(X[TRAIN], Y[TRAIN], WEIGHTS).predict(X[TEST])
    trainer = Trainer.of(LINEAR, centres=centres, given={"alpha": 5.0})
    model = trainer.fit(
        "qkrr", lambda _: [Fitted(factor_block(X))], Examples.of(TRAIN, Y[TRAIN], weights=WEIGHTS)
    )
    assert model.predict(TEST) == pytest.approx(expected)


def test_the_svm_is_scikit_learns():
    expected = (
        SVR(kernel="linear", C=2, epsilon=0.1, tol=1e-6).fit(X[TRAIN], Y[TRAIN], WEIGHTS).predict(X[TEST])
    )
    trainer = Trainer.of(LINEAR, given={"C": 2, "epsilon": 0.1}, max_iter=-1)
    model = trainer.fit(
        "qsvm", lambda _: [Fitted(factor_block(X))], Examples.of(TRAIN, Y[TRAIN], weights=WEIGHTS)
    )
    assert model.predict(TEST) == pytest.approx(expected, abs=0.02)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 2**31), st.floats(0, 0.3))
def test_the_closed_form_equals_refitting_without_each_state(seed, mismatch):
    rng, states = np.random.default_rng(seed), np.arange(14) % 9
    learnt = rng.normal(size=(9, 3))[states]
    seen = learnt + mismatch * rng.normal(size=(9, 3))[states]
    examples = Examples(np.arange(14), rng.normal(size=14), rng.uniform(0.5, 2, 14), states)
    alphas = np.array([3.0, 0.01])
    found = left_out_predictions(
        learnt @ learnt.T, examples, examples.labels[:, None], alphas, seen @ learnt.T
    )
    for alpha, predictions in zip(alphas, found[..., 0], strict=True):
        for state in range(9):
            rest = states != state
            ridge = Ridge(alpha).fit(learnt[rest], examples.labels[rest], examples.weights[rest])
            assert predictions[~rest] == pytest.approx(ridge.predict(seen[~rest]), abs=1e-8)


def test_many_samples_never_need_a_square_matrix():
    angles, shapes = np.linspace(0, 1.5, 6000), []

    def block(rows, columns):
        shapes.append(min(len(rows), len(columns)))
        return circle(angles).block(rows, columns)

    train, test = np.arange(0, 6000).reshape(-1, 3)[:, :2].ravel(), np.arange(2, 6000, 3)
    trainer, examples = Trainer.of(Learn(), centres=300), Examples.of(train, angles[train] ** 2)
    for name, tolerance in (("qkrr", 1e-3), ("qsvm", 0.03)):
        predictions = trainer.fit(name, lambda _: [Fitted(block)], examples).predict(test)
        assert predictions == pytest.approx(angles[test] ** 2, abs=tolerance)
    assert max(shapes) <= 300


def test_a_samples_own_label_never_reaches_its_prediction():
    angles = np.linspace(0, 1.5, 40)
    labels = angles**2
    honest, spoiled = (
        np.array([found.predictions[0] for found in held_out(circle(angles), given).values()])
        for given in (labels, np.where(np.arange(40) == 17, 50.0, labels))
    )
    assert np.array_equal(honest[:, 17], spoiled[:, 17])
    assert not np.allclose(honest, spoiled)


def test_the_default_model_carries_the_trend_past_the_ends():
    """The paper's function falls off there, and its mean error is far above what the noise allows."""
    angles, noise = np.linspace(0, 1.2, 60), 1e-3
    measured = circle(angles + np.random.default_rng(1).normal(0, noise, 60))
    labels = np.exp(-2 * angles)
    limit = np.mean((2 * labels * noise) ** 2)
    assert held_out(measured, labels)["qkrr"].scores["mse"] < 2.5 * limit
    assert held_out(measured, labels, rounding=0)["qkrr"].scores["mse"] > 10 * limit


def test_the_search_holds_equal_states_out_together():
    """Copies share their noise. A search that splits them scores 0 by looking each one up."""
    states = np.arange(60) % 20
    angles = np.linspace(0, 1.5, 20)
    measured = (angles + np.random.default_rng(2).normal(0, 0.03, 20))[states]
    for found in held_out(circle(measured), angles[states], states).values():
        assert 0.03**2 / 3 < found.scores["inner_mse"] < 10 * 0.03**2


def test_scores_are_those_of_all_held_out_predictions():
    labels = np.where(np.arange(80) % 8, Y, np.nan)
    found = held_out(Fitted(factor_block(X)), labels, kernel="linear", repeats=2)["qkrr"]
    known = np.isfinite(labels)
    assert np.isfinite(found.predictions).tolist() == [known.tolist()] * 2
    squared = np.square(found.predictions - labels)[:, known]
    assert found.scores["mse"] == pytest.approx(squared.mean())
    assert found.scores["r2"] == pytest.approx(1 - squared.mean() / labels[known].var())
    assert found.scores["mse_stderr"] == pytest.approx(squared.mean(axis=0).std(ddof=1) / np.sqrt(70))


def test_classes_are_spread_over_the_folds_and_a_lone_member_is_a_miss():
    labels = np.append(np.arange(30) // 10, 3.0)
    for _, test in splits(labels, np.arange(31), Learn(), classes=True):
        assert np.bincount(labels[test].astype(int))[:3].tolist() == [2, 2, 2]
    angles = labels / 2 + np.random.default_rng(3).normal(0, 0.02, 31)
    assert held_out(circle(angles), labels, classes=True)["qsvc"].scores["accuracy"] == pytest.approx(30 / 31)


def test_equal_models_rarely_differ_and_one_state_never_decides():
    rng = np.random.default_rng(4)
    pairs = rng.normal(size=(400, 2, 50)) ** 2
    assert np.mean([clearly_lower(a, b) for a, b in pairs]) < 0.05
    assert np.mean([clearly_lower(a, 4 * b) for a, b in pairs]) > 0.95
    same, outlier = pairs[0, 0], np.arange(50) == 0
    assert not clearly_lower(same, np.where(outlier, 1e4, same))
    assert clearly_lower(np.where(outlier, 100, same / 100), np.where(outlier, 100, 20 * same))
