"""The eigenvalues of a measured matrix, and which of them noise alone explains."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.kernel.fitted import noise_floor

# Noise that the error bars miss shows on the negative side, past the few eigenvalues that bias explains.
BIAS_DIRECTIONS = 3
MIRROR_MARGIN = 1.3
# Noise leaves eigenvalues that add up to about zero. A larger sum, in floors, is signal.
HIDDEN_SIGNAL = 3.0


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A symmetric matrix, decomposed."""

    values: np.ndarray  # the largest first
    vectors: np.ndarray
    shot_floor: float  # the largest eigenvalue that its error bars explain

    @classmethod
    def of(cls, matrix: np.ndarray, noise: np.ndarray) -> Spectrum:
        """Decompose a matrix whose entries have these standard errors."""
        values, vectors = np.linalg.eigh(matrix)
        return cls(values[::-1], vectors[:, ::-1], noise_floor(noise, values))

    def lowered(self, by: float) -> Spectrum:
        """Give the spectrum of the matrix with this much taken off its diagonal."""
        return replace(self, values=self.values - by)

    @property
    def floor(self) -> float:
        """The eigenvalue up to which a direction is taken for noise."""
        negative = self.values[-min(BIAS_DIRECTIONS + 1, len(self.values))]
        return max(self.shot_floor, float(-MIRROR_MARGIN * negative))

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.values > self.floor))

    @property
    def has_low_rank(self) -> bool:
        """Whether a few directions hold all of the signal."""
        rest = self.values[self.rank :].sum()
        return bool(0 < self.rank <= len(self.values) / 2 and rest < HIDDEN_SIGNAL * self.floor)

    def features(self, columns: np.ndarray, rank: int) -> np.ndarray:
        """Project states onto the leading directions, from their overlaps with the matrix's own states."""
        return columns @ (self.vectors[:, :rank] / np.sqrt(self.values[:rank]))
