"""What a run has cost so far, and how much time its next job may be given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor

from qnm_hw.measure.budget.margins import ample_seconds, least_seconds
from qnm_hw.measure.ibm import clock
from qnm_hw.store.pieces import PieceInfo
from qnm_hw.store.submissions import LIVE, STANDING, Submission

BILL_PATIENCE = 600.0
_SERVICE_LIMIT = 3 * 3600


def bill_is_due(submission: Submission, patience: float = BILL_PATIENCE) -> bool:
    ended = submission.ended
    return submission.billed_seconds is None and ended is not None and clock.now() < ended + patience


@dataclass(frozen=True)
class Spending:
    """The cap is hard because the time limits of all unbilled jobs always fit under it."""

    pieces: dict[int, PieceInfo]
    submissions: Sequence[Submission]
    others: Sequence[Submission]  # of other runs under the same cap

    @cached_property
    def overrun(self) -> float:
        """Billed over estimated time, for the jobs that ran to their end."""
        done = [s for s in self.submissions if s.state == "done" and s.billed_seconds]
        return (
            max(1.0, sum(s.billed_seconds or 0 for s in done) / sum(s.estimate for s in done))
            if done
            else 1.0
        )

    @property
    def unsent(self) -> list[PieceInfo]:
        standing = {s.piece_id for s in self.submissions if s.state in STANDING}
        return [piece for piece in self.pieces.values() if not piece.done and piece.id not in standing]

    @property
    def bills_to_come(self) -> bool:
        jobs = (*self.submissions, *self.others)
        return any(map(bill_is_due, jobs)) or any(s.state in ("queued", "running") for s in self.others)

    def expected(self, piece: PieceInfo) -> float:
        """A job that was cut short shows the least that its piece needs."""
        attempts = (s.billed_seconds or 0 for s in self.submissions if s.piece_id == piece.id)
        return max([piece.seconds * self.overrun, *attempts])

    @property
    def likely(self) -> float:
        return sum(self._charge(submission, worst=False) for submission in (*self.submissions, *self.others))

    @property
    def at_most(self) -> float:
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
        """For the first of these pieces. None if the cap has no room for it until other jobs are billed."""
        room, own = cap - self.at_most, self.expected(waiting[0])
        if room < least_seconds(own):
            return None
        share = room * own / sum(map(self.expected, waiting))
        return floor(min(ample_seconds(own), max(share, least_seconds(own)), _SERVICE_LIMIT))
