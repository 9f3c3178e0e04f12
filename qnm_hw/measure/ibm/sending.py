"""Decides which pieces may go to the device now, and sends each with its intent committed first."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import floor
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.errors import QnmError
from qnm_hw.measure import clock
from qnm_hw.measure.budget.margins import ample_seconds, least_seconds
from qnm_hw.measure.controls import Controls, require_within_cap
from qnm_hw.measure.ibm.cutting import ADVICE, cut_jobs, is_about_size
from qnm_hw.measure.ibm.states import Refused, Terms, Unavailable, Uncertain
from qnm_hw.measure.ibm.tracking import Tracker
from qnm_hw.measure.ibm.usage import Allowance
from qnm_hw.measure.spending import Spending, bill_is_due
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.progress import log
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, load_measured, load_pieces, pieces_of_run
from qnm_hw.store.runs import ACCOUNT_KEYS, RunInfo, approve_run
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.store.submissions import (
    STANDING,
    Submission,
    add_intent,
    drop_intent,
    sent_between,
    update_submission,
)

if TYPE_CHECKING:
    from qnm_hw.measure.ibm.executor import IbmExecutor

JOBS_A_MINUTE = 5  # the service's limit
_MINUTE = 65.0  # with room for the time that a job spends on its way
_TURNED_AWAY_TIMES = 5  # for one piece; more points to another cause than an expired batch
_LONGEST_SESSION = 8 * 3600  # the default on paid plans
# Readout errors drift between calibrations; a qubit is broken past twice the published error plus this.
_READOUT_SLACK = 0.08


class Sender:
    """Sends a run's pieces under its consent, cap and allowance.

    Make it before the run's lock is taken: what fails or is cancelled after that is not sent again.
    """

    def __init__(
        self,
        db: Database,
        run: RunInfo,
        measure: Measure,
        controls: Controls,
        executor: IbmExecutor,
        tracker: Tracker,
    ) -> None:
        self._db, self._run, self._measure, self._controls = db, run, measure, controls
        self._executor, self._tracker = executor, tracker
        self._setup = load_setup(db, run.setup_id)
        # Counts that were inherited whole were paid for under another run's cap.
        self._inherited = {p.id for p in pieces_of_run(db, run.id) if p.run_id != run.id and p.done}
        self.acknowledged = {s.tag for s in tracker.submissions() if s.state not in STANDING}
        self.approved = run.approved and run.instance == executor.connection.instance
        self._asked = False
        self._checked = controls.skip_check
        self.rate_limited = False

    def spending(self) -> Spending:
        pieces = {p.id: p for p in pieces_of_run(self._db, self._run.id) if p.id not in self._inherited}
        own = [s for s in self._tracker.submissions() if s.piece_id in pieces]
        shared = self._controls.budget.submissions(self._db)
        return Spending(pieces, own, [s for s in shared if s.piece_id not in pieces])

    def send(self) -> None:
        """Send all that may go now. Raises, other than `Unavailable`, when only the user can go on."""
        self.rate_limited = False
        if (spending := self.spending()).unsent:
            self._tracker.refresh_bills(spending.others)
        while (spending := self.spending()).unsent:
            self._stop_at_failures(spending.submissions)
            if oversized := self._oversized(spending):
                cut_jobs(self._db, self._setup, spending.unsent, oversized, self._measure.twirls)
                continue
            if not self._first_job_passed(spending):
                return
            self._get_consent(spending)
            with self._db.lock("sending"):  # other runs share the submission rate, and may share the cap
                if not self._send_next(self.spending()):
                    return

    def _send_next(self, spending: Spending) -> bool:
        """Send one piece, or return False if the cap or the submission rate has no room for it now."""
        waiting, cap = spending.unsent, self._measure.max_qpu_seconds
        self._require_allowance(spending)  # first: at the limit, the jobs that fill the cap never end
        if (limit := spending.time_limit(waiting, cap)) is None:
            return False
        if sent_between(self._db, clock.now() - _MINUTE, clock.now() + _MINUTE) >= JOBS_A_MINUTE:
            self.rate_limited = True
            return False
        session = sum(ample_seconds(spending.expected(piece)) for piece in waiting) + _MINUTE
        self._submit(
            waiting[0], spending, limit, floor(min(session, _LONGEST_SESSION, cap - spending.at_most))
        )
        return True

    def _stop_at_failures(self, submissions: Sequence[Submission]) -> None:
        news = [s for s in submissions if s.state not in STANDING and s.tag not in self.acknowledged]
        turned_away = [s.piece_id for s in news if s.state == "turned_away"]
        for job in news:
            if job.state == "cancelled":
                raise QnmError(f"Job {job.job_id} was cancelled, and stays so until you resume.")
            if job.state in ("failed", "cut") or turned_away.count(job.piece_id) >= _TURNED_AWAY_TIMES:
                advice = f" {ADVICE}" if is_about_size(job.reason) else ""
                what = f"Job {job.job_id} failed" if job.job_id else "The service refused a job"
                raise QnmError(f"{what}: {job.reason or 'no reason was given'}.{advice}")

    def _oversized(self, spending: Spending) -> list[Submission]:
        """The jobs that failed for their size under an earlier command, and whose pieces are still whole."""
        latest = {job.piece_id: job for job in spending.submissions}
        jobs = (latest[piece.id] for piece in spending.unsent if piece.id in latest)
        return [job for job in jobs if job.state == "failed" and is_about_size(job.reason)]

    def _first_job_passed(self, spending: Spending) -> bool:
        """Tell whether more jobs may go. The first one's bill and readout are checked before the others."""
        tried = {s.piece_id for s in spending.submissions}
        first = next((s for s in spending.submissions if s.state in STANDING), None)
        if self._checked or first is None or len(tried) > 1:
            return True
        piece = spending.pieces[first.piece_id]
        if not piece.done or bill_is_due(first):
            return False
        if first.billed_seconds is None:
            problem = "the service has not said what it billed"
        elif first.billed_seconds > least_seconds(piece.seconds):
            problem = f"it was billed {first.billed_seconds:,.1f} s, not about {piece.seconds:,.1f} s"
        else:
            problem = _readout_problem(self._db, self._run, piece) or ""
        if problem:
            raise QnmError(
                f"The first job failed its check, so the others were not sent: {problem}. "
                "To send them all the same, resume with --skip-check."
            )
        self._checked = True
        return True

    def _get_consent(self, spending: Spending) -> None:
        """Check the cap, and ask if need be. Consent covers each piece once, on one instance."""
        waiting = spending.unsent
        plan = PlanSummary.of(self._setup, self._measure.max_qpu_seconds, self._run.id, waiting)
        expected = [spending.expected(piece) for piece in waiting]
        plan = replace(plan, qpu_seconds=sum(expected), longest_job_seconds=max(expected))
        again = {s.piece_id for s in spending.submissions if s.state in ("failed", "cancelled", "cut")}
        if self._asked or (self.approved and again.isdisjoint(piece.id for piece in waiting)):
            require_within_cap(plan, spending.likely)
            return
        self._executor.close()  # a session would bill the time spent at the prompt
        left = self._allowance(spending)
        instance = self._executor.instance
        plan = replace(
            plan, instance=str(instance), allowance_seconds=left.seconds, allowance_units=left.units
        )
        self._controls.ask(plan, spending.likely)
        login = {key: getattr(self._measure, key) for key in ACCOUNT_KEYS}
        approve_run(self._db, self._run.id, instance.crn, login)
        self.approved = self._asked = True

    def _allowance(self, spending: Spending) -> Allowance:
        return self._executor.connection.remaining(self._executor.device, spending.unbilled)

    def _require_allowance(self, spending: Spending) -> None:
        """A job that runs into the instance's limit may be stopped, billed, and yield nothing."""
        needed, left = spending.expected(spending.unsent[0]), self._allowance(spending)
        if left.seconds is not None and left.seconds < needed:
            units = f" ({left.units:,.4g} resource units)" if left.units else ""
            raise QnmError(
                f"The next job needs about {needed:,.1f} s. After the jobs in its queue, the instance's "
                f"allowance has about {left.seconds:,.1f} s left{units}. Resume when it has been renewed or "
                "raised."
            )

    def _submit(self, info: PieceInfo, spending: Spending, limit: int, session_seconds: int) -> None:
        tag = f"qnm-{self._run.id}-{info.id}-{secrets.token_hex(6)}"

        def commit_intent(session_id: str | None) -> None:
            drop_intent(self._db, tag)  # if it was just refused by a session that had ended
            values = {"tag": tag, "sent": clock.now(), "max_seconds": limit, "session_id": session_id}
            values |= {"account": self._measure.account, "instance": self._executor.connection.instance}
            add_intent(self._db, self._run.id, info.id, budget=self._controls.budget.id, **values)

        (piece,) = load_pieces(self._db, self._setup, [info])
        cuts = Counter(job.piece_id for job in spending.submissions if job.state == "cut")
        terms = Terms(tag, limit, session_seconds, commit_intent, max(cuts.values(), default=0))
        try:
            job_id = self._executor.submit(piece, terms)
        except Uncertain as error:
            update_submission(self._db, tag, sent=clock.now())  # the upload may have taken many minutes
            log.warning(f"No clear answer to a submission ({error}). Looking for the job by its tag.")
            self._tracker.refresh()
            return
        except Unavailable:
            drop_intent(self._db, tag)
            raise
        except Refused as error:
            if is_about_size(str(error)):  # the ledger keeps it, so that a resume knows to cut the job
                update_submission(self._db, tag, state="failed", reason=str(error), billed_seconds=0.0)
                raise QnmError(f"The service refused a job ({error}). {ADVICE}") from None
            drop_intent(self._db, tag)
            cause = (
                "The instance's allowance is spent" if error.status == 409 else "The service refused a job"
            )
            raise QnmError(f"{cause} ({error}).") from None
        self._tracker.accepted(tag, job_id)
        log.info(f"Sent job {list(spending.pieces).index(info.id) + 1} of {len(spending.pieces)}: {job_id}")


def _readout_problem(db: Database, run: RunInfo, piece: PieceInfo) -> str | None:
    """Describe the fault if half the tiles read far worse than published. The analysis can drop fewer."""
    setup, device = load_setup(db, run.setup_id), load_device(db, run.setup_id)
    assert setup.calibration and device
    (measured,) = load_measured(db, setup, [piece])
    # Later rounds add the error of the resets, which no device publishes.
    errors = Readout.of_each_round(setup, measured)[0].errors.mean(axis=-1)
    published = np.array(
        [[device.target["measure"][q,].error or 0.0 for q in tile] for tile in setup.measured]
    )
    excess = errors - np.minimum(2 * published + _READOUT_SLACK, (1 - LEAST_CONTRAST) / 2)
    if (excess > 0).any(axis=1).mean() < 0.5:
        return None
    tile, bit = np.unravel_index(excess.argmax(), excess.shape)
    return (
        f"qubit {setup.measured[tile][bit]} was misread {errors[tile, bit]:.0%} of the time, "
        f"where the device published {published[tile, bit]:.1%}"
    )
