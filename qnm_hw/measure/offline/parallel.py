"""Simulate many runs on joblib's workers. They get circuits and return counts; this process stores them."""

from collections.abc import Iterator, Sequence

from joblib import Parallel, delayed

from qnm_hw.device import Device
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, add_counts, load_pieces, pieces_of_run, pieces_of_setup
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.work import Counts, Piece

# A task simulates its templates once for all its pieces, so it is as large as a message allows.
TASK_CELLS = 20_000_000
Simulated = tuple[int, dict[int, tuple[Counts, ...]]]  # a setup's id, and the counts of some of its pieces


def simulate_runs(db: Database, runs: Sequence[tuple[RunInfo, Measure]], parallel: Parallel) -> None:
    """A piece's seed fixes its counts, so they do not depend on which worker draws them."""
    missing: dict[tuple[int, bool], dict[int, PieceInfo]] = {}
    for run, measure in runs:
        assert run.simulated
        waiting = {piece.id: piece for piece in pieces_of_run(db, run.id) if not piece.done}
        missing.setdefault((run.setup_id, measure.engine == "sampler"), {}).update(waiting)
    tasks = (
        task
        for (setup_id, shot_by_shot), pieces in missing.items()
        if pieces
        for task in _tasks(db, setup_id, shot_by_shot, list(pieces.values()))
    )
    with progress_bar("Measuring", sum(map(len, missing.values()))) as advance:
        for setup_id, found in parallel(tasks):
            with db.lock(f"setup-{setup_id}"):
                # Another process may have finished some meanwhile.
                done = {piece.id for piece in pieces_of_setup(db, setup_id) if piece.done}
                with db.writing() as connection:
                    for piece_id, counts in found.items():
                        if piece_id not in done:
                            add_counts(connection, piece_id, counts)
                        advance()


def _tasks(db: Database, setup_id: int, shot_by_shot: bool, infos: list[PieceInfo]) -> Iterator[tuple]:
    setup, device = load_setup(db, setup_id), load_device(db, setup_id)
    pieces: dict[int, Piece] = {}
    cells = 0
    for info, piece in zip(infos, load_pieces(db, setup, infos), strict=True):
        pieces[info.id] = piece
        cells += sum(len(pub.values) * pub.template.tiles * 2**pub.template.bits for pub in piece.pubs)
        if cells >= TASK_CELLS or shot_by_shot or info is infos[-1]:
            yield delayed(_simulate)(setup_id, device, shot_by_shot, pieces)
            pieces, cells = {}, 0


def _simulate(
    setup_id: int, device: Device | None, shot_by_shot: bool, pieces: dict[int, Piece]
) -> Simulated:
    executor = OfflineExecutor(device, shot_by_shot)
    return setup_id, {piece_id: executor.run(piece).counts for piece_id, piece in pieces.items()}
