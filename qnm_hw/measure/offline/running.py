"""Simulate the missing pieces of stored runs, in this process or on workers, and store their counts."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from qnm_hw.measure.controls import Controls
from qnm_hw.measure.noise_models import unpacked_model
from qnm_hw.measure.offline.executor import OfflineExecutor, executor_for, pieces_together
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.holdings import load_noise_model
from qnm_hw.store.pieces import PieceInfo, add_counts, load_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.work import Counts, Piece

if TYPE_CHECKING:
    from joblib import Parallel

KEEP_FROM_SECONDS = 10  # a shorter simulation is simply repeated after an interruption


@dataclass(frozen=True, eq=False)
class Task:
    """Pieces of one run that are simulated together."""

    executor: OfflineExecutor
    missing: dict[PieceInfo, Piece]
    name: str  # the same when the run is resumed


def run_offline(db: Database, run: RunInfo, measure: Measure, controls: Controls) -> None:
    """Simulate one run in this process. It costs nothing, so the controls do not apply."""
    simulate_runs(db, [(run, measure)])


def simulate_runs(
    db: Database, runs: Sequence[tuple[RunInfo, Measure]], parallel: Parallel | None = None
) -> None:
    """Complete simulated runs. A piece's seed fixes its counts, so it needs no ledger.

    Args:
        db: The database that holds the runs. Only this process writes to it.
        runs: Each run, with the settings that it was planned with.
        parallel: Workers to simulate on. Without them, each piece is stored as soon as it is done.
    """
    assert all(run.simulated for run, _ in runs)
    pieces = [pieces_of_run(db, run.id) for run, _ in runs]
    missing = {info.id for infos in pieces for info in infos if not info.done}
    with (
        db.simulating(run.id for run, _ in runs),
        progress_bar("Simulating", len(missing), divisible=True) as advance,
    ):
        tasks = (
            task
            for (run, measure), infos in zip(runs, pieces, strict=True)
            for task in _tasks(db, run.setup_id, measure, infos, missing)
        )
        if parallel is None:
            for task in tasks:
                _simulate_here(db, task, advance)
            return
        from joblib import delayed

        for found in parallel(map(delayed(_simulate_whole), tasks)):
            with db.writing() as connection:
                for info, counts in found.items():
                    add_counts(connection, info.run_id, info.id, counts)
            advance(len(found))


def noise_of(db: Database, setup_id: int, measure: Measure) -> Noise:
    """Give the noise model that a stored setup is simulated under."""
    return Noise.of(measure, load_device(db, setup_id), unpacked_model(load_noise_model(db, setup_id)))


def _tasks(
    db: Database, setup_id: int, measure: Measure, infos: list[PieceInfo], missing: set[int]
) -> Iterator[Task]:
    """Group a run's pieces into tasks, and take them out of `missing`.

    Finished pieces stay in their groups, so that a resumed run is simulated in the same way.
    """
    if missing.isdisjoint(info.id for info in infos):
        return
    setup, noise = load_setup(db, setup_id), noise_of(db, setup_id, measure)
    for _, planned_together in groupby(infos, key=lambda info: info.run_id):
        planned = list(planned_together)
        if missing.isdisjoint(info.id for info in planned):
            continue
        size = pieces_together(next(load_pieces(db, setup, planned[:1])), measure)
        for start in range(0, len(planned), size):
            batch = planned[start : start + size]
            if wanted := missing.intersection(info.id for info in batch):
                missing -= wanted
                pieces = {
                    info.id: piece for info, piece in zip(batch, load_pieces(db, setup, batch), strict=True)
                }
                executor = executor_for(noise, measure, list(pieces.values()))
                yield Task(
                    executor,
                    {info: pieces[info.id] for info in batch if info.id in wanted},
                    str(batch[0].seed),
                )


def _simulate_here(db: Database, task: Task, advance: Callable[[float], None]) -> None:
    """A long simulation keeps its steps in a folder beside the database, until their counts are stored."""
    seconds = task.executor.seconds(list(task.missing.values()))
    folder = db.path.with_name(f".{db.path.name}.simulating-{task.name}")
    left = seconds

    def report(done: float) -> None:
        nonlocal left
        done = min(done, left)
        left -= done
        advance(len(task.missing) * done / seconds)

    with Runner(report, folder if seconds > KEEP_FROM_SECONDS else None, stoppable=True) as runner:
        for info, piece in task.missing.items():
            counts = task.executor.run(piece, runner)
            with db.writing() as connection:
                add_counts(connection, info.run_id, info.id, counts)
    report(left)
    shutil.rmtree(folder, ignore_errors=True)


def _simulate_whole(task: Task) -> dict[PieceInfo, tuple[Counts, ...]]:
    return {info: task.executor.run(piece) for info, piece in task.missing.items()}
