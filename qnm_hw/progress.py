"""Messages and progress, both on standard error."""

import logging
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qnm_hw.text import duration

log = logging.getLogger("qnm_hw")

FIRST_LINE_SECONDS = 10.0  # shorter work leaves no lines in a log
MOST_SECONDS_BETWEEN_LINES = 300.0


@contextmanager
def progress_bar(label: str, total: int, divisible: bool = False) -> Iterator[Callable[..., None]]:
    """Show progress as a bar on a terminal, and elsewhere as a line now and then. Workers show none.

    Args:
        label: What is being done.
        total: The number of steps.
        divisible: Whether fractions of a step are reported, so that even a single step has progress.

    Yields:
        A function that marks one step as done, or as many as it is given.
    """
    if total < (1 if divisible else 2) or multiprocessing.parent_process():
        yield lambda steps=1: None
    elif not sys.stderr.isatty():
        yield _Lines(label, total).advance
    else:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total)
            yield lambda steps=1: bar.advance(task, steps)


class _Lines:
    """Progress for logs and pipes. The lines grow rarer as the work goes on."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total = label, total
        self._start, self._done, self._next_line = time.monotonic(), 0.0, FIRST_LINE_SECONDS

    def advance(self, steps: float = 1) -> None:
        self._done += steps
        elapsed, share = time.monotonic() - self._start, self._done / self._total
        if elapsed >= self._next_line and 0 < share < 0.99:
            self._next_line = elapsed + min(elapsed, MOST_SECONDS_BETWEEN_LINES)
            log.info(f"{self._label}: {share:.0%}, about {duration(elapsed / share - elapsed)} left.")
