"""What running a job returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qnm_hw.experiment.changes import mse_change, size_change
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, origin, scientific

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from qnm_hw.store.runs import RunInfo

Row = dict[str, Any]


def prediction_key(row: Row) -> str:
    return f"{row['mitigation']}{'_denoised' * row['denoised']}_{row['model']}"


def overlaps_name(row: Row) -> str:
    return row["mitigation"] + " + denoise" * row["denoised"]


def describe(row: Row) -> str:
    return f"{row['mitigation']}{', denoised' * row['denoised']}, {row['model'].upper()}"


def headline(info: RunInfo) -> str:
    tiles = f", {info.tiles} tiles" if info.tiles > 1 else ""
    return (
        f"Run {info.id}{f' ({info.name})' * bool(info.name)} on {origin(info.backend, info.simulated)}{tiles}"
    )


def cost_note(info: RunInfo) -> str:
    would = "A device would need" if info.simulated else "Estimated QPU time:"
    return f"{would} {duration(info.qpu_seconds)} for {info.executions:,} executions.{billed_note(info)}"


def billed_note(info: RunInfo) -> str:
    return "" if info.billed_seconds is None else f" Billed: {duration(info.billed_seconds)}."


def rows_frame(info: RunInfo, rows: list[Row]) -> pd.DataFrame:
    import pandas as pd

    source = {"run": info.id, "backend": info.backend, "simulated": info.simulated}
    return pd.DataFrame([source | row for row in rows])


def _unfinished(title: str, info: RunInfo) -> TextTable:
    stored = f"{info.pieces_done} of {info.pieces} jobs are stored."
    return TextTable(title, [], [[f"{stored} Collect the rest: qnm resume {info.id}"]])


@dataclass(frozen=True, eq=False, repr=False)
class Baselines(Tabular):
    """The classical models. They have a run and a cost of their own, and are never recommended."""

    info: RunInfo
    results: list[Row] = field(default_factory=list)  # for each model

    @property
    def best(self) -> Row | None:
        return min(self.results, key=lambda row: row["mse"], default=None)

    def as_json(self) -> dict[str, Any]:
        return {**self.info.as_json(), "results": self.results}

    def to_frame(self) -> pd.DataFrame:
        return rows_frame(self.info, self.results)

    def tables(self) -> list[TextTable]:
        info = self.info
        title = f"Classical baselines, run {info.id} on {origin(info.backend, info.simulated)}"
        if not info.complete:
            return [_unfinished(title, info)]
        headers = ["Features", "Shots", *(f"{row['model'].upper()} MSE" for row in self.results)]
        row = ["Bloch vectors", f"{info.executions:,}", *map(score_text, self.results)]
        notes = [f"{cost_note(info)} That is on top of the kernel's."] if info.qpu_seconds else []
        return [TextTable(title, headers, [row], notes)]


@dataclass(frozen=True, eq=False, repr=False)
class RunResult(Tabular):
    info: RunInfo
    results: list[Row] = field(default_factory=list)  # for each mitigation, denoising and model
    overlaps: list[Row] = field(default_factory=list)  # for each mitigation and denoising
    notes: list[str] = field(default_factory=list)
    rejected_tiles: list[int] = field(default_factory=list)
    completion_check: Row | None = None
    # By `prediction_key`, shaped (repeats, samples): each was made while the sample was held out.
    predictions: dict[str, np.ndarray] = field(default_factory=dict)
    baselines: Baselines | None = None

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def recommended(self) -> Row | None:
        return next((row for row in self.results if row["recommended"]), None)

    @property
    def best_raw(self) -> Row | None:
        """The better model without mitigation or denoising."""
        plain = [row for row in self.results if row["mitigation"] == "raw" and not row["denoised"]]
        return min(plain, key=lambda row: row["mse"], default=None)

    def as_json(self) -> dict[str, Any]:
        shown = ("results", "overlaps", "notes", "rejected_tiles", "completion_check")
        baselines = {"baselines": self.baselines.as_json()} if self.baselines else {}
        return {**self.info.as_json(), **{key: getattr(self, key) for key in shown}, **baselines}

    def to_frame(self) -> pd.DataFrame:
        return rows_frame(self.info, self.results or self.overlaps)

    def tables(self) -> list[TextTable]:
        own = self._table() if self.info.complete else _unfinished(headline(self.info), self.info)
        return [own, *(self.baselines.tables() if self.baselines else [])]

    def _table(self) -> TextTable:
        models = list(dict.fromkeys(row["model"] for row in self.results))
        scores = {prediction_key(row): row for row in self.results}
        rows, highlighted = [], []
        for number, row in enumerate(self.overlaps):
            found = [scores[prediction_key({**row, "model": model})] for model in models]
            highlighted += [number] * any(score["recommended"] for score in found)
            shots, error = f"{row['executions']:,}", scientific(row["gram_rmse"])
            rows.append([overlaps_name(row), shots, error, *map(score_text, found)])
        headers = ["Overlaps", "Shots", "Gram RMSE", *(f"{model.upper()} MSE" for model in models)]
        return TextTable(headline(self.info), headers, rows, self._notes(), highlighted)

    def _notes(self) -> list[str]:
        info, notes = self.info, []
        if (best := self.recommended) and (raw := self.best_raw):
            notes.append("MSE: the median over test folds, with its quartiles.")
            notes.append(f"* Recommended by the inner cross-validation: {describe(best)}.")
            if best["mitigation"] != "raw" or best["denoised"]:
                changes = [f"MSE is {mse_change(raw, best)}"]
                if best["gram_rmse"] is not None:
                    changes.append(f"Gram error is {size_change(raw['gram_rmse'], best['gram_rmse'])}")
                notes.append(f"  Against raw overlaps, its {' and its '.join(changes)}.")
        if check := self.completion_check:
            notes.append(
                f"Completion: {check['pairs']} check pairs differ by {scientific(check['rms_difference'])}; "
                f"shot noise alone gives {scientific(check['expected'])}."
            )
        if info.qpu_seconds:
            notes.append(cost_note(info))
        return notes + self.notes


def score_text(row: Row) -> str:
    low, high = (scientific(quartile, 0) for quartile in row["mse_quartiles"])
    return f"{scientific(row['mse'])} ({low}..{high}){'*' * row.get('recommended', False)}"
