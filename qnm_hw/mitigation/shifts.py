"""Take out a small bias that no single row can show, by fitting it across a sample of rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import polynomial

DEGREE = 2  # a bias is mostly largest for values between the extremes
LEAST_ROWS = 4 * (DEGREE + 1)
# The fit's error is then a twentieth of a row's, and a sample takes 130 MB at most.
SAMPLE_ROWS, _SAMPLE_CELLS = 4096, 2**24


def sample_size(cells: int) -> int:
    """Give how many rows of this many numbers to sample. Rows are shuffled, so the first will do."""
    return max(min(SAMPLE_ROWS, _SAMPLE_CELLS // cells), 1)


@dataclass(frozen=True, eq=False)
class Bias:
    """Each observable's bias, as a polynomial in its value. Arguments are shaped (rows, observables)."""

    coefficients: np.ndarray  # shaped (DEGREE + 1, observables)
    bounds: np.ndarray  # the lowest and highest values that were fitted; beyond them the bias is constant
    error: np.ndarray  # the standard error that subtracting it adds to a row

    @classmethod
    def fitted(cls, values: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> "Bias":
        """Fit noisy measurements of the bias by weighted least squares, with James–Stein shrinkage."""
        coefficients, errors = np.zeros((DEGREE + 1, values.shape[1])), np.zeros(values.shape[1])
        roots = np.sqrt(weights / weights.mean())
        for column in range(values.shape[1] if len(values) >= LEAST_ROWS else 0):
            design = polynomial.polyvander(values[:, column], DEGREE) * roots[:, None]
            target = shifts[:, column] * roots
            solution, _, rank, _ = np.linalg.lstsq(design, target, rcond=1e-6)
            fitted = design @ solution
            noise = np.square(target - fitted).sum() / (len(target) - rank) * rank  # in `fitted @ fitted`
            kept = max(1 - 2 * noise / (fitted @ fitted), 0.0) if fitted.any() else 0.0
            coefficients[:, column], errors[column] = kept * solution, np.sqrt(kept * noise / len(target))
        return cls(coefficients, np.array([values.min(axis=0), values.max(axis=0)]), errors)

    @classmethod
    def with_excess_scatter(cls, values: np.ndarray, shifts: np.ndarray, variances: np.ndarray) -> "Bias":
        """Fit a bias that also differs from row to row, as the scatter beyond these `variances` shows."""
        bias = cls.fitted(values, shifts, np.ones(len(values)))
        excess = np.mean(np.square(shifts - bias.at(values)) - variances, axis=0)
        # Less its own standard error, or chance would widen the bars of every small run.
        excess = (excess - np.sqrt(2 * np.square(variances).sum(axis=0)) / len(values)).clip(0)
        return replace(bias, error=np.sqrt(bias.error**2 + excess))

    def at(self, values: np.ndarray) -> np.ndarray:
        return polynomial.polyval(values.clip(*self.bounds), self.coefficients, tensor=False)


@dataclass(frozen=True, eq=False)
class Shifts:
    """For each sampled row, the shares of its outcomes and a noisy measurement of their bias."""

    shares: np.ndarray  # shaped (rows, cells)
    shifts: np.ndarray  # shaped (rows, cells)
    shots: np.ndarray

    def bias(self, observables: np.ndarray) -> Bias:
        return Bias.fitted(self.shares @ observables, self.shifts @ observables, self.shots)
