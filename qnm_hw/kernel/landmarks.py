"""Completing the overlap matrix from each sample's overlaps with a few landmarks (Nyström's method)."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.completion import CompletionCheck
from qnm_hw.kernel.fitted import Fitted, background, factor_block, noise_floor, unit_length
from qnm_hw.kernel.smoothing import smoothed
from qnm_hw.mitigation.estimates import Estimate


def landmark_block(
    samples: int, landmarks: int, first: np.ndarray, second: np.ndarray, entries: np.ndarray
) -> np.ndarray:
    """Arrange the entries whose second state is a landmark, with a row for each sample and landmark."""
    block = np.full((samples + landmarks, landmarks), np.nan)
    wanted = second >= samples
    block[first[wanted], second[wanted] - samples] = entries[wanted]
    return block


@dataclass(frozen=True, eq=False)
class LandmarkMatrix:
    """Every sample and landmark against every landmark, and a few pairs of samples as a check."""

    samples: int
    landmarks: int
    first: np.ndarray
    second: np.ndarray
    entries: Estimate
    terms: list[Estimate]  # the noise scales that the entries are a weighted sum of
    weights: np.ndarray
    outcomes: int | None  # of the inversion test; None for tests whose diagonal is the purity

    def _blocks(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Samples against landmarks, and landmarks against each other."""
        grid = landmark_block(self.samples, self.landmarks, self.first, self.second, array)
        return grid[: self.samples], grid[self.samples :]

    def _whitening(self, offset: float = 0.0) -> tuple[np.ndarray, np.ndarray, float]:
        """The inverse square root of the landmarks' own matrix, in the directions above its noise."""
        core = self._blocks(self.entries.value)[1] - offset
        spectrum, vectors = np.linalg.eigh((core + core.T) / 2)
        floor = noise_floor(self._blocks(self.entries.noise)[1], spectrum)
        floor = max(floor, float(np.linalg.norm(core - core.T, 2)) / 2)
        signal = spectrum > min(floor, abs(spectrum[-1]) / 2)  # with very few shots, the strongest stays
        return vectors[:, signal] / np.sqrt(spectrum[signal]), spectrum[::-1], floor

    def plain(self) -> Fitted:
        return Fitted(factor_block(self._blocks(self.entries.value)[0] @ self._whitening()[0]))

    def candidates(self, train: np.ndarray) -> list[Fitted]:
        return [self.denoised(train), self.plain()]

    def denoised(self, train: np.ndarray) -> Fitted:
        diagonal = self._blocks(self.entries.value)[1].diagonal()
        offset = background(diagonal, self.outcomes) if self.outcomes else 0.0
        whitening, spectrum, floor = self._whitening(offset)
        features = (self._smoothed(train) - offset) @ whitening
        if self.outcomes:
            features = unit_length(features, diagonal.mean() - offset)
        return Fitted(factor_block(features), features.shape[1], spectrum, floor, "smoothed")

    def _smoothed(self, train: np.ndarray) -> np.ndarray:
        """All noise scales are fitted together.

        A folded circuit tells nearly as much about the sample as a plain one, so extrapolation then
        adds information instead of variance.
        """
        points = np.hstack([self._blocks(term.value)[0] for term in self.terms])
        noise = np.hstack([self._blocks(term.noise)[0] for term in self.terms])
        stacked = smoothed(points, noise, train, self.landmarks)
        return self.weights @ stacked.reshape(self.samples, len(self.terms), self.landmarks)

    def check(self) -> CompletionCheck | None:
        """Compare the completion with the pairs that were measured directly."""
        direct = self.second < self.samples
        if not direct.any():
            return None
        i, j = self.first[direct], self.second[direct]
        whitening = self._whitening()[0]
        columns = self._blocks(self.entries.value)[0]
        noise, core_noise = self._blocks(self.entries.noise)
        left, right = (columns[rows] @ whitening @ whitening.T for rows in (i, j))
        variance = (
            np.square(self.entries.noise[direct])
            + np.square(left * noise[j]).sum(axis=1)
            + np.square(right * noise[i]).sum(axis=1)
            + (np.square(left) @ np.square(core_noise) * np.square(right)).sum(axis=1)
        )
        difference = (left * columns[j]).sum(axis=1) - self.entries.value[direct]
        return CompletionCheck(
            len(i), float(np.sqrt(np.mean(difference**2))), float(np.sqrt(variance.mean()))
        )
