"""The two descents: L-BFGS on the statevector, and Adam on gradients from measured, shifted circuits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qnm_hw.classifier.gates import Gate
from qnm_hw.classifier.objectives import Objective, likelihood, outcome_classes, training_sharpness
from qnm_hw.classifier.simulator import Simulator

Advance = Callable[..., None]  # from `progress_bar`
# From sets of weights and indices of training rows to class probabilities shaped (sets, rows, classes).
Probabilities = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Pairs of a shift and its coefficient. A controlled rotation has the frequencies 1/2 and 1, so the
# usual two-term rule is wrong for it (Anselmetti et al., arXiv:2104.05695).
_PLAIN_RULE = [(np.pi / 2, 1 / 2)]
_CONTROLLED_RULE = [(np.pi / 2, (2 + np.sqrt(2)) / 8), (3 * np.pi / 2, -(2 - np.sqrt(2)) / 8)]
# Adam's moving averages. They are shorter than its usual 10 and 1,000 steps, as a training has about 100.
_MEAN_RATE, _SQUARE_RATE = 0.3, 0.05


class Trained(NamedTuple):
    """Where a descent ended."""

    weights: np.ndarray
    offsets: np.ndarray
    losses: list[float]  # one for each step


class StatevectorLoss:
    """The mean loss and its gradient at a point, which holds the weights and then each class's offset."""

    def __init__(
        self, simulator: Simulator, states: np.ndarray, labels: np.ndarray, objective: Objective
    ) -> None:
        self.classes = int(labels.max()) + 1
        self._rows = len(labels)
        if objective is likelihood:
            states, labels = _same_density_matrices(states, labels)
        self._simulator, self._states, self._objective = simulator, states, objective
        self._targets = np.eye(self.classes)[labels]
        self._to_classes = outcome_classes(self.classes)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets = point[: -self.classes], point[-self.classes :]
        total, offset_gradient = 0.0, np.zeros(self.classes)

        def slope(rows: slice, outcomes: np.ndarray) -> np.ndarray:
            nonlocal total, offset_gradient
            loss, by_class, by_offset = self._objective(
                outcomes @ self._to_classes, self._targets[rows], offsets
            )
            total += loss
            offset_gradient += by_offset
            return by_class @ self._to_classes.T

        gradient = self._simulator.gradient(weights, self._states, slope)
        return total / self._rows, np.concatenate([gradient, offset_gradient]) / self._rows


def train_on_statevector(
    loss: StatevectorLoss, starts: np.ndarray, steps: int, advance: Advance
) -> list[Trained]:
    """Descend from each row of `starts`."""
    from scipy.optimize import OptimizeResult, minimize

    def descend(start: np.ndarray) -> Trained:
        losses: list[float] = []

        def record(intermediate_result: OptimizeResult) -> None:
            losses.append(float(intermediate_result.fun))
            advance()

        point = np.concatenate([start, np.zeros(loss.classes)])
        options = {"maxiter": steps, "ftol": 1e-7}
        found = minimize(loss, point, jac=True, method="L-BFGS-B", callback=record, options=options)
        advance(steps - len(losses))  # those that convergence saved
        return Trained(found.x[: -loss.classes], found.x[-loss.classes :], losses or [float(found.fun)])

    return list(map(descend, starts))


def _same_density_matrices(states: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compress each class's states by QR. The likelihood depends only on their summed density matrix."""
    groups = [states[labels == label] for label in range(labels.max() + 1)]
    groups = [np.linalg.qr(group, mode="r") if len(group) > states.shape[1] else group for group in groups]
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])


def shift_rule(gates: Sequence[Gate]) -> tuple[np.ndarray, np.ndarray]:
    """Give the parameter-shift rule: the weights' shifts, the first being none, and their coefficients."""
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
    """Adam on measured gradients. Its steps and batches are fixed, so the cost is known in advance."""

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

    def circuits(self, starts: int) -> list[int]:
        """Count the circuits that each call of `measure` asks for."""
        choice = [starts * self.batch_size] if starts > 1 else []
        return choice + [len(self._shifts) * self.batch_size] * self.steps

    def loss(self, measure: Probabilities, point: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Measure the loss and its gradient on some of the rows, at a point as in `StatevectorLoss`."""
        weights, offsets = np.split(point, [len(self.gates)])
        probabilities = measure(weights + self._shifts, rows)
        total, slope, by_offset = self.objective(probabilities[0], self._targets[rows], offsets)
        by_weight = np.einsum("src,rc->s", probabilities, slope) @ self._coefficients
        return total / len(rows), np.concatenate([by_weight, by_offset]) / len(rows)

    def run(
        self, measure: Probabilities, starts: list[Trained], random: np.random.RandomState, advance: Advance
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
            mean += _MEAN_RATE * (gradient - mean)
            square += _SQUARE_RATE * (gradient**2 - square)
            size = np.sqrt(square / (1 - (1 - _SQUARE_RATE) ** step)) + 1e-8
            direction = mean / (1 - (1 - _MEAN_RATE) ** step) / size
            # Rounding keeps the last bits of another machine's arithmetic from asking for new circuits.
            point = np.round(point - (1 - (step - 1) / self.steps) * rates * direction, 6)
            advance()
        return Trained(point[: len(self.gates)], point[len(self.gates) :], losses)

    def _batch(self, random: np.random.RandomState) -> np.ndarray:
        return np.sort(random.choice(len(self.labels), self.batch_size, replace=False))

    def _best_start(self, measure: Probabilities, starts: list[Trained], rows: np.ndarray) -> Trained:
        measured = measure(np.array([start.weights for start in starts]), rows)
        losses = [
            self.objective(probabilities, self._targets[rows], start.offsets)[0]
            for probabilities, start in zip(measured, starts, strict=True)
        ]
        return starts[int(np.argmin(losses))]
