"""What a run would cost, as the user sees it before anything is sent."""

from dataclasses import asdict, dataclass
from typing import Any

from qnm_hw.planning.cost import price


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

    @property
    def price_usd(self) -> float:
        return price(self.qpu_seconds)

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "tiles": len(self.qubits), "price_usd": self.price_usd}
