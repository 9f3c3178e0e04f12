"""Measure how the values bend with the noise scale, which a linear extrapolation misses.

Noise compounds, so a straight line falls short of the noiseless value. A parabola for each row would
double its error. One bend that is fitted across all rows costs next to nothing.
"""

from collections.abc import Iterable

import numpy as np
from numpy.polynomial import polynomial

from qnm_hw.hashing import RowIndex
from qnm_hw.mitigation.shifts import LEAST_ROWS, Shifts, sample_size
from qnm_hw.work import Measured, Setup


def measured_curvature(
    setup: Setup, pieces: Iterable[Measured], tiles: np.ndarray, rounds: int
) -> Shifts | None:
    """The coefficient of the squared scale, for a sample of rows. None with too few rows or scales."""
    scales = [template.scale or 1.0 for template in setup.templates]
    first = setup.templates[0]
    if len(set(scales)) < 3 or first.wide:
        return None
    wanted = sample_size(len(scales) * first.cells)
    parts = []
    for piece in pieces:
        index = RowIndex(piece[first][0][:wanted])
        histograms = np.zeros((len(scales), len(index), first.cells))
        for template, sums in zip(setup.templates, histograms, strict=True):
            values, counts = piece[template]
            places = index.find(values)
            rows = np.flatnonzero(places >= 0)
            np.add.at(sums, places[rows], counts.first_rounds(rounds).histograms[rows][:, tiles].sum(axis=1))
        parts.append(histograms)
        wanted -= len(index)
        if wanted <= 0:
            break
    joined = np.concatenate(parts, axis=1)
    if joined.shape[1] < LEAST_ROWS:
        return None
    shots = joined.sum(axis=2, keepdims=True)
    bends = np.tensordot(np.linalg.pinv(polynomial.polyvander(scales, 2))[2], joined / shots, 1)
    # The shares over all scales together have no noise in common with the bends.
    return Shifts(joined.sum(axis=0) / shots.sum(axis=0), bends, shots[-1, :, 0])
