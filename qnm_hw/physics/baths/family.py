"""The baths of one job: a kind of bath, and the ranges over which its parameters vary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw.errors import InputError
from qnm_hw.physics.ambiguity import SAME_LABEL, parameter_grid
from qnm_hw.physics.baths.base import Bath, BathParameter
from qnm_hw.physics.revivals import LARGEST_COHERENCE

# These three fix the samples of a job with several parameters. A change would buy stored runs again.
SURVEYED_POINTS = 2_048
CHOSEN_POINTS = 500  # of the surveyed ones. Further samples fill the ranges evenly
LABEL_WEIGHT = 5  # the labels' range counts as this many parameter ranges; 3 to 10 serve alike


@dataclass(frozen=True, eq=False)
class BathFamily:
    """One bath of the family is a point: a row with a column for each parameter that varies."""

    bath: Bath
    ranges: Mapping[str, tuple[float, float]]  # of every parameter. A fixed one has equal ends

    @property
    def varying(self) -> list[BathParameter]:
        """The parameters that the columns of a point stand for."""
        return [parameter for parameter in self.bath.parameters if np.ptp(self.ranges[parameter.name]) > 0]

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest point."""
        return np.transpose([self.ranges[parameter.name] for parameter in self.varying])

    def spread(self, count: int) -> np.ndarray:
        """Choose points that cover the ranges. One parameter is spaced evenly.

        With several, even spacing would leave the corner where the label changes all but empty. So each
        point lies as far as possible from the earlier ones, in parameters and label together.
        """
        low, high = self.bounds
        if len(low) == 1:
            return np.linspace(low[0], high[0], count)[:, None]
        points, labels = self.survey
        # Rounded, so that a machine whose last digits differ makes the same choice.
        heights = (LABEL_WEIGHT * labels / max(np.ptp(labels), SAME_LABEL)).round(4)
        places = np.column_stack([(points - low) / (high - low), heights])
        distances, chosen = np.full(len(points), np.inf), []
        for _ in range(min(count, CHOSEN_POINTS)):
            chosen.append(int(distances.round(9).argmax()))
            distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
        rest = low + (high - low) * _halton(len(low), count - len(chosen))
        return np.concatenate([points[chosen], rest])

    @cached_property
    def survey(self) -> tuple[np.ndarray, np.ndarray]:
        """Many points that stand for the whole of the ranges, and their labels."""
        low, high = self.bounds
        if len(low) == 1:
            points = parameter_grid(low[0], high[0])[:, None]
        else:
            # Chebyshev's spacing puts more of them near the edges, where a model has the least to go on.
            inside = np.sin(np.pi / 2 * _halton(len(low), SURVEYED_POINTS)) ** 2
            shares = np.concatenate([list(np.ndindex((2,) * len(low))), inside.round(9)])
            points = (low + (high - low) * shares).clip(low, high)
        return points, self.labels(points)

    def coherence(self, points: ArrayLike, times: Sequence[float]) -> np.ndarray:
        """Give c, shaped (points, times)."""
        values = {name: column[:, None] for name, column in self._values(points).items()}
        with np.errstate(over="ignore", invalid="ignore"):  # refused below, with the values
            coherence = self.bath.coherence(np.asarray(times, dtype=float), **values)
        if (impossible := ~(np.abs(coherence) <= LARGEST_COHERENCE)).any():
            point, time = np.argwhere(impossible)[0]
            raise InputError(
                f"data.bath: c is {coherence[point, time]:.4g} at time {times[time]:g} for "
                f"{self.describe(np.asarray(points)[point])}. A coherence starts at 1, and never exceeds it."
            )
        return coherence

    def labels(self, points: ArrayLike) -> np.ndarray:
        """Give each point's non-Markovianity."""
        return self.bath.non_markovianity(**self._values(points))

    def classes(self, points: ArrayLike, labels: np.ndarray) -> np.ndarray:
        """Tell which points are non-Markovian, given their labels."""
        if self.bath.is_non_markovian is None:
            return labels > 0
        return self.bath.is_non_markovian(**self._values(points))

    def check(self, points: ArrayLike, key: str) -> None:
        """Refuse points that the bath's formulas do not hold for. `key` says where the user wrote them."""
        values = self._values(points)
        for parameter in self.bath.parameters:
            (low, high), column = parameter.allowed, values[parameter.name]
            if len(bad := column[(column < low) | (column > high)]):
                allowed = f"above {low:g}" if np.isinf(high) else f"from {low:g} to {high:g}"
                raise InputError(
                    f"{key}: {parameter.symbol} = {bad[0]:g} is not allowed. Use finite values {allowed}."
                )

    def describe(self, point: ArrayLike) -> str:
        """Write a point with its parameters' symbols."""
        values = zip(self.varying, np.ravel(point), strict=True)
        return ", ".join(f"{parameter.symbol} = {value:.3g}" for parameter, value in values)

    def _values(self, points: ArrayLike) -> dict[str, np.ndarray]:
        names = [parameter.name for parameter in self.varying]
        columns = np.asarray(points, dtype=float).reshape(-1, len(names)).T
        fixed = {name: np.full(columns.shape[1], float(low)) for name, (low, _) in self.ranges.items()}
        return fixed | dict(zip(names, columns, strict=True))


def _halton(dimensions: int, count: int) -> np.ndarray:
    from scipy.stats import qmc

    return qmc.Halton(dimensions, scramble=False).random(count + 1)[1:]  # the first point is a corner
