"""Draws of the trace distance between two evolved states, from the fit of a curve or of a whole map."""

from dataclasses import replace

import numpy as np

from qnm_hw.process.curve_fit.direct_fit import DirectFit
from qnm_hw.process.curve_fit.fitting import BIAS, CONTRAST, DETUNING
from qnm_hw.process.curve_fit.posterior import draw_curves
from qnm_hw.process.curves import without_gaps
from qnm_hw.process.maps.tomography import MapFit
from qnm_hw.process.series import STATES, Series
from qnm_hw.process.verdict import COARSE, LEAST_CONTRAST, LEAST_RISE, DrawnCurves
from qnm_hw.process.window import rises

_NO_SIGNAL = "there is too little signal; check the preparation and the readout"
_TIE = 0.01  # between the measures of two pairs
_CONTRAST_POWER = 7  # the prior of an unknown contrast is Beta(7, 1), whose median is 0.9


def curve_distances(fit: DirectFit, rng: np.random.Generator) -> tuple[DrawnCurves, float]:
    """The drawn sizes of a curve, each over its own contrast; and the median contrast."""
    curve, window, parameters = fit.curve, fit.window, fit.best.parameters
    sizes = np.abs(draw_curves(fit.explanations, rng))
    if window.starts_late:  # no process raises a distance above its start, and no readout is above 1
        least = sizes[:, 1:].max(axis=1, keepdims=True) ** _CONTRAST_POWER
        contrasts = rng.uniform(least, np.maximum(least, 1)) ** (1 / _CONTRAST_POWER)
    else:
        contrasts = np.maximum(sizes[:, :1], LEAST_CONTRAST)
    contrast, noise, doubt = float(np.median(contrasts)), fit.likeliest.noise, curve.doubt
    if curve.sizes.max() < LEAST_CONTRAST or abs(parameters[CONTRAST]) < 2 * np.median(curve.size_errors):
        doubt = _NO_SIGNAL
    elif curve.phased and abs(abs(parameters[DETUNING]) - np.pi / window.step) < 1:
        doubt = COARSE  # a fast beat can look like a slow one that precesses by half a turn in each step
    values = (curve.values - curve.bias @ parameters[BIAS]) / contrast
    curve = replace(curve, values=values, stderr=curve.stderr * noise / contrast, doubt=doubt)
    smallest = max(float(np.median(curve.size_errors)), LEAST_RISE)
    return DrawnCurves(curve, window, sizes[:, 1:] / contrasts, noise, smallest), contrast


def map_distances(series: Series, prepared: list[str], fit: MapFit) -> tuple[DrawnCurves, np.ndarray]:
    """The drawn distances of the pair that revives most among those that `prepared` determine; the pair.

    The sum of its rises is Breuer, Laine and Piilo's measure.
    """
    states = np.array([STATES[name] for name in prepared], dtype=float)
    states -= states.mean(axis=0)
    shares = np.linalg.pinv(states)  # of each preparation in a direction
    pair = _best_pair(fit, shares @ states)
    sizes = np.linalg.norm(fit.draws[..., 1:] @ pair, axis=-1)
    best = _summed_rises(fit, np.linalg.norm(fit.best[..., 1:] @ pair, axis=-1)[None])[0]
    bias = max(float(best - np.median(_summed_rises(fit, sizes))), 0.0)

    contrast = max(fit.contrast, LEAST_CONTRAST)
    values, stderr = np.stack([np.array(series.bloch[name]) for name in prepared], axis=-1)
    if not fit.sweeps.stated:
        stderr = np.full(values.shape, 1 / fit.sweeps.weights.max())
    errors = np.sqrt(np.mean(stderr**2 @ (pair @ shares) ** 2, axis=1, keepdims=True))
    measured = np.linalg.norm(values @ (pair @ shares), axis=1, keepdims=True)
    curve = without_gaps(series, measured / contrast, errors * fit.noise / contrast)
    doubt = _NO_SIGNAL if fit.contrast < LEAST_CONTRAST else ""
    if np.sum(measured > 1.1 + 4 * errors) > 1:
        doubt = "the values are too large for Bloch vectors; scale them to a full signal of 1"
    curve = replace(curve, stated=fit.sweeps.stated, doubt=doubt, notes=())
    # The pair was chosen for its rises, and finds some in any fit that is loose enough.
    smallest = max(np.median(curve.size_errors), 3 * np.median(sizes.std(axis=0)), LEAST_RISE)
    return DrawnCurves(curve, fit.window, sizes, fit.noise, float(smallest), bias), pair


def _best_pair(fit: MapFit, projection: np.ndarray) -> np.ndarray:
    """The direction that revives most, by a narrowing random search. An axis wins a tie."""
    rng, best = np.random.default_rng(0), np.zeros(3)
    for reach in (1.0, 0.1, 0.03, 0.01):
        tried = _directions(
            np.vstack([np.eye(3), best, best + reach * rng.normal(size=(400, 3))]), projection
        )
        sums = _summed_rises(fit, np.linalg.norm(fit.best[..., 1:] @ tried.T, axis=1).T)
        on_an_axis = np.abs(tried).max(axis=1) > 1 - 1e-9
        best = tried[np.argmax(sums + _TIE * on_an_axis)]
    return best * np.sign(best[np.abs(best).argmax()])


def _directions(vectors: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """The projected vectors as unit vectors, without those that vanish."""
    projected = vectors @ projection
    lengths = np.linalg.norm(projected, axis=1)
    return projected[lengths > 1e-6] / lengths[lengths > 1e-6, None]


def _summed_rises(fit: MapFit, sizes: np.ndarray) -> np.ndarray:
    return rises(fit.window.fine[1:], sizes, fit.window.shortest_rise).summed()
