"""The job manager: takes a stored run's pieces through an executor until their counts are stored."""

from qnm_hw.errors import QnmError
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.dispatch import Dispatch
from qnm_hw.measure.ibm.login import device_executor
from qnm_hw.measure.ibm.sending import CalibrationCheck
from qnm_hw.progress import log
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo


def finish_run(
    db: Database, run: RunInfo, measure: Measure, controls: Controls, check: CalibrationCheck
) -> None:
    """Go on until the run is complete or detached. However it stops, it says how to go on."""
    resume, lock = db.command("resume", run.id), db.lock(f"setup-{run.setup_id}")
    try:
        if run.simulated:
            from qnm_hw.measure.offline.running import simulate_runs

            simulate_runs(db, [(run, measure)])
            return
        executor = device_executor(measure, run.backend, run.instance)
        dispatch = Dispatch(db, run, measure, controls, executor, check)
        with lock:
            log.info(f"Run {run.id} on {run.backend}. Ctrl-C is safe: its jobs keep running.")
            dispatch.finish()
    except KeyboardInterrupt:
        jobs = f" Jobs that were sent keep running; stop them with {db.command('cancel', run.id)}."
        log.warning(f"Interrupted. Go on with {resume}.{'' if run.simulated else jobs}")
        raise
    except QnmError as error:
        error.args = (f"{error}\nRun {run.id} keeps what it has measured. Go on with {resume}.",)
        raise
