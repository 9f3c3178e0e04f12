"""The paper's phase damping: a frequency that switches at random between ±2α. Time is in units of τ."""

import numpy as np

from qnm_hw.physics.baths.base import BathParameter
from qnm_hw.physics.baths.oscillator import Oscillator, real_bath


def _oscillator(coupling: np.ndarray) -> Oscillator:
    return Oscillator(damping=np.full_like(coupling, 0.5), stiffness=4 * coupling**2)


BATH = real_bath(
    "phase_damping",
    BathParameter("coupling", "ατ", standard=(0.1, 0.75), default=0.5, allowed=(0, np.inf)),
    time=1.5,
    oscillator=_oscillator,
)
