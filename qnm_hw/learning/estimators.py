"""scikit-learn estimators on a `QuantumKernel`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.svm import SVC, SVR
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.fitted import dense_block
from qnm_hw.kernel.quantum_kernel import QuantumKernel, plain
from qnm_hw.learning.evaluation import Trainer, many_small_fits
from qnm_hw.learning.kernels import candidate_settings, kernel_function
from qnm_hw.learning.regressors import SVM_STEPS_PER_ROW, SVM_TOLERANCE, Settings, ridge_solutions
from qnm_hw.spec import Learn, validated


def angle_encoding(features: int) -> QuantumCircuit:
    """The circuit of an estimator that is given no kernel: one qubit is rotated by each feature."""
    circuit = QuantumCircuit(features)
    for qubit, angle in enumerate(ParameterVector("x", features)):
        circuit.ry(angle, qubit)
    return circuit


def _check_number(name: str, value: Any, may_be_zero: bool = False) -> None:
    is_number = isinstance(plain(value), int | float)
    if value is not None and not (is_number and (0 < value < np.inf or (may_be_zero and value == 0))):
        raise InputError(f"{name}: {value!r} is not allowed. Give a number above 0{', or 0' * may_be_zero}.")


class _KernelModel(BaseEstimator):
    """Denoises the overlaps of the training rows, and projects new rows onto that fit."""

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None,
        kernel: str,
        sigma: float,
        rounding: float | str,
        offset: float,
        degree: int,
        denoise: bool,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.kernel = kernel
        self.sigma = sigma
        self.rounding = rounding
        self.offset = offset
        self.degree = degree
        self.denoise = denoise

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    def _training_overlaps(self, X: np.ndarray) -> np.ndarray:
        """Measures, so everything else is checked before it."""
        self.__dict__.pop("intercept_", None)  # a fit that fails must not leave half of the last one
        keys = ("kernel", "sigma", "rounding", "offset", "degree")
        self.learn_ = validated(Learn, {key: plain(getattr(self, key)) for key in keys})
        kernel = self.quantum_kernel
        if kernel is None:
            kernel = QuantumKernel(angle_encoding, backend="exact")
        if not isinstance(kernel, QuantumKernel):
            raise InputError(
                f"quantum_kernel is a {type(kernel).__name__}. Give a qnm_hw.QuantumKernel(circuit)."
            )
        if len(X) > limits.FULL_MATRIX_SAMPLES:
            raise InputError(
                f"{type(self).__name__} trains on at most {limits.FULL_MATRIX_SAMPLES:,} samples, not "
                f'{len(X):,}. For more, use a job file with design = "landmarks".'
            )
        self.overlaps_ = kernel.trained_on(X, getattr(self, "feature_names_in_", None), self.denoise)
        self.quantum_kernel_ = self.overlaps_.kernel
        self.simulated_ = self.quantum_kernel_.simulated
        return self.overlaps_(X)

    def _kernel_with_training(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return kernel_function(self.learn_)(
            self.overlaps_(validate_data(self, X, reset=False, dtype=np.float64))
        )


class _Regressor(RegressorMixin, _KernelModel):
    dual_coef_: np.ndarray  # one for each training row
    intercept_: float

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._kernel_with_training(X) @ self.dual_coef_ + self.intercept_

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        return rows, labels.astype(float)

    def _tuned(self, model: str, overlaps: np.ndarray, labels: np.ndarray) -> Settings:
        """The job runs' grid search, on the training rows. It settles `rounding="auto"` too."""
        candidates, rows = candidate_settings(self.learn_), np.arange(len(labels))
        with many_small_fits():
            trials = [
                Trainer([kernel_function(each)]).trial(model, dense_block(overlaps), rows, labels, rows[:1])
                for each in candidates
            ]
        best = int(np.argmin([trial.inner_mse for trial in trials]))
        self.learn_ = candidates[best]
        return trials[best].settings


