"""Zero-noise extrapolation as a weighted sum, so that error bars follow from the weights."""

import warnings
from collections.abc import Sequence

import numpy as np


def zero_noise_weights(scales: Sequence[float], method: str) -> np.ndarray:
    """Both fits are linear in the data, so extrapolating the identity matrix gives the weights."""
    from mitiq.zne.inference import ExtrapolationWarning, LinearFactory, RichardsonFactory

    factory = RichardsonFactory if method == "richardson" else LinearFactory
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)  # close scales show in the error bars
        return np.array([factory.extrapolate(list(scales), row.tolist()) for row in np.eye(len(scales))])
