"""Whether a few landmarks are enough to complete an overlap matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from scipy.special import chdtri

from qnm_hw import limits
from qnm_hw.errors import QnmError
from qnm_hw.kernel.fitted import noise_floor

if TYPE_CHECKING:
    from qnm_hw.kernel.pairs import Design
    from qnm_hw.physics.states import StateFamily

# The completion fails when its RMS miss is above this, about a device's own error, and beyond shot noise.
TOLERATED_MISS = 0.03
FALSE_ALARMS = 1e-3
# It also fails when a single sample loses this share of its overlap with itself. Only the overlaps among
# such samples are wrong, and randomly chosen pairs seldom meet them.
TOLERATED_LOSS = 0.15
# A sample's loss counts beyond this many standard errors, which noise passes once in 3 million samples.
LOSS_SIGMAS = 5.0
# A direction under the landmarks' noise floor is still used above this share of it, if samples have it.
WEAK_DIRECTION = 1 / 3
# The trial without noise takes about a second within these.
TRIED_AMPLITUDES = 2**22
FEWEST_TRIED, MOST_TRIED = 64, 500


class CompletionError(QnmError):
    """The landmarks cannot stand in for the pairs that were not measured."""


class CompletionJson(TypedDict):
    pairs: int
    rms_difference: float
    expected: float
    worst_loss: float
    passed: bool


@dataclass(frozen=True)
class CompletionCheck:
    """How far the completed overlaps lie from ones that are known."""

    pairs: int
    rms_difference: float
    expected: float  # from noise alone
    worst_loss: float  # the largest share of its overlap with itself that a sample loses, beyond noise

    @property
    def passed(self) -> bool:
        return self._pairs_agree and self.worst_loss <= TOLERATED_LOSS

    @property
    def _pairs_agree(self) -> bool:
        if self.rms_difference**2 - self.expected**2 <= TOLERATED_MISS**2:
            return True
        explained = self.expected**2 * chdtri(self.pairs, FALSE_ALARMS) / self.pairs
        return bool(self.rms_difference**2 <= explained)

    def refusal(self, landmarks: int) -> str:
        """Say why a completion that failed is not used, and what to do."""
        if self._pairs_agree:
            fault = f"loses {self.worst_loss:.0%} of a sample's overlap with itself"
        else:
            fault = f"misses {self.pairs:,} known overlaps by {self.rms_difference:.3f}"
            if self.expected:
                fault += f", where noise explains {self.expected:.3f}"
        remedy = 'Set design = "full"'
        if landmarks < limits.LANDMARKS:
            remedy += f", or try landmarks = {min(2 * landmarks, limits.LANDMARKS)} or more"
        return f"The landmarks' rank was too low: the completion from {landmarks} of them {fault}. {remedy}."

    def as_json(self) -> CompletionJson:
        return CompletionJson(
            pairs=self.pairs,
            rms_difference=self.rms_difference,
            expected=self.expected,
            worst_loss=self.worst_loss,
            passed=self.passed,
        )


def can_foresee(family: StateFamily) -> bool:
    """Tell whether the circuit is narrow enough for its completion to be tried without a device."""
    return FEWEST_TRIED << family.circuit.num_qubits <= TRIED_AMPLITUDES


def foresee(family: StateFamily, design: Design, shots: int | None = None) -> CompletionCheck | None:
    """Try the completion on the noiseless states. No estimate depends on the result.

    Args:
        family: The states.
        design: Their samples and landmarks.
        shots: Those planned for a pair of landmarks, over all tiles and rounds. With them, directions
            that would drown in shot noise count as lost.

    Returns:
        The worst view's check. None for a full matrix, or a circuit that is too wide to simulate.
    """
    from qnm_hw.kernel.noiseless import noiseless_overlaps

    landmarks, samples = len(design.landmarks), len(design.values) - design.queries
    if not landmarks or not can_foresee(family):
        return None
    count = min(samples, MOST_TRIED, TRIED_AMPLITUDES >> family.circuit.num_qubits)
    tried = np.linspace(0, samples - 1, count).round().astype(int)
    by_view = np.concatenate([design.landmarks, design.values[tried]]).swapaxes(0, 1)
    return worst([_tried(noiseless_overlaps(family, states), landmarks, shots) for states in by_view])


def require_completable(family: StateFamily, design: Design, shots: int | None = None) -> None:
    """Refuse landmarks that cannot work, before anything is spent. The arguments are those of `foresee`.

    Raises:
        CompletionError: If the completion would miss the samples' overlaps.
    """
    check = foresee(family, design, shots)
    if check is None or check.passed:
        return
    refusal = check.refusal(len(design.landmarks))
    if shots and (with_any_shots := foresee(family, design)) and with_any_shots.passed:
        refusal += " More shots would do too."
    raise CompletionError(f"{refusal} A simulation showed this, and nothing was measured.")


def worst(checks: list[CompletionCheck]) -> CompletionCheck:
    """Pick the check that speaks for all views."""
    return max(checks, key=lambda check: (not check.passed, check.rms_difference))


def _tried(overlaps: np.ndarray, landmarks: int, shots: int | None) -> CompletionCheck:
    """Complete true overlaps, whose first rows are the landmarks', and compare."""
    core, truth = overlaps[:landmarks, :landmarks], overlaps[landmarks:, landmarks:]
    spectrum, vectors = np.linalg.eigh(core)
    noise = np.sqrt((core * (1 - core)).clip(0) / shots) if shots else np.zeros_like(core)
    kept = spectrum > WEAK_DIRECTION * noise_floor(noise, spectrum)
    features = overlaps[landmarks:, :landmarks] @ (vectors[:, kept] / np.sqrt(spectrum[kept]))
    missed = truth - features @ features.T
    pairs = len(truth) * (len(truth) + 1) // 2
    # With few shots, a miss is no worse than the noise that measuring the pair itself would have.
    expected = 0.5 / shots**0.5 if shots else 0.0
    loss = ((missed.diagonal() - LOSS_SIGMAS * expected) / truth.diagonal()).clip(0)
    return CompletionCheck(pairs, float(np.sqrt(np.mean(missed**2))), expected, float(loss.max()))
