"""The ledger of what was sent to a device. A row is committed before its job leaves."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from qnm_hw.errors import QnmError
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_packed_json, to_packed_json
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo

# "sending" lasts until the service is known to have the job, and "lost" means that it never had.
# A job that "failed" for its size becomes "cut" when its piece is.
LIVE = ("sending", "queued", "running")
STANDING = (*LIVE, "done")  # a piece with such a submission is not sent again
RAN_TOO_LONG = 1305  # the service's code for a job that it stopped at its time limit

_rows = schema.submissions.c


@dataclass(frozen=True)
class Submission:
    """One attempt to run a piece on a device."""

    id: int
    piece_id: int
    tag: str
    sent: float  # Unix time
    max_seconds: int
    session_id: str | None
    state: str
    job_id: str | None
    reason: str
    ended: float | None  # when it was first seen to have ended
    billed_seconds: float | None
    billed_units: float | None  # the same bill in IBM's resource units
    idle_seconds: float  # billed for its session between jobs; the session's first row has it all
    estimate: float  # the planned seconds of its piece
    account: str | None = None  # the saved account that sent it
    instance: str | None = None  # the CRN that it bills; no other can see the job

    @property
    def ran_too_long(self) -> bool:
        return f"(error {RAN_TOO_LONG})" in self.reason


def add_intent(db: Database, run_id: str, piece_id: int, **values: Any) -> None:
    """Claim the piece. This holds even where file locks do not, and against a `cancel` beside it."""
    with db.writing() as connection:
        taken = connection.scalar(
            select(_rows.id).where(_rows.piece_id == piece_id, _rows.state.in_(STANDING))
        )
        if taken or not connection.scalar(select(schema.runs.c.approved).where(schema.runs.c.id == run_id)):
            raise QnmError(f"Another process has {'submitted this job' if taken else 'cancelled the run'}.")
        connection.execute(insert(schema.submissions), {"piece_id": piece_id, "state": "sending", **values})


def drop_intent(db: Database, tag: str) -> None:
    """Free the piece of a submission that certainly created no job."""
    with db.writing() as connection:
        connection.execute(delete(schema.submissions).where(_rows.tag == tag, _rows.state == "sending"))


def update_submission(db: Database, tag: str, only_from: tuple[str, ...] = (), **values: Any) -> None:
    """Set columns of a row. The states `only_from` keep a slow process from undoing a faster one's work."""
    conditions = [_rows.tag == tag, *([_rows.state.in_(only_from)] if only_from else [])]
    with db.writing() as connection:
        connection.execute(update(schema.submissions).where(*conditions).values(values))


def mark_cut(connection: Connection, tags: list[str]) -> None:
    """Record that the pieces of these failed jobs have been cut, so that no resume cuts them again."""
    connection.execute(update(schema.submissions).where(_rows.tag.in_(tags)).values(state="cut"))


class BilledJob(NamedTuple):
    """A job that ran to its end or its time limit, and what it was billed."""

    piece: PieceInfo
    setup_id: int
    chunk_timing: list[dict[str, Any]] | None
    seconds: float


def billed_jobs(db: Database, backend: str, limit: int) -> list[BilledJob]:
    """List a device's jobs whose bills show its costs, the newest first. A stopped one shows the least."""
    pieces, runs, setups = schema.pieces, schema.runs, schema.setups
    collected = (_rows.state == "done") & pieces.c.executed.is_not(None) & (_rows.billed_seconds > 0)
    stopped = _rows.reason.contains(f"(error {RAN_TOO_LONG})") & (_rows.billed_seconds > pieces.c.seconds)
    query = (
        select(pieces, runs.c.setup_id, _rows.chunk_timing, _rows.billed_seconds)
        .select_from(schema.submissions.join(pieces).join(runs).join(setups))
        .where(setups.c.backend == backend, collected | stopped)
    )
    with db.reading() as connection:
        found = connection.execute(query.order_by(_rows.sent.desc()).limit(limit))
        return [BilledJob(PieceInfo(*row[:-3]), *row[-3:]) for row in found]


def submissions_of_run(db: Database, run_id: str) -> list[Submission]:
    links = schema.run_pieces.c
    return _submissions(db, _rows.piece_id.in_(select(links.piece_id).where(links.run_id == run_id)))


def submissions_of_budget(db: Database, budget: str) -> list[Submission]:
    return _submissions(db, _rows.budget == budget)


def _submissions(db: Database, condition: ColumnElement[bool]) -> list[Submission]:
    estimate = schema.pieces.c.seconds
    columns = [estimate if field.name == "estimate" else _rows[field.name] for field in fields(Submission)]
    query = select(*columns).join(schema.pieces).where(condition).order_by(_rows.id)
    with db.reading() as connection:
        return [Submission(*row) for row in connection.execute(query)]


def sent_between(db: Database, start: float, end: float) -> int:
    """Count the submissions of all runs between two Unix times."""
    with db.reading() as connection:
        return len(connection.scalars(select(_rows.id).where(_rows.sent.between(start, end))).all())


def add_circumstances(
    connection: Connection, tag: str, chunk_timing: list[dict[str, Any]], properties: dict[str, Any] | None
) -> None:
    """Keep when the service ran each part of a job, and the calibration that it published then."""
    values = {"chunk_timing": chunk_timing, "properties": to_packed_json(properties) if properties else None}
    connection.execute(update(schema.submissions).where(_rows.tag == tag).values(values))


def first_calibration(db: Database, piece_ids: list[int]) -> dict[str, Any] | None:
    """The device's published calibration when the first of these pieces ran."""
    query = select(_rows.properties).where(_rows.piece_id.in_(piece_ids), _rows.properties.is_not(None))
    with db.reading() as connection:
        packed = connection.scalar(query.order_by(_rows.id).limit(1))
    return from_packed_json(packed) if packed else None
