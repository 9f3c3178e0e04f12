"""What a run's counts say about the device as a whole.

Later counts, such as those of a prediction, are read with the training run's screening. A model then
sees new states exactly as it saw the old ones.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.hashing import RowIndex
from qnm_hw.mitigation.anchors import MeasuredAnchors
from qnm_hw.mitigation.curvature import measured_curvature
from qnm_hw.mitigation.rounds import RoundSample
from qnm_hw.mitigation.shifts import Shifts
from qnm_hw.mitigation.sums import add_up
from qnm_hw.mitigation.tiles import rejected_tiles
from qnm_hw.work import Measured, Setup


@dataclass(frozen=True, eq=False)
class Screening:
    rejected_tiles: dict[int, str]  # the reason for each
    rounds: int  # how many leading rounds are kept
    lost: str = ""  # what the first round that is left out had lost
    decay: Shifts | None = None  # over the rounds that are kept
    anchors: MeasuredAnchors | None = None
    curvature: Shifts | None = None  # where there are no anchors, which would correct it too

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


def screen(setup: Setup, pieces: Callable[[], Iterable[Measured]]) -> Screening:
    """Find the tiles and rounds to keep, and what corrects the rest.

    Args:
        setup: The templates that the pieces ran.
        pieces: Gives the counts, afresh for each pass over them.
    """
    screening = Screening(rejected_tiles(setup, pieces()), setup.templates[0].rounds)
    if setup.calibration is None:
        return screening
    tiles = screening.kept_tiles(setup)
    if screening.rounds > 1:
        sample = RoundSample.of(setup, pieces(), tiles)
        rounds, lost = sample.sound_rounds()
        screening = replace(screening, rounds=rounds, lost=lost, decay=sample.decay(rounds))
    if anchors := _measured_anchors(setup, pieces, screening):
        return replace(screening, anchors=anchors)
    return replace(screening, curvature=measured_curvature(setup, pieces(), tiles, screening.rounds))


def _measured_anchors(
    setup: Setup, pieces: Callable[[], Iterable[Measured]], screening: Screening
) -> MeasuredAnchors | None:
    """None if the setup has no anchors, or its jobs were too small to run them."""
    if setup.anchors is None:
        return None
    first = setup.templates[0]
    index = RowIndex(setup.anchors.rows(next(iter(pieces()))[first][0].shape[1]))
    totals = add_up(
        setup, pieces(), index, np.eye(first.cells), screening.kept_tiles(setup), screening.rounds
    )
    shares = np.array([scale.value[index.inverse] for scale in totals.corrected])
    if np.isnan(shares).any():
        return None
    variance = np.array([np.square(scale.noise[index.inverse]).sum(axis=1) for scale in totals.corrected])
    # A floor on both sides keeps the ratio finite for a certain outcome and for exact probabilities.
    binomial = (1 - np.square(shares).sum(axis=2)).clip(0.01)
    return MeasuredAnchors(setup.anchors.probabilities, shares, binomial / variance.clip(1e-18))
