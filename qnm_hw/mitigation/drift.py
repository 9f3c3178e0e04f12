"""Whether a device still gives the overlaps that it gave during training."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from qnm_hw.mitigation.estimates import Estimate

FALSE_ALARMS = 1e-3
ROUNDING = 1e-9


@dataclass(frozen=True)
class Drift:
    pairs: int
    rms_change: float
    expected: float  # from shot noise alone
    detected: bool

    @property
    def inflation(self) -> float:
        """How much less certain results are: the correction may be wrong by as much as the drift."""
        return float(np.hypot(1, self.rms_change / self.expected)) if self.detected else 1.0

    @classmethod
    def between(cls, then: Estimate, now: Estimate) -> "Drift":
        """From the same reference pairs, measured twice."""
        change = now.value - then.value
        own = then.noise**2 + now.noise**2 + ROUNDING**2
        shared = np.broadcast_to(np.hypot(then.shared, now.shared), change.shape)
        # A calibration's error moves all pairs together, and partly each in its own way.
        covariance = np.diag(own + shared**2) + np.outer(shared, shared)
        chance = chdtrc(len(change), change @ np.linalg.solve(covariance, change))
        expected = np.sqrt(np.mean(own + shared**2))
        return cls(
            len(change), float(np.sqrt(np.mean(change**2))), float(expected), bool(chance < FALSE_ALARMS)
        )


def undo_drift(values: np.ndarray, then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """More noise shrinks overlaps and shifts them. Reverse that, as the reference pairs show it."""
    slope, shift = np.polyfit(then, now, 1) if np.ptp(then) > 0.05 else (1.0, np.mean(now - then))
    return (values - shift) / max(slope, 0.05)
