"""The paper's amplitude damping: a Lorentzian spectrum, on resonance. Time is in units of 1/γ0."""

import numpy as np

from qnm_hw.physics.baths.base import BathParameter
from qnm_hw.physics.baths.oscillator import Oscillator, real_bath


def _oscillator(width: np.ndarray) -> Oscillator:
    return Oscillator(damping=width / 2, stiffness=width / 2)


BATH = real_bath(
    "amplitude_damping",
    BathParameter("width", "λ/γ0", standard=(0.1, 3.0), default=0.5, allowed=(0, np.inf)),
    time=2.0,
    oscillator=_oscillator,
    unsigned=True,
)
