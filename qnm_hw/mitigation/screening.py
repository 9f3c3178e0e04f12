"""Screen a run's counts for bad tiles and decayed rounds, which every entry then leaves out.

Later counts, such as those of a prediction, are read with the training run's screening. A model then
sees new states exactly as it saw the old ones.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.mitigation.rounds import RoundSample
from qnm_hw.mitigation.shifts import Shifts
from qnm_hw.work import Measured, Setup

# A tile is an outlier if its score is below the median by this much, and by this many robust deviations.
LEAST_GAP, SPREADS = 0.2, 5.0


@dataclass(frozen=True, eq=False)
class Screening:
    """Which of a run's tiles and rounds are kept, and the corrections that were fitted across its rows."""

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
    screening = Screening(_rejected_tiles(setup, pieces()), setup.templates[0].rounds)
    if setup.calibration is None or screening.rounds == 1:
        return screening
    sample = RoundSample.of(setup, pieces(), screening.kept_tiles(setup))
    rounds, lost = sample.sound_rounds()
    return replace(screening, rounds=rounds, lost=lost, decay=sample.decay(rounds))


def _rejected_tiles(setup: Setup, pieces: Iterable[Measured]) -> dict[int, str]:
    """Find the tiles whose calibration or results disagree with the rest, and give the reason for each."""
    tiles = len(setup.measured)
    if tiles == 1 or setup.calibration is None:
        return {}
    readouts = []
    agreement, consensus = np.zeros(tiles), 0.0
    for piece in pieces:
        readouts.append(Readout.of(setup, piece))
        histograms = piece[setup.templates[0]][1].histograms.astype(np.float32)
        # Noise pulls outcomes toward the uniform distribution; what is left is the tile's signal.
        signal = histograms - histograms.mean(axis=2, keepdims=True)
        common = signal.mean(axis=1)
        agreement += np.einsum("rto,ro->t", signal, common, dtype=float)
        consensus += np.square(common).sum(dtype=float)
    contrast = sum(readouts[1:], readouts[0]).contrast
    reasons = {}
    if tiles >= 3:
        strength = agreement / (consensus or 1.0)
        for tile in _outliers(strength):
            reasons[tile] = f"its signal is {strength[tile] / np.median(strength):.0%} of the median tile's"
    worst = contrast.min(axis=1)
    for tile in {*(_outliers(worst) if tiles >= 3 else ()), *np.flatnonzero(worst < LEAST_CONTRAST).tolist()}:
        reasons[tile] = f"its measured readout error is {(1 - worst[tile]) / 2:.0%}"
    return dict(sorted(reasons.items())) if len(reasons) < tiles else {}


def _outliers(scores: np.ndarray) -> list[int]:
    from scipy.stats import median_abs_deviation

    shortfall = np.median(scores) - scores
    spread = median_abs_deviation(scores, scale="normal")
    return np.flatnonzero(shortfall > max(LEAST_GAP, SPREADS * spread)).tolist()
