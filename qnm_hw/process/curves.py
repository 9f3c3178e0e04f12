"""From what was measured of a process to the one curve whose rises are summed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.process.series import Readings, Series

FEWEST_TIMES = 3
_LEAST_ERROR = 1e-3  # no curve is trusted more closely than this
_PHASES = {"+": 1, "-": -1, "+i": 1j, "-i": -1j}  # x + iy of each prepared state on the equator
_AXES = (("+", "-"), ("+i", "-i"))
# The mean size of pure noise in two quadratures is 1.25 standard errors, and less where there is signal.
NOISE_FLOOR = 1.15
_NOISE_FLOOR_OF_ONE = 0.8  # the mean size of pure noise in one component, √(2/π)
_PREPARATION_ERROR = 0.05  # two states' curves may differ this much through faulty pulses alone


@dataclass(frozen=True, eq=False)
class Curve:
    """A coherence c(t) as two columns, real and imaginary; or a size alone, as one column."""

    name: str
    times: np.ndarray
    unit: str
    values: np.ndarray  # (times, columns)
    stderr: np.ndarray  # like the values
    stated: bool  # the errors come from the file, and not from the scatter of the values
    # How far each value moves with the readout's bias, and with a difference in bias between X and Y.
    bias: np.ndarray  # (times, columns, 2)
    floor: float = 0.0  # what noise adds to a size, in standard errors
    notes: tuple[str, ...] = ()
    doubt: str = ""  # why no verdict can be given
    derived: bool = False  # the user worked it out, so the readout's bias can no longer be taken off

    @property
    def phased(self) -> bool:
        return self.values.shape[1] == 2

    @property
    def sizes(self) -> np.ndarray:
        return np.hypot(*self.values.T) if self.phased else self.values[:, 0]

    @property
    def size_errors(self) -> np.ndarray:
        return np.sqrt(np.mean(self.stderr**2, axis=1))

    def with_note(self, note: str) -> "Curve":
        return replace(self, notes=(*self.notes, note))

    def without_phase(self) -> "Curve":
        """The size of a coherence, for when its phase wanders too much to be fitted."""
        outward = self.values / np.maximum(self.sizes, _LEAST_ERROR)[:, None]
        return replace(
            self,
            values=self.sizes[:, None],
            stderr=self.size_errors[:, None],
            bias=np.einsum("tc,tcb->tb", outward, self.bias)[:, None],
            floor=NOISE_FLOOR,
        )


class _Quadratures(NamedTuple):
    """The arrays of a phased `Curve` at all times of its series, with NaN where a part is missing."""

    values: np.ndarray
    stderr: np.ndarray
    bias: np.ndarray


def curve_of(series: Series) -> Curve:
    """The coherence where both quadratures were measured, and otherwise the distance or the population.

    Raises:
        InputError: The measurements cannot tell a revival from a rotation, or have too few times.
    """
    if len(series.times) < FEWEST_TIMES:
        raise InputError(
            f"{series.name!r} has rows for {len(series.times)} of the {FEWEST_TIMES} times that a revival "
            "needs at least. Check the spelling of its name, or measure about 50 times."
        )
    if series.distance is not None:
        return _distance(series, series.distance)
    quadratures = [readings.values[:, :2] for name, readings in series.bloch.items() if name in _PHASES]
    if np.isfinite(quadratures).any():
        return _coherence(series)
    return _population(series)


def _distance(series: Series, distance: Readings) -> Curve:
    values, stderr = distance
    # Whoever took the size of a noisy vector left a floor under it, and no negative values.
    floor = NOISE_FLOOR / 2 if values.min() >= 0 else 0.0
    curve = _curve(series, values[:, None], stderr[:, None], np.zeros((len(values), 1, 2)), floor)
    run = max(len(values) // 5, 1)
    if np.convolve(values, np.ones(run), "valid").min() < -2.5 * np.sqrt(run) * np.median(curve.stderr):
        # A stretch below zero shows that the signal's baseline was not calibrated exactly.
        curve = replace(curve, bias=np.tile([1.0, 0.0], (len(values), 1, 1)))
    if (values < -0.1 - 4 * curve.size_errors).any():
        raise InputError(
            f"{series.name!r}: the distance falls to {values.min():g}, and a distance is never negative. "
            "If it is one quadrature, precession and a revival look alike in it. Give both, as x and y."
        )
    return replace(curve, derived=True)


def _population(series: Series) -> Curve:
    """The trace distance between the evolved |0> and |1>. An unmeasured |0> is taken to stay."""
    absent = Readings(*np.full((2, len(series.times), 3), np.nan))
    ground, excited = (series.bloch.get(name, absent) for name in "01")
    if not np.isfinite(excited.values[:, 2]).any():
        raise InputError(
            f"{series.name!r} shows neither a coherence nor a decay. "
            "Prepare + and measure X and Y, or prepare 1 and measure Z."
        )
    paired = np.isfinite(ground.values[:, 2])[np.isfinite(excited.values[:, 2])].all()
    z, error = (ground.values[:, 2], ground.stderr[:, 2]) if paired else (1.0, 0.0)
    values, stderr = np.abs(z - excited.values[:, 2]) / 2, np.hypot(error, excited.stderr[:, 2]) / 2
    bias = np.tile([0.0 if paired else 0.5, 0.0], (len(values), 1, 1))
    curve = _curve(series, values[:, None], stderr[:, None], bias, _NOISE_FLOOR_OF_ONE if paired else 0.0)
    note = "only Z was measured, so this is the distance between |0> and |1>, taking the qubit as undriven"
    return curve.with_note(note)


def _coherence(series: Series) -> Curve:
    whole = _pooled_quadratures(series, _PHASES)
    if np.isfinite(whole.values).all(axis=1).sum() < FEWEST_TIMES:
        raise InputError(
            f"{series.name!r} has one quadrature only, in which precession and a revival look alike. "
            "Measure both X and Y at each time."
        )
    curve = _curve(series, *whole)
    on_x, on_y = (_pooled_quadratures(series, axis) for axis in _AXES)
    if _directions_of_disagreement(on_x, on_y, curve):
        note = "the states on the X and Y axes evolve differently, so only + and - are used"
        curve = _curve(series, *on_x).with_note(note)
    curve = _allowing_for_z(series, curve)
    # Relaxation towards one state moves + and - along one line, and leaves their distance right. If they
    # part in both directions, the frequency changed between them, and pooling them would make a beat.
    plus, minus = (_pooled_quadratures(series, [name]) for name in "+-")
    if curve.phased and _directions_of_disagreement(plus, minus, curve) == 2:
        note = "+ and - precess differently, as if measured in different jobs, so only + is used"
        return replace(_curve(series, *plus), doubt=curve.doubt).with_note(note)
    return curve


def _pooled_quadratures(series: Series, prepared: Iterable[str]) -> _Quadratures:
    """Values, errors and bias of c(t). Each reading, turned back by its state's phase, gives one part."""
    size = len(series.times)
    count, total, variance = np.zeros((3, size, 2))
    bias = np.zeros((size, 2, 2))
    for name in sorted(series.bloch.keys() & prepared):
        values, stderr = series.bloch[name]
        for basis, direction in enumerate((1, 1j)):
            turned = direction * np.conj(_PHASES[name])
            part, sign = (0, turned.real) if turned.real else (1, turned.imag)
            seen = np.isfinite(values[:, basis])
            count[seen, part] += 1
            total[seen, part] += sign * values[seen, basis]
            variance[seen, part] += stderr[seen, basis] ** 2
            bias[seen, part] += sign * np.array([1, -1 if basis else 1])
    count[count == 0] = np.nan
    return _Quadratures(total / count, np.sqrt(variance) / count, bias / count[..., None])


