"""Correct what folding misses, from the anchors: rows with known results that ran among the entries.

Folding repeats gates, so it scales neither a wrong preparation nor the decay before the readout.
Both pull all overlaps toward that of mixed states, which a straight line undoes.
"""

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.mitigation.chain import ChainState, MitigationStep, RunCounts
from qnm_hw.mitigation.sums import Estimate

# The line's prior standard deviations: of its shift at the asymptote, as a share of the observable's range,
# and of its slope, which a preparation error of 1% changes by 2 to 4%. Anchors with few shots change little.
USUAL_SHIFT, USUAL_SLOPE = 0.005, 0.03
MAD_TO_SIGMA = 1.4826  # from the median absolute deviation of normal numbers to their standard deviation


@dataclass(frozen=True, eq=False)
class MeasuredAnchors:
    """How far one observable's extrapolated values are off, as a straight line in the true value."""

    middle: float  # the observable's asymptote, toward which noise pulls
    line: np.ndarray  # the miss at `middle`, and its slope
    covariance: np.ndarray
    unshared: float  # the standard error that no line describes

    @classmethod
    def of(cls, known: np.ndarray, found: Estimate, span: float, middle: float) -> "MeasuredAnchors":
        """Fit the line by Bayesian linear regression."""
        miss, noise = found.value - known, np.mean(found.noise**2)
        # The known values are the abscissae, since noise in them would flatten the line.
        design = np.column_stack([np.ones(len(known)), known - middle])
        residuals = miss - design @ np.linalg.lstsq(design, miss)[0]
        scatter = np.square(residuals).sum() / (len(known) - 2)
        # Errors that depend on the state are alike for like anchors, so they do not average out.
        variance = max(noise + len(known) * max(scatter - 2 * noise, 0.0), 1e-18)
        prior = np.square([USUAL_SHIFT * (span or 1.0), USUAL_SLOPE])
        covariance = np.linalg.inv(design.T @ design / variance + np.diag(1 / prior))
        line = covariance @ design.T @ miss / variance
        # The median, since one anchor can be far worse than any entry.
        unshared = np.sqrt(max((MAD_TO_SIGMA * np.median(np.abs(residuals))) ** 2 - noise, 0.0))
        return cls(middle, line, covariance, unshared)

    @property
    def stretch(self) -> float:
        return 1 / max(1 + self.line[1], 0.5)  # at most 2: a circuit that lost more cannot be corrected

    def corrected(self, values: np.ndarray) -> np.ndarray:
        return self.middle + (values - self.middle - self.line[0]) * self.stretch

    def error(self, values: np.ndarray) -> np.ndarray:
        """Give the standard error that the correction adds. It grows beyond the anchors' values."""
        (of_shift, of_both), (_, of_slope) = self.covariance
        distance = values - self.middle
        return np.sqrt(of_shift + 2 * of_both * distance + of_slope * distance**2 + self.unshared**2)


class AnchorCorrection(MitigationStep):
    name = "anchors"
    sentence = (
        "Beyond Mitiq, a linear map fitted to circuits with known results removed bias that folding misses"
    )

    def fit(self, state: ChainState, counts: RunCounts) -> list[MeasuredAnchors] | None:
        if counts.anchors is None or counts.setup.anchors is None:
            return None
        return [
            MeasuredAnchors.of(
                counts.setup.anchors.probabilities @ weights,
                state.estimate[counts.anchors, column],
                np.ptp(weights),
                counts.asymptote[column],
            )
            for column, weights in enumerate(counts.observables.T)
        ]

    def apply(self, state: ChainState, counts: RunCounts, fit: list[MeasuredAnchors]) -> ChainState:
        found = state.estimate
        columns = list(zip(fit, found.value.T, strict=True))
        value = np.column_stack([line.corrected(values) for line, values in columns])
        error = np.column_stack([line.error(values) for line, values in columns])
        stretched = replace(found, value=value, noise=found.noise * [line.stretch for line in fit])
        return replace(state, estimate=stretched.shifted(0.0, error))
