"""The one way to tune and fit a model, for runs, predictions and the estimators.

Ridge regression can be validated on every state in closed form. So it chooses the denoising and the
kernel function for all models, and the support vector machines only search their own penalties.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from qnm_hw import limits
from qnm_hw.kernel.fitted import Block, Fitted
from qnm_hw.learning import ridge, svm
from qnm_hw.learning.examples import Examples
from qnm_hw.learning.kernels import KernelFunction, kernel_candidates
from qnm_hw.learning.svm import Hyperparameters
from qnm_hw.learning.uncertainty import clearly_lower
from qnm_hw.spec import Learn

REGRESSORS = ("qsvm", "qkrr")
CLASSIFIERS = ("qsvc",)
TUNING_ROWS = 300  # the search's time grows as their cube, and more hardly change its choice
SVM_FOLDS = 3
# libsvm may never converge on a kernel that is not positive semidefinite. A fit that is cut short
# validates badly, and loses.
SVM_STEPS_PER_ROW = 40
DENOISING_EVIDENCE = 1.0  # the standard errors by which validation must favour less denoising
# A smooth function that leaves less than TREND of the labels' variance has found their trend, and carries it
# past the ends of the training range. A rougher one fails there, which validation inside the range hardly
# shows, so it has to win by this many standard errors. Both were set on simulations of the standard data.
TREND, ROUGHNESS_EVIDENCE = 0.01, 3.0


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
class Model:
    """A solution, with the overlaps that it was trained on and its error in validation."""

    solution: Solution
    overlaps: Block
    train: np.ndarray
    inner_error: float  # the MSE or the share of wrong classes

    @property
    def lowest(self) -> float:
        return self.solution.lowest

    def predict(self, rows: np.ndarray, overlaps: Block | None = None) -> np.ndarray:
        """Predict for these rows of its own overlaps, or of other `overlaps` with the training rows."""
        return self.solution.predict(rows, overlaps or self.overlaps)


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

    def fit(self, name: str, candidates: Sequence[Fitted], examples: Examples) -> Model:
        """Tune and fit the model of this name. See `Search` for the arguments."""
        return Search(self, candidates, examples).fit(name)

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Give each prediction's squared error or, for classes, 1 where it is wrong."""
        if self.classes:
            return (predictions != labels).astype(float)
        return np.square(predictions.clip(self.lowest) - labels)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Ridge regression's validation of one denoising and one kernel function, at its best alpha."""

    candidate: int
    function: KernelFunction
    kernel: np.ndarray  # among the tuning examples
    seen: np.ndarray | None
    alpha: float
    errors: np.ndarray


