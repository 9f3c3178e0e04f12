"""A probe's qubits and couplers as tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.assessment import CurveEstimate
from qnm_hw.process.idle.causes import Diagnosis
from qnm_hw.process.idle.loss import LONGEST_WAIT_US
from qnm_hw.process.verdict import NO_REVIVAL, UNDECIDED
from qnm_hw.report.table import TextTable
from qnm_hw.text import listed

_SIZE_OF = {"two frequencies": "splitting_khz", "slow noise": "spread_khz", "defect": "coupling_khz"}
_ERRORS = (
    f"Errors are average infidelities of waits of up to {LONGEST_WAIT_US:g} µs, without and with decoupling."
)


def brief_table(title: str, rows: Sequence[CurveEstimate], notes: Sequence[str]) -> TextTable:
    """One line for each qubit, with 95% intervals."""
    headers = ["Qubit", "N", "Causes (kHz)", "Memory", "T1 (µs)", "T2 (µs)", "Detuning (kHz)", "Idle error"]
    cells = [
        [
            row.name,
            _measure(row),
            _causes(found),
            found.memory or "-",
            *(_short(value) for value in (found.t1_us, found.t2_us, found.detuning_khz)),
            f"{found.idle_error.value:.1%} -> {found.decoupled_error.value:.1%}"
            if found.idle_error and found.decoupled_error
            else "-",
        ]
        for row in rows
        for found in [row.diagnosis]
    ]
    legend = [_ERRORS] if any(row.diagnosis.idle_error for row in rows) else []
    return TextTable(title, headers if cells else [], cells, [*_notes(rows), *legend, *notes])


def full_tables(rows: Sequence[CurveEstimate]) -> list[TextTable]:
    """Every value with its 95% interval."""
    findings = [
        [
            row.name,
            f"{row.non_markovianity:.2f} ({row.interval_text})",
            row.verdict,
            "-" if found.causes is None else ", ".join(found.causes) or "none",
            found.memory or "-",
            *(_long(value, ".1%") for value in (found.idle_error, found.decoupled_error)),
            _long(found.echo_gain, ".2f"),
        ]
        for row in rows
        for found in [row.diagnosis]
    ]
    sizes = [
        [
            row.name,
            *(_long(value, ".0f") for value in (row.diagnosis.t1_us, row.diagnosis.t2_us)),
            *(_long(getattr(row.diagnosis, name), ".2f") for name in ("detuning_khz", *_SIZE_OF.values())),
        ]
        for row in rows
    ]
    headers = ["Qubit", "N", "Verdict", "Causes", "Memory", "Idle error", "Decoupled", "Echo gain"]
    kilohertz = [f"{name} (kHz)" for name in ("Detuning", "Splitting", "Spread", "Defect's coupling")]
    return [
        TextTable("", headers, findings, [*_notes(rows), _ERRORS]),
        TextTable("", ["Qubit", "T1 (µs)", "T2 (µs)", *kilohertz], sizes),
    ]


def coupler_table(couplers: Mapping[tuple[int, int], MeasuredValue | None]) -> TextTable:
    rows = [[f"{a}-{b}", _long(zz, ".2f")] for (a, b), zz in couplers.items()]
    return TextTable("", ["Coupler", "ZZ (kHz)"], rows)


def _measure(row: CurveEstimate) -> str:
    if row.verdict == UNDECIDED:
        return row.verdict
    return f"below {row.interval[1]:.2f}" if row.verdict == NO_REVIVAL else row.interval_text


def _causes(found: Diagnosis) -> str:
    if found.causes is None:
        return "-"
    sizes = {cause: getattr(found, _SIZE_OF.get(cause, ""), None) for cause in found.causes}
    return ", ".join(f"{cause} {_short(size)}" if size else cause for cause, size in sizes.items()) or "none"


def _short(measured: MeasuredValue | None) -> str:
    if measured is None:
        return "-"
    low, high = measured.interval
    margin = (high - low) / 2
    if high - measured.value > 1.25 * margin:  # a lifetime that is poorly known
        return f"{low:.0f} to {high:.0f}"
    digits = 0 if margin >= 1 else 1 if margin >= 0.1 else 2
    return f"{measured.value:.{digits}f} ±{margin:.{digits}f}"


def _long(measured: MeasuredValue | None, spec: str) -> str:
    return "-" if measured is None else format(measured, spec)


def _notes(rows: Sequence[CurveEstimate]) -> list[str]:
    named = defaultdict(list)
    for row in rows:
        for note in row.notes:
            named[note].append(row.name)
    return [f"{listed(names)}: {note}." for note, names in named.items()]
