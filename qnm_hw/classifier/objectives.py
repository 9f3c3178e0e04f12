"""From class probabilities to what training minimises: the losses, the bias and the calibration."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax

# From class probabilities, one-hot labels and offsets to the summed loss and its derivatives
# in the probabilities and in the offsets.
Objective = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]


def measured_qubits(classes: int) -> int:
    return (classes - 1).bit_length()


def outcome_classes(classes: int) -> np.ndarray:
    """The d-way measurement, shaped (outcomes, classes): outcome k counts for class k modulo d."""
    return np.eye(classes)[np.arange(2 ** measured_qubits(classes)) % classes]


def training_sharpness(classes: int) -> float:
    """Give the inverse temperature of the logistic objective's softmax.

    It grows with the number of classes, because their probabilities shrink. It is fixed, so that training
    must widen the margin between the classes, which keeps shot noise from changing a decision.
    """
    return max(20.0, 5.0 * 2 ** measured_qubits(classes))


def likelihood(
    probabilities: np.ndarray, targets: np.ndarray, offsets: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Sum the chances that one shot gives a wrong label. See `Objective`."""
    wrong = 1 - targets
    return float((probabilities * wrong).sum()), wrong, np.zeros_like(offsets)


def logistic(
    probabilities: np.ndarray, targets: np.ndarray, offsets: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Sum the cross-entropy of the softmax of the biased probabilities. See `Objective`."""
    sharpness = training_sharpness(len(offsets))
    logs = log_softmax(sharpness * (probabilities + offsets), axis=1)
    slope = sharpness * (np.exp(logs) - targets)
    return float(-(logs * targets).sum()), slope, slope.sum(axis=0)


OBJECTIVES: dict[str, Objective] = {"logistic": logistic, "likelihood": likelihood}


def calibrate_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """Fit the inverse temperature at which the scores' softmax best predicts the labels (Platt scaling)."""
    from scipy.optimize import minimize_scalar

    classes = scores.shape[1]
    # Platt's softened targets keep the answer finite when no row is missed.
    smoothing = 1 / (np.bincount(labels)[labels, None] + classes)
    targets = np.eye(classes)[labels] * (1 - classes * smoothing) + smoothing
    best = minimize_scalar(
        lambda exponent: -(log_softmax(np.exp(exponent) * scores, axis=1) * targets).sum(), bounds=(-5, 12)
    )
    return float(np.exp(best.x))


def count_misses(probabilities: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> int:
    return int(np.count_nonzero((probabilities + offsets).argmax(axis=1) != labels))


def best_offsets(probabilities: np.ndarray, labels: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Find the bias that minimises training misses, as an offset to each class's probability.

    For two classes the offsets are (-b, b), which is the rule "the second class if P + b > 1/2", and the
    minimum is exact. For more, no single offset can be changed so that fewer rows are missed.
    """
    offsets = np.array(start, dtype=float)
    misses = len(labels) + 1
    while (now := count_misses(probabilities, labels, offsets)) < misses:
        misses = now
        for index in range(len(offsets)):
            offsets[index] = _best_offset(probabilities, labels, offsets, index)
    return offsets - offsets.mean()


def _best_offset(probabilities: np.ndarray, labels: np.ndarray, offsets: np.ndarray, index: int) -> float:
    """Find one class's best offset by scanning all thresholds, since the misses have many local minima."""
    rivals = probabilities + offsets
    rivals[:, index] = -np.inf
    # Above its threshold, a row goes to this class in place of its best rival.
    thresholds = rivals.max(axis=1) - probabilities[:, index]
    order = np.argsort(thresholds)
    change = (rivals.argmax(axis=1) == labels).astype(int) - (labels == index)
    misses = np.concatenate([[0], np.cumsum(change[order])])
    edges = np.concatenate([[thresholds.min() - 1e-3], thresholds[order], [thresholds.max() + 1e-3]])
    widths = np.diff(edges)
    # Of equally good gaps take the nearest, and in it move no further than to its middle half.
    candidates = np.clip(offsets[index], edges[:-1] + widths / 4, edges[1:] - widths / 4)
    usable = widths > 1e-12  # rounding cannot be trusted to split closer rows
    best = candidates[usable & (misses == misses[usable].min())]
    return float(best[np.abs(best - offsets[index]).argmin()])
