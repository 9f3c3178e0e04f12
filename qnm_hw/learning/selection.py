"""Choose the denoising and the kernel function, by validating ridge regression on the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnm_hw.kernel.fitted import Fitted
from qnm_hw.learning.examples import Examples
from qnm_hw.learning.kernels import KernelFunction
from qnm_hw.learning.ridge import exact_ridge, left_out_predictions
from qnm_hw.learning.uncertainty import clearly_lower

Candidates = Callable[[np.ndarray], Sequence[Fitted]]  # from training rows to fits, the most denoised first
OtherRun = Callable[[np.ndarray, str], Fitted]  # fits another run's overlaps as the named candidate

TUNING_ROWS = 300  # the time grows as their cube, and more hardly change the choice
DENOISING_EVIDENCE = 1.0  # the standard errors by which validation must favour less denoising
# If the smoothest function leaves less than TREND of the labels' variance unexplained, a rougher one must win
# by ROUGHNESS_EVIDENCE standard errors: it extrapolates worse, which validation hardly shows.
# Both were set on simulations of the standard data.
TREND, ROUGHNESS_EVIDENCE = 0.01, 3.0
REFITS = 5


class Version(NamedTuple):
    """One amount of denoising. Its two fits differ only in a transfer between runs."""

    learnt: Fitted  # what a model is trained on
    seen: Fitted  # what it predicts from, in validation too


@dataclass(frozen=True, eq=False)
class Trial:
    """The validation of one version and one kernel function, at their best alpha."""

    version: Version
    function: KernelFunction
    kernel: np.ndarray  # among the tuning examples
    seen: np.ndarray  # the same from `version.seen`
    alpha: float
    errors: np.ndarray  # of each tuning example, with its state left out


@dataclass(frozen=True, eq=False)
class Selection:
    """The model selection for one set of training examples. It never sees a test label."""

    candidates: Candidates
    examples: Examples
    functions: Sequence[KernelFunction]  # the smoothest first
    lowest: float  # no prediction is below it
    classes: bool
    learnt: OtherRun | None = None  # for transfer: the overlaps that models learn from instead

    @cached_property
    def tuning(self) -> Examples:
        """The examples that are validated."""
        return self.examples.thinned(TUNING_ROWS)

    def trials(self, alphas: np.ndarray) -> list[Trial]:
        """Choose the denoising, and give each function's trial on it."""
        smoothest, *rougher = self.functions

        def with_rougher(first: Trial) -> list[Trial]:
            return [first, *(self._try(first.version, function, alphas) for function in rougher)]

        firsts = [self._try(version, smoothest, alphas) for version in self._all_versions]
        best = self._preferred(firsts, DENOISING_EVIDENCE)
        if self._has_trend(best) or len(firsts) == 1 or len(np.unique(self.tuning.states)) < 2 * REFITS:
            return with_rougher(best)
        # The label may lie in what denoising removes, or need a rough function to be found at all.
        by_version = [with_rougher(first) for first in firsts]
        errors = self._refitted_errors([self.best_function(trials) for trials in by_version])
        return by_version[int(np.argmin(errors))]

    def best_function(self, trials: Sequence[Trial]) -> Trial:
        """Pick the trial with the lowest error, unless the first function has found the labels' trend."""
        if self._has_trend(trials[0]):
            return self._preferred(trials, ROUGHNESS_EVIDENCE)
        return min(trials, key=lambda trial: trial.errors @ self.tuning.weights)

    @cached_property
    def _targets(self) -> np.ndarray:
        """The labels as one column or, for classes, a column of zeros and ones for each."""
        labels = self.tuning.labels[:, None]
        return (labels == np.unique(labels)).astype(float) if self.classes else labels

    @cached_property
    def _all_versions(self) -> list[Version]:
        return self._versions(self.examples)

    def _versions(self, examples: Examples) -> list[Version]:
        train = np.sort(examples.rows)
        fits = self.candidates(train)
        return [Version(self.learnt(train, fit.name) if self.learnt else fit, fit) for fit in fits]

    def _try(self, version: Version, function: KernelFunction, alphas: np.ndarray) -> Trial:
        tuning = self.tuning
        kernel = function(version.learnt.block(tuning.rows, tuning.rows))
        seen = function(version.seen.block(tuning.rows, tuning.rows)) if self.learnt else None
        growth = len(self.examples) / len(tuning)
        predictions = left_out_predictions(kernel, tuning, self._targets, alphas, seen, growth)
        errors = np.square(predictions.clip(self.lowest) - self._targets).sum(axis=2)
        errors[np.isnan(errors)] = np.inf
        best = np.argmin(errors @ tuning.weights)
        seen = kernel if seen is None else seen
        return Trial(version, function, kernel, seen, float(alphas[best]), errors[best])

    def _has_trend(self, trial: Trial) -> bool:
        """Tell whether the trial explains nearly all of the labels' variance."""
        weights = self.tuning.weights
        deviations = self._targets - np.average(self._targets, axis=0, weights=weights)
        return bool(trial.errors @ weights <= TREND * (weights @ np.square(deviations)).sum())

    def _preferred(self, trials: Sequence[Trial], evidence: float) -> Trial:
        """Pick the first trial, unless a later one is better by `evidence` standard errors."""
        best, weights = trials[0], self.tuning.weights
        for trial in trials[1:]:
            if clearly_lower(weights * trial.errors, weights * best.errors, evidence):
                best = trial
        return best

    def _refitted_errors(self, trials: Sequence[Trial]) -> np.ndarray:
        """Validate with the denoising fitted anew in each fold.

        The closed form leaves a row out of the regression, but not out of the denoising. That is optimistic
        for a fit with weak directions, which each training row has helped to shape.
        """
        errors = np.zeros(len(trials))
        for fit, held in self.tuning.folds(REFITS):
            known, new = self.tuning[fit], self.tuning[held]
            versions = self._versions(known)
            by_name = {version.seen.name: version for version in versions}
            for number, trial in enumerate(trials):
                version = by_name.get(trial.version.seen.name, versions[0])
                kernel = trial.function(version.learnt.block(known.rows, known.rows))
                with_known = trial.function(version.seen.block(new.rows, known.rows))
                for target in self._targets.T:
                    ridge = exact_ridge(kernel, replace(known, labels=target[fit]), trial.alpha)
                    misses = ridge.predict(with_known).clip(self.lowest) - target[held]
                    errors[number] += new.weights @ np.square(misses)
        return errors
