"""Give the runs and setups of format 0001 the keys under which requests now look for them."""

import json
from typing import Any

import numpy as np
from sqlalchemy import Connection

from qnm_hw.hashing import RowIndex, positions
from qnm_hw.store.blobs import from_npy, from_npz, to_npz
from qnm_hw.work import from_qpy

# Each setup with its first run. An import has no circuit, and a replay shares its key with its setup:
# neither is ever looked for by a request.
_SETUPS = """
SELECT setups.id, setups.backend, setups.simulated, setups.circuit, runs.seed, runs.job
FROM setups JOIN runs ON runs.number = (SELECT min(number) FROM runs WHERE setup_id = setups.id)
WHERE setups.circuit IS NOT NULL AND setups.key != runs.key
"""
_OWN_ROWS = """
SELECT parameter_values FROM pubs JOIN pieces ON pieces.id = piece_id WHERE run_id = ? AND template = 0
"""


def rekey(connection: Connection) -> None:
    """Only a job's run is found by its own key. Other requests find the counts through their setup's."""
    for setup in connection.exec_driver_sql(_SETUPS).all():
        key = _setup_key(setup)
        connection.exec_driver_sql("UPDATE setups SET key = ? WHERE id = ?", (key, setup.id))
        query = "SELECT id, kind, job, arrays FROM runs WHERE setup_id = ? AND kind IN ('kernel', 'overlaps')"
        for run in connection.exec_driver_sql(query, (setup.id,)).all():
            arrays = from_npz(run.arrays)
            if run.kind == "kernel":
                changed = _job_key(key, json.loads(run.job), arrays), run.arrays
            else:
                rows = [from_npy(blob) for (blob,) in connection.exec_driver_sql(_OWN_ROWS, (run.id,))]
                changed = None, to_npz(_design(rows, arrays["landmarks"])) if rows else run.arrays
            connection.exec_driver_sql(
                "UPDATE runs SET key = coalesce(?, key), arrays = ? WHERE id = ?", (*changed, run.id)
            )


def _setup_key(setup: Any) -> str:
    from qnm_hw.measure.keys import setup_key
    from qnm_hw.physics.states import fingerprint
    from qnm_hw.spec import Measure

    measure = Measure.model_validate(json.loads(setup.job).get("measure", {}))
    # A device is named as it was asked for, which may be "least_busy".
    backend = setup.backend if setup.simulated else measure.backend
    return setup_key(
        fingerprint(from_qpy(setup.circuit)), measure, backend, bool(setup.simulated), setup.seed
    )


def _job_key(setup_key: str, job: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    from qnm_hw.kernel.measured import design_identity
    from qnm_hw.measure.keys import run_key

    identity = design_identity(arrays)
    return run_key(setup_key, "kernel", identity, job.get("measure", {}).get("qpu_seconds"))


def _design(rows: list[np.ndarray], landmarks: np.ndarray) -> dict[str, np.ndarray]:
    """A kernel's run kept no states. They and their pairs are read off the circuits that it ran."""
    first, second = np.hsplit(RowIndex(np.concatenate(rows)).rows, 2)
    landmarks = landmarks.reshape(-1, 1, first.shape[1])
    direct = positions(second, landmarks) < 0
    states = np.unique(np.concatenate([first, second[direct]]), axis=0)
    pairs = np.column_stack([positions(first[direct], states), positions(second[direct], states)])
    is_full = not len(landmarks) and len(pairs) == len(states) * (len(states) + 1) // 2
    return {"values": states[:, None], "landmarks": landmarks, "checks": pairs[:0] if is_full else pairs}
