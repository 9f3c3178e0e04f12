"""The posterior over curves: draws from every fitted form, alone and with a Gaussian process added."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from qnm_hw.process.curve_fit.fitting import CONTRAST, OWN, Batch, carrier, linearise, priors
from qnm_hw.process.curve_fit.forms import Form
from qnm_hw.process.optimiser import log_likelihood
from qnm_hw.process.window import Window

_DRAWS = 400
_BLOCK = 4  # draws are shared out in blocks of this many, since each explanation that gets any costs time
_MOST_RESCALINGS = 4  # of the errors, as a departure explains what looked like noise
_MOST_WAVES = 18  # cosines in a departure
# Departures are Gaussian processes of these sizes, whose spectra end near these numbers of half waves.
_DEPARTURE_SIZES = (0.02, 0.06, 0.18)
_DEPARTURE_WAVES = (3.0, 10.0)


class FormFit(NamedTuple):
    """One form's fit to one curve."""

    form: Form
    parameters: np.ndarray
    evidence: float  # with the form's prior weight


class Tangent(NamedTuple):
    """A fit to one curve as a linear model, in which every parameter has a standard normal prior."""

    curve: np.ndarray  # on the window's fine grid, without its precession
    directions: np.ndarray  # in which each parameter moves that curve
    slopes: np.ndarray  # in which it moves the predicted values, in standard errors
    residuals: np.ndarray
    position: np.ndarray  # of the parameters
    trust: float
    degrees: float
    size_terms: int = 0  # this many of the last parameters add to |c|, and not to c


@dataclass(frozen=True, eq=False)
class Explanation:
    """One model's posterior over curves, in Laplace's approximation."""

    evidence: float
    tangent: Tangent
    scales: np.ndarray  # of the tangent's parameters
    shift: np.ndarray  # of their mean from the tangent's position
    gram: np.ndarray  # of the scaled slopes
    misfit: float

    @cached_property
    def freedom(self) -> float:
        """The degrees of freedom that the fit leaves to judge the noise by."""
        precision = self.tangent.degrees / (self.tangent.trust + self.misfit)
        unused = np.trace(np.linalg.inv(precision * self.gram + np.eye(len(self.gram))))
        return max(self.tangent.degrees - len(self.gram) + unused, 3.0)

    @property
    def noise(self) -> float:
        """The scatter about the fit, over the errors."""
        return float(np.sqrt((self.tangent.trust + self.misfit) / self.freedom))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        root = np.linalg.cholesky(self.gram / self.noise**2 + np.eye(len(self.gram)))
        steps = np.linalg.solve(root.T, rng.normal(size=(len(root), count))).T
        steps *= np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        steps, directions = (self.shift + steps) * self.scales, self.tangent.directions
        split = len(directions) - self.tangent.size_terms
        curves = self.tangent.curve + (steps[:, :split] @ directions[:split].view(float)).view(complex)
        if self.tangent.size_terms:
            added = steps[:, split:] @ directions[split:].real
            curves *= np.maximum(1 + added / (np.abs(curves) + 1e-100), 0)
        return curves


def as_fitted(fitted: FormFit, batch: Batch, window: Window) -> Explanation:
    """The form as it was fitted to a batch of one curve."""
    form, row = fitted.form, fitted.parameters[None]
    residuals, slopes, position = (array[0] for array in linearise(form, batch, row))
    shape, own_slopes = form.with_slopes(row[:, OWN], window.fine)
    directions = np.zeros((row.size, len(window.fine)), dtype=complex)
    directions[CONTRAST], directions[OWN] = shape[0], row[0, CONTRAST] * np.concatenate(own_slopes)
    directions *= priors(form, batch)[1].T
    curve = row[0, CONTRAST] * shape[0].astype(complex)
    tangent = Tangent(curve, directions, slopes, residuals, position, batch.trust[0], batch.degrees[0])
    return Explanation(
        fitted.evidence,
        tangent,
        np.ones(row.size),
        np.zeros(row.size),
        slopes @ slopes.T,
        residuals @ residuals,
    )


