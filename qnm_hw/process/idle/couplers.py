"""The ZZ of couplers, from echoes in which the neighbour is flipped too.

The echo removes the qubit's own detuning and memory. What is left is the phase that the neighbour adds while
it is excited, during the second half of the wait.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.idle.choice import LEVEL, choose_model
from qnm_hw.process.idle.data import XY, IdleData, values_of
from qnm_hw.process.idle.fit import TOLERANCE, IdleFit
from qnm_hw.process.optimiser import chi_square_tail
from qnm_hw.process.series import Series, Spectator

_CHI_SQUARE_95 = 3.84
_COARSE_STEPS = 4  # in the distance from the likeliest ZZ to the next minimum of the likelihood
_T2_CHANGES = np.linspace(-0.4, 0.4, 9)  # of 1 / T2, as shares of it
# Intervals allow for these shares of a ZZ: for the pulses' own length, and for errors in a defect's fit.
_TIMING, _BESIDE_A_DEFECT = 0.005, 0.05
_MOST_NEIGHBOURS = 3  # beside the echoed one, as on a square lattice
_MOST_STEPS, _FINE_STEPS = 1000, 200


def _measure_zz(
    echoes: Series, own: IdleFit, neighbour: IdleFit, others: Sequence[float] = ()
) -> MeasuredValue | None:
    """A coupler's ZZ with its likelihood interval, in cycles per unit of the series' time.

    It is None where no value fits, or where the qubit's coherence is gone too soon to single one out.
    `others` gives the neighbour's ZZ with the other qubits that were echoed beside it.
    """
    window = own.data.window
    part = values_of(echoes, XY, window)
    if len(part.times) < 2 or not part.times[-1]:
        return None
    halves, stretch = part.times / 2, neighbour.data.window / window
    # Slow noise hardly changes either curve, and averaging over it would be slow.
    model, other = (fit.model._replace(spread=np.zeros((1, 1))) for fit in (own, neighbour))
    # Each of the others is in |1> half of the time, and then moves the neighbour away from its defect.
    shifts = [sum(state) * neighbour.data.window for state in product(*((0, zz) for zz in others))]
    shifted = [other._replace(defect_detuning=other.defect_detuning - shift) for shift in shifts]
    # The phase decides, so T2 may differ from the fit's.
    envelopes = np.exp(-_T2_CHANGES[:, None, None] * own["decoherence"] * part.times[part.at])

    def chi_square(grid: np.ndarray) -> np.ndarray:
        zz = grid[:, None]
        refocused, returned = (factor[:, part.at] for factor in model.echo(part.times, zz))
        # The echo has the neighbour excited throughout. This corrects for its decay.
        factors = [each.neighbours_coherence(halves / stretch, zz * stretch) for each in shifted]
        decay = np.mean(factors, axis=0) * np.exp(-2j * np.pi * zz * halves)
        echo = own.data.echo_sign * refocused * part.prepared.conj() + returned * part.prepared
        signal = own["contrast"] * (echo * decay[:, part.at] / part.axis).real
        misses = part.values - own["bias"] - envelopes * signal
        return (misses**2 / (part.errors**2 + TOLERANCE**2)).sum(axis=-1).min(axis=0)

    step = 1 / halves[-1] / 2 / _COARSE_STEPS
    steps = min(int(0.5 / np.diff(halves, prepend=0)[halves > 0].min() / step), _MOST_STEPS)
    coarse = step * np.arange(-steps, steps + 1)
    costs = chi_square(coarse)
    near = coarse[costs < costs.min() + 3 * _CHI_SQUARE_95]
    grid = np.linspace(near[0] - step, near[-1] + step, _FINE_STEPS)
    costs, freedom = chi_square(grid), max(len(part.values) - 2, 1)
    likely = grid[costs <= costs.min() + _CHI_SQUARE_95 * max(costs.min() / freedom, 1)]
    low, high = likely[[0, -1]] + np.array([-0.5, 0.5]) * (grid[1] - grid[0])
    if chi_square_tail(freedom, costs.min()) < LEVEL or high - low > steps * step / 4:
        return None
    best = grid[costs.argmin()]
    allowance = abs(best) * (_BESIDE_A_DEFECT if own["coupling"] or neighbour["coupling"] else _TIMING)
    interval = best - np.hypot(best - low, allowance), best + np.hypot(high - best, allowance)
    return MeasuredValue(float(best), (float(interval[0]), float(interval[1]))).scaled(1 / window)


def measure_couplers(
    series: Sequence[Series], fits: Mapping[str, IdleFit | None]
) -> dict[tuple[str, str], MeasuredValue | None]:
    """The ZZ of each pair of names that has such echoes, given the fit of each name.

    A fit is made again without the Ramsey values where those were unexplained, or rest on the ZZ itself.
    """
    fits = dict(fits)
    for each in series:
        fit = fits.get(each.name)
        if each.neighbours == "+" or (fit and min(fit.p_values) <= LEVEL):
            fits[each.name] = _fit_without_ramsey(each)
    return _zz_of_pairs(series, fits)


def _zz_of_pairs(
    series: Sequence[Series], fits: Mapping[str, IdleFit | None]
) -> dict[tuple[str, str], MeasuredValue | None]:
    echoes = {(each.name, name): part for each in series for name, part in each.zz.items()}

    def measure(pair: tuple[str, str], others: Sequence[float] = ()) -> MeasuredValue | None:
        own, neighbour = map(fits.get, pair)
        return _measure_zz(echoes[pair], own, neighbour, others) if own and neighbour else None

    first = {pair: measure(pair) for pair in echoes}
    found = dict(first)
    for name, flipped in echoes:
        # Beside a defect, the ZZ of the flipped qubit's other couplers matters, so this takes a second pass.
        if (fit := fits.get(flipped)) and fit["coupling"]:
            others = [zz.value for (a, b), zz in first.items() if zz and b == flipped and a != name]
            found[name, flipped] = measure((name, flipped), others[:_MOST_NEIGHBOURS])
    return found


def _fit_without_ramsey(series: Series) -> IdleFit | None:
    """The fit of the echo and the decay alone, during which the neighbours rest."""
    data = IdleData.of(replace(series, spectators=()))
    data = replace(data, ramsey=values_of(None, XY, data.window))
    if not len(data.echo.times) or not len(data.decay.times):
        return None
    return choose_model(data, coherence=False, exchange=True).best


def with_spectators(series: Sequence[Series]) -> list[Series]:
    """Tell each series that was measured beside neighbours in |+> how those shift it and decay."""
    if all(each.neighbours == "0" for each in series):
        return list(series)
    fits = {each.name: _fit_without_ramsey(each) for each in series}
    spectators: dict[str, list[Spectator | None]] = {each.name: [] for each in series}
    for pair, zz in _zz_of_pairs(series, fits).items():
        for own, other in (pair, pair[::-1]):
            spectator = None
            if zz and (fit := fits[other]):
                error = (zz.interval[1] - zz.interval[0]) / 2 / np.sqrt(_CHI_SQUARE_95)
                spectator = Spectator(zz.value, error, max(fit["relaxation"], 0) / fit.data.window)
            spectators.get(own, []).append(spectator)
    return [
        replace(each, spectators=tuple(filter(None, spectators[each.name])))
        if each.neighbours == "+" and all(spectators[each.name])
        else each
        for each in series
    ]
