"""From rows of data to states: as amplitudes for the simulator, and as a template's values for a backend."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from qnm_hw.errors import InputError
from qnm_hw.physics.amplitudes import amplitude_angles, append_amplitudes
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.spec import Count, Positive, Table

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_QUBITS = 16
MAX_FEATURES = 4095  # with the pad, the amplitudes of 12 qubits
ROUNDING = 1e-12  # a column that varies by a smaller share of its size is constant
# The scale of a column that was constant in training. The model learned nothing about it, so it stays zero.
IGNORED = float(np.finfo(float).max)
Width = Annotated[Count, Field(le=MAX_QUBITS)]


class RowError(InputError):
    """A fault of one row. A caller that read the rows from a file can name the line instead."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row, self.fault = row, fault

    def __str__(self) -> str:
        return f"Row {self.row} of X, counting from 0: {self.fault}"


class AmplitudeEncoding(Table):
    """Each copy holds the standardised features and then a constant pad, divided by their length.

    The pad keeps what normalising would lose, a row's length and sign, and gives the model linear terms.
    """

    kind: Literal["amplitude"] = "amplitude"
    mean: tuple[float, ...]
    scale: tuple[Positive, ...]
    pad: float  # the value of each amplitude after the features
    width: Width  # the qubits of one copy
    copies: Width

    @classmethod
    def fit(cls, X: np.ndarray, copies: int, standardize: bool, measured: int) -> AmplitudeEncoding:
        from sklearn.preprocessing import StandardScaler

        features = X.shape[1]
        if features > MAX_FEATURES:
            raise InputError(
                f"There are {features:,} features; the limit is {MAX_FEATURES:,}. Select or combine features."
            )
        amplitudes = features + 1 if standardize else features  # at least one is the pad
        width = max((amplitudes - 1).bit_length(), ceil(measured / copies))
        _check_qubits(width, copies, f"{features} features")
        mean, scale, pad = np.zeros(features), np.ones(features), 0.0
        if standardize:
            largest = np.abs(X).max(axis=0)  # squares of very large or small values would overflow
            largest[largest == 0] = 1
            scaler = StandardScaler().fit(X / largest)
            mean, scale = scaler.mean_ * largest, scaler.scale_ * largest
            scale[np.ptp(X / largest, axis=0) < ROUNDING] = IGNORED
            # A typical row has the length features**0.5. More features need a relatively longer pad,
            # because their quadratic terms outnumber the linear ones and would be overfitted.
            pad = features**0.75 / np.sqrt(2**width - features)
        return cls(mean=tuple(mean), scale=tuple(scale), pad=pad, width=width, copies=copies)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.mean) == len(self.scale) <= 2**self.width <= MAX_FEATURES + 1:
            raise ValueError("mean, scale and width do not agree.")
        _check_qubits(self.width, self.copies, f"{self.features} features")
        return self

    @property
    def features(self) -> int:
        return len(self.mean)

    @property
    def qubits(self) -> int:
        return self.width * self.copies

    @property
    def accessible(self) -> int:
        return self.qubits

    @property
    def columns(self) -> int:
        return 2**self.width - 1

    def check(self, X: np.ndarray) -> None:
        if not self.pad and (zero := np.equal(X, self.mean).all(axis=1)).any():
            raise RowError(
                int(zero.argmax()),
                "every feature is zero, and no state has such amplitudes. "
                "Remove the row, or turn standardize on.",
            )

    def distances(self, X: np.ndarray) -> np.ndarray:
        """How many standard deviations each value lies from the training mean. Zero without `standardize`."""
        return np.abs(X - self.mean) / self.scale if self.pad else np.zeros_like(X)

    def states(self, X: np.ndarray) -> np.ndarray:
        return _product(self._amplitudes(X)[:, None, :], self.copies)

    def values(self, X: np.ndarray) -> np.ndarray:
        return amplitude_angles(self._amplitudes(X))

    def append(self, circuit: QuantumCircuit, values: Sequence[Any]) -> None:
        for first in range(0, self.qubits, self.width):
            append_amplitudes(circuit, values, range(first, first + self.width))

    def _amplitudes(self, X: np.ndarray) -> np.ndarray:
        vectors = np.full((len(X), 2**self.width), self.pad)
        vectors[:, : self.features] = ((X - self.mean) / self.scale).clip(-1e300, 1e300)
        vectors /= np.abs(vectors).max(axis=1, keepdims=True)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class ChannelEncoding(Table):
    """Each copy is the channel's own circuit. The systems are the low qubits, their environments the high."""

    kind: Literal["amplitude_damping", "phase_damping"]
    environment: bool  # whether the classifier may act on the environments
    copies: Width

    @classmethod
    def fit(cls, X: np.ndarray, kind: Any, environment: bool, copies: int) -> ChannelEncoding:
        if X.shape[1] != 1:
            raise InputError(f"The {kind} encoding takes one column, the angle θ, not {X.shape[1]}.")
        _check_qubits(2, copies, "A system and its environment")
        return cls(kind=kind, environment=environment, copies=copies)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_qubits(2, self.copies, "A system and its environment")
        return self

    @property
    def features(self) -> int:
        return 1

    @property
    def qubits(self) -> int:
        return 2 * self.copies

    @property
    def accessible(self) -> int:
        return self.qubits if self.environment else self.copies

    @property
    def columns(self) -> int:
        return 1

    def check(self, X: np.ndarray) -> None:
        """Every angle gives a state."""

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Angles are not standardised."""
        return np.zeros_like(X)

    def states(self, X: np.ndarray) -> np.ndarray:
        return _product((_waves(X) @ self._coefficients).reshape(-1, 2, 2), self.copies)

    def values(self, X: np.ndarray) -> np.ndarray:
        return X

    def append(self, circuit: QuantumCircuit, values: Sequence[Any]) -> None:
        for copy in range(self.copies):
            circuit.compose(self._circuit(values[0]), [copy, self.copies + copy], inplace=True)

    def _circuit(self, angle: Any) -> QuantumCircuit:
        from qnm_hw.physics.channel_states import channel_circuit  # loads Qiskit

        return channel_circuit(CHANNELS[self.kind]).assign_parameters([angle])

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """Fit the amplitudes as a + b cos(θ/2) + c sin(θ/2), which is exact for one real rotation."""
        from qiskit.quantum_info import Statevector

        angles = np.array([0, np.pi, 2 * np.pi])
        states = [Statevector(self._circuit(angle)).data.real for angle in angles]
        return np.linalg.solve(_waves(angles[:, None]), states)


Encoding = AmplitudeEncoding | ChannelEncoding


def _waves(angles: np.ndarray) -> np.ndarray:
    return np.hstack([np.ones_like(angles), np.cos(angles / 2), np.sin(angles / 2)])


def _product(single: np.ndarray, copies: int) -> np.ndarray:
    """Give the tensor power of amplitudes shaped (rows, environment, system), with the environments high."""
    rows, environment, system = single.shape
    state = single
    for copy in range(2, copies + 1):
        state = np.einsum("rab,rcd->racbd", state, single).reshape(rows, environment**copy, system**copy)
    return state.reshape(rows, -1)


def _check_qubits(width: int, copies: int, what: str) -> None:
    if width * copies > MAX_QUBITS:
        raise InputError(
            f"{what} on {copies} copies take {width * copies} qubits; the limit is {MAX_QUBITS}. "
            f"Use at most {MAX_QUBITS // width} copies."
        )
