"""Mitiq's zero-noise extrapolations, for all rows at once and with error bars."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from qnm_hw.citations import GIURGICA_TIRON, MITIQ_PAPER, TEMME
from qnm_hw.mitigation.chain import ChainState, MitigationStep, RunCounts
from qnm_hw.mitigation.sums import Estimate

EXPONENTIAL = "exponential"
_LEAST_DISTANCE = 1e-6  # from the asymptote, before the logarithm: Mitiq's `eps`


@dataclass(frozen=True)
class Extrapolation(MitigationStep):
    """Extrapolate each row to no noise, as Mitiq's factory does."""

    method: str | None = None  # by default, the user's choice
    name = "extrapolation"
    needs_folding = True
    sentence = "For the {row} rows, gates were folded to the noise scales {scales}, for {label} to zero noise"
    references = (TEMME, GIURGICA_TIRON, MITIQ_PAPER)

    def label(self, counts: RunCounts) -> str:
        return f"{self.method or counts.extrapolation} {self.name}"

    def apply(self, state: ChainState, counts: RunCounts, fit: bool) -> ChainState:
        method = self.method or counts.extrapolation
        values = np.array([scale.value for scale in state.by_scale])
        value, gradient = extrapolate(counts.scales, values, method, counts.asymptote)
        return replace(state, estimate=propagated(state.by_scale, value, gradient), extrapolation=method)


def extrapolate(
    scales: np.ndarray, values: np.ndarray, method: str, asymptote: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Extrapolate values that have the scales along their first axis.

    Returns:
        The values at no noise, and their derivatives by the value at each scale.
    """
    return _extrapolate(scales, values, method, asymptote, zero_noise_weights(tuple(scales), method))


def _extrapolate(
    scales: np.ndarray, values: np.ndarray, method: str, asymptote: np.ndarray | float, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    along_scales = (-1, *[1] * (values.ndim - 1))
    weights = weights.reshape(along_scales)
    polynomial = (weights * values).sum(axis=0)
    if method != EXPONENTIAL:
        return polynomial, weights
    # `ExpFactory` with a known asymptote fits a line to the logarithms, weighted by the distances. It takes
    # one row at a time, so its fit is written out here, and tests hold the two together.
    scales, side = scales.reshape(along_scales), np.sign(polynomial - asymptote)
    distances = np.maximum(side * (values - asymptote), _LEAST_DISTANCE)
    shares = distances / distances.sum(axis=0)
    centre = (shares * scales).sum(axis=0)
    spread = (shares * (scales - centre) ** 2).sum(axis=0)
    weights = shares * (1 - centre * (scales - centre) / spread)
    distance = np.exp((weights * np.log(distances)).sum(axis=0))
    return asymptote + side * distance, weights * distance / distances


def fitted_curve(scales: np.ndarray, values: np.ndarray, method: str, asymptote: float) -> np.ndarray:
    """Give one row's fit at equal steps from no noise to the last scale, for a figure."""
    steps, curve = np.linspace(0, scales.max(), 25), []
    for step in steps:
        # Least squares, as in Mitiq's factories. Loading Mitiq would take a third of a report's time.
        powers = np.vander(scales - step, len(scales) if method == "richardson" else 2, increasing=True)
        curve.append(_extrapolate(scales - step, values, method, asymptote, np.linalg.pinv(powers)[0])[0])
    return np.array(curve)


@cache
def zero_noise_weights(scales: tuple[float, ...], method: str) -> np.ndarray:
    """Give the weight of each scale in Richardson's extrapolation or, for other methods, in the linear one.

    Both are linear in the data, so extrapolating the identity matrix gives the weights.
    """
    from mitiq.zne.inference import ExtrapolationWarning, LinearFactory, RichardsonFactory

    factory = RichardsonFactory if method == "richardson" else LinearFactory
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)  # close scales show in the error bars
        return np.array([factory.extrapolate(list(scales), row.tolist()) for row in np.eye(len(scales))])


def propagated(by_scale: Sequence[Estimate], value: np.ndarray, gradient: np.ndarray) -> Estimate:
    """Give a function of the scales its errors. Their shots are separate, and their calibration is shared."""
    variance = sum((slope * scale.noise) ** 2 for slope, scale in zip(gradient, by_scale, strict=True))
    first, shots = by_scale[0], np.sum([scale.shots for scale in by_scale], axis=0)
    return Estimate(
        value, np.sqrt(variance), first.shared * np.abs(gradient.sum(axis=0)), shots, first.fitted
    )
