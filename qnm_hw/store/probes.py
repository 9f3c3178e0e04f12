"""The memory that each probe found, kept so that jobs can choose their qubits without fitting it again."""

from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import select

from qnm_hw.hashing import digest
from qnm_hw.physics.chip_memory import ChipMemory
from qnm_hw.store import schema
from qnm_hw.store.analyses import add_evaluation, ensure_analysis
from qnm_hw.store.database import Database

RECENT = timedelta(hours=24)  # IBM calibrates about daily, and defects come and go within days
_SETTINGS = {"probe": "memory"}


def probe_analysis(db: Database, run_id: str) -> int:
    """Give the id of a probe's analysis, which extrapolates nothing and has no Gram entries."""
    return ensure_analysis(db, run_id, "none", lambda: dict.fromkeys(("view", "i", "j"), np.empty(0)))


def add_memory(db: Database, run_id: str, memory: ChipMemory) -> None:
    add_evaluation(db, probe_analysis(db, run_id), _SETTINGS, (memory.as_json(), {}))


def recent_memory(db: Database, backend: str, simulated: bool) -> ChipMemory | None:
    """Give each qubit's figures from the latest recent probe that has any.

    A replay is no probe of its backend, and a simulated probe is none of a device.
    """
    runs, setups, evaluations = schema.runs.c, schema.setups.c, schema.evaluations.c
    since = (datetime.now(UTC) - RECENT).isoformat(timespec="seconds")
    query = (
        select(runs.id, evaluations.results)
        .select_from(schema.evaluations.join(schema.analyses).join(schema.runs).join(schema.setups))
        .where(evaluations.key == digest(_SETTINGS), runs.parent_id.is_(None), runs.created >= since)
        .where(setups.backend == backend, setups.simulated == simulated)
        .order_by(runs.created.desc(), runs.number.desc(), evaluations.analysis_id.desc())
    )
    known = ChipMemory()
    with db.reading() as connection:
        for run_id, results in connection.execute(query):
            found = ChipMemory.from_json(results)
            if found.qubits.keys() - known.qubits.keys():
                known = ChipMemory(
                    found.qubits | known.qubits, found.zz_khz | known.zz_khz, [*known.probes, run_id]
                )
    return known if known.probes else None
