"""The unit of work that planning, execution, the store and estimation hand to each other."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

REGISTER = "c"
# The values at which the calibration template prepares every measured qubit in 0, and in 1.
CALIBRATION_VALUES = np.array([[np.pi], [0.0]])


def parameter_name(column: int) -> str:
    """Templates name each parameter after its column, so the transpiler may drop some."""
    return f"p{column:05d}"


def used_columns(circuit: QuantumCircuit, values: np.ndarray) -> np.ndarray:
    """The columns of `values` that the circuit uses, in the order of `circuit.parameters`."""
    return values[:, [int(parameter.name[1:]) for parameter in circuit.parameters]]


def to_qpy(circuit: QuantumCircuit) -> bytes:
    from qiskit import qpy

    buffer = io.BytesIO()
    qpy.dump(circuit, buffer)
    return buffer.getvalue()


def from_qpy(data: bytes) -> QuantumCircuit:
    from qiskit import qpy

    return qpy.load(io.BytesIO(data))[0]


@dataclass(frozen=True, eq=False)
class Template:
    """A parameterised ISA circuit with one or more tiles, which all take the same values.

    Its one classical register, `REGISTER`, holds the bits of tile 0, then of tile 1, and so on.
    """

    qpy: bytes
    scale: float | None  # the noise scale that folding achieved; None for the readout calibration
    tiles: int
    bits: int  # measured on each tile
    seconds: float  # of QPU time for one execution, the delay between executions included

    @cached_property
    def circuit(self) -> QuantumCircuit:
        return from_qpy(self.qpy)

    def bindings(self, values: np.ndarray) -> np.ndarray:
        return used_columns(self.circuit, values)


@dataclass(frozen=True, eq=False)
class Setup:
    """One circuit compiled for one backend. It is frozen when its first run is stored."""

    backend: str
    simulated: bool | None  # None for imported counts of unstated origin
    qubits: list[list[int]]  # the physical qubits of each tile
    measured: list[list[int]]  # those that each tile reads out, in the order of its bits
    templates: tuple[Template, ...]  # one for each noise scale, scale 1 first
    calibration: Template | None  # None where readout is perfect


@dataclass(frozen=True, eq=False)
class Pub:
    """A template and the rows of values to run it with."""

    template: Template
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Piece:
    """One job: its own readout calibration, and every noise scale of its entries."""

    pubs: tuple[Pub, ...]
    shots: int  # 0 asks for exact probabilities
    seed: int  # for simulators and twirling; no two pieces of a setup share it
    seconds: float  # estimated QPU time, the job's overhead included

    @property
    def executions(self) -> int:
        return self.shots * sum(len(pub.values) for pub in self.pubs)


@dataclass(frozen=True, eq=False)
class Counts:
    """What came back for one `Pub`."""

    # Shaped (rows, tiles, 2**bits); a tile's bit k is bit k of the outcome's index.
    # Floats are exact probabilities.
    histograms: np.ndarray
    # From a device: every shot, as `BitArray.array` packs it, shaped (rows, shots, bytes).
    bit_strings: np.ndarray | None = None
    # Variance of the counts over that of independent shots. Twirling raises it above 1.
    dispersion: float = 1.0

    @property
    def exact(self) -> bool:
        return self.histograms.dtype.kind == "f"


# A piece that is done: for each of its templates, the rows of values and their counts.
Measured = dict[Template, tuple[np.ndarray, Counts]]
