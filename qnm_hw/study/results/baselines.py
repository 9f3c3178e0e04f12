"""A job's baselines: the projected kernel of the same samples, in a run of its own."""

from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, list_runs

BASELINE = "baseline"  # the kind of run


def baseline_run(db: Database, parent: RunInfo) -> RunInfo | None:
    """Find the run that measures a job's baselines."""
    return next(iter(list_runs(db, limit=1, kind=BASELINE, parent_id=parent.id)), None)
