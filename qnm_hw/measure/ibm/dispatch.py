"""The polling loop of a run on a device: refresh the jobs' states, collect results, send more, and wait."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.errors import QnmError
from qnm_hw.measure import clock
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.login import device_executor, kept_instance
from qnm_hw.measure.ibm.sending import Sender
from qnm_hw.measure.ibm.states import NoResult, Unavailable
from qnm_hw.measure.ibm.tracking import Tracker
from qnm_hw.measure.spending import bill_is_due
from qnm_hw.progress import log
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, add_counts, load_pieces
from qnm_hw.store.runs import RunInfo, find_run
from qnm_hw.store.setups import load_setup
from qnm_hw.store.submissions import STANDING, Submission, add_circumstances, update_submission

if TYPE_CHECKING:
    from qnm_hw.measure.ibm.executor import IbmExecutor

# All in seconds, and our own choice: IBM documents none of these delays.
SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 30.0  # between polls
SESSION_PAUSE = 4.0  # a session bills the time until the next job
OUTAGE_PATIENCE = 900.0
DOUBT_PATIENCE = 60.0
HOLD_PATIENCE = 120.0  # an active batch goes on at the limit, and may be between two jobs
# A job that neither the search by tag nor the plain listing shows after this long was never accepted.
LOST_AFTER = 900.0
_LAST_BILL_PATIENCE = 10.0  # `qnm status` fetches a bill that comes later


def run_on_device(db: Database, run: RunInfo, measure: Measure, controls: Controls) -> None:
    """Send and collect a run's jobs until it is complete or detached."""
    executor = device_executor(measure, run.backend, kept_instance(db, run, measure))
    dispatch = Dispatch(db, run, measure, controls, executor)
    with db.lock(f"setup-{run.setup_id}"):
        log.info(f"Run {run.id} on {run.backend}. Ctrl-C is safe: its jobs keep running.")
        try:
            dispatch.finish()
        except KeyboardInterrupt:
            log.warning(f"Jobs that were sent keep running; stop them with {db.command('cancel', run.id)}.")
            raise


