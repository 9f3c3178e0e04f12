"""Fit one form to many curves at once, and weigh how well it explains each.

A row of parameters begins with those of the measurement, in the order of the constants below, and goes on
with those of the form.
"""

from dataclasses import dataclass, fields

import numpy as np

from qnm_hw.process.curve_fit.forms import Form
from qnm_hw.process.curves import Curve
from qnm_hw.process.optimiser import Fits, Linearised, climb, fits_at, trust_in
from qnm_hw.process.window import Window

CONTRAST, PHASE, DETUNING, FLOOR = range(4)
BIAS = slice(4, 6)
OWN = slice(6, None)
BIAS_SPREAD = (0.05, 0.01)  # IBM's readout is biased by a few percent, equally in X and Y
PRECESSION_SPREAD = (1e2, 1e4)  # of the phase and the detuning, which may be anything


@dataclass(frozen=True, eq=False)
class Batch:
    """Curves as rows of equal length. A phased curve has two values for each time, side by side."""

    t: np.ndarray
    values: np.ndarray
    weights: np.ndarray  # 1 over the errors; 0 pads a short curve
    bias: np.ndarray  # (rows, 2, values)
    trust: np.ndarray
    prior: np.ndarray  # (rows, 2, parameters of the measurement): means and standard deviations

    @classmethod
    def of(cls, curves: list[Curve], windows: list[Window]) -> "Batch":
        def padded(arrays: list[np.ndarray]) -> np.ndarray:
            rows = np.zeros((len(arrays), *max(array.shape for array in arrays)))
            for row, array in zip(rows, arrays, strict=True):
                row[: len(array)] = array
            return rows

        return cls(
            padded([window.t for window in windows]),
            padded([curve.values.ravel() for curve in curves]),
            padded([1 / curve.stderr.ravel() for curve in curves]),
            padded([curve.bias.reshape(-1, 2) for curve in curves]).swapaxes(1, 2),
            np.array([trust_in(curve.stated) for curve in curves]),
            np.array([_measurement_prior(*pair) for pair in zip(curves, windows, strict=True)]),
        )

    @property
    def phased(self) -> bool:
        return self.values.shape != self.t.shape

    @property
    def degrees(self) -> np.ndarray:
        return np.count_nonzero(self.weights, axis=1) + self.trust

    def __getitem__(self, rows: np.ndarray) -> "Batch":
        return Batch(*(getattr(self, field.name)[rows] for field in fields(self)))


def _measurement_prior(curve: Curve, window: Window) -> np.ndarray:
    """The contrast is near the first size, or above the largest if time 0 was not measured."""
    first, error = max(curve.sizes[0], 0.05), float(np.median(curve.size_errors))
    largest = max(curve.sizes.max(), 0.05)
    contrast = (max(largest, min(largest / 0.85, 1.0)), 0.1) if window.t[0] else (first, 0.3)
    floor_spread = 0.15 if curve.floor > 1 else 0.5
    floor = (curve.floor * error + 1e-4, floor_spread * error if curve.floor else 1e-6)
    precession, bias = ([(0, spread) for spread in each] for each in (PRECESSION_SPREAD, BIAS_SPREAD))
    return np.transpose([contrast, *precession, floor, *bias])


def priors(form: Form, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The means and the standard deviations of each row's parameters."""
    own = np.broadcast_to(form.prior, (len(batch.t), *form.prior.shape))
    both = np.concatenate([batch.prior, own], axis=2)
    return both[:, 0], both[:, 1]


def carrier(parameters: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The precession of each row."""
    return np.exp(1j * (parameters[:, PHASE, None] + parameters[:, DETUNING, None] * t))


def linearise(form: Form, batch: Batch, parameters: np.ndarray) -> Linearised:
    """Compare the batch with what the parameters predict, through the readout's contrast and bias."""
    shape, own_slopes = form.with_slopes(parameters[:, OWN], batch.t)
    contrast, floor = parameters[:, CONTRAST, None], parameters[:, FLOOR, None]
    slopes = np.zeros((*parameters.shape, batch.values.shape[1]))
    if batch.phased:
        turn, as_complex = carrier(parameters, batch.t), slopes.view(complex)
        as_complex[:, CONTRAST] = turn * shape
        turn *= contrast
        coherence = turn * shape
        as_complex[:, PHASE], as_complex[:, DETUNING] = 1j * coherence, 1j * coherence * batch.t
        for k, slope in enumerate(own_slopes, OWN.start):
            np.multiply(turn, slope, out=as_complex[:, k])
        predicted = coherence.view(float)
    else:
        predicted = np.hypot(contrast * np.abs(shape), floor)
        outward = contrast * shape.conj() / predicted
        slopes[:, CONTRAST], slopes[:, FLOOR] = (outward * shape).real, floor / predicted
        for k, slope in enumerate(own_slopes, OWN.start):
            slopes[:, k] = contrast * (outward * slope).real
    slopes[:, BIAS] = batch.bias
    predicted = predicted + np.einsum("rb,rbv->rv", parameters[:, BIAS], batch.bias)
    mean, spread = priors(form, batch)
    slopes *= batch.weights[:, None]
    slopes *= spread[..., None]
    return Linearised((batch.values - predicted) * batch.weights, slopes, (parameters - mean) / spread)


def fit(form: Form, batch: Batch, starts: np.ndarray) -> Fits:
    """Try every start, shaped (curves, starts, parameters), briefly, and follow each curve's best."""
    curves, count, _ = starts.shape

    def climbed(whole: Batch, start: np.ndarray, steps: int) -> Fits:
        def at(rows: np.ndarray, parameters: np.ndarray) -> Fits:
            part = whole[rows]
            return fits_at(parameters, linearise(form, part, parameters), part.trust, part.degrees)

        return climb(at, start, priors(form, whole)[1], steps)

    tried = climbed(batch[np.repeat(np.arange(curves), count)], starts.reshape(curves * count, -1), 7)
    best = count * np.arange(curves) + tried.height.reshape(curves, count).argmax(axis=1)
    return climbed(batch, tried.parameters[best], 30)
