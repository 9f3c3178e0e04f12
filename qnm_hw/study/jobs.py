"""Plan and run job files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.kernel.advice import cheaper_plan
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.planning import Plan
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import JobSource
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.study.prepared import PreparedJob, approve
from qnm_hw.study.rehearsals import rehearsals
from qnm_hw.study.results.analysis import analyse, require_trainable
from qnm_hw.study.results.result import Baselines, RunResult


def plan(
    job: JobSource,
    db: str | Path = DEFAULT_PATH,
    *,
    backend: object = None,
    new: bool = False,
    require_hardware: bool = False,
    target_mse: float | None = None,
    dry_run: bool = False,
) -> PlanSummary:
    """Show what `run` would measure, and what that would cost. Nothing is stored, and no QPU time is spent.

    Args:
        job: A job file, a dictionary with the same keys, or a `Job`.
        db: The database, whose stored counts cost nothing.
        backend: A name or a Qiskit backend, in place of the job's.
        new: Plan as if nothing were stored.
        require_hardware: Fail rather than plan a simulation.
        target_mse: Also rehearse the job offline, and find the QPU time that gives this test error.
        dry_run: Also have IBM's service check and price the first job, on the plans that offer that.

    Returns:
        The circuits, jobs, QPU time and price, and any settings that would cost several times less.

    Raises:
        InputError: The job is bad, or too large.
        QnmError: The device cannot be reached, or the landmarks would be too few.
    """
    prepared = PreparedJob.of(job, Controls(new=new, require_hardware=require_hardware), backend)
    store = Database(db)
    kernel, *baselines = prepared.plans(store)
    saving, _ = cheaper_plan(prepared.kernel(store), prepared.request_of, kernel) or (None, None)
    return replace(
        _summary(kernel),
        baselines=baselines[0].summary() if baselines else None,
        saving=saving,
        dry_run=kernel.dry_run() if dry_run else None,
        rehearsals=() if target_mse is None else rehearsals(prepared, kernel, target_mse),
    )


def _summary(plan: Plan) -> PlanSummary:
    """Sum up a plan, with its time to simulate. A device's job is costed even if it cannot be simulated."""
    source = plan.request.source
    try:
        return plan.summary(simulating=True)
    except InputError as error:
        if source.measure.test.pairwise and not source.backend.stands_in_for:
            raise
        summary = plan.summary()
        return replace(summary, advice=[*summary.advice, f"It cannot run offline. {error}"])


def run(
    job: JobSource,
    db: str | Path = DEFAULT_PATH,
    *,
    backend: object = None,
    learn: bool = True,
    new: bool = False,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    detach: bool = False,
    require_hardware: bool = False,
) -> RunResult:
    """Measure what is not stored yet, then mitigate, train and compare.

    Args:
        job: A job file, a dictionary with the same keys, or a `Job`.
        db: The database of counts.
        backend: A name or a Qiskit backend, in place of the job's.
        learn: Train and test the models.
        new: Measure again, although the counts are stored.
        yes: Spend QPU time without asking. The job's `max_qpu_seconds` still holds.
        confirm: A function of the plan. Without `yes`, a device is used only if it returns true.
        detach: Send the jobs, and leave collecting them to `resume`.
        require_hardware: Fail rather than simulate.

    Returns:
        The scores or, after a detach, the unfinished run.

    Raises:
        InputError: The job is bad, or too large.
        QnmError: The cost was not confirmed or passes the cap, the device failed, or landmarks are too few.
    """
    controls = Controls(new=new, yes=yes, confirm=confirm, detach=detach, require_hardware=require_hardware)
    prepared, store = PreparedJob.of(job, controls, backend), Database(db)
    if learn:
        require_trainable(prepared.dataset.labels, bool(prepared.dataset.classes))
    if prepared.has_baselines:
        approve(store, [prepared])
    info, *baselines = prepared.measure(store)
    if info.complete:
        return analyse(KernelRun.load(store, info, prepared.job.learn), learn)
    return RunResult(info, baselines=Baselines(baselines[0]) if baselines else None)