class Dispatch:
    """The state of the loop, which lasts for one command."""

    def __init__(
        self,
        db: Database,
        run: RunInfo,
        measure: Measure,
        controls: Controls,
        executor: IbmExecutor,
    ) -> None:
        self._db, self._run, self._controls, self._executor = db, run, controls, executor
        self._tracker = Tracker(db, run.id, executor)
        self._sender = Sender(db, run, measure, controls, executor, self._tracker)
        self._in_session = measure.mode == "session"
        earlier = self._tracker.submissions()
        self._may_give_up = {submission.tag for submission in earlier if controls.resubmit}
        self._states = {submission.tag: submission.state for submission in earlier}
        self._obstacle: QnmError | None = None  # why nothing more is sent
        self._pause = SHORTEST_PAUSE

    def finish(self) -> None:
        """Return once the run is complete or detached. Call it with the run's lock held."""
        try:
            self._settle_sessions()
            self._wait_through_outages()
        finally:
            self._executor.close()
            self._settle_sessions()

    def _settle_sessions(self) -> None:
        try:
            self._tracker.account_for_sessions(close=True)
        except Unavailable as error:
            log.warning(f"Could not close the run's session, which ends at its max_time: {error}")

    def _wait_through_outages(self) -> None:
        outage = 0.0  # pauses are added up, so that a closed laptop does not count
        while True:
            try:
                if not self._step():
                    return
                outage = 0.0
            except Unavailable as error:
                if outage > OUTAGE_PATIENCE:
                    raise QnmError(f"The service has been out of reach for a long time ({error}).") from None
                if not outage:
                    log.warning(f"The service is out of reach or busy ({error}). Trying again.")
                outage += self._pause
            clock.sleep(self._pause)
            self._pause = min(self._pause * 2, LONGEST_PAUSE)

    def _step(self) -> bool:
        """Do all that can be done now, and say whether there is something to wait for."""
        self._tracker.refresh()
        self._collect()
        self._give_up_on_doubts()
        self._note_changes()
        run = find_run(self._db, self._run.id)
        if run.complete:
            self._executor.close()
            return any(bill_is_due(s, _LAST_BILL_PATIENCE) for s in self._tracker.submissions())
        if self._sender.approved and not run.approved:
            self._tracker.cancel()  # a job may have been on its way
            raise QnmError("The run was cancelled.")
        if not self._obstacle:
            self._send()
        return self._worth_waiting()

    def _send(self) -> None:
        self._tracker.account_for_sessions(close=False)
        try:
            self._sender.send()
        except Unavailable:
            if self._in_session:
                self._executor.close()
            raise
        except QnmError as error:
            self._obstacle = error
            if any(s.state in ("queued", "running") for s in self._tracker.submissions()):
                log.warning(f"{error} Jobs that were sent are still collected.")

    def _collect(self) -> None:
        spending, outage = self._sender.spending(), None
        for submission in spending.submissions:
            piece = spending.pieces[submission.piece_id]
            if submission.state == "done" and not piece.done and not self._long_in_doubt(submission.tag):
                try:
                    self._store(submission, piece)
                except NoResult as error:
                    self._tracker.doubt(submission, f"Job {submission.job_id} is done, but {error}.")
                except Unavailable as error:
                    outage = error  # one result that will not download must not hold up the others
        if outage:
            raise outage

    def _store(self, submission: Submission, info: PieceInfo) -> None:
        assert submission.job_id
        (piece,) = load_pieces(self._db, load_setup(self._db, self._run.setup_id), [info])
        outcome = self._tracker.executor_of(submission).collect(submission.job_id, piece)
        with self._db.writing() as connection:
            add_counts(connection, info.run_id, info.id, outcome.counts)
            add_circumstances(connection, submission.tag, outcome.chunk_timing, outcome.properties)
        self._tracker.doubts.pop(submission.tag, None)

    def _long_in_doubt(self, tag: str) -> bool:
        doubt = self._tracker.doubts.get(tag)
        return doubt is not None and clock.now() > doubt.since + DOUBT_PATIENCE

    def _give_up_on_doubts(self) -> None:
        """Let a piece be sent again if its job is lost or the user gave it up. Call it after a refresh."""
        for submission in self._tracker.submissions():
            tag, unseen = submission.tag, submission.state == "sending"
            long_gone = unseen and clock.now() > submission.sent + LOST_AFTER
            if tag in self._tracker.doubts and (long_gone or tag in self._may_give_up):
                reason = self._tracker.doubts.pop(tag).message
                if unseen:
                    update_submission(self._db, tag, ("sending",), state="lost", billed_seconds=0.0)
                else:
                    update_submission(self._db, tag, (submission.state,), state="failed", reason=reason)
                self._sender.acknowledged.add(tag)

    def _note_changes(self) -> None:
        for submission in self._tracker.submissions():
            if self._states.get(submission.tag, "queued") != submission.state:
                self._states[submission.tag], self._pause = submission.state, SHORTEST_PAUSE
                if submission.job_id:
                    log.info(f"Job {submission.job_id}: {submission.state.replace('_', ' ')}")
                if submission.state == "turned_away":
                    self._executor.close()

    def _worth_waiting(self) -> bool:
        """Tell whether polling again can get further. If not, raise for whatever needs the user."""
        spending, doubts = self._sender.spending(), self._tracker.doubts
        unsent = bool(spending.unsent) and not self._obstacle
        followed = [s for s in spending.submissions if s.tag not in doubts]
        in_flight = any(s.state in STANDING and not spending.pieces[s.piece_id].done for s in followed)
        if not (unsent and in_flight):
            self._executor.close()  # a session bills its idle time
        elif self._in_session:
            self._pause = min(self._pause, SESSION_PAUSE)
        if (unsent and self._sender.rate_limited) or not all(map(self._long_in_doubt, doubts)):
            return True
        held_since = self._tracker.held_since
        if held_since and clock.now() > held_since + HOLD_PATIENCE:
            raise QnmError(
                "The instance has reached its usage limit, and the service keeps this run's jobs queued. "
                "They run, and are billed, once the limit is raised or renewed. Resume then, or stop them "
                "with `qnm cancel`."
            )
        if not self._controls.detach and (in_flight or (unsent and spending.bills_to_come)):
            return True
        self._report_what_is_left(unsent)
        return False

    def _report_what_is_left(self, unsent: bool) -> None:
        """Raise for whatever needs the user. After a detach, unsent jobs only get a warning."""
        doubts = self._tracker.doubts
        problems = [str(self._obstacle)] if self._obstacle else []
        if doubts:
            problems += [doubt.message for doubt in doubts.values()]
            problems.append(
                "It was not sent again, since that could be paying twice. Resuming looks again; if the "
                "IBM Quantum dashboard has nothing for it, resume with --resubmit."
            )
        if problems:
            raise QnmError(" ".join(problems))
        if unsent and not self._controls.detach:
            raise QnmError("Jobs that are not accounted for hold the rest of max_qpu_seconds.")
        if unsent:
            log.warning(
                "Some jobs are held until those that were sent have been checked. Resume to send them; "
                "with --skip-check --detach they go now."
            )
