"""What was measured of one process, whether it comes from a file or from a probe."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

STATES = {"+": (1, 0, 0), "-": (-1, 0, 0), "+i": (0, 1, 0), "-i": (0, -1, 0), "0": (0, 0, 1), "1": (0, 0, -1)}
PREPARATIONS = tuple(STATES)
EQUATOR = {name: x + 1j * y for name, (x, y, z) in STATES.items() if not z}  # the states' <X> + i<Y>
BASES = ("X", "Y", "Z")
LEAST_ERROR = 1e-3  # no value is trusted more closely than this
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "μs": 1.0, "ns": 1e-3, "ps": 1e-6}


class Readings(NamedTuple):
    """Values and their standard errors, with a row for each time.

    Both are NaN for what was not measured. The errors are NaN throughout if the file gives none.
    """

    values: np.ndarray
    stderr: np.ndarray


class Spectator(NamedTuple):
    """A neighbour that waits in |+>. Its figures are rates, in the inverse of the series' unit of time."""

    zz: float
    zz_error: float
    relaxation: float


@dataclass(frozen=True, eq=False)
class Series:
    """All that was measured of one process: Bloch vectors, or else a distance."""

    name: str
    times: np.ndarray  # distinct and rising
    unit: str = ""  # of the times, as the header gives it
    bloch: dict[str, Readings] = field(default_factory=dict)  # by prepared state; columns x, y and z
    distance: Readings | None = None
    simulated: bool = False
    shuffled: bool = False  # times and bases were measured in random order, so drift acts on all alike
    echo: Series | None = None  # what was measured with a π pulse half way through the wait
    # Echoes whose π pulse also takes a neighbour from |0> to |1>, by that neighbour's name. They show ZZ.
    zz: dict[str, Series] = field(default_factory=dict)
    neighbours: str = "0"  # the state in which coupled qubits waited during the Ramsey curve, "0" or "+"
    spectators: tuple[Spectator, ...] = ()  # those in "+", once `couplers.with_spectators` has measured them

    @property
    def times_us(self) -> np.ndarray | None:
        """The times in microseconds, or None if their unit is unknown."""
        factor = _MICROSECONDS.get(self.unit.strip().casefold())
        return None if factor is None else self.times * factor


def shot_noise(expectation: np.ndarray, shots: np.ndarray | float) -> np.ndarray:
    """The standard error of a mean of outcomes ±1.

    Two shots of each outcome are added, as Agresti and Coull do, so that it is never zero.
    """
    shrunk = np.clip(expectation, -1, 1) * shots / (shots + 4)
    return np.sqrt((1 - shrunk**2) / shots)


def scatter(values: np.ndarray) -> float:
    """A first guess at the noise, from second differences, whose median ignores a few sharp turns."""
    return float(np.nanmedian(np.abs(np.diff(values, 2))) / 0.6745 / np.sqrt(6))
