"""A device's tariff, from the bills that the database holds for it."""

from functools import cache

from qnm_hw.measure.budget.cost import USUAL_TARIFF, Tariff, executing_seconds
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_pieces
from qnm_hw.store.setups import load_setup
from qnm_hw.store.submissions import billed_jobs
from qnm_hw.work import Setup

RECENT_BILLS = 12  # older ones are left out, since the service changes


def tariff_of(db: Database, setup: Setup) -> Tariff:
    """Give the tariff to plan a setup's jobs with. A simulation always has the usual one."""
    if setup.simulated is not False:
        return USUAL_TARIFF
    stored_setup = cache(lambda setup_id: load_setup(db, setup_id))
    jobs = []
    for job in billed_jobs(db, setup.backend, RECENT_BILLS):
        (piece,) = load_pieces(db, stored_setup(job.setup_id), [job.piece])
        # The service's own count of circuits includes the twirls, whichever release chose them.
        ran = sum(part["size"] for chunk in job.chunk_timing or () for part in chunk["parts"])
        circuits = ran or piece.executions // piece.shots
        jobs.append((circuits, executing_seconds(piece.pubs, piece.shots), job.seconds))
    return Tariff.fitted(jobs)
