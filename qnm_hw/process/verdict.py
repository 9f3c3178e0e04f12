"""Whether a curve revives, and the reasons for which that may stay open."""

from typing import NamedTuple

import numpy as np

from qnm_hw.process.curves import Curve
from qnm_hw.process.direct_fit import DirectFit
from qnm_hw.process.fitting import BIAS, CONTRAST, DETUNING

NON_MARKOVIAN, NO_REVIVAL, UNDECIDED = "non-Markovian", "no revival", "undecided"
LEAST_MEASURE = 0.03  # smaller rises are within the errors of preparation and readout
LARGEST_HIDDEN = 0.2  # "no revival" means that the interval ends below this
LEAST_CONTRAST = 0.15  # dividing by less would turn a readout bias into a large revival
# Standard errors between the fit and the nearest curve that never rises. Simulated decays stay below these.
# Less is needed where the phase is known, since a change of sign is further evidence.
_SIGNIFICANCE_WITH_PHASE, _SIGNIFICANCE_WITHOUT = 1.8, 3.0
_FEWEST_TIMES = 6
_FEWEST_TIMES_A_REVIVAL = 3.2  # at 2 a beat turns into a slower one
_LARGE_REVIVAL = 0.15  # smaller ones, which may be noise, do not count towards that
_LARGEST_UNSEEN = 0.3  # of the measure, or half of it, may lie between the times
_LARGEST_STEP = 0.75  # of the size, between two neighbouring times
_LARGEST_GAP = 0.3  # of the window
_FEWEST_TIMES_FOR_A_GLITCH = 10  # among fewer, a true revival may well show at one time only
_GLITCH_MISFIT = 12.0  # a time's mean squared residual: 3.5 standard errors, where noise gives 1
_LARGEST_SIZE = 1.1  # over that at time 0. No process passes 1, but the first value has its errors too
# A readout bias of 0.04, as IBM's qubits have, makes the size of a precessing vector swing by this much.
_RIPPLE_OF_A_BIAS = 0.08
_LARGEST_IMBALANCE = 0.1  # between X and Y, that faulty pulses or mixers are taken to cause
_LEAST_MEASURED_SCATTER = 0.005  # that of 40,000 shots; a smoother curve is taken to be calculated


class Revival(NamedTuple):
    """One rise of the fitted curve. Its times are in the file's unit."""

    start: float
    end: float
    rise: float


def stands_out(fit: DirectFit, curve: Curve, sizes: np.ndarray) -> bool:
    """Whether the fitted sizes at the measured times rise by more than noise or a glitch would."""
    from scipy.ndimage import uniform_filter1d
    from scipy.optimize import isotonic_regression

    # Where the values stray much further than their errors say, their own scatter counts.
    weights = 1 / np.maximum(curve.size_errors**2, uniform_filter1d((curve.sizes - sizes) ** 2, 7) / 2)
    falling = isotonic_regression(sizes, weights=weights, increasing=False).x
    needed = _SIGNIFICANCE_WITH_PHASE if curve.phased else _SIGNIFICANCE_WITHOUT
    return weights @ (sizes - falling) ** 2 > needed**2 and not _has_glitch(fit)


def what_may_fake_a_revival(fit: DirectFit, revivals: list[Revival], peak: float) -> str:
    """Which fault of the measurement would explain a rise that stands out; or nothing.

    `peak` is the largest size that the curve surely reaches, over its size at time 0.
    """
    curve, largest = fit.curve, max((revival.rise for revival in revivals), default=0.0)
    if peak > _LARGEST_SIZE:
        return "the curve rises above its size at time 0, which no process can do; check the preparation"
    if curve.derived and largest < _RIPPLE_OF_A_BIAS:
        return "a biased readout could make rises this small in a distance; give counts or Bloch vectors"
    if largest < LEAST_MEASURE:
        return "each rise is so small that a drift of the device could make it; measure again, shuffled"
    if not curve.phased:
        return ""
    scatter = np.sqrt(fit.likeliest.misfit / curve.values.size) * np.median(curve.stderr)
    if scatter > _LEAST_MEASURED_SCATTER and not curve.values.any(axis=0).all():
        return "x or y is exactly 0 throughout, and in one quadrature precession looks like a revival"
    if _is_imbalanced_decay(fit):
        return "the rises follow the precession, as if X and Y were measured unequally; prepare +i as well"
    return ""


def _is_imbalanced_decay(fit: DirectFit) -> bool:
    """Whether a plain decay fits, once X and Y may differ a little in gain, angle and share of z."""
    curve, decay = fit.curve, fit.decay
    values = curve.values - fit.decay_residuals * curve.stderr - curve.bias @ decay.parameters[BIAS]
    coherence = values @ [1, 1j]
    relaxed = np.abs(coherence[0]) - np.abs(coherence)  # z grows about as the coherence shrinks
    faults = [coherence.conj(), relaxed]
    refit = [coherence, coherence * fit.window.t, np.ones_like(coherence)]
    terms = np.array([turn * term for term in faults + refit for turn in (1, 1j)]).view(float)
    terms /= curve.stderr.ravel()
    # Each term is held small, since without precession a fault cannot be told from the decay itself.
    amounts = np.linalg.solve(
        terms @ terms.T + np.eye(len(terms)) / _LARGEST_IMBALANCE**2, terms @ fit.decay_residuals.ravel()
    )
    misfit = np.sum((fit.decay_residuals.ravel() - amounts @ terms) ** 2)
    # The decay has no more parameters than a beat, so it need only come within two standard errors.
    explained = misfit < fit.likeliest.misfit + 4 * fit.likeliest.noise**2
    return bool(explained and np.abs(amounts).max() < _LARGEST_IMBALANCE)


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
        or between_times > max(_LARGEST_UNSEEN, measure / 2)
        or (len(peaks) > 1 and np.diff(peaks).mean() < _FEWEST_TIMES_A_REVIVAL)
        or alternates
    ):
        return "sampled too coarsely; measure at more times, or over a shorter window"
    return ""


def what_may_hide_any_revival(fit: DirectFit) -> str:
    """Why a curve with no established revival may have revivals of any size; or nothing."""
    noise, error = fit.likeliest.noise, np.median(fit.curve.size_errors)
    if fit.curve.stated and noise > 2 and noise * error > LARGEST_HIDDEN / 5:
        return "the values scatter far beyond their errors, as a beat that is faster than the sampling would"
    if np.diff(fit.window.t).max() > _LARGEST_GAP:
        return "a gap between two times is long enough to hide a revival"
    return ""


def what_may_hide_a_small_revival(fit: DirectFit, measures: np.ndarray, most: float) -> str:
    """Why a curve with no established revival may have one within its interval; or nothing."""
    if most <= LARGEST_HIDDEN and np.quantile(measures, 0.1) <= LEAST_MEASURE:
        return ""
    if _has_glitch(fit):
        return "one time alone strays from a plain decay; measure again, and more closely around it"
    return "the noise may hide a revival; take more shots or more times"


def _has_glitch(fit: DirectFit) -> bool:
    """Whether a plain decay misses one time by more than all the others together."""
    *others, worst = np.sort(np.mean(fit.decay_residuals**2, axis=1)) / max(fit.likeliest.noise, 1.0) ** 2
    excess = sum(others) - len(others)
    return len(others) >= _FEWEST_TIMES_FOR_A_GLITCH and worst > max(_GLITCH_MISFIT, excess, 4 * others[-1])
