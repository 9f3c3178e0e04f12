"""Plan and run job files."""

from collections.abc import Callable
from pathlib import Path

from qnm_hw.planning.summary import PlanSummary
from qnm_hw.report.result import RunResult
from qnm_hw.spec import Job, JobSource, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.workflows.analysis import analyse, require_trainable
from qnm_hw.workflows.dataset import load_dataset
from qnm_hw.workflows.kernel_request import kernel_request
from qnm_hw.workflows.measuring import Controls, make_plan, measure_request
from qnm_hw.workflows.stored import KernelRun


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
    job = _job(job, backend)
    store = Database(db) if Path(db).expanduser().exists() else None
    request = kernel_request(store, job, load_dataset(job))
    return make_plan(store, request, Controls(new=new, require_hardware=require_hardware)).summary()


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
    job = _job(job, backend)
    dataset = load_dataset(job)
    if learn:
        require_trainable(dataset.labels)
    store = Database(db)
    controls = Controls(new=new, yes=yes, confirm=confirm, detach=detach, require_hardware=require_hardware)
    info = measure_request(store, kernel_request(store, job, dataset), controls)
    return analyse(KernelRun.load(store, info, job.learn), learn) if info.complete else RunResult(info)
