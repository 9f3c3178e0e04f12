"""scikit-learn estimators on a `QuantumKernel`. They are tuned and fitted just as a job's models are."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.fitted import Fitted, dense_block
from qnm_hw.kernel.projected import AnyOverlaps
from qnm_hw.kernel.quantum_kernel import QuantumKernel
from qnm_hw.learning.examples import Examples
from qnm_hw.learning.kernels import OverlapFunction
from qnm_hw.learning.scores import why_too_large
from qnm_hw.learning.svm import calibrated
from qnm_hw.learning.training import TrainedModel, Trainer, many_small_fits
from qnm_hw.pickling import PlainPickle
from qnm_hw.reading.names import rows_as_frame
from qnm_hw.spec import Learn
from qnm_hw.spec.arguments import keep_settings, plain, table_from, takes_settings

MAX_ITER = 1_000_000  # ample, yet a kernel that is not positive semidefinite cannot hang a fit
# The keys of `[learn]` that give the function of the overlap.
_with_kernel_function = takes_settings(
    Learn, without=Learn.model_fields.keys() - {"kernel", "sigma", "rounding", "offset", "degree"}
)


def angle_encoding(features: int) -> QuantumCircuit:
    """Build the circuit of an estimator that is given no kernel: each feature rotates one qubit."""
    circuit = QuantumCircuit(features)
    for qubit, angle in enumerate(ParameterVector("x", features)):
        circuit.ry(angle, qubit)
    return circuit


def _given(values: Mapping[str, Any]) -> dict[str, float]:
    """Check the hyperparameters that were set. Only epsilon may be 0."""
    given = {name: plain(value) for name, value in values.items() if value is not None}
    for name, value in given.items():
        if name == "epsilon" and value == 0:
            continue
        if not (isinstance(value, int | float) and 0 < value < np.inf):
            raise InputError(f"{name}: {value!r} is not allowed. Give a number above 0.")
    return given


def _most_steps(max_iter: Any) -> int:
    if not (isinstance(plain(max_iter), int) and (0 < max_iter < 2**31 or max_iter == -1)):
        raise InputError(
            f"max_iter: {max_iter!r} is not allowed. Give a whole number above 0, or -1 for no limit."
        )
    return int(max_iter)


def _warn_if_cut_short(steps: ArrayLike, most: int) -> None:
    if np.max(steps) >= most > 0:
        message = f"The solver stopped at max_iter = {most:,} before it converged. Raise that, or lower C."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise InputError(
            f"sample_weight: give a weight for each of the {rows:,} rows, none negative and not all zero."
        )
    return weights


def _candidates(overlaps: AnyOverlaps, places: np.ndarray, train: np.ndarray) -> list[Fitted]:
    """Give the overlaps' candidates, renumbered so that row k stands for their row `places[k]`."""

    def renumbered(fitted: Fitted) -> Fitted:
        return Fitted(lambda rows, columns: fitted.block(places[rows], places[columns]), name=fitted.name)

    return [renumbered(fitted) for fitted in overlaps.candidates(np.unique(places[train]))]


