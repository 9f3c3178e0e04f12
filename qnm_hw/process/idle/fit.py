"""Fit one model of an idle qubit to its Ramsey, echo and decay values together, and test how well it fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import erfc

import numpy as np

from qnm_hw.process.idle.data import IdleData, Values
from qnm_hw.process.idle.model import IdleModel, excited_neighbour
from qnm_hw.process.optimiser import Fits, chi_square_tail, climb

# State preparation and measurement (SPAM) parameters, each with the mean and deviation of its normal prior.
_SPAM = {
    "contrast": (0.9, 0.3),
    "bias": (0.0, 0.15),
    "phase": (0.0, 0.3),  # of the pulses, in radians
    "z_gain": (1.0, 0.05),  # the contrast of Z over that of X and Y
    "thermal": (0.0, 0.03),  # the share of |1> that a decay ends at
}
NAMES = (*IdleModel._fields, *_SPAM)  # a row of parameters holds these, and then the ZZ of each spectator
_ALWAYS_FREE = ("relaxation", "decoherence", "detuning", *_SPAM)
_RATES = [NAMES.index(name) for name in ("relaxation", "decoherence", "defect_relaxation")]
_IMBALANCE = NAMES.index("imbalance")
_VAGUE = 1e3  # the prior's width for the other parameters, which only keeps the covariance finite
_WALL = 100.0  # the steepness of the penalty outside a parameter's range
_STEP = 1e-6  # of the finite differences
_MOST_STEPS, _LONGEST_STEP = 25, 20.0  # of the optimiser
TOLERANCE = 0.02  # a model counts as fitting where it misses the true curves by no more than this


@dataclass(frozen=True, eq=False)
class IdleFit:
    """The least-squares optimum of one model."""

    data: IdleData
    free: list[int]
    parameters: np.ndarray
    chi_square: float  # the priors' terms included
    residuals: np.ndarray  # of the values alone, over their errors
    information: np.ndarray  # Fisher's, of the free parameters

    def __getitem__(self, name: str) -> float:
        return float(self.parameters[NAMES.index(name)])

    def start(self, **changes: float) -> dict[str, float]:
        """The parameters by name, to start another fit from."""
        return dict(zip(NAMES, self.parameters.tolist(), strict=False)) | changes

    @property
    def model(self) -> IdleModel:
        return models_of(self.parameters[None])

    @cached_property
    def dispersion(self) -> float:
        """The variance of the values about the fit, over the stated one. It never shrinks stated errors."""
        reduced = float(self.residuals @ self.residuals) / max(len(self.residuals) - len(self.free), 1)
        return max(reduced, 1.0 if self.data.stated else 0.04)

    @cached_property
    def covariance(self) -> np.ndarray:
        whole = np.zeros((len(self.parameters),) * 2)
        whole[np.ix_(self.free, self.free)] = self.dispersion * np.linalg.inv(self.information)
        return whole

    def error(self, name: str) -> float:
        return float(np.sqrt(abs(self.covariance.diagonal()[NAMES.index(name)])))

    def draws(self, count: int) -> np.ndarray:
        """Rows of parameters from the normal approximation to the posterior, the same at every call."""
        variances, axes = np.linalg.eigh(self.covariance[np.ix_(self.free, self.free)])
        normal = np.random.default_rng(0).standard_normal((count, len(self.free)))
        rows = np.tile(self.parameters, (count, 1))
        rows[:, self.free] += normal * np.sqrt(variances.clip(0)) @ axes.T
        rows[:, _RATES] = rows[:, _RATES].clip(0)
        return rows

    def measured_curves(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The times, values and errors of the coherence, the echo and the survival, corrected for readout."""
        (ramsey, echo, decay), contrast = self.data.parts, max(self["contrast"], 0.1)
        # A value is the offset plus the real part of the curve times the slope.
        for part, slopes, offset in (
            (ramsey, contrast * ramsey.prepared / ramsey.axis, self["bias"]),
            (echo, contrast * echo.prepared.conj() / echo.axis, self["bias"]),
            (decay, contrast * (decay.prepared - 1), self["bias"] + contrast),
        ):
            scaled = np.array([slopes.real, -slopes.imag]) / part.errors  # for the two quadratures
            weights = np.array([part.sums(each**2) for each in scaled])
            sums = np.array([part.sums(each * (part.values - offset) / part.errors) for each in scaled])
            seen, values = weights[0] > 0, np.array([1, 1j]) @ (sums / np.maximum(weights, 1e-9))
            errors = np.sqrt((weights > 0).sum(axis=0)[seen] / weights.sum(axis=0)[seen])
            yield part.times[seen], values[seen], errors

    @cached_property
    def p_values(self) -> list[float]:
        """For Ramsey, echo and decay, the chance of so poor a fit if the model is right."""
        edges = np.cumsum([len(part.values) for part in self.data.parts])[:-1]
        scale = 1.0 if self.data.stated else np.sqrt(self.dispersion)
        return [
            _p_value(part, residuals * part.errors, scale * part.errors)
            for part, residuals in zip(self.data.parts, np.split(self.residuals, edges), strict=True)
        ]


def models_of(rows: np.ndarray) -> IdleModel:
    return IdleModel(*rows.T[: len(IdleModel._fields), :, None])


