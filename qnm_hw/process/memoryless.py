"""The test against processes without memory that look as if they had some.

A revival is established only if the fit is `1 / LEVEL` times likelier than they are. By Markov's
inequality, a Bayes factor that large arises from them at most `LEVEL` of the time.

Their parameters may drift and jump from one measurement to the next, so a Kalman filter follows them. Its
state holds the process's own parameters, the slope of a steady drift, and then for each sweep a shift of
the frequency and one of the logarithm of the decay rate.
"""

from collections.abc import Callable
from math import lgamma
from typing import NamedTuple

import numpy as np

from qnm_hw.process.curve_fit.direct_fit import DirectFit
from qnm_hw.process.curve_fit.fitting import BIAS_SPREAD, FLOOR, OWN, PRECESSION_SPREAD
from qnm_hw.process.curve_fit.forms import bounded_exp
from qnm_hw.process.curves import Curve
from qnm_hw.process.maps import dynamics
from qnm_hw.process.maps.tomography import SPAM, MapFit, prior_of
from qnm_hw.process.optimiser import log_likelihood, trust_in
from qnm_hw.process.verdict import LEVEL, NOISY

SHUFFLE = "measure all times and bases in one random order, and pass --shuffled"
DRIFT = f"a frequency that drifts during the sweep would explain it without memory; {SHUFFLE}"
JUMP = f"a T2 that jumps during the sweep would explain it without memory; {SHUFFLE}"
_STRAY = "a plain decay with a stray time would explain it; measure again, and more closely around that time"
_IMBALANCE = "the rises follow the precession, as if X and Y were measured unequally; check the pulses"
# The priors. Frequencies are in radians over the window, and chances are expected numbers in a sweep.
_DRIFTS = (0.3, 1.0, 3.0)
_JUMP_SIZE, _JUMPS, _LARGEST_JUMP = 0.6, 1.0, np.log(4)  # sizes are those of log T2
_STRAY_SIZE, _STRAYS = 0.3, 0.1
_IMBALANCE_SIZE = 0.04  # between X and Y, in gain, in angle and in their share of z
_FREQUENCY_SPREAD = 2.0  # about the plain fit's frequency, from which the filter starts
_BRANCHES = 3  # the likeliest histories of jumps and stray times that are followed for each hypothesis


class _Memoryless(NamedTuple):
    """Data, and the process without memory that the filter follows through them."""

    t: np.ndarray
    values: np.ndarray  # (times, sweeps)
    weights: np.ndarray  # 1 over the errors
    # From rows of parameters, frequency shifts and rate shifts at one time, to the values and their
    # derivatives by each of the three.
    predict: Callable[[np.ndarray, np.ndarray, np.ndarray, int], tuple[np.ndarray, ...]]
    prior: np.ndarray  # the means and the standard deviations, as two rows
    log_odds: float  # for starting from narrower priors than the fit had
    trust: float
    degrees: float
    step: float = 0.0  # how far the frequency may step between two sweeps; 0 if it cannot have drifted
    # From states and their covariances, to the χ² by which they need a negative canonical rate.
    violation: Callable[[np.ndarray, np.ndarray], np.ndarray | float] = lambda *_: 0.0
    jumping: np.ndarray | None = None  # the standard deviations of a process whose T2 jumps, if they differ
    faults: np.ndarray | None = None  # the standard deviations that allow for an imbalance


class _Hypothesis(NamedTuple):
    note: str
    start: np.ndarray  # the covariance of the first state
    wander: np.ndarray  # what it grows by over the window
    jumps: bool = True


def curve_without_memory(fit: DirectFit, shuffled: bool) -> str:
    """How a process without memory would explain a curve's revivals; or nothing."""
    note = _explanation(_decay(fit), fit.evidence, fit.likeliest.noise, shuffled)
    if note or fit.with_phase is None:
        return note
    evidence = max(fit.with_phase.evidence, fit.evidence + _random_phases(fit.curve))
    return _explanation(_decay(fit.with_phase), evidence, fit.likeliest.noise, shuffled)


