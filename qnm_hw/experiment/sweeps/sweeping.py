"""Run a grid of jobs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.experiment.analysis import analyse, require_trainable
from qnm_hw.experiment.batch import Order, measure_batch, score_batch, total_cost
from qnm_hw.experiment.sweeps.grid import Grid, SweepSource, load_grid, point_name
from qnm_hw.experiment.sweeps.result import SweepResult
from qnm_hw.experiment.workers import workers as start_workers
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.report.plotting import check_format, make_folder, save
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.store.database import DEFAULT_PATH, Database, existing_database


def plan_sweep(
    grid: SweepSource, db: str | Path = DEFAULT_PATH, *, require_hardware: bool = False
) -> PlanSummary:
    """The most that the rest of the grid would cost. Beside a device, simulated cells count for nothing."""
    orders = _orders(load_grid(grid), Controls(require_hardware=require_hardware), learn=False)
    store = existing_database(db)
    return total_cost([plan for order in orders for plan in order.plans(store)])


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
    """Measure and score every cell that is not stored yet. The table and the plot go into the folder `out`.

    `grid` is a sweep file, or a dictionary with the same keys. A device is used only with `yes`, or
    after `confirm` has accepted the estimate for the whole grid.
    """
    suffix, cells = check_format(format), load_grid(grid)
    orders = _orders(cells, Controls(yes=yes, confirm=confirm, require_hardware=require_hardware), learn)
    with start_workers(workers, scheduler) as parallel:
        folder = make_folder(Path(out)) if out else None
        runs = measure_batch(Database(db), orders, parallel)
        score_batch(runs, parallel, learn)
    result = SweepResult(cells.name, cells.points, [analyse(run, learn) for run in runs])
    if not folder:
        return result
    write_csv(table := folder / "sweep.csv", result.to_frame())
    return replace(result, written=[table, save(result.figure(), folder / f"sweep.{suffix}")])


def _orders(grid: Grid, controls: Controls, learn: bool) -> list[Order]:
    """Every cell's data is checked before any cell is measured."""
    orders = [Order(job, controls) for job in grid.jobs]
    for point, order in zip(grid.points, orders, strict=True):
        try:
            labels = order.dataset.labels
            if learn:
                require_trainable(labels)
        except InputError as error:
            raise InputError(f"In the cell {point_name(point)}: {error}") from error
    return orders
