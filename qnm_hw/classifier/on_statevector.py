"""Training on the statevector: L-BFGS from several seeded starts."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from qnm_hw.classifier.objectives import Objective, likelihood, outcome_classes
from qnm_hw.classifier.simulator import Simulator
from qnm_hw.progress import log, progress_bar

Progress = Callable[[int, float], None]  # told the steps done and the loss


@contextmanager
def reporting(label: str, total: int, verbose: bool) -> Iterator[Progress]:
    """A progress bar on terminals, and elsewhere a message for each tenth of the steps."""
    with progress_bar(label, total * verbose) as advance:
        shown = 0

        def progress(done: int, loss: float) -> None:
            nonlocal shown
            if verbose and not sys.stderr.isatty() and 10 * done // total > 10 * shown // total:
                log.info("%s: step %d of at most %d, loss %.4g", label, done, total, loss)
            for _ in range(shown, done):
                advance()
            shown = done

        yield progress


class Trained(NamedTuple):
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
    loss: StatevectorLoss, starts: np.ndarray, steps: int, progress: Progress
) -> Trained:
    """Descend from each row of `starts` and keep the weights that end lowest."""
    from scipy.optimize import OptimizeResult, minimize

    def descend(index: int) -> Trained:
        losses: list[float] = []

        def record(intermediate_result: OptimizeResult) -> None:
            losses.append(float(intermediate_result.fun))
            progress(index * steps + len(losses), losses[-1])

        point = np.concatenate([starts[index], np.zeros(loss.classes)])
        options = {"maxiter": steps, "ftol": 1e-7}
        found = minimize(loss, point, jac=True, method="L-BFGS-B", callback=record, options=options)
        return Trained(found.x[: -loss.classes], found.x[-loss.classes :], losses or [float(found.fun)])

    return min(map(descend, range(len(starts))), key=lambda trained: trained.losses[-1])


def _same_density_matrices(states: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood sees only each class's summed density matrix, which needs no more rows than columns."""
    groups = [states[labels == label] for label in range(labels.max() + 1)]
    groups = [np.linalg.qr(group, mode="r") if len(group) > states.shape[1] else group for group in groups]
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])
