"""Copying runs from one database to another, to export or to merge them.

Rows are copied with all the columns that the schema has. Numbered ids differ between databases, so a run is
recognised by its own id, a piece by its place among its run's pieces, and a submission by its tag.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, select

from qnm_hw.errors import InputError
from qnm_hw.hashing import digest
from qnm_hw.store import schema
from qnm_hw.store.database import Database
from qnm_hw.store.runs import ACCOUNT_KEYS, RunInfo, list_runs, serving_runs, without_private

Row = dict[str, Any]  # as SQLite holds it, so JSON is text


def runs_to_share(db: Database, run: RunInfo) -> list[str]:
    """List a run, its finished baselines and predictions, and every run that they rest on.

    The run comes after those it rests on, so that it is `last` in a database of their own.
    """
    own = [run.id, *(served.id for served in serving_runs(db, run.id) if served.complete)]
    runs, links = schema.runs.c, schema.run_pieces.c
    needed, new = set(own), set(own)
    with db.reading() as connection:
        while new:
            parents = select(runs.parent_id).where(runs.id.in_(new), runs.parent_id.is_not(None))
            buyers = select(schema.pieces.c.run_id).join(schema.run_pieces).where(links.run_id.in_(new))
            new = set(connection.scalars(parents.union(buyers))) - needed
            needed |= new
    others = [found.id for found in reversed(list_runs(db)) if found.id in needed - set(own)]
    return others + own


@dataclass
class Copied:
    """The ids of the runs that were copied, by what became of them."""

    added: list[str] = field(default_factory=list)
    completed: list[str] = field(default_factory=list)  # they were there, but lacked some counts
    present: list[str] = field(default_factory=list)


def copy_runs(source: Database, target: Database, run_ids: Sequence[str], anonymous: bool) -> Copied:
    """Copy runs in one transaction. Whatever the target has already stays as it is.

    Consent to spend does not travel, and nor does the account that new work would be billed to.

    Args:
        run_ids: They must include every run that they rest on.
        anonymous: Also leave out folders, the service's messages, and the instances that jobs were sent to.

    Raises:
        InputError: The target has another run with one of the ids.
    """
    with source.reading() as reader, target.writing() as writer:
        writer.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
        return _Copy(reader, writer, _anonymous if anonymous else _without_consent).runs(run_ids)


@dataclass
class _Copy:
    reader: Connection
    writer: Connection
    cleaned: Callable[[Table, Row], Row]
    # From the source's ids to the target's.
    setup_ids: dict[int, int] = field(default_factory=dict)
    piece_ids: dict[int, int] = field(default_factory=dict)

    def runs(self, run_ids: Sequence[str]) -> Copied:
        copied = Copied()
        known = {run_id for run_id in run_ids if self._recognise(run_id)}
        for run_id in run_ids:
            if run_id not in known:
                self._add_run(run_id)
            gained_counts = self._pieces(run_id)
            if run_id not in known:
                copied.added.append(run_id)
            elif gained_counts:
                copied.completed.append(run_id)
            else:
                copied.present.append(run_id)
        for run_id in run_ids:
            for link in _rows(self.reader, schema.run_pieces, run_id=run_id):
                self._insert(
                    schema.run_pieces, link | {"piece_id": self.piece_ids[link["piece_id"]]}, "IGNORE"
                )
        return copied

    def _recognise(self, run_id: str) -> bool:
        """Whether the target has the run. If so, it has its setup too."""
        runs = schema.runs.c
        query = select(runs.setup_id, runs.created, runs.kind, runs.seed).where(runs.id == run_id)
        theirs, ours = self.reader.execute(query).one(), self.writer.execute(query).first()
        if ours is None:
            return False
        if ours[1:] != theirs[1:]:
            raise InputError(
                f"The two databases have different runs with the id {run_id}, so nothing was merged. "
                "Use the file where it is, with --db."
            )
        self.setup_ids[theirs.setup_id] = ours.setup_id
        return True

    def _add_run(self, run_id: str) -> None:
        (run,) = _rows(self.reader, schema.runs, id=run_id)
        if (setup_id := run["setup_id"]) not in self.setup_ids:
            (setup,) = _rows(self.reader, schema.setups, id=setup_id)
            self.setup_ids[setup_id] = self._insert(schema.setups, setup | {"id": None})
            self._copy_all(schema.templates, "setup_id", setup_id, self.setup_ids[setup_id])
        # A job that has a run in the target goes on finding that one.
        if self._shadows_another(run["key"]):
            run["key"] = digest(run["key"], run_id)
        self._insert(schema.runs, run | {"number": None, "setup_id": self.setup_ids[setup_id]})
        self._copy_all(schema.samples, "run_id", run_id, run_id)
        for analysis in _rows(self.reader, schema.analyses, run_id=run_id):
            analysis_id = self._insert(schema.analyses, analysis | {"id": None})
            for table in (schema.gram_entries, schema.evaluations):
                self._copy_all(table, "analysis_id", analysis["id"], analysis_id)

    def _shadows_another(self, key: str) -> bool:
        query = select(schema.runs.c.id).filter_by(key=key)
        return bool(set(self.writer.scalars(query)) - set(self.reader.scalars(query)))

    def _pieces(self, run_id: str) -> bool:
        """Copy the pieces that the run planned, and say whether the target gained any counts."""
        gained = False
        stored = iter(_rows(self.writer, schema.pieces, run_id=run_id))
        for piece in _rows(self.reader, schema.pieces, run_id=run_id):
            twin = next(stored, None) or self._add_piece(piece)
            if (twin["seed"], twin["executions"]) != (piece["seed"], piece["executions"]):
                raise InputError(
                    f"A job of run {run_id} was cut in two in only one of the databases, so nothing was "
                    "merged. Use the file where it is, with --db."
                )
            self.piece_ids[piece["id"]] = twin["id"]
            gains = twin["executed"] is None and piece["executed"] is not None
            if gains:
                self._add_counts(piece, twin["id"])
                gained = True
            for sent in _rows(self.reader, schema.submissions, piece_id=piece["id"]):
                sent |= {"id": None, "piece_id": twin["id"]}
                self._insert(schema.submissions, sent, "REPLACE" if gains else "IGNORE")
        return gained

    def _add_piece(self, piece: Row) -> Row:
        twin = piece | {"id": None, "executed": None}
        twin["id"] = self._insert(schema.pieces, twin)
        for pub in _rows(self.reader, schema.pubs, piece_id=piece["id"]):
            self._insert(schema.pubs, pub | {"id": None, "piece_id": twin["id"]})
        return twin

    def _add_counts(self, piece: Row, twin_id: int) -> None:
        pubs = select(schema.pubs.c.id).order_by(schema.pubs.c.position)
        theirs = self.reader.scalars(pubs.filter_by(piece_id=piece["id"])).all()
        ours = self.writer.scalars(pubs.filter_by(piece_id=twin_id)).all()
        for pub_id, twin_pub_id in zip(theirs, ours, strict=True):
            self._copy_all(schema.measurements, "pub_id", pub_id, twin_pub_id)
        self.writer.execute(schema.pieces.update().filter_by(id=twin_id).values(executed=piece["executed"]))

    def _insert(self, table: Table, row: Row, on_conflict: str = "ABORT") -> int:
        """Insert a row, and return its number. SQLite chooses an id that is None."""
        row = self.cleaned(table, row)
        values = tuple(row[column.name] for column in table.columns)
        return self.writer.exec_driver_sql(_insertion(table, on_conflict), values).lastrowid

    def _copy_all(self, table: Table, owner: str, old_id: object, new_id: object) -> None:
        """Stream the rows that belong to one owner. Millions of Gram entries never stand in memory."""
        columns = ", ".join("?" if column.name == owner else f'"{column.name}"' for column in table.columns)
        query = f"SELECT {columns} FROM {table.name} WHERE {owner} = ?"
        for rows in self.reader.exec_driver_sql(query, (new_id, old_id)).partitions(10_000):
            self.writer.exec_driver_sql(_insertion(table), list(map(tuple, rows)))


def _rows(connection: Connection, table: Table, **owner: object) -> list[Row]:
    """Read the rows with one column's value, in the order of their primary key."""
    ((column, value),) = owner.items()
    order = ", ".join(key.name for key in table.primary_key)
    query = f"SELECT * FROM {table.name} WHERE {column} = ? ORDER BY {order}"
    return [dict(row) for row in connection.exec_driver_sql(query, (value,)).mappings()]


def _insertion(table: Table, on_conflict: str = "ABORT") -> str:
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    marks = ", ".join("?" for _ in table.columns)
    return f"INSERT OR {on_conflict} INTO {table.name} ({names}) VALUES ({marks})"


def _without_consent(table: Table, row: Row) -> Row:
    """A job that was sent keeps its instance, since only that can collect it."""
    if table is schema.submissions:
        return row | {"account": None}
    if table is schema.runs:
        job = json.loads(row["job"])
        for key in ACCOUNT_KEYS:
            job.get("measure", {}).pop(key, None)
        return row | {"job": json.dumps(job), "approved": False, "instance": None}
    return row


def _anonymous(table: Table, row: Row) -> Row:
    row = _without_consent(table, row)
    if table is schema.submissions:
        return row | {"instance": None, "reason": ""}  # the service's own words may name the instance
    if table is schema.runs:
        inputs = json.loads(row["inputs"])
        job = without_private(json.loads(row["job"]), [file["path"] for file in inputs])
        return row | {"job": json.dumps(job), "inputs": json.dumps([file | {"path": ""} for file in inputs])}
    return row