@dataclass(frozen=True, eq=False)
class Search:
    """The tuning and fitting of models on one set of examples. No other label ever comes here."""

    trainer: Trainer
    candidates: Sequence[Fitted]  # fits of the overlaps, from the most denoised to the least
    examples: Examples
    # For each candidate, another run's overlaps. They give every row that is predicted, in validation too.
    seen: Sequence[Fitted] | None = None

    def fit(self, name: str) -> Model:
        """Tune and fit one of `Trainer.models`."""
        if name == "qkrr":
            return self._fit_ridge()
        if self.trainer.classes:
            return self._fit_svm(svm.fit_classifier, svm.classification_grid(self.examples))
        return self._fit_svm(svm.fit_regression, svm.regression_grid(self.examples))

    @cached_property
    def _tuning(self) -> Examples:
        return self.examples.thinned(TUNING_ROWS)

    @cached_property
    def _trials(self) -> list[_Trial]:
        return self._try_functions(ridge.ALPHAS)

    def _try_functions(self, alphas: np.ndarray) -> list[_Trial]:
        """Choose the denoising under the smoothest function, then try every function on it."""
        smoothest, *rougher = self.trainer.functions
        trials = [self._try(number, smoothest, alphas) for number in range(len(self.candidates))]
        best = self._preferred(trials, DENOISING_EVIDENCE)
        return [best, *(self._try(best.candidate, function, alphas) for function in rougher)]

    def _try(self, candidate: int, function: KernelFunction, alphas: np.ndarray) -> _Trial:
        tuning = self._tuning
        kernel = function(self.candidates[candidate].block(tuning.rows, tuning.rows))
        seen = function(self.seen[candidate].block(tuning.rows, tuning.rows)) if self.seen else None
        targets = tuning.labels[:, None]
        if self.trainer.classes:
            targets = (targets == np.unique(targets)).astype(float)
        growth = len(self.examples) / len(tuning)
        predictions = ridge.left_out_predictions(kernel, tuning, targets, alphas, seen, growth)
        errors = np.square(predictions.clip(self.trainer.lowest) - targets).sum(axis=2)
        errors[np.isnan(errors)] = np.inf
        best = np.argmin(errors @ tuning.weights)
        return _Trial(candidate, function, kernel, seen, float(alphas[best]), errors[best])

    def _preferred(self, trials: Sequence[_Trial], evidence: float) -> _Trial:
        """A later trial has to be clearly better than the best one before it."""
        best, weights = trials[0], self._tuning.weights
        for trial in trials[1:]:
            if clearly_lower(weights * trial.errors, weights * best.errors, evidence):
                best = trial
        return best

    def _best_function(self, trials: Sequence[_Trial]) -> _Trial:
        """The lowest error wins, unless the smoothest function has found the labels' trend."""
        errors = [np.average(trial.errors, weights=self._tuning.weights) for trial in trials]
        if errors[0] < TREND * self._tuning.spread**2:
            return self._preferred(trials, ROUGHNESS_EVIDENCE)
        return trials[int(np.argmin(errors))]

    def _fit_ridge(self) -> Model:
        trial = self._best_function(self._trials)
        # The free search comes first, so that giving the alpha that it found gives the same model.
        alpha = self.trainer.given.get("alpha", trial.alpha)
        if alpha != trial.alpha:
            trial = self._best_function(self._try_functions(np.array([alpha])))
        kernel, rows = self._kernel(trial), self.examples.rows
        if len(rows) <= self.trainer.centres:
            machine = ridge.exact_ridge(kernel(rows, rows), self.examples, alpha)
        else:
            centres = self.examples.covering(self.trainer.centres).rows
            rows, machine = ridge.nystrom_ridge(kernel, self.examples, centres, alpha)
        return self._model(trial, {"alpha": alpha}, rows, machine, trial.errors)

    def _fit_svm(self, solve: svm.Solver, grid: list[Hyperparameters]) -> Model:
        # The smoothest of several functions is so flat that libsvm would need millions of steps.
        trial = self._best_function(self._trials[1:] or self._trials)
        points: list[Hyperparameters] = []
        for point in grid:
            point.update(self.trainer.given)
            if point not in points:
                points.append(point)
        errors = self._validate_svm(trial, solve, points)
        best = int(np.argmin(errors @ self._tuning.weights))
        examples = self.examples.covering(self.trainer.centres)
        steps = self.trainer.max_iter or SVM_STEPS_PER_ROW * len(examples)
        machine = solve(self._kernel(trial)(examples.rows, examples.rows), examples, points[best], steps)
        return self._model(trial, points[best], examples.rows, machine, errors[best])

    def _validate_svm(self, trial: _Trial, solve: svm.Solver, points: list[Hyperparameters]) -> np.ndarray:
        """Give each point's error for each tuning example. With a single state, they are all infinite."""
        tuning = self._tuning
        seen = trial.kernel if trial.seen is None else trial.seen
        errors = np.full((len(points), len(tuning)), np.inf)
        folds = [(fit, held) for fit, held in tuning.folds(SVM_FOLDS) if len(fit)]
        # Checking the arguments would take longer than the fits.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for fit, held in folds:
                known, new, examples = trial.kernel[np.ix_(fit, fit)], seen[np.ix_(held, fit)], tuning[fit]
                for number, point in enumerate(points):
                    machine = solve(known, examples, point, SVM_STEPS_PER_ROW * len(fit))
                    errors[number, held] = self.trainer.errors(machine.predict(new), tuning.labels[held])
        return errors

    def _kernel(self, trial: _Trial) -> Block:
        overlaps = self.candidates[trial.candidate].block
        return lambda rows, columns: trial.function(overlaps(rows, columns))

    def _model(
        self, trial: _Trial, point: Hyperparameters, rows: np.ndarray, machine: Any, errors: np.ndarray
    ) -> Model:
        fitted = (self.seen or self.candidates)[trial.candidate]
        solution = Solution(fitted.name, trial.function, point, rows, machine, self.trainer.lowest)
        inner_error = float(np.average(errors, weights=self._tuning.weights))
        return Model(solution, fitted.block, np.sort(self.examples.rows), inner_error)
