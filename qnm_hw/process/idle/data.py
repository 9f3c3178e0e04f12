"""A series as the fit of causes reads it: each value is one point of the Ramsey, echo or decay curve."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnm_hw.process.series import Series

# Each prepared state's <X> + i<Y>, and its <Z>.
_STATES = {"+": (1, 0), "-": (-1, 0), "+i": (1j, 0), "-i": (-1j, 0), "0": (0, 1), "1": (0, -1)}
_ERROR_FLOOR = 0.01  # on each value, for faults of the pulses and the readout that more shots do not remove
_UNSTATED_ERROR = 0.05  # a first guess, which the scatter about the fit replaces


class Values(NamedTuple):
    """The measured expectation values of one kind of experiment."""

    times: np.ndarray  # distinct and rising
    at: np.ndarray  # for each value, the index of its time
    prepared: np.ndarray  # for each value, the prepared state's <X> + i<Y>, or its <Z> if Z is measured
    axis: np.ndarray  # for each value, 1 for X and Z, and 1j for Y
    values: np.ndarray
    errors: np.ndarray

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """Add up a term of each value, for each time."""
        summed = np.zeros(len(self.times), dtype=terms.dtype)
        np.add.at(summed, self.at, terms)
        return summed


def values_of(series: Series | None, bases: slice, window: float) -> Values:
    """Gather a series' values in some bases, with times as shares of `window`."""
    columns: list[list[np.ndarray]] = [[np.empty(0)] for _ in range(5)]
    for state, readings in series.bloch.items() if series else ():
        assert series
        time, basis = np.nonzero(np.isfinite(readings.values[:, bases]))
        errors = np.nan_to_num(readings.stderr[:, bases][time, basis], nan=_UNSTATED_ERROR)
        found = (
            series.times[time] / window,
            np.full(len(time), _STATES[state][bases == Z]),
            np.array([1, 1j])[basis],
            readings.values[:, bases][time, basis],
            np.hypot(errors, _ERROR_FLOOR),
        )
        for column, part in zip(columns, found, strict=True):
            column.append(part)
    times, *others = map(np.concatenate, columns)
    return Values(*np.unique(times, return_inverse=True), *others)


XY, Z = slice(0, 2), slice(2, 3)


def _first_phase(ramsey: Values) -> float:
    terms = ramsey.values * ramsey.axis * ramsey.prepared.conj() / ramsey.errors**2
    if not len(terms) or ramsey.times[0] > 0:
        return 0.0
    first, error = ramsey.sums(terms)[0], np.sqrt(ramsey.sums(abs(ramsey.prepared) / ramsey.errors**2)[0] / 2)
    return (
        float(np.angle(first)) if abs(first - abs(first)) > 4 * error and abs(np.angle(first)) > 0.3 else 0.0
    )


@dataclass(frozen=True, eq=False)
class IdleData:
    """All values of one qubit. Times are shares of `window`, and frequencies are cycles in it."""

    window: float  # the last time, in the series' unit
    ramsey: Values
    echo: Values
    decay: Values
    stated: bool  # whether the errors are the series' own
    spectators: (
        np.ndarray
    )  # a row for each neighbour that waits in |+>: its ZZ, the error of that, and 1 / T1
    phase: float  # of the coherence at time 0, where a lab's axes are plainly turned; otherwise 0
    echo_sign: float  # 1 if the π pulse turns about X, and -1 about Y; a file does not say, so its echo does

    @classmethod
    def of(cls, series: Series) -> IdleData:
        window = float(max(each.times.max(initial=0) for each in (series, series.echo or series))) or 1.0
        stated = any(np.isfinite(readings.stderr).any() for readings in series.bloch.values())
        ramsey, echo = (values_of(each, XY, window) for each in (series, series.echo))
        spectators = np.reshape(series.spectators, (-1, 3)) * window
        agreement = echo.values * (echo.prepared * echo.axis).real @ np.exp(-4 * echo.at)
        decay = values_of(series, Z, window)
        return cls(
            window,
            ramsey,
            echo,
            decay,
            stated,
            spectators,
            _first_phase(ramsey),
            -1.0 if agreement < 0 else 1.0,
        )

    @property
    def parts(self) -> tuple[Values, Values, Values]:
        return self.ramsey, self.echo, self.decay

    @cached_property
    def values(self) -> np.ndarray:
        return np.concatenate([part.values for part in self.parts])

    @cached_property
    def errors(self) -> np.ndarray:
        return np.concatenate([part.errors for part in self.parts])
