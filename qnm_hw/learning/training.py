"""The one way to tune and fit a model, for runs, predictions and the estimators.

Ridge regression can be validated on every state in closed form. So it chooses the denoising and the
kernel function for all models, and the support vector machines only search their own penalties.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.fitted import Block
from qnm_hw.learning import ridge, svm
from qnm_hw.learning.examples import Examples
from qnm_hw.learning.kernels import KernelFunction, kernel_candidates
from qnm_hw.learning.selection import Candidates, OtherRun, Selection, Trial
from qnm_hw.learning.svm import Hyperparameters
from qnm_hw.spec import Learn

REGRESSORS = ("qsvm", "qkrr")
CLASSIFIERS = ("qsvc",)
SVM_FOLDS = 3
# libsvm may never converge on a kernel that is not positive semidefinite. A fit that is cut short
# validates badly, and loses.
SVM_STEPS_PER_ROW = 40


@contextmanager
def many_small_fits() -> Iterator[None]:
    """Keep the linear algebra on one core, and silence solvers that are cut short on purpose."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


@dataclass(frozen=True, eq=False)
class Solution:
    """What a model has learnt. It holds no overlaps, and can be pickled."""

    denoising: str  # the name of the chosen `Fitted`
    function: KernelFunction
    hyperparameters: Hyperparameters
    rows: np.ndarray  # the training rows that a prediction needs the overlaps with
    machine: Any  # its `predict` takes the kernel's values with `rows`
    lowest: float  # no prediction is below it

    def kernel(self, rows: np.ndarray, overlaps: Block) -> np.ndarray:
        """Give the kernel's values between these rows and the solution's own."""
        return self.function(overlaps(rows, self.rows))

    def predict(self, rows: np.ndarray, overlaps: Block) -> np.ndarray:
        """Predict for these rows of `overlaps`."""
        parts = [self.machine.predict(self.kernel(chunk, overlaps)) for chunk in ridge.in_chunks(rows)]
        return np.concatenate(parts).clip(self.lowest)


