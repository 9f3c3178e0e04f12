"""Simulate the missing pieces of stored runs, in this process or on workers, and store their counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, add_counts, load_pieces, pieces_of_run, pieces_of_setup
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.work import Counts, Piece

if TYPE_CHECKING:
    from joblib import Parallel

TASK_CELLS = 20_000_000  # of the histograms that a worker sends back in one message


@dataclass(frozen=True, eq=False)
class Task:
    """Pieces of one setup that are simulated together."""

    setup_id: int
    executor: OfflineExecutor
    pieces: dict[int, Piece]


def simulate_runs(
    db: Database, runs: Sequence[tuple[RunInfo, Measure]], parallel: Parallel | None = None
) -> None:
    """Complete simulated runs. A piece's seed fixes its counts, so it needs no ledger.

    Args:
        db: The database that holds the runs. Only this process writes to it.
        runs: Each run, with the settings that it was planned with.
        parallel: Workers to simulate on. Without them, each piece is stored as soon as it is done.
    """
    missing: dict[tuple[int, str], dict[int, PieceInfo]] = {}
    for run, measure in runs:
        assert run.simulated
        waiting = {piece.id: piece for piece in pieces_of_run(db, run.id) if not piece.done}
        missing.setdefault((run.setup_id, measure.engine), {}).update(waiting)
    tasks = (
        task
        for (setup_id, engine), pieces in missing.items()
        if pieces
        for task in _tasks(db, setup_id, engine == "sampler", list(pieces.values()))
    )
    with progress_bar("Measuring", sum(map(len, missing.values()))) as advance:
        for setup_id, piece_id, counts in _results(tasks, parallel):
            _store(db, setup_id, piece_id, counts)
            advance()


def simulate_run(db: Database, run: RunInfo, measure: Measure) -> None:
    simulate_runs(db, [(run, measure)])


def _tasks(db: Database, setup_id: int, shot_by_shot: bool, infos: list[PieceInfo]) -> Iterator[Task]:
    setup = load_setup(db, setup_id)
    executor = OfflineExecutor(load_device(db, setup_id), shot_by_shot)
    pieces: dict[int, Piece] = {}
    cells = 0
    for info, piece in zip(infos, load_pieces(db, setup, infos), strict=True):
        pieces[info.id] = piece
        cells += sum(len(pub.values) * pub.template.tiles * 2**pub.template.bits for pub in piece.pubs)
        if cells >= TASK_CELLS or shot_by_shot or info is infos[-1]:
            yield Task(setup_id, executor, pieces)
            pieces, cells = {}, 0


Result = tuple[int, int, tuple[Counts, ...]]  # a setup's id, a piece's id, and the counts of its pubs


def _results(tasks: Iterator[Task], parallel: Parallel | None) -> Iterator[Result]:
    if parallel is None:
        for task in tasks:
            yield from _simulate(task)
        return
    from joblib import delayed

    for results in parallel(map(delayed(_simulate_whole), tasks)):
        yield from results


def _simulate(task: Task) -> Iterator[Result]:
    for piece_id, piece in task.pieces.items():
        yield task.setup_id, piece_id, task.executor.run(piece)


def _simulate_whole(task: Task) -> list[Result]:
    return list(_simulate(task))


def _store(db: Database, setup_id: int, piece_id: int, counts: tuple[Counts, ...]) -> None:
    with db.lock("simulated-counts"):
        # Another process may have finished the piece meanwhile.
        if not any(piece.id == piece_id and piece.done for piece in pieces_of_setup(db, setup_id)):
            with db.writing() as connection:
                add_counts(connection, piece_id, counts)
