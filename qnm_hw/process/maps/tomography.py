"""The fit of a qubit's whole map to several preparations, each measured in X, Y and Z.

A row of parameters begins with those of readout and preparation, and goes on with those of the dynamics.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnm_hw.process.maps import dynamics
from qnm_hw.process.maps.dynamics import Dynamics
from qnm_hw.process.optimiser import Fits, Linearised, climb, fits_at, log_likelihood, trust_in
from qnm_hw.process.series import LEAST_ERROR, STATES, Series, scatter
from qnm_hw.process.window import Window

_DRAWS = 300
_FIRST_TIMES = 4
_STARTS = 3  # of each model with memory
_MOST_TIMES = 150  # longer series are searched, and their maps drawn, at this many of their times
_MOST_MODES, _MOST_WAVES = 14, 9
_MODE_RATES = np.array([0.0, 0.7, 1.5, 3.0, 5.0, 9.0, 18.0])
_MODE_CHOICES = 1_000  # about as many poles are tried, so each has one over this as its prior probability
# The readout's contrast and bias; then small errors in each entry of the readout and of the preparations.
_SPAM_PRIOR = np.array([(0.95, 0.15), (0.0, 0.05), *[(0.0, 0.005)] * 12, *[(0.0, 0.01)] * 12]).T
SPAM = _SPAM_PRIOR.shape[1]
_ENTRIES = np.eye(12).reshape(12, 3, 4)
_READOUT_TERMS = np.array([np.eye(4)[1:], np.outer(np.ones(3), np.eye(4)[0]), *_ENTRIES, *0 * _ENTRIES])
_PREPARATION_TERMS = np.pad([*0 * _READOUT_TERMS[:14], *_ENTRIES], ((0, 0), (1, 0), (0, 0)))


@dataclass(frozen=True, eq=False)
class Sweeps:
    """A series as a table with a column for each sweep, which is one preparation measured in one basis."""

    t: np.ndarray
    values: np.ndarray
    weights: np.ndarray  # 1 over the errors, and 0 for what was not measured
    states: np.ndarray  # (sweeps, 4): the prepared vector (1, x, y, z)
    bases: np.ndarray
    stated: bool  # the errors come from the file
    length: float  # the last time, in the file's unit

    @classmethod
    def of(cls, series: Series) -> "Sweeps":
        values, stderr = np.concatenate([np.array(readings) for readings in series.bloch.values()], axis=2)
        measured = np.isfinite(values)
        if not (stated := bool((stderr > 0).any())):
            stderr = np.full(values.shape, scatter(values.T))
        # Counts of 0 have next to no error, and would make a fit follow them at any cost.
        stderr = np.fmax(stderr, max(np.nanmedian(stderr) / 4, LEAST_ERROR))
        states = np.repeat([(1, *STATES[name]) for name in series.bloch], 3, axis=0)
        kept, t = measured.any(axis=0), series.times / series.times[-1]
        values, weights = (np.where(measured, each, 0)[:, kept] for each in (values, 1 / stderr))
        return cls(t, values, weights, states[kept], np.flatnonzero(kept) % 3, stated, series.times[-1])

    @cached_property
    def degrees(self) -> float:
        """The degrees of freedom of the noise's scale: the prior's, and one for each unsaturated value."""
        noisy = (self.weights > 0) & (np.abs(self.values) < 0.99)
        return trust_in(self.stated) + max(np.count_nonzero(noisy), len(self.t))

    def thinned(self, most: int, first: int | None = None) -> "Sweeps":
        """At most `most` times, spread over all or over the `first` ones."""
        rows = np.unique(np.linspace(0, len(self.t[:first]) - 1, most).round().astype(int))
        return replace(self, t=self.t[rows], values=self.values[rows], weights=self.weights[rows])

    def observed(self, spam: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What rows of maps, shaped (rows, times, sweeps or 1, 3, 4), give through preparation and readout.

        Returns:
            The values, their derivatives by `spam`, and those by the 12 entries of the map.
        """
        readout = np.tensordot(spam, _READOUT_TERMS, 1)[:, self.bases]
        moves = np.einsum("pij,sj->spi", _PREPARATION_TERMS, self.states)
        states = self.states + np.einsum("rp,spi->rsi", spam, moves)
        vectors = (maps @ states[:, None, :, :, None])[..., 0]
        vectors = np.concatenate([np.ones_like(vectors[..., :1]), vectors], axis=-1)
        by_spam = _READOUT_TERMS[:, self.bases].swapaxes(0, 1) @ vectors[..., None]
        by_spam += moves @ (readout[:, None, :, None, 1:] @ maps).swapaxes(-1, -2)
        by_map = (readout[..., 1:, None] * states[:, :, None]).reshape(len(spam), -1, 12)
        return np.sum(readout[:, None] * vectors, axis=-1), by_spam[..., 0], by_map


