"""Why an idle qubit has memory: its causes and their sizes, from Ramsey, echo and decay curves together."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.idle.choice import DEFECT, LEVEL, SLOW, TWO, UNEQUAL, ModelChoice, choose_model
from qnm_hw.process.idle.data import IdleData, Values
from qnm_hw.process.idle.fit import IdleFit
from qnm_hw.process.idle.loss import idle_losses, shows_quantum_memory
from qnm_hw.process.series import Series

NEIGHBOURS, UNEXPLAINED = "neighbours", "unexplained"
CAUSES = (TWO.cause, SLOW.cause, DEFECT.cause, NEIGHBOURS, UNEXPLAINED)
SIZES = ("t1_us", "t2_us", "detuning_khz", "splitting_khz", "spread_khz", "coupling_khz")
Z95 = 1.96
_FEWEST_TIMES, _FEWEST_ECHOES = 8, 3
_LEAST_CONTRAST = 0.1
_NOISIEST = 0.3  # beyond this error of a time's coherence, finding no cause says nothing
_CLOSE = 6.0  # in χ²: a rival model within this is less than 20 times less likely


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What one qubit's memory is made of. A field is None where it does not apply or the data cannot tell.

    Attributes:
        causes: Any of `CAUSES`. It is empty if the qubit shows no memory.
        memory: "none", "classical" if a random frequency explains it, or "quantum" if none can.
        t1_us: The relaxation time, without the exchange with a defect.
        t2_us: The coherence time without memory, which an echo leaves.
        detuning_khz: The qubit's frequency against the pulses'; with two frequencies, their midpoint.
        splitting_khz: The distance between two frequencies.
        spread_khz: The standard deviation of slow noise.
        coupling_khz: That of a defect. On resonance, |1> survives as cos²(2π coupling t).
        idle_error: The average gate infidelity of waits of up to 50 µs, with the detuning calibrated away.
        decoupled_error: The same with an echo, if that is lower.
        echo_gain: `idle_error` over the error with an echo.
        quantum_memory: Whether the fitted process passes Bäcker, Beyer and Strunz's witness.
        no_signal: Whether the readings hardly depend on the qubit's state.
        evidence: For each cause, by how much its test's χ² passed the threshold.
        notes: What the data leave open.
        fit: The closest model, also where it is rejected.
    """

    causes: list[str] | None = None
    memory: str | None = None
    t1_us: MeasuredValue | None = None
    t2_us: MeasuredValue | None = None
    detuning_khz: MeasuredValue | None = None
    splitting_khz: MeasuredValue | None = None
    spread_khz: MeasuredValue | None = None
    coupling_khz: MeasuredValue | None = None
    idle_error: MeasuredValue | None = None
    decoupled_error: MeasuredValue | None = None
    echo_gain: MeasuredValue | None = None
    quantum_memory: bool | None = None
    no_signal: bool = False
    evidence: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    fit: IdleFit | None = field(default=None, repr=False)

    @property
    def sizes(self) -> dict[str, MeasuredValue]:
        """Those of `SIZES` that were measured."""
        return {name: size for name in SIZES if (size := getattr(self, name))}

    def as_json(self) -> dict[str, Any]:
        names = (*SIZES, "idle_error", "decoupled_error", "echo_gain")
        values = {name: getattr(self, name) for name in names}
        measured = {name: value and value.as_json() for name, value in values.items()}
        return {"causes": self.causes, "memory": self.memory, **measured}


def diagnose(series: Series) -> Diagnosis:
    """Name the causes of a series' memory, and measure them. The same series always gets the same answer."""
    data = IdleData.of(series)
    coherence = _has_both_quadratures(data.ramsey)
    decay = _count_times(data.decay, data.decay.prepared < 1) >= _FEWEST_TIMES
    echo = _count_times(data.echo, data.echo.prepared != 0) >= _FEWEST_ECHOES
    if not coherence and (not decay or len(data.ramsey.values)):
        return Diagnosis()
    if coherence and series.neighbours == "+" and not series.spectators:
        return Diagnosis(notes=["the neighbours were in |+>, and their ZZ is unknown, so no cause is named"])

    choice = choose_model(data, coherence=coherence, exchange=decay or echo)
    fit = choice.best
    if fit["contrast"] - Z95 * fit.error("contrast") < _LEAST_CONTRAST and min(fit.p_values) > LEVEL:
        no_signal = fit["contrast"] + Z95 * fit.error("contrast") < 2 * _LEAST_CONTRAST
        return Diagnosis(no_signal=no_signal, notes=["there is too little signal to name a cause"])
    window_us = None if series.times_us is None else data.window * series.times_us[-1] / series.times[-1]
    explained = min(fit.p_values) > LEVEL
    diagnosis = _explained(choice, coherence, decay, echo) if explained else _unexplained(fit)
    if window_us is None:
        unit = ["the times have no known unit, so no sizes are given; name the column as in time_us"]
        return replace(diagnosis, notes=diagnosis.notes + unit * explained)

    sizes = {}
    if decay and (explained or (fit.p_values[2] > LEVEL and DEFECT not in choice.terms)):
        sizes["t1_us"] = _lifetime(fit, "relaxation", window_us)
    if explained and (coherence or echo):
        sizes["t2_us"] = _lifetime(fit, "decoherence", window_us)
    if explained and coherence:
        sizes["detuning_khz"] = _kilohertz(fit, "detuning", window_us, signed=True)
    for term in choice.terms - {UNEQUAL} if explained else ():
        sizes[f"{term.parameters[0]}_khz"] = _kilohertz(fit, term.parameters[0], window_us)
    if coherence and decay and (explained or echo):
        sizes |= idle_losses(fit, window_us, explained)
    return replace(diagnosis, fit=fit, **sizes)  # type: ignore[arg-type]


