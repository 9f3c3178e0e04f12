"""Support vector regression and classification through libsvm, on a precomputed kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC, SVR

from qnm_hw.learning.examples import Examples
from qnm_hw.learning.ridge import Expansion

Hyperparameters = dict[str, float]
# From the kernel among examples, the examples, a point of a grid and `max_iter` to a fitted machine.
Solver = Callable[[np.ndarray, Examples, Hyperparameters, int], Any]

TOLERANCE = 1e-3  # of the labels' spread
# C and epsilon, in units of the labels' spread. Raw kernels want a small C, and denoised ones a large one.
REGRESSION_GRID = ((0.2, 0.01), (1.0, 0.01), (5.0, 0.01), (50.0, 0.005), (1e3, 0.02))
CLASSIFICATION_GRID = (1.0, 10.0, 100.0, 1e3)  # C
CALIBRATION_FOLDS = 5  # as in libsvm's own probabilities


@dataclass(frozen=True, eq=False)
class SupportVectors(Expansion):
    """A fitted support vector regression."""

    steps: int  # that the solver took


def regression_grid(examples: Examples) -> list[Hyperparameters]:
    """Give the values of C and epsilon to try, in the labels' own units."""
    spread = examples.spread
    return [{"C": spread * penalty, "epsilon": spread * tube} for penalty, tube in REGRESSION_GRID]


def classification_grid(examples: Examples) -> list[Hyperparameters]:
    """Give the values of C to try."""
    return [{"C": penalty} for penalty in CLASSIFICATION_GRID]


def fit_regression(kernel: np.ndarray, examples: Examples, point: Hyperparameters, max_iter: int) -> Any:
    """Fit scikit-learn's `SVR`. It sees labels of spread 1, so that one tolerance suits any unit."""
    spread = examples.spread
    scaled = {name: value / spread for name, value in point.items()}
    solver = SVR(kernel="precomputed", tol=TOLERANCE, max_iter=max_iter, **scaled)
    solver.fit(kernel, examples.labels / spread, examples.weights)
    coefficients = np.zeros(len(examples))
    coefficients[solver.support_] = spread * solver.dual_coef_[0]
    return SupportVectors(coefficients, float(spread * solver.intercept_[0]), int(solver.n_iter_))


def fit_classifier(kernel: np.ndarray, examples: Examples, point: Hyperparameters, max_iter: int) -> Any:
    """Fit scikit-learn's `SVC`. A fold that has one class only predicts that class."""
    if examples.labels[0] == examples.labels[-1]:
        return DummyClassifier().fit(kernel, examples.labels)
    solver = SVC(kernel="precomputed", max_iter=max_iter, **point)
    return solver.fit(kernel, examples.labels, examples.weights)


def calibrated(classifier: SVC, kernel: np.ndarray, examples: Examples) -> CalibratedClassifierCV:
    """Fit Platt's sigmoids, which turn the classifier's held-out scores into class probabilities."""
    calibration = CalibratedClassifierCV(classifier, cv=examples.folds(CALIBRATION_FOLDS), ensemble=False)
    return calibration.fit(kernel, examples.labels, examples.weights)
