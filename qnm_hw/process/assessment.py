"""From what was measured of a process to its row of results. A probe and a file get the same analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import ceil
from typing import Any

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.curve_fit.direct_fit import DirectFit, direct_fits
from qnm_hw.process.curve_fit.kernel_model import kernel_estimate
from qnm_hw.process.curves import Curve, check_series, curves_of, fully_measured, is_driven
from qnm_hw.process.distances import curve_distances, map_distances
from qnm_hw.process.idle.causes import UNEXPLAINED, Diagnosis, diagnose
from qnm_hw.process.idle.choice import SLOW
from qnm_hw.process.idle.couplers import with_spectators
from qnm_hw.process.maps.map_memory import MapMemory, map_memory
from qnm_hw.process.maps.tomography import MapFit, fit_map
from qnm_hw.process.memoryless import DRIFT, JUMP, SHUFFLE, curve_without_memory, map_without_memory
from qnm_hw.process.series import STATES, Series
from qnm_hw.process.verdict import (
    NO_REVIVAL,
    NOISY,
    NON_MARKOVIAN,
    UNDECIDED,
    Band,
    Decision,
    DrawnCurves,
    Revival,
    decide,
)
from qnm_hw.progress import progress_bar

_CURVES_A_TASK = 30  # about a second of work; three tasks repay the start of a process
_CURVES_A_MAP = 12  # the fit of a map takes as long as that of this many curves


@dataclass(frozen=True, eq=False, repr=False)
class CurveEstimate:
    """How non-Markovian one series is, between its first time and its last.

    Attributes:
        name: That of the series.
        non_markovianity: The sum of the rises of the trace distance between two states.
        interval: Its 95% interval, for rises of at least `smallest_rise` that last at least `shortest_rise`.
        verdict: "non-Markovian", "no revival" or "undecided".
        notes: Why the verdict is undecided, and what was assumed.
        pair: The Bloch direction of those two states, or None if the file gives only their distance.
        smallest_rise: About the standard error of one value, and at least 0.03.
        shortest_rise: A little more than the median step, in the file's unit of time.
        revivals: The rises of the fitted curve, if the verdict is non-Markovian.
        contrast: The size at time 0, by which the curve was divided.
        from_kernel: The paper's kernel ridge regression, for comparison.
        curve: The values, less the readout's bias and over the contrast, with the errors that the fit found.
        band: The fitted curve.
        tomography: What the whole map shows, if it was measured.
        diagnosis: The causes of an idle qubit's memory, and their sizes.
    """

    name: str
    non_markovianity: float
    interval: tuple[float, float]
    verdict: str
    notes: list[str]
    pair: tuple[float, ...] | None
    smallest_rise: float
    shortest_rise: float
    revivals: list[Revival]
    contrast: float
    from_kernel: float
    curve: Curve
    band: Band
    tomography: MapMemory | None = None
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    @property
    def from_fit(self) -> float:
        """The same as `non_markovianity`, which comes from the fit alone."""
        return self.non_markovianity

    @property
    def entanglement(self) -> MeasuredValue | None:
        """The paper's measure: the summed rises of a Bell pair's concurrence. It needs full tomography."""
        return self.tomography.entanglement if self.tomography else None

    @property
    def negative_rate(self) -> bool | None:
        """Whether a canonical rate is shown to turn negative. It needs full tomography."""
        return self.tomography.negative_rate if self.tomography else None

    @property
    def quantum_memory(self) -> bool | None:
        """Whether no classical noise can explain the memory, or None if the data cannot show it."""
        return self.tomography.quantum_memory if self.tomography else self.diagnosis.quantum_memory

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "non_markovianity": self.non_markovianity,
            "interval": list(self.interval),
            "verdict": self.verdict,
            "notes": self.notes,
            "pair": self.pair and list(self.pair),
            "smallest_rise": self.smallest_rise,
            "shortest_rise": self.shortest_rise,
            "window": self.curve.times[[0, -1]].tolist(),
            "revivals": [revival._asdict() for revival in self.revivals],
            "contrast": self.contrast,
            "from_fit": self.from_fit,
            "from_kernel": self.from_kernel,
            "entanglement": self.entanglement and self.entanglement.as_json(),
            "negative_rate": self.negative_rate,
            "quantum_memory": self.quantum_memory,
            **self.diagnosis.as_json(),
        }

    @property
    def interval_text(self) -> str:
        low, high = self.interval
        return f"{low:.2f} or more" if high >= len(self.curve.times) - 1 else f"{low:.2f} to {high:.2f}"

    def __repr__(self) -> str:
        return f"{self.name!r}: N = {self.non_markovianity:.2f} ({self.interval_text}), {self.verdict}"


def assess(series: list[Series]) -> list[CurveEstimate]:
    """Estimate each series, on all cores if there are many. The same series always gets the same answer.

    Raises:
        InputError: Nothing can be decided from one of them, such as from one quadrature.
    """
    series = with_spectators(series)
    curves = [_curves_unless_a_map(each) for each in series]
    count = min(ceil(sum(len(each) or _CURVES_A_MAP for each in curves) / _CURVES_A_TASK), len(series))
    if count < 3:
        return _assess_together(series, curves)
    from joblib import Parallel, cpu_count, delayed  # slow to import, and a few curves do not need it

    tasks = [slice(part[0], part[-1] + 1) for part in np.array_split(np.arange(len(series)), count)]
    parallel = Parallel(min(cpu_count(), count), return_as="generator")
    rows = []
    with progress_bar("Estimating", count) as advance:
        for done in parallel(delayed(_assess_together)(series[task], curves[task]) for task in tasks):
            rows += done
            advance()
    return rows


def _curves_unless_a_map(series: Series) -> list[Curve]:
    """A series' curves; or none, if it needs and allows the fit of a whole map."""
    if series.echo and not len(series.times):
        doubt = "an echo removes most revivals; measure the same times without it"
        return [replace(curve, doubt=doubt) for curve in curves_of(series.echo)[:1]]
    check_series(series)
    prepared = len(fully_measured(series))
    return [] if prepared > 2 or (prepared == 2 and is_driven(series)) else curves_of(series)


