"""Outcome probabilities as trigonometric polynomials of a template's parameters.

The noise of a gate does not depend on its angle. So where every angle is linear in the parameters,
the frequencies can be read off the circuit, and a small grid fixes the probabilities exactly.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import lcm, prod

import numpy as np
from qiskit.circuit import ParameterExpression

from qnm_hw.measure.offline.parts import Step
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.physics.angles import column_of

Simulate = Callable[[np.ndarray, Runner], np.ndarray]  # from rows of values to their probabilities
# Each angle of these gates has the frequency 1. A controlled rotation has 1/2 as well.
ROTATIONS = {"rx", "ry", "rz", "p", "u", "u1", "u2", "u3", "rxx", "ryy", "rzz", "rzx", "cp"}


@dataclass(frozen=True)
class Axis:
    """The harmonics of one parameter, and as many points as fix them."""

    frequency: float
    degree: int

    @property
    def points(self) -> np.ndarray:
        size = 2 * self.degree + 1
        return 2 * np.pi / self.frequency * np.arange(size) / size

    def waves(self, values: np.ndarray) -> np.ndarray:
        first = np.exp(1j * self.frequency * values)[:, None]
        harmonics = np.cumprod(np.broadcast_to(first, (len(values), self.degree)), axis=1)
        return np.hstack([np.ones((len(values), 1)), harmonics.real, harmonics.imag])


@dataclass(frozen=True, eq=False)
class Levels:
    """Stands in for the axis of a parameter that takes only a few values, as a landmark's does."""

    points: np.ndarray

    def waves(self, values: np.ndarray) -> np.ndarray:
        return (values[:, None] == self.points).astype(float)


Axes = Sequence[Axis | Levels]


def spectrum(steps: Sequence[Step]) -> dict[int, Axis] | None:
    """An axis for each column, or None if some angle is not linear or the slopes share no period."""
    if any(step.gate and step.gate.is_parameterized() and step.gate.name not in ROTATIONS for step in steps):
        return None
    slopes: dict[int, list[float]] = defaultdict(list)
    for angle in (angle for step in steps if step.gate for angle in step.gate.params):
        for parameter in angle.parameters if isinstance(angle, ParameterExpression) else ():
            try:
                slopes[column_of(parameter)].append(abs(float(angle.gradient(parameter))))
            except (TypeError, RuntimeError):  # the slope has parameters of its own, or does not exist
                return None
    axes = {}
    for column, found in sorted(slopes.items()):
        unit = max(found) or 1.0
        ratios = [Fraction(slope / unit).limit_denominator(64) for slope in found]
        if not np.allclose(np.array(ratios, dtype=float) * unit, found, rtol=1e-13, atol=0):
            return None
        divisor = lcm(*(ratio.denominator for ratio in ratios))
        axes[column] = Axis(unit / divisor, int(sum(ratios) * divisor))
    return axes


def grid_size(axes: Axes) -> int:
    return prod(len(axis.points) for axis in axes)


def grid(axes: Axes) -> np.ndarray:
    return np.stack(np.meshgrid(*(axis.points for axis in axes), indexing="ij"), axis=-1).reshape(
        -1, len(axes)
    )


class Interpolant:
    """The trigonometric polynomials through values on a grid."""

    def __init__(self, axes: Axes, on_grid: np.ndarray) -> None:
        self._axes = axes
        coefficients = on_grid.reshape(*(len(axis.points) for axis in axes), -1)
        for k, axis in enumerate(axes):
            to_waves = np.linalg.inv(axis.waves(axis.points))
            coefficients = np.moveaxis(np.tensordot(to_waves, coefficients, (1, k)), 0, k)
        self._coefficients = coefficients.reshape(len(coefficients), -1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        at_once = max(1, 2**19 // self._coefficients.shape[1])
        return np.concatenate([self._at(values[k : k + at_once]) for k in range(0, len(values), at_once)])

    def _at(self, values: np.ndarray) -> np.ndarray:
        result = self._axes[0].waves(values[:, 0]) @ self._coefficients
        for axis, column in zip(self._axes[1:], values.T[1:], strict=True):
            waves = axis.waves(column)
            result = (waves[:, None] @ result.reshape(*waves.shape, -1))[:, 0]
        return result


class OnGrid:
    """The route that simulates a grid, and the rows that it does not cover."""

    def __init__(
        self,
        axes: dict[int, Axis | Levels],
        rows: np.ndarray,
        covered: np.ndarray,
        each: float,
        simulate: Simulate,
    ) -> None:
        self._columns, self._axes = list(axes), list(axes.values())
        self._rows, self._covered, self._simulate = rows, covered, simulate
        self.seconds = (grid_size(self._axes) + np.count_nonzero(~covered)) * each

    def table(self, name: object, runner: Runner) -> np.ndarray:
        """The probabilities, shaped (rows, copies, starts, outcomes)."""
        points = np.zeros((grid_size(self._axes), self._rows.shape[1]))
        points[:, self._columns] = grid(self._axes)
        simulated = self._simulate(np.vstack([points, self._rows[~self._covered]]), runner)
        on_grid, others = np.split(simulated, [len(points)])
        found = Interpolant(self._axes, on_grid)(self._rows[:, self._columns]).reshape(-1, *on_grid.shape[1:])
        found[~self._covered] = others
        return found


def routes_by_grid(
    steps: Sequence[Step], rows: np.ndarray, each: float, simulate: Simulate
) -> Iterator[OnGrid]:
    """Find the grids that serve these distinct rows, where simulating one takes `each` seconds."""
    axes = spectrum(steps)
    if not axes:
        return
    *others, last = axes
    other_points = grid_size([axes[column] for column in others])
    if other_points >= len(rows):
        return
    yield OnGrid({**axes}, rows, np.ones(len(rows), dtype=bool), each, simulate)
    # Rows that share their last value need a grid over the other parameters only.
    lasts, counts = np.unique(rows[:, last], return_counts=True)
    levels = Levels(lasts[counts > other_points])
    if len(levels.points):
        yield OnGrid({**axes, last: levels}, rows, np.isin(rows[:, last], levels.points), each, simulate)
