"""The job manager: hands a stored run to its executor, and says how to go on if that stops."""

from pkgutil import resolve_name
from typing import Protocol

from qnm_hw.errors import QnmError
from qnm_hw.measure.controls import Controls
from qnm_hw.progress import log
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, find_run


class Executor(Protocol):
    """Stores the counts of a run's missing pieces. Only after a detach may it return without them."""

    def __call__(self, db: Database, run: RunInfo, measure: Measure, controls: Controls) -> None: ...


# By whether a run is simulated. Each loads seconds of libraries that the other does not need.
EXECUTORS = {
    True: "qnm_hw.measure.offline.running:run_offline",
    False: "qnm_hw.measure.ibm.dispatch:run_on_device",
}


def finish(db: Database, run: RunInfo, measure: Measure, controls: Controls) -> RunInfo:
    """Go on until the run is complete or detached."""
    if run.complete:
        return run
    executor: Executor = resolve_name(EXECUTORS[bool(run.simulated)])
    resume = db.command("resume", run.id)
    try:
        executor(db, run, measure, controls)
    except KeyboardInterrupt:
        log.warning(f"Interrupted. Go on with {resume}.")
        raise
    except QnmError as error:
        error.args = (f"{error}\nRun {run.id} keeps what it has measured. Go on with {resume}.",)
        raise
    return find_run(db, run.id)
