"""What training minimises, as a function of the measured class probabilities."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

# From class probabilities, one-hot labels and offsets to the summed loss and its derivatives
# in the probabilities and in the offsets.
Objective = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]


def measured_qubits(classes: int) -> int:
    return (classes - 1).bit_length()


def outcome_classes(classes: int) -> np.ndarray:
    """The d-way measurement, shaped (outcomes, classes): outcome k counts for class k modulo d."""
    return np.eye(classes)[np.arange(2 ** measured_qubits(classes)) % classes]


def training_sharpness(classes: int) -> float:
    """The logistic objective's logits are this multiple of the probabilities, which shrink with more classes.

    A fixed value makes training open a margin for shot noise to cross; a trained one would let it close.
    """
    return max(20.0, 5.0 * 2 ** measured_qubits(classes))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def likelihood(
    probabilities: np.ndarray, targets: np.ndarray, offsets: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The chance that one shot gives a wrong label: one minus the likelihood of the right one."""
    wrong = 1 - targets
    return float((probabilities * wrong).sum()), wrong, np.zeros_like(offsets)


def logistic(
    probabilities: np.ndarray, targets: np.ndarray, offsets: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    sharpness = training_sharpness(len(offsets))
    logs = log_softmax(sharpness * (probabilities + offsets))
    slope = sharpness * (np.exp(logs) - targets)
    return float(-(logs * targets).sum()), slope, slope.sum(axis=0)


OBJECTIVES: dict[str, Objective] = {"logistic": logistic, "likelihood": likelihood}


def calibrate_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """The multiple of the biased probabilities whose softmax best predicts the labels (Platt scaling)."""
    from scipy.optimize import minimize_scalar

    classes = scores.shape[1]
    # Platt's softened targets keep the answer finite when no row is missed.
    doubt = 1 / (np.bincount(labels)[labels, None] + classes)
    targets = np.eye(classes)[labels] * (1 - classes * doubt) + doubt
    best = minimize_scalar(
        lambda exponent: -(log_softmax(np.exp(exponent) * scores) * targets).sum(), bounds=(-5, 12)
    )
    return float(np.exp(best.x))
