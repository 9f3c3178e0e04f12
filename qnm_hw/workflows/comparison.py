"""Raw against mitigated, and run against run, from stored counts."""

from pathlib import Path

from qnm_hw.report.result import Comparison
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run
from qnm_hw.workflows.analysis import analyse
from qnm_hw.workflows.stored import KernelRun


def compare(*runs: str, db: str | Path = DEFAULT_PATH, **learn: object) -> Comparison:
    """Score each run. Keywords replace keys of its `[learn]` table; nothing is measured."""
    store = Database(db, create=False)
    loaded = [KernelRun.load(store, find_run(store, run), learn) for run in runs or ["last"]]
    return Comparison([analyse(run) for run in loaded])
