"""Call Aer in short steps, so that a long simulation shows progress, keeps its work and can be stopped."""

from __future__ import annotations

import io
import multiprocessing
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qnm_hw.files import write_file
from qnm_hw.hashing import digest

# Aer hears no Ctrl-C during a call. So calls are cut to about this length, and a call that cannot be cut
# and takes over twice as long goes to a process of its own, which can be killed.
CALL_SECONDS = 0.2
STEP_SECONDS = 2.0  # of work between two reports of progress, and at most lost by an interruption
IDLE_SECONDS = 10  # after which that process ends by itself, as when its parent was killed

Result = TypeVar("Result")


class Runner(AbstractContextManager):
    """Runs the steps of a simulation. All its times are estimates.

    Args:
        advance: Is told the seconds of each step that is done.
        folder: Where the steps' results are kept, and looked for.
        stoppable: Whether long calls go to another process. Leave the `with` block to end it.
    """

    def __init__(
        self,
        advance: Callable[[float], None] = lambda seconds: None,
        folder: Path | None = None,
        stoppable: bool = False,
    ) -> None:
        self.advance, self._folder, self._stoppable = advance, folder, stoppable
        self._process: Any = None

    def __exit__(self, *error: object) -> None:
        if self._process:
            self._process.shutdown(kill_workers=True)

    def call(self, seconds: float, function: Callable[..., Result], *arguments: object) -> Result:
        """Call a function that spends this long inside Aer. Another process must be able to import it."""
        # A worker is ended by its parent, and may not be allowed children of its own.
        if not self._stoppable or seconds <= 2 * CALL_SECONDS or multiprocessing.parent_process():
            return function(*arguments)
        from joblib.externals.loky import ProcessPoolExecutor

        self._process = self._process or ProcessPoolExecutor(
            max_workers=1,
            timeout=IDLE_SECONDS,
            initializer=signal.signal,  # a terminal sends Ctrl-C to both processes
            initargs=(signal.SIGINT, signal.SIG_IGN),
        )
        return self._process.submit(function, *arguments).result()

    def in_steps(
        self,
        name: object,
        rows: np.ndarray,
        seconds_each: float,
        compute: Callable[[np.ndarray], np.ndarray],
        most_rows: int | None = None,
    ) -> np.ndarray:
        """Compute a result for each row, a few rows at a time.

        Args:
            name: JSON that tells this computation from the others that share the folder.
            rows: What `compute` is given slices of.
            seconds_each: The time for one row.
            compute: Gives an array with an item for each of its rows.
            most_rows: Of one step, where memory limits it.
        """
        size = max(min(int(STEP_SECONDS / seconds_each), most_rows or len(rows)), 1)
        for start in range(0, len(rows), size):
            step = rows[start : start + size]
            found = self._kept(name, step, compute)
            if not start:
                results = np.empty((len(rows), *found.shape[1:]), dtype=found.dtype)
            results[start : start + size] = found
            self.advance(len(step) * seconds_each)
        return results

    def _kept(
        self, name: object, rows: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        if self._folder is None:
            return compute(rows)
        path = self._folder / f"{digest(name, rows)}.npy"
        if path.exists():
            return np.load(path)
        found, content = compute(rows), io.BytesIO()
        np.save(content, found)
        write_file(path, content.getvalue())
        return found
