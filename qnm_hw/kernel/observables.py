"""How each overlap test's outcomes give the overlap: one weight for each outcome."""

import numpy as np

from qnm_hw.spec import Overlap


def overlap_observable(test: Overlap, bits: int) -> np.ndarray:
    outcomes = np.arange(2**bits)
    if test == "inversion":
        return (outcomes == 0).astype(float)
    if test == "bell":  # the low bits belong to the first state; each singlet flips the sign
        half = bits // 2
        return (-1.0) ** np.bitwise_count(outcomes >> half & outcomes)
    return np.array([1.0, -1.0])


def overlap_span(test: Overlap) -> float:
    """The distance between the least and the greatest weight."""
    return 1.0 if test == "inversion" else 2.0
