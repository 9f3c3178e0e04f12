"""Take the noise out of samples' overlaps with the landmarks, by fitting the shape that they lie on."""

import numpy as np
from numpy.polynomial import legendre

EDGE_MARGIN = 1.2
DEGREES = range(2, 7)
STEPS = 3
# A curve fits if its χ² for each degree of freedom is within this, and four standard deviations, of 1.
MISFIT = 0.05
OFF_THE_CURVE = 9.0  # a row with a larger χ² for each degree of freedom stays as it was measured


def smoothed(points: np.ndarray, noise: np.ndarray, train: np.ndarray, most_directions: int) -> np.ndarray:
    """Project every row onto a curve through the training rows or, if none fits, onto a subspace."""
    columns = points.shape[1]
    if not noise[train].any() or columns < 2 or len(train) < 2 * max(columns, DEGREES.stop):
        return points
    noise = noise.clip(0.1 * noise[train].mean())
    centre, scale = points[train].mean(axis=0), np.sqrt(np.square(noise[train]).mean(axis=0))
    white = (points - centre) / scale
    _, strengths, directions = np.linalg.svd(white[train], full_matrices=False)
    rank = np.count_nonzero(strengths > EDGE_MARGIN * (np.sqrt(len(train)) + np.sqrt(columns)))
    # Samples that take only a few places do not fix a curve between them.
    if rank and len(np.unique(points[train], axis=0)) >= 2 * DEGREES.stop:
        for degree in DEGREES:
            fitted = _on_curve(points, noise, train, white @ directions[0], degree)
            misfit = np.square((points - fitted) / noise).sum(axis=1) / (columns - 1)
            if misfit[train].mean() < 1 + MISFIT + 4 * np.sqrt(2 / len(train) / (columns - 1)):
                return np.where((misfit < OFF_THE_CURVE)[:, None], fitted, points)
    kept = directions[: np.clip(rank, 1, most_directions)]
    return centre + white @ kept.T @ kept * scale


def _on_curve(
    points: np.ndarray, noise: np.ndarray, train: np.ndarray, start: np.ndarray, degree: int
) -> np.ndarray:
    """States of one parameter lie on a curve. Each row's place on it is weighted by its own error bars."""
    place = start / np.abs(start[train]).max()
    for _ in range(STEPS):
        curve = np.linalg.lstsq(legendre.legvander(place[train], degree), points[train])[0]
        slope = legendre.legval(place, legendre.legder(curve)).T / noise
        miss = (points - legendre.legval(place, curve).T) / noise
        place = place + (slope * miss).sum(axis=1) / np.square(slope).sum(axis=1)
    return legendre.legval(place, curve).T
