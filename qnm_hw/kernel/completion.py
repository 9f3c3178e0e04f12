"""Whether a few landmarks are enough to complete an overlap matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from scipy.special import chdtri

from qnm_hw import limits
from qnm_hw.errors import QnmError
from qnm_hw.kernel.fitted import ROUNDING

if TYPE_CHECKING:
    from qnm_hw.kernel.pairs import Design
    from qnm_hw.physics.states import StateFamily

# The completion fails its check when it misses by more than this, and by more than noise explains.
TOLERATED_MISS = 0.03
FALSE_ALARMS = 1e-3
LEAST_TRIED = 64


class CompletionError(QnmError):
    """The landmarks cannot stand in for the pairs that were not measured."""


class CompletionJson(TypedDict):
    pairs: int
    rms_difference: float
    expected: float
    passed: bool


@dataclass(frozen=True)
class CompletionCheck:
    """How far the completed overlaps lie from ones that are known."""

    pairs: int
    rms_difference: float
    expected: float  # from shot noise alone

    @property
    def passed(self) -> bool:
        excess = self.rms_difference**2 - self.expected**2
        explained = self.expected**2 * chdtri(self.pairs, FALSE_ALARMS) / self.pairs
        return bool(excess <= TOLERATED_MISS**2 or self.rms_difference**2 <= explained)

    def refusal(self, landmarks: int) -> str:
        """Say why a completion that failed is not used, and what to do."""
        return (
            f"The rank was too low: {landmarks} landmarks miss {self.pairs} known overlaps by "
            f"{self.rms_difference:.3f}, where shot noise explains {self.expected:.3f}. "
            f'Set landmarks = {2 * landmarks} or more, or design = "full".'
        )

    def as_json(self) -> CompletionJson:
        return CompletionJson(
            pairs=self.pairs, rms_difference=self.rms_difference, expected=self.expected, passed=self.passed
        )


def can_foresee(family: StateFamily) -> bool:
    """Tell whether the circuit is narrow enough for its completion to be tried without a device."""
    states = LEAST_TRIED + limits.LANDMARKS
    return states << family.circuit.num_qubits <= limits.REFERENCE_AMPLITUDES


def require_completable(family: StateFamily, design: Design) -> None:
    """Try the completion on the noiseless states, before anything is spent on measuring them.

    A full matrix passes, and so does a circuit that is too wide to simulate.

    Raises:
        CompletionError: If the landmarks would miss the samples' overlaps even without noise.
    """
    from qnm_hw.kernel.noiseless import noiseless_overlaps

    landmarks, samples = len(design.landmarks), len(design.values) - design.queries
    if not landmarks or not can_foresee(family):
        return
    tried = np.linspace(0, samples - 1, min(samples, LEAST_TRIED)).round().astype(int)
    for view in range(design.views):
        states = np.concatenate([design.landmarks[:, view], design.values[tried, view]])
        overlaps = noiseless_overlaps(family, states)
        core, columns = overlaps[:landmarks, :landmarks], overlaps[landmarks:, :landmarks]
        completed = columns @ np.linalg.pinv(core, ROUNDING, hermitian=True) @ columns.T
        missed = overlaps[landmarks:, landmarks:] - completed
        check = CompletionCheck(len(tried), float(np.sqrt(np.mean(missed.diagonal() ** 2))), 0.0)
        if not check.passed:
            raise CompletionError(f"{check.refusal(landmarks)} Nothing was measured.")
