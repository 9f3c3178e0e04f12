"""Measure and score many jobs in parallel: in processes on this machine, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from joblib import Parallel, delayed, parallel_config

from qnm_hw import __version__
from qnm_hw.errors import InputError, QnmError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.offline.running import simulate_runs
from qnm_hw.progress import progress_bar
from qnm_hw.store.analyses import Evaluation
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, find_run
from qnm_hw.study.prepared import PreparedJob, approve
from qnm_hw.study.results.analysis import StoredScores, needed_scores

CONNECT_SECONDS = 10
_parallel = partial(Parallel, return_as="generator_unordered", batch_size=1)


@contextmanager
def start_workers(count: int | None, scheduler: str | None = None) -> Iterator[Parallel]:
    """Start `count` processes, by default one for each core, or use all of the scheduler's workers."""
    if count is not None and (scheduler or count < 1):
        raise InputError(
            f"--workers {count}: give 1 or more. Leave it out with --scheduler, which uses every worker."
        )
    if not scheduler:
        yield _parallel(n_jobs=count or -1)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[dask]"') from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler: no Dask scheduler answers at {scheduler!r} ({error}). "
            "Give the address that `dask scheduler` prints."
        ) from error
    with client:
        _check_versions(client.run(version, "qnm-hw", on_error="return"), scheduler)
        with parallel_config(backend="dask", client=client):
            parallel = _parallel(n_jobs=-1)
        try:
            yield parallel
        except KilledWorker as error:
            raise QnmError(
                f"A worker of {scheduler} died, perhaps for lack of memory. "
                "What was finished is stored; run the command again for the rest."
            ) from error


def _check_versions(versions: dict[str, object], scheduler: str) -> None:
    if not versions:
        raise InputError(f"--scheduler: {scheduler} has no workers. Start some: dask worker {scheduler}")
    if other := [address for address, found in versions.items() if found != __version__]:
        raise InputError(f"--scheduler: worker {other[0]} lacks qnm-hw {__version__}. Install it there.")


def measure_batch(db: Database, jobs: Sequence[PreparedJob], parallel: Parallel) -> list[KernelRun]:
    """Measure jobs that share their controls. Workers simulate; only this process talks to a device."""

    ascending = sorted(
        jobs, key=lambda prepared: prepared.job.measure.qpu_seconds or prepared.job.measure.shots
    )
    approve(db, ascending)
    runs: dict[PreparedJob, list[RunInfo]] = {}
    offline = [prepared for prepared in ascending if not prepared.on_device(db)]
    with progress_bar("Planning", len(offline)) as advance:
        for prepared in offline:
            runs[prepared] = list(prepared.stored_runs(db))
            advance()
    simulate_runs(
        db, [(run, prepared.job.measure) for prepared in offline for run in runs[prepared]], parallel
    )
    for prepared in ascending:
        if prepared not in runs:
            runs[prepared] = prepared.measure(db)
    return [KernelRun.load(db, find_run(db, runs[prepared][0].id), prepared.job.learn) for prepared in jobs]


def score_batch(
    runs: Sequence[KernelRun], parallel: Parallel, learn: bool = True, references: bool = True
) -> None:
    """Store every score that `analyse` will ask for. Workers train; this process reads and writes."""

    sent: dict[int, StoredScores] = {}

    def tasks() -> Iterator[tuple]:
        # Each run is copied, so that its cached Gram matrix is freed and a large grid fits in memory.
        needed = (scores for run in runs for scores in needed_scores(replace(run), learn, references))
        for number, scores in enumerate(needed):
            if not scores.stored():
                sent[number] = scores
                yield delayed(_numbered)(number, scores.task())

    with progress_bar("Training", len(runs)) as advance:
        for number, evaluation in parallel(tasks()):
            scores = sent.pop(number)
            scores.store(evaluation)
            if "overlaps" in evaluation[0]:  # the kernel's own scores, once for each run
                advance()


def _numbered(number: int, task: Callable[[], Evaluation]) -> tuple[int, Evaluation]:

    with parallel_config(backend="sequential"):  # the other workers have the other cores
        return number, task()
