"""What denoising and each mitigation gained, and whether extrapolation was worth its QPU time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qnm_hw.learning.uncertainty import CLEAR_RATIO, clearly_lower
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.study.results.rows import OverlapRow

NO_ERROR = 1e-9  # an overlap error below it is rounding


@dataclass(frozen=True)
class Change:
    """How a mean error moved. As text it reads "2.1 times lower" or "about the same"."""

    before: float
    after: float
    clear: bool  # whether the move is more than chance

    @classmethod
    def of_predictions(cls, before: np.ndarray, after: np.ndarray) -> "Change":
        """Compare two models' errors on the same states."""
        clear = clearly_lower(after, before) or clearly_lower(before, after)
        return cls(float(before.mean()), float(after.mean()), clear)

    @classmethod
    def of_overlaps(cls, before: float, after: float) -> "Change":
        """Compare two Gram errors. Each is a mean over many entries, so their ratio alone decides."""
        before, after = max(before, NO_ERROR), max(after, NO_ERROR)
        return cls(before, after, max(before, after) > CLEAR_RATIO * min(before, after))

    @property
    def improved(self) -> bool:
        return self.clear and self.after < self.before

    def against(self, other: str) -> str:
        """Word the change with what it is compared to, as in "2.1 times lower than the raw one"."""
        low, high = sorted((self.before, self.after))
        if high <= CLEAR_RATIO * low:
            return f"about the same as {other}" if other else "about the same"
        words = "lower" if self.after < self.before else "higher"
        if low:
            ratio = high / low
            words = f"{ratio:,.0f} times {words}" if ratio >= 10 else f"{ratio:.1f} times {words}"
        if other:
            words += f" than {other}"
        return words if self.clear else f"{words} (within chance)"

    def __str__(self) -> str:
        return self.against("")


@dataclass(frozen=True, eq=False)
class Stage:
    """One version of the overlaps, and the held-out errors of the model that stands for it."""

    overlaps: OverlapRow
    errors: np.ndarray | None


@dataclass(frozen=True)
class Gain:
    """What one step changed, on top of the steps before it. A part that is not known is None."""

    step: str
    predictions: Change | None
    overlaps: Change | None

    @classmethod
    def between(cls, name: str, before: Stage, after: Stage, more_shots: float = 1.0) -> "Gain":
        """Compare two steps, with the errors `before` shrunk as if it had `more_shots` times its shots."""
        predictions = overlaps = None
        if before.errors is not None and after.errors is not None:
            predictions = Change.of_predictions(before.errors / more_shots, after.errors)
        old, new = before.overlaps["gram_rmse"], after.overlaps["gram_rmse"]
        if old is not None and new is not None:
            overlaps = Change.of_overlaps(old / more_shots**0.5, new)
        return cls(name, predictions, overlaps)

    def text(self, error_name: str) -> str:
        """Word both changes, or give "" if neither is known."""
        changes = {error_name: self.predictions, "Gram error": self.overlaps}
        return ", ".join(f"{name} {change}" for name, change in changes.items() if change)


@dataclass(frozen=True)
class EqualCost:
    """Extrapolation against spending its executions on more shots of the unfolded circuits.

    More shots were not measured. Their errors are those without extrapolation, shrunk as if they were all
    shot noise. So extrapolation is worth its time only if it beats the best that more shots could do.
    """

    share: float  # of the run's executions that only extrapolation needed
    gain: Gain
    worth_for_predictions: bool | None
    worth_for_overlaps: bool | None

    @property
    def worth_buying(self) -> bool:
        """Whether the next job should extrapolate, for either use."""
        return bool(self.worth_for_predictions or self.worth_for_overlaps)

    @property
    def advice(self) -> str:
        """What to buy next time, and why."""
        uses = {"the predictions": self.worth_for_predictions, "the overlaps": self.worth_for_overlaps}
        paid = " and ".join(use for use, worth in uses.items() if worth)
        unpaid = " and ".join(use for use, worth in uses.items() if worth is False)
        step, took = self.gain.step, f"took {self.share:.0%} of the QPU time"
        rival = f"more shots may do as well for {unpaid}"
        if not paid:
            return f"more shots in place of {step} (zne_scales = [1]). {step} {took}, and {rival}."
        if unpaid:
            return f"{step} only if you need {paid}. It {took}, and {rival}."
        return f"{step} again. It {took}, and did better than more shots could for {paid}."


def step_by_step(overlaps: Sequence[OverlapRow]) -> list[OverlapRow]:
    """Pick the versions that each add one step: none, then denoising, then each mitigation in turn."""
    return [*overlaps[:1], *(row for row in overlaps if row["denoised"])]


def gains(steps: Sequence[Stage]) -> list[Gain]:
    """Credit each step with the change from the one before it."""
    found = []
    for before, after in pairwise(steps):
        name = MITIGATIONS[after.overlaps["mitigation"]].step if before.overlaps["denoised"] else "denoising"
        found.append(Gain.between(name, before, after))
    return found


def extrapolation_at_equal_cost(steps: Sequence[Stage]) -> EqualCost | None:
    """Judge the step that extrapolates. None if there is none, or nothing to judge it by."""
    for before, after in pairwise(steps):
        mitigation = MITIGATIONS[after.overlaps["mitigation"]]
        if not (mitigation.extrapolates and before.overlaps["executions"]):
            continue
        more_shots = after.overlaps["executions"] / before.overlaps["executions"]
        gain = Gain.between(mitigation.step, before, after, more_shots)
        if gain.predictions or gain.overlaps:
            worth = [change.improved if change else None for change in (gain.predictions, gain.overlaps)]
            return EqualCost(1 - 1 / more_shots, gain, *worth)
    return None
