"""The experiments that measure a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.experiment.exporting import bloch_arrays, bloch_columns, gram_arrays, pair_columns, sample_arrays
from qnm_hw.experiment.results.analysis import analyse
from qnm_hw.experiment.results.baselines import bloch_vectors
from qnm_hw.experiment.results.comparison import Comparison, compared
from qnm_hw.experiment.results.result import RunResult
from qnm_hw.experiments.base import Experiment, Overrides, Report
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, RunRecord, find_run

if TYPE_CHECKING:
    from qnm_hw.kernel.measured import MeasuredKernel
    from qnm_hw.kernel.pairs import Design
    from qnm_hw.measure.request import MeasuredCircuit, Request


class OverlapExperiment(Experiment):
    """The overlaps of pairs of states, as a `QuantumKernel` asks for them."""

    def request(self, kernel: MeasuredKernel, design: Design, record: RunRecord) -> Request:
        return kernel.request(design, record)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        return pair_columns(KernelRun.load(db, run, overrides))

    def arrays(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, np.ndarray]:
        return gram_arrays(KernelRun.load(db, run, overrides))

    def report(self, db: Database, run: RunInfo, overrides: Overrides) -> Report:
        from qnm_hw.experiment.reports.reporting import kernel_report  # matplotlib is slow to load

        return kernel_report(KernelRun.load(db, run, overrides))

    def compare(
        self, db: Database, runs: Sequence[RunInfo], train_on: RunInfo | None, overrides: Overrides
    ) -> Comparison:
        return compared([KernelRun.load(db, run, overrides) for run in runs], train_on is not None)


class JobExperiment(OverlapExperiment):
    """The overlaps of a job's or an import's samples, and the models that are trained on them."""

    def result(self, db: Database, run: RunInfo, learn: bool) -> RunResult:
        return analyse(KernelRun.load(db, run), learn)


class BaselineExperiment(Experiment):
    """The Bloch vectors of another run's samples."""

    def request(self, source: MeasuredCircuit, rows: np.ndarray, record: RunRecord) -> Request:
        from qnm_hw.measure.request import Request

        return Request(source, rows, record)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        parent = KernelRun.load(db, find_run(db, run.parent_id or run.id), overrides)
        return bloch_columns(parent, bloch_vectors(parent, run))

    def arrays(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, np.ndarray]:
        parent = KernelRun.load(db, find_run(db, run.parent_id or run.id), overrides)
        return sample_arrays(parent) | bloch_arrays(bloch_vectors(parent, run))


OVERLAPS, JOB, BASELINE = OverlapExperiment(), JobExperiment(), BaselineExperiment()
