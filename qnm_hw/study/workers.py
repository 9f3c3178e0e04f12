"""Where parallel work runs: in processes on this machine, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version

from joblib import Parallel, parallel_config

from qnm_hw import __version__
from qnm_hw.errors import InputError, QnmError

CONNECT_SECONDS = 10
_parallel = partial(Parallel, return_as="generator_unordered", batch_size=1)


@contextmanager
def workers(count: int | None = None, scheduler: str | None = None) -> Iterator[Parallel]:
    """`count` processes, by default one for each core, or every worker of the scheduler's cluster."""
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
