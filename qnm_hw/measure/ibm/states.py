"""What the job manager and the executor tell each other. Importing it needs no Runtime client."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from qnm_hw.errors import QnmError
from qnm_hw.measure.ibm.usage import Bill
from qnm_hw.work import Counts

# A job is turned away, unrun, when its batch or session has ended.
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


class NoResult(QnmError):
    """A job is done, but what the service returned for it holds no counts."""


@dataclass(frozen=True)
class JobStatus:
    state: JobState
    reason: str = ""
    bill: Bill | None = None  # None while the service's accounting is pending


@dataclass(frozen=True)
class Outcome:
    """What a finished job leaves."""

    counts: tuple[Counts, ...]  # one for each of the piece's pubs
    chunk_timing: list[dict[str, Any]]  # when the service ran which rows of which pub
    properties: dict[str, Any] | None  # the device's calibration when the job ran


@dataclass(frozen=True)
class Terms:
    """How one job is to be submitted."""

    tag: str
    max_seconds: int
    session_seconds: int  # the `max_time` of a session, if one has to be opened
    on_send: Callable[[str | None], None]  # called with the session's id just before the job leaves
    cuts: int = 0  # how often the run's jobs have been cut for their size
