"""What the job manager asks of an executor. An executor sees circuits, never the experiment."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from qnm_hw.errors import QnmError
from qnm_hw.work import Counts, Piece

JobState = Literal["queued", "running", "done", "failed", "cancelled"]


class Unavailable(QnmError):
    """A fault that may pass. No job was created, so the call can be repeated."""


class Uncertain(QnmError):
    """A submission went out and no clear answer came back: the job may exist."""


class Refused(QnmError):
    """The service said no. No job was created, and repeating the call will not help."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    def mentions(self, code: int) -> bool:
        return re.search(rf"\b{code}\b", str(self)) is not None


class NoResult(QnmError):
    """A job is done, but what the service returned for it holds no counts."""


@dataclass(frozen=True)
class JobStatus:
    state: JobState
    reason: str = ""
    billed_seconds: float | None = None  # None offline, and while the service's accounting is pending
    turned_away: bool = False  # it never ran, because its session ended or was not allowed


@dataclass(frozen=True)
class Outcome:
    counts: tuple[Counts, ...]  # one for each of the piece's pubs
    properties: dict[str, Any] | None = None  # the device's calibration when the job ran


class Executor(Protocol):
    def submit(self, piece: Piece, tag: str) -> str:
        """Start the piece and return the job's id."""

    def find(self, tag: str) -> str | None:
        """The id of the job that carries the tag, if one is known."""

    def status(self, job_id: str) -> JobStatus: ...

    def collect(self, job_id: str, piece: Piece) -> Outcome:
        """The result of a job that is done."""

    def cancel(self, job_id: str) -> None: ...

    def close(self) -> None:
        """Stop accepting work. Jobs that were submitted keep running."""
