"""Amplitude and phase damping: the circuit's angle and the entanglement-based measure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Rates = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Channel:
    """In both channels the coherence c(t) is a damped oscillator that starts at rest at 1.

    `rates` maps the channel's parameter to (a, w²) in c'' + 2a c' + w² c = 0. The process is
    non-Markovian when the oscillator is underdamped.
    """

    name: str
    symbol: str
    standard_range: tuple[float, float]
    standard_time: float
    rates: Callable[[np.ndarray], Rates]
    relaxes: bool  # the population decays too, and the circuit sees only the size of c

    def coherence(self, parameter: ArrayLike, time: ArrayLike) -> np.ndarray:
        damping, stiffness = self.rates(np.asarray(parameter, dtype=float))
        a, w2 = damping * time, stiffness * np.square(time)
        s = np.sqrt(np.abs(a**2 - w2))
        oscillating = np.exp(-a) * (np.cos(s) + a * np.sinc(s / np.pi))
        # exp(-a)(cosh s + a sinh(s)/s), arranged so that nothing overflows or cancels.
        s = np.maximum(s, 1e-300)
        decaying = np.exp(-w2 / (a + s)) * ((1 + np.exp(-2 * s)) / 2 - a * (np.expm1(-2 * s) / (2 * s)))
        return np.where(w2 > a**2, oscillating, decaying).clip(-1, 1)

    def angle(self, parameter: ArrayLike, time: ArrayLike) -> np.ndarray:
        coherence = self.coherence(parameter, time)
        return 2 * np.arccos(np.abs(coherence) if self.relaxes else coherence)

    def is_non_markovian(self, parameter: ArrayLike) -> np.ndarray:
        damping, stiffness = self.rates(np.asarray(parameter, dtype=float))
        return stiffness > damping**2

    def non_markovianity(self, parameter: ArrayLike) -> np.ndarray:
        """All revivals of a Bell pair's concurrence, summed. They form a geometric series."""
        damping, stiffness = self.rates(np.asarray(parameter, dtype=float))
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / np.expm1(np.pi * damping / np.sqrt(np.maximum(stiffness - damping**2, 0)))

    def bloch_vector(self, angle: ArrayLike) -> np.ndarray:
        """The system qubit's state after the circuit, along a new last axis."""
        c = np.cos(np.asarray(angle) / 2)
        return np.stack([c, 0 * c, (1 - c**2) * self.relaxes], axis=-1)


CHANNELS = {
    channel.name: channel
    for channel in (
        Channel("amplitude_damping", "λ/γ0", (0.1, 3.0), 2.0, lambda x: (x / 2, x / 2), True),
        Channel("phase_damping", "ατ", (0.1, 0.75), 1.5, lambda x: (np.full_like(x, 0.5), 4 * x**2), False),
    )
}
