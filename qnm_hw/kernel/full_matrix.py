"""Denoising a matrix in which every pair was measured."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw.kernel.diagonal import HiddenNoise, hidden_noise
from qnm_hw.kernel.fitted import ROUNDING, Fitted, background, dense_block, factor_block, unit_length
from qnm_hw.kernel.spectrum import Spectrum
from qnm_hw.mitigation.estimates import Estimate


def symmetric(size: int, first: np.ndarray, second: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Fill a square matrix with one entry for each unordered pair, and NaN elsewhere."""
    matrix = np.full((size, size), np.nan)
    matrix[first, second] = matrix[second, first] = entries
    return matrix


@dataclass(frozen=True, eq=False)
class FullMatrix:
    """The overlaps of every pair of samples."""

    value: np.ndarray
    noise: np.ndarray
    orientation: np.ndarray  # 1 where the row's state went in first, -1 where the column's did
    outcomes: float | None  # None where the diagonal is not to be restored to 1

    @classmethod
    def of(
        cls, size: int, first: np.ndarray, second: np.ndarray, entries: Estimate, outcomes: float | None
    ) -> FullMatrix:
        orientation = np.zeros((size, size), dtype=np.int8)
        orientation[first, second] = 1
        value, noise = (symmetric(size, first, second, array) for array in (entries.value, entries.noise))
        return cls(value, noise, orientation - orientation.T, outcomes)

    def measured_block(self, rows: np.ndarray) -> np.ndarray:
        """Leave out of these rows any test samples, which were not measured against each other."""
        if self._has_gaps[rows].any() and np.isnan(self.value[np.ix_(rows, rows)]).any():
            return rows[~self._has_gaps[rows]]
        return rows

    @cached_property
    def _has_gaps(self) -> np.ndarray:
        return np.isnan(self.value).any(axis=1)

    def plain(self) -> Fitted:
        """Give the overlaps as they were measured."""
        return Fitted(dense_block(self.value))

    def denoised(self, train: np.ndarray) -> Fitted:
        """Give a positive semidefinite fit of the training rows, onto which all others are projected."""
        return _Training.of(self, train).denoised()

    def candidates(self, train: np.ndarray) -> list[Fitted]:
        """Give the denoised fit, one with more directions, and the overlaps as measured."""
        training = _Training.of(self, train)
        fits = [training.denoised()]
        if training.spectrum.has_low_rank:
            fits.append(training.with_more_directions())
        return [*fits, self.plain()]

    def hidden_noise(self, train: np.ndarray) -> HiddenNoise | None:
        """Find the noise that the diagonal of these rows hides."""
        return _Training.of(self, train).hidden


@dataclass(frozen=True, eq=False)
class _Training:
    """Every sample's overlaps with the training rows, less the background, and the fits to them."""

    matrix: FullMatrix
    train: np.ndarray
    columns: np.ndarray
    diagonal: np.ndarray
    spectrum: Spectrum
    hidden: HiddenNoise | None = None

    @classmethod
    def of(cls, matrix: FullMatrix, train: np.ndarray) -> _Training:
        """Take the background from the diagonal, unless the other entries speak against that."""
        train = matrix.measured_block(train)
        if not matrix.outcomes:
            return cls._less_background(matrix, train, 0.0)
        among = np.ix_(train, train)
        offset = background(matrix.value[train, train], matrix.outcomes)
        usual = cls._less_background(matrix, train, offset)
        if usual.spectrum.has_low_rank or not matrix.noise[among].any():
            return usual
        hidden = hidden_noise(matrix.value[among], usual.spectrum, offset, matrix.outcomes)
        return cls._less_background(matrix, train, hidden.background, hidden) if hidden else usual

    @classmethod
    def _less_background(
        cls, matrix: FullMatrix, train: np.ndarray, offset: float, hidden: HiddenNoise | None = None
    ) -> _Training:
        diagonal = matrix.value.diagonal() - offset - (hidden.excess if hidden else 0.0)
        diagonal[np.isnan(diagonal)] = diagonal[train].mean()  # a test sample's is seldom measured
        columns = matrix.value[:, train] - offset
        columns[train, np.arange(len(train))] = diagonal[train]
        spectrum = Spectrum.of(columns[train], matrix.noise[np.ix_(train, train)])
        return cls(matrix, train, columns, diagonal, spectrum, hidden)

    def denoised(self) -> Fitted:
        """Keep the directions above the noise floor, if they hold all of the signal."""
        if not self.spectrum.has_low_rank:
            return self._repaired()
        return self._truncated(self._unordered[1].rank, "low rank")

    def with_more_directions(self) -> Fitted:
        """Keep the strongest directions under the floor too, where a weak parameter may lie."""
        spectrum = self._unordered[1]
        usable = int(np.count_nonzero(spectrum.values > ROUNDING))
        # One more parameter, to first order, doubles the rank.
        return self._truncated(min(2 * spectrum.rank + 2, usable), "more directions")

    def _truncated(self, rank: int, name: str) -> Fitted:
        columns, spectrum = self._unordered
        features = spectrum.features(columns, rank)
        if self.matrix.outcomes:
            features = unit_length(features, self.diagonal[self.train].mean())
        return Fitted(factor_block(features), rank, spectrum.values, spectrum.floor, name)

    def _repaired(self) -> Fitted:
        """Clip the negative eigenvalues of a kernel of high rank, and restore its unit diagonal."""
        matrix = self._without_negative()
        if self.matrix.outcomes:
            train = self.train
            # Removing negative eigenvalues lengthens the training rows. The others are scaled alike.
            lengths = self.diagonal + (matrix[train, train] - self.diagonal[train]).mean()
            lengths[train] = matrix[train, train]
            lengths = np.sqrt(lengths.clip(ROUNDING))
            matrix /= np.outer(lengths, lengths)
        return Fitted(dense_block(matrix), None, self.spectrum.values, self.spectrum.floor, "full rank")

    def _without_negative(self) -> np.ndarray:
        vectors = self.spectrum.vectors[:, self.spectrum.values > 0]
        matrix = np.full_like(self.matrix.value, np.nan)
        matrix[:, self.train] = self.columns @ vectors @ vectors.T
        matrix[self.train] = matrix[:, self.train].T
        return matrix

    @cached_property
    def _unordered(self) -> tuple[np.ndarray, Spectrum]:
        """The columns and their spectrum, less the part that depends on which state went in first.

        That part is antisymmetric and smooth, but the random order of pairs makes it look like noise.
        """
        train, noise = self.train, self.matrix.noise[np.ix_(self.train, self.train)]
        if not noise.any():
            return self.columns, self.spectrum
        features = self.spectrum.features(self.columns, self.spectrum.rank)
        known, signs = features[train], self.matrix.orientation[:, train]
        residual = (self.columns[train] - known @ known.T) * signs[train]
        inverse = np.linalg.pinv(known)
        columns = self.columns - signs * (features @ (inverse @ residual @ inverse.T) @ known.T)
        return columns, Spectrum.of(columns[train], noise)
