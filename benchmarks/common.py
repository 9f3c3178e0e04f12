"""What the benchmarks share."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

QNM = [sys.executable, "-m", "qnm_hw"]
CHANNELS = ("amplitude_damping", "phase_damping")
SEEDS = (11, 12, 13, 14, 15)  # none was used to tune anything


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, with each row printed as soon as it is measured."""
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


@contextmanager
def scratch_db() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "qnm.db")


# A child's peak memory starts at its parent's, so a small process does the starting.
_STARTER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def timed(command: Sequence[object], folder: Path | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole process."""
    arguments = [sys.executable, "-c", _STARTER, *map(str, command)]
    result = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    seconds, megabytes = map(float, result.stdout.split())
    return seconds, megabytes


def standard_job(channel: str, seed: int, samples: int = 200, **measure: object) -> dict[str, Any]:
    return {"seed": seed, "data": {"channel": channel, "samples": samples}, "measure": measure}


def budget_job(channel: str, seed: int, seconds: float, **measure: object) -> dict[str, Any]:
    """The settings of the example jobs."""
    settings = {"design": "landmarks", "tiles": "auto", "zne_scales": [1, 3], "qpu_seconds": seconds}
    return standard_job(channel, seed, **settings | measure)


def scored(job: dict[str, Any]) -> Any:
    import qnm_hw

    with scratch_db() as db:
        return qnm_hw.run(job, db)


def in_parallel(function: Callable[[Any], Any], inputs: Iterable[Any]) -> list[Any]:
    """For figures of accuracy only; nothing that is timed runs beside anything else."""
    from joblib import Parallel, delayed

    return Parallel(n_jobs=-1)(map(delayed(function), inputs))
