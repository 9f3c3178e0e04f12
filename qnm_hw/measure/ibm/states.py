"""What the job manager asks of an executor. An executor sees circuits, never the experiment."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from qnm_hw.errors import QnmError
from qnm_hw.work import Counts, Piece

# A job is turned away, unrun, when its session has ended or is not allowed.
JobState = Literal["queued", "running", "done", "failed", "cancelled", "turned_away"]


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
    billed_seconds: float | None = None  # None while the service's accounting is pending


@dataclass(frozen=True)
class Outcome:
    counts: tuple[Counts, ...]  # one for each of the piece's pubs
    properties: dict[str, Any] | None = None  # the device's calibration when the job ran


@dataclass(frozen=True)
class Terms:
    """How one job is to be submitted."""

    tag: str
    max_seconds: int
    session_seconds: int  # the `max_time` of a session, if one has to be opened
    on_send: Callable[[str | None], None]  # called with the session's id just before the job leaves


class Executor(Protocol):
    """Any method may raise `Unavailable` or `Refused`."""

    def submit(self, piece: Piece, terms: Terms) -> str:
        """Start the piece and return the job's id, or raise `Uncertain`."""

    def find(self, tag: str, since: float) -> str | None:
        """The id of the job that carries the tag, if the service lists one. It was sent after `since`."""

    def status(self, job_id: str) -> JobStatus: ...

    def collect(self, job_id: str, piece: Piece) -> Outcome:
        """The result of a job that is done, or `NoResult`."""

    def cancel(self, job_id: str) -> None: ...

    def allowance(self) -> float | None:
        """The QPU seconds that the account has left, if it has a limit."""

    def close(self) -> None:
        """Close the session or batch in use. Its jobs keep running, and the next job opens another."""

    def close_session(self, session_id: str) -> None: ...

    def session_seconds(self, session_id: str) -> float:
        """What a session has billed, idle time included."""
