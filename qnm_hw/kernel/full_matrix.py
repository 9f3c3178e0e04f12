"""Denoising a matrix in which every pair was measured."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.fitted import (
    ROUNDING,
    Fitted,
    background,
    dense_block,
    factor_block,
    noise_floor,
    unit_length,
)
from qnm_hw.mitigation.estimates import Estimate

# Noise leaves eigenvalues that add up to about zero. A larger sum, in floors, is signal.
HIDDEN_SIGNAL = 3.0


def symmetric(size: int, first: np.ndarray, second: np.ndarray, entries: np.ndarray) -> np.ndarray:
    matrix = np.full((size, size), np.nan)
    matrix[first, second] = matrix[second, first] = entries
    return matrix


@dataclass(frozen=True, eq=False)
class FullMatrix:
    value: np.ndarray
    noise: np.ndarray
    orientation: np.ndarray  # 1 where the row's state went in first, -1 where the column's did
    outcomes: int | None  # of the inversion test; None for tests whose diagonal is the purity

    @classmethod
    def of(
        cls, size: int, first: np.ndarray, second: np.ndarray, entries: Estimate, outcomes: int | None
    ) -> "FullMatrix":
        orientation = np.zeros((size, size), dtype=np.int8)
        orientation[first, second] = 1
        value, noise = (symmetric(size, first, second, array) for array in (entries.value, entries.noise))
        return cls(value, noise, orientation - orientation.T, outcomes)

    def plain(self) -> Fitted:
        return Fitted(dense_block(self.value))

    def candidates(self, train: np.ndarray) -> list[Fitted]:
        """Give the denoised fit, then the one that loses only its negative eigenvalues."""
        denoised = self.denoised(train)
        if denoised.rank is None:
            return [denoised]
        columns = self.value[:, train]
        spectrum, vectors, floor = _decomposed(columns[train], self.noise[np.ix_(train, train)])
        kept = vectors[:, spectrum > 0]
        return [denoised, self._repaired(columns, self.value.diagonal(), train, kept, spectrum, floor)]

    def denoised(self, train: np.ndarray) -> Fitted:
        """A positive semidefinite fit of the training rows, onto which all other rows are projected."""
        columns, diagonal = self.value[:, train], self.value.diagonal()
        if self.outcomes:
            offset = background(diagonal[train], self.outcomes)
            columns, diagonal = columns - offset, diagonal - offset
        noise = self.noise[np.ix_(train, train)]
        spectrum, vectors, floor = _decomposed(columns[train], noise)
        if not _has_low_rank(spectrum, floor):
            return self._repaired(columns, diagonal, train, vectors[:, spectrum > 0], spectrum, floor)
        features = _projected(columns, spectrum, vectors, floor)
        if noise.any():
            columns = columns - self._order_effect(columns, features, train)
            spectrum, vectors, floor = _decomposed(columns[train], noise)
            features = _projected(columns, spectrum, vectors, floor)
        if self.outcomes:
            features = unit_length(features, diagonal[train].mean())
        return Fitted(factor_block(features), features.shape[1], spectrum, floor, "low rank")

    def _order_effect(self, columns: np.ndarray, features: np.ndarray, train: np.ndarray) -> np.ndarray:
        """The part of each entry that depends on which state went in first.

        It is antisymmetric and smooth, but the random order of pairs makes it look like noise.
        """
        known, signs = features[train], self.orientation[:, train]
        residual = (columns[train] - known @ known.T) * signs[train]
        inverse = np.linalg.pinv(known)
        return signs * (features @ (inverse @ residual @ inverse.T) @ known.T)

    def _repaired(
        self,
        columns: np.ndarray,
        diagonal: np.ndarray,
        train: np.ndarray,
        vectors: np.ndarray,
        spectrum: np.ndarray,
        floor: float,
    ) -> Fitted:
        """A kernel of high rank keeps every direction, and loses only its negative eigenvalues."""
        matrix = np.full_like(self.value, np.nan)
        matrix[:, train] = columns @ vectors @ vectors.T
        if self.outcomes:
            lengths = diagonal.copy()
            lengths[train] = matrix[train, train]
            lengths = np.sqrt(lengths.clip(ROUNDING))
            matrix /= np.outer(lengths, lengths)
        return Fitted(dense_block(matrix), None, spectrum, floor, "positive")


def _decomposed(matrix: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    spectrum, vectors = np.linalg.eigh(matrix)
    # Noise that the error bars miss shows on the negative side, past the few eigenvalues that bias explains.
    mirrored = -1.3 * spectrum[min(3, len(spectrum) - 1)]
    return spectrum[::-1], vectors[:, ::-1], max(noise_floor(noise, spectrum), float(mirrored))


def _has_low_rank(spectrum: np.ndarray, floor: float) -> bool:
    signal = spectrum > floor
    return bool(0 < signal.sum() <= len(spectrum) / 2 and spectrum[~signal].sum() < HIDDEN_SIGNAL * floor)


def _projected(columns: np.ndarray, spectrum: np.ndarray, vectors: np.ndarray, floor: float) -> np.ndarray:
    signal = spectrum > floor
    return columns @ (vectors[:, signal] / np.sqrt(spectrum[signal]))