class _KernelModel(PlainPickle, BaseEstimator):
    """Denoises the overlaps of the training rows, and projects new rows onto that fit."""

    quantum_kernel: QuantumKernel | None
    denoise: bool

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "solution_")

    def _fit(
        self, name: str, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, **options: Any
    ) -> tuple[TrainedModel, Examples]:
        """Measure, tune and fit. The caller has checked its own arguments, since measuring costs."""
        for fitted in ("solution_", "calibration_"):  # or they could outlast the fit that they belong to
            self.__dict__.pop(fitted, None)
        trainer = Trainer.of(table_from(Learn, vars(self)), **options)

        # Sorted and distinct, so that a weight of 2 is the same as a row that is given twice.
        used = np.flatnonzero(weights)
        distinct, first, numbers = np.unique(X[used], axis=0, return_index=True, return_inverse=True)
        self._first_rows, numbers = used[first], numbers.ravel()
        columns = getattr(self, "feature_names_in_", None)
        self.overlaps_ = self._checked_kernel(len(distinct)).trained_on(distinct, columns)
        self.quantum_kernel_ = self.overlaps_.kernel
        self.simulated_ = self.quantum_kernel_.simulated
        overlaps, places = self.overlaps_.overlaps(self.denoise), self.overlaps_.places

        examples = Examples.of(numbers, labels[used], places[numbers], weights[used])
        with many_small_fits():
            model = trainer.fit(name, partial(_candidates, overlaps, places), examples)
        assert isinstance(model.solution.function, OverlapFunction)
        self.rounding_, self.denoising_ = model.solution.function.rounding, model.solution.denoising
        self._denoised, self.solution_ = self.denoise, model.solution
        return model, examples

    def _checked_kernel(self, samples: int) -> QuantumKernel:
        kernel = self.quantum_kernel
        if kernel is None:
            kernel = QuantumKernel(angle_encoding, backend="exact")
        if not isinstance(kernel, QuantumKernel):
            raise InputError(
                f"quantum_kernel is a {type(kernel).__name__}. Give a qnm_hw.QuantumKernel(circuit)."
            )
        if samples > limits.FULL_MATRIX_SAMPLES:
            raise InputError(
                f"{type(self).__name__} trains on at most {limits.FULL_MATRIX_SAMPLES:,} samples, not "
                f'{samples:,}. For more, use a job file with design = "landmarks".'
            )
        return kernel

    def _kernel_with_training(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        trained = self.overlaps_
        X = rows_as_frame(X, getattr(self, "feature_names_in_", ()))
        rows = trained.rows_of(validate_data(self, X, reset=False, dtype=np.float64))
        overlaps = trained.block(rows, self._denoised, self.denoising_)
        return self.solution_.kernel(np.arange(len(rows)), dense_block(overlaps))


class _Regressor(RegressorMixin, _KernelModel):
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Measure the new rows against the training rows, and give a value for each."""
        kernel = self._kernel_with_training(X)
        return self.solution_.machine.predict(kernel)

    def _fit_regression(
        self, name: str, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, **options: Any
    ) -> None:
        rows, labels = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        if reason := why_too_large(labels):
            raise InputError(f"y: {reason}.")
        self._fit(name, rows, labels.astype(float), _weights(sample_weight, len(rows)), **options)
        machine = self.solution_.machine
        # One for each training row. Equal rows share one, which stands at the first of them.
        self.dual_coef_ = np.bincount(self._first_rows[self.solution_.rows], machine.coefficients, len(rows))
        self.intercept_ = machine.intercept


@_with_kernel_function
class QKRR(_Regressor):
    """Kernel ridge regression with an intercept.

    Args:
        quantum_kernel: By default each feature rotates one qubit, on the `exact` backend.
        alpha: The penalty. By default, validation on the training rows chooses it.
        denoise: Whether to denoise the overlaps, by as much as validation finds best.

    Attributes:
        alpha_, rounding_, denoising_: What was used.
        quantum_kernel_, simulated_: The kernel with the backend that it was trained on.
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        alpha: float | None = None,
        denoise: bool = True,
        **settings: Any,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.denoise = denoise
        self.alpha = alpha
        keep_settings(self, QKRR, settings)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Measure the rows' overlaps and fit them. A row of weight 0 is not measured.

        Raises:
            InputError: An argument is not allowed. Nothing was measured.
        """
        self._fit_regression("qkrr", X, y, sample_weight, given=_given({"alpha": self.alpha}))
        self.alpha_ = self.solution_.hyperparameters["alpha"]
        return self


@_with_kernel_function
class QSVR(_Regressor):
    """Support vector regression. The arguments that are not listed are those of `QKRR`.

    Args:
        C, epsilon: As in scikit-learn's `SVR`. By default, validation on the training rows chooses them.
        max_iter: The most steps of the solver, or -1 for no limit.

    Attributes:
        C_, epsilon_, rounding_, denoising_: What was used.
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        C: float | None = None,
        epsilon: float | None = None,
        max_iter: int = MAX_ITER,
        denoise: bool = True,
        **settings: Any,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.denoise = denoise
        self.C = C
        self.epsilon = epsilon
        self.max_iter = max_iter
        keep_settings(self, QSVR, settings)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Measure the rows' overlaps and fit them, as `QKRR.fit` does."""
        given = _given({"C": self.C, "epsilon": self.epsilon})
        self._fit_regression("qsvm", X, y, sample_weight, given=given, max_iter=_most_steps(self.max_iter))
        chosen = self.solution_.hyperparameters
        self.C_, self.epsilon_ = chosen["C"], chosen["epsilon"]
        self.support_, self.n_iter_ = np.flatnonzero(self.dual_coef_), self.solution_.machine.steps
        _warn_if_cut_short(self.n_iter_, self.max_iter)
        return self


@_with_kernel_function
class QSVC(ClassifierMixin, _KernelModel):
    """Support vector classification, for any number of classes. Other arguments are those of `QKRR`.

    Args:
        C, class_weight: As in scikit-learn's `SVC`. With `C=None`, validation chooses it.
        probability: Whether to calibrate `predict_proba` on held-out training rows. It measures nothing more.
        max_iter: As in `QSVR`.
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        C: float | None = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        max_iter: int = MAX_ITER,
        rounding: float | str = 0.0,
        denoise: bool = True,
        **settings: Any,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.denoise = denoise
        self.C = C
        self.class_weight = class_weight
        self.probability = probability
        self.max_iter = max_iter
        self.rounding = rounding
        keep_settings(self, QSVC, settings)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Measure the rows' overlaps and fit them, as `QKRR.fit` does."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        weights = _weights(sample_weight, len(rows)) * compute_sample_weight(self.class_weight, labels)
        classes = np.unique(labels[weights > 0])
        numbers = np.searchsorted(classes, labels).astype(float)
        self._check_classes(rows[weights > 0], numbers[weights > 0])
        options = {"given": _given({"C": self.C}), "max_iter": _most_steps(self.max_iter)}
        model, examples = self._fit("qsvc", rows, numbers, weights, classes=True, **options)

        self.svm_, self.classes_, self.C_ = model.solution.machine, classes, model.solution.machine.C
        self.support_ = self._first_rows[model.solution.rows[self.svm_.support_]]
        self.intercept_, self.n_iter_ = self.svm_.intercept_, self.svm_.n_iter_
        _warn_if_cut_short(self.n_iter_, self.max_iter)
        if self.probability:
            with many_small_fits():
                kernel = model.solution.kernel(examples.rows, model.overlaps)
                self.calibration_ = calibrated(self.svm_, kernel, examples)
        return self

    def _check_classes(self, rows: np.ndarray, numbers: np.ndarray) -> None:
        distinct = np.unique(np.column_stack([numbers, rows]), axis=0)
        sizes = np.unique(distinct[:, 0], return_counts=True)[1]
        if len(sizes) < 2:
            raise InputError("The rows that have a weight are all of one class. Give at least two classes.")
        if self.probability and sizes.min() < 2:
            raise InputError("probability=True needs at least two different rows of each class. Add rows.")

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Give each row's score, shaped as scikit-learn's `SVC` gives it."""
        kernel = self._kernel_with_training(X)
        return self.svm_.decision_function(kernel)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Measure the new rows against the training rows, and give a class for each."""
        kernel = self._kernel_with_training(X)
        return self.classes_[self.svm_.predict(kernel).astype(int)]

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba needs QSVC(probability=True).")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give each row's probability for each of `classes_`."""
        check_is_fitted(self, "calibration_")
        return self.calibration_.predict_proba(self._kernel_with_training(X))
