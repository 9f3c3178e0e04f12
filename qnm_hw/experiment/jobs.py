"""Plan and run job files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qnm_hw.experiment.analysis import analyse, require_trainable
from qnm_hw.experiment.batch import approve
from qnm_hw.experiment.prepared import PreparedJob
from qnm_hw.experiment.result import Baselines, RunResult
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Job, JobSource, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database


def _job(source: JobSource, backend: str | None) -> Job:
    job = load_job(source)
    return job.measuring(backend=backend) if backend else job


def plan(
    job: JobSource,
    db: str | Path = DEFAULT_PATH,
    *,
    backend: str | None = None,
    new: bool = False,
    require_hardware: bool = False,
) -> PlanSummary:
    """What `run` would measure, and what that would cost. Nothing is submitted or stored."""
    prepared = PreparedJob(_job(job, backend), Controls(new=new, require_hardware=require_hardware))
    kernel, *baselines = (planned.summary() for planned in prepared.plans(Database(db)))
    return replace(kernel, baselines=baselines[0]) if baselines else kernel


def run(
    job: JobSource,
    db: str | Path = DEFAULT_PATH,
    *,
    backend: str | None = None,
    learn: bool = True,
    new: bool = False,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    detach: bool = False,
    require_hardware: bool = False,
) -> RunResult:
    """Measure what is not stored yet, then mitigate, train and compare.

    `job` is a job file, a dictionary with the same keys, or a `Job`. A device is used only with
    `yes`, or after `confirm` has accepted the estimate.
    """
    controls = Controls(new=new, yes=yes, confirm=confirm, detach=detach, require_hardware=require_hardware)
    prepared, store = PreparedJob(_job(job, backend), controls), Database(db)
    if learn:
        require_trainable(prepared.dataset.labels)
    if prepared.job.learn.baselines:
        approve(store, [prepared])
    info, *baselines = prepared.measure(store)
    if info.complete:
        return analyse(KernelRun.load(store, info, prepared.job.learn), learn)
    return RunResult(info, baselines=Baselines(baselines[0]) if baselines else None)
