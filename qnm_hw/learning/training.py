"""The one way to tune and fit a model, for runs, predictions and the estimators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.fitted import Block
from qnm_hw.learning import evaluation
from qnm_hw.learning.evaluation import FOLDS, many_small_fits
from qnm_hw.spec import Learn

__all__ = ["FOLDS", "Model", "Trainer", "many_small_fits"]


@dataclass(frozen=True, eq=False)
class Model:
    """A model of some training rows, which predicts for any other row of their overlaps."""

    search: evaluation.Trainer
    name: str
    overlaps: Block
    train: np.ndarray
    labels: np.ndarray

    @property
    def lowest(self) -> float:
        return self.search.lowest

    def predict(self, rows: np.ndarray, overlaps: Block | None = None) -> np.ndarray:
        """Predict for these rows of its own overlaps, or of other `overlaps` with the training rows."""

        def block(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return (overlaps if overlaps and first is rows else self.overlaps)(first, second)

        with many_small_fits():
            return self.search.trial(self.name, block, self.train, self.labels, rows).predictions


@dataclass(frozen=True)
class Trainer:
    search: evaluation.Trainer

    @classmethod
    def of(cls, learn: Learn, never_negative: bool) -> "Trainer":
        return cls(evaluation.Trainer.of(learn, never_negative))

    def fit(self, name: str, candidates: Sequence[Block], train: np.ndarray, labels: np.ndarray) -> Model:
        return Model(self.search, name, candidates[0], train, labels)
