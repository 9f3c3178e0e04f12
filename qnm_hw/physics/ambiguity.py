"""Whether the states at the chosen times identify a bath's non-Markovianity."""

import numpy as np

CURVE_POINTS = 800  # that stand for the whole range of one parameter
SAME_LABEL, SAME_STATE = 1e-6, 1e-5
# Among scattered baths no two states are quite equal. Two count as confused when their labels differ by over
# a twentieth of all labels' range, and the whole range would, at that slope, fit into this change of c.
# It is the error of one tomography with 10,000 shots.
NOTABLE_SHARE, RESOLUTION = 0.05, 0.01
NEIGHBOURS = 8


def parameter_grid(low: float, high: float) -> np.ndarray:
    """Cover one parameter's range. Rates matter by their ratios, so small values get more points."""
    if low < 0:
        return np.linspace(low, high, CURVE_POINTS)
    return np.geomspace(low or high / 1000, high, CURVE_POINTS)


def _some_angle_is_monotonic(angles: np.ndarray) -> bool:
    """Tell whether one column alone identifies each point of a `parameter_grid`."""
    moves = np.diff(angles, axis=0)
    return bool(((moves >= -2e-12).all(axis=0) | (moves <= 2e-12).all(axis=0)).any())


def crossing(angles: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> tuple[int, int] | None:
    """Find two points of a `parameter_grid` with the same angles, and different labels or classes."""
    if _some_angle_is_monotonic(angles):
        return None
    from scipy.spatial import distance_matrix

    # The curve meets itself where two points are within a step in space, yet far apart along it.
    steps = np.linalg.norm(np.diff(angles, axis=0), axis=1)
    along = np.concatenate([[0], np.cumsum(steps)])
    reach = np.gradient(along)[:, None] + np.gradient(along)
    meets = (distance_matrix(angles, angles) <= reach / 2) & (np.abs(along[:, None] - along) > 2 * reach)
    # Just past the boundary the label is all but zero, yet the verdict differs.
    labels = labels + 2 * SAME_LABEL * classes
    gap = np.abs(labels[:, None] - labels) * meets
    if gap.max() <= SAME_LABEL:
        return None
    first, second = np.unravel_index(gap.argmax(), gap.shape)
    return int(first), int(second)


def confused_pair(coherence: np.ndarray, labels: np.ndarray) -> tuple[int, int] | None:
    """Find two of any baths with nearly the same c at every time, and clearly different labels."""
    distances, others, gaps = _neighbours(coherence, labels)
    confused = (gaps > NOTABLE_SHARE) & (distances < RESOLUTION * gaps)
    if not confused.any():
        return None
    first, place = np.unravel_index((gaps * confused).argmax(), gaps.shape)
    return int(first), int(others[first, place])


def confusion(coherence: np.ndarray, labels: np.ndarray) -> float:
    """Score times by the label's mean squared slope between neighbours, which scales a model's error."""
    distances, _, gaps = _neighbours(coherence, labels)
    return float(np.mean(gaps**2 / (distances**2 + SAME_STATE**2)))


def _neighbours(coherence: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each bath's nearest: their distances, their numbers, and the share by which labels differ."""
    from scipy.spatial import KDTree

    points = np.hstack([coherence.real, coherence.imag])
    distances, others = KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))
    return distances, others, np.abs(labels[others] - labels[:, None]) / max(np.ptp(labels), SAME_LABEL)