def map_without_memory(fit: MapFit, shuffled: bool) -> str:
    """How a Lindblad equation would explain a whole map; or nothing."""
    rotation, damping = np.zeros((2, 12))
    rotation[dynamics.DETUNING] = 1
    damping[dynamics.TRANSVERSE_DECAYS] = fit.lindblad[SPAM:][dynamics.TRANSVERSE_DECAYS].mean()
    note = _explanation(_lindblad(fit, rotation, damping), fit.evidence, fit.noise, shuffled)
    if note or shuffled:
        return note
    # In place of the detuning and T2, the drive and all rates may change.
    rotation, damping = np.zeros((2, 12))
    rotation[dynamics.ROTATION] = fit.lindblad[SPAM:][dynamics.ROTATION]
    damping[dynamics.DAMPING] = fit.lindblad[SPAM:][dynamics.DAMPING]
    model = _lindblad(fit, rotation / np.linalg.norm(rotation), damping)
    return _explanation(model, fit.evidence, fit.noise, shuffled)


def _random_phases(sizes: Curve) -> float:
    """The log factor from the evidence for a curve's sizes to that for its quadratures with random phases."""
    count, trust, errors = len(sizes.times), trust_in(sizes.stated), sizes.size_errors
    densities = errors / (2 * np.sqrt(np.pi) * np.maximum(sizes.sizes, errors))
    return np.log(densities).sum() + lgamma((trust + count) / 2) - lgamma(trust / 2 + count)


