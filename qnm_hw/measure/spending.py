"""What a run has cost so far, and how much time its next job may be given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor

from qnm_hw.measure import clock
from qnm_hw.measure.budget.margins import LONGEST_JOB_SECONDS, ample_seconds, least_seconds
from qnm_hw.store.pieces import PieceInfo
from qnm_hw.store.submissions import LIVE, STANDING, Submission

BILL_PATIENCE = 600.0  # our choice; IBM does not say how long its accounting takes


def bill_is_due(submission: Submission, patience: float = BILL_PATIENCE) -> bool:
    """Whether the job has ended so lately that its missing bill is still worth waiting for."""
    ended = submission.ended
    return submission.billed_seconds is None and ended is not None and clock.now() < ended + patience


@dataclass(frozen=True)
class Spending:
    """Adds up the submissions that share a cap, so that the time limits of unbilled jobs fit under it."""

    pieces: dict[int, PieceInfo]
    submissions: Sequence[Submission]
    others: Sequence[Submission]  # of other runs under the same cap

    @cached_property
    def overrun(self) -> float:
        """Billed over estimated time, for the jobs that ran to their end."""
        done = [s for s in self.submissions if s.state == "done" and s.billed_seconds]
        if not done:
            return 1.0
        return max(1.0, sum(s.billed_seconds or 0 for s in done) / sum(s.estimate for s in done))

    @property
    def unsent(self) -> list[PieceInfo]:
        standing = {s.piece_id for s in self.submissions if s.state in STANDING}
        return [piece for piece in self.pieces.values() if not piece.done and piece.id not in standing]

    @property
    def bills_to_come(self) -> bool:
        jobs = (*self.submissions, *self.others)
        return any(map(bill_is_due, jobs)) or any(s.state in ("queued", "running") for s in self.others)

    @property
    def unbilled(self) -> dict[str, float]:
        """The expected seconds of each job that the instance's usage does not show yet, by tag."""
        jobs = (s for s in (*self.submissions, *self.others) if s.state in LIVE or bill_is_due(s))
        return {job.tag: job.estimate * self.overrun for job in jobs}

    def expected(self, piece: PieceInfo) -> float:
        """The seconds that the piece will take. An attempt that was cut short shows the least."""
        attempts = (s.billed_seconds or 0 for s in self.submissions if s.piece_id == piece.id)
        return max([piece.seconds * self.overrun, *attempts])

    @property
    def likely(self) -> float:
        """The seconds spent so far, if unbilled jobs keep to their estimates."""
        return sum(self._charge(submission, worst=False) for submission in (*self.submissions, *self.others))

    @property
    def at_most(self) -> float:
        """The seconds spent so far, if unbilled jobs run to their time limits."""
        return sum(self._charge(submission, worst=True) for submission in (*self.submissions, *self.others))

    def _charge(self, submission: Submission, worst: bool) -> float:
        if submission.billed_seconds is not None:
            seconds = submission.billed_seconds
        elif worst and (submission.state in LIVE or bill_is_due(submission)):
            seconds = submission.max_seconds
        else:
            seconds = submission.estimate * self.overrun
        return seconds + submission.idle_seconds

    def time_limit(self, waiting: Sequence[PieceInfo], cap: float) -> int | None:
        """The time limit for the first of these pieces, or None while the cap has no room for it."""
        room, own = cap - self.at_most, self.expected(waiting[0])
        if room < least_seconds(own):
            return None
        share = room * own / sum(map(self.expected, waiting))
        return floor(min(ample_seconds(own), max(share, least_seconds(own)), LONGEST_JOB_SECONDS))
