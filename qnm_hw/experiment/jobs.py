"""Plan and run job files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qnm_hw.experiment.analysis import analyse, require_trainable
from qnm_hw.experiment.batch import Order, approve
from qnm_hw.experiment.kernel_request import kernel_request
from qnm_hw.experiment.result import Baselines, RunResult
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.planning import make_plan, store_plan
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Job, JobSource, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database, existing_database
from qnm_hw.store.runs import list_runs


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
    order = Order(_job(job, backend), Controls(new=new, require_hardware=require_hardware))
    kernel, *baselines = (planned.summary() for planned in order.plans(existing_database(db)))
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
    order = Order(_job(job, backend), controls)
    labels = order.dataset.labels
    if learn:
        require_trainable(labels)
    store = existing_database(db)
    if store is None:
        store, order = _start_database(db, order)
    if order.job.learn.baselines:
        approve(store, [order], controls)
    info, *baselines = order.carry_out(store)
    if info.complete:
        return analyse(KernelRun.load(store, info, order.job.learn), learn)
    return RunResult(info, baselines=Baselines(baselines[0]) if baselines else None)


def _start_database(path: str | Path, order: Order) -> tuple[Database, Order]:
    """A simulated job is planned first, so that a bad one leaves no file. Its order then finds the run."""
    if order.on_device:
        return Database(path), order
    planned = make_plan(None, kernel_request(None, order.job, order.dataset), order.controls)
    db = Database(path)
    with db.lock("planning"):
        if not list_runs(db, limit=1, key=planned.key):
            store_plan(db, planned)
    return db, Order(order.job.measuring(backend=planned.setup.backend), replace(order.controls, new=False))