class MapFit(NamedTuple):
    """What fitting found for one series."""

    sweeps: Sweeps
    window: Window
    best: np.ndarray  # [b | M] on the window's fine grid, shaped (times, 3, 4)
    draws: np.ndarray  # from the posterior, shaped (draws, times, 3, 4)
    contrast: float
    noise: float  # the scatter about the fit, over the errors
    evidence: float
    lindblad: np.ndarray  # the parameters of the best fit without memory


def fit_map(series: Series, rng: np.random.Generator) -> MapFit:
    """Choose among the dynamics by their Bayesian evidence, and add damped modes for what they miss."""
    sweeps = Sweeps.of(series)
    first = _first_steps(sweeps, rng)
    plain = _search(dynamics.lindblad(), sweeps, first[None])
    found = [(dynamics.lindblad(), plain)]
    classical = dynamics.classical_noise
    for model in (classical(2), classical(2, in_damping=True), classical(3), dynamics.defect()):
        mean, spread = prior_of(model)[:, len(first) :]
        # Without a coupling the slopes vanish, so each start gets a small random one.
        own = rng.normal(mean, np.minimum(spread / 3, 2.0), (_STARTS, len(mean)))
        found.append((model, _search(model, sweeps, np.hstack([np.tile(first, (_STARTS, 1)), own]))))
    best = max(found, key=lambda each: each[1].evidence[0])
    candidates = found[:1] if best is found[0] else [found[0], best]
    fits = [_with_modes(model, fit, sweeps, rng) for model, fit in candidates]
    return max(fits, key=lambda fit: fit.evidence)._replace(lindblad=plain.parameters[0])


def prior_of(model: Dynamics) -> np.ndarray:
    """The means and the standard deviations of a row of parameters."""
    return np.hstack([_SPAM_PRIOR, model.prior])


def _linearise(model: Dynamics, sweeps: Sweeps, parameters: np.ndarray) -> Linearised:
    maps, map_slopes = model.maps(parameters[:, SPAM:], sweeps.t)
    predicted, by_spam, by_map = sweeps.observed(parameters[:, :SPAM], maps[:, :, None])
    own = map_slopes.reshape(*map_slopes.shape[:3], 12) @ by_map.swapaxes(1, 2)[:, None]
    mean, spread = prior_of(model)
    slopes = np.concatenate([np.moveaxis(by_spam, -1, 1), own], axis=1) * sweeps.weights
    return Linearised(
        ((sweeps.values - predicted) * sweeps.weights).reshape(len(parameters), -1),
        slopes.reshape(*parameters.shape, -1) * spread[:, None],
        (parameters - mean) / spread,
    )


def _fitted(model: Dynamics, sweeps: Sweeps, starts: np.ndarray, steps: int) -> Fits:
    def at(_: np.ndarray, rows: np.ndarray) -> Fits:
        return fits_at(rows, _linearise(model, sweeps, rows), trust_in(sweeps.stated), sweeps.degrees)

    return climb(at, starts, np.broadcast_to(prior_of(model)[1], starts.shape), steps)