def _count_times(part: Values, chosen: np.ndarray) -> int:
    return len(np.unique(part.at[chosen]))


def _has_both_quadratures(ramsey: Values) -> bool:
    seen = ramsey.prepared / ramsey.axis
    return min(_count_times(ramsey, seen.real != 0), _count_times(ramsey, seen.imag != 0)) >= _FEWEST_TIMES


def _unexplained(fit: IdleFit) -> Diagnosis:
    curves = [name for name, p in zip(("Ramsey", "echo", "decay"), fit.p_values, strict=True) if p <= LEVEL]
    note = f"no model of an idle qubit fits these values: {', '.join(curves)}"
    evidence = 2 * np.log(LEVEL / max(min(fit.p_values), 1e-300))  # about the same scale as χ²
    return Diagnosis([UNEXPLAINED], evidence={UNEXPLAINED: float(evidence)}, notes=[note])


def _explained(choice: ModelChoice, coherence: bool, decay: bool, echo: bool) -> Diagnosis:
    fit, scores, notes = choice.best, choice.scores(), []
    found = {term.cause for term in choice.terms}
    for rival in sorted(scores, key=scores.__getitem__):
        other = {term.cause for term in rival}
        if found - other and other - found and scores[rival] < scores[choice.terms] + _CLOSE:
            notes.append(f"{' with '.join(sorted(other))} would fit almost as well")
            break
    if TWO.cause in found and not (decay or echo):
        notes.append("a defect would give the same beat; a decay from 1 or an echo tells them apart")
    zz, errors, _ = fit.data.spectators.T
    if coherence and (abs(zz) > 3 * errors).any():
        found.add(NEIGHBOURS)
    if not found and not coherence:
        return Diagnosis()
    if not found and _coherence_error(fit) > _NOISIEST:
        return Diagnosis(notes=["the values are too noisy to rule out a cause"])

    quantum = None
    if coherence and decay:
        quantum = DEFECT in choice.terms and shows_quantum_memory(fit)
    if DEFECT in choice.terms:
        memory = "quantum" if quantum else None
    elif found:
        memory = "classical" if decay or echo else None
    else:
        memory = "none"
    causes = [cause for cause in CAUSES if cause in found]
    evidence = {term.cause: choice.evidence(term.cause) for term in choice.terms}
    return Diagnosis(causes, memory, quantum_memory=quantum, evidence=evidence, notes=notes)


def _coherence_error(fit: IdleFit) -> float:
    """The typical error of one quadrature at one time, over the contrast."""
    ramsey = fit.data.ramsey
    weight = np.median(ramsey.sums(abs(ramsey.prepared) / ramsey.errors**2)) / 2
    return float(np.sqrt(fit.dispersion / weight) / fit["contrast"])


def _lifetime(fit: IdleFit, name: str, window_us: float) -> MeasuredValue | None:
    """The inverse of a rate, or None if the rate may be 0."""
    rate, margin = fit[name], Z95 * fit.error(name)
    if rate <= margin:
        return None
    return MeasuredValue(window_us / rate, (window_us / (rate + margin), window_us / (rate - margin)))


def _kilohertz(fit: IdleFit, name: str, window_us: float, signed: bool = False) -> MeasuredValue:
    value, margin = 1e3 * fit[name] / window_us, 1e3 * Z95 * fit.error(name) / window_us
    if signed:
        return MeasuredValue(value, (value - margin, value + margin))
    return MeasuredValue(abs(value), (max(abs(value) - margin, 0.0), abs(value) + margin))
