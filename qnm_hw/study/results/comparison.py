"""Raw against mitigated, and run against run, from stored counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from qnm_hw.errors import InputError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.scores import score_cells, score_text
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.study.results.analysis import analyse
from qnm_hw.study.results.result import RunResult
from qnm_hw.study.results.rows import describe
from qnm_hw.study.results.transfer import Transfer, transfer, why_no_transfer
from qnm_hw.text import duration, origin

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_HEADERS = ["QPU time", "Raw MSE", "Recommended", "MSE", "R²"]


def summary_cells(run: RunResult) -> list[str]:
    """Sum a run up in one line under `SUMMARY_HEADERS`."""
    raw, best, time = run.best_raw, run.recommended, duration(run.info.qpu_seconds)
    if not raw or not best:
        return [time, "-", "-", "-", "-"]
    if run.classes:
        return [time, score_text(raw), describe(best), score_text(best), "-"]
    return [time, score_cells(raw)[0], describe(best), *score_cells(best)]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """Each run's scores, and those of models that were carried from one run to the others."""

    runs: list[RunResult]
    transfers: list[Transfer] = field(default_factory=list)
    transfer_notes: list[str] = field(default_factory=list)  # why some runs have no transfer

    def with_all_rows(self) -> Comparison:
        """Give the same comparison, printing every row of each run."""
        return replace(self, runs=[run.with_all_rows() for run in self.runs])

    def as_json(self) -> dict[str, Any]:
        """Give each run's document. A single run's keys are also at the top level, as from `qnm run`."""
        documents = [run.as_json() for run in self.runs]
        return {
            **(documents[0] if len(documents) == 1 else {}),
            "runs": documents,
            "transfer": [found.as_json() for found in self.transfers],
            "transfer_notes": self.transfer_notes,
        }

    def to_frame(self) -> pd.DataFrame:
        """Give the rows of all runs."""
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


def compared(loaded: Sequence[KernelRun], train_on: bool) -> Comparison:
    """Score each run, and carry the first one's models to the others. `train_on` insists on that."""
    source, *targets = loaded
    if train_on and not targets:
        raise InputError(f"--train-on: run {source.info.id} is the only run. Name another to predict from.")
    obstacles = {
        target.info.id: f"No transfer from run {source.info.id} to run {target.info.id}: {reason}."
        for target in targets
        if (reason := why_no_transfer(source, target))
    }
    if train_on and obstacles:
        raise InputError(
            f"{next(iter(obstacles.values()))} Run one job on two backends, or leave out --train-on."
        )
    return Comparison(
        [analyse(run) for run in loaded],
        [transfer(source, target) for target in targets if target.info.id not in obstacles],
        list(obstacles.values()),
    )
