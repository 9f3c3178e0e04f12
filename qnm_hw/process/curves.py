"""From what was measured of a process to the curves whose rises are summed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.process.series import EQUATOR, LEAST_ERROR, STATES, Readings, Series, scatter

_FEWEST_TIMES = 3
_AXES = (("+", "-"), ("+i", "-i"))
# The mean size of pure noise in two quadratures is 1.25 standard errors, and less where there is signal.
NOISE_FLOOR = 1.15
_NOISE_FLOOR_OF_ONE = 0.8  # the mean size of pure noise in one component, √(2/π)
_PREPARATION_ERROR = 0.05  # two states' curves may differ this much through faulty pulses alone
_PROBABILITIES = (
    "x and y are never negative and lie around 0.5, so they look like probabilities; "
    "give expectation values, which are 1 - 2p for a probability p of reading 1"
)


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
    pair: tuple[int, int, int] | None = None  # the Bloch direction of the two states, if it is known
    derived: bool = False  # the file gives distances, from which the readout's bias cannot be removed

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
        outward = self.values / np.maximum(self.sizes, LEAST_ERROR)[:, None]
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


def check_series(series: Series) -> None:
    """Raise an InputError for too few times, and for probabilities in place of a Bloch vector."""
    if len(series.times) < _FEWEST_TIMES:
        raise InputError(
            f"{series.name!r} has rows for {len(series.times)} of the {_FEWEST_TIMES} times that a revival "
            "needs at least. Check the spelling of its name, or measure about 50 times."
        )
    names = sorted(series.bloch.keys() & EQUATOR)
    if not names or series.times[0] > series.times[1] / 2:
        return
    # Across the prepared state a component starts at 0, and its probability at 1/2.
    values = np.array([series.bloch[name].values[:, :2] for name in names])
    across = values[0, 0, int(EQUATOR[names[0]].real != 0)]
    if abs(across - 0.5) < 0.15 and _never_negative(values) and np.nanmax(np.abs(values - across)) > 0.2:
        raise InputError(f"{series.name!r}: {_PROBABILITIES}.")


def _never_negative(values: np.ndarray) -> bool:
    return not (values < -_PREPARATION_ERROR).any()


def fully_measured(series: Series) -> list[str]:
    """The preparations that were measured in X, Y and Z at the same times."""
    whole = {name: np.isfinite(readings.values).all(axis=1) for name, readings in series.bloch.items()}
    names = [name for name, times in whole.items() if times.sum() > len(times) / 2]
    return names if np.all([whole[name] for name in names], axis=0).sum() >= _FEWEST_TIMES else []


def is_driven(series: Series) -> bool:
    """Whether states are seen to turn between Z and the equator, which shrinks |c| and restores it."""
    turned = []
    for name, (values, stderr) in series.bloch.items():
        margins = 0.1 + 4 * np.nan_to_num(stderr.max(axis=1, where=stderr > 0, initial=0.02))
        if name not in EQUATOR:
            turned.append(margins < np.abs(values[:, :2]).T)
            continue
        # No channel that is symmetric about Z takes a state from the equator to |c|² + |z| > 1, or to both
        # sides of it, or gives two such states different heights.
        turned.append(np.sum(values[:, :2] ** 2, axis=1) + np.abs(values[:, 2]) > 1 + margins * 3 / 4)
        turned.append(min(values[:, 2] > margins, values[:, 2] < -margins, key=np.sum))
        for other in series.bloch.keys() & EQUATOR:
            turned.append(np.abs(values[:, 2] - series.bloch[other].values[:, 2]) > 2 * margins)
    return any(each.sum() > 2 for each in turned)


def curves_of(series: Series) -> list[Curve]:
    """The distances that a series determines if the qubit is undriven: the coherence, then the population.

    Raises:
        InputError: The measurements cannot tell a revival from a rotation, or have too few times.
    """
    if series.distance is not None:
        return [_distance(series, series.distance)]
    quadratures = [readings.values[:, :2] for name, readings in series.bloch.items() if name in EQUATOR]
    curves = [_coherence(series)] if np.isfinite(quadratures).any() else []
    if "1" in series.bloch and np.isfinite(series.bloch["1"].values[:, 2]).sum() >= _FEWEST_TIMES:
        curves.append(_population(series))
    if not curves:
        raise InputError(
            f"{series.name!r} shows neither a coherence nor a decay. "
            "Prepare + and measure X and Y, or prepare 1 and measure Z."
        )
    if is_driven(series):
        doubt = "the state turns towards or away from Z; full tomography tells a drive from memory"
        return [replace(curves[0], doubt=doubt)]
    return curves[:1] if curves[0].doubt else curves


def _distance(series: Series, distance: Readings) -> Curve:
    values, stderr = distance
    # The norm of a noisy vector is never negative, and has a noise floor.
    floor = NOISE_FLOOR / 2 if values.min() >= 0 else 0.0
    curve = without_gaps(series, values[:, None], stderr[:, None], floor=floor)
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
    ground, excited = series.bloch.get("0", absent), series.bloch["1"]
    paired = np.isfinite(ground.values[:, 2])[np.isfinite(excited.values[:, 2])].all()
    z, error = (ground.values[:, 2], ground.stderr[:, 2]) if paired else (1.0, 0.0)
    values, stderr = np.abs(z - excited.values[:, 2]) / 2, np.hypot(error, excited.stderr[:, 2]) / 2
    bias = np.tile([0.0 if paired else 0.5, 0.0], (len(values), 1, 1))
    curve = without_gaps(
        series, values[:, None], stderr[:, None], bias, _NOISE_FLOOR_OF_ONE if paired else 0.0
    )
    what = "the distance between |0> and |1> in Z" if paired else "the population that is left in |1>"
    return replace(curve, pair=STATES["0"]).with_note(f"this is {what}, taking the qubit as undriven")


def _coherence(series: Series) -> Curve:
    """The coherence, pooled over all states on the equator."""
    whole = _pooled_quadratures(series, EQUATOR)
    if np.isfinite(whole.values).all(axis=1).sum() < _FEWEST_TIMES:
        raise InputError(
            f"{series.name!r} has one quadrature only, in which precession and a revival look alike. "
            "Measure both X and Y at each time."
        )
    pooled = without_gaps(series, *whole)
    axes = [axis for axis in _AXES if series.bloch.keys() & axis]
    on_axes = [_pooled_quadratures(series, axis) for axis in axes]
    if len(axes) == 1 or not _directions_of_disagreement(on_axes[0], on_axes[1], pooled):
        return _along(axes[0], series, pooled)
    curve = _along(axes[0], series, without_gaps(series, *on_axes[0]))
    # A drive about one axis leaves that axis alone, and shrinks and restores the other.
    first, second = (np.hypot(*each.values.T) for each in on_axes)
    if np.nanmean((first - second) ** 2) > 8 * np.mean(pooled.stderr**2) + 0.1**2:
        return replace(
            curve, doubt="the X and Y axes shrink differently, as under a drive; measure Z as well"
        )
    return curve.with_note("the X and Y axes precess differently, so only the states on X are used")


def _along(axis: tuple[str, str], series: Series, curve: Curve) -> Curve:
    """Check the pooled coherence of two opposite states, and give it their Bloch direction."""
    # Relaxation towards one state moves opposite states along one line, and leaves their distance right. If
    # they part in both directions, the frequency changed between them, and pooling them would make a beat.
    first, second = (_pooled_quadratures(series, [name]) for name in axis)
    if _directions_of_disagreement(first, second, curve) == 2:
        note = "{0} and {1} precess differently, as if measured in different jobs, so only {0} is used"
        curve = without_gaps(series, *first).with_note(note.format(*axis))
    values = curve.values
    starts_as_prepared = curve.times[0] <= curve.times[1] / 2 and abs(values[0, 1]) < 0.1
    if np.sum(curve.sizes > 1.1 + 4 * curve.size_errors) > 1:
        doubt = "x and y are too large for a Bloch vector, as probabilities or two different jobs would be"
        curve = replace(curve, doubt=doubt)
    elif (
        _never_negative(values) and not starts_as_prepared and np.abs(values.mean(axis=0) - 0.5).max() < 0.15
    ):
        curve = replace(curve, doubt=_PROBABILITIES)
    return replace(curve, pair=STATES[axis[0]])


def _pooled_quadratures(series: Series, prepared: Iterable[str]) -> _Quadratures:
    """Values, errors and bias of c(t). Each reading, turned back by its state's phase, gives one part."""
    size = len(series.times)
    count, total, variance = np.zeros((3, size, 2))
    bias = np.zeros((size, 2, 2))
    for name in sorted(series.bloch.keys() & prepared):
        values, stderr = series.bloch[name]
        for basis, direction in enumerate((1, 1j)):
            turned = direction * np.conj(EQUATOR[name])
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
    if both.sum() <= _FEWEST_TIMES:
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