def _decay(fit: DirectFit) -> _Memoryless:
    """A precessing decay, read through biased and unequal quadratures."""
    curve, t, before = fit.curve, fit.window.t, fit.window.origin / fit.window.length
    plain = fit.decay.parameters
    # The contrast, phase, detuning, and logarithms of rate and power; two biases; four parts of an imbalance.
    mean = np.r_[plain[:FLOOR], plain[OWN][0], np.zeros(7)]
    spread = np.r_[0.1, 0.3, _FREQUENCY_SPREAD, 0.7, 0.3, BIAS_SPREAD, np.zeros(4)]
    nudges = 1e-6 * np.eye(len(mean) + 3)[:, 1:]  # the first row is zero, for the value itself

    def predict(own: np.ndarray, shift: np.ndarray, jump: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        rows = (own[:, None] + nudges[:, :-2])[..., None]
        contrast, phase, detuning, rate, power = np.moveaxis(rows[:, :, :5], 2, 0)
        shift, jump = shift[:, None] + nudges[:, -2:-1], jump[:, None] + nudges[:, -1:]
        now, first = (
            bounded_exp(bounded_exp(power) * (rate + np.log(x + 1e-30))) for x in (before + t[k], before)
        )
        size = contrast * bounded_exp(first - now * bounded_exp(jump))
        if curve.phased:
            coherence = size * np.exp(1j * (phase + detuning * t[k] + shift * (before + t[k])))
            coherence += (rows[:, :, 7] + 1j * rows[:, :, 8]) * coherence.conj()
            values = (coherence * [1, -1j]).real + rows[:, :, 9:, 0] * (contrast - size)
        else:
            values = np.hypot(size, plain[FLOOR])
        values += rows[:, :, 5:7, 0] @ curve.bias[k].T
        slopes = (values[:, 1:] - values[:, :1]) / 1e-6
        return values[:, 0], slopes[:, :-2].swapaxes(1, 2), slopes[:, -2], slopes[:, -1]

    trust = trust_in(curve.stated)
    degrees = trust + curve.values.size
    model = _Memoryless(
        t, curve.values, 1 / curve.stderr, predict, np.array([mean, spread]), 0, trust, degrees
    )
    if not curve.phased:
        # Sizes cannot tell a beat from a Gaussian decay that jumps, but that decay has memory too.
        return model._replace(jumping=np.r_[spread[:4], 0.0, spread[5:]])
    # A beat on resonance has y = 0. Drift would need the coincidence of a frequency that stays at 0 for all
    # of the sweep in Y, and is ruled out if y is flat. Near resonance, steps are a share of the precession.
    scores = (curve.values - np.median(curve.values, axis=0)) / curve.stderr / fit.likeliest.noise
    flat = np.mean(scores**2, axis=0).min() < 1 + 2 * np.sqrt(2 / len(t))
    coherence = curve.values @ [1, 1j]
    turn = np.angle(np.sum((coherence[1:] * coherence[:-1].conj()) ** 2)) / 2
    return model._replace(
        log_odds=np.log(spread[1:3] / PRECESSION_SPREAD).sum(),
        step=0.0 if flat else np.clip(abs(turn) / fit.window.step / 4, 0.01, _DRIFTS[-1]),
        faults=np.r_[spread[:7], np.full(4, _IMBALANCE_SIZE)],
    )


def _lindblad(fit: MapFit, rotation: np.ndarray, damping: np.ndarray) -> _Memoryless:
    """Constant rates and a constant drive. Shifts move its parameters along `rotation` and `damping`."""
    sweeps, model = fit.sweeps, dynamics.lindblad()

    def predict(own: np.ndarray, shift: np.ndarray, jump: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        factor = bounded_exp(jump)
        rows = own[:, None, SPAM:] + shift[..., None] * rotation + (factor[..., None] - 1) * damping
        distinct, places = np.unique(rows.reshape(-1, 12), axis=0, return_inverse=True)
        maps, slopes = (each[places] for each in model.maps(distinct, sweeps.t[k : k + 1]))
        values, by_spam, by_map = sweeps.observed(own[:, :SPAM], maps.reshape(len(own), 1, -1, 3, 4))
        slopes = (slopes.reshape(*rows.shape, 12) @ by_map[..., None])[..., 0]
        return values[:, 0], np.dstack([by_spam[:, 0], slopes]), slopes @ rotation, slopes @ damping * factor

    def violation(state: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        count, terms = len(sweeps.bases), dynamics.decoherence_matrices(model.generators[:, 1:])
        factors = bounded_exp(state[:, -count:])
        rows = state[:, None, SPAM : SPAM + 12] + (factors[..., None] - 1) * damping
        rates, axes = np.linalg.eigh(np.tensordot(rows, terms, 1))
        by_own = np.einsum("rsi,pij,rsj->rsp", axes[..., 0].conj(), terms, axes[..., 0]).real
        slopes = np.zeros((*factors.shape, state.shape[1]))
        slopes[..., SPAM : SPAM + 12] = by_own
        slopes[..., -count:] = (by_own @ damping * factors)[..., None] * np.eye(count)
        variances = np.sum(slopes @ covariance * slopes, axis=2)
        return np.max(np.minimum(rates[..., 0], 0) ** 2 / variances, axis=1)

    mean, wide = prior_of(model)
    mean[SPAM:] = fit.lindblad[SPAM:]
    spread = np.minimum(wide, _FREQUENCY_SPREAD)
    log_odds, trust = np.log(spread / wide).sum(), trust_in(sweeps.stated)
    data = (sweeps.t, sweeps.values, sweeps.weights)
    return _Memoryless(
        *data, predict, np.array([mean, spread]), log_odds, trust, sweeps.degrees, 1.0, violation
    )


def _covariance(own: np.ndarray, *shifts: np.ndarray) -> np.ndarray:
    """The filter's covariance, from the parameters' standard deviations and independent rows of shifts."""
    rows = np.vstack(shifts)
    covariance = np.diag(np.r_[own**2, np.zeros(rows.shape[1])])
    covariance[len(own) :, len(own) :] = rows.T @ rows
    return covariance


def _hypotheses(model: _Memoryless, shuffled: bool) -> list[_Hypothesis]:
    own, count = model.prior[1], model.values.shape[1]
    slope, frequencies, rates = np.split(np.eye(1 + 2 * count), [1, 1 + count])
    still, together = _covariance(0 * own, 0 * slope), frequencies.sum(axis=0)
    found = [_Hypothesis(_STRAY, _covariance(own, 0 * slope), still, jumps=False)]
    if model.faults is not None:
        found.append(_Hypothesis(_IMBALANCE, _covariance(model.faults, 0 * slope), still, jumps=not shuffled))
    if shuffled:
        return found
    jumping = own if model.jumping is None else model.jumping
    found.append(_Hypothesis(JUMP, _covariance(jumping, 0 * slope), still))
    if not model.step:
        return found
    # Each sweep was measured before the next began, or all of them at one time before the next time.
    found.append(_Hypothesis(JUMP, _covariance(own, _JUMP_SIZE * rates), still))
    found.append(
        _Hypothesis(DRIFT, _covariance(own, model.step * frequencies, model.step / 4 * slope), still)
    )
    for order in (1, -1):
        steady = slope + order * (np.arange(count) - (count - 1) / 2) @ frequencies
        found.append(_Hypothesis(DRIFT, _covariance(own, _DRIFTS[-1] / count * steady), still))
    for size in _DRIFTS:
        apart = _covariance(own, size * frequencies, size * slope)
        found.append(_Hypothesis(DRIFT, apart, _covariance(0 * own, size * frequencies)))
    found.append(_Hypothesis(DRIFT, _covariance(own, slope), _covariance(0 * own, together)))
    return found


def _explanation(model: _Memoryless, evidence: float, noise: float, shuffled: bool) -> str:
    """The note of the likeliest hypothesis that the fit's evidence does not reject; or nothing.

    At each time every history branches: nothing happens, T2 jumps in all sweeps or in the one that fits
    worst, or the time strays. The likeliest branches are kept, as in multiple hypothesis tracking.
    """
    hypotheses = _hypotheses(model, shuffled)
    (times, count), own = model.values.shape, model.prior.shape[1]
    wander = np.array([hypothesis.wander for hypothesis in hypotheses])
    covariance = np.array([hypothesis.start for hypothesis in hypotheses])
    kind: np.ndarray = np.arange(len(hypotheses))  # the hypothesis of each history
    state = np.tile(np.r_[model.prior[0], np.zeros(1 + 2 * count)], (len(kind), 1))
    misfit, violation, penalty = np.zeros((3, len(kind)))
    penalty += np.log(len(kind))  # the hypotheses are equally likely
    strayed = np.zeros(len(kind), dtype=bool)
    jumps = [_JUMPS / 2 if hypothesis.jumps else 1e-30 for hypothesis in hypotheses]
    odds = np.array([(times, each, each, _STRAYS) for each in jumps])
    costs = -np.log(odds / odds.sum(axis=1, keepdims=True))
    one = np.eye(count)

    for k, (t, values, weights) in enumerate(zip(model.t, model.values, model.weights / noise, strict=True)):
        slope, shift, jump = state[:, own, None], state[:, own + 1 : -count], state[:, -count:]
        predicted, by_own, by_shift, by_jump = model.predict(state[:, :own], shift + slope * t, jump, k)
        by_shift, by_jump = by_shift[..., None], by_jump[..., None]
        slopes = weights[:, None] * np.dstack([by_own, by_shift * t, by_shift * one, by_jump * one])
        residuals = (values - predicted) * weights
        covariance = covariance + wander[kind] / times

        kicks = np.zeros((len(kind), 4, count))
        kicks[:, 1], kicks[:, 2] = _JUMP_SIZE, _JUMP_SIZE * one[np.abs(residuals).argmax(axis=1)]
        moved = kicks * (by_jump[..., 0] * weights)[:, None]
        spread = (slopes @ covariance @ slopes.swapaxes(1, 2))[:, None] + moved[..., None] * moved[:, :, None]
        # The second term allows for the error of linearising, which grows as the square of a change.
        errors = 1 + 2 * np.diagonal(spread, axis1=2, axis2=3) ** 2 / (weights**2 + 1e-30)
        errors[:, 3] += (_STRAY_SIZE * weights) ** 2
        spread += errors[..., None] * one
        inverse = np.linalg.inv(spread)
        misfits = misfit[:, None] + np.einsum("ri,rbij,rj->rb", residuals, inverse, residuals)
        penalties = penalty[:, None] + costs[kind] + np.linalg.slogdet(spread)[1] / 2

        # A history is given up once it loses even if the remaining values fit with half the usual misfit.
        remaining = (model.degrees - model.trust) * (1 - (k + 1) / times) / 2
        hope = log_likelihood(noise**2 * (misfits + remaining), model.trust, model.degrees)[0] - penalties
        # The largest violation counts twice, since a history that needs a negative rate needs it for long.
        hope = (hope + model.log_odds - violation[:, None]).ravel()
        order = np.lexsort((-hope, np.repeat(kind, 4)))
        rank = np.arange(len(order)) - np.searchsorted(kind[order // 4], kind[order // 4])
        kept = order[(rank < _BRANCHES) & (hope[order] > evidence + np.log(LEVEL))]
        if not len(kept):
            return ""
        row, branch = np.divmod(kept, 4)
        kind, misfit, penalty = kind[row], misfits[row, branch], penalties[row, branch]
        strayed, covariance = strayed[row] | (branch == 3), covariance[row]
        covariance[:, -count:, -count:] += kicks[row, branch, :, None] * kicks[row, branch, None]
        shared = slopes[row] @ covariance
        gain = shared.swapaxes(1, 2) @ inverse[row, branch]
        state, covariance = state[row] + (gain @ residuals[row, :, None])[..., 0], covariance - gain @ shared
        state[:, -count:] = state[:, -count:].clip(-_LARGEST_JUMP, _LARGEST_JUMP)
        covariance = (covariance + covariance.swapaxes(1, 2)) / 2
        violation = np.maximum(violation[row], model.violation(state, covariance))

    return NOISY if np.any((kind == 0) & ~strayed) else hypotheses[kind[hope[kept].argmax()]].note
