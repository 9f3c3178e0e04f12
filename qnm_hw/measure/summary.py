"""What a run would cost, as the user sees it before anything is sent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import TYPE_CHECKING, Any

from qnm_hw.measure.budget.cost import price
from qnm_hw.measure.budget.margins import least_seconds
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, listed, origin, scientific

if TYPE_CHECKING:
    from qnm_hw.measure.budget.shots import Schedule
    from qnm_hw.store.pieces import PieceInfo
    from qnm_hw.work import Setup

SHOWN_TILES = 4
_SUMMED = ("entries", "circuits", "jobs", "executions", "qpu_seconds", "reused_qpu_seconds")


@dataclass(frozen=True, repr=False)
class PlanSummary(Tabular):
    """The cost of a plan. Circuits, jobs, executions and time cover what is still to be measured."""

    run: str | None  # the stored run that this would resume
    backend: str
    simulated: bool
    qubits: list[list[int]]  # of each tile
    scales: list[float]
    max_qpu_seconds: float
    entries: int = 0
    circuits: int = 0
    jobs: int = 0
    executions: int = 0
    qpu_seconds: float = 0.0
    longest_job_seconds: float = 0.0
    reused_qpu_seconds: float = 0.0  # stored already, and not paid again
    entry_shots: int = 0  # at scale 1, on all tiles together
    entry_error: float = 0.0  # the largest standard error that independent shots give a raw entry
    allowance_seconds: float | None = None  # what the account's instance has left
    allowance_units: float | None = None  # the same, in IBM's resource units
    baselines: PlanSummary | None = None  # what the job's baselines cost on top

    @classmethod
    def of(cls, setup: Setup, cap: float, run: str | None, pieces: Sequence[PieceInfo]) -> PlanSummary:
        """Cost the finishing of stored pieces."""
        waiting = [piece for piece in pieces if not piece.done]
        return cls(
            run=run,
            backend=setup.backend,
            simulated=bool(setup.simulated),
            qubits=setup.qubits,
            scales=sorted({template.scale or 1.0 for template in setup.templates}),
            max_qpu_seconds=cap,
            circuits=sum(piece.executions // max(piece.shots, 1) for piece in waiting),
            jobs=len(waiting),
            executions=sum(piece.executions for piece in waiting),
            qpu_seconds=sum(piece.seconds for piece in waiting),
            longest_job_seconds=max((piece.seconds for piece in waiting), default=0.0),
            reused_qpu_seconds=sum(piece.seconds for piece in pieces if piece.done),
        )

    def plus(self, schedule: Schedule) -> PlanSummary:
        """Add the cost of new jobs."""
        return replace(
            self,
            circuits=self.circuits + schedule.rows,
            jobs=self.jobs + schedule.jobs,
            executions=self.executions + schedule.rows * schedule.shots,
            qpu_seconds=self.qpu_seconds + schedule.seconds,
            longest_job_seconds=max(self.longest_job_seconds, schedule.seconds / max(schedule.jobs, 1)),
        )

    @classmethod
    def total(cls, plans: Sequence[PlanSummary]) -> PlanSummary:
        """Join several plans under the lowest cap. Beside a device, simulated ones count for nothing."""
        plans = [plan for plan in plans if not plan.simulated] or plans
        first = plans[0]
        sums: dict[str, Any] = {key: sum(getattr(plan, key) for plan in plans) for key in _SUMMED}
        return cls(
            run=None,
            backend=", ".join(dict.fromkeys(plan.backend for plan in plans)),
            simulated=first.simulated,
            qubits=first.qubits if all(plan.qubits == first.qubits for plan in plans) else [],
            scales=first.scales if all(plan.scales == first.scales for plan in plans) else [],
            max_qpu_seconds=min(plan.max_qpu_seconds for plan in plans),
            longest_job_seconds=max(plan.longest_job_seconds for plan in plans),
            allowance_seconds=first.allowance_seconds,
            allowance_units=first.allowance_units,
            **sums,
        )

    @property
    def spends(self) -> bool:
        return not self.simulated and self.qpu_seconds > 0

    @property
    def price_usd(self) -> float:
        return price(self.qpu_seconds)

    @property
    def cost_text(self) -> str:
        return (
            f"about {self.qpu_seconds:,.1f} s of QPU time on {self.backend} (roughly ${self.price_usd:,.2f})"
        )

    @property
    def least_cap(self) -> float:
        """The estimate, and the margin that keeps the longest job from being killed."""
        job = self.longest_job_seconds
        return self.qpu_seconds - job + least_seconds(job) if job else 0.0

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "tiles": len(self.qubits), "price_usd": self.price_usd}

    def tables(self) -> list[TextTable]:
        what = f"Rest of run {self.run}" if self.run else "Plan"
        title = f"{what} for {origin(self.backend, self.simulated)}"
        return [TextTable(title, [], [list(row) for row in self._facts().items()], self._notes())]

    def _facts(self) -> dict[str, str]:
        facts = {}
        if any(self.qubits):  # a total of unlike plans has neither tiles nor scales
            tiles = listed([f"{tile!s:.60}" for tile in self.qubits], SHOWN_TILES)
            facts["Tiles"] = f"{len(self.qubits)}, on {sum(map(len, self.qubits))} qubits: {tiles}"
        if self.scales:
            facts["Noise scales"] = ", ".join(f"{scale:.3g}" for scale in self.scales)
        for_entries = f", for {self.entries:,} entries" if self.entries else ""
        where = " on a device; free here" if self.simulated else ""
        facts |= {
            "Circuits": f"{self.circuits:,}{for_entries}",
            "Jobs": f"{self.jobs:,}",
            "Executions": f"{self.executions:,}",
            "QPU time": duration(self.qpu_seconds),
            "Price": f"roughly ${self.price_usd:,.2f} at pay-as-you-go rates{where}",
        }
        if self.entry_shots:
            facts["Shots per entry"] = (
                f"{self.entry_shots:,}, for a standard error near {scientific(self.entry_error)} "
                "before mitigation and bias"
            )
        if self.reused_qpu_seconds:
            facts["Stored already"] = f"{duration(self.reused_qpu_seconds)} of QPU time, not paid again"
        if extra := self.baselines:
            facts["Baselines"] = f"{duration(extra.qpu_seconds)} and ${extra.price_usd:,.2f} more"
        if self.allowance_seconds is not None:
            facts["Allowance left"] = f"about {duration(self.allowance_seconds)}"
        return facts

    def _notes(self) -> list[str]:
        whole = self.total([self, self.baselines]) if self.baselines else self
        notes = []
        if self.allowance_seconds is not None and whole.qpu_seconds > self.allowance_seconds:
            notes.append("The allowance does not cover this run.")
        if whole.least_cap > self.max_qpu_seconds:
            notes.append(
                f"On a device this needs max_qpu_seconds = {ceil(whole.least_cap)}, margin included, "
                f"and it is {self.max_qpu_seconds:g}."
            )
        return notes
