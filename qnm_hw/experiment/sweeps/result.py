"""What a sweep returns: one table and one plot."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnm_hw.experiment.comparison_result import SUMMARY_HEADERS, summary_cells
from qnm_hw.experiment.result import Row, RunResult, describe
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, origin, scientific

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def value_text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(value_text, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Tabular):
    name: str
    points: list[dict[str, Any]]  # the swept keys of each cell
    runs: list[RunResult]
    written: list[Path] = field(default_factory=list)

    def rows(self) -> list[Row]:
        """One for each cell. `backend` is where it ran, which after a fallback is not what was asked for."""
        rows = []
        for point, run in zip(self.points, self.runs, strict=True):
            info, best, raw = run.info, run.recommended, run.best_raw
            classical = run.baselines and run.baselines.best
            row = {"run": info.id, "name": self.name, **point, "backend": info.backend}
            row |= {
                "simulated": info.simulated,
                "executions": info.executions,
                "used_qpu_seconds": info.qpu_seconds,
                "raw_gram_rmse": run.overlaps[0]["gram_rmse"],
                "raw_mse": raw and raw["mse"],
                "recommended": best and describe(best),
                **{key: best and best[key] for key in ("gram_rmse", "mse", "r2")},
            }
            if any(other.baselines for other in self.runs):
                row["baseline_mse"] = classical and classical["mse"]
                row["baseline_qpu_seconds"] = run.baselines and run.baselines.info.qpu_seconds
            rows.append(row)
        return rows

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "cells": self.rows(),
            "runs": [run.as_json() for run in self.runs],
            "written": list(map(str, self.written)),
        }

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.rows())

    def figure(self) -> Figure:
        from qnm_hw.experiment.sweeps.figure import sweep_figure

        return sweep_figure(list(self.points[0]), self.rows())

    def tables(self) -> list[TextTable]:
        keys, rows = [key for key in self.points[0] if key != "backend"], self.rows()
        classical = "baseline_mse" in rows[0]
        cells = [
            [
                run.id,
                *(value_text(row[key]) for key in keys),
                origin(run.info.backend, run.info.simulated),
                *summary_cells(run),
                *[scientific(row.get("baseline_mse")), duration(row.get("baseline_qpu_seconds") or 0)]
                * classical,
            ]
            for run, row in zip(self.runs, rows, strict=True)
        ]
        headers = ["Run", *keys, "Backend", *SUMMARY_HEADERS, *["Classical MSE", "Its QPU time"] * classical]
        notes = dict.fromkeys(f"{run.id}: {note}" for run in self.runs for note in run.notes)
        return [
            TextTable(
                f"Sweep {self.name}", headers, cells, [*notes, *(f"Wrote {path}" for path in self.written)]
            )
        ]
