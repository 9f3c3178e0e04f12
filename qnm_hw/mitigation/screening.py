"""What a run's counts say about the device as a whole.

Later counts, such as those of a prediction, are read with the training run's screening. A model then
sees new states exactly as it saw the old ones.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qnm_hw.mitigation.rounds import RoundSample
from qnm_hw.mitigation.shifts import Shifts
from qnm_hw.mitigation.tiles import rejected_tiles
from qnm_hw.work import Measured, Setup


@dataclass(frozen=True, eq=False)
class Screening:
    rejected_tiles: dict[int, str]  # the reason for each
    rounds: int  # how many leading rounds are kept
    lost: str = ""  # what the first round that is left out had lost
    decay: Shifts | None = None  # over the rounds that are kept
    # What each step fitted, by the labels of the chain up to it. They hold for the same observables only.
    fits: Mapping[str, Any] | None = None
    by_qubit: tuple["Screening", ...] = ()  # where each qubit is estimated by itself

    def kept_tiles(self, setup: Setup) -> np.ndarray:
        return np.setdiff1d(np.arange(len(setup.measured)), list(self.rejected_tiles))

    def notes(self, setup: Setup) -> list[str]:
        """Say what was left out, and why."""
        notes = [
            f"Tile {tile} (qubits {setup.qubits[tile]}) was left out: {why}."
            for tile, why in self.rejected_tiles.items()
        ]
        if self.lost:
            notes.append(
                f"Only the first {self.rounds} of {setup.templates[0].rounds} rounds were kept: the next had "
                f"lost {self.lost}. On this device, rounds = {self.rounds} costs less."
            )
        return notes


def needs_screening(setup: Setup) -> bool:
    """Whether a row's estimate can depend on the counts of other rows."""
    first = setup.templates[0]
    return setup.calibration is not None and max(first.tiles, first.rounds, len(setup.templates)) > 1


def screen(setup: Setup, pieces: Callable[[], Iterable[Measured]]) -> Screening:
    """Find the tiles and rounds to keep, and how the kept rounds decay.

    Args:
        setup: The templates that the pieces ran.
        pieces: Gives the counts, afresh for each pass over them.
    """
    screening = Screening(rejected_tiles(setup, pieces()), setup.templates[0].rounds)
    if setup.calibration is None or screening.rounds == 1:
        return screening
    sample = RoundSample.of(setup, pieces(), screening.kept_tiles(setup))
    rounds, lost = sample.sound_rounds()
    return replace(screening, rounds=rounds, lost=lost, decay=sample.decay(rounds))
