"""Simulate a stored run's missing pieces, and store their counts."""

from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import add_counts, load_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup


def simulate_run(db: Database, run: RunInfo, measure: Measure) -> None:
    """A simulated piece costs nothing and its seed fixes its counts, so it needs no ledger."""
    missing = [info for info in pieces_of_run(db, run.id) if not info.done]
    setup = load_setup(db, run.setup_id)
    executor = OfflineExecutor(load_device(db, run.setup_id), shot_by_shot=measure.engine == "sampler")
    with progress_bar("Measuring", len(missing)) as advance:
        for info, piece in zip(missing, load_pieces(db, setup, missing), strict=True):
            outcome = executor.run(piece)
            with db.writing() as connection:
                add_counts(connection, info.id, outcome.counts)
            advance()
