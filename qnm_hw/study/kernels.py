"""The experiments that measure a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.experiments.base import Experiment, Overrides, Report
from qnm_hw.kernel.stored import KERNEL, PROJECTED, KernelRun
from qnm_hw.spec import Job
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, RunRecord, find_run
from qnm_hw.study.exporting import bloch_arrays, bloch_columns, gram_arrays, pair_columns
from qnm_hw.study.results.analysis import BASELINE, analyse
from qnm_hw.study.results.comparison import Comparison, compared
from qnm_hw.study.results.result import RunResult

if TYPE_CHECKING:
    from qnm_hw.kernel.measured import MeasuredKernel
    from qnm_hw.measure.request import Request
    from qnm_hw.study.data.dataset import Dataset


class OverlapExperiment(Experiment):
    """The overlaps of pairs of states and, for a job or an import, the models that are trained on them."""

    def request(self, kernel: MeasuredKernel, job: Job, dataset: Dataset) -> Request:
        kernel.check_flips(job.learn.flips)
        landmarks = None
        if kernel.uses_landmarks:
            landmarks = dataset.landmarks(job.measure.landmarks, job.measure.test)
        design = kernel.design(dataset.values, landmarks)
        return kernel.request(design, _record(KERNEL, job, dataset), warns=dataset.channel is None)

    def load(self, db: Database, run: RunInfo, overrides: Overrides) -> KernelRun:
        """Read a run back."""
        return KernelRun.load(db, run, overrides)

    def result(self, db: Database, run: RunInfo, learn: bool) -> RunResult | None:
        if run.auxiliary or not (loaded := self.load(db, run, {})).has_job:
            return None
        return analyse(loaded, learn)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        return pair_columns(self.load(db, run, overrides))

    def arrays(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, np.ndarray]:
        return gram_arrays(self.load(db, run, overrides))

    def report(self, db: Database, run: RunInfo, overrides: Overrides) -> Report | None:
        from qnm_hw.study.reports.reporting import kernel_report  # matplotlib is slow to load

        return None if run.auxiliary else kernel_report(self.load(db, run, overrides))

    def compare(
        self, db: Database, runs: Sequence[RunInfo], train_on: RunInfo | None, overrides: Overrides
    ) -> Comparison:
        return compared([KernelRun.load(db, run, overrides) for run in runs], train_on is not None)


class BlochExperiment(OverlapExperiment):
    """Each state's Bloch vectors, for a projected kernel: a job's own, or the baselines beside another."""

    def request(self, kernel: MeasuredKernel, job: Job, dataset: Dataset) -> Request:
        design = kernel.design(dataset.values, None)
        return kernel.request(design, _record(PROJECTED, job, dataset), warns=dataset.channel is None)

    def beside(self, kernel: MeasuredKernel, job: Job, dataset: Dataset, parent: str | None) -> Request:
        """Ask for the baselines of the run `parent`, which holds the labels and shows the scores."""
        record = RunRecord(BASELINE, job.name, job.seed, {}, {}, parent, auxiliary=True)
        return kernel.request(kernel.design(dataset.values, None), record)

    def load(self, db: Database, run: RunInfo, overrides: Overrides) -> KernelRun:
        if run.auxiliary and run.parent_id:
            return KernelRun.load(db, find_run(db, run.parent_id), overrides).projected_in(run)
        return KernelRun.load(db, run, overrides)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        return bloch_columns(self.load(db, run, overrides))

    def arrays(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, np.ndarray]:
        return bloch_arrays(self.load(db, run, overrides))


def _record(kind: str, job: Job, dataset: Dataset) -> RunRecord:
    arrays = {"parameter": dataset.parameter, "label": dataset.labels, **dataset.arrays}
    return RunRecord(kind, job.name, job.seed, job.as_json(), arrays, inputs=list(job.data.files.values()))


OVERLAPS, BLOCH_VECTORS = OverlapExperiment(), BlochExperiment()
