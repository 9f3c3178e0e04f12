"""An overlap matrix that is fitted on training rows and read in blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

Block = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Noise alone gives eigenvalues up to twice the largest row norm of the standard errors.
# The rest is a margin for small matrices.
NOISE_EDGE = 2.4
ROUNDING = 1e-11  # eigenvalues below this share of the largest are the rounding errors of floats
# A state with less than this share of the usual self-overlap lies partly outside the fit's span.
OUTSIDE_SPAN = 0.9


@dataclass(frozen=True, eq=False)
class Fitted:
    """Overlaps after a fit, and what the fit found."""

    block: Block  # the overlaps of any rows with any training rows
    rank: int | None = None  # None where nothing was truncated
    spectrum: np.ndarray | None = None  # of the matrix that fixed the rank, the largest first
    floor: float | None = None
    name: str = "measured"  # says how much was removed, and finds the same candidate again
    measured: Fitted | None = None  # without denoising, for a model to extrapolate from


def averaged(fits: list[Fitted]) -> Fitted:
    """Average the fits of several views. The rank and spectrum are those of the first."""
    if len(fits) == 1:
        return fits[0]

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.mean([fit.block(rows, columns) for fit in fits], axis=0)

    measured = [fit.measured for fit in fits if fit.measured]
    name = ", ".join(fit.name for fit in fits)
    return replace(fits[0], block=block, name=name, measured=averaged(measured) if measured else None)


def noise_floor(noise: np.ndarray, spectrum: np.ndarray) -> float:
    """Give the largest eigenvalue that these standard errors, or rounding, explain."""
    return max(NOISE_EDGE * np.sqrt(np.square(noise).sum(axis=1).max()), ROUNDING * np.abs(spectrum).max())


def factor_block(features: np.ndarray) -> Block:
    """Give the blocks of `features @ features.T`, without ever holding the whole matrix."""
    return lambda rows, columns: features[rows] @ features[columns].T


def dense_block(matrix: np.ndarray) -> Block:
    """Give the blocks of a matrix."""
    return lambda rows, columns: matrix[np.ix_(rows, columns)]


def background(diagonal: np.ndarray, outcomes: float) -> float:
    """Estimate from the self-overlaps what depolarising noise adds to every inversion test.

    A state's overlap with itself is 1. What it lost is spread evenly over the other outcomes.
    """
    return float((1 - diagonal.mean()) / (outcomes - 1))


def unit_length(features: np.ndarray, usual: float) -> np.ndarray:
    """Restore the inversion test's unit diagonal, without stretching a state that the fit misses."""
    squared = np.square(features).sum(axis=1, keepdims=True)
    return features / np.sqrt(np.maximum(squared, max(OUTSIDE_SPAN * usual, ROUNDING)))
