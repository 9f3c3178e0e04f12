"""Conformal prediction intervals, calibrated on predictions that were made for held-out samples."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Intervals:
    """The half-width is `base + growth * (size of the prediction) ** power`.

    The label rises ever more steeply with the angle, so one width would be too narrow for large labels.
    """

    base: float
    growth: float
    power: float

    @classmethod
    def calibrated(cls, held_out: np.ndarray, labels: np.ndarray) -> "Intervals":
        """`held_out` has a row of predictions for each repeat of the testing."""
        sizes, misses = np.abs(held_out).ravel(), np.abs(held_out - labels).ravel()
        typical = misses.mean()
        if not typical:
            return cls(0.0, 0.0, 1.0)
        largest = sizes.max() or 1.0

        def shape(point: np.ndarray) -> "Intervals":
            base, growth = typical * np.exp(point[:2])
            return cls(base, growth / largest ** point[2], point[2])

        def surprise(point: np.ndarray) -> float:  # of the misses, under a Laplace distribution
            widths = shape(point).half_width(sizes)
            return float(np.mean(np.log(widths) + misses / widths))

        fitted = shape(minimize(surprise, [-1.0, 1.0, 0.7], bounds=[(-3, 3), (-8, 8), (0.25, 2)]).x)
        level = min(np.ceil((len(labels) + 1) * CONFIDENCE) / len(labels), 1.0)
        stretch = np.quantile(misses / fitted.half_width(sizes), level, method="higher")
        return cls(stretch * fitted.base, stretch * fitted.growth, fitted.power)

    def half_width(self, predictions: np.ndarray) -> np.ndarray:
        return self.base + self.growth * np.abs(predictions) ** self.power
