"""What every bath provides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Takes the bath's parameters by name, as arrays that broadcast. A curve takes the time before them.
Formula = Callable[..., np.ndarray]


@dataclass(frozen=True)
class BathParameter:
    """One number that describes a bath."""

    name: str  # in `ranges`, and in the bath's formulas
    symbol: str
    standard: tuple[float, float]  # its range in the bath's standard data set
    default: float  # its value when only other parameters vary
    allowed: tuple[float, float] = (-np.inf, np.inf)


@dataclass(frozen=True)
class Bath:
    """A kind of environment, described by the coherence c(t) that it leaves to the system."""

    channel: str
    parameters: tuple[BathParameter, ...]
    times: tuple[float, ...]  # at which the states of its standard data set all differ
    # c(t), which starts at 1. If it is complex, the circuit gets a second angle for its phase.
    coherence: Formula
    # The sum of all rises of |c(t)|. Without a closed form, use `revivals.summed_rises`.
    non_markovianity: Formula
    # Needed only where the label rounds to zero before the revivals end.
    is_non_markovian: Formula | None = None
    # The circuit prepares |c|, as the paper's circuit for amplitude damping does.
    unsigned: bool = False
