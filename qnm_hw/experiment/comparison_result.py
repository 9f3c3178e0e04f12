"""What comparing returns: run against run, and models carried from one run to another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qnm_hw.experiment.result import (
    Row,
    RunResult,
    describe,
    overlaps_name,
    rows_frame,
    score_text,
)
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, origin, scientific

if TYPE_CHECKING:
    import pandas as pd

    from qnm_hw.store.runs import RunInfo


@dataclass(frozen=True, eq=False, repr=False)
class Transfer(Tabular):
    source: RunInfo
    target: RunInfo
    results: list[Row]  # for each of the target's mitigations, denoising and model

    def as_json(self) -> dict[str, Any]:
        return {"trained_on": self.source.id, "run": self.target.id, "results": self.results}

    def to_frame(self) -> pd.DataFrame:
        return rows_frame(self.target, [{"trained_on": self.source.id, **row} for row in self.results])

    def tables(self) -> list[TextTable]:
        lines: dict[str, list[str]] = {}
        for row in self.results:
            trained = overlaps_name({**row, "mitigation": row["trained_with"]})
            lines.setdefault(overlaps_name(row), [trained]).append(score_text(row))
        models = dict.fromkeys(f"{row['model'].upper()} MSE" for row in self.results)
        source, target = (
            f"{run.id} on {origin(run.backend, run.simulated)}" for run in (self.source, self.target)
        )
        return [
            TextTable(
                f"Transfer from {source} to {target}",
                ["Predicted from", "Trained on", *models],
                [[name, *cells] for name, cells in lines.items()],
                [f"Models learn from {self.source.id}, and held-out samples come from {self.target.id}."],
            )
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    runs: list[RunResult]
    transfers: list[Transfer] = field(default_factory=list)
    transfer_notes: list[str] = field(default_factory=list)  # why some runs have no transfer

    def as_json(self) -> dict[str, Any]:
        """With one run, its keys are at the top level too, as `qnm run` gives them."""
        documents = [run.as_json() for run in self.runs]
        return {
            **(documents[0] if len(documents) == 1 else {}),
            "runs": documents,
            "transfer": [found.as_json() for found in self.transfers],
            "transfer_notes": self.transfer_notes,
        }

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.concat([run.to_frame() for run in self.runs], ignore_index=True)

    def tables(self) -> list[TextTable]:
        tables = [table for run in self.runs for table in run.tables()]
        if len(self.runs) == 1:
            return tables
        rows = [
            [run.id, origin(run.info.backend, run.info.simulated), *summary_cells(run)] for run in self.runs
        ]
        side_by_side = TextTable(
            "Run against run", ["Run", "Backend", *SUMMARY_HEADERS], rows, self.transfer_notes
        )
        return [*tables, side_by_side, *(table for found in self.transfers for table in found.tables())]


SUMMARY_HEADERS = ["QPU time", "Raw MSE", "Recommended MSE", "Recommended"]


def summary_cells(run: RunResult) -> list[str]:
    return [
        duration(run.info.qpu_seconds),
        *(scientific(row["mse"] if row else None) for row in (run.best_raw, run.recommended)),
        describe(run.recommended) if run.recommended else "-",
    ]
