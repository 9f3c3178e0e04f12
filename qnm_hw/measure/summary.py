"""What a run would cost, as the user sees it before anything is sent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

from qnm_hw.measure.budget.cost import price
from qnm_hw.measure.budget.margins import least_seconds
from qnm_hw.work import Setup


class StoredPiece(Protocol):
    @property
    def shots(self) -> int: ...
    @property
    def executions(self) -> int: ...
    @property
    def seconds(self) -> float: ...
    @property
    def done(self) -> bool: ...


@dataclass(frozen=True)
class PlanSummary:
    """Circuits, jobs, executions and time cover what is still to be measured."""

    run: str | None  # the stored run that this would resume
    backend: str
    simulated: bool
    qubits: list[list[int]]  # of each tile
    scales: list[float]
    entries: int
    circuits: int
    jobs: int
    executions: int
    qpu_seconds: float
    reused_qpu_seconds: float  # stored already, and not paid again
    entry_shots: int  # at scale 1, on all tiles together
    entry_error: float  # the most that shot noise gives a raw entry
    max_qpu_seconds: float
    allowance_seconds: float | None = None  # what the account's instance has left
    baselines: PlanSummary | None = None  # what the job's baselines cost on top

    @classmethod
    def of(cls, setup: Setup, cap: float, run: str | None, pieces: Sequence[StoredPiece]) -> PlanSummary:
        """For finishing these pieces."""
        waiting = [piece for piece in pieces if not piece.done]
        return cls(
            run=run,
            backend=setup.backend,
            simulated=bool(setup.simulated),
            qubits=setup.qubits,
            scales=[template.scale or 1.0 for template in setup.templates],
            entries=0,
            circuits=sum(piece.executions // max(piece.shots, 1) for piece in waiting),
            jobs=len(waiting),
            executions=sum(piece.executions for piece in waiting),
            qpu_seconds=sum(piece.seconds for piece in waiting),
            reused_qpu_seconds=sum(piece.seconds for piece in pieces if piece.done),
            entry_shots=0,
            entry_error=0.0,
            max_qpu_seconds=cap,
        )

    @classmethod
    def total(cls, plans: Sequence[PlanSummary]) -> PlanSummary:
        """Several plans as one, under the lowest cap. Beside a device, simulated ones count for nothing."""
        plans = [plan for plan in plans if not plan.simulated] or plans
        keys = ("entries", "circuits", "jobs", "executions", "qpu_seconds", "reused_qpu_seconds")
        sums: dict[str, Any] = {key: sum(getattr(plan, key) for plan in plans) for key in keys}
        return replace(
            plans[0],
            run=None,
            backend=", ".join(dict.fromkeys(plan.backend for plan in plans)),
            qubits=plans[0].qubits if all(plan.qubits == plans[0].qubits for plan in plans) else [],
            scales=plans[0].scales if all(plan.scales == plans[0].scales for plan in plans) else [],
            entry_shots=0,
            entry_error=0.0,
            max_qpu_seconds=min(plan.max_qpu_seconds for plan in plans),
            baselines=None,
            **sums,
        )

    @property
    def spends(self) -> bool:
        return not self.simulated and self.qpu_seconds > 0

    @property
    def price_usd(self) -> float:
        return price(self.qpu_seconds)

    @property
    def least_cap(self) -> float:
        """The estimate, and the margin that keeps the last job from being killed."""
        job = self.qpu_seconds / max(self.jobs, 1)
        return self.qpu_seconds - job + least_seconds(job) if job else 0.0

    def as_json(self) -> dict[str, Any]:
        baselines = self.baselines and self.baselines.as_json()
        return {
            **asdict(self),
            "baselines": baselines,
            "tiles": len(self.qubits),
            "price_usd": self.price_usd,
        }
