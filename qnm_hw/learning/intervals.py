"""Conformal prediction intervals, calibrated on predictions that were made for held-out samples."""

import numpy as np
from scipy.optimize import minimize

from qnm_hw.learning.uncertainty import conformal_limit


def half_widths(
    held_out: np.ndarray, labels: np.ndarray, predictions: np.ndarray, can_miss: np.ndarray | None = None
) -> np.ndarray:
    """Give the half-width for each new prediction. `held_out` has a row for each repeat of the testing.

    The label rises ever more steeply with the angle, so one width would be too narrow for large
    labels. It grows as a power of the prediction, and the largest fifth is calibrated by itself too.
    `can_miss` is False for samples whose interval would be extended to their label in any case.
    """
    misses = np.abs(held_out - labels)
    if not misses.any():
        return np.zeros_like(predictions)
    largest = np.abs(held_out).max() or 1.0
    sizes, new_sizes = np.abs(held_out) / largest, np.abs(predictions) / largest

    def shape(point: np.ndarray, at: np.ndarray) -> np.ndarray:
        return misses.mean() * (np.exp(point[0]) + np.exp(point[1]) * at ** point[2])

    def loss(point: np.ndarray) -> float:  # the misses' negative log-likelihood, for Laplace noise
        widths = shape(point, sizes)
        return float(np.mean(np.log(widths) + misses / widths))

    fitted = minimize(loss, [-1.0, 1.0, 0.7], bounds=[(-3, 3), (-8, 8), (0.25, 2)]).x
    scores, typical = misses / shape(fitted, sizes), sizes.mean(axis=0)
    if can_miss is not None:
        scores = scores * can_miss
    knots = np.quantile(typical, [0.7, 0.8])
    overall = conformal_limit(scores)
    stretch = np.interp(
        new_sizes, knots, [overall, max(overall, conformal_limit(scores[:, typical >= knots[1]]))]
    )
    return stretch * shape(fitted, new_sizes)
