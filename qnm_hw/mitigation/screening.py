"""What a run's counts say about the device as a whole. Later counts are read the same way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from qnm_hw.mitigation.tiles import rejected_tiles
from qnm_hw.work import Measured, Setup


@dataclass(frozen=True, eq=False)
class Screening:
    rejected_tiles: dict[int, str]


def screen(setup: Setup, pieces: Callable[[], Iterable[Measured]]) -> Screening:
    """`pieces` is called once for each pass over the counts."""
    return Screening(rejected_tiles(setup, pieces()))
