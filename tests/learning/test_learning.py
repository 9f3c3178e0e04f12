import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from qnm_hw.kernel.fitted import factor_block
from qnm_hw.learning.evaluation import Trainer, cross_validate, splits
from qnm_hw.learning.intervals import half_widths
from qnm_hw.learning.kernels import kernel_candidates, kernel_function
from qnm_hw.learning.regressors import REGRESSORS, nystrom_ridge
from qnm_hw.learning.verdict import verdicts
from qnm_hw.spec import Learn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 4))
Y = X @ [1.0, -2.0, 0.5, 0.0] + 7 + RNG.normal(0, 0.1, 80)
TRAIN, TEST = np.arange(60), np.arange(60, 80)


def circle(angles):
    return factor_block(np.column_stack([np.cos(angles), np.sin(angles)]))


def test_kernel_functions_are_the_papers():
    k = np.array([0.0, 0.75, 1.02])
    assert kernel_function(Learn())(k) == pytest.approx([np.exp(-3), np.exp(-1.5), 1])
    assert kernel_function(Learn(kernel="polynomial"))(k) == pytest.approx((k + 0.1) ** 3)
    assert kernel_function(Learn(kernel="linear", offset=2))(k) == pytest.approx(k + 2)
    assert len(kernel_candidates(Learn())) == 2 and len(kernel_candidates(Learn(rounding=0))) == 1


@pytest.mark.parametrize("alphas", [[0.3], [0.3, 5.0]])
def test_ridge_has_an_unpenalised_intercept(alphas):
    expected = np.column_stack([Ridge(alpha).fit(X[TRAIN], Y[TRAIN]).predict(X[TEST]) for alpha in alphas])
    problem = (factor_block(X), TRAIN, Y[TRAIN], TEST)
    assert REGRESSORS["qkrr"].predict(*problem, [{"alpha": alpha} for alpha in alphas]) == pytest.approx(
        expected
    )
    assert nystrom_ridge(*problem, alphas) == pytest.approx(expected)


def test_svm_is_scikit_learns_in_units_of_the_labels_spread():
    spread = Y[TRAIN].std()
    expected = (
        SVR(kernel="linear", C=spread, epsilon=0.04 * spread, tol=1e-6)
        .fit(X[TRAIN], Y[TRAIN])
        .predict(X[TEST])
    )
    found = REGRESSORS["qsvm"].predict(factor_block(X), TRAIN, Y[TRAIN], TEST, [{"C": 1.0, "epsilon": 0.04}])
    assert found[:, 0] == pytest.approx(expected, abs=0.02)


def test_many_samples_never_need_a_square_matrix():
    angles = np.linspace(0, 1.5, 6000)
    sizes = []

    def kernel(rows, columns):
        sizes.append(len(columns))
        return kernel_function(Learn(rounding=0.5))(circle(angles)(rows, columns))

    train, test = np.arange(0, 6000).reshape(-1, 3)[:, :2].ravel(), np.arange(2, 6000, 3)
    found = REGRESSORS["qkrr"].predict(kernel, train, angles[train] ** 2, test, [{"alpha": 1e-6}])
    assert found[:, 0] == pytest.approx(angles[test] ** 2, abs=2e-3)
    assert max(sizes) <= 300


def test_a_samples_own_label_never_reaches_its_prediction():
    angles, learn = np.linspace(0, 1.5, 40), Learn(repeats=1)

    def predictions(labels):
        scores = cross_validate(lambda _: circle(angles), labels, Trainer.of(learn, False), splits(40, learn))
        return np.array([score.predictions[0] for score in scores.values()])

    labels = angles**2
    honest, spoiled = predictions(labels), predictions(np.where(np.arange(40) == 17, 50.0, labels))
    assert np.array_equal(honest[:, 17], spoiled[:, 17])
    assert not np.allclose(honest, spoiled)
    assert np.median(np.abs(honest - labels)) < 0.01


def test_intervals_cover_small_and_large_labels():
    rng, covered = np.random.default_rng(2), []
    for _ in range(20):
        labels = rng.exponential(size=700) ** 2
        predicted = labels + rng.normal(size=700) * (0.002 + 0.03 * labels)
        widths = half_widths(predicted[None, :200], labels[:200], predicted[200:])
        inside = np.abs(predicted - labels)[200:] <= widths
        covered.append([inside.mean(), inside[labels[200:] > np.quantile(labels, 0.8)].mean()])
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.025)


def test_the_verdict_is_undecided_at_the_boundary_and_with_one_class():
    truth = np.linspace(0, 1, 100)
    overlaps = circle(np.append(truth + np.random.default_rng(3).normal(0, 0.01, 100), [0.2, 0.5, 0.8]))
    new = np.arange(100, 103)
    assert verdicts(overlaps, truth > 0.5, new, 0).tolist() == ["Markovian", "undecided", "non-Markovian"]
    assert set(verdicts(overlaps, truth > 2, new, 0)) == {"undecided"}
