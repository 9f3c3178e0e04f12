"""Whether a device still gives the overlaps that it gave during training."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.mitigation.estimates import Estimate

FALSE_ALARMS = 1e-3  # the share of steady devices that are said to have drifted
ROUNDING = 1e-9  # exact probabilities differ by no more
# References that span less than this cannot fix a slope, and a signal below it cannot be restored.
LEAST_SIGNAL = 0.05


@dataclass(frozen=True)
class Drift:
    """The outcome of measuring some pairs of a training run again."""

    pairs: int
    rms_change: float
    expected: float  # from shot noise alone
    detected: bool
    doubt: float = 0.0  # how far an overlap may still be off once a detected drift is undone

    @classmethod
    def between(cls, then: Estimate, now: Estimate) -> "Drift":
        """Compare two measurements of the same reference pairs by a χ² test."""
        from scipy.special import chdtrc

        change = now.value - then.value
        own = then.noise**2 + now.noise**2 + ROUNDING**2
        shared = np.broadcast_to(np.hypot(then.shared, now.shared), change.shape)
        # A calibration's error moves all pairs together, and partly each in its own way.
        covariance = np.diag(own + shared**2) + np.outer(shared, shared)
        chance = chdtrc(len(change), change @ np.linalg.solve(covariance, change))
        expected = np.sqrt(np.mean(own + shared**2))
        detected = bool(chance < FALSE_ALARMS)
        doubt = _doubt(then.value, now.value, float(np.mean(own))) if detected else 0.0
        return cls(len(change), float(np.sqrt(np.mean(change**2))), float(expected), detected, doubt)


def _doubt(then: np.ndarray, now: np.ndarray, shot_variance: float) -> float:
    """Give the standard error that `undo_drift` leaves: its line's own, and the residuals' excess."""
    left = undo_drift(now, then, now) - then
    unexplained = max(np.sum(left**2) / max(len(left) - 2, 1) - shot_variance, 0)
    return float(np.sqrt(unexplained + 2 * shot_variance / len(left)))


def undo_drift(values: np.ndarray, then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Correct values by the straight line that maps the reference pairs from `then` to `now`."""
    slope, shift = np.polyfit(then, now, 1) if np.ptp(then) > LEAST_SIGNAL else (1.0, np.mean(now - then))
    return (values - shift) / max(slope, LEAST_SIGNAL)
