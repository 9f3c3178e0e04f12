"""Whether a few landmarks are enough to complete an overlap matrix."""

from dataclasses import dataclass
from typing import TypedDict

from qnm_hw import limits
from qnm_hw.errors import QnmError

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
        from scipy.special import chdtri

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


def worst(checks: list[CompletionCheck]) -> CompletionCheck:
    """Pick the worst of the views' checks: one that failed, or else the largest difference."""
    return max(checks, key=lambda check: (not check.passed, check.rms_difference))
