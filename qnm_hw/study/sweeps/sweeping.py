"""Run a grid of jobs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.files import check_folder, check_output
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.report.plotting import check_format, save
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import protected_files
from qnm_hw.study.batch import measure_batch, score_batch, start_workers
from qnm_hw.study.prepared import PreparedJob, total_cost
from qnm_hw.study.results.analysis import analyse, require_trainable
from qnm_hw.study.sweeps.grid import Grid, SweepSource, load_grid, point_name
from qnm_hw.study.sweeps.result import SweepResult


def plan_sweep(
    grid: SweepSource, db: str | Path = DEFAULT_PATH, *, require_hardware: bool = False
) -> PlanSummary:
    """Work out the most that the rest of a grid would cost. Nothing is measured or stored.

    Beside a device, simulated cells count for nothing. The arguments and errors are those of `sweep`.
    """
    jobs = _prepared(load_grid(grid), Controls(require_hardware=require_hardware), learn=False)
    store = Database(db)
    return total_cost([plan for job in jobs for plan in job.plans(store)])


def sweep(
    grid: SweepSource,
    db: str | Path = DEFAULT_PATH,
    *,
    out: str | Path | None = None,
    format: str = "png",
    workers: int | None = None,
    scheduler: str | None = None,
    learn: bool = True,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    require_hardware: bool = False,
) -> SweepResult:
    """Measure and score every cell of a grid that is not stored yet.

    Args:
        grid: A sweep file, or a dictionary with the same keys.
        db: The database.
        out: The folder for the table and the plot. By default nothing is written.
        format: Of the plot: png, pdf or svg.
        workers: The processes to use. The default is one for each core.
        scheduler: The address of a Dask cluster to use instead.
        learn: Whether to train.
        yes: Spend a device's time without asking.
        confirm: Is given the plan of the whole grid, and returns whether to spend a device's time.
        require_hardware: Fail rather than simulate.

    Returns:
        One row for each cell, and each cell's own result.

    Raises:
        InputError: A cell or an output file is not allowed. Nothing was measured.
        QnmError: Spending was not approved, or a measurement failed.
    """
    suffix, cells = check_format(format), load_grid(grid)
    jobs = _prepared(cells, Controls(yes=yes, confirm=confirm, require_hardware=require_hardware), learn)
    store, outputs = Database(db), []
    if out:
        folder, inputs = check_folder(out), [*protected_files(store), *cells.files]
        outputs = [check_output(folder / f"sweep.{end}", inputs) for end in ("csv", suffix)]
    with start_workers(workers, scheduler) as parallel:
        runs = measure_batch(store, jobs, parallel)
        score_batch(runs, parallel, learn)
    result = SweepResult(cells.name, cells.points, [analyse(run, learn) for run in runs])
    if outputs:
        table, plot = outputs
        write_csv(table, result.to_frame())
        save(result.figure(), plot)
    return replace(result, written=outputs)


def _prepared(grid: Grid, controls: Controls, learn: bool) -> list[PreparedJob]:
    """Prepare every cell's job, and check its data before any cell is measured."""
    jobs = [PreparedJob(job, controls) for job in grid.jobs]
    for point, job in zip(grid.points, jobs, strict=True):
        try:
            labels = job.dataset.labels
            if learn:
                require_trainable(labels, bool(job.dataset.classes))
        except InputError as error:
            raise InputError(f"In the cell {point_name(point)}: {error}") from error
    return jobs
