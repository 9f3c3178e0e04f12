"""What importing returns: the run's result, with its model applied to test samples and unlabelled ones."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.scores import HeldOut, Scores, score_text
from qnm_hw.report.table import TextTable
from qnm_hw.study.prediction.result import Predictions
from qnm_hw.study.results.analysis import analyse
from qnm_hw.study.results.result import RunResult

_TEST_SCORES = ("mse", "mse_stderr", "r2", "accuracy", "accuracy_stderr")


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """The recommended model on the test samples that have a label. Nothing was chosen by those labels."""

    predictions: Predictions
    labels: list[float] | list[str]
    scores: Scores

    @classmethod
    def of(cls, predictions: Predictions, labels: np.ndarray, classes: list[str]) -> HeldOutRows:
        """Score predictions against their labels, which for classes are places in `classes`."""
        found = np.array([row["prediction"] for row in predictions.rows])
        if classes:
            labels = np.array(classes)[labels.astype(int)]
        errors = (found != labels).astype(float) if classes else (found - labels) ** 2
        scores = HeldOut(found, errors, np.nan, errors, None if classes else float(labels.var()), "").scores
        kept: Any = {key: value for key, value in scores.items() if key in _TEST_SCORES}
        return cls(predictions, labels.tolist(), kept)

    def as_json(self) -> dict[str, Any]:
        rows = self.predictions.as_json()["predictions"]
        rows = [row | {"label": label} for row, label in zip(rows, self.labels, strict=True)]
        return {"samples": len(rows), "model": self.predictions.model, **self.scores, "predictions": rows}

    def table(self) -> TextTable:
        line = f"{self.predictions.model}: {score_text(self.scores)}."
        return TextTable(f"On the {len(self.labels):,} test samples with a label", [], [], [line])


@dataclass(frozen=True, eq=False, repr=False)
class ImportResult(RunResult):
    """An imported run's result, with scores on its test samples and predictions for unlabelled ones."""

    test: HeldOutRows | None = None
    unlabelled: Predictions | None = None

    @classmethod
    def of(cls, run: KernelRun, learn: bool) -> ImportResult:
        """Analyse the run, and apply its recommended model to the samples that it was not trained on."""
        analysed = analyse(run, learn)
        result = cls(**{field.name: getattr(analysed, field.name) for field in fields(analysed)})
        if not (result.results and np.isnan(run.labels).any()):
            return result
        from qnm_hw.study.prediction.predicting import predict_unlabelled  # loads Qiskit

        predictions = predict_unlabelled(run)
        assert predictions
        labels = run.given_labels[np.isnan(run.labels)]

        def part(kept: np.ndarray) -> Predictions:
            return replace(predictions, rows=[predictions.rows[k] for k in np.flatnonzero(kept)])

        known = np.isfinite(labels)
        test = HeldOutRows.of(part(known), labels[known], result.classes) if known.any() else None
        return replace(result, test=test, unlabelled=None if known.all() else part(~known))

    def as_json(self) -> dict[str, Any]:
        parts = {"test": self.test, "unlabelled": self.unlabelled}
        return {**super().as_json(), **{name: part.as_json() for name, part in parts.items() if part}}

    def tables(self) -> list[TextTable]:
        tested = [self.test.table()] if self.test else []
        return [*super().tables(), *tested, *(self.unlabelled.tables() if self.unlabelled else [])]
