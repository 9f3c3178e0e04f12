"""Outcome probabilities as trigonometric polynomials of a template's parameters.

The noise of a gate does not depend on its angle. So where every angle is linear in the parameters,
the frequencies can be read off the circuit, and a small grid fixes the probabilities exactly.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import lcm, prod

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression


@dataclass(frozen=True)
class Axis:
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


def spectrum(circuit: QuantumCircuit) -> list[Axis] | None:
    """An axis for each parameter, or None if some angle is not linear or the slopes share no period."""
    slopes: dict[Parameter, list[float]] = defaultdict(list)
    for step in circuit.data:
        for angle in step.params:
            for parameter in angle.parameters if isinstance(angle, ParameterExpression) else ():
                try:
                    slopes[parameter].append(abs(float(angle.gradient(parameter))))
                except (TypeError, RuntimeError):  # the slope has parameters of its own, or does not exist
                    return None
    axes = []
    for parameter in circuit.parameters:
        unit = max(slopes[parameter]) or 1.0
        ratios = [Fraction(slope / unit).limit_denominator(64) for slope in slopes[parameter]]
        if not np.allclose(np.array(ratios, dtype=float) * unit, slopes[parameter], rtol=1e-13, atol=0):
            return None
        steps = lcm(*(ratio.denominator for ratio in ratios))
        axes.append(Axis(unit / steps, int(sum(ratios) * steps)))
    return axes


def grid_size(axes: Axes) -> int:
    return prod(len(axis.points) for axis in axes)


def grid(axes: Axes) -> np.ndarray:
    return np.stack(np.meshgrid(*(axis.points for axis in axes), indexing="ij"), axis=-1).reshape(
        -1, len(axes)
    )


class Interpolant:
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
