"""What a sweep returns: one table and one plot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnm_hw.learning.scores import score_text
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.study.results.comparison import SUMMARY_HEADERS, summary_cells
from qnm_hw.study.results.result import RunResult
from qnm_hw.study.results.rows import describe
from qnm_hw.study.sweeps.grid import value_text
from qnm_hw.text import duration, origin

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


REGRESSION_SCORES = ("mse", "mse_stderr", "r2")
CLASS_SCORES = ("accuracy", "accuracy_stderr")


def _scores(prefix: str, row: Mapping[str, Any] | None, names: Sequence[str]) -> dict[str, float | None]:
    return {prefix + name: row.get(name) if row else None for name in names}


def _baseline_cells(run: RunResult) -> list[str]:
    if not run.baselines:
        return ["-", "-"]
    best = run.baselines.best
    return [score_text(best) if best else "-", duration(run.baselines.info.qpu_seconds)]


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
        """Give each cell's run, swept keys and scores. Those without a prefix are the recommended model's."""
        return [
            {"run": run.id, "name": self.name, **point, **self._cell(run)}
            for point, run in zip(self.points, self.runs, strict=True)
        ]

    def _cell(self, run: RunResult) -> dict[str, Any]:
        best = run.recommended
        scores = [*REGRESSION_SCORES, *(CLASS_SCORES if any(run.classes for run in self.runs) else ())]
        cell = {
            "backend": run.info.backend,  # where it ran, which after a fallback is not what was asked for
            "simulated": run.info.simulated,
            "executions": run.info.executions,
            "used_qpu_seconds": run.info.qpu_seconds,
            "raw_gram_rmse": run.overlaps[0]["gram_rmse"],
            **_scores("raw_", run.best_raw, scores),
            "recommended": describe(best) if best else None,
            **_scores("", best, ["gram_rmse", *scores]),
        }
        if self._has_baselines:
            cell |= _scores("baseline_", run.baselines.best if run.baselines else None, scores)
            cell["baseline_qpu_seconds"] = run.baselines.info.qpu_seconds if run.baselines else None
        return cell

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
        from qnm_hw.study.sweeps.figure import sweep_figure  # matplotlib is slow to load

        return sweep_figure(list(self.points[0]), self.rows())

    def tables(self) -> list[TextTable]:
        keys = [key for key in self.points[0] if key != "backend"]
        headers = ["Run", *keys, "Backend", *SUMMARY_HEADERS]
        if self._has_baselines:
            headers += ["Projected kernel", "Its QPU time"]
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
