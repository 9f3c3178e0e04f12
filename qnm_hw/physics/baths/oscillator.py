"""Baths whose coherence is a damped oscillator: c'' + 2 damping c' + stiffness c = 0, with c(0) = 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw.physics.baths.base import Bath, BathParameter
from qnm_hw.physics.revivals import summed_rises

FADED = 25.0  # in e-foldings: revivals under exp(-25) = 1e-11 are left out of the label


class Oscillator(NamedTuple):
    """The equation's coefficients, and c'(0)."""

    damping: np.ndarray
    stiffness: np.ndarray
    slope: np.ndarray | float = 0.0


def real_bath(
    channel: str,
    parameter: BathParameter,
    time: float,
    oscillator: Callable[..., Oscillator],
    unsigned: bool = False,
) -> Bath:
    """Describe a bath with real coefficients and c'(0) = 0. It revives when it is underdamped."""

    def coherence(time: ArrayLike, **values: np.ndarray) -> np.ndarray:
        damping, stiffness, _ = oscillator(**values)
        a, w2 = damping * time, stiffness * np.square(time)
        s = np.sqrt(np.abs(a**2 - w2))
        oscillating = np.exp(-a) * (np.cos(s) + a * np.sinc(s / np.pi))
        # exp(-a)(cosh s + a sinh(s)/s), arranged so that nothing overflows or cancels.
        s = np.maximum(s, 1e-300)
        decaying = np.exp(-w2 / (a + s)) * ((1 + np.exp(-2 * s)) / 2 - a * (np.expm1(-2 * s) / (2 * s)))
        return np.where(w2 > a**2, oscillating, decaying)

    def non_markovianity(**values: np.ndarray) -> np.ndarray:
        # The revivals form a geometric series.
        damping, stiffness, _ = oscillator(**values)
        with np.errstate(all="ignore"):
            return 1 / np.expm1(np.pi * damping / np.sqrt(np.maximum(stiffness - damping**2, 0)))

    def is_non_markovian(**values: np.ndarray) -> np.ndarray:
        damping, stiffness, _ = oscillator(**values)
        return stiffness > damping**2

    return Bath(channel, (parameter,), (time,), coherence, non_markovianity, is_non_markovian, unsigned)


def complex_bath(
    channel: str,
    parameters: tuple[BathParameter, ...],
    times: tuple[float, ...],
    oscillator: Callable[..., Oscillator],
) -> Bath:
    """Describe a bath with complex coefficients. Its |c| revives while its two modes beat."""

    def coherence(time: ArrayLike, **values: np.ndarray) -> np.ndarray:
        slow, gap, weight = _modes(oscillator(**values))
        return np.exp(slow * time) * (1 + weight * np.expm1(-gap * time))

    def non_markovianity(**values: np.ndarray) -> np.ndarray:
        return summed_rises(coherence, _end_of_revivals(oscillator(**values)), values)

    return Bath(channel, parameters, times, coherence, non_markovianity)


def _modes(oscillator: Oscillator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the slow mode's rate, how far the fast one's lies below it, and the fast mode's weight."""
    damping, stiffness, slope = oscillator
    root = np.sqrt(damping**2 - stiffness + 0j)
    root = np.where(root == 0, 1e-12, root)  # at critical damping the modes merge
    slow = root - damping
    return slow, 2 * root, (slow - slope) / (2 * root)


def _end_of_revivals(oscillator: Oscillator) -> np.ndarray:
    """Give a time after which |c| only falls, or has faded."""
    slow, gap, weight = _modes(oscillator)
    decay = np.maximum(-slow.real, np.finfo(float).eps)
    with np.errstate(divide="ignore"):
        # d ln|c|/dt is within |gap| q / (1 - q) of -decay, where q is the ratio of the modes' sizes.
        beating = np.abs(weight / (1 - weight)) * (1 + np.abs(gap) / decay)
        outlived = np.log(np.maximum(beating, np.e)) / gap.real
    return np.minimum(outlived, FADED / decay)
