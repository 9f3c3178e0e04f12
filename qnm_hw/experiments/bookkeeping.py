"""Follow, resume and cancel stored runs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qnm_hw.errors import QnmError
from qnm_hw.experiments.table import experiment_of
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.login import device_executor
from qnm_hw.measure.ibm.tracking import Tracker
from qnm_hw.measure.manager import finish
from qnm_hw.measure.status import RunStatus
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure, validated
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import pieces_of_run
from qnm_hw.store.runs import RunInfo, cancel_run, find_run, load_record
from qnm_hw.store.submissions import LIVE, submissions_of_run


def status(run: str = "last", db: str | Path = DEFAULT_PATH) -> RunStatus:
    """Say where each job of a run stands, and what is missing. The service is asked; nothing is sent.

    Args:
        run: Its id, a unique prefix, its name, or "last".
        db: The database.

    Returns:
        The status. If the service cannot be reached, it holds the last known states and says so.

    Raises:
        InputError: There is no such database or run.
    """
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
) -> Any:
    """Collect a run's finished jobs, measure what is missing, and analyse it.

    Args:
        run: Its id, a unique prefix, its name, or "last".
        db: The database.
        learn: Train and test the models.
        yes: Send jobs that failed or were cancelled again, without asking.
        confirm: Shown the estimate for such jobs, it says whether to send them.
        detach: Collect and submit, but do not wait.
        max_qpu_seconds: Another cap than the run's own.
        skip_check: Send the other jobs whatever becomes of the first.
        resubmit: Give up on jobs that cannot be found or have no result, and send them again.

    Returns:
        The result of a job file or a probe, or the status of any other run and of one that is incomplete.

    Raises:
        InputError: There is no such database or run.
        QnmError: The cost was not confirmed or passes the cap, or the device's jobs cannot go on.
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
    """Cancel a run's open jobs and send no more. Finished jobs keep their results.

    Args:
        run: Its id, a unique prefix, its name, or "last".
        db: The database.

    Returns:
        The run's status afterwards.

    Raises:
        InputError: There is no such database or run.
        QnmError: The service could not be reached, so jobs may still be running.
    """
    store = Database(db, create=False)
    info, notes = find_run(store, run), []
    if info.complete or info.simulated:
        return _status(store, info, ["There was nothing on a device to cancel."])
    cancel_run(store, info.id)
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


def result_of(db: Database, run: RunInfo, learn: bool) -> Any:
    """Give what a run has found: its experiment's result if it is complete, and otherwise its status."""
    result = experiment_of(run).result(db, run, learn) if run.complete else None
    return _status(db, run, []) if result is None else result


def _tracker(db: Database, run: RunInfo) -> Tracker:
    return Tracker(db, run.id, device_executor(stored_measure(db, run), run.backend, run.instance))


def _status(db: Database, run: RunInfo, notes: list[str]) -> RunStatus:
    run = find_run(db, run.id)
    if not run.complete:
        notes = [*notes, f"Go on with {db.command('resume', run.id)}."]
    return RunStatus(run, pieces_of_run(db, run.id), submissions_of_run(db, run.id), notes)
