"""Removing simulated runs. Counts that may be a device's stay, and a trigger sees to that too."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress

from sqlalchemy import Connection, delete, select, update

from qnm_hw.errors import InputError
from qnm_hw.store import schema
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, serving_runs
from qnm_hw.text import listed


def remove_runs(db: Database, runs: Sequence[RunInfo]) -> list[RunInfo]:
    """Remove all of these runs, with their baselines and predictions, or none.

    Returns:
        The runs that were removed.

    Raises:
        InputError: One is not known to be simulated or is still running, or a run that stays uses its counts.
    """
    doomed = {found.id: found for run in runs for found in (run, *serving_runs(db, run.id))}
    for run in doomed.values():
        if not run.simulated:
            source = "come" if run.simulated is False else "may come"
            raise InputError(
                f"The counts of run {run.id} {source} from a device, and are never removed. "
                "Nothing was changed. To set the run aside, rename it or give it a note."
            )
    with db.lock("planning"), db.writing() as connection:
        if running := sorted(db.runs_being_simulated().intersection(doomed)):
            raise InputError(
                f"Another process is still simulating run {listed(running)}, so nothing was removed. "
                "Stop it with Ctrl-C, or let it finish."
            )
        _refuse_shared(connection, list(doomed))
        _delete(connection, list(doomed))
    # Giving the space back needs the file to itself. If another process has it, later runs fill the gap.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(db.path)) as connection:
        connection.execute("VACUUM")
    return list(doomed.values())


def _refuse_shared(connection: Connection, run_ids: list[str]) -> None:
    links, pieces = schema.run_pieces.c, schema.pieces.c
    query = select(links.run_id).distinct().join(schema.pieces)
    if users := connection.scalars(
        query.where(pieces.run_id.in_(run_ids), links.run_id.not_in(run_ids))
    ).all():
        raise InputError(
            f"These counts are also used by run {listed(users)}, so nothing was removed. "
            "To remove them all, name those runs too."
        )


def _delete(connection: Connection, run_ids: list[str]) -> None:
    """Delete rows before those that they refer to."""
    runs = schema.runs.c
    analyses = select(schema.analyses.c.id).where(schema.analyses.c.run_id.in_(run_ids))
    pieces = select(schema.pieces.c.id).where(schema.pieces.c.run_id.in_(run_ids))
    pubs = select(schema.pubs.c.id).where(schema.pubs.c.piece_id.in_(pieces))
    connection.execute(update(schema.runs).where(runs.parent_id.in_(run_ids)).values(parent_id=None))
    for column, owners in (
        (schema.gram_entries.c.analysis_id, analyses),
        (schema.evaluations.c.analysis_id, analyses),
        (schema.analyses.c.run_id, run_ids),
        (schema.measurements.c.pub_id, pubs),
        (schema.pubs.c.piece_id, pieces),
        (schema.run_pieces.c.run_id, run_ids),
        (schema.pieces.c.run_id, run_ids),
        (schema.samples.c.run_id, run_ids),
        (runs.id, run_ids),
    ):
        connection.execute(delete(column.table).where(column.in_(owners)))
    for column in (schema.templates.c.setup_id, schema.setups.c.id):
        connection.execute(delete(column.table).where(column.not_in(select(runs.setup_id))))
