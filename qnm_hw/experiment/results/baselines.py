"""A kernel run's classical baselines, read back from the run that measured them."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.stored import KernelRun, stored_estimates
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, list_runs
from qnm_hw.store.setups import load_setup

BASELINE = "baseline"  # the kind of run


@dataclass(frozen=True, eq=False)
class BlochVectors:
    """Shaped (samples, views, 3, system qubits)."""

    value: np.ndarray
    stderr: np.ndarray
    mitigation: str


def baseline_run(db: Database, parent: RunInfo) -> RunInfo | None:
    return next(iter(list_runs(db, limit=1, kind=BASELINE, parent_id=parent.id)), None)


def bloch_vectors(run: KernelRun, baseline: RunInfo) -> BlochVectors:
    """Readout-corrected, on every backend that has readout errors."""
    from qnm_hw.physics.tomography import bloch_rows

    bits = load_setup(run.db, baseline.setup_id).templates[0].bits
    signs = 1.0 - 2 * (np.arange(2**bits)[:, None] >> np.arange(bits) & 1)
    estimates = stored_estimates(run.db, baseline, bloch_rows(run.design.values), signs)
    mitigation = "readout" if "readout" in estimates.by_mitigation else "raw"
    found, shape = estimates[mitigation], (*run.design.values.shape[:2], 3, bits)
    return BlochVectors(found.value.reshape(shape), found.stderr.reshape(shape), mitigation)
