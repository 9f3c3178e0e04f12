"""What an experiment is: its circuits, its analysis, and what it exports and reports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.citations import Method
from qnm_hw.errors import InputError
from qnm_hw.store.runs import RunInfo

if TYPE_CHECKING:
    from qnm_hw.device import Device
    from qnm_hw.measure.request import Request
    from qnm_hw.report.page import Section
    from qnm_hw.report.table import Tabular
    from qnm_hw.store.database import Database

Overrides = Mapping[str, object]  # keys that replace those of a run's `[learn]` table


@dataclass(frozen=True, eq=False)
class Report:
    """An experiment's part of a run's page. The provenance and the facts of the run are added to it."""

    about: Sequence[str]  # a few phrases for the subtitle
    verdict: str
    sections: Sequence[Section]
    points: Mapping[str, str] = field(default_factory=dict)  # by topic; "Cost" is added if it is missing
    listings: Mapping[str, str] = field(default_factory=dict)  # what repeats the run, by caption
    methods: Sequence[Method] = ()  # where the circuits ran, and the software, are added


class Experiment(ABC):
    """One kind of run. All methods but `request` get complete runs, and use the database alone."""

    @abstractmethod
    def request(self, *arguments: Any, **settings: Any) -> Request:
        """Give the circuits to measure, and the record that their run keeps."""

    def result(self, db: Database, run: RunInfo, learn: bool) -> Tabular | None:
        """Analyse the counts, for `resume` and `replay`. With None, they give the run's status."""
        return None

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        """Give the columns of a .csv export."""
        raise lacks(run, "table", "Use a .db file")

    def arrays(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, np.ndarray]:
        """Give the arrays of an .npz export."""
        raise lacks(run, "overlaps", "Use a .csv or .db file")

    def report(self, db: Database, run: RunInfo, overrides: Overrides) -> Report | None:
        """Give what the run's page says. With None, the page shows the chip and its readout."""
        return None

    def replay_device(self, db: Database, run: RunInfo, device: Device) -> Device:
        """Give the device that a replay simulates, from the one that was saved with the run."""
        return device

    def compare(
        self, db: Database, runs: Sequence[RunInfo], train_on: RunInfo | None, overrides: Overrides
    ) -> Tabular:
        """Set runs side by side. The first is this experiment's."""
        raise lacks(runs[0], "scores to compare", "Name the run of a job file")


def lacks(run: RunInfo, what: str, remedy: str) -> InputError:
    """Make the error for a command that this kind of run has nothing for."""
    parent = f", or use its parent, {run.parent_id}" if run.auxiliary and run.parent_id else ""
    return InputError(f"Run {run.id} is a {run.kind} run, which has no {what}. {remedy}{parent}.")
