"""From the evidence on new states to rows whose prediction, interval and verdict agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnm_hw.experiment.prediction_evidence import Evidence
from qnm_hw.experiment.prediction_result import OUTSIDE, UNLIKE, Prediction
from qnm_hw.learning.intervals import half_widths, widened
from qnm_hw.learning.verdict import MARKOVIAN, NON_MARKOVIAN, UNDECIDED, verdicts


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How a model did on its training samples while each was held out."""

    held_out: np.ndarray  # (repeats, samples)
    labels: np.ndarray
    classes: np.ndarray | None  # which samples are non-Markovian, where that is known
    lowest: float

    def rows(
        self, values: Sequence[Any], readings: Sequence[Evidence], outside: np.ndarray | None = None
    ) -> list[Prediction]:
        """Write a row for each state. The first reading gives the prediction, and the rest holds for all.

        `outside` marks the values that lie outside the training ranges.
        """
        first = readings[0]
        predictions, nearest = first.predictions, first.likeness.neighbours[:, 0]
        ends = np.concatenate([self._interval(reading, first) for reading in readings])
        low, high = ends.min(axis=0).clip(self.lowest), ends.max(axis=0)
        verdict = np.full(len(predictions), None)
        if self.classes is not None:
            verdict = self._verdicts(self.classes, readings, low, high)
            low = np.where(verdict == NON_MARKOVIAN, low, 0.0)
            # The model cannot resolve a label just past the boundary, but its neighbour's has the right size.
            vanished = (verdict == NON_MARKOVIAN) & (predictions <= 0)
            predictions = np.where(vanished, self.labels[nearest], predictions)
            predictions = np.where(verdict == MARKOVIAN, 0.0, predictions)
            high = np.maximum(high, predictions)

        def row(k: int) -> Prediction:
            unsupported = Prediction(
                value=values[k],
                prediction=float(first.predictions[k]),
                interval=None,
                verdict=None,
                reason=UNLIKE,
            )
            if outside is not None and outside[k]:
                return unsupported | {"verdict": UNDECIDED, "reason": OUTSIDE}
            if first.likeness.unlike[k]:
                return unsupported
            interval = [float(low[k]), float(high[k])]
            return Prediction(
                value=values[k],
                prediction=float(predictions[k]),
                interval=interval,
                verdict=verdict[k],
                reason=None,
            )

        return [row(k) for k in range(len(predictions))]

    def _interval(self, reading: Evidence, first: Evidence) -> np.ndarray:
        widths = half_widths(self.held_out, self.labels, reading.predictions)
        widths = widened(widths, self.labels, first.likeness)
        return reading.predictions + np.array([[-1], [1]]) * np.hypot(widths, reading.doubt)

    def _verdicts(
        self, classes: np.ndarray, readings: Sequence[Evidence], low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Join the neighbours' verdict with the interval, which can show revivals but never their absence."""
        found = np.array([verdicts(reading.known, classes, reading.new) for reading in readings])
        verdict = np.where((found == found[0]).all(axis=0), found[0], UNDECIDED)
        # Clear of 0 by half of its width, and of all that was predicted for a Markovian sample.
        revives = low > np.maximum((high - low) / 2, self.held_out[:, ~classes].max(initial=0))
        return np.where(revives, np.where(verdict == MARKOVIAN, UNDECIDED, NON_MARKOVIAN), verdict)