def without_gaps(
    series: Series, values: np.ndarray, stderr: np.ndarray, bias: np.ndarray | None = None, floor: float = 0.0
) -> Curve:
    """Leave out the times that are incomplete, and give every value an error."""
    kept = np.isfinite(values).all(axis=1)
    if kept.sum() < _FEWEST_TIMES:
        raise InputError(
            f"{series.name!r} is fully measured at {kept.sum()} times, and a revival needs at least "
            f"{_FEWEST_TIMES} to show. Measure about 50."
        )
    whole, values, stderr = values, values[kept], stderr[kept]
    if stated := bool((stderr > 0).any()):
        # An error of 0 marks the point by which the others were divided.
        stderr = np.where(stderr > 0, stderr, stderr[stderr > 0].min())
    else:
        stderr = np.full(values.shape, scatter(np.hypot(*values.T) if values.shape[1] == 2 else values[:, 0]))
    partial = np.sum(np.isfinite(whole).any(axis=1) & ~kept)
    notes = (f"{partial} times lack a quadrature, and are left out",) if partial else ()
    bias = np.zeros((*values.shape, 2)) if bias is None else bias[kept]
    stderr = np.maximum(stderr, LEAST_ERROR)
    return Curve(series.name, series.times[kept], series.unit, values, stderr, stated, bias, floor, notes)
