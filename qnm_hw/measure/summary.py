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
    from qnm_hw.measure.ibm.dry_run import DryRun
    from qnm_hw.store.pieces import PieceInfo
    from qnm_hw.work import Setup

SHOWN_TILES = 4
LONG_SIMULATION = 30  # seconds, from which a plan mentions it
_SUMMED = ("entries", "circuits", "jobs", "executions", "qpu_seconds", "reused_qpu_seconds")


@dataclass(frozen=True)
class Saving:
    """Settings under which the same shots per entry cost several times less."""

    settings: dict[str, str]
    qpu_seconds: float
    shots: int  # executions of each circuit

    def __str__(self) -> str:
        return (
            f"With {_assignments(self.settings, self.shots)}, the same shots per entry take "
            f"{duration(self.qpu_seconds)} (roughly ${price(self.qpu_seconds):,.2f})."
        )


@dataclass(frozen=True)
class Affordable:
    """The most shots that fit a budget, under some changed settings or none."""

    qpu_seconds: float
    settings: dict[str, str]
    shots: int  # executions of each circuit; 0 if not even one fits
    entry_shots: int  # on all tiles and in all rounds together

    def __str__(self) -> str:
        budget = f"A budget of {duration(self.qpu_seconds)}"
        if not self.shots:
            return f"{budget} buys no shot with {_assignments(self.settings) or 'these settings'}."
        return (
            f"{budget} fits {_assignments(self.settings, self.shots)}: {self.entry_shots:,} shots per entry."
        )


def _assignments(settings: dict[str, str], shots: int = 0) -> str:
    written = [f'{key} = "{value}"' for key, value in settings.items()]
    return listed([*written, f"shots = {shots}"] if shots else written)


@dataclass(frozen=True)
class Rehearsal:
    """The QPU time that a test error needs, as simulations under one noise model found it."""

    noise: str
    target_mse: float
    qpu_seconds: float | None  # None if no budget that was tried reached it
    tried: Sequence[tuple[float, float]]  # each rehearsal's budget and MSE

    def cells(self) -> list[str]:
        seconds, mse = min(self.tried, key=lambda pair: pair[1])
        if self.qpu_seconds is None:
            return [self.noise, f"not reached; at best {scientific(mse)}, in {duration(seconds)}", "-", "-"]
        needed = self.qpu_seconds
        return [self.noise, duration(needed), f"${price(needed):,.2f}", f"qpu_seconds = {needed:g}"]


