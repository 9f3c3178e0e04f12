"""Telegraph noise with unequal rates. Time is in units of τ.

The frequency switches up to 2α at the rate (1 + asymmetry)/2τ, and down to -2α at (1 - asymmetry)/2τ.
It starts in equilibrium.
"""

import numpy as np

from qnm_hw.physics.baths.base import BathParameter
from qnm_hw.physics.baths.oscillator import Oscillator, complex_bath


def _oscillator(coupling: np.ndarray, asymmetry: np.ndarray) -> Oscillator:
    precession = 2j * coupling * asymmetry  # from the mean frequency
    return Oscillator(np.full_like(coupling, 0.5), stiffness=4 * coupling**2 - precession, slope=precession)


# Past the allowed coupling, a curve has more revivals than `summed_rises` follows.
BATH = complex_bath(
    "phase_damping",
    (
        BathParameter("coupling", "ατ", standard=(0.1, 0.75), default=0.5, allowed=(0, 30)),
        BathParameter("asymmetry", "a", standard=(0.0, 0.5), default=0.25, allowed=(-1, 1)),
    ),
    times=(1.5,),
    oscillator=_oscillator,
)
