"""What running a job returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.learning.scores import held_out_error, inner_error, score_cells, score_headers
from qnm_hw.report.table import Tabular, TextTable, jsonable
from qnm_hw.study.results.classical import (
    CLASSICAL,
    ClassicalRow,
    Contest,
    best_classical,
    classical_table,
)
from qnm_hw.study.results.gains import (
    Change,
    EqualCost,
    Gain,
    Stage,
    extrapolation_at_equal_cost,
    gains,
    step_by_step,
)
from qnm_hw.study.results.rows import (
    Errors,
    ModelRow,
    OverlapRow,
    ResultRow,
    overlaps_name,
    prediction_key,
    trained_on,
)
from qnm_hw.text import duration, origin, scientific

if TYPE_CHECKING:
    import pandas as pd

    from qnm_hw.kernel.completion import CompletionJson
    from qnm_hw.learning.suitability import Suitability
    from qnm_hw.store.runs import RunInfo


def cost_note(info: RunInfo) -> str:
    """Say what the run cost, or would cost on a device."""
    would = "A device would need" if info.simulated else "Estimated QPU time:"
    return f"{would} {duration(info.qpu_seconds)} for {info.executions:,} executions.{info.billed_note}"


def rows_frame(info: RunInfo, rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """Put rows into a data frame whose every line says where it came from."""
    import pandas as pd

    source = {"run": info.id, "backend": info.backend, "simulated": info.simulated}
    return pd.DataFrame([{**source, **row} for row in rows])


def _unfinished(title: str, info: RunInfo) -> TextTable:
    stored = f"{info.pieces_done} of {info.pieces} jobs are stored."
    return TextTable(title, [], [[f"{stored} Collect the rest: qnm resume {info.id}"]])


@dataclass(frozen=True, eq=False, repr=False)
class Baselines(Tabular):
    """Models on the projected kernel. They have a run and a cost of their own, and are never recommended."""

    info: RunInfo
    results: list[ModelRow] = field(default_factory=list)

    @property
    def best(self) -> ModelRow | None:
        return min(self.results, key=held_out_error, default=None)

    def as_json(self) -> dict[str, Any]:
        return {**self.info.as_json(), "results": self.results}

    def to_frame(self) -> pd.DataFrame:
        """Give one line for each model."""
        return rows_frame(self.info, self.results)

    def tables(self) -> list[TextTable]:
        info = self.info
        title = f"Baselines on the projected kernel, run {info.id} on {origin(info.backend, info.simulated)}"
        if not info.complete:
            return [_unfinished(title, info)]
        headers, features = ["Features", "Executions"], ["Bloch vectors", f"{info.executions:,}"]
        rows = [features]
        if self.results:
            headers += ["Model", *score_headers(self.results[0])]
            rows = [[*features, row["model"].upper(), *score_cells(row)] for row in self.results]
        notes = [f"{cost_note(info)} That is on top of the kernel's."] if info.qpu_seconds else []
        return [TextTable(title, headers, rows, notes)]


@dataclass(frozen=True, eq=False, repr=False)
class RunResult(Tabular):
    """The scores of a run. It prints a short table, and `with_all_rows()` the whole one."""

    info: RunInfo
    results: list[ResultRow] = field(default_factory=list)  # for each mitigation, denoising and model
    overlaps: list[OverlapRow] = field(default_factory=list)  # for each mitigation and denoising
    # Rows that are never recommended, such as Mitiq's plain ZNE. They have scores if `results` has any.
    references: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rejected_tiles: list[int] = field(default_factory=list)
    completion_check: CompletionJson | None = None
    flips: int = 0  # a shot with up to this many flipped bits was counted as a success
    why_untrained: str | None = None  # if training was asked for, and not possible
    classes: list[str] = field(default_factory=list)  # if any, labels and predictions are places in it
    # By `prediction_key`, shaped (repeats, samples). Each was made while its sample was held out, and is
    # NaN for a sample without a label.
    predictions: dict[str, np.ndarray] = field(default_factory=dict)
    errors: Errors = field(default_factory=dict)  # of those predictions
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the samples, NaN where unknown
    classical: list[ClassicalRow] = field(default_factory=list)  # RBF models on a table's own features
    suitability: Suitability | None = None  # of the kernel for that table
    baselines: Baselines | None = None
    all_rows: bool = False

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def recommended(self) -> ResultRow | None:
        """The row to use now: the simplest that ties with the one that validated best."""
        return next((row for row in self.results if row["recommended"]), None)

    @property
    def best_raw(self) -> ResultRow | None:
        """The model on raw overlaps with the lower test error, so that no gain over it is overstated."""
        if not self.results:
            return None
        return min(trained_on(self.overlaps[0], self.results), key=held_out_error)

    @property
    def error_name(self) -> str:
        return "error rate" if self.classes else "MSE"

    @property
    def gains(self) -> list[Gain]:
        """What denoising, and then each mitigation on top of it, changed."""
        return gains(self._steps())

    @property
    def zne_at_equal_cost(self) -> EqualCost | None:
        """Whether extrapolation was worth its QPU time."""
        return extrapolation_at_equal_cost(self._steps())

    @property
    def contest(self) -> Contest | None:
        """Whether the recommended model or a classical one is better. None unless both were trained."""
        if not (self.classical and self.recommended):
            return None
        rival = best_classical(self.classical)
        errors = self.errors[CLASSICAL + rival["model"]], self.errors[prediction_key(self.recommended)]
        return Contest(self.recommended, rival, Change.of_predictions(*errors))

    @property
    def confusion(self) -> list[list[int]] | None:
        """The recommended classifier's held-out answers in the first repeat. A row is a true class."""
        if not (self.classes and self.recommended):
            return None
        predicted = self.predictions[prediction_key(self.recommended)][0]
        tested, counts = np.isfinite(predicted), np.zeros((len(self.classes),) * 2, dtype=int)
        np.add.at(counts, (self.labels[tested].astype(int), predicted[tested].astype(int)), 1)
        return counts.tolist()

    def change(self, before: ModelRow, after: ModelRow) -> Change:
        """Compare the held-out errors of two rows, the baselines' included."""
        return Change.of_predictions(self.errors[prediction_key(before)], self.errors[prediction_key(after)])

    def with_all_rows(self) -> RunResult:
        """Give the same result, printing every mitigation, denoising and model."""
        return replace(self, all_rows=True)

    def as_json(self) -> dict[str, Any]:
        keys = ["results", "overlaps", "references", "notes", "rejected_tiles", "completion_check", "flips"]
        keys += ["classes", "gains", "zne_at_equal_cost"]
        document = self.info.as_json() | {key: jsonable(getattr(self, key)) for key in keys}
        best, zne = self.recommended, self.zne_at_equal_cost
        document["use_now"] = best and {key: best[key] for key in ("mitigation", "denoised", "model")}
        document["buy_next_time"] = zne and {"zne": zne.worth_buying, "advice": zne.advice}
        if self.classes:
            document["confusion"] = self.confusion
        if self.classical:
            better = self.contest and self.contest.winner
            document |= {"classical": self.classical, "better": better, "suitability": self.suitability}
        if self.baselines:
            document["baselines"] = self.baselines.as_json()
        return document

    def to_frame(self) -> pd.DataFrame:
        """Give one line for each row of `results` or, if nothing was trained, of `overlaps`."""
        return rows_frame(self.info, self.results or self.overlaps)

    def tables(self) -> list[TextTable]:
        tables = [self._table() if self.info.complete else _unfinished(self.info.headline, self.info)]
        if confusion := self.confusion:
            rows = [[name, *map(str, counts)] for name, counts in zip(self.classes, confusion, strict=True)]
            title = "Confusion matrix of the recommended model, on held-out samples"
            tables.append(TextTable(title, ["True class", *(f"As {name}" for name in self.classes)], rows))
        if self.classical:
            tables.append(classical_table(self.classical, self.contest))
        if self.baselines:
            tables += self.baselines.tables()
        return tables

    def _shown_model(self, overlaps: OverlapRow) -> ResultRow | None:
        """Choose the one model that the short table shows for a version of the overlaps."""
        if overlaps is self.overlaps[0]:
            return self.best_raw
        return min(trained_on(overlaps, self.results), key=inner_error, default=None)

    def _steps(self) -> list[Stage]:
        steps = []
        for overlaps in step_by_step(self.overlaps):
            row = self._shown_model(overlaps)
            steps.append(Stage(overlaps, self.errors[prediction_key(row)] if row else None))
        return steps

    def _table(self) -> TextTable:
        shown = self._shown_rows()
        headers, rows = ["Overlaps", "Executions", "Gram RMSE"], list(map(_overlap_cells, shown))

        def add(names: Sequence[str], cells: Callable[[Any], Sequence[str]]) -> None:
            headers.extend(names)
            for line, row in zip(rows, shown, strict=True):
                line.extend(cells(row))

        if self.results:
            add(["Model", *score_headers(shown[0])], lambda row: [_model_cell(row), *score_cells(row)])
        if self._has_transfer:
            add([f"Transfer {self.error_name}"], lambda row: [self._error_cell(row["transfer_error"])])
        if self.all_rows:
            add(["Steps"], lambda row: [", ".join(row["steps"]) or "-"])
        highlighted = [number for number, row in enumerate(shown) if row.get("recommended")]
        return TextTable(self.info.headline, headers, rows, self._notes(), highlighted)

    def _shown_rows(self) -> list[Any]:
        if self.all_rows:
            return [*(self.results or self.overlaps), *self.references]
        versions = step_by_step(self.overlaps)
        chosen = [self._shown_model(overlaps) for overlaps in versions]
        return [row for row in self.results if row in chosen or row["recommended"]] or versions

    @property
    def _has_transfer(self) -> bool:
        return any(row["transfer_error"] is not None for row in self.overlaps)

    def _error_cell(self, error: float) -> str:
        return f"{error:.3f}" if self.classes else scientific(error)

    def _notes(self) -> list[str]:
        notes = []
        if self.results:
            score = "Accuracy" if self.classes else "MSE"
            notes.append(f"{score}: the mean over all held-out predictions ± its standard error.")
        if self._has_transfer:
            model = "a classifier" if self.classes else "ridge regression"
            notes.append(f"Transfer: {model} trained on noiseless overlaps and fed these, which shows bias.")
        if not self.all_rows and (fullest := self.overlaps[-1])["steps"]:
            notes.append(f"Steps of {fullest['mitigation']}: {', '.join(fullest['steps'])}.")
        for gain in self.gains:
            if text := gain.text(self.error_name):
                notes.append(f"Adding {gain.step}: {text}.")
        if best := self.recommended:
            why = "Of the rows that are already measured, it is the simplest that ties with the best."
            notes.append(f"* Use now: {overlaps_name(best)}. {why}")
        if zne := self.zne_at_equal_cost:
            notes.append(f"Buy next time: {zne.advice}")
        if check := self.completion_check:
            notes.append(
                f"Completion: {check['pairs']} check pairs differ by {scientific(check['rms_difference'])}; "
                f"shot noise alone gives {scientific(check['expected'])}."
            )
        if self.info.qpu_seconds:
            notes.append(cost_note(self.info))
        return notes + self.notes


def _overlap_cells(row: OverlapRow) -> list[str]:
    return [overlaps_name(row), f"{row['executions']:,}", scientific(row["gram_rmse"])]


def _model_cell(row: ResultRow) -> str:
    return f"{row['model'].upper()} *" if row["recommended"] else row["model"].upper()
