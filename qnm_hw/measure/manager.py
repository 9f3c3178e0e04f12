"""The job manager: takes a stored run's pieces through an executor until their counts are stored."""

from functools import partial

import numpy as np

from qnm_hw.errors import QnmError
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.dispatch import Dispatch
from qnm_hw.measure.ibm.login import device_executor
from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.progress import log
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, load_measured
from qnm_hw.store.runs import RunInfo, find_run
from qnm_hw.store.setups import load_device, load_setup

# Readout errors wander between calibrations; a qubit is broken past twice the published error plus this.
_READOUT_SLACK = 0.08


def finish(db: Database, run: RunInfo, measure: Measure, controls: Controls) -> RunInfo:
    """Go on until the run is complete or detached. However it stops, it says how to go on."""
    if run.complete:
        return run
    resume = db.command("resume", run.id)
    try:
        if run.simulated:
            from qnm_hw.measure.offline.running import simulate_runs

            simulate_runs(db, [(run, measure)])
        else:
            executor = device_executor(measure, run.backend, run.instance)
            dispatch = Dispatch(db, run, measure, controls, executor, partial(_readout_problem, db, run))
            with db.lock(f"setup-{run.setup_id}"):
                log.info(f"Run {run.id} on {run.backend}. Ctrl-C is safe: its jobs keep running.")
                dispatch.finish()
    except KeyboardInterrupt:
        jobs = f" Jobs that were sent keep running; stop them with {db.command('cancel', run.id)}."
        log.warning(f"Interrupted. Go on with {resume}.{'' if run.simulated else jobs}")
        raise
    except QnmError as error:
        error.args = (f"{error}\nRun {run.id} keeps what it has measured. Go on with {resume}.",)
        raise
    return find_run(db, run.id)


def _readout_problem(db: Database, run: RunInfo, piece: PieceInfo) -> str | None:
    """A few broken tiles are left out of the analysis, so only half or more stop a run."""
    setup, device = load_setup(db, run.setup_id), load_device(db, run.setup_id)
    assert setup.calibration and device
    (measured,) = load_measured(db, setup, [piece])
    # Later rounds add the error of the resets, which no device publishes.
    errors = Readout.of_each_round(setup, measured)[0].errors.mean(axis=-1)
    published = np.array(
        [[device.target["measure"][q,].error or 0.0 for q in tile] for tile in setup.measured]
    )
    excess = errors - np.minimum(2 * published + _READOUT_SLACK, (1 - LEAST_CONTRAST) / 2)
    if (excess > 0).any(axis=1).mean() < 0.5:
        return None
    tile, bit = np.unravel_index(excess.argmax(), excess.shape)
    return (
        f"qubit {setup.measured[tile][bit]} was misread {errors[tile, bit]:.0%} of the time, "
        f"where the device published {published[tile, bit]:.1%}"
    )
