"""Training from measured probabilities: Adam on gradients from shifted circuits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qnm_hw.classifier.gates import Gate
from qnm_hw.classifier.objectives import Objective, training_sharpness
from qnm_hw.classifier.on_statevector import Progress, Trained

# From sets of weights and indices of training rows to class probabilities shaped (sets, rows, classes).
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Pairs of a shift and its coefficient. A controlled rotation has the frequencies 1/2 and 1, so the
# usual two-term rule is wrong for it (Anselmetti et al., arXiv:2104.05695).
_PLAIN_RULE = [(np.pi / 2, 1 / 2)]
_CONTROLLED_RULE = [(np.pi / 2, (2 + np.sqrt(2)) / 8), (3 * np.pi / 2, -(2 - np.sqrt(2)) / 8)]


def shift_rule(gates: Sequence[Gate]) -> tuple[np.ndarray, np.ndarray]:
    """Shifts of the weights, the first being none, and the coefficients that combine them into a gradient."""
    terms = [
        (index, sign * shift, sign * coefficient)
        for index, gate in enumerate(gates)
        for shift, coefficient in (_CONTROLLED_RULE if gate.controlled else _PLAIN_RULE)
        for sign in (1, -1)
    ]
    shifts, coefficients = np.zeros((2, len(terms) + 1, len(gates)))
    for row, (index, shift, coefficient) in enumerate(terms, start=1):
        shifts[row, index], coefficients[row, index] = shift, coefficient
    return shifts, coefficients


@dataclass
class CountsTraining:
    """A fixed number of steps on seeded batches, so that the whole cost is known before the first shot."""

    gates: Sequence[Gate]
    labels: np.ndarray
    objective: Objective
    steps: int
    batch_size: int
    learning_rate: float

    def __post_init__(self) -> None:
        self._shifts, self._coefficients = shift_rule(self.gates)
        self._targets = np.eye(self.labels.max() + 1)[self.labels]
        self.batch_size = min(self.batch_size, len(self.labels))

    def rounds(self, starts: int) -> list[int]:
        """How many circuits each call of `measure` asks for."""
        choice = [starts * self.batch_size] if starts > 1 else []
        return choice + [len(self._shifts) * self.batch_size] * self.steps

    def loss(self, measure: Measure, point: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """As `StatevectorLoss`, on some of the rows."""
        weights, offsets = np.split(point, [len(self.gates)])
        probabilities = measure(weights + self._shifts, rows)
        total, slope, by_offset = self.objective(probabilities[0], self._targets[rows], offsets)
        by_weight = np.einsum("src,rc->s", probabilities, slope) @ self._coefficients
        return total / len(rows), np.concatenate([by_weight, by_offset]) / len(rows)

    def run(
        self,
        measure: Measure,
        starts: list[Trained],
        random: np.random.RandomState,
        progress: Progress,
    ) -> Trained:
        """Descend from the start that does best on one batch: a descent from each would multiply the cost."""
        start = starts[0] if len(starts) == 1 else self._best_start(measure, starts, self._batch(random))
        point = np.concatenate([start.weights, start.offsets])
        # An offset shifts a probability directly, so it takes smaller steps than an angle.
        rates = np.full_like(point, self.learning_rate)
        rates[len(self.gates) :] *= 2 / training_sharpness(len(start.offsets))
        mean, square, losses = np.zeros_like(point), np.zeros_like(point), []
        for step in range(1, self.steps + 1):
            loss, gradient = self.loss(measure, point, self._batch(random))
            losses.append(loss)
            mean += 0.3 * (gradient - mean)
            square += 0.05 * (gradient**2 - square)
            direction = mean / (1 - 0.7**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-8)
            # Rounding keeps the last bits of another machine's arithmetic from asking for new circuits.
            point = np.round(point - (1 - (step - 1) / self.steps) * rates * direction, 6)
            progress(step, loss)
        return Trained(point[: len(self.gates)], point[len(self.gates) :], losses)

    def _batch(self, random: np.random.RandomState) -> np.ndarray:
        return np.sort(random.choice(len(self.labels), self.batch_size, replace=False))

    def _best_start(self, measure: Measure, starts: list[Trained], rows: np.ndarray) -> Trained:
        measured = measure(np.array([start.weights for start in starts]), rows)
        losses = [
            self.objective(probabilities, self._targets[rows], start.offsets)[0]
            for probabilities, start in zip(measured, starts, strict=True)
        ]
        return starts[int(np.argmin(losses))]
