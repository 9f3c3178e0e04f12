"""Denoise samples' overlaps with the landmarks, by a principal curve or by principal components.

States of one parameter lie on a curve, and those of several in a subspace. Noise across that shape tells
nothing about a state, and is removed.
"""

import numpy as np
from numpy.polynomial import legendre

# Noise alone gives singular values up to √rows + √columns (Marchenko and Pastur). This allows for chance.
EDGE_MARGIN = 1.2
DEGREES = range(2, 7)  # of the curve, the simplest first
FEWEST_PLACES = 2 * DEGREES.stop  # two for each coefficient; fewer do not fix a curve between them
STEPS = 3  # Gauss–Newton steps; the start is close
# A curve fits if its χ² for each degree of freedom is within this, and four standard deviations, of 1.
MISFIT = 0.05
OFF_THE_SHAPE = 9.0  # χ² for each degree of freedom: three standard errors in every direction
LEAST_NOISE = 0.1  # of the mean, so that no entry gets all the weight


def smoothed(
    points: np.ndarray, noise: np.ndarray, train: np.ndarray, most_directions: int, every_row: bool = False
) -> np.ndarray:
    """Project the rows onto a curve through the training rows or, if none fits, onto a subspace.

    Args:
        points: A row of measured overlaps for each sample.
        noise: Their standard errors.
        train: The rows that fix the shape.
        most_directions: Of the subspace.
        every_row: Whether to project even a row that lies far from the shape. By default it stays as it
            was measured, since its state is unlike the others.
    """
    columns = points.shape[1]
    if not noise[train].any() or columns < 2 or len(train) < max(2 * columns, FEWEST_PLACES):
        return points
    noise = noise.clip(LEAST_NOISE * noise[train].mean())
    centre, scale = points[train].mean(axis=0), np.sqrt(np.square(noise[train]).mean(axis=0))
    white = (points - centre) / scale
    _, strengths, directions = np.linalg.svd(white[train], full_matrices=False)
    rank = np.count_nonzero(strengths > noise_edge(len(train), columns))
    if rank and len(np.unique(points[train], axis=0)) >= FEWEST_PLACES:
        for degree in DEGREES:
            fitted = _on_curve(points, noise, train, white @ directions[0], degree)
            if _is_noise(((points - fitted) / noise)[train]):
                return fitted if every_row else _where_near(fitted, points, noise, columns - 1)
    kept = directions[: np.clip(rank, 1, most_directions)]
    fitted = centre + white @ kept.T @ kept * scale
    return fitted if every_row else _where_near(fitted, points, scale, columns - len(kept))


def _where_near(fitted: np.ndarray, points: np.ndarray, noise: np.ndarray, freedom: int) -> np.ndarray:
    """Take the fitted row where noise explains its distance from the measured one."""
    near = np.square((points - fitted) / noise).sum(axis=1) < OFF_THE_SHAPE * (freedom + 1)
    return np.where(near[:, None], fitted, points)


def noise_edge(rows: int, columns: int) -> float:
    """Give the largest singular value that noise of unit variance explains in a matrix of this shape."""
    return EDGE_MARGIN * (np.sqrt(rows) + np.sqrt(columns))


def _is_noise(misses: np.ndarray) -> bool:
    """Tell whether a curve's misses, in standard errors, are small and show no second parameter."""
    rows, columns = misses.shape
    freedom = rows * (columns - 1)
    is_small = np.square(misses).sum() / freedom < 1 + MISFIT + 4 * np.sqrt(2 / freedom)
    return bool(is_small and np.linalg.norm(misses, 2) < noise_edge(rows, columns))


def _on_curve(
    points: np.ndarray, noise: np.ndarray, train: np.ndarray, start: np.ndarray, degree: int
) -> np.ndarray:
    """Fit a polynomial curve, and give each row's nearest point on it, by the row's own error bars."""
    place = start / np.abs(start[train]).max()
    for _ in range(STEPS):
        terms = legendre.legvander(place[train], degree)
        weighted = terms.T / np.square(noise[train]).T[:, None]  # (columns, terms, rows)
        inverse = np.linalg.pinv(weighted @ terms, hermitian=True)
        curve = (inverse @ weighted @ points[train].T[:, :, None])[:, :, 0].T
        slope = legendre.legval(place, legendre.legder(curve)).T / noise
        miss = (points - legendre.legval(place, curve).T) / noise
        place = place + (slope * miss).sum(axis=1) / np.square(slope).sum(axis=1)
    return legendre.legval(place, curve).T
