"""What predicting returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

from qnm_hw.report.table import Tabular, TextTable, jsonable
from qnm_hw.text import duration, origin

if TYPE_CHECKING:
    from qnm_hw.store.runs import RunInfo

UNLIKE, OUTSIDE = "unlike the training states", "outside the training range"
_EXPLANATIONS = {
    UNLIKE: "What was measured of such a state lies far from every training state, so the model's errors "
    "there are unknown. It has no interval or verdict. Train on samples like it.",
    OUTSIDE: "Such a value may give the state of a bath with another label, so it has no interval or "
    "verdict. Add values there to the job, and run it again.",
}


class PredictionRow(TypedDict):
    """What is known about one new state."""

    value: float | list[float] | str  # its values in the order of `names`, or its name in a file
    prediction: float | str  # a class's name, where the labels are classes
    interval: list[float] | None  # 95%
    verdict: str | None
    reason: str | None  # why there is no interval


class DriftCheck(TypedDict):
    """How far the reference pairs of the training run had moved when they were measured again."""

    pairs: int
    rms_change: float
    expected: float
    detected: bool


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Tabular):
    """A run's model, applied to new states."""

    trained_on: RunInfo
    model: str
    rows: list[PredictionRow]
    names: tuple[str, ...] = ()  # of a row's values. Empty where states have names instead
    measured_in: list[RunInfo] = field(default_factory=list)
    drift: list[DriftCheck] = field(default_factory=list)  # for each run in `measured_in`
    remarks: list[str] = field(default_factory=list)
    executions: int = 0  # of the jobs that hold the new states, apart from the training run's
    qpu_seconds: float = 0.0  # estimated, for the same jobs
    states_file: str | None = None  # where the states came from, if they were measured elsewhere

    @property
    def drifted(self) -> bool:
        """Whether the device had changed since training."""
        return any(drift["detected"] for drift in self.drift)

    @property
    def notes(self) -> list[str]:
        """What a reader of the rows must be told."""
        drifts = [
            f"The device has drifted since training: {found['pairs']} reference overlaps moved by "
            f"{found['rms_change']:.2g}, where shot noise explains {found['expected']:.2g}. The "
            "predictions are corrected for it, and the intervals are wider. For full accuracy, train again: "
            "qnm run --new."
            for found in self.drift
            if found["detected"]
        ]
        given = {row["reason"] for row in self.rows}
        reasons = [
            f"{reason.capitalize()}: {text}" for reason, text in _EXPLANATIONS.items() if reason in given
        ]
        return [*self.remarks, *drifts, *reasons]

    def as_json(self) -> dict[str, Any]:
        info = self.trained_on
        return {
            "run": info.id,
            "backend": info.backend,
            "simulated": info.simulated,
            "measured_in": [run.id for run in self.measured_in],
            "states_file": self.states_file,
            "executions": self.executions,
            "qpu_seconds": self.qpu_seconds,
            "model": self.model,
            "names": list(self.names),
            "predictions": jsonable(self.rows),
            "drifted": self.drifted,
            "drift": self.drift,
            "notes": self.notes,
        }

    def tables(self) -> list[TextTable]:
        info = self.trained_on
        summary = f"Model: {self.model}."
        if self.qpu_seconds:
            summary += f" QPU time, estimated: {duration(self.qpu_seconds)}."
        title = f"Predictions from run {info.id} on {origin(info.backend, info.simulated)}"
        headers = [*(self.names or ["Name"]), "Prediction", "95% interval", "Verdict"]
        return [TextTable(title, headers, [_cells(row) for row in self.rows], [summary, *self.notes])]


def _cells(row: PredictionRow) -> list[str]:
    values = row["value"] if isinstance(row["value"], list) else [row["value"]]
    interval = " to ".join(f"{end:.4g}" for end in row["interval"] or ())
    return [
        *(value if isinstance(value, str) else f"{value:g}" for value in values),
        row["prediction"] if isinstance(row["prediction"], str) else f"{row['prediction']:.4g}",
        interval or row["reason"] or "-",
        row["verdict"] or "-",
    ]
