"""Repeated five-fold testing. Each split has its own denoising and its own search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import mean, mode

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import RepeatedKFold

from qnm_hw.learning.examples import Examples
from qnm_hw.learning.scores import FOLDS, HeldOut
from qnm_hw.learning.selection import Candidates, OtherRun
from qnm_hw.learning.training import Trainer, many_small_fits
from qnm_hw.spec import Learn

Split = tuple[np.ndarray, np.ndarray]  # the samples to train on, and those to test on


def splits(labels: np.ndarray, states: np.ndarray, learn: Learn, classes: bool = False) -> list[Split]:
    """Split the labelled samples into folds, once for each repeat.

    Samples with equal `states` share their counts, noise included, so they are held out together.
    With `classes`, every fold gets its share of each class.
    """
    labelled = np.flatnonzero(np.isfinite(labels))
    _, first, inverse = np.unique(states[labelled], return_index=True, return_inverse=True)
    leaders = np.sort(first)  # the first sample of each state
    tests = []
    if classes:
        # scikit-learn's stratified folds refuse classes that all have fewer members than there are folds.
        rng = np.random.default_rng(learn.seed)
        for _ in range(learn.repeats):
            order = np.lexsort([rng.random(len(leaders)), labels[labelled[leaders]]])
            tests += [order[fold::FOLDS] for fold in range(FOLDS)]
    else:
        folds = RepeatedKFold(n_splits=FOLDS, n_repeats=learn.repeats, random_state=learn.seed)
        tests = [test for _, test in folds.split(leaders)]
    held_out = (np.isin(first[inverse], leaders[test]) for test in tests)
    return [(labelled[~held], labelled[held]) for held in held_out]


@dataclass(frozen=True, eq=False)
class _Tested:
    """What is kept of one model in one split."""

    predictions: np.ndarray
    inner_error: float
    denoising: str


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The labels, splits and trainer that all models of a run are tested with."""

    trainer: Trainer
    labels: np.ndarray  # NaN where a sample has none
    states: np.ndarray
    folds: Sequence[Split]

    def examples(self, train: np.ndarray) -> Examples:
        """Give these samples as examples to learn from."""
        return Examples.of(train, self.labels[train], self.states[train])

    def test(
        self,
        candidates: Candidates,
        advance: Callable[[], None] = lambda: None,
        learnt: OtherRun | None = None,
        models: Sequence[str] = (),
    ) -> dict[str, HeldOut]:
        """Train each model in each split, and predict the split's test samples.

        Args:
            candidates: Fits the overlaps on a split's training rows.
            advance: Called after each split.
            learnt: For transfer: fits another run's overlaps as the candidate of a given name. The models
                learn from those, and still predict from `candidates`.
            models: Some of the trainer's models; by default all.

        Returns:
            The held-out predictions of each model, by its name.
        """
        models = models or self.trainer.models

        def one_split(train: np.ndarray, test: np.ndarray) -> dict[str, _Tested]:
            search = self.trainer.search(candidates, self.examples(train), learnt)
            tested = {}
            for name in models:
                model = search.fit(name)
                tested[name] = _Tested(model.predict(test), model.inner_error, model.solution.denoising)
            advance()
            return tested

        with many_small_fits():
            by_split = Parallel(-1, require="sharedmem")(delayed(one_split)(*fold) for fold in self.folds)
        return {name: self._held_out([split[name] for split in by_split]) for name in models}

    def _held_out(self, tested: Sequence[_Tested]) -> HeldOut:
        predictions = np.full((len(self.folds) // FOLDS, len(self.labels)), np.nan)
        fold_errors = []
        for number, (split, (_, test)) in enumerate(zip(tested, self.folds, strict=True)):
            predictions[number // FOLDS, test] = split.predictions
            fold_errors.append(self.trainer.errors(split.predictions, self.labels[test]).mean())
        labelled = np.isfinite(self.labels)
        errors = self.trainer.errors(predictions[:, labelled], self.labels[labelled]).mean(axis=0)
        return HeldOut(
            predictions,
            errors=_by_state(errors, self.states[labelled]),
            inner_error=mean(split.inner_error for split in tested),
            fold_errors=np.array(fold_errors),
            variance=None if self.trainer.classes else float(self.labels[labelled].var()),
            denoising=mode(split.denoising for split in tested),
        )


def _by_state(errors: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Pool the errors of equal states, which are not independent. Their mean stays the same."""
    sums = np.bincount(np.unique(states, return_inverse=True)[1], errors)
    return sums * len(sums) / len(errors)
