"""Whether the state at the chosen times identifies the channel's non-Markovianity."""

from collections.abc import Sequence

import numpy as np

from qnm_hw.physics.channels import Channel

GRID = 800
SAME_LABEL = 1e-6


def _grid(low: float, high: float) -> np.ndarray:
    return np.geomspace(low or high / 1000, high, GRID)


def _some_angle_is_monotonic(angles: np.ndarray) -> bool:
    moves = np.diff(angles, axis=0)
    return bool(((moves >= -1e-12).all(axis=0) | (moves <= 1e-12).all(axis=0)).any())


def confusable_pair(
    channel: Channel, low: float, high: float, times: Sequence[float]
) -> tuple[float, float] | None:
    """Two parameters in the range with the same angles and different labels, if there are any."""
    grid = _grid(low, high)
    angles = channel.angle(grid[:, None], np.asarray(times))
    if _some_angle_is_monotonic(angles):
        return None
    # The curve meets itself where two points are within a step in space, yet far apart along it.
    steps = np.linalg.norm(np.diff(angles, axis=0), axis=1)
    along = np.concatenate([[0], np.cumsum(steps)])
    reach = np.gradient(along)[:, None] + np.gradient(along)
    distance = np.linalg.norm(angles[:, None] - angles, axis=-1)
    meets = (distance <= reach / 2) & (np.abs(along[:, None] - along) > 2 * reach)
    labels = channel.non_markovianity(grid)
    # Just past the boundary the label is all but zero, yet the verdict differs.
    labels = labels + 2 * SAME_LABEL * channel.is_non_markovian(grid)
    gap = np.abs(labels[:, None] - labels) * meets
    if gap.max() <= SAME_LABEL:
        return None
    first, second = np.unravel_index(gap.argmax(), gap.shape)
    return float(grid[first]), float(grid[second])


def identifying_time(channel: Channel, low: float, high: float, below: float) -> float:
    """A shorter time, to two digits, at which every parameter in the range has its own angle."""
    time = below
    while True:
        time = float(f"{min(0.85 * time, 100):.2g}")
        if _some_angle_is_monotonic(channel.angle(_grid(low, high), time)):
            return time
