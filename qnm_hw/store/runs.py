"""Runs: what was asked for, and which pieces of work answer it."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Integer, Select, cast, func, insert, select, update

from qnm_hw import __version__
from qnm_hw.errors import InputError, QnmError
from qnm_hw.files import InputFile
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npz, to_npz
from qnm_hw.store.database import Database
from qnm_hw.text import duration, listed, origin

_PACKAGES = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "mitiq", "numpy", "scipy", "scikit-learn")
ACCOUNT_KEYS = ("account", "instance")
LAST = "last"  # stands for the newest run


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
    instance: str | None  # the CRN that its jobs are billed to; None until a cost has been confirmed
    tiles: int
    pieces: int
    pieces_done: int
    executions: int  # done so far
    qpu_seconds: float  # estimated, for all pieces
    billed_seconds: float | None = None  # as far as the service has reported it
    approved: bool = False  # its cost on a device was confirmed, and it has not been cancelled since
    note: str = ""
    auxiliary: bool = False  # see `RunRecord`
    cancelled: bool = False

    @property
    def complete(self) -> bool:
        return self.pieces_done == self.pieces

    @property
    def state(self) -> str:
        if self.complete:
            return "done"
        return "cancelled" if self.cancelled else "unfinished"

    @property
    def headline(self) -> str:
        """The line that a run's tables open with."""
        name = f" ({self.name})" if self.name else ""
        tiles = f", {self.tiles} tiles" if self.tiles > 1 else ""
        return f"Run {self.id}{name} on {origin(self.backend, self.simulated)}{tiles}"

    @property
    def caption(self) -> str:
        """The line that says where a figure's data came from."""
        return f"Run {self.id}, {origin(self.backend, self.simulated)}"

    @property
    def billed_note(self) -> str:
        """A sentence to append with what the service billed, or "" if that is not known."""
        return "" if self.billed_seconds is None else f" Billed: {duration(self.billed_seconds)}."

    def as_json(self) -> dict[str, Any]:
        shown = (
            "name",
            "note",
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
    auxiliary: bool = False  # it only serves another run or a model, so names and `last` pass over it


@cache  # looking them up takes longer than storing a small run
def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"qnm-hw": __version__, **{package: version(package) for package in _PACKAGES}}


def add_run(connection: Connection, key: str, setup_id: int, record: RunRecord, instance: str | None) -> str:
    """Store a run and its samples, and return its new id. `instance` is where its cost was confirmed."""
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
        "auxiliary": record.auxiliary,
        "approved": instance is not None,
        "instance": instance,
        "versions": _versions(),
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


def approve_run(db: Database, run_id: str, instance: str, login: Mapping[str, str | None]) -> None:
    """Record consent to bill an instance, and the `ACCOUNT_KEYS` that led to it."""
    job = func.json_patch(schema.runs.c.job, json.dumps({"measure": dict(login)}))
    _update(db, run_id, approved=True, cancelled=False, instance=instance, job=job)


def cancel_run(db: Database, run_id: str) -> None:
    """Withdraw consent, so that no process sends another of the run's jobs."""
    _update(db, run_id, approved=False, cancelled=True)


def _update(db: Database, run_id: str, **values: object) -> None:
    with db.writing() as connection:
        connection.execute(update(schema.runs).filter_by(id=run_id).values(values))


def load_record(db: Database, run_id: str) -> RunRecord:
    with db.reading() as connection:
        row = connection.execute(select(schema.runs).where(schema.runs.c.id == run_id)).one()
    arrays = from_npz(row.arrays)
    return RunRecord(
        row.kind, row.name, row.seed, row.job, arrays, row.parent_id, (), row.versions, row.auxiliary
    )


def require_complete(run: RunInfo) -> None:
    """Refuse a run that lacks some of its counts."""
    if not run.complete:
        raise QnmError(
            f"Run {run.id} has the counts of {run.pieces_done} of its {run.pieces} jobs. "
            f"Finish it with `qnm resume {run.id}`."
        )


def list_runs(db: Database, limit: int | None = None, **equal: object) -> list[RunInfo]:
    """Runs whose columns have the given values, the newest first."""
    return _infos(db, *(schema.runs.c[column] == value for column, value in equal.items()), limit=limit)


def serving_runs(db: Database, run_id: str) -> list[RunInfo]:
    """List a run's baselines and predictions, the oldest first."""
    return [run for run in reversed(list_runs(db, parent_id=run_id)) if run.auxiliary]