@dataclass(frozen=True, eq=False)
class Extrapolator:
    """A model on the overlaps as measured, for predictions outside the range of the training labels.

    Smoothing puts the samples on an exact curve, where ridge regression fits a polynomial of high degree.
    Validation inside the range cannot tell how that runs on past the last sample, so denoising is not
    trusted there. The estimators do without it: they keep one solution, and with 25 to 60 samples it helped
    them no more often than it harmed.
    """

    low: float
    high: float
    model: Callable[[], "TrainedModel"]  # fitted when it is first needed

    def corrected(self, rows: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Predict anew for the rows whose predictions lie outside the range."""
        outside = (predictions < self.low) | (predictions > self.high)
        if outside.any():
            predictions[outside] = self.model().predict(rows[outside])
        return predictions


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A solution, with the overlaps that it was trained on and its error in validation."""

    solution: Solution
    overlaps: Block
    train: np.ndarray
    inner_error: float  # the MSE or the share of wrong classes
    extrapolator: Extrapolator | None = None

    @property
    def lowest(self) -> float:
        return self.solution.lowest

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Predict for these rows of its overlaps."""
        predictions = self.solution.predict(rows, self.overlaps)
        return self.extrapolator.corrected(rows, predictions) if self.extrapolator else predictions


@dataclass(frozen=True)
class Trainer:
    """What may be tried in a search, and the limits of a fit."""

    functions: Sequence[KernelFunction]  # the smoothest first
    lowest: float = -np.inf  # no prediction is below it
    classes: bool = False  # whether the labels number classes
    centres: int = limits.FULL_MATRIX_SAMPLES  # the most training rows that a solution is built on
    given: Mapping[str, float] = field(default_factory=dict)  # hyperparameters that are not searched
    max_iter: int | None = None  # of the last support vector fit; by default as in the search

    @classmethod
    def of(cls, learn: Learn, never_negative: bool = False, **options: Any) -> "Trainer":
        """Make the trainer of a `[learn]` table. `options` set the other fields."""
        return cls(kernel_candidates(learn), 0.0 if never_negative else -np.inf, **options)

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models that suit the labels."""
        return CLASSIFIERS if self.classes else REGRESSORS

    def fit(self, name: str, candidates: Candidates, examples: Examples) -> TrainedModel:
        """Tune and fit one model.

        Args:
            name: One of `models`.
            candidates: Fits the overlaps on training rows, as `Overlaps.candidates` does.
            examples: What to learn.
        """
        return self.search(candidates, examples).fit(name)

    def search(self, candidates: Candidates, examples: Examples, learnt: OtherRun | None = None) -> "Search":
        """Begin a search that several models can share. With `learnt`, they learn from another run."""
        return Search(
            self, Selection(candidates, examples, self.functions, self.lowest, self.classes, learnt)
        )

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Give each prediction's squared error or, for classes, 1 where it is wrong."""
        if self.classes:
            return (predictions != labels).astype(float)
        return np.square(predictions.clip(self.lowest) - labels)


@dataclass(frozen=True, eq=False)
class Search:
    """The tuning and fitting of models on one set of examples."""

    trainer: Trainer
    selection: Selection

    @property
    def examples(self) -> Examples:
        return self.selection.examples

    def fit(self, name: str) -> TrainedModel:
        """Tune and fit one of `Trainer.models`."""
        if self.trainer.classes:
            return self._fit_svm(svm.fit_classifier, svm.classification_grid(self.examples))
        if name == "qkrr":
            model = self._fit_ridge()
        else:
            model = self._fit_svm(svm.fit_regression, svm.regression_grid(self.examples))
        measured, labels = self._trials[0].version.seen.measured, self.examples.labels
        # Across runs, the overlaps as measured would bring their bias with them.
        if measured is None or self.selection.learnt:
            return model
        fit_measured = cache(partial(self.trainer.fit, name, lambda _: [measured], self.examples))
        return replace(model, extrapolator=Extrapolator(labels.min(), labels.max(), fit_measured))

    @cached_property
    def _trials(self) -> list[Trial]:
        return self.selection.trials(ridge.ALPHAS)

    def _fit_ridge(self) -> TrainedModel:
        trial = self.selection.best_function(self._trials)
        # The free search comes first, so that giving the alpha that it found gives the same model.
        alpha = self.trainer.given.get("alpha", trial.alpha)
        if alpha != trial.alpha:
            trial = self.selection.best_function(self.selection.trials(np.array([alpha])))
        kernel, rows = self._kernel(trial), self.examples.rows
        if len(rows) <= self.trainer.centres:
            machine = ridge.exact_ridge(kernel(rows, rows), self.examples, alpha)
        else:
            centres = self.examples.covering(self.trainer.centres).rows
            rows, machine = ridge.nystrom_ridge(kernel, self.examples, centres, alpha)
        return self._model(trial, {"alpha": alpha}, rows, machine, trial.errors)

    def _fit_svm(self, solve: svm.Solver, grid: list[Hyperparameters]) -> TrainedModel:
        # The smoothest of several functions is so flat that libsvm would need millions of steps.
        trial = self.selection.best_function(self._trials[1:] or self._trials)
        if (largest := np.abs(trial.kernel).max()) > np.finfo(np.float32).max:
            raise InputError(
                f"The kernel function reaches {largest:.0e}, which overflows the single precision of "
                "the support vector solver. Lower offset or degree."
            )
        points: list[Hyperparameters] = []
        for point in grid:
            point.update(self.trainer.given)
            if point not in points:
                points.append(point)
        errors = self._validate_svm(trial, solve, points)
        best = int(np.argmin(errors @ self.selection.tuning.weights))
        examples = self.examples.covering(self.trainer.centres)
        steps = self.trainer.max_iter or SVM_STEPS_PER_ROW * len(examples)
        machine = solve(self._kernel(trial)(examples.rows, examples.rows), examples, points[best], steps)
        return self._model(trial, points[best], examples.rows, machine, errors[best])

    def _validate_svm(self, trial: Trial, solve: svm.Solver, points: list[Hyperparameters]) -> np.ndarray:
        """Give each point's error for each tuning example. With a single state, they are all infinite."""
        tuning = self.selection.tuning
        errors = np.full((len(points), len(tuning)), np.inf)
        folds = [(fit, held) for fit, held in tuning.folds(SVM_FOLDS) if len(fit)]
        # Checking the arguments would take longer than the fits.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for fit, held in folds:
                known, new = trial.kernel[np.ix_(fit, fit)], trial.seen[np.ix_(held, fit)]
                examples = tuning[fit]
                for number, point in enumerate(points):
                    machine = solve(known, examples, point, SVM_STEPS_PER_ROW * len(fit))
                    errors[number, held] = self.trainer.errors(machine.predict(new), tuning.labels[held])
        return errors

    def _kernel(self, trial: Trial) -> Block:
        overlaps = trial.version.learnt.block
        return lambda rows, columns: trial.function(overlaps(rows, columns))

    def _model(
        self, trial: Trial, point: Hyperparameters, rows: np.ndarray, machine: Any, errors: np.ndarray
    ) -> TrainedModel:
        fitted = trial.version.seen
        solution = Solution(fitted.name, trial.function, point, rows, machine, self.trainer.lowest)
        inner_error = float(np.average(errors, weights=self.selection.tuning.weights))
        return TrainedModel(solution, fitted.block, np.sort(self.examples.rows), inner_error)