def _directions_of_disagreement(first: _Quadratures, second: _Quadratures, pooled: Curve) -> int:
    """In how many directions two measurements of c(t) differ by more than their errors explain."""
    difference = first.values - second.values
    both = np.isfinite(difference).all(axis=1)
    if both.sum() <= FEWEST_TIMES:
        return 0
    centred = difference[both] - np.median(difference[both], axis=0)  # the readout's bias is constant
    centred = np.delete(centred, np.hypot(*centred.T).argmax(), axis=0)  # one stray value proves nothing
    variances = np.linalg.eigvalsh(centred.T @ centred / len(centred))
    if pooled.stated:
        noise = np.nanmean((first.stderr**2 + second.stderr**2)[both])
    else:  # the pooled curve may hold four states, each with twice its error
        noise = 8 * np.mean(pooled.stderr**2)
    # The larger of two variances of pure noise lies far above their mean where the times are few.
    return int(np.sum(variances > (2 + 20 / len(centred)) * noise + _PREPARATION_ERROR**2))


def _allowing_for_z(series: Series, curve: Curve) -> Curve:
    """A rotation out of the equator shrinks |c| and restores it, with no memory at all."""
    kept = np.isin(series.times, curve.times)
    pair = next(axis for axis in _AXES if series.bloch.keys() & axis)
    z = [series.bloch[name].values[kept, 2] for name in pair if name in series.bloch]
    margin = 0.1 + 4 * curve.size_errors
    if len(z) == 2 and np.isfinite(z).all():
        height = (z[0] - z[1]) / 2
        if (np.abs(height) > margin).sum() < 2:
            return curve
        flat = curve.without_phase()
        note = "the states leave the equator, so z enters their distance"
        return replace(flat, values=np.hypot(flat.values, height[:, None])).with_note(note)
    # No channel that is symmetric about Z takes a state from the equator to |c|² + |z| > 1.
    if z and (curve.sizes**2 + np.abs(z[0]) > 1 + margin / 2).mean() > 0.1:
        return replace(curve, doubt="the state turns out of the equator; measure + and - in X, Y and Z")
    return curve


def _curve(
    series: Series, values: np.ndarray, stderr: np.ndarray, bias: np.ndarray, floor: float = 0.0
) -> Curve:
    """Leave out the times that are incomplete, and give every value an error."""
    kept = np.isfinite(values).all(axis=1)
    if kept.sum() < FEWEST_TIMES:
        raise InputError(
            f"{series.name!r} is fully measured at {kept.sum()} times, and a revival needs at least "
            f"{FEWEST_TIMES} to show. Measure about 50."
        )
    values, stderr = values[kept], stderr[kept]
    if stated := bool((stderr > 0).any()):
        # An error of 0 marks the point by which the others were divided.
        stderr = np.where(stderr > 0, stderr, stderr[stderr > 0].min())
    else:
        stderr = np.full(
            values.shape, _scatter(np.hypot(*values.T) if values.shape[1] == 2 else values[:, 0])
        )
    notes = () if kept.all() else (f"{(~kept).sum()} times lack a measurement, and are left out",)
    stderr = np.maximum(stderr, _LEAST_ERROR)
    return Curve(
        series.name, series.times[kept], series.unit, values, stderr, stated, bias[kept], floor, notes
    )


def _scatter(sizes: np.ndarray) -> float:
    """A first guess at the noise, from second differences, whose median ignores a few sharp turns."""
    return float(np.median(np.abs(np.diff(sizes, 2))) / 0.6745 / np.sqrt(6))
