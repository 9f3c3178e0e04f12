"""A series as the fit of causes reads it: each value is one point of the Ramsey, echo or decay curve."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnm_hw.process.series import EQUATOR, STATES, Series

XY, Z = slice(0, 2), slice(2, 3)  # among the bases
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
    """Gather a series' values in the bases `XY` or `Z`, with times as shares of `window`."""
    rows: list[tuple[np.ndarray, ...]] = [(np.empty(0),) * 5]
    for state, readings in series.bloch.items() if series else ():
        assert series
        values, stderr = readings.values[:, bases], readings.stderr[:, bases]
        time, basis = np.nonzero(np.isfinite(values))
        prepared = np.full(len(time), STATES[state][2] if bases == Z else EQUATOR.get(state, 0))
        errors = np.hypot(np.nan_to_num(stderr[time, basis], nan=_UNSTATED_ERROR), _ERROR_FLOOR)
        axis = np.array([1, 1j])[basis]
        rows.append((series.times[time] / window, prepared, axis, values[time, basis], errors))
    times, *others = map(np.concatenate, zip(*rows, strict=True))
    return Values(*np.unique(times, return_inverse=True), *others)


def _first_phase(ramsey: Values) -> float:
    """The phase of the coherence at time 0, if it is clearly more than a pulse error; otherwise 0."""
    if not len(ramsey.values) or ramsey.times[0] > 0:
        return 0.0
    first = ramsey.sums(ramsey.values * ramsey.axis * ramsey.prepared.conj() / ramsey.errors**2)[0]
    error = np.sqrt(ramsey.sums(abs(ramsey.prepared) / ramsey.errors**2)[0] / 2)
    phase = float(np.angle(first))
    return phase if abs(first - abs(first)) > 4 * error and abs(phase) > 0.3 else 0.0


@dataclass(frozen=True, eq=False)
class IdleData:
    """All values of one qubit. Times are shares of `window`, and frequencies are cycles in it."""

    window: float  # the last time, in the series' unit
    ramsey: Values
    echo: Values
    decay: Values
    stated: bool  # whether the errors are the series' own
    spectators: np.ndarray  # a row for each `Spectator`
    phase: float  # of the coherence at time 0, if the file's axes are rotated; otherwise 0
    echo_sign: float  # 1 if the π pulse turns about X, and -1 about Y; inferred from the first echoes

    @classmethod
    def of(cls, series: Series) -> IdleData:
        window = float(max(each.times.max(initial=0) for each in (series, series.echo or series))) or 1.0
        stated = any(np.isfinite(readings.stderr).any() for readings in series.bloch.values())
        ramsey, echo = (values_of(each, XY, window) for each in (series, series.echo))
        spectators = np.reshape(series.spectators, (-1, 3)) * window
        agreement = echo.values * (echo.prepared * echo.axis).real @ np.exp(-4 * echo.at)
        decay, echo_sign = values_of(series, Z, window), -1.0 if agreement < 0 else 1.0
        return cls(window, ramsey, echo, decay, stated, spectators, _first_phase(ramsey), echo_sign)

    @property
    def parts(self) -> tuple[Values, Values, Values]:
        return self.ramsey, self.echo, self.decay

    @cached_property
    def values(self) -> np.ndarray:
        return np.concatenate([part.values for part in self.parts])

    @cached_property
    def errors(self) -> np.ndarray:
        return np.concatenate([part.errors for part in self.parts])
