"""Whether a run's first job read its qubits about as well as the device publishes."""

import numpy as np

from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, load_measured
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup

# Readout errors wander between calibrations; a qubit is broken past twice the published error plus this.
_READOUT_SLACK = 0.08


def readout_problem(db: Database, run: RunInfo, piece: PieceInfo) -> str | None:
    """Say what is wrong with the readout of half or more of the tiles. The analysis leaves out fewer."""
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
