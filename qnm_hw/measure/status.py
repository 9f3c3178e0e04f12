"""How far a run has come, job by job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration

if TYPE_CHECKING:
    from qnm_hw.store.pieces import PieceInfo
    from qnm_hw.store.runs import RunInfo
    from qnm_hw.store.submissions import Submission

_STATES = {
    "sending": "unconfirmed",
    "done": "ready to collect",
    "turned_away": "batch or session ended",
    "cut": "too large, and cut",
}


class JobRow(TypedDict):
    """One attempt to run a piece on a device, or a piece that has had none."""

    job: int  # the piece's number in the run, from 1
    executions: int
    qpu_seconds: float  # estimated
    state: str
    job_id: str | None
    tag: str | None
    billed_seconds: float | None
    billed_units: float | None  # IBM's resource units
    reason: str


class Missing(TypedDict):
    """What a run has still to measure."""

    jobs: int
    executions: int
    qpu_seconds: float


@dataclass(frozen=True, eq=False, repr=False)
class RunStatus(Tabular):
    """A run that is not analysed: where each of its jobs stands, and what is missing."""

    info: RunInfo
    pieces: Sequence[PieceInfo]
    submissions: Sequence[Submission]
    notes: Sequence[str] = ()

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def jobs(self) -> list[JobRow]:
        """A row for every time that a piece was sent to a device, and for each piece that has not been."""
        if self.info.simulated:
            return []
        rows = []
        for number, piece in enumerate(self.pieces, start=1):
            attempts = [s for s in self.submissions if s.piece_id == piece.id]
            rows += [_row(number, piece, attempt) for attempt in attempts] or [_row(number, piece, None)]
        return rows

    @property
    def missing(self) -> Missing:
        pieces = [piece for piece in self.pieces if not piece.done]
        return {
            "jobs": len(pieces),
            "executions": sum(piece.executions for piece in pieces),
            "qpu_seconds": sum(piece.seconds for piece in pieces),
        }

    def as_json(self) -> dict[str, Any]:
        details = {"missing": self.missing, "submissions": self.jobs, "notes": list(self.notes)}
        return self.info.as_json() | details

    def tables(self) -> list[TextTable]:
        info, missing = self.info, self.missing
        summary = [f"{info.state.capitalize()}: {info.pieces_done} of {info.pieces} jobs are stored."]
        if missing["jobs"]:
            seconds = duration(missing["qpu_seconds"])
            summary.append(f"Missing: {missing['executions']:,} executions, {seconds} of QPU time.")
        if info.billed_seconds is not None:
            summary.append(f"Billed so far: {duration(info.billed_seconds)}.")
        summary += self.notes
        rows = [
            [
                str(job["job"]),
                job["state"],
                job["job_id"] or job["tag"] or "-",
                duration(job["qpu_seconds"]),
                "-" if job["billed_seconds"] is None else duration(job["billed_seconds"]),
                "-" if job["billed_units"] is None else f"{job['billed_units']:,.4g}",
                job["reason"],
            ]
            for job in self.jobs
        ]
        if not rows:
            return [TextTable(info.headline, [], [[line] for line in summary])]
        return [
            TextTable(
                info.headline,
                ["Job", "State", "Id", "Estimate", "Billed", "Resource units", "Reason"],
                rows,
                summary,
            )
        ]


def _row(number: int, piece: PieceInfo, attempt: Submission | None) -> JobRow:
    if piece.done and (attempt is None or attempt.state == "done"):
        state = "stored"
    else:
        state = _STATES.get(attempt.state, attempt.state) if attempt else "not sent"
    return {
        "job": number,
        "executions": piece.executions,
        "qpu_seconds": piece.seconds,
        "state": state,
        "job_id": attempt.job_id if attempt else None,
        "tag": attempt.tag if attempt else None,
        "billed_seconds": attempt.billed_seconds if attempt else None,
        "billed_units": attempt.billed_units if attempt else None,
        "reason": attempt.reason if attempt else "",
    }
