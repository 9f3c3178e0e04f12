"""Correct what folding misses, from the anchors: rows with known results that ran among the entries.

Folding repeats gates, so it scales neither a wrong preparation nor the decay before the readout.
Both pull all overlaps toward that of mixed states, which a straight line undoes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qnm_hw.mitigation.shifts import Shifts

# Before any anchor is measured, the line is expected to move a value by about this share of its range:
# twice a preparation error of 1%. Anchors with few shots then change little.
USUAL_SHIFT = 0.02


class Line(NamedTuple):
    """Maps an extrapolated value v to `offset + slope * v`."""

    offset: float
    slope: float
    error: float  # the standard error that it adds


@dataclass(frozen=True, eq=False)
class MeasuredAnchors:
    known: np.ndarray  # the probabilities without noise, shaped (anchors, cells)
    shares: np.ndarray  # readout-corrected, shaped (scales, anchors, cells)
    shots: np.ndarray  # independent shots that would be as precise, shaped (scales, anchors)

    def _noise(self, weights: np.ndarray, scale_weights: np.ndarray) -> np.ndarray:
        """The standard error of each anchor's extrapolated value."""
        variance = (self.shares @ weights**2 - (self.shares @ weights) ** 2).clip(0)
        return np.sqrt(scale_weights**2 @ ((variance + np.ptp(weights) ** 2 / self.shots) / self.shots))

    def line(self, weights: np.ndarray, scale_weights: np.ndarray, decay: Shifts | None) -> Line:
        """Fit the line that takes one observable's extrapolated anchors to their known values."""
        known = self.known @ weights
        middle, span = known.mean(), np.ptp(weights)
        if not span:
            return Line(0.0, 1.0, 0.0)
        by_scale = self.shares @ weights
        if decay:
            by_scale -= decay.at(by_scale, weights)[0]
        extrapolated, noise = scale_weights @ by_scale, self._noise(weights, scale_weights)
        # The known values are the abscissae, since noise in them would flatten the line.
        design = np.column_stack([np.ones(len(known)), (known - middle) / span * 2])
        miss = extrapolated - known
        plain_fit = design @ np.linalg.lstsq(design, miss)[0]
        scatter = np.square(miss - plain_fit).sum() / (len(known) - 2)
        # Errors that no line describes count as noise, so that an odd anchor cannot tilt it.
        variance = max(np.mean(noise**2), scatter, 1e-18)
        covariance = np.linalg.inv(design.T @ design / variance + np.eye(2) / (USUAL_SHIFT * span) ** 2)
        shift, tilt = covariance @ design.T @ miss / variance
        slope = 1 / max(1 + 2 * tilt / span, 0.5)  # a circuit that lost more is past mending
        line_variance = np.mean(np.einsum("ai,ij,aj->a", design, covariance, design))
        # Shot noise alone passes twice its variance once in 20 runs. The entries have the other errors too,
        # but they lie between the anchors, where the rough model gives them half the size.
        unexplained = max(scatter - 2 * np.mean(noise**2), 0.0) / 4
        return Line(middle - (middle + shift) * slope, slope, np.sqrt(line_variance + unexplained))
