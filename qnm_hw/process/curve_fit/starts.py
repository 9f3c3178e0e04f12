"""Where the fits begin. A beat has a local optimum for every wrong frequency, so the start decides."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np

from qnm_hw.process.curve_fit.family import SPACING, compare, simulated_family
from qnm_hw.process.curve_fit.fitting import BIAS, CONTRAST, DETUNING, OWN, PHASE, carrier
from qnm_hw.process.curve_fit.forms import Form, mode_parameters
from qnm_hw.process.curve_fit.posterior import FormFit
from qnm_hw.process.curves import Curve
from qnm_hw.process.window import Window

# Four times as many of either found better optima for hardly any simulated curve.
_CANDIDATES, _STARTS = 10, 3
_LINES = 6  # of the spectrum: enough for three beats and some of their sums
# Coarse grids, in units of 1 over the window. The fit moves on from them.
_SLOW_BEATS = (1.0, 2.2, 3.5)
_DECAY_RATES = np.array([0.5, 1.5, 3.0])
_MODE_RATES = np.array([0.0, 4.0, 12.0])
_MOST_FREQUENCIES = 2_000  # on either side of zero


@dataclass(frozen=True, eq=False)
class StartFinder:
    """Finds starts for one curve."""

    curve: Curve
    window: Window
    measurement: np.ndarray  # the prior means of the measurement's parameters

    @cached_property
    def frequencies(self) -> np.ndarray:
        """A grid up to the Nyquist frequency, with about six points to the width of a line."""
        limit = np.pi / self.window.step
        return np.linspace(-limit, limit, 2 * min(int(limit), _MOST_FREQUENCIES) + 1)

    @cached_property
    def waves(self) -> np.ndarray:
        angles = np.outer(self.window.t, -self.frequencies).astype(np.float32)
        return np.cos(angles) + 1j * np.sin(angles)

    @cached_property
    def weights(self) -> np.ndarray:
        return 1 / (self.curve.size_errors**2 + SPACING**2)

    @cached_property
    def misfits(self) -> np.ndarray:
        return compare(self.curve, self.window).misfits

    def starts(self, form: Form, parent: FormFit | None) -> np.ndarray:
        """Rows of parameters, as many for every curve. `parent` is the fit that the form grows from."""
        found = [self._lookalikes(form)] if form.simulated or form.beats else []
        if parent:
            found.append(self._with_another_mode(parent.form, parent.parameters))
        return np.vstack(found)

    def _lookalikes(self, form: Form) -> np.ndarray:
        """The members of the family, and the products of beats, that look most like the curve."""
        found = []
        if form.simulated:
            family = simulated_family()
            members = family.members[form]
            nearest = np.argpartition(self.misfits[members], _CANDIDATES)[:_CANDIDATES]
            found.append(family.parameters[form][nearest])
        if form.beats:
            found.append(self._products(form))
        own = np.vstack(found)
        shapes = form.values(own, self.window.t)
        if self.curve.phased and np.iscomplexobj(shapes):  # sizes cannot tell a curve from its mirror image
            own, shapes = np.vstack([own, own * form.mirror]), np.vstack([shapes, shapes.conj()])
        starts = np.column_stack([np.tile(self.measurement, (len(own), 1)), own])
        if self.curve.phased:
            spectra, scores = self._spectra(self.curve.values @ [1, 1j], shapes)
            peaks = scores.argmax(axis=1)
            amplitudes, scores = spectra[np.arange(len(own)), peaks], scores.max(axis=1)
            starts[:, DETUNING], starts[:, PHASE] = self.frequencies[peaks], np.angle(amplitudes)
        else:
            amplitudes, scores = self._match(np.abs(shapes))
        starts[:, CONTRAST] = np.clip(np.abs(amplitudes), 0.02, 1.5)
        return starts[np.argsort(-scores)[:_STARTS]]

    @cached_property
    def _beat_frequencies(self) -> np.ndarray:
        """Candidates for ν in a factor cos νt, which puts a line at 2ν into |c|². Slow ones are added."""
        upper = self.frequencies > 2 * _SLOW_BEATS[-1]
        spectrum = (self.curve.sizes**2 * np.gradient(self.window.t) @ self.waves[:, upper]).real
        peaks = 1 + np.flatnonzero((spectrum[1:-1] > spectrum[:-2]) & (spectrum[1:-1] >= spectrum[2:]))
        strongest = peaks[np.argsort(-spectrum[peaks])[:_LINES]]
        return np.r_[_SLOW_BEATS, self.frequencies[upper][strongest] / 2]

    def _products(self, form: Form) -> np.ndarray:
        """The best choices among those frequencies. The family is too sparse to hold several fast beats."""
        t, frequencies = self.window.t, self._beat_frequencies
        choices = _choices(len(frequencies), form.beats)
        products = np.abs(np.cos(np.outer(frequencies, t)))[choices].prod(axis=1)
        scores = np.array([self._match(products * np.exp(-rate * t))[1] for rate in _DECAY_RATES])
        best = np.argsort(-scores.max(axis=0))[: _CANDIDATES // 2]
        own = np.tile(form.prior[0], (len(best), 1))
        own[:, 0], own[:, 1] = np.log(_DECAY_RATES[scores.argmax(axis=0)[best]]), 0
        own[:, 2::3] = np.log(frequencies[choices[best]])
        if not self.curve.phased:  # a size does not change, to first order, as a beat becomes uneven
            own[:, 4::3] = 0.2
        return own

    def _match(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best contrast of each row of sizes, and by how much it lowers chi-squared."""
        overlaps, norms = sizes @ (self.weights * self.curve.sizes), sizes**2 @ self.weights + 1e-9
        return overlaps / norms, overlaps**2 / norms

    def _with_another_mode(self, parent: Form, parameters: np.ndarray) -> np.ndarray:
        """The parent's fit, and for each of a few rates the mode that best explains what it left over."""
        row, t = parameters[None], self.window.t
        shape = parameters[CONTRAST] * parent.values(row[:, OWN], t)[0]
        values = self.curve.values - self.curve.bias @ parameters[BIAS]
        if self.curve.phased:
            left = (values @ [1, 1j]) * carrier(row, t)[0].conj() - shape
        else:  # a size shows half of a small mode's swing
            left = 2 * (values[:, 0] - np.abs(shape)) * np.exp(1j * np.angle(shape))
        decay = parent.factors[0].evaluate(t, *parameters[OWN][:2])[0]
        spectra, scores = self._spectra(left, decay * np.exp(-np.outer(_MODE_RATES, t)))
        starts = []
        for rate, spectrum, peak in zip(_MODE_RATES, spectra, scores.argmax(axis=1), strict=True):
            added = spectrum[peak] / max(abs(spectrum[peak]), 1)
            start = np.r_[parameters, mode_parameters(rate, self.frequencies[peak])]
            start[OWN.start + 1] = 0  # modes decay exponentially
            # The weights are shares of the value at time 0, to which the new mode adds.
            total = parameters[CONTRAST] + added
            total = total if abs(total) > 0.02 else 0.02
            weights = start[OWN.start + 2 :].reshape(-1, 4)
            shares = np.r_[parameters[CONTRAST] * (weights[:-1, :2] @ [1, 1j]), added] / total
            weights[:, 0], weights[:, 1] = shares.real, shares.imag
            start[CONTRAST], start[PHASE] = abs(total), parameters[PHASE] + np.angle(total)
            starts.append(start)
        return np.array(starts)

    def _spectra(self, values: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best amplitude of each shape at each frequency, and by how much it lowers chi-squared."""
        norms = (np.abs(shapes) ** 2 @ self.weights)[:, None] + 1e-9
        sums = (shapes.conj() * values * self.weights).astype(np.complex64) @ self.waves
        return sums / norms, (sums.real**2 + sums.imag**2) / norms


@cache
def _choices(among: int, count: int) -> np.ndarray:
    return np.array(list(combinations_with_replacement(range(among), count)))
