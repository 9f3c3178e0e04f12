"""Runs: what was asked for, and which pieces of work answer it."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Integer, Select, cast, func, insert, select, update

from qnm_hw import __version__
from qnm_hw.errors import InputError
from qnm_hw.files import InputFile
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npz, to_npz
from qnm_hw.store.database import Database
from qnm_hw.text import origin

_PACKAGES = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "mitiq", "numpy", "scipy", "scikit-learn")
# These only serve another run, so `last` passes over them.
AUXILIARY_KINDS = ("prediction", "baseline", "training")


@dataclass(frozen=True)
class RunInfo:
    """A run and how far it has come. Its figures include what it uses of earlier runs' pieces."""

    id: str
    kind: str
    name: str
    created: str
    setup_id: int
    parent_id: str | None
    backend: str
    simulated: bool | None  # None for imported counts of unknown origin
    instance: str | None
    tiles: int
    pieces: int
    pieces_done: int
    executions: int  # done so far
    qpu_seconds: float  # estimated, for all pieces
    billed_seconds: float | None = None  # as far as the service has reported it
    approved: bool = False  # its cost on a device was confirmed, and it has not been cancelled since

    @property
    def complete(self) -> bool:
        return self.pieces_done == self.pieces

    @property
    def state(self) -> str:
        if self.complete:
            return "done"
        return "unfinished" if self.simulated or self.approved else "cancelled"

    @property
    def headline(self) -> str:
        """The line that a run's tables open with."""
        name = f" ({self.name})" if self.name else ""
        tiles = f", {self.tiles} tiles" if self.tiles > 1 else ""
        return f"Run {self.id}{name} on {origin(self.backend, self.simulated)}{tiles}"

    def as_json(self) -> dict[str, Any]:
        shown = (
            "name",
            "kind",
            "created",
            "backend",
            "simulated",
            "tiles",
            "executions",
            "qpu_seconds",
            "billed_seconds",
            "state",
        )
        progress = {"complete": self.complete, "jobs": self.pieces, "jobs_done": self.pieces_done}
        return {"run": self.id, **{key: getattr(self, key) for key in shown}, **progress}


@dataclass(frozen=True, eq=False)
class RunRecord:
    """What a run keeps so that it can be analysed and repeated."""

    kind: str
    name: str
    seed: int
    job: dict[str, Any]
    arrays: Mapping[str, np.ndarray]
    parent_id: str | None = None
    inputs: Sequence[Path] = ()  # the files that it read, which no output may replace
    versions: Mapping[str, str] | None = None  # filled in when the run is stored


def add_run(
    connection: Connection, key: str, setup_id: int, record: RunRecord, approved: bool = False
) -> str:
    from importlib.metadata import version

    run_id = secrets.token_hex(4)
    row = {
        "id": run_id,
        "key": key,
        "setup_id": setup_id,
        "parent_id": record.parent_id,
        "kind": record.kind,
        "name": record.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": record.seed,
        "approved": approved,
        "versions": {"qnm-hw": __version__, **{package: version(package) for package in _PACKAGES}},
        "job": record.job,
        "arrays": to_npz(record.arrays),
        "inputs": [asdict(InputFile.at(path)) for path in record.inputs],
    }
    connection.execute(insert(schema.runs), row)
    if "label" in record.arrays:
        parameters, labels = record.arrays["parameter"], record.arrays["label"]
        scalars = parameters.tolist() if parameters.ndim == 1 else [None] * len(labels)
        connection.execute(
            insert(schema.samples),
            [
                {"run_id": run_id, "i": i, "parameter": parameter, "label": label}
                for i, (parameter, label) in enumerate(zip(scalars, labels.tolist(), strict=True))
            ],
        )
    return run_id


def set_approved(db: Database, run_id: str, approved: bool) -> None:
    with db.writing() as connection:
        connection.execute(update(schema.runs).where(schema.runs.c.id == run_id).values(approved=approved))


def load_record(db: Database, run_id: str) -> RunRecord:
    with db.reading() as connection:
        row = connection.execute(select(schema.runs).where(schema.runs.c.id == run_id)).one()
    return RunRecord(
        row.kind, row.name, row.seed, row.job, from_npz(row.arrays), row.parent_id, versions=row.versions
    )


def list_runs(db: Database, limit: int | None = None, **equal: object) -> list[RunInfo]:
    """Runs whose columns have the given values, the newest first."""
    return _infos(db, *(schema.runs.c[column] == value for column, value in equal.items()), limit=limit)


def find_run(db: Database, reference: str) -> RunInfo:
    """The run with this id or unique prefix. `last` is the newest run that does not serve another."""
    runs = schema.runs.c
    wanted = reference.strip().lower()
    if wanted == "last":
        found = _infos(db, runs.kind.not_in(AUXILIARY_KINDS), limit=1)
    else:
        found = _infos(db, runs.id.startswith(wanted, autoescape=True), limit=6) if wanted else []
    if not found:
        raise InputError(f"{db.path.name} has no run {reference!r}. `qnm runs` lists them.")
    if len(found) > 1:
        ids = ", ".join(run.id for run in found)
        raise InputError(f"{reference!r} starts several run ids ({ids}). Type more of the id.")
    return found[0]


def _infos(db: Database, *conditions: ColumnElement[bool], limit: int | None) -> list[RunInfo]:
    runs, setups, pieces = schema.runs.c, schema.setups.c, schema.pieces.c
    chosen = select(runs.number).where(*conditions).order_by(runs.number.desc()).limit(limit).correlate(None)
    sent, share = schema.submissions.c, schema.run_pieces.c.share
    billed = select(func.sum(sent.billed_seconds + sent.idle_seconds)).where(sent.piece_id == pieces.id)
    query: Select = (
        select(
            *(runs.id, runs.kind, runs.name, runs.created, runs.setup_id, runs.parent_id),
            *(setups.backend, setups.simulated, setups.instance, setups.tiles),
            func.count(pieces.id),
            func.count(pieces.executed),
            cast(func.round(func.total(pieces.executed * share)), Integer),
            func.total(pieces.seconds * share),
            func.sum(billed.scalar_subquery()),
            runs.approved,
        )
        .select_from(schema.runs.join(schema.setups))
        .outerjoin(schema.run_pieces, schema.run_pieces.c.run_id == runs.id)
        .outerjoin(schema.pieces, pieces.id == schema.run_pieces.c.piece_id)
        .where(runs.number.in_(chosen))
        .group_by(runs.number)
        .order_by(runs.number.desc())
    )
    with db.reading() as connection:
        return [RunInfo(*row) for row in connection.execute(query)]
