"""What changed between probes of one device, beyond their noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from qnm_hw.diagnosis.findings import ProbeFindings, findings_of
from qnm_hw.errors import InputError
from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.idle.causes import UNEXPLAINED, Z95, Diagnosis
from qnm_hw.process.idle.choice import TWO
from qnm_hw.report.table import Tabular, TextTable, jsonable
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, list_runs
from qnm_hw.text import origin

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FALSE_ALARM = 0.01  # the family-wise error rate of all tests, by Bonferroni's correction
LABELS = {
    "causes": "Causes",
    "t1_us": "T1 (µs)",
    "t2_us": "T2 (µs)",
    "detuning_khz": "Detuning (kHz)",
    "splitting_khz": "Splitting (kHz)",
    "spread_khz": "Spread (kHz)",
    "coupling_khz": "Defect's coupling (kHz)",
    "zz_khz": "ZZ (kHz)",
}


class ProbeChange(NamedTuple):
    """One quantity of a qubit or a coupler in two successive probes."""

    qubits: tuple[int, ...]
    quantity: str  # a key of `LABELS`
    before: MeasuredValue | list[str]
    after: MeasuredValue | list[str]
    runs: tuple[str, str]
    score: float  # the difference, in standard errors


@dataclass(frozen=True, eq=False, repr=False)
class ProbeComparison(Tabular):
    """Probes in order of time, and what changed from each to the next."""

    runs: list[RunInfo]
    findings: list[ProbeFindings]
    changes: list[ProbeChange]
    tests: int

    @property
    def changed(self) -> list[int]:
        """The qubits of which anything changed."""
        return sorted({change.qubits[0] for change in self.changes if len(change.qubits) == 1})

    def as_json(self) -> dict[str, Any]:
        def listing(qubits: tuple[int, ...]) -> list[Any]:
            keys = ("quantity", "before", "after", "runs")
            own = [change for change in self.changes if change.qubits == qubits]
            return [{key: jsonable(getattr(change, key)) for key in keys} for change in own]

        couplers = sorted({change.qubits for change in self.changes if len(change.qubits) == 2})
        return {
            "runs": [run.as_json() for run in self.runs],
            "changed": [{"qubit": qubit, "changes": listing((qubit,))} for qubit in self.changed],
            "changed_couplers": [{"qubits": list(pair), "changes": listing(pair)} for pair in couplers],
        }

    def tables(self) -> list[TextTable]:
        def text(value: MeasuredValue | list[str]) -> str:
            return f"{value:.4g}" if isinstance(value, MeasuredValue) else ", ".join(value) or "none"

        probes = [
            [run.id, origin(run.backend, run.simulated), run.created[:16].replace("T", " ")]
            for run in self.runs
        ]
        rows = [
            ["-".join(map(str, qubits)), LABELS[quantity], text(before), text(after), runs[1]]
            for qubits, quantity, before, after, runs, _ in self.changes
        ]
        headers = ["Qubits", "What", "Before", "After", "In probe"] if rows else []
        note = (
            f"{len(rows)} of {self.tests} comparisons differ beyond noise, "
            f"at a level of {FALSE_ALARM:.0%} for all together."
        )
        return [
            TextTable("Probes", ["Run", "Backend", "Stored (UTC)"], probes),
            TextTable("What changed", headers, rows, [note]),
        ]

    def figure(self) -> Figure:
        """Each quantity over time, with the qubits that changed most in colour."""
        from qnm_hw.diagnosis.figures import history_figure  # it loads Matplotlib

        ranked = sorted(self.changes, key=lambda change: -change.score)
        marked = list(dict.fromkeys(change.qubits for change in ranked))
        return history_figure(self.runs, self.findings, marked, LABELS)

    def save_figure(self, path: str | Path | None = None) -> Path:
        """Write `figure` as a PNG, PDF or SVG file, by default named after the last probe."""
        from qnm_hw.report.plotting import check_format, save  # it loads Matplotlib

        path = Path(path or f"compare-{self.runs[-1].id}.png")
        check_format(path.suffix, "--plot")
        return save(self.figure(), path)


def compare_probes(db: Database, runs: Sequence[RunInfo]) -> ProbeComparison:
    """Test each qubit and coupler for a change from each probe to the next.

    Raises:
        InputError: There are fewer than two probes, or they are of different devices or share no qubit.
    """
    if others := [run for run in runs if run.kind != runs[0].kind]:
        raise InputError(f"Run {others[0].id} is no probe. A probe can only be compared with other probes.")
    if len(runs) < 2:
        raise InputError("Name two or more probes to compare. `qnm probe --new` measures another.")
    if len(devices := {run.backend.partition("_")[2] or run.backend for run in runs}) > 1:
        raise InputError(
            f"These probes are of different devices: {', '.join(sorted(devices))}. Name those of one."
        )
    # Runs are dated to the second, so those of one second go in the order in which they were stored.
    stored = [run.id for run in reversed(list_runs(db, kind=runs[0].kind))]
    runs = sorted(runs, key=lambda run: (run.created, stored.index(run.id)))
    findings = [findings_of(db, run) for run in runs]
    tests = [
        ProbeChange(qubits, quantity, before, after, (earlier.id, later.id), score)
        for (earlier, later), (first, second) in zip(pairwise(runs), pairwise(findings), strict=True)
        for qubits, quantity, before, after, score in _differences(first, second)
    ]
    if not tests:
        raise InputError("These probes have no qubit in common that both could diagnose.")
    least = -ndtri(FALSE_ALARM / 2 / len(tests))
    return ProbeComparison(runs, findings, [test for test in tests if test.score > least], len(tests))


def _differences(
    first: ProbeFindings, second: ProbeFindings
) -> Iterator[tuple[tuple[int, ...], str, Any, Any, float]]:
    for qubit in sorted(first.qubits.keys() & second.qubits.keys()):
        before, after = first.qubits[qubit].diagnosis, second.qubits[qubit].diagnosis
        if before.causes is None or after.causes is None:
            continue
        shots = second.shots[qubit] / first.shots[qubit]
        score = max(_cause_score(before, after, shots), _cause_score(after, before, 1 / shots))
        yield (qubit,), "causes", before.causes, after.causes, score
        for name in (name for name in before.sizes if name in after.sizes):
            # A cause at the edge of detection moves the other values as it comes and goes, except T1.
            if before.causes == after.causes or name == "t1_us" or score > Z95:
                values = before.sizes[name], after.sizes[name]
                yield (qubit,), name, *values, _score(*values, as_rates=name.endswith("_us"))
    for pair in sorted(first.couplers.keys() & second.couplers.keys()):
        earlier, later = first.couplers[pair], second.couplers[pair]
        if earlier and later:
            yield pair, "zz_khz", earlier, later, _score(earlier, later, as_rates=False)


def _score(before: MeasuredValue, after: MeasuredValue, as_rates: bool) -> float:
    """The z statistic of a difference. A lifetime's errors are normal in its inverse."""
    values = np.array([[each.value, *each.interval] for each in (before, after)])
    if as_rates:
        values = 1 / values
    errors = abs(values[:, 1:] - values[:, :1]).max(axis=1) / Z95
    return float(abs(values[0, 0] - values[1, 0]) / np.hypot(*errors))


def _cause_score(own: Diagnosis, other: Diagnosis, shots: float) -> float:
    """How clearly the other probe would have shown the causes that only this one has, in standard errors.

    `shots` is the other probe's shots over this one's. The root of a likelihood ratio's χ² is about normal,
    and grows with the root of the shots. The other probe's stayed below the threshold for a cause.
    """
    missing = own.evidence.keys() - other.evidence.keys()
    if UNEXPLAINED in other.evidence or not missing:
        return 0.0
    shots, threshold = min(shots, 1.0), TWO.threshold
    expected = np.sqrt(shots * (max(own.evidence[cause] for cause in missing) + threshold))
    return float((expected - np.sqrt(threshold)) / np.sqrt(1 + shots))
