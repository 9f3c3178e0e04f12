"""How far a run has come, job by job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qnm_hw.experiment.result import headline
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration

if TYPE_CHECKING:
    from qnm_hw.store.pieces import PieceInfo
    from qnm_hw.store.runs import RunInfo
    from qnm_hw.store.submissions import Submission

_STATES = {"sending": "unconfirmed", "done": "ready to collect", "turned_away": "session ended"}


@dataclass(frozen=True, eq=False, repr=False)
class RunStatus(Tabular):
    info: RunInfo
    pieces: Sequence[PieceInfo]
    submissions: Sequence[Submission]
    notes: Sequence[str] = ()

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def jobs(self) -> list[dict[str, Any]]:
        """A row for every time that a piece was sent to a device, and for each piece that has not been."""
        rows = []
        for number, piece in enumerate([] if self.info.simulated else self.pieces, start=1):
            planned = {"job": number, "executions": piece.executions, "qpu_seconds": piece.seconds}
            attempts = [
                {
                    "state": "stored" if s.state == "done" and piece.done else _STATES.get(s.state, s.state),
                    "job_id": s.job_id,
                    "tag": s.tag,
                    "billed_seconds": s.billed_seconds,
                    "reason": s.reason,
                }
                for s in self.submissions
                if s.piece_id == piece.id
            ]
            state = "stored" if piece.done else "not sent"
            never: dict[str, Any] = {
                "state": state,
                "job_id": None,
                "tag": None,
                "billed_seconds": None,
                "reason": "",
            }
            rows += [planned | attempt for attempt in attempts or [never]]
        return rows

    @property
    def missing(self) -> dict[str, Any]:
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
                job["reason"],
            ]
            for job in self.jobs
        ]
        if not rows:
            return [TextTable(headline(info), [], [[line] for line in summary])]
        return [
            TextTable(headline(info), ["Job", "State", "Id", "Estimate", "Billed", "Reason"], rows, summary)
        ]
