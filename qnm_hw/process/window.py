"""The span of time that a curve covers, and the measure of a smooth curve within it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw.physics.revivals import non_markovianity

_FINE_POINTS = 150  # at least, and three for each step


@dataclass(frozen=True, eq=False)
class Window:
    """Times scaled so that the last is 1."""

    t: np.ndarray
    origin: float  # in the file's unit
    length: float
    anchored: bool  # it begins so near the preparation that the contrast there can be told

    @classmethod
    def of(cls, times: np.ndarray) -> "Window":
        anchored = bool(times[0] <= max(1.5 * np.median(np.diff(times)), 0.1 * times[-1]))
        origin = 0.0 if anchored else times[0]
        return cls((times - origin) / (times[-1] - origin), origin, times[-1] - origin, anchored)

    @cached_property
    def step(self) -> float:
        """The usual distance between two times."""
        return float(np.median(np.diff(self.t)))

    @cached_property
    def fine(self) -> np.ndarray:
        """Time 0, and then a fine grid over the measured times."""
        measured = np.interp(np.arange(3 * len(self.t) - 2) / 3, np.arange(len(self.t)), self.t)
        wide = np.diff(measured) * _FINE_POINTS > 1.2
        even = np.linspace(self.t[0], 1, _FINE_POINTS)[1:-1]
        return np.r_[0.0, np.union1d(measured, even[wide[np.searchsorted(measured, even) - 1]])]

    @cached_property
    def measured(self) -> np.ndarray:
        """The places of the measured times in the fine grid."""
        return 1 + np.searchsorted(self.fine[1:], self.t - 1e-12)


def rises(curves: np.ndarray) -> np.ndarray:
    """The measure of each row of finely sampled c(t), following every dip to its bottom.

    Where c passes near zero |c| has a corner, which a grid would cut off.
    """
    sizes = np.abs(curves)
    padded = np.pad(sizes, ((0, 0), (1, 1)), constant_values=np.inf)
    row, place = np.nonzero((sizes < padded[:, :-2]) & (sizes <= padded[:, 2:]))
    here = curves[row, place]
    for neighbour in (np.maximum(place - 1, 0), np.minimum(place + 1, curves.shape[1] - 1)):
        chord = curves[row, neighbour] - here
        along = np.clip(-(here * chord.conj()).real / np.maximum(np.abs(chord) ** 2, 1e-30), 0, 1)
        sizes[row, place] = np.minimum(sizes[row, place], np.abs(here + along * chord))
    # A dip in the first or the last step lies beside the end point, and not on it.
    return non_markovianity(np.column_stack([np.abs(curves[:, 0]), sizes, np.abs(curves[:, -1])]))
