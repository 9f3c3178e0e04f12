"""A run's overlap matrices, one for each mitigation. They see counts and the pairs' numbers only."""

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.kernel.fitted import Block, Fitted
from qnm_hw.kernel.full_matrix import FullMatrix, symmetric
from qnm_hw.kernel.landmarks import CompletionCheck, LandmarkMatrix
from qnm_hw.mitigation.estimates import Estimate, Estimates


@dataclass(frozen=True, eq=False)
class Gram:
    """Samples with several views, such as times, get the mean of the views' overlaps."""

    estimates: Estimates  # of every view's pairs, one view after the other
    pairs: list[tuple[np.ndarray, np.ndarray]]
    samples: int
    landmarks: int
    outcomes: int | None  # of the inversion test; None for tests whose diagonal is the purity

    @property
    def mitigations(self) -> list[str]:
        return list(self.estimates.by_mitigation)

    def of_view(self, estimate: Estimate, view: int) -> Estimate:
        size = len(self.pairs[0][0])
        return estimate[view * size : (view + 1) * size]

    def _matrix(self, mitigation: str, view: int) -> FullMatrix | LandmarkMatrix:
        entries = self.of_view(self.estimates[mitigation], view)
        if not self.landmarks:
            return FullMatrix.of(self.samples, *self.pairs[view], entries, self.outcomes)
        terms, weights = [entries], np.ones(1)
        if mitigation == "zne":
            terms = [self.of_view(term, view) for term in self.estimates.by_scale]
            weights = self.estimates.zne_weights
        return LandmarkMatrix(self.samples, self.landmarks, entries, terms, weights, self.outcomes)

    def overlaps(self, mitigation: str, denoised: bool) -> "Overlaps":
        return Overlaps([self._matrix(mitigation, view) for view in range(len(self.pairs))], denoised)

    def measured(self, mitigation: str) -> tuple[np.ndarray, np.ndarray]:
        """Overlaps between samples and their standard errors, NaN where no circuit measured them."""
        values = variances = np.zeros(())
        for view, (first, second) in enumerate(self.pairs):
            entries = self.of_view(self.estimates[mitigation], view)
            direct = second < self.samples
            pairs = (self.samples, first[direct], second[direct])
            values = values + symmetric(*pairs, entries.value[direct])
            variances = variances + symmetric(*pairs, entries.stderr[direct] ** 2)
        return values / len(self.pairs), np.sqrt(variances) / len(self.pairs)

    def completion_check(self) -> CompletionCheck | None:
        """For the worst view, on the readout-corrected overlaps where there are any."""
        if len(self.pairs[0][0]) == (self.samples + self.landmarks) * self.landmarks:
            return None
        matrices = self.overlaps(self.mitigations[:2][-1], denoised=False).matrices
        checks = [
            m.check(*pair)
            for m, pair in zip(matrices, self.pairs, strict=True)
            if isinstance(m, LandmarkMatrix)
        ]
        return max(checks, key=lambda check: (not check.passed, check.rms_difference), default=None)


@dataclass(frozen=True, eq=False)
class Overlaps:
    matrices: list[FullMatrix | LandmarkMatrix]
    denoised: bool

    def fit(self, train: np.ndarray) -> Fitted:
        """The rank and spectrum that it reports are those of the first view."""
        fits = [matrix.denoised(train) if self.denoised else matrix.plain() for matrix in self.matrices]
        if len(fits) == 1:
            return fits[0]
        return replace(
            fits[0], block=lambda rows, columns: np.mean([f.block(rows, columns) for f in fits], axis=0)
        )

    def block(self, train: np.ndarray) -> Block:
        return self.fit(train).block
