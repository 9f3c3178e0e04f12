"""Dephasing by the spectrum η ω^s exp(-ω), at zero temperature. Time is in units of 1/ωc."""

from math import gamma

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw.physics.baths.base import Bath, BathParameter
from qnm_hw.physics.revivals import non_markovianity

LARGEST_EXPONENT = 10  # of those allowed. Spectra in solids have 3 or 5


def _coherence(time: ArrayLike, exponent: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Give exp(-∫ J(ω) (1 - cos ωt)/ω² dω), in a form that holds at s = 1 too."""
    excess = np.where(exponent == 1, 1e-30, exponent - 1)
    shape = -np.expm1(-excess * np.log(1 + 1j * np.asarray(time))).real / excess
    return np.exp(-coupling * np.vectorize(gamma)(exponent) * shape)


def _non_markovianity(exponent: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    # The rate of dephasing has the sign of sin(s arctan t), so c turns where that is zero.
    exponent, coupling = np.expand_dims(exponent, -1), np.expand_dims(coupling, -1)
    turns = np.minimum(np.pi * np.arange(LARGEST_EXPONENT // 2 + 1) / exponent, np.pi / 2)
    return non_markovianity(_coherence(np.tan(turns), exponent, coupling))


def _is_non_markovian(exponent: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    return (exponent > 2) & (coupling > 0)


BATH = Bath(
    "phase_damping",
    (
        BathParameter("exponent", "s", standard=(1.0, 4.0), default=3.0, allowed=(0.01, LARGEST_EXPONENT)),
        BathParameter("coupling", "η", standard=(0.2, 0.8), default=0.5, allowed=(0, np.inf)),
    ),
    times=(0.5, 8.0),
    coherence=_coherence,
    non_markovianity=_non_markovianity,
    is_non_markovian=_is_non_markovian,
)
