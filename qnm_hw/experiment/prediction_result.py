"""What predicting returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, origin

if TYPE_CHECKING:
    from qnm_hw.store.runs import RunInfo


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Tabular):
    trained_on: RunInfo
    measured_in: list[RunInfo]
    model: str
    # For each value: `value`, `prediction`, `interval` and `verdict`; the last two may be None.
    rows: list[dict[str, Any]]
    drift: list[dict[str, Any]]  # for each run in `measured_in`
    notes: list[str]

    @property
    def drifted(self) -> bool:
        return any(drift["detected"] for drift in self.drift)

    def as_json(self) -> dict[str, Any]:
        info = self.trained_on
        return {
            "run": info.id,
            "backend": info.backend,
            "simulated": info.simulated,
            "measured_in": [run.id for run in self.measured_in],
            "executions": sum(run.executions for run in self.measured_in),
            "qpu_seconds": sum(run.qpu_seconds for run in self.measured_in),
            "model": self.model,
            "predictions": self.rows,
            "drifted": self.drifted,
            "drift": self.drift,
            "notes": self.notes,
        }

    def tables(self) -> list[TextTable]:
        info = self.trained_on
        rows = [
            [
                ", ".join(f"{x:g}" for x in row["value"])
                if isinstance(row["value"], list)
                else f"{row['value']:g}",
                f"{row['prediction']:.4g}",
                " to ".join(f"{end:.4g}" for end in row["interval"] or ()) or "-",
                row["verdict"] or "-",
            ]
            for row in self.rows
        ]
        seconds = sum(run.qpu_seconds for run in self.measured_in)
        notes = [f"Model: {self.model}. QPU time, estimated: {duration(seconds)}.", *self.notes]
        title = f"Predictions from run {info.id} on {origin(info.backend, info.simulated)}"
        return [TextTable(title, ["Value", "Prediction", "95% interval", "Verdict"], rows, notes)]