def find_run(db: Database, reference: str) -> RunInfo:
    """Find a run by its id, its name in any letter case, a unique prefix of its id, or `last`.

    A name and `last` pass over the runs that only serve another.

    Raises:
        InputError: No run fits, or several do.
    """
    runs, wanted = schema.runs.c, reference.strip().casefold()
    stands_alone = ~runs.auxiliary
    found = _infos(db, stands_alone if wanted == LAST else runs.id == wanted, limit=1)
    if wanted and not found:
        with db.reading() as connection:
            known = connection.execute(select(runs.id, runs.name, stands_alone.label("alone"))).all()
        named = [run.id for run in known if run.alone and run.name.strip().casefold() == wanted]
        begun = [run.id for run in known if run.id.startswith(wanted)]
        found = _infos(db, runs.id.in_(named or begun), limit=None)
    if not found:
        raise InputError(f"{db.path.name} has no run {reference!r}. `qnm runs` lists them.")
    if len(found) > 1:
        choices = listed([f"{run.id} on {run.backend}" for run in found], 6)
        raise InputError(f"{reference!r} fits several runs: {choices}. Give the whole id of one.")
    return found[0]


def describe_run(db: Database, run: RunInfo, **texts: str) -> RunInfo:
    """Change a run's `name` or `note`. Its baselines and predictions share its name."""
    runs = schema.runs.c
    with db.writing() as connection:
        connection.execute(update(schema.runs).where(runs.id == run.id).values(texts))
        if "name" in texts:
            serving = update(schema.runs).where(runs.parent_id == run.id, runs.auxiliary)
            connection.execute(serving.values(name=texts["name"]))
    return find_run(db, run.id)


def written_settings(db: Database) -> dict[str, dict[str, Any]]:
    """Give for each run its seed, its number of samples, and what it set in any table but `[learn]`."""
    runs = schema.runs.c
    samples = select(func.count()).where(schema.samples.c.run_id == runs.id).scalar_subquery()
    with db.reading() as connection:
        rows = connection.execute(select(runs.id, runs.seed, runs.job, runs.inputs, samples)).all()
    settings = {}
    for run_id, seed, job, inputs, count in rows:
        job = without_private(job, [file["path"] for file in inputs])
        given: dict[str, Any] = {}
        for name, table in job.items():
            if isinstance(table, dict) and name != "learn":
                given |= table
        given |= {"samples": count or None, "seed": seed}
        settings[run_id] = {key: value for key, value in given.items() if value is not None}
    return settings


def protected_files(db: Database) -> list[Path | InputFile]:
    """List what no output may replace: the database, and every file that one of its runs has read."""
    with db.reading() as connection:
        inputs = connection.scalars(select(schema.runs.c.inputs)).all()
    return [db.path, *(InputFile(**file) for files in inputs for file in files)]


def without_private(settings: Any, inputs: Sequence[str]) -> Any:
    """Take accounts and instances out of a run's settings, and the folders off the names of its `inputs`."""
    if isinstance(settings, dict):
        return {
            key: without_private(value, inputs) for key, value in settings.items() if key not in ACCOUNT_KEYS
        }
    if isinstance(settings, str):
        name = PureWindowsPath(settings).name  # it takes both kinds of slash
        if os.path.isabs(settings) or any(PureWindowsPath(path).name == name for path in inputs):
            return name
    return settings


def _infos(db: Database, *conditions: ColumnElement[bool], limit: int | None) -> list[RunInfo]:
    runs, setups, pieces = schema.runs.c, schema.setups.c, schema.pieces.c
    chosen = select(runs.number).where(*conditions).order_by(runs.number.desc()).limit(limit).correlate(None)
    sent, share = schema.submissions.c, schema.run_pieces.c.share
    billed = select(func.sum(sent.billed_seconds + sent.idle_seconds)).where(sent.piece_id == pieces.id)
    query: Select = (
        select(
            *(runs.id, runs.kind, runs.name, runs.created, runs.setup_id, runs.parent_id),
            *(setups.backend, setups.simulated, runs.instance, setups.tiles),
            func.count(pieces.id),
            func.count(pieces.executed),
            cast(func.round(func.total(pieces.executed * share)), Integer),
            func.total(pieces.seconds * share),
            func.sum(billed.scalar_subquery()),
            runs.approved,
            runs.note,
            runs.auxiliary,
            runs.cancelled,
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
