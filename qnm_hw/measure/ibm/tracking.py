"""Keeps the ledger in step with the service. It submits nothing, so it needs no lock."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qnm_hw.errors import QnmError
from qnm_hw.measure import clock
from qnm_hw.measure.ibm.states import Refused, Unavailable
from qnm_hw.progress import log
from qnm_hw.store.database import Database
from qnm_hw.store.submissions import LIVE, Submission, submissions_of_run, update_submission

if TYPE_CHECKING:
    from qnm_hw.measure.ibm.executor import IbmExecutor

_CANCEL_PAUSES = (0, 1, 2, 4)  # a running job takes a moment to stop
_HELD = "held: the instance is at its usage limit"


class OtherInstance(QnmError):
    """A job belongs to an instance that cannot be logged in to."""


@dataclass(frozen=True)
class Doubt:
    """A submission that can neither be followed nor safely repeated."""

    state: str
    since: float
    message: str


class Tracker:
    """Follows the submissions of one run."""

    def __init__(self, db: Database, run_id: str, executor: IbmExecutor) -> None:
        self._db, self._run_id, self._executor = db, run_id, executor
        self.doubts: dict[str, Doubt] = {}  # by tag
        self.held_since: float | None = None  # when the usage limit was first seen to hold all open jobs

    def submissions(self) -> list[Submission]:
        return submissions_of_run(self._db, self._run_id)

    def executor_of(self, submission: Submission) -> IbmExecutor:
        """Give the executor that sees a job. Runs share jobs, so another instance may have it."""
        try:
            return self._executor.seeing(submission.account, submission.instance)
        except QnmError as error:
            raise OtherInstance(
                f"Some of these circuits were sent to the instance {submission.instance}, and only that can "
                f"collect them. {error} To measure them again on your own instance, run with --new."
            ) from None

    def doubt(self, submission: Submission, message: str) -> None:
        self.doubts.setdefault(submission.tag, Doubt(submission.state, clock.now(), message))

    def accepted(self, tag: str, job_id: str) -> None:
        update_submission(self._db, tag, ("sending",), state="queued", job_id=job_id)
        self.doubts.pop(tag, None)

    def refresh(self) -> None:
        """Record the state and the bill of every job that may have changed."""
        for submission in self.submissions():
            if (doubt := self.doubts.get(submission.tag)) and doubt.state != submission.state:
                del self.doubts[submission.tag]  # another process has got further
            if submission.state == "sending":
                submission = self._look_for(submission)
            if submission.job_id and (submission.state in LIVE or submission.billed_seconds is None):
                self._poll(submission, submission.job_id)
        self._note_hold()

    def _note_hold(self) -> None:
        """At its usage limit an instance keeps jobs queued, with no sign on the jobs themselves."""
        submissions = self.submissions()
        queued = [s for s in submissions if s.state == "queued" and s.tag not in self.doubts]
        held = False
        if queued and not any(s.state == "running" for s in submissions):
            with suppress(Refused, Unavailable):
                held = self._executor.connection.at_limit()
        self.held_since = (self.held_since or clock.now()) if held else None
        reason = _HELD if held else ""
        for submission in queued:
            if submission.reason != reason:
                update_submission(self._db, submission.tag, ("queued",), reason=reason)

    def refresh_bills(self, others: Sequence[Submission]) -> None:
        """Record the bills of other runs' jobs. Until then, their time limits count against a shared cap."""
        for submission in others:
            if submission.job_id and submission.billed_seconds is None:
                self._poll(submission, submission.job_id)
                self.doubts.pop(submission.tag, None)

    def _look_for(self, submission: Submission) -> Submission:
        if job_id := self.executor_of(submission).find(submission.tag, submission.sent):
            log.info(f"Found job {job_id} by its tag.")
            self.accepted(submission.tag, job_id)
            return replace(submission, state="queued", job_id=job_id)
        self.doubt(
            submission,
            f"Cannot tell whether the service accepted a job: none has the tag {submission.tag} so far.",
        )
        return submission

    def _poll(self, submission: Submission, job_id: str) -> None:
        try:
            status = self.executor_of(submission).status(job_id)
        except OtherInstance:
            if submission.state in LIVE:
                raise
            return  # only its bill is missing
        except Refused as error:
            if error.status != 404:
                raise
            if submission.state in LIVE:
                self.doubt(submission, f"The service does not know job {job_id}.")
            return
        if submission.state in LIVE:
            self.doubts.pop(submission.tag, None)
            if status.state != submission.state:
                ended = None if status.state in LIVE else clock.now()
                update_submission(
                    self._db, submission.tag, LIVE, state=status.state, reason=status.reason, ended=ended
                )
        if bill := status.bill:
            update_submission(self._db, submission.tag, billed_seconds=bill.seconds, billed_units=bill.units)

    def cancel(self) -> None:
        """Cancel the open jobs, and give them a moment to stop."""
        self.refresh()
        for job_id, submission in self._open_jobs().items():
            self.executor_of(submission).cancel(job_id)
        for pause in _CANCEL_PAUSES:
            if self._open_jobs():
                clock.sleep(pause)
                self.refresh()

    def _open_jobs(self) -> dict[str, Submission]:
        followed = (s for s in self.submissions() if s.tag not in self.doubts)
        return {s.job_id: s for s in followed if s.job_id and s.state in LIVE}

    def account_for_sessions(self, close: bool) -> None:
        """Record what sessions billed beyond their jobs. `close` ends those of a killed process too."""
        sessions: dict[str, list[Submission]] = {}
        for submission in self.submissions():
            # A session of another instance is accounted for by the run that opened it.
            if submission.session_id and submission.instance == self._executor.connection.instance:
                sessions.setdefault(submission.session_id, []).append(submission)
        for session_id, jobs in sessions.items():
            if close:
                self._executor.close_session(session_id)
            # Until every job has its bill, their time cannot be told from idle time.
            if all(job.billed_seconds is not None or job.state in ("queued", "lost") for job in jobs):
                idle = self._executor.session_seconds(session_id) - sum(j.billed_seconds or 0 for j in jobs)
                if idle >= 0:
                    update_submission(self._db, jobs[0].tag, idle_seconds=idle)
