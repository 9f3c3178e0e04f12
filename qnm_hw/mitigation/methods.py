"""The mitigations that a run is analysed under. A new one is one entry in `MITIGATIONS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qnm_hw.mitigation.extrapolation import zero_noise_weights


def _scale_one_alone(scales: Sequence[float], extrapolation: str) -> np.ndarray:
    return np.ones(1)


@dataclass(frozen=True)
class Mitigation:
    """A weighted sum of the values that were measured at the first noise scales."""

    name: str
    step: str  # in words, what it adds to the mitigation before it
    corrects_readout: bool = False  # if so, it needs the calibration circuits
    extrapolates: bool = False  # if so, it needs folded circuits
    # From the scales and the name of the extrapolation to a weight for each scale that it uses.
    weights: Callable[[Sequence[float], str], np.ndarray] = _scale_one_alone


RAW = Mitigation("raw", "no mitigation")
READOUT = Mitigation("readout", "readout correction", corrects_readout=True)
ZNE = Mitigation("zne", "ZNE", corrects_readout=True, extrapolates=True, weights=zero_noise_weights)

# From the plainest to the fullest.
MITIGATIONS = {mitigation.name: mitigation for mitigation in (RAW, READOUT, ZNE)}
