"""Measure jobs and their baselines under one confirmation and one cap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from qnm_hw.hashing import digest
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.planning import Plan
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.progress import progress_bar
from qnm_hw.store.analyses import Evaluation
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, find_run
from qnm_hw.study.prepared import PreparedJob
from qnm_hw.study.results.analysis import StoredScores, needed_scores

if TYPE_CHECKING:
    from joblib import Parallel


def total_cost(plans: Sequence[Plan]) -> PlanSummary:
    """Add up plans. Those that differ only in their budget top one another up, so the largest covers them."""
    ladders: dict[tuple[str, str], list[Plan]] = {}
    for plan in plans:
        request = plan.request
        ladders.setdefault(
            (request.source.key, request.key if plan.run else digest(request.rows)), []
        ).append(plan)
    summaries = []
    for ladder in ladders.values():
        budgets = [plan.request.source.measure.qpu_seconds or 0.0 for plan in ladder]
        summary = ladder[budgets.index(max(budgets))].summary()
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


def measure_batch(db: Database, jobs: Sequence[PreparedJob], parallel: Parallel) -> list[KernelRun]:
    """Measure jobs that share their controls. Workers simulate; only this process talks to a device."""
    from qnm_hw.measure.offline.running import simulate_runs

    ascending = sorted(
        jobs, key=lambda prepared: prepared.job.measure.qpu_seconds or prepared.job.measure.shots
    )
    approve(db, ascending)
    runs: dict[PreparedJob, list[RunInfo]] = {}
    offline = [prepared for prepared in ascending if not prepared.on_device(db)]
    with progress_bar("Planning", len(offline)) as advance:
        for prepared in offline:
            runs[prepared] = list(prepared.stored_runs(db))
            advance()
    simulate_runs(
        db, [(run, prepared.job.measure) for prepared in offline for run in runs[prepared]], parallel
    )
    for prepared in ascending:
        if prepared not in runs:
            runs[prepared] = prepared.measure(db)
    return [KernelRun.load(db, find_run(db, runs[prepared][0].id), prepared.job.learn) for prepared in jobs]


def score_batch(runs: Sequence[KernelRun], parallel: Parallel, learn: bool = True) -> None:
    """Store every score that `analyse` will ask for. Workers train; this process reads and writes."""
    from joblib import delayed

    sent: dict[int, StoredScores] = {}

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
            if "overlaps" in evaluation[0]:  # the kernel's own scores, once for each run
                advance()


def _numbered(number: int, task: Callable[[], Evaluation]) -> tuple[int, Evaluation]:
    from joblib import parallel_config

    with parallel_config(backend="sequential"):  # the other workers have the other cores
        return number, task()
