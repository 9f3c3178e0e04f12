"""Correct an extrapolation for the curvature of the decay, and measure the error that remains.

Noise compounds, so values approach their asymptote exponentially and a straight line falls short. Fitting
the curvature of each row would double its error, so the correction is pooled across rows, in two parts:

1. The bias that the extrapolation has on an exponential decay at the run's mean rate.
2. What still separates it from a fit with the row's own rate and asymptote, as a polynomial in the value.

Rows that scatter about the second part by more than shot noise add that excess to the error.
"""

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.mitigation.chain import ChainState, MitigationStep, RunCounts
from qnm_hw.mitigation.extrapolation import EXPONENTIAL, extrapolate, propagated
from qnm_hw.mitigation.shifts import LEAST_ROWS, Bias
from qnm_hw.mitigation.sums import Estimate

# For each unit of noise scale. At the fastest, scale 1 keeps half of the signal and scale 5 keeps 3%.
SLOWEST_RATE, FASTEST_RATE = 1e-4, 0.7
CLEAR_DISTANCE = 3.0  # in standard errors from the asymptote: nearer values have no usable logarithm
# Under strong noise the shots hide how rows differ in curvature. They are taken to differ by at least this
# share of the range, times the squared relative loss at scale 1, as a three-qubit ZZ map does on fake_manila.
LEAST_SCATTER = 0.055
# A run with too few rows for the second part is given this share of its RMS correction as an error.
UNFITTED_SHARE = 0.15
SIGNAL_LOST = (
    "The folded circuits keep too little signal to extrapolate from, so the ZNE error bars span the whole "
    "range. Use zne_scales nearer to 1, such as [1, 1.5, 2], a shorter circuit or a better device."
)


@dataclass(frozen=True, eq=False)
class Curvature:
    """What was fitted across a run's rows, for each observable."""

    rate: np.ndarray
    bias: Bias


class CurvatureCorrection(MitigationStep):
    name = "curvature"
    sentence = (
        "Beyond Mitiq, the extrapolation was corrected for the decay's curvature, pooled over all pairs"
    )

    def fit(self, state: ChainState, counts: RunCounts) -> Curvature | None:
        if np.ptp(counts.scales) == 0:  # a circuit without noisy gates has nothing to fold
            return None
        by_scale = [scale[counts.sample] for scale in state.by_scale]
        values, noise = _stacked(by_scale)
        rate = _decay_rate(counts.scales, values - counts.asymptote, noise[0])
        value, gradient = _at_mean_rate(state, counts, by_scale, rate)
        own_rate = _own_rate_weights(counts.scales, rate)
        misses = value - (own_rate * values).sum(axis=0)
        variances = np.square((gradient - own_rate) * noise).sum(axis=0)
        bias = Bias.with_excess_scatter(values.mean(axis=0), misses, variances)
        return Curvature(rate, _with_assumed_errors(bias, rate, value - values[0], counts))

    def apply(self, state: ChainState, counts: RunCounts, fit: Curvature) -> ChainState:
        value, gradient = _at_mean_rate(state, counts, state.by_scale, fit.rate)
        bias = fit.bias.at(np.mean([scale.value for scale in state.by_scale], axis=0))
        estimate = propagated(state.by_scale, value, gradient).shifted(-bias, fit.bias.error)
        notes = (*state.notes, SIGNAL_LOST) if (fit.rate == FASTEST_RATE).any() else state.notes
        return replace(state, estimate=estimate, notes=notes)


def _with_assumed_errors(bias: Bias, rate: np.ndarray, corrections: np.ndarray, counts: RunCounts) -> Bias:
    """Widen the error where the counts cannot measure it: under strong noise, and with few rows."""
    span = np.ptp(counts.observables, axis=0)
    error = np.maximum(bias.error, LEAST_SCATTER * span * np.expm1(rate) ** 2)
    if len(corrections) < LEAST_ROWS:
        error = np.hypot(error, UNFITTED_SHARE * np.sqrt(np.square(corrections).mean(axis=0)))
    # Where folding has lost the signal, the value may lie anywhere in the observable's range.
    is_lost = rate == FASTEST_RATE
    error = np.where(is_lost, span / 2, error)
    return replace(bias, coefficients=bias.coefficients * ~is_lost, error=error)


def _stacked(by_scale: list[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([scale.value for scale in by_scale]), np.array([scale.noise for scale in by_scale])


def _decay_rate(scales: np.ndarray, distances: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Regress the distances from the asymptote at the first folded scale on those at scale 1.

    The ratio is shrunk toward 1 by its own noise, so that rows without a signal give no decay.
    """
    folded = np.argmax(scales > scales[0])
    products = (distances[0] * distances[folded] + noise**2).sum(axis=0)
    tiny = np.finfo(float).tiny
    prior = 2 * np.linalg.norm(distances[0] * noise, axis=0) + tiny  # two standard errors of `products`
    kept = (products + prior) / (np.square(distances[0]).sum(axis=0) + prior)
    return (-np.log(kept.clip(tiny)) / (scales[folded] - scales[0])).clip(SLOWEST_RATE, FASTEST_RATE)


def _own_rate_weights(scales: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """Extrapolate an exponential with any asymptote, linearised about `rate`.

    The weights are shaped (scales, 1, observables). With two distinct scales, the rate is taken as it is.
    """
    exponents = np.outer(rate, scales)
    lost = -np.expm1(-exponents) / rate[:, None]
    derivative = (lost - scales * np.exp(-exponents)) / rate[:, None]
    design = np.stack([np.ones_like(lost), lost, derivative][: len(set(scales))], axis=-1)
    return np.linalg.pinv(design)[:, 0].T[:, None]


def _at_mean_rate(
    state: ChainState, counts: RunCounts, by_scale: list[Estimate], rate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Extrapolate so that an exponential decay at this rate has no bias. Give the values and gradient."""
    assert state.extrapolation, "the curvature is corrected after an extrapolation"
    (values, noise), scales = _stacked(by_scale), counts.scales
    distances = values - counts.asymptote
    decay = np.exp(-np.outer(scales, rate))

    def unbiased(method: str) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = extrapolate(scales, values, method, counts.asymptote)
        shortfall = (1 - extrapolate(scales, decay, method, 0.0)[0]) / decay.sum(axis=0)
        return value + shortfall * distances.sum(axis=0), gradient + shortfall

    value, gradient = unbiased(state.extrapolation)
    if state.extrapolation != EXPONENTIAL:
        return value, gradient
    is_clear = (np.sign(distances[0]) * distances > CLEAR_DISTANCE * noise).all(axis=0)
    linear, linear_gradient = unbiased("linear")
    return np.where(is_clear, value, linear), np.where(is_clear, gradient, linear_gradient)