def spectator_factor(data: IdleData, zz: np.ndarray, times: np.ndarray) -> np.ndarray:
    """What the neighbours in |+> multiply the coherence by, for each row of their ZZ."""
    excited = excited_neighbour(zz[..., None], data.spectators[:, 2:], times)
    return np.prod((1 + excited) / 2, axis=-2)


def ramsey_coherence(data: IdleData, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The coherence for each row of parameters, with the neighbours' part in it."""
    coherence = models_of(rows).coherence(times)
    if not len(data.spectators):
        return coherence
    return coherence * spectator_factor(data, rows[:, len(NAMES) :], times)


def fit_idle(data: IdleData, free_names: tuple[str, ...], start: Mapping[str, float]) -> IdleFit:
    """Run Levenberg-Marquardt from a start. The parameters of causes that are not named stay 0."""
    names = (*_ALWAYS_FREE, *free_names)
    free = [NAMES.index(name) for name in names] + [len(NAMES) + k for k in range(len(data.spectators))]
    priors = [_SPAM.get(name, (0.0, _VAGUE)) for name in names]
    means, widths = np.vstack([priors, data.spectators[:, :2]]).T
    first = np.array([start.get(name, mean) for name, mean in zip(names, means, strict=False)])

    def whole(points: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(points), len(NAMES) + len(data.spectators)))
        rows[:, free] = points
        return rows

    def residuals(points: np.ndarray) -> np.ndarray:
        rows = whole(points)
        outside = np.hstack([np.minimum(rows[:, _RATES], 0), np.maximum(abs(rows[:, [_IMBALANCE]]) - 1, 0)])
        rows[:, _RATES] = np.maximum(rows[:, _RATES], -1)  # a wild step must not overflow
        misses = (data.values - _predicted(data, rows)) / data.errors
        return np.hstack([misses, (points - means) / widths, _WALL * outside])

    def linearised(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = residuals(point + _STEP * np.eye(len(point) + 1, len(point), -1))
        return rows[0], (rows[1:] - rows[0]) / _STEP

    def at(_rows: np.ndarray, points: np.ndarray) -> Fits:
        misses, slopes = linearised(points[0])
        slopes *= _LONGEST_STEP
        return Fits(points, -misses[None] @ misses / 2, (-slopes @ misses)[None], (slopes @ slopes.T)[None])

    point = np.r_[first, data.spectators[:, 0]]
    (best,) = climb(at, point[None], np.full((1, len(point)), _LONGEST_STEP), _MOST_STEPS).parameters
    misses, slopes = linearised(best)
    slopes = slopes[:, : len(data.values) + len(free)]  # the range penalties add no information
    return IdleFit(
        data,
        free,
        whole(best[None])[0],
        float(misses @ misses),
        misses[: len(data.values)],
        slopes @ slopes.T,
    )


def _predicted(data: IdleData, rows: np.ndarray) -> np.ndarray:
    """The expectation of every value, for each row of parameters."""
    model, (ramsey, echo, decay) = models_of(rows), data.parts
    contrast, bias, phase, z_gain, thermal = rows.T[len(IdleModel._fields) : len(NAMES), :, None]
    coherence = ramsey_coherence(data, rows, ramsey.times) * np.exp(1j * (data.phase + phase))
    refocused, returned = model.echo(echo.times)
    echoed = (
        data.echo_sign * refocused[:, echo.at] * echo.prepared.conj() + returned[:, echo.at] * echo.prepared
    )
    settled = 1 - 2 * thermal
    components = [
        (coherence[:, ramsey.at] * (ramsey.prepared / ramsey.axis)).real,
        (echoed / echo.axis).real,
        z_gain * (settled + (decay.prepared - settled) * model.survival(decay.times)[:, decay.at]),
    ]
    return bias + contrast * np.hstack(components)


def _p_value(part: Values, misses: np.ndarray, errors: np.ndarray) -> float:
    """The least of three tests, with Bonferroni's correction.

    They are χ² of all values, χ² after opposite preparations on the equator are pooled, and the correlation
    of successive pooled misses, which also works where the errors are unknown.
    """
    if not len(misses):
        return 1.0
    seen = part.prepared / part.axis
    # The states 0 and 1 are real, and are not pooled: their decays are not mirror images.
    sign = np.where(seen.real + seen.imag < 0, -1, 1) if np.iscomplexobj(part.prepared) else 1
    curves = np.unique(
        np.column_stack([part.axis.imag, (sign * seen).real, abs(seen)]), axis=0, return_inverse=True
    )
    _, point = np.unique(curves[1].ravel() * len(part.times) + part.at, return_inverse=True)
    weights = np.bincount(point, errors**-2.0)
    pooled = np.bincount(point, sign * misses / errors**2) / weights
    scores = pooled / np.sqrt(1 / weights + TOLERANCE**2)
    all_values = np.sum(misses**2 / (errors**2 + TOLERANCE**2))
    correlation = abs(scores[1:] @ scores[:-1]) / max(scores @ scores, len(scores))
    tests = (
        chi_square_tail(len(misses), all_values),
        chi_square_tail(len(scores), scores @ scores),
        erfc(correlation * np.sqrt(len(scores) / 2)),
    )
    return min(len(tests) * float(min(tests)), 1.0)
