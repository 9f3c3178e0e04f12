"""What a sweep returns: one table and one plot."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from qnm_hw.experiment.results.comparison import SUMMARY_HEADERS, summary_cells
from qnm_hw.experiment.results.result import RunResult
from qnm_hw.experiment.results.rows import describe
from qnm_hw.experiment.sweeps.grid import value_text
from qnm_hw.learning.scores import score_cells
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, origin

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class CellScores(TypedDict):
    """What a sweep reports of one cell. Scores without a prefix are the recommended model's."""

    backend: str  # where it ran, which after a fallback is not what was asked for
    simulated: bool | None
    executions: int
    used_qpu_seconds: float
    raw_gram_rmse: float | None
    raw_mse: float | None
    raw_mse_stderr: float | None
    raw_r2: float | None
    recommended: str | None
    gram_rmse: float | None
    mse: float | None
    mse_stderr: float | None
    r2: float | None
    baseline_mse: NotRequired[float | None]
    baseline_mse_stderr: NotRequired[float | None]
    baseline_r2: NotRequired[float | None]
    baseline_qpu_seconds: NotRequired[float | None]


def _cell_scores(run: RunResult, with_baselines: bool) -> CellScores:
    best, raw = run.recommended, run.best_raw
    scores = CellScores(
        backend=run.info.backend,
        simulated=run.info.simulated,
        executions=run.info.executions,
        used_qpu_seconds=run.info.qpu_seconds,
        raw_gram_rmse=run.overlaps[0]["gram_rmse"],
        raw_mse=raw["mse"] if raw else None,
        raw_mse_stderr=raw["mse_stderr"] if raw else None,
        raw_r2=raw["r2"] if raw else None,
        recommended=describe(best) if best else None,
        gram_rmse=best["gram_rmse"] if best else None,
        mse=best["mse"] if best else None,
        mse_stderr=best["mse_stderr"] if best else None,
        r2=best["r2"] if best else None,
    )
    if with_baselines:
        classical = run.baselines.best if run.baselines else None
        scores["baseline_mse"] = classical["mse"] if classical else None
        scores["baseline_mse_stderr"] = classical["mse_stderr"] if classical else None
        scores["baseline_r2"] = classical["r2"] if classical else None
        scores["baseline_qpu_seconds"] = run.baselines.info.qpu_seconds if run.baselines else None
    return scores


def _baseline_cells(run: RunResult) -> list[str]:
    if not run.baselines:
        return ["-", "-", "-"]
    scores = score_cells(run.baselines.best) if run.baselines.best else ["-", "-"]
    return [*scores, duration(run.baselines.info.qpu_seconds)]


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Tabular):
    """The result of each cell of a grid."""

    name: str
    points: list[dict[str, Any]]  # the swept keys of each cell
    runs: list[RunResult]
    written: list[Path] = field(default_factory=list)

    @property
    def _has_baselines(self) -> bool:
        return any(run.baselines for run in self.runs)

    def rows(self) -> list[dict[str, Any]]:
        """Give each cell's run, swept keys and `CellScores`."""
        return [
            {"run": run.id, "name": self.name, **point, **_cell_scores(run, self._has_baselines)}
            for point, run in zip(self.points, self.runs, strict=True)
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "cells": self.rows(),
            "runs": [run.as_json() for run in self.runs],
            "written": list(map(str, self.written)),
        }

    def to_frame(self) -> pd.DataFrame:
        """Give `rows` as a data frame."""
        import pandas as pd

        return pd.DataFrame(self.rows())

    def figure(self) -> Figure:
        """Plot the errors against what was swept."""
        from qnm_hw.experiment.sweeps.figure import sweep_figure

        return sweep_figure(list(self.points[0]), self.rows())

    def tables(self) -> list[TextTable]:
        keys = [key for key in self.points[0] if key != "backend"]
        headers = ["Run", *keys, "Backend", *SUMMARY_HEADERS]
        if self._has_baselines:
            headers += ["Classical MSE", "Its R²", "Its QPU time"]
        rows = []
        for point, run in zip(self.points, self.runs, strict=True):
            swept = [value_text(point[key]) for key in keys]
            cells = [run.id, *swept, origin(run.info.backend, run.info.simulated), *summary_cells(run)]
            if self._has_baselines:
                cells += _baseline_cells(run)
            rows.append(cells)
        notes = list(dict.fromkeys(f"{run.id}: {note}" for run in self.runs for note in run.notes))
        notes += [f"Wrote {path}" for path in self.written]
        return [TextTable(f"Sweep {self.name}", headers, rows, notes)]
