"""From draws of a trace distance to its measure, the interval and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.curves import Curve
from qnm_hw.process.window import Rises, Window, nearest_falling, rises

NON_MARKOVIAN, NO_REVIVAL, UNDECIDED = "non-Markovian", "no revival", "undecided"
LEVEL = 0.01  # of every test
LEAST_RISE = 0.03  # smaller ones are within the errors of preparation and readout
LEAST_CONTRAST = 0.15  # dividing by less would turn a readout bias into a large revival
_LARGEST_HIDDEN = 0.2  # "no revival" means that the interval ends below this
NOISY = "the noise may hide a revival; take more shots or more times"
COARSE = "sampled too coarsely; measure at more times, or over a shorter window"


class Revival(NamedTuple):
    """One rise of the fitted curve. Its times are in the file's unit."""

    start: float
    end: float
    rise: float


class Band(NamedTuple):
    """A fitted curve, and the range that holds 95% of the drawn curves at each time."""

    times: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, draws: np.ndarray) -> "Band":
        ranks = (len(draws) * np.array([0.5, 0.025, 0.975])).astype(int)
        return cls(times, *np.sort(draws, axis=0)[ranks])


@dataclass(frozen=True, eq=False)
class DrawnCurves:
    """Curves from a fit's posterior, which start at 1, beside the values that were fitted."""

    curve: Curve  # over the contrast, with the errors that the fit found
    window: Window
    sizes: np.ndarray  # on the window's fine grid, shaped (draws, times)
    noise: float  # the scatter about the fit, over the file's errors
    smallest_rise: float  # the height from which rises can be bounded
    # Noise fills the dips of a distance between two vectors. The draws fall this far short of the fit, and,
    # as in a bootstrap's correction for bias, the fit may fall as far short of the truth.
    bias: float = 0.0

    @cached_property
    def rises(self) -> Rises:
        return rises(self.window.fine[1:], self.sizes, self.window.shortest_rise)

    @cached_property
    def band(self) -> Band:
        return Band.of(self.window.origin + self.window.length * self.window.fine[1:], self.sizes)

    @property
    def rises_surely(self) -> bool:
        """Whether the posterior rejects all curves without a rise."""
        return bool(np.mean(self.rises.summed(self.smallest_rise) == 0) <= LEVEL)

    @property
    def values_rise(self) -> bool:
        """Whether the measured sizes are `1 / LEVEL` times likelier under the fit than without its rises."""
        curve, fitted = self.curve, np.interp(self.curve.times, self.band.times, self.band.middle)
        falling = nearest_falling(fitted)
        gain = ((curve.sizes - falling) ** 2 - (curve.sizes - fitted) ** 2) / curve.size_errors**2
        return bool(gain.sum() / 2 > -np.log(LEVEL))

    def revivals(self) -> list[Revival]:
        found = rises(self.band.times, self.band.middle[None], self.window.shortest_rise * self.window.length)
        rows = np.column_stack([found.start, found.end, found.height])
        return [Revival(*row) for row in rows[found.height > LEAST_RISE / 2].tolist()]

    def measure(self, established: bool) -> MeasuredValue:
        """The sum of the rises. Its lower end leaves out small ones, and is 0 unless one is established."""
        every, counted = self.rises.summed() + self.bias, self.rises.summed(self.smallest_rise)
        low = float(np.quantile(counted, 0.025, method="weibull")) if established else 0.0
        high = max(float(np.quantile(every, 0.975, method="weibull")) + self.bias, self.smallest_rise)
        negligible = not self.rises_surely and high <= _LARGEST_HIDDEN  # so small rises are mostly noise
        return MeasuredValue(float(np.median(counted if negligible else every)), (low, high))


class Decision(NamedTuple):
    measure: MeasuredValue
    verdict: str
    notes: list[str]


def decide(drawn: DrawnCurves, without_memory: Callable[[], str]) -> Decision:
    """Test for a revival. `without_memory` says how such a process would explain the data, if one would."""
    curve, explanation = drawn.curve, ""
    if drawn.rises_surely:
        explanation = _fault(drawn) or without_memory()
    established = drawn.rises_surely and not explanation and not curve.doubt
    value, (low, high) = measure = drawn.measure(established)
    too_fast = np.median(rises(drawn.window.fine[1:], drawn.sizes).summed() - drawn.rises.summed())
    doubt = curve.doubt or _too_coarse(drawn, too_fast > max(value, _LARGEST_HIDDEN))
    if not doubt and not drawn.rises_surely:
        doubt = _what_may_hide_any_revival(drawn)
    if doubt:
        # Nothing bounds what happens between the times, so the upper end allows a full revival in each step.
        seen = np.diff(drawn.sizes[:, drawn.window.measured - 1]).clip(0).sum(axis=1)
        interval = (min(float(np.quantile(seen, 0.025)), low), max(high, len(curve.times) - 1.0))
        return Decision(MeasuredValue(value, interval), UNDECIDED, [doubt])

    if not drawn.rises_surely and high > _LARGEST_HIDDEN:
        explanation = without_memory() or NOISY
    notes = [explanation] if explanation else []
    if too_fast > drawn.smallest_rise:
        notes.append("swings at the limit of the sampling are left out; measure at more times to see them")
    return Decision(
        measure, NON_MARKOVIAN if established else UNDECIDED if explanation else NO_REVIVAL, notes
    )


def _fault(drawn: DrawnCurves) -> str:
    """Which fault of the measurement could have made a rise, and no fit would show; or nothing."""
    curve = drawn.curve
    if drawn.band.low.max() > 1.1:
        return "the curve rises above its size at time 0, which no process can do; check the preparation"
    # A readout bias of 0.04, as IBM's qubits have, makes the size of a precessing vector swing by 0.08.
    if curve.derived and np.mean(drawn.rises.summed(0.08) > 0) < 0.5:
        return "a biased readout could make rises this small in a distance; give counts or Bloch vectors"
    calculated = np.median(curve.stderr) < 0.005  # no noisier than 40,000 shots
    if curve.phased and not calculated and np.ptp(curve.values, axis=0).min() == 0:
        return "x or y is exactly 0 throughout, and in one quadrature precession looks like a revival"
    return ""


def _too_coarse(drawn: DrawnCurves, mostly_too_fast: bool) -> str:
    at_times = drawn.band.middle[drawn.window.measured - 1]
    return COARSE if mostly_too_fast or len(at_times) < 6 or np.abs(np.diff(at_times)).max() > 0.75 else ""


def _what_may_hide_any_revival(drawn: DrawnCurves) -> str:
    """Why a curve with no sure rise may have revivals of any size; or nothing."""
    if drawn.curve.stated and drawn.noise > 2 and drawn.smallest_rise > LEAST_RISE:
        return "the values scatter far beyond their errors, as a beat that is faster than the sampling would"
    if np.diff(drawn.window.t).max() > 0.3:
        return "a gap between two times is long enough to hide a revival"
    return ""
