"""The runs in a database."""

from pathlib import Path

from qnm_hw.store.database import DEFAULT_PATH, existing_database
from qnm_hw.store.runs import RunInfo, list_runs


def runs(db: str | Path = DEFAULT_PATH) -> list[RunInfo]:
    """Every run, the oldest first."""
    store = existing_database(db)
    return list_runs(store)[::-1] if store else []