def _assess_together(series: list[Series], curves: list[list[Curve]]) -> list[CurveEstimate]:
    """Estimate several series. Fitting their curves in batches is several times faster than one by one."""
    owners = [k for k, each in enumerate(curves) for _ in each]
    fits = dict(direct_fits([curve for each in curves for curve in each]))
    rows = []
    for k, each in enumerate(series):
        own = [fits[place] for place, owner in enumerate(owners) if owner == k]
        if own:
            tests = [cache(partial(curve_without_memory, fit, each.shuffled)) for fit in own]
            row, test = _largest(list(map(_curve_row, own, tests))), tests[0]
        else:
            fit = fit_map(each, np.random.default_rng(0))
            test = cache(partial(map_without_memory, fit, each.shuffled))
            row = _map_row(each, fit, test)
        rows.append(_with_causes(each, row, test))
    return rows


def _largest(rows: list[CurveEstimate]) -> CurveEstimate:
    """The pair with the largest established revival, or else the first."""
    return max(rows, key=lambda row: row.non_markovianity * (row.verdict == NON_MARKOVIAN))


def _with_causes(series: Series, row: CurveEstimate, without_memory: Callable[[], str]) -> CurveEstimate:
    """Add the causes of an idle qubit's memory, except those that drift in an ordered sweep could make."""
    if is_driven(series) or DRIFT in row.notes or JUMP in row.notes:
        return row
    diagnosis = diagnose(series)
    named = [cause for cause in diagnosis.causes or () if cause != UNEXPLAINED]
    if named and not series.shuffled:
        if row.verdict != NON_MARKOVIAN and without_memory():
            diagnosis = Diagnosis(notes=[_could_be_drift(named)])
        elif SLOW.cause in named:  # no test can tell it from a T2 that shortens as the sweep goes on
            diagnosis = _without_slow_noise(diagnosis)
    return replace(row, diagnosis=diagnosis, notes=row.notes + diagnosis.notes)


def _without_slow_noise(diagnosis: Diagnosis) -> Diagnosis:
    note = _could_be_drift([SLOW.cause])
    if others := [cause for cause in diagnosis.causes or () if cause != SLOW.cause]:
        return replace(diagnosis, causes=others, spread_khz=None, notes=[*diagnosis.notes, note])
    return Diagnosis(notes=[note])


def _could_be_drift(causes: list[str]) -> str:
    return f"{' with '.join(causes)} would fit, but so may a qubit that changes during the sweep; {SHUFFLE}"


def _curve_row(fit: DirectFit, without_memory: Callable[[], str]) -> CurveEstimate:
    drawn, contrast = curve_distances(fit, np.random.default_rng(0))
    return _row(drawn, decide(drawn, without_memory), fit.curve.pair, contrast)


def _map_row(series: Series, fit: MapFit, without_memory: Callable[[], str]) -> CurveEstimate:
    prepared = fully_measured(series)
    drawn, pair = map_distances(series, prepared, fit)
    # The pair that rises most in a loose fit may do so by the fit's errors, which the values do not share.
    decision = decide(drawn, lambda: without_memory() or ("" if drawn.values_rise else NOISY))
    row = _row(drawn, decision, tuple((pair.round(3) + 0.0).tolist()), fit.contrast)
    if np.linalg.matrix_rank([(1, *STATES[name]) for name in prepared]) < 4:
        note = "the preparations do not determine the whole map, so another pair may revive more"
        return replace(row, notes=[*row.notes, note])
    memory = map_memory(fit, drawn, decision.verdict == NON_MARKOVIAN)
    if decision.verdict == UNDECIDED:
        return replace(row, tomography=memory.unproven(most=row.interval[1]))
    if decision.verdict == NO_REVIVAL and memory.negative_rate and (note := without_memory()):
        notes = [*row.notes, f"a rate seems negative, but {note}"]
        return replace(row, tomography=memory.unproven(), notes=notes)
    return replace(row, tomography=memory)


def _row(
    drawn: DrawnCurves, decision: Decision, pair: tuple[float, ...] | None, contrast: float
) -> CurveEstimate:
    curve, window = drawn.curve, drawn.window
    notes = [*decision.notes, *curve.notes]
    if window.starts_late:
        notes.append("the times begin late, so the interval allows for the unknown contrast at time 0")
    return CurveEstimate(
        name=curve.name,
        non_markovianity=decision.measure.value,
        interval=decision.measure.interval,
        verdict=decision.verdict,
        notes=notes,
        pair=pair,
        smallest_rise=drawn.smallest_rise,
        shortest_rise=float(window.shortest_rise * window.length),
        revivals=drawn.revivals() if decision.verdict == NON_MARKOVIAN else [],
        contrast=contrast,
        from_kernel=kernel_estimate(curve, np.random.default_rng(0)),
        curve=curve,
        band=drawn.band,
    )
