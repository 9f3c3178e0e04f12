"""Stored runs side by side."""

from pathlib import Path
from typing import Any

from qnm_hw.experiments.table import experiment_of
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run, require_complete


def compare(*runs: str, db: str | Path = DEFAULT_PATH, train_on: str | None = None, **learn: object) -> Any:
    """Analyse stored runs, and set them side by side. Nothing is measured.

    Args:
        runs: The runs. The default is the last one.
        db: The database.
        train_on: The run whose models also predict from each other run. The default is the first.
        learn: Keys that replace those of each run's `[learn]` table.

    Returns:
        For kernels, each run's result and the transfers. For probes, what changed.

    Raises:
        InputError: A run or key is unknown, or the runs cannot be compared.
    """
    store = Database(db, create=False)
    named = [*([train_on] if train_on else []), *(runs or ["last"])]
    found = list({run.id: run for run in (find_run(store, name) for name in named)}.values())
    for run in found:
        require_complete(run)
    return experiment_of(found[0]).compare(store, found, found[0] if train_on else None, learn)
