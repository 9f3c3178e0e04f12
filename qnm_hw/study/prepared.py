"""From a job to the requests that measure its kernel and its baselines, and what several jobs cost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from qnm_hw.hashing import digest
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.stored import projected_measure
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.manager import finish
from qnm_hw.measure.measuring import store_request
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Job, JobSource, load_job
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo
from qnm_hw.study.data.dataset import Dataset, load_dataset
from qnm_hw.study.kernels import BLOCH_VECTORS, OVERLAPS
from qnm_hw.study.results.analysis import baseline_run


@dataclass(frozen=True, eq=False)
class PreparedJob:
    """A job with its samples, and the controls to measure it under."""

    job: Job
    controls: Controls
    backend: Backend | None = None  # one that the job's `backend` cannot name

    @classmethod
    def of(cls, source: JobSource, controls: Controls, backend: object = None) -> PreparedJob:
        """Load a job. A `backend`, by name or as Qiskit's object, replaces its own."""
        job = load_job(source)
        if backend is None:
            return cls(job, controls)
        settings, chosen = described(backend)
        return cls(job.measuring(**settings), controls, chosen)

    @cached_property
    def dataset(self) -> Dataset:
        return load_dataset(self.job)

    @property
    def has_baselines(self) -> bool:
        """Whether a projected kernel is measured beside the job's own, which it would otherwise repeat."""
        return self.job.learn.baselines and self.job.measure.test.pairwise

    def on_device(self, db: Database) -> bool:
        """Tell whether its counts come from a device."""
        backend = choose_backend(self.job.measure, self.controls.require_hardware)
        if backend.stands_in_for:
            backend = self.kernel(db).source.backend
        return not backend.simulated

    def plans(self, db: Database) -> list[Plan]:
        """Plan the kernel, then the baselines unless they are unwanted or stored already."""
        kernel = make_plan(self.kernel_request(db))
        if not self.has_baselines or (kernel.run and baseline_run(db, kernel.run)):
            return [kernel]
        setup = kernel.compiled.setup
        return [kernel, make_plan(self._baseline_request(db, setup.backend, setup.simulated, None))]

    def stored_runs(self, db: Database) -> Iterator[RunInfo]:
        """Find or store the kernel's run, then the baselines'. Nothing is measured."""
        kernel = store_request(self.kernel_request(db))
        yield kernel
        if self.has_baselines:
            yield baseline_run(db, kernel) or store_request(
                self._baseline_request(db, kernel.backend, kernel.simulated, kernel.id)
            )

    def measure(self, db: Database) -> list[RunInfo]:
        """Measure what the kernel's run lacks, then what the baselines' does."""
        return [finish(db, run, self.job.measure, self.controls) for run in self.stored_runs(db)]

    def kernel_request(self, db: Database) -> Request:
        """Ask for the kernel of the job's samples."""
        return self.request_of(self.kernel(db))

    def request_of(self, kernel: MeasuredKernel) -> Request:
        """Ask for the job's samples under any kernel's settings."""
        experiment = OVERLAPS if self.job.measure.test.pairwise else BLOCH_VECTORS
        return experiment.request(kernel, self.job, self.dataset)

    def kernel(self, db: Database) -> MeasuredKernel:
        """Open the measured kernel that the job describes."""
        return MeasuredKernel.open(
            db, self.dataset.family, self.job.measure, self.job.seed, self.controls, self.backend
        )

    def _baseline_request(
        self, db: Database, backend: str, simulated: bool | None, parent: str | None
    ) -> Request:
        """Ask for the baselines, with the job's own shots or budget, on the kernel's backend."""
        kernel = MeasuredKernel.open(
            db,
            self.dataset.system_family,
            projected_measure(self.job.measure).changed(backend=backend),
            self.job.seed,
            self.controls,
            self.backend or Backend(backend, bool(simulated)),
        )
        return BLOCH_VECTORS.beside(kernel, self.job, self.dataset, parent)


def total_cost(plans: Sequence[Plan]) -> PlanSummary:
    """Add up plans. Those that differ only in their budget top one another up, so the largest covers them."""
    groups: dict[tuple[str, str], list[Plan]] = {}
    for plan in plans:
        request = plan.request
        groups.setdefault((request.source.key, request.key if plan.run else digest(request.rows)), []).append(
            plan
        )
    summaries = []
    for group in groups.values():
        budgets = [plan.request.source.measure.qpu_seconds or 0.0 for plan in group]
        summary = group[budgets.index(max(budgets))].summary()
        if min(budgets) < max(budgets) and summary.qpu_seconds:
            unspent = max(budgets) - summary.reused_qpu_seconds
            summary = replace(summary, qpu_seconds=max(summary.qpu_seconds, unspent))
        summaries.append(summary)
    return PlanSummary.total(summaries)


def approve(db: Database, jobs: Sequence[PreparedJob]) -> None:
    """Ask once for all that is new on a device. A stored run was approved when it was stored."""
    plans = [plan for job in jobs if job.on_device(db) for plan in job.plans(db) if plan.run is None]
    if plans:
        jobs[0].controls.approve(db, total_cost(plans))
