"""From a curve's direct fit and the kernel model to its measure, interval and verdict."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from qnm_hw.process import verdict as verdicts
from qnm_hw.process.causes import Diagnosis, diagnose
from qnm_hw.process.couplers import with_spectators
from qnm_hw.process.curves import Curve, curve_of
from qnm_hw.process.direct_fit import DirectFit, direct_fits
from qnm_hw.process.fitting import BIAS
from qnm_hw.process.kernel_model import kernel_estimate
from qnm_hw.process.posterior import draw_curves
from qnm_hw.process.series import Series
from qnm_hw.process.verdict import LEAST_CONTRAST, LEAST_MEASURE, Revival
from qnm_hw.process.window import rises
from qnm_hw.progress import progress_bar

# The draws lie around one optimum of each form, and a form of many parameters has others. So the interval
# widens by this share of the measure for each parameter past those of a single beat, as simulations asked.
_ALLOWANCE, _PARAMETERS_OF_A_BEAT = 0.004, 4
# The noisier a curve, the more its measure rests on the forms, which may not hold it. So the interval of a
# measure of 0.1 or more also widens by this times the variance of a value. Simulations gave the factor.
_NOISE_ALLOWANCE = 3.0
# Values that scatter over 1.5 times their stated errors about the best fit hold rises that it has smoothed
# over. The upper end allows for this many, each as high as the excess; a few simulated curves asked for it.
_POOR_FIT, _MISSED_RISES = 1.5, 15
_CURVES_A_TASK = 50  # about two seconds of work, which repays the start of a process


class Band(NamedTuple):
    """The fitted |c(t)|, and the range that holds 95% of the drawn curves at each time."""

    times: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class CurveEstimate:
    """How non-Markovian one series is, between its first time and its last.

    Attributes:
        name: That of the series.
        non_markovianity: The sum of all rises of |c(t)|.
        interval: Its 95% interval.
        verdict: "non-Markovian", "no revival" or "undecided".
        notes: Why the verdict is undecided, and what was assumed.
        revivals: The rises of the fitted curve, if the verdict is non-Markovian.
        contrast: The size at time 0, by which the curve was divided.
        from_fit: The direct fit's own estimate.
        from_kernel: The kernel model's own estimate.
        curve: The values, less the readout's bias and over the contrast, with the errors that the fit found.
        band: The fitted curve.
    """

    name: str
    non_markovianity: float
    interval: tuple[float, float]
    verdict: str
    notes: list[str]
    revivals: list[Revival]
    contrast: float
    from_fit: float
    from_kernel: float
    curve: Curve
    band: Band
    diagnosis: Diagnosis

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "non_markovianity": self.non_markovianity,
            "interval": list(self.interval),
            "verdict": self.verdict,
            "notes": self.notes,
            "window": self.curve.times[[0, -1]].tolist(),
            "revivals": [revival._asdict() for revival in self.revivals],
            "contrast": self.contrast,
            "from_fit": self.from_fit,
            "from_kernel": self.from_kernel,
            **self.diagnosis.as_json(),
        }

    @property
    def interval_text(self) -> str:
        low, high = self.interval
        return f"{low:.2f} or more" if high >= len(self.curve.times) - 1 else f"{low:.2f} to {high:.2f}"

    def __repr__(self) -> str:
        return f"{self.name!r}: N = {self.non_markovianity:.2f} ({self.interval_text}), {self.verdict}"


def assess(series: list[Series]) -> list[CurveEstimate]:
    """Estimate each curve, on all cores if there are many. The same curve always gets the same answer."""
    curves = with_spectators(series)
    if len(curves) <= _CURVES_A_TASK:
        return _assess_together(curves)
    from joblib import Parallel, cpu_count, delayed

    tasks = np.array_split(np.arange(len(curves)), ceil(len(curves) / _CURVES_A_TASK))
    parallel = Parallel(min(cpu_count(), len(tasks)), return_as="generator")
    estimates = []
    with progress_bar("Estimating", len(tasks)) as advance:
        for done in parallel(delayed(_assess_together)([curves[k] for k in task]) for task in tasks):
            estimates += done
            advance()
    return estimates


def _assess_together(series: list[Series]) -> list[CurveEstimate]:
    curves = [curve_of(each) for each in series]
    estimates = {place: _assess(fit, diagnose(series[place])) for place, fit in direct_fits(curves)}
    return [estimates[place] for place in range(len(curves))]


def _assess(fit: DirectFit, diagnosis: Diagnosis) -> CurveEstimate:
    window, rng = fit.window, np.random.default_rng(0)
    drawn = draw_curves(fit.explanations, rng)
    contrasts = np.maximum(np.abs(drawn[:, :1]), LEAST_CONTRAST) if window.anchored else np.ones((1, 1))
    contrast, drawn = float(np.median(contrasts)), drawn[:, 1:] / contrasts
    measures, sizes = rises(drawn), np.abs(drawn)
    ranks = (len(sizes) * np.array([0.5, 0.025, 0.975])).astype(int)
    band = Band(window.origin + window.length * window.fine[1:], *np.sort(sizes, axis=0)[ranks])
    curve = replace(
        fit.curve,
        values=(fit.curve.values - fit.curve.bias @ fit.best.parameters[BIAS]) / contrast,
        stderr=fit.curve.stderr * fit.likeliest.noise / contrast,
    )

    from_fit = float(np.median(measures))
    from_kernel, kernel_error = kernel_estimate(curve, window, rng)
    value = _combined(measures, from_kernel, kernel_error)
    least, most = _range(measures, value, fit.best.form.prior.shape[1])
    error = float(np.median(curve.size_errors))
    margin = _NOISE_ALLOWANCE * error**2 * min(value / 0.1, 1)
    most = max(most + margin, error / 2)  # no rise below the noise is ever ruled out

    at_times, revivals = band.middle[window.measured - 1], _revivals(band)
    rises_clearly = least > LEAST_MEASURE and verdicts.stands_out(fit, curve, at_times)
    fault = verdicts.what_may_fake_a_revival(fit, revivals, band.low.max()) if rises_clearly else ""
    revives = rises_clearly and not fault and not curve.doubt
    doubt = verdicts.why_undecidable(fit, at_times, revivals, from_fit)
    if not doubt and not rises_clearly:
        doubt = verdicts.what_may_hide_any_revival(fit)
    if doubt:
        seen = np.diff(sizes[:, window.measured - 1]).clip(0).sum(axis=1)
        # Nothing bounds what happens between the times, so the upper end allows a full revival in each step.
        least, most = float(np.quantile(seen, 0.025)), max(most, len(window.t) - 1.0)
        verdict = verdicts.UNDECIDED
    elif revives:
        verdict, most = verdicts.NON_MARKOVIAN, most + _MISSED_RISES * _excess_scatter(fit) / contrast
    else:
        most = max(most, from_kernel)  # the kernel model may see a revival that the fits have missed
        doubt = fault or verdicts.what_may_hide_a_small_revival(fit, measures, most)
        verdict = verdicts.UNDECIDED if doubt else verdicts.NO_REVIVAL

    notes = [doubt, *curve.notes] if doubt else list(curve.notes)
    if not window.anchored:
        notes.append("the times begin late, so the curve is not divided by its contrast at time 0")
    least = min(max(least - margin, LEAST_MEASURE), value) if revives else 0.0
    interval = (least, max(most, value))
    shown = revivals if verdict == verdicts.NON_MARKOVIAN else []
    return CurveEstimate(
        curve.name,
        value,
        interval,
        verdict,
        notes,
        shown,
        contrast,
        from_fit,
        from_kernel,
        curve,
        band,
        diagnosis,
    )


def _combined(measures: np.ndarray, from_kernel: float, kernel_error: float) -> float:
    """A mean of the two estimates, in which the sharper counts for more.

    Both rest on the same data, so their errors do not average out, and the weights are steeper than for
    independent estimates. A kernel model that lies far from the fit has met a curve unlike its family.
    """
    below, from_fit, above = np.quantile(measures, [0.16, 0.5, 0.84]).tolist()
    fit_error, difference = (above - below) / 2, from_kernel - from_fit
    share = fit_error**4 / (fit_error**4 + (kernel_error**2 + difference**2) ** 2 + 1e-16)
    return from_fit + min(share, 0.5) * difference  # its error, taken over its family, runs low


def _range(measures: np.ndarray, value: float, parameters: int) -> tuple[float, float]:
    """The middle 95% of the drawn measures, stretched as far as the kernel model has moved the estimate."""
    least, median, most = np.quantile(measures, [0.025, 0.5, 0.975]).tolist()
    allowance = _ALLOWANCE * max(parameters - _PARAMETERS_OF_A_BEAT, 0) * value
    return least + min(value - median, 0) - allowance, most + max(value - median, 0) + allowance


def _excess_scatter(fit: DirectFit) -> float:
    if not fit.curve.stated:
        return 0.0
    return float(np.sqrt(max(fit.likeliest.noise**2 - _POOR_FIT**2, 0)) * np.median(fit.curve.size_errors))


def _revivals(band: Band) -> list[Revival]:
    rising = np.r_[False, np.diff(band.middle) > 0, False]
    starts, ends = np.flatnonzero(np.diff(rising)).reshape(-1, 2).T
    found = np.column_stack([band.times[starts], band.times[ends], band.middle[ends] - band.middle[starts]])
    return [Revival(*row) for row in found.tolist() if row[2] > LEAST_MEASURE / 2]