def with_departures(fitted: FormFit, tangent: Tangent, batch: Batch, window: Window) -> list[Explanation]:
    """The form plus a Gaussian process of each kind, size and speed, for curves that no form holds."""
    order = np.arange(min(_MOST_WAVES, len(window.t) // 2))
    # Half way between time and rank, and stretched at the start, where curves change fastest.
    place = (window.fine + np.interp(window.fine, window.t, np.linspace(0, 1, len(window.t)))) / 2
    cosines = np.cos(np.pi * order[:, None] * place**0.75)
    spectra = np.array([(1 + (order / waves) ** 2) ** -1.5 for waves in _DEPARTURE_WAVES])
    spectra /= np.sqrt(np.sum(spectra**2, axis=1, keepdims=True) / 2)
    scales = np.array([size * spectrum for size, spectrum in product(_DEPARTURE_SIZES, spectra)])

    curve, one = tangent.curve, np.ones_like(tangent.curve)
    # A departure scales the size or turns the phase, or is added to one quadrature or to both.
    kinds = [[curve], [1j * curve], [one], [one, 1j * one]] if batch.phased else [[np.abs(curve) + 0j], [one]]
    # All departures together have the prior weight of the form as it is.
    log_odds = np.log(fitted.form.odds / len(kinds) / len(scales))
    found = []
    for kind in kinds:
        directions = np.concatenate([cosines * along for along in kind])
        at_times = np.ascontiguousarray(directions[:, window.measured])
        if batch.phased:
            slopes = (at_times * carrier(fitted.parameters[None], window.t)).view(float)
        else:
            slopes = at_times.real
        wider = tangent._replace(
            directions=np.vstack([tangent.directions, directions]),
            slopes=np.vstack([tangent.slopes, slopes * batch.weights]),
            position=np.r_[tangent.position, np.zeros(len(directions))],
            size_terms=0 if batch.phased else len(directions),
        )
        every_scale = np.column_stack([np.ones((len(scales), len(tangent.position))), *[scales] * len(kind)])
        found += _solved(wider, every_scale, log_odds)
    return found


def _solved(tangent: Tangent, scales: np.ndarray, log_odds: float) -> list[Explanation]:
    """The linear model's posterior, for each row of scales."""
    slopes, residuals, position = tangent.slopes, tangent.residuals, tangent.position
    gram, pull = slopes @ slopes.T * scales[:, None] * scales[..., None], scales * (slopes @ residuals)
    precision = np.full(len(scales), tangent.degrees / (tangent.trust + residuals @ residuals))
    for _ in range(_MOST_RESCALINGS):
        curvature = precision[:, None, None] * gram + np.eye(len(position))
        shift = np.linalg.solve(curvature, (precision[:, None] * pull - position)[..., None])[..., 0]
        misfit = np.sum((residuals - (shift * scales) @ slopes) ** 2, axis=1)
        before = precision
        likelihood, precision = log_likelihood(misfit, tangent.trust, tangent.degrees)
        if (precision < 1.5 * before).all():
            break
    evidence = log_odds + likelihood - np.sum((position + shift) ** 2, axis=1) / 2
    evidence -= np.linalg.slogdet(curvature)[1] / 2
    return [
        Explanation(evidence[k], tangent, scales[k], shift[k], gram[k], misfit[k]) for k in range(len(scales))
    ]


def draw_curves(found: list[Explanation], rng: np.random.Generator) -> np.ndarray:
    """Draw curves, shared among the explanations in proportion to their evidence."""
    evidence = np.array([explanation.evidence for explanation in found])
    shares = np.cumsum(np.exp(evidence - evidence.max()))
    counts = _BLOCK * np.diff(np.rint(_DRAWS / _BLOCK * shares / shares[-1]), prepend=0).astype(int)
    return np.concatenate([each.draw(count, rng) for each, count in zip(found, counts, strict=True) if count])
