"""Measure jobs and their baselines under one confirmation and one cap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from qnm_hw.experiment.analysis import Scores, needed_scores
from qnm_hw.experiment.baseline_request import baseline_request
from qnm_hw.experiment.baselines import baseline_run
from qnm_hw.experiment.dataset import Dataset, load_dataset
from qnm_hw.experiment.kernel_request import kernel_request
from qnm_hw.hashing import digest
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.finishing import finish
from qnm_hw.measure.planning import Plan, Request, make_plan, measure_request, store_plan
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Job
from qnm_hw.store.analyses import Evaluation
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, find_run

if TYPE_CHECKING:
    from joblib import Parallel

Take = Callable[[Database, Request, Controls], RunInfo]


@dataclass(frozen=True, eq=False)
class Order:
    """A job that is to be measured."""

    job: Job
    controls: Controls

    @cached_property
    def dataset(self) -> Dataset:
        return load_dataset(self.job)

    @property
    def on_device(self) -> bool:
        return not choose_backend(self.job.measure, self.controls.require_hardware).simulated

    def plans(self, db: Database | None) -> list[Plan]:
        """The kernel's, then the baselines' unless they are unwanted or stored already."""
        kernel = make_plan(db, kernel_request(db, self.job, self.dataset), self.controls)
        if not self.job.learn.baselines or (db and kernel.run and baseline_run(db, kernel.run)):
            return [kernel]
        backend = Backend(kernel.setup.backend, bool(kernel.setup.simulated))
        return [kernel, make_plan(db, *self._baselines(db, backend, None))]

    def carry_out(self, db: Database, take: Take = measure_request) -> list[RunInfo]:
        """The kernel's run, then the baselines'. `take` stores a request, and may measure it."""
        kernel = take(db, kernel_request(db, self.job, self.dataset), self.controls)
        if not self.job.learn.baselines:
            return [kernel]
        if stored := baseline_run(db, kernel):
            measuring = take is measure_request
            return [kernel, finish(db, stored, self.job.measure, self.controls) if measuring else stored]
        backend = Backend(kernel.backend, bool(kernel.simulated))
        return [kernel, take(db, *self._baselines(db, backend, kernel.id))]

    def _baselines(
        self, db: Database | None, backend: Backend, parent: str | None
    ) -> tuple[Request, Controls]:
        controls = replace(self.controls, require_hardware=not backend.simulated)
        return baseline_request(db, self.job, self.dataset, backend, parent), controls


def total_cost(plans: Sequence[Plan]) -> PlanSummary:
    """Plans that differ only in their budget top one another up, so the largest covers them all."""
    ladders: dict[tuple[str, str], list[Plan]] = {}
    for plan in plans:
        ladders.setdefault((plan.setup_key, plan.key if plan.run else digest(plan.rows)), []).append(plan)
    summaries = []
    for ladder in ladders.values():
        budgets = [plan.request.measure.qpu_seconds or 0.0 for plan in ladder]
        summary = ladder[budgets.index(max(budgets))].summary()
        if min(budgets) < max(budgets) and summary.qpu_seconds:
            unspent = max(budgets) - summary.reused_qpu_seconds
            summary = replace(summary, qpu_seconds=max(summary.qpu_seconds, unspent))
        summaries.append(summary)
    return PlanSummary.total(summaries)


def approve(db: Database, orders: Sequence[Order], controls: Controls) -> None:
    """Ask once for all that is new on a device. A stored run was approved when it was stored."""
    plans = [plan for order in orders if order.on_device for plan in order.plans(db) if plan.run is None]
    if plans:
        controls.approve(db, total_cost(plans))


def measure_batch(db: Database, orders: Sequence[Order], parallel: Parallel) -> list[KernelRun]:
    """The orders share their controls. Workers simulate; only this process ever talks to a device."""
    from qnm_hw.measure.offline.parallel import simulate_runs

    ascending = sorted(orders, key=lambda order: order.job.measure.qpu_seconds or 0)
    approve(db, ascending, orders[0].controls)
    runs: dict[Order, list[RunInfo]] = {}
    offline = [order for order in ascending if not order.on_device]
    with progress_bar("Planning", len(offline)) as advance:
        for order in offline:
            runs[order] = order.carry_out(db, _store)
            advance()
    waiting = [(run, order.job.measure) for order in offline for run in runs[order] if run.simulated]
    simulate_runs(db, waiting, parallel)
    for order in ascending:
        if order not in runs or not runs[order][0].simulated:
            runs[order] = order.carry_out(db)
    return [KernelRun.load(db, find_run(db, runs[order][0].id), order.job.learn) for order in orders]


def _store(db: Database, request: Request, controls: Controls) -> RunInfo:
    with db.lock("planning"):
        return store_plan(db, make_plan(db, request, controls))


def score_batch(runs: Sequence[KernelRun], parallel: Parallel, learn: bool = True) -> None:
    """Store every score that `analyse` will ask for. Workers train; this process reads and writes."""
    from joblib import delayed

    sent: dict[int, Scores] = {}

    def tasks() -> Iterator[tuple]:
        # Copies of the runs take their Gram matrices with them when they go, so a large grid fits in memory.
        for number, scores in enumerate(s for run in runs for s in needed_scores(replace(run), learn)):
            if not scores.stored():
                sent[number] = scores
                yield delayed(_numbered)(number, scores.task())

    with progress_bar("Training", len(runs)) as advance:
        for number, evaluation in parallel(tasks()):
            scores = sent.pop(number)
            scores.store(evaluation)
            if "baseline" not in scores.settings:
                advance()


def _numbered(number: int, task: Callable[[], Evaluation]) -> tuple[int, Evaluation]:
    from joblib import parallel_config

    with parallel_config(backend="sequential"):  # the other workers have the other cores
        return number, task()
