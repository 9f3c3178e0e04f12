"""Readout correction from the calibration circuits of one job."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.work import CALIBRATION_VALUES, Counts, Measured, Setup, Template, tile_bits

LEAST_CONTRAST = 0.1  # below it the correction would multiply noise tenfold, for each qubit
_BITS_AT_ONCE = 6  # Mitiq builds a dense matrix, here of 64 by 64
# How a qubit's confusion matrix changes with P(1|0) and with P(0|1).
_SLOPES = np.array([[[-1.0, 0.0], [1.0, 0.0]], [[0.0, 1.0], [0.0, -1.0]]])


@dataclass(frozen=True, eq=False)
class Readout:
    """The misreadings that a calibration counted."""

    flips: np.ndarray  # (tiles, bits, 2): how often a prepared 0, and a prepared 1, was misread
    shots: np.ndarray  # (2,): for each prepared state

    @classmethod
    def of(cls, setup: Setup, piece: Measured) -> "Readout":
        """Count the misreadings in a piece's calibration, over all its rounds."""
        first, *later = cls.of_each_round(setup, piece)
        return sum(later, first)

    @classmethod
    def of_each_round(cls, setup: Setup, piece: Measured) -> list["Readout"]:
        assert setup.calibration
        values, counts = piece[setup.calibration]
        prepared = [np.flatnonzero(values[:, 0] == value) for value in CALIBRATION_VALUES[:, 0]]
        shots = np.array([counts.histograms[rows, 0].sum() / counts.rounds for rows in prepared])
        in_zero, in_one = (_ones_read(setup.calibration, counts, rows) for rows in prepared)
        return [cls(flips, shots) for flips in np.stack([in_zero, shots[1] - in_one], axis=-1)]

    def __add__(self, other: "Readout") -> "Readout":
        return Readout(self.flips + other.flips, self.shots + other.shots)

    def of_tiles(self, tiles: np.ndarray) -> "Readout":
        return Readout(self.flips[tiles], self.shots)

    @property
    def errors(self) -> np.ndarray:
        return self.flips / self.shots

    @property
    def variances(self) -> np.ndarray:
        smoothed = (self.flips + 0.5) / (self.shots + 1)  # no flips in n shots is not zero error
        return smoothed * (1 - smoothed) / self.shots

    @property
    def contrast(self) -> np.ndarray:
        return 1 - self.errors.sum(axis=-1)

    @property
    def matrices(self) -> np.ndarray:
        """Each qubit's confusion matrix, (tiles, bits, 2, 2). Columns are prepared states."""
        return np.eye(2) + np.tensordot(self.errors, _SLOPES, 1)

    def corrected(self, observables: np.ndarray) -> np.ndarray:
        """Give weights (tiles, outcomes, observables) whose mean over raw counts is the corrected value."""
        from mitiq.rem import generate_tensored_inverse_confusion_matrix

        tiles = []
        for matrices in self.matrices:
            weights = observables
            for low in range(0, len(matrices), _BITS_AT_ONCE):
                group = list(matrices[low : low + _BITS_AT_ONCE])[::-1]  # Mitiq's qubit 0 is the high bit
                inverse = generate_tensored_inverse_confusion_matrix(len(group), group)
                weights = _on_bits(inverse.T, weights, low)
            tiles.append(weights)
        return np.stack(tiles)

    def shared_variance(self, corrected: np.ndarray, histograms: np.ndarray) -> np.ndarray:
        """Give what the calibration's own shot noise adds to the variance of each row's weighted sum."""
        changes = _SLOPES @ np.linalg.pinv(self.matrices)[:, :, None]
        variance = np.zeros((len(histograms), corrected.shape[2]))
        for tile, (weights, variances) in enumerate(zip(corrected, self.variances, strict=True)):
            gradients = [
                _on_bits(changes[tile, bit, state].T, weights, bit) * np.sqrt(variances[bit, state])
                for bit, state in np.ndindex(variances.shape)
            ]
            variance += np.square(histograms[:, tile] @ np.stack(gradients)).sum(axis=0)
        return variance


def _ones_read(template: Template, counts: Counts, rows: np.ndarray) -> np.ndarray:
    """Count how often each bit read 1 in these rows, shaped (rounds, tiles, bits)."""
    if template.wide:
        assert counts.bit_strings is not None
        by_row = [tile_bits(counts.bit_strings[row], template).sum(axis=0, dtype=float) for row in rows]
        return np.sum(by_row, axis=0)[: counts.rounds]
    by_round = counts.histograms[None] if counts.by_round is None else counts.by_round
    bits = np.arange(template.cells)[:, None] >> np.arange(template.bits) & 1
    return by_round[:, rows].sum(axis=1, dtype=float) @ bits


def _on_bits(matrix: np.ndarray, weights: np.ndarray, low: int) -> np.ndarray:
    """Apply the matrix to the outcome's bits from `low` upwards."""
    return (matrix @ weights.reshape(-1, len(matrix), weights.shape[1] << low)).reshape(weights.shape)
