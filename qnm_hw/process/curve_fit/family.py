"""The simulated family: curves drawn from every form, which train the kernel model and start the fits."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from qnm_hw.process.curve_fit.forms import FORMS, Form
from qnm_hw.process.curves import NOISE_FLOOR, Curve
from qnm_hw.process.window import Window

GRID = np.linspace(0, 1, 200) ** 1.25  # finer at the start, where curves are steepest
SPACING = 0.02  # between neighbouring members, roughly, so none matches a curve more closely
_LARGEST_BANDWIDTH = 150.0  # what the grid resolves
_MOST_TIMES = 100  # longer curves are compared at this many of their times


@dataclass(frozen=True, eq=False)
class Family:
    """Simulated curves. `members` says which rows of the arrays belong to each form."""

    members: dict[Form, slice]
    parameters: dict[Form, np.ndarray]
    sizes: np.ndarray  # |c| on the grid, shaped (times, members)
    bandwidths: np.ndarray


@dataclass(frozen=True, eq=False)
class FamilyMatch:
    """How far each member of the family lies from one measured curve."""

    places: np.ndarray  # which of the curve's times were compared
    sizes: np.ndarray  # of the members at those times, shaped (times, members)
    contrasts: np.ndarray  # the factor that brings each member nearest
    misfits: np.ndarray  # chi-squared; infinite for members too fast for these times to resolve


@cache
def simulated_family() -> Family:
    """The same family in every process. It takes a fraction of a second to draw."""
    rng = np.random.default_rng(0)
    members, parameters, curves, bandwidths = {}, {}, [], []
    start = 0
    for form in FORMS:
        if not form.simulated:
            continue
        drawn = rng.normal(form.prior[0], form.prior[1], (form.simulated, form.prior.shape[1]))
        drawn = drawn[form.bandwidth(drawn) < _LARGEST_BANDWIDTH]
        values = form.values(drawn.astype(np.float32), GRID.astype(np.float32)).astype(np.complex64)
        physical = np.abs(values).max(axis=1) < 1.05
        members[form], parameters[form] = slice(start, start + physical.sum()), drawn[physical]
        start += physical.sum()
        curves.append(values[physical])
        bandwidths.append(form.bandwidth(drawn[physical]))
    return Family(members, parameters, np.abs(np.concatenate(curves)).T.copy(), np.concatenate(bandwidths))


def compare(curve: Curve, window: Window) -> FamilyMatch:
    """Compare sizes, which no detuning changes."""
    places = np.unique(np.linspace(0, len(window.t) - 1, _MOST_TIMES).round().astype(int))
    sizes, squares = _sizes_at(window.t[places].tobytes())
    errors, measured = curve.size_errors[places], curve.sizes[places]
    floor = NOISE_FLOOR if curve.phased else curve.floor
    measured = np.sign(measured) * np.sqrt(np.maximum(measured**2 - (floor * errors) ** 2, 0))
    weights = (1 / (errors**2 + SPACING**2)).astype(np.float32)
    overlap, norm = (weights * measured).astype(np.float32) @ sizes, weights @ squares + 1e-6
    misfits = weights @ measured**2 - overlap**2 / norm
    resolved = simulated_family().bandwidths * window.step < np.pi
    return FamilyMatch(places, sizes, overlap / norm, np.where(resolved, misfits, np.inf))


@lru_cache(maxsize=2)
def _sizes_at(times: bytes) -> tuple[np.ndarray, np.ndarray]:
    position = np.interp(np.frombuffer(times), GRID, np.arange(len(GRID)))
    below = np.minimum(position.astype(int), len(GRID) - 2)
    share, table = (position - below).astype(np.float32)[:, None], simulated_family().sizes
    sizes = table[below] * (1 - share) + table[below + 1] * share
    return sizes, sizes**2
