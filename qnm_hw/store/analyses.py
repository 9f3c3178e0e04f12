"""What was worked out from a run's counts: Gram entries, and the scores of models."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from sqlalchemy import Connection, insert, inspect, select

from qnm_hw import __version__
from qnm_hw.hashing import digest
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npz, to_npz
from qnm_hw.store.database import Database

_ROWS_AT_ONCE = 50_000
Columns = Mapping[str, np.ndarray]
Evaluation = tuple[dict[str, Any], dict[str, np.ndarray]]


def _analysis_id(connection: Connection, run_id: str, extrapolation: str) -> int | None:
    query = select(schema.analyses.c.id).filter_by(
        run_id=run_id, extrapolation=extrapolation, version=__version__
    )
    return connection.scalar(query)


def find_analysis(db: Database, run_id: str, extrapolation: str) -> int | None:
    """Give the id of this release's analysis of a run, if there is one."""
    with db.reading() as connection:
        return _analysis_id(connection, run_id, extrapolation)


def ensure_analysis(db: Database, run_id: str, extrapolation: str, entries: Callable[[], Columns]) -> int:
    """The id of this analysis. Its Gram entries are stored the first time."""
    if found := find_analysis(db, run_id, extrapolation):
        return found
    columns = entries()
    order = np.lexsort([columns[name] for name in ("j", "i", "view")])  # in key order, SQLite only appends
    with db.writing() as connection:
        if found := _analysis_id(connection, run_id, extrapolation):
            return found
        analysis_id = connection.execute(
            insert(schema.analyses).returning(schema.analyses.c.id),
            {"run_id": run_id, "extrapolation": extrapolation, "version": __version__},
        ).scalar_one()
        # Plain tuples: SQLAlchemy's handling of each row would take several times as long as SQLite's.
        names = ", ".join(_entry_columns(connection, columns))
        statement = (
            f"INSERT INTO gram_entries (analysis_id, {names}) VALUES ({analysis_id}{', ?' * len(columns)})"
        )
        for start in range(0, len(order), _ROWS_AT_ONCE):
            chunk = order[start : start + _ROWS_AT_ONCE]
            rows = zip(*(column[chunk].tolist() for column in columns.values()), strict=True)
            connection.exec_driver_sql(statement, list(rows))
    return analysis_id


def _entry_columns(connection: Connection, names: Iterable[str]) -> list[str]:
    """Quote the names for SQL, after adding the columns of a mitigation that this database has not met."""
    known = {column["name"] for column in inspect(connection).get_columns("gram_entries")}
    quote = connection.dialect.identifier_preparer.quote
    for name in set(names) - known:
        connection.exec_driver_sql(f"ALTER TABLE gram_entries ADD COLUMN {quote(name)} FLOAT")
    return [quote(name) for name in names]


def load_evaluation(db: Database, analysis_id: int, settings: dict[str, Any]) -> Evaluation | None:
    query = select(schema.evaluations).filter_by(analysis_id=analysis_id, key=digest(settings))
    with db.reading() as connection:
        row = connection.execute(query).first()
    return None if row is None else (row.results, from_npz(row.predictions))


def add_evaluation(db: Database, analysis_id: int, settings: dict[str, Any], evaluation: Evaluation) -> None:
    row = {
        "analysis_id": analysis_id,
        "key": digest(settings),
        "settings": settings,
        "results": evaluation[0],
        "predictions": to_npz(evaluation[1]),
    }
    with db.writing() as connection:
        connection.execute(insert(schema.evaluations).prefix_with("OR IGNORE"), row)
