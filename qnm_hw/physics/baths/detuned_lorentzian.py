"""A Lorentzian spectrum whose centre lies Δ below the system's frequency. Time is in units of 1/γ0."""

import numpy as np

from qnm_hw.physics.baths.base import BathParameter
from qnm_hw.physics.baths.oscillator import Oscillator, complex_bath


def _oscillator(width: np.ndarray, detuning: np.ndarray) -> Oscillator:
    return Oscillator(damping=(width - 1j * detuning) / 2, stiffness=width / 2)


# Past the allowed values, a curve has more revivals than `summed_rises` follows.
BATH = complex_bath(
    "amplitude_damping",
    (
        BathParameter("width", "λ/γ0", standard=(0.2, 2.0), default=0.5, allowed=(0.01, 1e3)),
        BathParameter("detuning", "Δ/γ0", standard=(0.0, 2.0), default=1.0, allowed=(-30, 30)),
    ),
    times=(2.0, 6.0),
    oscillator=_oscillator,
)
