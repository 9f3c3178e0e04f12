"""The span of time that a curve covers, and the rises of smooth curves within it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

_FINE_POINTS = 150  # at least, and three for each step
_SHORTEST_RISE = 1.25  # in steps; values that alternate from one time to the next rise for one step


@dataclass(frozen=True, eq=False)
class Window:
    """Times scaled so that the last is 1."""

    t: np.ndarray
    origin: float  # in the file's unit: 0, or the first time if that is far from the preparation
    length: float

    @classmethod
    def of(cls, times: np.ndarray) -> "Window":
        origin = 0.0 if times[0] <= max(1.5 * np.median(np.diff(times)), times[-1] / 4) else times[0]
        return cls((times - origin) / (times[-1] - origin), origin, times[-1] - origin)

    @cached_property
    def step(self) -> float:
        """The median distance between two times."""
        return float(np.median(np.diff(self.t)))

    @property
    def starts_late(self) -> bool:
        """Whether the first time is too far from the preparation to show the contrast there."""
        return bool(self.origin > 0 or self.t[0] > 1.5 * self.step)

    @property
    def shortest_rise(self) -> float:
        return _SHORTEST_RISE * self.step

    @cached_property
    def fine(self) -> np.ndarray:
        """Time 0, and then a fine grid over the measured times."""
        measured = np.interp(np.arange(3 * len(self.t) - 2) / 3, np.arange(len(self.t)), self.t)
        wide = np.diff(measured) * _FINE_POINTS > 1.2
        even = np.linspace(self.t[0], 1, _FINE_POINTS)[1:-1]
        even = even[np.abs(even[:, None] - measured).min(axis=1) > 0.2 / _FINE_POINTS]
        return np.r_[0.0, np.union1d(measured, even[wide[np.searchsorted(measured, even) - 1]])]

    @cached_property
    def measured(self) -> np.ndarray:
        """The places of the measured times in the fine grid."""
        return 1 + np.searchsorted(self.fine[1:], self.t - 1e-12)


class Rises(NamedTuple):
    """The rises of several curves, each from a local minimum to the next local maximum."""

    curves: int
    curve: np.ndarray  # the one that each rise belongs to
    start: np.ndarray
    end: np.ndarray
    height: np.ndarray

    def summed(self, smallest: float = 0.0) -> np.ndarray:
        """For each curve, the sum of its rises of at least this height."""
        return np.bincount(self.curve, self.height * (self.height >= smallest), self.curves)


def rises(t: np.ndarray, sizes: np.ndarray, shortest: float = 0.0) -> Rises:
    """Find the rises in each row of finely sampled sizes, without those that take less than `shortest`.

    A fast swing on top of a slow one is taken out as in rainflow counting, which leaves the slow one whole.
    """
    rising = np.diff(sizes) > 0
    turns = np.ones(sizes.shape, dtype=bool)
    turns[:, 1:-1] = rising[:, 1:] != rising[:, :-1]
    curve, place = np.nonzero(turns)
    time, size = t[place], sizes[curve, place]
    inner = (place > 0) & (place < len(t) - 1)
    size[inner] = _extremes(t, sizes, curve[inner], place[inner])
    while True:
        height = np.where(np.diff(curve) == 0, np.diff(size), np.nan)
        fast, swing = np.diff(time) < shortest, np.abs(height)
        enclosed = 1 + np.flatnonzero(fast[1:-1] & (swing[1:-1] < swing[:-2]) & (swing[1:-1] <= swing[2:]))
        if not len(enclosed):
            break
        curve, time, size = (np.delete(each, np.r_[enclosed, enclosed + 1]) for each in (curve, time, size))
    cut_off = (time[:-1] == t[0]) | (time[1:] == t[-1])  # by the window, so it may have lasted longer
    kept = np.flatnonzero((height > 0) & (cut_off | ~fast))
    return Rises(len(sizes), curve[kept], time[kept], time[kept + 1], height[kept])


def _extremes(t: np.ndarray, sizes: np.ndarray, curve: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Interpolate each extreme by a parabola through the squares, which are smooth where a size is 0."""
    before, here, after = (sizes[curve, place + k] ** 2 for k in (-1, 0, 1))
    left, right = t[place] - t[place - 1], t[place + 1] - t[place]
    curvature = ((after - here) / right + (before - here) / left) / (left + right)
    slope = (after - here) / right - curvature * right
    return np.sqrt(np.maximum(here - slope**2 / (4 * curvature + 1e-300), 0))


def nearest_falling(values: np.ndarray) -> np.ndarray:
    """Isotonic regression, by pooling adjacent violators. Importing SciPy's takes a sixth of a command."""
    pools: list[tuple[float, int]] = []
    for total in values.tolist():
        count = 1
        while pools and pools[-1][0] / pools[-1][1] < total / count:
            earlier, more = pools.pop()
            total, count = total + earlier, count + more
        pools.append((total, count))
    return np.repeat([total / count for total, count in pools], [count for _, count in pools])