def _first_steps(sweeps: Sweeps, rng: np.random.Generator) -> np.ndarray:
    """A Lindblad equation for the first few times, with any rotation that they can follow."""
    starts = np.tile(prior_of(dynamics.lindblad())[0], (12, 1))
    starts[1:, SPAM:][:, dynamics.ROTATION] = rng.normal(0, min(1.2 / sweeps.t[1], 60), (11, 3))
    fits = _fitted(dynamics.lindblad(), sweeps.thinned(_FIRST_TIMES, _FIRST_TIMES), starts, 12)
    return fits.parameters[fits.height.argmax()]


def _search(model: Dynamics, sweeps: Sweeps, starts: np.ndarray) -> Fits:
    """Fit a model on a growing window. On the whole window, every wrong frequency is a local optimum."""
    for first in np.geomspace(_FIRST_TIMES, len(sweeps.t), 6).round().astype(int):
        fits = _fitted(model, sweeps.thinned(50, first), starts, 8)
        starts = fits.parameters
    return _fitted(model, sweeps, starts[[fits.height.argmax()]], 40)


def _modes(poles: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The two quadratures of each damped mode, less their values at time 0: (modes, 2, times)."""
    waves = np.exp(poles[:, None] * t) - 1
    return np.stack([waves.real, waves.imag], axis=1)


def _strongest_mode(sweeps: Sweeps, residuals: np.ndarray, step: float) -> complex:
    """The pole at the peak of a periodogram of all sweeps' residuals."""
    frequencies = np.arange(0, min(np.pi / step, 3 * _MOST_TIMES), 0.75)
    poles = (1j * frequencies[:, None] - _MODE_RATES).ravel()[1:]
    waves = _modes(poles, sweeps.t)
    power = (waves @ (residuals * sweeps.weights)) ** 2 / (waves**2 @ sweeps.weights**2 + 1e-9)
    return poles[power.sum(axis=(1, 2)).argmax()]


def _waves(count: int, t: np.ndarray) -> np.ndarray:
    """The terms of a smooth Gaussian process that is 0 at time 0, in pairs as those of `_modes`."""
    orders = np.arange(2 * count)[:, None] + 0.5
    return (np.sin(np.pi * orders * t) / (1 + (orders / count) ** 2)).reshape(count, 2, len(t))


class _Solution(NamedTuple):
    """The posterior of a linear model, in standard deviations of the prior from where it was linearised."""

    evidence: float
    shift: np.ndarray
    curvature: np.ndarray
    residuals: np.ndarray
    sizes: np.ndarray  # of the prior of each pair of terms, in each entry of the map


def _with_modes(model: Dynamics, fit: Fits, sweeps: Sweeps, rng: np.random.Generator) -> MapFit:
    """Add damped modes to every entry of the map for as long as the evidence grows.

    A Gaussian process of fitted size then allows for misses that are too small to earn a mode.
    """
    row, window = fit.parameters, Window(sweeps.thinned(_MOST_TIMES).t, 0.0, sweeps.length)
    tangent = Linearised(*(array[0] for array in _linearise(model, sweeps, row)))
    poles = np.zeros(0, dtype=complex)
    solution = _solve(tangent, row, _modes(poles, sweeps.t), np.zeros((0, 12)), 0, sweeps)
    while len(poles) < min(_MOST_MODES, len(sweeps.t) // 3):
        residuals = solution.residuals.reshape(sweeps.values.shape)
        more = np.r_[poles, _strongest_mode(sweeps, residuals, window.step)]
        sizes = np.vstack([solution.sizes, np.full(12, 0.05)])
        wider = _solve(tangent, row, _modes(more, sweeps.t), sizes, len(more), sweeps)
        if wider.evidence < solution.evidence:
            break
        poles, solution = more, wider

    plain = model is dynamics.lindblad() and not len(poles)  # it fits as it is, and has no rises to miss
    waves = 0 if plain else min(_MOST_WAVES, len(sweeps.t) // 3)

    def terms(t: np.ndarray) -> np.ndarray:
        return np.concatenate([_modes(poles, t), _waves(waves, t)])

    sizes = np.vstack([solution.sizes, np.full((waves, 12), 0.004)])
    solution = _solve(tangent, row, terms(sweeps.t), sizes, len(poles), sweeps)

    # The values scatter less about the fit than about the truth, by the parameters that they determine.
    variance = (trust_in(sweeps.stated) + solution.residuals @ solution.residuals) / sweeps.degrees
    determined = len(solution.shift) - np.trace(np.linalg.inv(solution.curvature))
    noise = np.sqrt(variance * sweeps.degrees / max(sweeps.degrees - determined, 1.0))
    normal = rng.normal(size=(len(solution.shift), _DRAWS // 2))
    half = np.linalg.solve(np.linalg.cholesky(solution.curvature).T, normal).T * noise / np.sqrt(variance)
    steps = solution.shift + np.vstack([np.zeros_like(half[:1]), half, -half])
    moves, amplitudes = np.split(steps, [row.size], axis=1)
    moves = moves * prior_of(model)[1]
    amplitudes = amplitudes.reshape(len(steps), -1, 2, 12) * solution.sizes[:, None]
    maps, slopes = model.maps(row[:, SPAM:], window.fine[1:])
    maps = maps + np.tensordot(moves[:, SPAM:], slopes[0], 1)
    added = np.einsum("dmqe,mqt->dte", amplitudes, terms(window.fine[1:]), optimize=True)
    maps += added.reshape(maps.shape)
    contrast = float(row[0, 0] + moves[0, 0])
    return MapFit(sweeps, window, maps[0], maps[1:], contrast, float(noise), solution.evidence, row[0])


def _solve(
    tangent: Linearised, row: np.ndarray, terms: np.ndarray, sizes: np.ndarray, modes: int, sweeps: Sweeps
) -> _Solution:
    """Fit the dynamics, linearised about `row`, and pairs of added terms together.

    MacKay's rule sets the terms' sizes in b and in M. The first `modes` pairs each have their own, and the
    others share theirs.
    """
    own, trust = len(tangent.position), trust_in(sweeps.stated)
    by_map = sweeps.observed(row[:, :SPAM], np.zeros((1, 1, 1, 3, 4)))[2][0]
    added = np.einsum("mqt,se,ts->mqets", terms, by_map, sweeps.weights)
    slopes = np.vstack([tangent.slopes, added.reshape(-1, sweeps.values.size)])
    position = np.r_[tangent.position, np.zeros(len(slopes) - own)]
    gram, pull, residuals = slopes @ slopes.T, slopes @ tangent.residuals, tangent.residuals
    in_b = np.arange(12) % 4 == 0
    group = np.minimum(np.arange(len(terms)), modes)
    alike, together = in_b[:, None] == in_b, group[:, None] == group
    for _ in range(4):
        used = sizes
        scales = np.r_[np.ones(own), np.repeat(sizes, 2, axis=0).ravel()]
        precision = log_likelihood(residuals @ residuals, trust, sweeps.degrees)[1]
        curvature = precision * gram * np.outer(scales, scales) + np.eye(len(scales))
        covariance = np.linalg.inv(curvature)
        shift = covariance @ (precision * scales * pull - position)
        residuals = tangent.residuals - (shift * scales) @ slopes
        found, determined = (
            together @ each[own:].reshape(-1, 2, 12).sum(axis=1) @ alike
            for each in (shift**2, 1 - np.diag(covariance))
        )
        sizes = np.clip(sizes * np.sqrt(found / (determined + 1e-9)), 1e-5, 1.0)
    evidence = log_likelihood(residuals @ residuals, trust, sweeps.degrees)[0]
    evidence -= (np.sum((position + shift) ** 2) + np.linalg.slogdet(curvature)[1]) / 2
    return _Solution(float(evidence - modes * np.log(_MODE_CHOICES)), shift, curvature, residuals, used)
