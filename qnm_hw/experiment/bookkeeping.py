"""Follow, resume and cancel stored runs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from qnm_hw.errors import QnmError
from qnm_hw.kernel.stored import KERNEL, KernelRun
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.finishing import finish
from qnm_hw.measure.ibm.login import device_executor
from qnm_hw.measure.ibm.tracking import Tracker
from qnm_hw.measure.manager import command_for
from qnm_hw.measure.status import RunStatus
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure, validated
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import pieces_of_run
from qnm_hw.store.runs import RunInfo, find_run, load_record, set_approved
from qnm_hw.store.submissions import LIVE, submissions_of_run

if TYPE_CHECKING:
    from qnm_hw.experiment.result import RunResult


def status(run: str = "last", db: str | Path = DEFAULT_PATH) -> RunStatus:
    """Where each job stands, and what is missing. Asks the service about open jobs; sends nothing."""
    store = Database(db, create=False)
    info, notes = find_run(store, run), []
    submissions = submissions_of_run(store, info.id)
    if any(submission.billed_seconds is None or submission.session_id for submission in submissions):
        try:
            tracker = _tracker(store, info)
            tracker.refresh()
            tracker.account_for_sessions(close=False)
        except QnmError as error:
            notes.append(f"These are the last known states. {error}")
    return _status(store, info, notes)


def resume(
    run: str = "last",
    db: str | Path = DEFAULT_PATH,
    *,
    learn: bool = True,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    detach: bool = False,
    max_qpu_seconds: float | None = None,
    skip_check: bool = False,
    resubmit: bool = False,
) -> RunResult | RunStatus:
    """Collect what is ready and measure what is missing; then analyse, if the run is a job file's.

    Jobs that failed or were cancelled are sent again only with `yes`, or after `confirm` has accepted
    the estimate. `skip_check` sends the other jobs whatever becomes of the first. `resubmit` gives up
    on jobs that cannot be found or have no result.
    """
    store = Database(db, create=False)
    info = find_run(store, run)
    if not info.complete:
        measure = stored_measure(store, info)
        if max_qpu_seconds is not None:
            measure = measure.changed(max_qpu_seconds=max_qpu_seconds)
        controls = Controls(yes=yes, confirm=confirm, detach=detach, skip_check=skip_check, resubmit=resubmit)
        info = finish(store, info, measure, controls)
    return result_of(store, info, learn)


def cancel(run: str = "last", db: str | Path = DEFAULT_PATH) -> RunStatus:
    """Cancel the run's open jobs and send no more. Finished jobs keep their results."""
    store = Database(db, create=False)
    info, notes = find_run(store, run), []
    if info.complete or info.simulated:
        return _status(store, info, ["There was nothing on a device to cancel."])
    set_approved(store, info.id, False)
    if any(submission.state in LIVE for submission in submissions_of_run(store, info.id)):
        try:
            tracker = _tracker(store, info)
            tracker.cancel()
            tracker.account_for_sessions(close=True)
        except QnmError as error:
            raise QnmError(f"Jobs of run {info.id} may still be running. Cancel again. {error}") from None
        notes = [f"{doubt.message} Cancel again in a few minutes." for doubt in tracker.doubts.values()]
    return _status(store, info, notes)


def stored_measure(db: Database, run: RunInfo) -> Measure:
    return validated(Measure, load_record(db, run.id).job.get("measure", {}))


def result_of(db: Database, run: RunInfo, learn: bool) -> RunResult | RunStatus:
    if not run.complete or run.kind != KERNEL:
        return _status(db, run, [])
    from qnm_hw.experiment.analysis import analyse

    return analyse(KernelRun.load(db, run), learn)


def _tracker(db: Database, run: RunInfo) -> Tracker:
    return Tracker(db, run.id, device_executor(stored_measure(db, run), run.backend, run.instance))


def _status(db: Database, run: RunInfo, notes: list[str]) -> RunStatus:
    run = find_run(db, run.id)
    if not run.complete:
        notes = [*notes, f"Go on with {command_for('resume', db, run)}."]
    return RunStatus(run, pieces_of_run(db, run.id), submissions_of_run(db, run.id), notes)
