"""The runs in a database."""

from pathlib import Path

from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import RunInfo, list_runs


def runs(db: str | Path = DEFAULT_PATH) -> list[RunInfo]:
    """Every run, the oldest first."""
    return list_runs(Database(db))[::-1] if Path(db).expanduser().exists() else []
