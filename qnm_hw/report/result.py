"""What running and comparing return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qnm_hw.report.table import Tabular, TextTable, duration, origin, scientific

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from qnm_hw.store.runs import RunInfo

Row = dict[str, Any]


def prediction_key(row: Row) -> str:
    return f"{row['mitigation']}{'_denoised' * row['denoised']}_{row['model']}"


def describe(row: Row) -> str:
    return f"{row['mitigation']}{', denoised' * row['denoised']}, {row['model'].upper()}"


def headline(info: RunInfo) -> str:
    tiles = f", {info.tiles} tiles" if info.tiles > 1 else ""
    return (
        f"Run {info.id}{f' ({info.name})' * bool(info.name)} on {origin(info.backend, info.simulated)}{tiles}"
    )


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
        return {**self.info.as_json(), **{key: getattr(self, key) for key in shown}}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        info = self.info
        source = {"run": info.id, "backend": info.backend, "simulated": info.simulated}
        return pd.DataFrame([source | row for row in self.results or self.overlaps])

    def tables(self) -> list[TextTable]:
        info = self.info
        if not info.complete:
            stored = f"{info.pieces_done} of {info.pieces} jobs are stored."
            return [TextTable(headline(info), [], [[f"{stored} Collect the rest: qnm resume {info.id}"]])]
        models = list(dict.fromkeys(row["model"] for row in self.results))
        scores = {prediction_key(row): row for row in self.results}
        rows, highlighted = [], []
        for number, row in enumerate(self.overlaps):
            found = [scores[prediction_key({**row, "model": model})] for model in models]
            highlighted += [number] * any(score["recommended"] for score in found)
            name = row["mitigation"] + " + denoise" * row["denoised"]
            rows.append([name, f"{row['executions']:,}", scientific(row["gram_rmse"]), *map(_score, found)])
        headers = ["Overlaps", "Shots", "Gram RMSE", *(f"{model.upper()} MSE" for model in models)]
        return [TextTable(headline(info), headers, rows, self._notes(), highlighted)]

    def _notes(self) -> list[str]:
        info, notes = self.info, []
        if (best := self.recommended) and (raw := self.best_raw):
            notes.append("MSE: the median over test folds, with its quartiles.")
            notes.append(f"* Recommended by the inner cross-validation: {describe(best)}.")
            if best is not raw and best["mse"] and raw["mse"]:
                gain = raw["mse"] / best["mse"]
                ratio = f"{max(gain, 1 / gain):,.1f} times {'below' if gain >= 1 else 'above'}"
                notes.append(f"  Its MSE is {ratio} the better raw one.")
        if check := self.completion_check:
            notes.append(
                f"Completion: {check['pairs']} check pairs differ by {scientific(check['rms_difference'])}; "
                f"shot noise alone gives {scientific(check['expected'])}."
            )
        if info.qpu_seconds:
            would = "A device would need" if info.simulated else "Estimated QPU time:"
            notes.append(f"{would} {duration(info.qpu_seconds)} for {info.executions:,} executions.")
        return notes + self.notes


def _score(row: Row) -> str:
    low, high = (scientific(quartile, 0) for quartile in row["mse_quartiles"])
    return f"{scientific(row['mse'])} ({low}..{high}){'*' * row['recommended']}"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    runs: list[RunResult]

    def as_json(self) -> dict[str, Any]:
        """With one run, its keys are at the top level too, as `qnm run` gives them."""
        documents = [run.as_json() for run in self.runs]
        return {**(documents[0] if len(documents) == 1 else {}), "runs": documents}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.concat([run.to_frame() for run in self.runs], ignore_index=True)

    def tables(self) -> list[TextTable]:
        tables = [table for run in self.runs for table in run.tables()]
        if len(self.runs) == 1:
            return tables
        rows = [
            [
                run.id,
                origin(run.info.backend, run.info.simulated),
                duration(run.info.qpu_seconds),
                *(scientific(row["mse"] if row else None) for row in (run.best_raw, run.recommended)),
                describe(run.recommended) if run.recommended else "-",
            ]
            for run in self.runs
        ]
        headers = ["Run", "Backend", "QPU time", "Raw MSE", "Recommended MSE", "Recommended"]
        return [*tables, TextTable("Run against run", headers, rows)]
