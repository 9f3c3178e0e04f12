"""Take out a small bias that no single row can show, by fitting it across a sample of rows."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

DEGREE = 2  # a bias is mostly largest for values between the extremes
LEAST_ROWS = 4 * (DEGREE + 1)
# The fit's error is then a twentieth of a row's, and a sample takes 130 MB at most.
_SAMPLE_ROWS, _SAMPLE_CELLS = 4096, 2**24


def sample_size(cells: int) -> int:
    """How many rows of this many numbers to sample. Rows are shuffled, so the first are a fair draw."""
    return max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // cells), 1)


@dataclass(frozen=True, eq=False)
class Shifts:
    """For each sampled row, the shares of its outcomes and a noisy measurement of their bias."""

    shares: np.ndarray  # shaped (rows, cells)
    shifts: np.ndarray  # shaped (rows, cells)
    shots: np.ndarray

    def at(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Fit an observable's bias as a polynomial in its value.

        Args:
            values: Where to evaluate the fit.
            weights: The observable's weight for each cell.

        Returns:
            The bias at each value, and its standard error.
        """
        sampled, root = self.shares @ weights, np.sqrt(self.shots / self.shots.mean())
        design = polynomial.polyvander(sampled, DEGREE) * root[:, None]
        shifts = self.shifts @ weights * root
        coefficients, _, rank, _ = np.linalg.lstsq(design, shifts, rcond=1e-6)
        fitted = design @ coefficients
        noise = np.square(shifts - fitted).sum() / (len(shifts) - rank) * rank  # in `fitted @ fitted`
        # A fit that noise explains is dropped, and a weak one shrunk, as by James and Stein.
        trust = max(1 - 2 * noise / (fitted @ fitted), 0.0) if fitted.any() else 0.0
        bias = trust * polynomial.polyval(values.clip(sampled.min(), sampled.max()), coefficients)
        return bias, float(np.sqrt(trust * noise / len(shifts)))
