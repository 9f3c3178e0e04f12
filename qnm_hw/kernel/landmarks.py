"""Completing the overlap matrix from each sample's overlaps with a few landmarks (Nyström's method)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.kernel.completion import LOSS_SIGMAS, WEAK_DIRECTION, CompletionCheck
from qnm_hw.kernel.fitted import ROUNDING, Block, Fitted, background, factor_block, noise_floor, unit_length
from qnm_hw.kernel.smoothing import smoothed
from qnm_hw.mitigation.estimates import Estimate

# A direction is present in the samples if their mean square along it is this many times their noise's.
SIGNAL_TO_NOISE = 4.0
ROOT_SIGMAS = 2.0  # the landmarks' own noise moves the whole completed diagonal by about one standard error


def landmark_block(
    samples: int, landmarks: int, first: np.ndarray, second: np.ndarray, entries: np.ndarray
) -> np.ndarray:
    """Arrange the entries whose second state is a landmark, with a row for each sample and landmark."""
    block = np.full((samples + landmarks, landmarks), np.nan)
    wanted = second >= samples
    block[first[wanted], second[wanted] - samples] = entries[wanted]
    return block


@dataclass(frozen=True, eq=False)
class Blocks:
    """Overlaps with the landmarks and their standard errors: the samples', and the landmarks' own."""

    columns: np.ndarray
    noise: np.ndarray
    core: np.ndarray
    core_noise: np.ndarray

    @classmethod
    def of(
        cls, samples: int, landmarks: int, first: np.ndarray, second: np.ndarray, entries: Estimate
    ) -> Blocks:
        value = landmark_block(samples, landmarks, first, second, entries.value)
        noise = landmark_block(samples, landmarks, first, second, entries.noise)
        return cls(value[:samples], noise[:samples], value[samples:], noise[samples:])


@dataclass(frozen=True, eq=False)
class _Basis:
    """The eigenvectors of the landmarks' own matrix, the strongest first."""

    spectrum: np.ndarray
    vectors: np.ndarray
    floor: float
    signal: np.ndarray  # which of them are more than noise

    @property
    def whitening(self) -> np.ndarray:
        """From overlaps with the landmarks to features, in the directions that hold signal."""
        return self.vectors[:, self.signal] / np.sqrt(self.spectrum[self.signal])

    @property
    def lossless(self) -> np.ndarray:
        """The same with every direction. The floor keeps noise from being blown up in the weak ones."""
        return self.vectors / np.sqrt(np.where(self.signal, self.spectrum, self.floor))


