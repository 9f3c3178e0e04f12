"""The user's own baths, as a table of c(t)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.physics.revivals import LARGEST_COHERENCE, ROUNDING, non_markovianity
from qnm_hw.progress import log
from qnm_hw.reading import TableSource, read_table
from qnm_hw.text import listed

IMAGINARY = ("imag", "imaginary", "im")
COLUMNS = ("sample", "time", "real", *IMAGINARY)
NOTABLE_DEPTH = 0.01  # a few times a model's usual error
LEAST_COVER = 0.8  # a curve that covers less of the table's span is taken to be cut short


@dataclass(frozen=True, eq=False)
class _Grid:
    """The curves that share their times."""

    samples: np.ndarray
    times: np.ndarray
    coherence: np.ndarray  # (samples, times)


@dataclass(frozen=True, eq=False)
class BathCurves:
    """One curve for each sample, in the order in which the table first names them."""

    path: Path
    names: np.ndarray
    grids: list[_Grid]
    jitter: float  # the largest rise of |c| that the table's rounding can make

    @property
    def span(self) -> tuple[float, float]:
        """The times between which every curve is known."""
        return max(grid.times[0] for grid in self.grids), min(grid.times[-1] for grid in self.grids)

    def coherence(self, times: Sequence[float]) -> np.ndarray:
        """Give c, shaped (samples, times). Between the table's times it follows a cubic spline."""
        from scipy.interpolate import CubicSpline

        first, last = self.span
        if outside := [time for time in times if not first <= time <= last]:
            raise InputError(
                f"The time {outside[0]:g} lies outside the curves of {self.path}, which are known from "
                f"{first:g} to {last:g}. Use a time between them, in the table's unit."
            )
        return self._by_sample(
            [
                CubicSpline(grid.times, grid.coherence, axis=1)(times)
                if len(grid.times) > 1
                else grid.coherence.repeat(len(times), axis=1)
                for grid in self.grids
            ]
        )

    def labels(self) -> np.ndarray:
        """Sum the rises of each curve's |c| over the table's rows."""
        first, last = min(grid.times[0] for grid in self.grids), max(grid.times[-1] for grid in self.grids)
        for grid in self.grids:
            if np.ptp(grid.times) <= LEAST_COVER * (last - first):
                raise InputError(
                    f"{self.path}: sample {self.names[grid.samples[0]]!r:.60} runs from time "
                    f"{grid.times[0]:g} to {grid.times[-1]:g}, and the table from {first:g} to {last:g}. "
                    "A label sums the revivals over the table's span, so give every sample across all of it."
                )
        labels = self._by_sample([non_markovianity(grid.coherence) for grid in self.grids])
        missed = max(_missed_depth(grid.coherence).max() for grid in self.grids)
        if missed > NOTABLE_DEPTH:
            log.warning(
                "%s: c passes near 0 between two rows, which a label does not see. Labels may lie up to %.2g "
                "below those of the smooth curves. Give more times.",
                self.path.name,
                missed,
            )
        return labels

    def classes(self) -> np.ndarray:
        """Tell which curves regain more of |c| than rounding explains."""
        sizes = (np.abs(grid.coherence) for grid in self.grids)
        regained = [(size - np.minimum.accumulate(size, axis=1)).max(axis=1) for size in sizes]
        return self._by_sample(regained) > self.jitter

    def _by_sample(self, by_grid: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(by_grid)[np.argsort(np.concatenate([grid.samples for grid in self.grids]))]


def read_bath_curves(source: TableSource) -> BathCurves:
    """Read the columns sample, time, real and optionally imag. Rows may come in any order.

    Raises:
        InputError: The table cannot be read, or a row is impossible. The message names its line.
    """
    import pandas as pd

    table = read_table(source, expected=COLUMNS)
    path = table.path
    samples, times, coherence = table.text("sample"), table.numbers("time"), table.numbers("real")
    if (imaginary := table.find(*IMAGINARY)) and (imag := table.numbers(imaginary)).any():
        coherence = coherence + 1j * imag
    if unused := [name for name in table.columns if name not in COLUMNS]:
        log.warning("%s: columns not used: %s.", path.name, listed(unused))
    table.refuse(samples == "", "the sample has no name. Give one on every row.")
    table.refuse(np.abs(coherence) > LARGEST_COHERENCE, "|c| is over 1. Divide the curve by c(0).")
    codes, names = pd.factorize(samples)
    if len(names) > limits.SAMPLES:
        raise InputError(
            f"{path} has {len(names):,} samples, and the limit is {limits.SAMPLES:,}. Use fewer."
        )
    repeated = pd.MultiIndex.from_arrays([codes, times]).duplicated()
    table.refuse(repeated, "an earlier row has the same sample and time. Remove one of them.")

    rows = np.split(np.lexsort((times, codes)), np.cumsum(np.bincount(codes))[:-1])
    by_times: dict[bytes, list[np.ndarray]] = {}
    for curve in rows:
        by_times.setdefault(times[curve].tobytes(), []).append(curve)
    grids = [
        _Grid(codes[same[:, 0]], times[same[0]], coherence[same]) for same in map(np.array, by_times.values())
    ]
    return BathCurves(path, names.astype(str).astype(object), grids, _jitter(coherence))


def _missed_depth(coherence: np.ndarray) -> np.ndarray:
    """Sum, over the steps in which c changes sign or turns by over 90°, how far both ends are from 0."""
    before, after = coherence[:, :-1], coherence[:, 1:]
    return (np.minimum(np.abs(before), np.abs(after)) * ((before * after.conj()).real < 0)).sum(axis=1)


def _jitter(coherence: np.ndarray) -> float:
    """Give the largest rise of |c| that rounding can cause. It cannot make a falling real curve rise."""
    if np.iscomplexobj(coherence):
        for decimals in range(3, 12):
            if np.allclose(coherence, coherence.round(decimals), rtol=0, atol=ROUNDING):
                return float(np.sqrt(2) * 10.0**-decimals)
    return ROUNDING
