"""Repeated five-fold testing, with a five-fold grid search inside each split."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, RepeatedKFold
from threadpoolctl import threadpool_limits

from qnm_hw.errors import InputError
from qnm_hw.kernel.fitted import Block, dense_block
from qnm_hw.learning.kernels import KernelFunction, kernel_candidates
from qnm_hw.learning.regressors import REGRESSORS, Settings, models_for
from qnm_hw.spec import Learn

FOLDS = 5
TUNING_ROWS = 400  # the grid search uses a random subset of a larger training set
Split = tuple[np.ndarray, np.ndarray]


def splits(samples: int, learn: Learn, states: np.ndarray | None = None) -> list[Split]:
    """Samples with equal `states` share their counts, noise included, so they are held out together."""
    everything = np.arange(samples)
    groups = everything
    if states is not None:
        _, first, inverse = np.unique(states, return_index=True, return_inverse=True)
        groups = first[inverse]
    distinct = np.unique(groups)
    if len(distinct) < FOLDS:
        raise InputError(
            f"Testing needs at least {FOLDS} different states, not {len(distinct)}. Add samples."
        )
    folds = RepeatedKFold(n_splits=FOLDS, n_repeats=learn.repeats, random_state=learn.seed)
    held_out = (np.isin(groups, distinct[test]) for _, test in folds.split(distinct))
    return [(everything[~held], everything[held]) for held in held_out]


@dataclass(frozen=True, eq=False)
class Trial:
    """One model, tuned and trained on some rows, and its predictions for others."""

    predictions: np.ndarray
    inner_mse: float
    settings: Settings


def _across(learnt: Block, seen: Block, train: np.ndarray) -> Block:
    """Training rows come from one matrix, and held-out rows from another."""
    if seen is learnt:
        return learnt
    return lambda rows, columns: (learnt if np.isin(rows, train).all() else seen)(rows, columns)


@dataclass(frozen=True)
class Trainer:
    functions: Sequence[KernelFunction]  # with several, the grid search chooses among them
    seed: int = 0
    lowest: float = -np.inf  # no prediction is below it

    @classmethod
    def of(cls, learn: Learn, never_negative: bool) -> "Trainer":
        return cls(kernel_candidates(learn), learn.seed, 0.0 if never_negative else -np.inf)

    def trial(
        self,
        model: str,
        overlaps: Block,
        train: np.ndarray,
        labels: np.ndarray,
        test: np.ndarray,
        seen: Block | None = None,
    ) -> Trial:
        """`labels` are those of the training rows; the test rows' never come here.

        `seen` is another run's overlaps. It gives every held-out row, in the grid search too.
        """
        regressor = REGRESSORS[model]
        tuning = np.sort(np.random.default_rng(self.seed).permutation(len(train))[:TUNING_ROWS])
        known, truth = overlaps(train[tuning], train[tuning]), labels[tuning]
        inner = list(KFold(min(FOLDS, len(tuning)), shuffle=True, random_state=self.seed).split(tuning))
        # Folds' RMS errors are averaged: their squares would let one extrapolating fold decide.
        scores = np.zeros((len(self.functions), len(regressor.grid)))
        for score, function in zip(scores, self.functions, strict=True):
            kernel = dense_block(function(known))
            other = dense_block(function(seen(train[tuning], train[tuning]))) if seen else kernel
            for fit, held in inner:
                both = _across(kernel, other, fit)
                predicted = regressor.predict(both, fit, truth[fit], held, regressor.grid).clip(self.lowest)
                score += np.sqrt(np.square(predicted - truth[held, None]).mean(axis=0)) / len(inner)
        choice, point = np.unravel_index(np.nan_to_num(scores, nan=np.inf).argmin(), scores.shape)
        function, settings = self.functions[int(choice)], regressor.grid[point]
        both = _across(overlaps, seen or overlaps, train)
        predicted = regressor.predict(lambda a, b: function(both(a, b)), train, labels, test, [settings])
        return Trial(predicted[:, 0].clip(self.lowest), float(scores[choice, point] ** 2), settings)


@dataclass(frozen=True, eq=False)
class Score:
    predictions: np.ndarray  # (repeats, samples), each made while the sample was held out
    fold_mse: np.ndarray
    fold_r2: np.ndarray  # NaN where a fold's labels are all equal
    inner_mse: float

    @classmethod
    def of(cls, trials: Sequence[Trial], folds: Sequence[Split], labels: np.ndarray) -> "Score":
        predictions = np.empty((len(folds) // FOLDS, len(labels)))
        for number, (trial, (_, test)) in enumerate(zip(trials, folds, strict=True)):
            predictions[number // FOLDS, test] = trial.predictions
        mse = np.array(
            [np.mean((t.predictions - labels[test]) ** 2) for t, (_, test) in zip(trials, folds, strict=True)]
        )
        spread = np.array([labels[test].var() or np.nan for _, test in folds])
        return cls(
            predictions, mse, 1 - mse / spread, float(np.median([trial.inner_mse for trial in trials]))
        )

    def as_json(self) -> dict[str, Any]:
        r2 = self.fold_r2[np.isfinite(self.fold_r2)]
        low, median, high = np.quantile(self.fold_mse, [0.25, 0.5, 0.75]).tolist()
        return {
            "mse": median,
            "r2": float(np.median(r2)) if len(r2) else None,
            "mse_quartiles": [low, high],
            "mse_mean": float(self.fold_mse.mean()),
            "inner_mse": self.inner_mse,
        }


@contextmanager
def many_small_fits() -> Iterator[None]:
    """Folds run in threads, so the linear algebra takes one core."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", ConvergenceWarning
        )  # a fit that was cut short scores badly, and loses
        yield


def cross_validate(
    fit: Callable[[np.ndarray], Block],
    labels: np.ndarray,
    trainer: Trainer,
    folds: Sequence[Split],
    advance: Callable[[], None] = lambda: None,
    fit_seen: Callable[[np.ndarray], Block] | None = None,
) -> dict[str, Score]:
    """Score each model. `fit` gives the overlaps, fitted on one fold's training rows.

    `fit_seen` does so for another run, from which the models then predict.
    """
    models = models_for(max(len(train) for train, _ in folds))

    def trials(train: np.ndarray, test: np.ndarray) -> list[Trial]:
        overlaps, seen = fit(train), fit_seen(train) if fit_seen else None
        # Validation would take longer than the fits. The setting belongs to this thread.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            found = [trainer.trial(model, overlaps, train, labels[train], test, seen) for model in models]
        advance()
        return found

    with many_small_fits():
        by_fold = Parallel(n_jobs=-1, require="sharedmem")(delayed(trials)(*fold) for fold in folds)
    return {model: Score.of([fold[k] for fold in by_fold], folds, labels) for k, model in enumerate(models)}