@dataclass(frozen=True, eq=False)
class LandmarkMatrix:
    """The overlaps of every sample with every landmark."""

    blocks: Blocks
    terms: list[Blocks]  # the separately measured noise scales that `blocks` is a weighted sum of
    weights: np.ndarray
    outcomes: float | None  # None where the diagonal is not to be restored to 1
    known: int  # the samples after these are new states, which no fit depends on

    def plain(self) -> Fitted:
        """Complete the overlaps as they were measured."""
        return Fitted(factor_block(self.blocks.columns @ self._basis(slice(self.known)).whitening))

    def denoised(self, train: np.ndarray) -> Fitted:
        """Project the samples onto the training rows' curve or subspace, and complete the matrix."""
        return self._smoothed(train, self._basis(train, self._background), every_row=False)

    def candidates(self, train: np.ndarray) -> list[Fitted]:
        """Give a fit that smooths every sample, and one that keeps all that was measured.

        A model that was trained on smoothed rows is arbitrary off their curve, so outliers are smoothed too.
        """
        basis = self._basis(train, self._background)
        features = (self.blocks.columns - self._background) @ basis.lossless
        if self.outcomes:
            features /= np.sqrt(self._self_overlap)
        lossless = Fitted(factor_block(features), None, basis.spectrum, basis.floor, "positive")
        measured = replace(self, blocks=self.terms[0]).plain()
        fits = self._smoothed(train, basis, every_row=True), lossless
        return [replace(fit, measured=measured) for fit in fits]

    def check(self, i: np.ndarray, j: np.ndarray, measured: Estimate) -> CompletionCheck:
        """Compare the completion with directly measured pairs (i, j), and with a diagonal that is known."""
        blocks = self.blocks
        whitening = self._basis(slice(self.known)).whitening
        inverse = whitening @ whitening.T
        worst_loss = 0.0
        if self.outcomes:
            rows = np.arange(self.known)
            completed, variance = self._entries(inverse, rows, rows)
            # Both factors share their noise here. That doubles the variance, and adds to the mean.
            completed -= np.square(blocks.noise[rows]) @ inverse.diagonal()
            own = blocks.core.diagonal().mean()
            # A device damps some states more than others, as the landmarks show.
            spread = max(blocks.core.diagonal().var(), np.square(blocks.core_noise.diagonal()).mean())
            stderr = np.sqrt(2 * variance + spread)
            worst_loss = max(float((own - completed - LOSS_SIGMAS * stderr).max() / own), 0.0)
        if not len(i):
            return CompletionCheck(0, 0.0, 0.0, worst_loss)
        completed, variance = self._entries(inverse, i, j)
        difference = np.sqrt(np.mean(np.square(completed - measured.value)))
        # A device's result depends on which state goes in first, which no number of landmarks changes.
        order_effect = np.mean(np.square(blocks.core - blocks.core.T) / 2 - np.square(blocks.core_noise))
        expected = np.sqrt(np.mean(variance + np.square(measured.noise)) + max(order_effect, 0))
        return CompletionCheck(len(i), float(difference), float(expected), worst_loss)

    def _entries(self, inverse: np.ndarray, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Complete the pairs (i, j), and give their variances."""
        blocks = self.blocks
        left, right = blocks.columns[i] @ inverse, blocks.columns[j] @ inverse
        variance = (
            np.square(left * blocks.noise[j])
            + np.square(right * blocks.noise[i])
            + np.square(left) @ np.square(blocks.core_noise) * np.square(right)
        )
        return (left * blocks.columns[j]).sum(axis=1), variance.sum(axis=1)

    @property
    def _background(self) -> float:
        return background(self.blocks.core.diagonal(), self.outcomes) if self.outcomes else 0.0

    @property
    def _self_overlap(self) -> float:
        return max(self.blocks.core.diagonal().mean() - self._background, ROUNDING)

    def _basis(self, rows: np.ndarray | slice, offset: float = 0.0) -> _Basis:
        blocks = self.blocks
        core = blocks.core - offset
        spectrum, vectors = np.linalg.eigh((core + core.T) / 2)
        spectrum, vectors = spectrum[::-1], vectors[:, ::-1]
        asymmetry = float(np.linalg.norm(core - core.T, 2)) / 2
        floor = max(noise_floor(blocks.core_noise, spectrum), asymmetry, ROUNDING)
        power = np.square((blocks.columns[rows] - offset) @ vectors).mean(axis=0)
        noise = np.square(blocks.noise[rows]).mean(axis=0) @ np.square(vectors)
        signal = spectrum > np.where(power > SIGNAL_TO_NOISE * noise, WEAK_DIRECTION * floor, floor)
        signal[0] = spectrum[0] > 0  # with very few shots, the strongest stays
        return _Basis(spectrum, vectors, floor, signal)

    def _smoothed(self, train: np.ndarray, basis: _Basis, every_row: bool) -> Fitted:
        """Smooth all noise scales together, and complete the matrix.

        A folded circuit tells nearly as much about the sample as a plain one, so extrapolation then
        adds information instead of variance.
        """
        points = np.hstack([term.columns for term in self.terms])
        noise = np.hstack([term.noise for term in self.terms])
        stacked = smoothed(points, noise, train, len(self.blocks.core), every_row)
        columns = self.weights @ stacked.reshape(len(points), len(self.terms), -1)
        features = (columns - self._background) @ basis.whitening
        block = factor_block(unit_length(features, self._self_overlap) if self.outcomes else features)
        if self.outcomes and basis.signal.all():  # the overlaps may have more directions than the landmarks
            block = self._from_roots(columns, features, train, block, every_row)
        return Fitted(block, features.shape[1], basis.spectrum, basis.floor, "smoothed")

    def _from_roots(
        self, columns: np.ndarray, features: np.ndarray, train: np.ndarray, plain: Block, every_row: bool
    ) -> Block:
        """Complete the square roots of the overlaps.

        An overlap of pure states is a squared amplitude. If the amplitudes are positive, as in the built-in
        channels, their matrix has the lower rank, and fewer landmarks complete it exactly. The `plain`
        completion, from `features`, stays wherever it restores the known diagonal clearly better.
        """

        def root(overlaps: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            value = np.sqrt((overlaps - self._background).clip(0) / self._self_overlap)
            return value, np.sqrt(value**2 + noise / self._self_overlap) - value

        blocks = Blocks(*root(columns, self.blocks.noise), *root(self.blocks.core, self.blocks.core_noise))
        roots = blocks.columns @ replace(self, blocks=blocks)._basis(train).whitening
        misfits = 2 * (np.square(roots).sum(axis=1) - 1)  # squaring doubles a small one
        plain_misfits = np.square(features[train]).sum(axis=1) / self._self_overlap - 1
        allowed = _rms(plain_misfits) + ROOT_SIGMAS * _rms(self.blocks.core_noise)
        if _rms(misfits[train]) > allowed:
            return plain
        amplitudes = factor_block(unit_length(roots, 1.0))
        # A model amplifies the small step between two completions, so all of its rows get the same one.
        fits = every_row | (np.abs(misfits) < ROOT_SIGMAS * allowed)
        fits[: self.known] = True

        def block(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
            both_fit = np.outer(fits[rows], fits[others])
            squares = amplitudes(rows, others) ** 2
            return squares if both_fit.all() else np.where(both_fit, squares, plain(rows, others))

        return block


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))
