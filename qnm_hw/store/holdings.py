"""Queries for what a database holds already, so that nothing is measured twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, insert, select, update

from qnm_hw.hashing import row_hashes
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npy
from qnm_hw.store.database import Database


@dataclass(frozen=True)
class RunTerms:
    """The terms on which a stored run was planned."""

    id: str
    setup_id: int
    kind: str
    auxiliary: bool
    measure: dict[str, Any] | None  # its `[measure]` table as written, if it kept one


def setups_with_keys(db: Database, keys: Sequence[str], first_template: bytes | None = None) -> list[int]:
    """Find the setups with one of these keys and, if given, this very circuit. The newest comes first."""
    setups, templates = schema.setups.c, schema.templates.c
    query = select(setups.id).where(setups.key.in_(keys)).order_by(setups.id.desc())
    if first_template is not None:
        query = query.join(schema.templates).where(templates.number == 0, templates.qpy == first_template)
    with db.reading() as connection:
        return list(connection.scalars(query))


def written_shots(db: Database) -> set[int]:
    """Give every value of `shots` that the first run of a setup has set."""
    runs = schema.runs.c
    first_runs = select(func.min(runs.number)).group_by(runs.setup_id)
    query = select(runs.job["measure", "shots"].as_integer()).where(runs.number.in_(first_runs))
    with db.reading() as connection:
        return set(connection.scalars(query)) - {None}


def key_of_setup(db: Database, setup_id: int) -> str:
    with db.reading() as connection:
        return connection.execute(select(schema.setups.c.key).filter_by(id=setup_id)).scalar_one()


def runs_on(db: Database, setup_ids: Sequence[int]) -> list[RunTerms]:
    """List the runs on these setups, the newest first."""
    runs = schema.runs.c
    query = select(runs.id, runs.setup_id, runs.kind, runs.auxiliary, runs.job["measure"])
    with db.reading() as connection:
        found = connection.execute(query.where(runs.setup_id.in_(setup_ids)).order_by(runs.number.desc()))
        return [RunTerms(*row) for row in found]


def hashed_rows(db: Database, piece_id: int) -> np.ndarray:
    """Hash each row of values that a piece runs at noise scale 1."""
    query = select(schema.pubs.c.parameter_values).filter_by(piece_id=piece_id, template=0)
    with db.reading() as connection:
        return np.concatenate([row_hashes(from_npy(values)) for values in connection.scalars(query)])


def newest_run_id(db: Database) -> str | None:
    runs = schema.runs.c
    with db.reading() as connection:
        return connection.scalar(select(runs.id).order_by(runs.number.desc()).limit(1))


def add_links(connection: Connection, run_id: str, shares: Mapping[int, float]) -> None:
    """Record which pieces a run uses, and what part of each."""
    links = [{"run_id": run_id, "piece_id": piece_id, "share": share} for piece_id, share in shares.items()]
    if links:
        connection.execute(insert(schema.run_pieces), links)


def add_noise_model(connection: Connection, setup_id: int, packed: bytes) -> None:
    """Keep the user's own noise model that a setup is simulated under."""
    connection.execute(update(schema.setups).filter_by(id=setup_id).values(noise_model=packed))


def load_noise_model(db: Database, setup_id: int) -> bytes | None:
    with db.reading() as connection:
        return connection.scalar(select(schema.setups.c.noise_model).filter_by(id=setup_id))