class QKRR(_Regressor):
    """Kernel ridge regression with an intercept. Without `alpha`, cross-validation chooses it.

    `kernel`, `sigma`, `rounding`, `offset` and `degree` are those of a job's `[learn]` table.
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        alpha: float | None = None,
        kernel: str = "exponential",
        sigma: float = 3.0,
        rounding: float | str = "auto",
        offset: float = 0.1,
        degree: int = 3,
        denoise: bool = True,
    ) -> None:
        super().__init__(quantum_kernel, kernel, sigma, rounding, offset, degree, denoise)
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        _check_number("alpha", self.alpha)
        rows, labels = self._checked(X, y)
        overlaps = self._training_overlaps(rows)
        self.alpha_ = self.alpha or self._tuned("qkrr", overlaps, labels)["alpha"]
        coefficients, intercepts = ridge_solutions(
            kernel_function(self.learn_)(overlaps), labels, [self.alpha_]
        )
        self.dual_coef_, self.intercept_ = coefficients[:, 0], float(intercepts[0])
        return self


class QSVR(_Regressor):
    """Support vector regression. Cross-validation chooses `C` and `epsilon` where they are not given.

    `kernel`, `sigma`, `rounding`, `offset` and `degree` are those of a job's `[learn]` table.
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        C: float | None = None,
        epsilon: float | None = None,
        kernel: str = "exponential",
        sigma: float = 3.0,
        rounding: float | str = "auto",
        offset: float = 0.1,
        degree: int = 3,
        denoise: bool = True,
    ) -> None:
        super().__init__(quantum_kernel, kernel, sigma, rounding, offset, degree, denoise)
        self.C = C
        self.epsilon = epsilon

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        _check_number("C", self.C)
        _check_number("epsilon", self.epsilon, may_be_zero=True)
        rows, labels = self._checked(X, y)
        overlaps = self._training_overlaps(rows)
        # The solver and the grid work in units of the labels' spread.
        spread = labels.std() or 1.0
        given = {
            name: value / spread for name in ("C", "epsilon") if (value := getattr(self, name)) is not None
        }
        settings = given if len(given) == 2 else self._tuned("qsvm", overlaps, labels) | given
        svm = SVR(kernel="precomputed", tol=SVM_TOLERANCE, max_iter=_most_steps(len(rows)), **settings)
        svm.fit(kernel_function(self.learn_)(overlaps), labels / spread)
        self.C_, self.epsilon_, self.support_ = spread * svm.C, spread * svm.epsilon, svm.support_
        self.dual_coef_ = np.zeros(len(rows))
        self.dual_coef_[svm.support_] = spread * svm.dual_coef_[0]
        self.intercept_ = float(spread * svm.intercept_[0])
        return self


class QSVC(ClassifierMixin, _KernelModel):
    """Support vector classification, for any number of classes.

    `kernel`, `sigma`, `rounding`, `offset` and `degree` are those of a job's `[learn]` table.
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        C: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        kernel: str = "exponential",
        sigma: float = 3.0,
        rounding: float = 0.0,
        offset: float = 0.1,
        degree: int = 3,
        denoise: bool = True,
    ) -> None:
        super().__init__(quantum_kernel, kernel, sigma, rounding, offset, degree, denoise)
        self.C = C
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        svm = SVC(
            kernel="precomputed", C=self.C, class_weight=self.class_weight, max_iter=_most_steps(len(rows))
        )
        # One row of each class lets the solver refuse bad settings before any QPU time is spent.
        classes = np.unique(labels)
        svm.fit(np.eye(len(classes)), classes)
        overlaps = self._training_overlaps(rows)
        self.svm_ = svm.fit(kernel_function(self.learn_)(overlaps), labels)
        self.classes_, self.support_, self.intercept_ = svm.classes_, svm.support_, svm.intercept_
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        kernel = self._kernel_with_training(X)
        return self.svm_.decision_function(kernel)

    def predict(self, X: ArrayLike) -> np.ndarray:
        kernel = self._kernel_with_training(X)
        return self.svm_.predict(kernel)


def _most_steps(rows: int) -> int:
    """Far more than a grid search allows itself, yet a kernel that is not semidefinite cannot hang a fit."""
    return 50 * SVM_STEPS_PER_ROW * rows