@dataclass(frozen=True, repr=False)
class PlanSummary(Tabular):
    """The cost of a plan. Circuits, jobs, executions and time cover what is still to be measured."""

    run: str | None  # the stored run that this would resume
    backend: str
    simulated: bool
    qubits: list[list[int]]  # of each tile
    scales: list[float]
    max_qpu_seconds: float
    rounds: int = 1  # in each execution
    probes: Sequence[str] = ()  # that the tiles were chosen with
    entries: int = 0
    circuits: int = 0
    jobs: int = 0
    executions: int = 0
    qpu_seconds: float = 0.0
    longest_job_seconds: float = 0.0
    bills: int = 0  # of this device, that the estimate was fitted to
    reused_qpu_seconds: float = 0.0  # stored already, and not paid again
    entry_shots: int = 0  # at scale 1, on all tiles and in all rounds together
    entry_error: float = 0.0  # the largest standard error that independent shots give a raw entry
    instance: str | None = None  # the one that is billed: its name and CRN
    allowance_seconds: float | None = None  # what the account's instance has left
    allowance_units: float | None = None  # the same, in IBM's resource units
    baselines: PlanSummary | None = None  # what the job's baselines cost on top
    simulation_seconds: float = 0.0  # that this machine would need, roughly
    saving: Saving | None = None
    affordable: Sequence[Affordable] = ()  # as planned, and then with the settings of `saving`
    advice: Sequence[str] = ()  # about the device's check, and what the shots can resolve
    dry_run: DryRun | None = None
    rehearsals: Sequence[Rehearsal] = ()

    @classmethod
    def of(cls, setup: Setup, cap: float, run: str | None, pieces: Sequence[PieceInfo]) -> PlanSummary:
        """Work out what it costs to finish stored pieces."""
        waiting = [piece for piece in pieces if not piece.done]
        return cls(
            run=run,
            backend=setup.backend,
            simulated=bool(setup.simulated),
            qubits=setup.qubits,
            scales=sorted({template.scale or 1.0 for template in setup.templates}),
            max_qpu_seconds=cap,
            rounds=setup.templates[0].rounds,
            probes=setup.probes,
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
            bills=schedule.tariff.bills,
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
            probes=list(dict.fromkeys(probe for plan in plans for probe in plan.probes)),
            advice=list(dict.fromkeys(line for plan in plans for line in plan.advice)),
            longest_job_seconds=max(plan.longest_job_seconds for plan in plans),
            instance=", ".join(dict.fromkeys(plan.instance for plan in plans if plan.instance)) or None,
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
        billed = f", billed to {self.instance}" if self.instance else ""
        dollars = f"roughly ${self.price_usd:,.2f}{billed}"
        return f"about {self.qpu_seconds:,.1f} s of QPU time on {self.backend} ({dollars})"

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
        tables = [TextTable(title, [], [list(row) for row in self._facts().items()], self._notes())]
        if self.dry_run:
            tables += self.dry_run.tables()
        if self.rehearsals:
            title = f"For a test MSE of {scientific(self.rehearsals[0].target_mse)}, rehearsed offline"
            headers = ["Noise model", "QPU time", "Price, roughly", "Setting"]
            note = "Rehearsals scatter, so each time is uncertain by about a third. A device may need more."
            tables.append(TextTable(title, headers, [found.cells() for found in self.rehearsals], [note]))
        return tables

    def _facts(self) -> dict[str, str]:
        facts = {}
        if any(self.qubits):  # a total of unlike plans has neither tiles nor scales
            tiles = listed([f"{tile!s:.60}" for tile in self.qubits], SHOWN_TILES)
            facts["Tiles"] = f"{len(self.qubits)}, on {sum(map(len, self.qubits))} qubits: {tiles}"
        if self.probes:
            facts["Tiles chosen with"] = f"probe {listed(self.probes)}"
        if self.scales:
            facts["Noise scales"] = ", ".join(f"{scale:.3g}" for scale in self.scales)
        if self.rounds > 1:
            facts["Rounds"] = f"{self.rounds} in each execution"
        for_entries = f", for {self.entries:,} entries" if self.entries else ""
        fitted = f", fitted to the device's bills ({self.bills})" if self.bills else ""
        where = " on a device; free here" if self.simulated else ""
        facts |= {
            "Circuits": f"{self.circuits:,}{for_entries}",
            "Jobs": f"{self.jobs:,}",
            "Executions": f"{self.executions:,}",
            "QPU time": duration(self.qpu_seconds) + fitted,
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
        if self.instance:
            facts["Billed to"] = self.instance
        if self.allowance_seconds is not None:
            facts["Allowance left"] = f"about {duration(self.allowance_seconds)}"
        return facts

    def _notes(self) -> list[str]:
        whole = self.total([self, self.baselines]) if self.baselines else self
        notes = list(self.advice)
        if self.allowance_seconds is not None and whole.qpu_seconds > self.allowance_seconds:
            notes.append("The allowance does not cover this run.")
        if whole.least_cap > self.max_qpu_seconds:
            notes.append(
                f"On a device this needs max_qpu_seconds = {ceil(whole.least_cap)}, margin included, "
                f"and it is {self.max_qpu_seconds:g}."
            )
        if self.saving:
            notes.append(str(self.saving))
        notes += map(str, self.affordable)
        if self.simulation_seconds > LONG_SIMULATION:
            notes.append(f"Simulating this is slow: about {duration(self.simulation_seconds)} on one core.")
        return notes
