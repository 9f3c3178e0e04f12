"""The job manager: takes a stored run's pieces through an executor until their counts are stored."""

from qnm_hw.execution.offline import OfflineExecutor
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import add_counts, load_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup


def finish_run(db: Database, run: RunInfo, measure: Measure) -> None:
    with db.lock(f"setup-{run.setup_id}"):
        missing = [info for info in pieces_of_run(db, run.id) if not info.done]
        setup = load_setup(db, run.setup_id)
        executor = OfflineExecutor(load_device(db, run.setup_id), shot_by_shot=measure.engine == "sampler")
        with progress_bar("Measuring", len(missing)) as advance:
            for info, piece in zip(missing, load_pieces(db, setup, missing), strict=True):
                outcome = executor.collect(executor.submit(piece, f"piece-{info.id}"), piece)
                with db.writing() as connection:
                    add_counts(connection, info.id, outcome.counts)
                advance()
