"""Bayesian least squares on many problems at once, with normal priors and errors of uncertain scale."""

from collections.abc import Callable
from math import erfc
from typing import NamedTuple

import numpy as np

_CONVERGED = 0.01  # in log probability


def trust_in(stated: bool) -> float:
    """The prior degrees of freedom of the errors' scale. The fewer, the more scatter can widen them."""
    return 20.0 if stated else 1.0


class Linearised(NamedTuple):
    """A fit near rows of parameters, which are counted in standard deviations from their prior means."""

    residuals: np.ndarray  # in standard errors
    slopes: np.ndarray  # of the predictions, shaped (rows, parameters, values)
    position: np.ndarray


class Fits(NamedTuple):
    """For each row: the parameters, and the log posterior's value and first two derivatives there."""

    parameters: np.ndarray
    height: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray  # positive

    def rows(self, rows: np.ndarray) -> "Fits":
        return Fits(*(array[rows] for array in self))

    @property
    def evidence(self) -> np.ndarray:
        """The log probability of each curve under the form, by Laplace's approximation."""
        return self.height - np.linalg.slogdet(self.curvature)[1] / 2


def log_likelihood(
    misfit: np.ndarray, trust: np.ndarray | float, degrees: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood with the scale of the errors integrated out, and 1 over that scale squared."""
    return -degrees / 2 * np.log(trust + misfit), degrees / (trust + misfit)


def chi_square_tail(freedom: int, value: float) -> float:
    """The chance of a larger χ², by Wilson and Hilferty's formula, which spares commands SciPy's import."""
    variance = 2 / (9 * freedom)
    return erfc(((value / freedom) ** (1 / 3) - 1 + variance) / np.sqrt(2 * variance)) / 2


def fits_at(
    parameters: np.ndarray, linearised: Linearised, trust: np.ndarray | float, degrees: np.ndarray | float
) -> Fits:
    """The log posterior at rows of parameters, with Gauss and Newton's approximation to its curvature."""
    residuals, slopes, position = linearised
    likelihood, precision = log_likelihood(np.sum(residuals**2, axis=1), trust, degrees)
    curvature = precision[:, None, None] * (slopes @ slopes.swapaxes(1, 2)) + np.eye(parameters.shape[1])
    gradient = precision[:, None] * (slopes @ residuals[..., None])[..., 0] - position
    return Fits(parameters, likelihood - np.sum(position**2, axis=1) / 2, gradient, curvature)


def climb(
    at: Callable[[np.ndarray, np.ndarray], Fits], start: np.ndarray, spread: np.ndarray, steps: int
) -> Fits:
    """Levenberg and Marquardt's method on all rows together. SciPy's takes one problem at a time.

    `at` takes the numbers of some rows and their parameters. `spread` holds the priors' standard deviations.
    """
    fits = at(np.arange(len(start)), start.copy())
    damping, active = np.full(len(start), 1e-2), np.arange(len(start))
    for _ in range(steps):
        now = fits.rows(active)
        damped = now.curvature * (1 + damping[active, None, None] * np.eye(start.shape[1]))
        step = np.linalg.solve(damped, now.gradient[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        going = np.sum(step * now.gradient, axis=1) > _CONVERGED
        if not going.any():
            break
        active = active[going]
        tried = at(active, fits.parameters[active] + step[going] * spread[active])
        better = tried.height > fits.height[active]
        for kept, new in zip(fits, tried, strict=True):
            kept[active[better]] = new[better]
        damping[active] *= np.where(better, 0.2, 8.0)
    return fits
