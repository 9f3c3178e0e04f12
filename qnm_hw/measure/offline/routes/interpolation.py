"""Outcome probabilities as trigonometric polynomials of a template's parameters.

The noise of a gate does not depend on its angle. So where every angle is linear in the parameters,
the frequencies can be read off the circuit, and a small grid fixes the probabilities exactly.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import lcm, prod

import numpy as np
from qiskit.circuit import ParameterExpression

from qnm_hw.measure.offline.parts import Step
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.physics.angles import column_of

Simulate = Callable[[np.ndarray, Runner], np.ndarray]  # from rows of values to their probabilities
# Each angle of these gates has the frequency 1. A controlled rotation has 1/2 as well.
ROTATIONS = {"rx", "ry", "rz", "p", "u", "u1", "u2", "u3", "rxx", "ryy", "rzz", "rzx", "cp"}
TERMS_AT_ONCE = 2**19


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


class OnGrid:
    """The route that simulates a grid, and interpolates the rows.

    Args:
        axes: The harmonics of each column that the circuit uses.
        rows: The distinct rows of values.
        each: The seconds that simulating one row takes.
        simulate: Gives the probabilities of rows.
    """

    def __init__(self, axes: dict[int, Axis], rows: np.ndarray, each: float, simulate: Simulate) -> None:
        self._columns, self._axes = list(axes), list(axes.values())
        self._rows, self._simulate = rows, simulate
        self._shape = [2 * axis.degree + 1 for axis in self._axes]
        self.seconds = prod(map(float, self._shape)) * each

    def table(self, name: object, runner: Runner) -> np.ndarray:
        """The probabilities, shaped (rows, copies, starts, outcomes)."""
        points = np.zeros((prod(self._shape), self._rows.shape[1]))
        points[:, self._columns] = list(product(*(axis.points for axis in self._axes)))
        on_grid = self._simulate(points, runner)
        coefficients = on_grid.reshape(*self._shape, -1)
        for k, axis in enumerate(self._axes):
            to_waves = np.linalg.inv(axis.waves(axis.points))
            coefficients = np.moveaxis(np.tensordot(to_waves, coefficients, (1, k)), 0, k)
        coefficients = coefficients.reshape(len(coefficients), -1)
        values, at_once = self._rows[:, self._columns], max(1, TERMS_AT_ONCE // coefficients.shape[1])
        found = [self._at(values[k : k + at_once], coefficients) for k in range(0, len(values), at_once)]
        return np.concatenate(found).reshape(-1, *on_grid.shape[1:])

    def _at(self, values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        result = self._axes[0].waves(values[:, 0]) @ coefficients
        for axis, column in zip(self._axes[1:], values.T[1:], strict=True):
            waves = axis.waves(column)
            result = (waves[:, None] @ result.reshape(*waves.shape, -1))[:, 0]
        return result
