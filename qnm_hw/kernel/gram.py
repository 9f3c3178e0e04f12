"""A run's overlap matrices, one for each mitigation. They see counts and the pairs' numbers only."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw.kernel import signal
from qnm_hw.kernel.completion import CompletionCheck
from qnm_hw.kernel.fitted import Block, Fitted, averaged
from qnm_hw.kernel.full_matrix import FullMatrix, symmetric
from qnm_hw.kernel.landmarks import LandmarkMatrix, landmark_block
from qnm_hw.mitigation.estimates import Estimate, Estimates


@dataclass(frozen=True, eq=False)
class Gram:
    """The measured overlaps of a run. Samples with several views, such as times, get the views' mean.

    States are numbered with the samples first and the landmarks after them.
    """

    estimates: Estimates  # of every view's pairs, one view after the other
    pairs: list[tuple[np.ndarray, np.ndarray]]  # for each view, the states in the first and second slot
    samples: int
    landmarks: int
    outcomes: int | None  # of a test whose diagonal is 1; None where the diagonal is the purity
    queries: int = 0  # the last samples are new states, which need not be like the others
    flips: int = 0  # a shot with up to this many flipped bits was counted as a success

    @property
    def mitigations(self) -> list[str]:
        return list(self.estimates.by_mitigation)

    def of_view(self, estimate: Estimate, view: int) -> Estimate:
        """Pick one view's entries from those of all views."""
        size = len(self.pairs[0][0])
        return estimate[view * size : (view + 1) * size]

    def overlaps(self, mitigation: str, denoised: bool) -> Overlaps:
        """Give the overlaps between all samples, ready to be fitted on training rows."""
        return Overlaps([self._matrix(mitigation, view) for view in range(len(self.pairs))], denoised)

    def measured(self, mitigation: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the overlaps between samples and their standard errors, NaN where none was measured."""
        values, variances = np.zeros((2, self.samples, self.samples))
        for view, (first, second) in enumerate(self.pairs):
            entries = self.of_view(self.estimates[mitigation], view)
            direct = second < self.samples
            pairs = (self.samples, first[direct], second[direct])
            values += symmetric(*pairs, entries.value[direct])
            variances += symmetric(*pairs, entries.stderr[direct] ** 2)
        return values / len(self.pairs), np.sqrt(variances) / len(self.pairs)

    def with_landmarks(self, mitigation: str) -> tuple[np.ndarray, np.ndarray]:
        """Give every state's overlaps with the landmarks and their standard errors.

        Both are shaped (views, samples + landmarks, landmarks).
        """
        values, errors = [], []
        for view, pairs in enumerate(self.pairs):
            entries = self.of_view(self.estimates[mitigation], view)
            values.append(landmark_block(self.samples, self.landmarks, *pairs, entries.value))
            errors.append(landmark_block(self.samples, self.landmarks, *pairs, entries.stderr))
        return np.array(values), np.array(errors)

    @cached_property
    def has_signal(self) -> bool:
        """Whether the counts tell anything about the states."""
        own = np.concatenate([first == second for first, second in self.pairs])
        return signal.has_signal(self._as_counted, own, self.outcomes)

    @property
    def warnings(self) -> list[str]:
        """What anyone who uses these overlaps must be told."""
        warnings = []
        if not self.has_signal:
            warnings.append(signal.NO_SIGNAL)
        if self.flips:
            warnings.append(
                f"Shots with up to {self.flips} flipped bits count as successes. The values measure how "
                "alike two states are, and are no longer their overlaps."
            )
        return warnings

    @property
    def refusal(self) -> str | None:
        """Why the landmarks' completion must not be used, with the remedy. None if it may."""
        check = self.completion_check()
        return check.refusal(self.landmarks) if check and not check.passed else None

    def completion_check(self) -> CompletionCheck | None:
        """Test the completion from landmarks, and give the worst view's result. None without a test."""
        mitigation = self.mitigations[:2][-1]
        matrices = [self._matrix(mitigation, view) for view in range(len(self.pairs)) if self.landmarks]
        checks = [matrix.check() for matrix in matrices if isinstance(matrix, LandmarkMatrix)]
        return max(
            filter(None, checks), key=lambda check: (not check.passed, check.rms_difference), default=None
        )

    @property
    def _as_counted(self) -> Estimate:
        return self.estimates[self.mitigations[0]]

    def _matrix(self, mitigation: str, view: int) -> FullMatrix | LandmarkMatrix:
        entries = self.of_view(self.estimates[mitigation], view)
        if not self.landmarks:
            return FullMatrix.of(self.samples, *self.pairs[view], entries, self.outcomes)
        terms, weights = [entries], np.ones(1)
        if mitigation == "zne":
            terms = [self.of_view(term, view) for term in self.estimates.by_scale]
            weights = self.estimates.zne_weights
        return LandmarkMatrix(
            self.samples, self.landmarks, *self.pairs[view], entries, terms, weights, self.outcomes
        )


@dataclass(frozen=True, eq=False)
class Overlaps:
    """One mitigation's overlaps. Each fit is shaped by the training rows alone."""

    matrices: list[FullMatrix | LandmarkMatrix]  # one for each view
    denoised: bool

    def fit(self, train: np.ndarray, name: str | None = None) -> Fitted:
        """Fit the rows `train`: with the candidate of this name, or else as their noise alone suggests."""
        if not self.denoised:
            return averaged([matrix.plain() for matrix in self.matrices])
        if name is not None:
            for candidate in self.candidates(train):
                if candidate.name == name:
                    return candidate
        return averaged([matrix.denoised(train) for matrix in self.matrices])

    def candidates(self, train: np.ndarray) -> list[Fitted]:
        """Give a few fits for validation to choose among, from the one that removes most to the least.

        The last removes nothing but negative eigenvalues. Without denoising there is one: as measured.
        """
        if not self.denoised:
            return [self.fit(train)]
        by_view = [matrix.candidates(train) for matrix in self.matrices]
        steps = max(len(fits) for fits in by_view)
        return [averaged([fits[min(step, len(fits) - 1)] for fits in by_view]) for step in range(steps)]

    def block(self, train: np.ndarray) -> Block:
        """Give the overlaps of `fit(train)`."""
        return self.fit(train).block
