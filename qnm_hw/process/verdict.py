"""Whether a curve revives, and the reasons for which that may stay open."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import isotonic_regression

from qnm_hw.process.curves import Curve
from qnm_hw.process.direct_fit import DirectFit
from qnm_hw.process.fitting import CONTRAST, DETUNING

NON_MARKOVIAN, NO_REVIVAL, UNDECIDED = "non-Markovian", "no revival", "undecided"
LEAST_MEASURE = 0.03  # smaller rises are within the errors of preparation and readout
LARGEST_HIDDEN = 0.2  # "no revival" means that the interval ends below this
LEAST_CONTRAST = 0.15
# Standard errors between the fit and the nearest curve that never rises. Simulated decays stay below these.
# Less is needed where the phase is known, since a change of sign is further evidence.
_SIGNIFICANCE_WITH_PHASE, _SIGNIFICANCE_WITHOUT = 1.8, 3.0
_FEWEST_TIMES = 6
_FEWEST_TIMES_A_REVIVAL = 3.2  # at 2 a beat turns into a slower one
_LARGE_REVIVAL = 0.15
_LARGEST_STEP = 0.75  # of the size, between two neighbouring times
_LARGEST_GAP = 0.3  # of the window
_FEWEST_TIMES_FOR_A_GLITCH = 15  # among fewer, a true revival may well show at one time only


class Revival(NamedTuple):
    """One rise of the fitted curve. Its times are in the file's unit."""

    start: float
    end: float
    rise: float


def stands_out(fit: DirectFit, curve: Curve, sizes: np.ndarray) -> bool:
    """Whether the fitted sizes at the measured times rise by more than noise or a glitch would."""
    # Where the values stray much further than their errors say, their own scatter counts.
    weights = 1 / np.maximum(curve.size_errors**2, uniform_filter1d((curve.sizes - sizes) ** 2, 7) / 2)
    falling = isotonic_regression(sizes, weights=weights, increasing=False).x
    needed = _SIGNIFICANCE_WITH_PHASE if curve.phased else _SIGNIFICANCE_WITHOUT
    return weights @ (sizes - falling) ** 2 > needed**2 and not _has_glitch(fit)


def why_undecidable(fit: DirectFit, sizes: np.ndarray, revivals: list[Revival], measure: float) -> str:
    """Why the measurements bound the measure from below at best; or nothing."""
    curve, window, parameters = fit.curve, fit.window, fit.best.parameters
    if curve.doubt:
        return curve.doubt
    if curve.sizes.max() < LEAST_CONTRAST or abs(parameters[CONTRAST]) < 2 * np.median(curve.size_errors):
        return "there is too little signal; check the preparation and the readout"
    peaks = np.interp([r.end for r in revivals if r.rise > _LARGE_REVIVAL], curve.times, range(len(sizes)))
    between_times = measure - np.diff(sizes).clip(0).sum()
    # A real curve that changes its sign at every step looks like a slow one that precesses by half a turn.
    alternates = curve.phased and abs(abs(parameters[DETUNING]) - np.pi / window.step) < 1
    if (
        len(sizes) < _FEWEST_TIMES
        or np.abs(np.diff(sizes)).max() > _LARGEST_STEP
        or between_times > max(0.3, measure / 2)
        or (len(peaks) > 1 and np.diff(peaks).mean() < _FEWEST_TIMES_A_REVIVAL)
        or alternates
    ):
        return "sampled too coarsely; measure at more times, or over a shorter window"
    return ""


def what_may_hide_a_revival(fit: DirectFit, measures: np.ndarray, most: float) -> str:
    """Why a curve with no established revival may have one all the same; or nothing."""
    noise, error = fit.likeliest.noise, np.median(fit.curve.size_errors)
    if fit.curve.stated and noise > 2 and noise * error > LARGEST_HIDDEN / 5:
        return "the values scatter far beyond their errors, as a beat that is faster than the sampling would"
    if np.diff(fit.window.t).max() > _LARGEST_GAP:
        return "a gap between two times is long enough to hide a revival"
    if most <= LARGEST_HIDDEN and np.quantile(measures, 0.1) <= LEAST_MEASURE:
        return ""
    if _has_glitch(fit):
        return "one time alone strays from a plain decay; measure again, and more closely around it"
    return "the noise may hide a revival; take more shots or more times"


def _has_glitch(fit: DirectFit) -> bool:
    """Whether a plain decay misses one time by more than all the others together."""
    *others, worst = np.sort(np.mean(fit.decay_residuals**2, axis=1)) / max(fit.likeliest.noise, 1.0) ** 2
    excess = sum(others) - len(others)
    return len(others) >= _FEWEST_TIMES_FOR_A_GLITCH and worst > max(12, excess, 4 * others[-1])
