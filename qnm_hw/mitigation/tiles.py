"""Find the tiles whose measured calibration or results disagree with the rest."""

from collections.abc import Iterable

import numpy as np

from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.work import Measured, Setup

# A tile goes when it is this far from the median tile, both in plain size and against the tiles' spread.
LEAST_GAP, SPREADS = 0.2, 5.0


def rejected_tiles(setup: Setup, pieces: Iterable[Measured]) -> dict[int, str]:
    """The reason for each tile that is left out. Every entry then leaves out the same tiles."""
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
