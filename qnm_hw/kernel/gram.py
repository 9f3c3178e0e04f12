"""A run's overlap matrices, one for each mitigation. They see counts and the pairs' numbers only."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw.kernel import signal
from qnm_hw.kernel.completion import CompletionCheck, CompletionError, worst
from qnm_hw.kernel.fitted import Fitted, averaged
from qnm_hw.kernel.flips import outcomes_within, tolerance_note
from qnm_hw.kernel.full_matrix import FullMatrix, symmetric
from qnm_hw.kernel.landmarks import Blocks, LandmarkMatrix, landmark_block
from qnm_hw.mitigation.estimates import Estimate, Estimates
from qnm_hw.mitigation.methods import MITIGATIONS, RAW

DIAGONAL_SAMPLES = 500  # enough to tell users of a diagonal that hides noise


class BaseGram:
    """What the Gram matrices of pairs and of Bloch vectors share."""

    estimates: Estimates

    @property
    def mitigations(self) -> list[str]:
        """Those that models may use, from the plainest to the fullest."""
        return [name for name in self.estimates.by_mitigation if not MITIGATIONS[name].for_reference]

    @property
    def plain_mitigation(self) -> str:
        """The fullest mitigation that needs no folded circuits."""
        return [name for name in self.mitigations if not MITIGATIONS[name].extrapolates][-1]


@dataclass(frozen=True, eq=False)
class Gram(BaseGram):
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

    def of_view(self, estimate: Estimate, view: int) -> Estimate:
        """Pick one view's entries from those of all views."""
        size = len(self.pairs[0][0])
        return estimate[view * size : (view + 1) * size]

    def overlaps(self, mitigation: str, denoised: bool) -> Overlaps:
        """Give the overlaps between all samples, ready to be fitted on training rows.

        Raises:
            CompletionError: If they would be completed from landmarks, and wrongly.
        """
        if self.refusal:
            raise CompletionError(f"{self.refusal} The measured counts are stored.")
        matrix = self._landmark_matrix if self.landmarks else self._full_matrix
        return Overlaps([matrix(mitigation, view) for view in range(len(self.pairs))], denoised)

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
        entries = self.estimates[RAW.name]
        measured = np.isfinite(entries.value)
        return signal.has_signal(entries[measured], self._own[measured], self._outcomes, self.flips)

    @cached_property
    def warnings(self) -> list[str]:
        """What anyone who uses these overlaps must be told."""
        warnings = []
        if not self.has_signal:
            warnings.append(signal.NO_SIGNAL)
        if self.flips:
            warnings.append(tolerance_note(self.flips))
        among_known = np.concatenate([np.maximum(*pair) < self._known for pair in self.pairs])
        measured = np.isfinite(self.estimates[RAW.name].value[among_known])
        is_full = not self.landmarks and self._own[among_known].any() and measured.all()
        if is_full and self._restored_outcomes:
            rows = np.arange(self._known)[:: self._known // DIAGONAL_SAMPLES + 1]
            if hidden := self._full_matrix(RAW.name, view=0).hidden_noise(rows):
                warnings.append(hidden.note)
        return warnings

    @property
    def refusal(self) -> str | None:
        """Why the completion from landmarks must not be used, with the remedy. None if it may."""
        check = self._check
        return check.refusal(self.landmarks) if check and not check.passed else None

    def completion_check(self) -> CompletionCheck | None:
        """Give the worst view's test of the completion. None if there was nothing to compare it with."""
        check = self._check
        return check if check and (check.pairs or not check.passed) else None

    @cached_property
    def _check(self) -> CompletionCheck | None:
        if not self.landmarks or not self.has_signal:
            return None
        mitigation = self.plain_mitigation  # extrapolation's variance would cost the test its power
        checks = []
        for view, (first, second) in enumerate(self.pairs):
            direct = second < self.samples
            measured = self.of_view(self.estimates[mitigation], view)[direct]
            checks.append(
                self._landmark_matrix(mitigation, view).check(first[direct], second[direct], measured)
            )
        return worst(checks)

    @cached_property
    def _own(self) -> np.ndarray:
        """Which entries pair a state with itself."""
        return np.concatenate([first == second for first, second in self.pairs])

    @property
    def _known(self) -> int:
        return self.samples - self.queries

    @property
    def _outcomes(self) -> float | None:
        """How many shots of pure noise it takes to give one success."""
        if self.outcomes is None:
            return None
        return self.outcomes / outcomes_within(self.outcomes.bit_length() - 1, self.flips)

    @property
    def _restored_outcomes(self) -> float | None:
        """`_outcomes`, or None without a signal, so that pure noise is never rescaled to a unit diagonal."""
        return self._outcomes if self.has_signal else None

    def _full_matrix(self, mitigation: str, view: int) -> FullMatrix:
        entries = self.of_view(self.estimates[mitigation], view)
        return FullMatrix.of(self.samples, *self.pairs[view], entries, self._restored_outcomes)

    def _landmark_matrix(self, mitigation: str, view: int) -> LandmarkMatrix:
        def blocks(estimate: Estimate) -> Blocks:
            return Blocks.of(self.samples, self.landmarks, *self.pairs[view], self.of_view(estimate, view))

        terms, weights = self.estimates.terms(mitigation)
        return LandmarkMatrix(
            blocks(self.estimates[mitigation]),
            [blocks(term) for term in terms],
            weights,
            self._restored_outcomes,
            self._known,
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

        The last keeps every direction. Without denoising there is one: as measured.
        """
        if not self.denoised:
            return [self.fit(train)]
        by_view = [matrix.candidates(train) for matrix in self.matrices]
        steps = max(len(fits) for fits in by_view)
        return [averaged([fits[min(step, len(fits) - 1)] for fits in by_view]) for step in range(steps)]
