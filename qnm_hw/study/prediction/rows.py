"""Write each new state's prediction, interval and verdict, so that they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.intervals import half_widths
from qnm_hw.learning.verdict import MARKOVIAN, NON_MARKOVIAN, UNDECIDED, verdicts
from qnm_hw.study.prediction.evidence import Evidence
from qnm_hw.study.prediction.result import OUTSIDE, UNLIKE, PredictionRow
from qnm_hw.study.results.analysis import analyse
from qnm_hw.study.results.rows import describe, prediction_key


@dataclass(frozen=True, eq=False)
class HeldOutRecord:
    """How a run's recommended model did on its labelled samples while each was held out."""

    title: str
    mitigation: str
    held_out: np.ndarray  # (repeats, samples)
    labels: np.ndarray
    classes: np.ndarray | None  # which samples are non-Markovian, where that is known
    class_names: Sequence[str]  # empty unless the model is a classifier

    @classmethod
    def of(cls, run: KernelRun) -> "HeldOutRecord":
        """Read the run's scores, or raise an InputError if it has no model."""
        result = analyse(run, references=False)
        if (best := result.recommended) is None:
            raise InputError(f"Run {run.info.id} has no model: {result.why_untrained}.")
        labelled, classes = np.isfinite(run.labels), run.record.arrays.get("non_markovian")
        if classes is None and (baths := run.job.data.baths):
            classes = baths.classes(run.parameter, run.labels)
        held_out = result.predictions[prediction_key(best)][:, labelled]
        return cls(
            describe(best), best["mitigation"], held_out, run.labels[labelled], classes, result.classes
        )

    def rows(
        self, values: Sequence[Any], evidence: Evidence, outside: np.ndarray | None = None
    ) -> list[PredictionRow]:
        """Write a row for each state. `outside` marks the values that lie outside the training ranges."""
        if self.class_names:
            return self._class_rows(values, evidence)
        predictions, (low, high) = evidence.predictions, self._intervals(evidence)
        verdict = np.full(len(predictions), None)
        if self.classes is not None:
            verdict = self._verdicts(self.classes, evidence, low, high)
            # A tiny label may be predicted as 0. The nearest training state's label then stands in.
            vanished = (verdict == NON_MARKOVIAN) & (predictions <= 0)
            predictions = np.where(vanished, self.labels[evidence.likeness.neighbours[:, 0]], predictions)
            predictions = np.where(verdict == MARKOVIAN, 0.0, predictions)
            low, high = np.where(verdict == NON_MARKOVIAN, low, 0.0), np.maximum(high, predictions)

        rows = []
        for k, unlike in enumerate(evidence.likeness.unlike):
            row = PredictionRow(
                value=values[k],
                prediction=float(evidence.predictions[k]),
                interval=None,
                verdict=None,
                reason=None,
            )
            if outside is not None and outside[k]:
                row.update({"verdict": UNDECIDED, "reason": OUTSIDE})
            elif unlike:
                row["reason"] = UNLIKE
            else:
                interval = [float(low[k]), float(high[k])]
                row.update({"prediction": float(predictions[k]), "interval": interval, "verdict": verdict[k]})
            rows.append(row)
        return rows

    def _class_rows(self, values: Sequence[Any], evidence: Evidence) -> list[PredictionRow]:
        return [
            PredictionRow(
                value=value,
                prediction=self.class_names[int(number)],
                interval=None,
                verdict=None,
                reason=UNLIKE if unlike else None,
            )
            for value, number, unlike in zip(
                values, evidence.predictions, evidence.likeness.unlike, strict=True
            )
        ]

    def _intervals(self, evidence: Evidence) -> np.ndarray:
        """Give the lower ends, then the upper ones."""
        widths = half_widths(self.held_out, self.labels, evidence.predictions, self.classes)
        widths = evidence.inflation * widths + evidence.likeness.label_change(self.labels)
        ends = evidence.predictions + np.array([[-1], [1]]) * np.hypot(widths, evidence.doubt)
        return ends.clip(evidence.lowest)

    def _verdicts(
        self, classes: np.ndarray, evidence: Evidence, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Join the neighbours' verdict with the interval, which can show revivals but never their absence."""
        verdict = verdicts(evidence.known, classes, evidence.new)
        # The lower end must exceed half the interval's width, and every prediction for a Markovian sample.
        revives = low > np.maximum((high - low) / 2, self.held_out[:, ~classes].max(initial=0))
        return np.where(revives, np.where(verdict == MARKOVIAN, UNDECIDED, NON_MARKOVIAN), verdict)
