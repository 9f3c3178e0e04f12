"""The units of work that planning, execution, the store and estimation hand to each other.

A `Setup` holds the `Template`s of one circuit on one backend. A `Pub` is a template with rows of values,
and a `Piece` is the pubs of one job. Each pub comes back as `Counts`.
"""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import QnmError

if TYPE_CHECKING:
    from qiskit.circuit import CircuitInstruction, QuantumCircuit

REGISTER = "c"
BIT_STRINGS = {"wide": True}  # describes a narrow template whose shots are kept as a wide one's are
QPY_VERSION = 17  # the newest that Qiskit 2.3 reads, so that a co-author with it can open a run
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
    qpy.dump(circuit, buffer, version=QPY_VERSION)
    return buffer.getvalue()


def from_qpy(data: bytes) -> QuantumCircuit:
    from qiskit import qpy

    if qpy.get_qpy_version(io.BytesIO(data)) > qpy.QPY_VERSION:
        raise QnmError(
            "This run's circuits were stored by a newer Qiskit. Run `pip install --upgrade qiskit`."
        )
    return qpy.load(io.BytesIO(data))[0]


def in_rounds(
    one_round: QuantumCircuit,
    rounds: int | Sequence[Iterable[CircuitInstruction]],
    measure_reset: Collection[int] = (),
) -> QuantumCircuit:
    """Repeat a template's round, with a reset of the qubits under its last barrier in between.

    Args:
        one_round: The gates, a barrier and the measurements.
        rounds: Their number, or the instructions of each where they differ, as twirled ones do.
        measure_reset: The qubits that one instruction of this name measures and resets.
    """
    from qiskit.circuit import ClassicalRegister, Instruction, QuantumCircuit

    rounds = [list(one_round.data)] * rounds if isinstance(rounds, int) else rounds
    register = ClassicalRegister(len(rounds) * one_round.num_clbits, REGISTER)
    circuit = QuantumCircuit(*one_round.qregs, register)
    qubits = next((step.qubits for step in reversed(one_round.data) if step.name == "barrier"), ())
    read = {step.qubits[0] for step in one_round.get_instructions("measure")}
    at_once = read.intersection(one_round.qubits[qubit] for qubit in measure_reset)
    both = Instruction("measure_reset", 1, 1, [])
    for number, steps in enumerate(rounds):
        is_last = number == len(rounds) - 1
        for step in steps:
            if step.clbits:
                bit = register[number * one_round.num_clbits + one_round.find_bit(step.clbits[0]).index]
                operation = both if step.qubits[0] in at_once and not is_last else step.operation
                step = step.replace(operation, clbits=[bit])
            circuit._append(step)  # Qiskit's documented way to skip the checks, which take ten times as long
        if not is_last:
            circuit.reset([qubit for qubit in qubits if qubit not in at_once])
            circuit.barrier(qubits)
    return circuit


@dataclass(frozen=True, eq=False)
class Template:
    """A parameterised ISA circuit with one or more tiles, which all take the same values.

    Its one classical register, `REGISTER`, holds the bits of tile 0, then of tile 1, and so on.
    With several rounds it repeats its gates and measurements, and resets all qubits of its tiles in
    between. The register then holds round 0's bits, then round 1's.
    """

    qpy: bytes  # of one round: the gates, a barrier across all tiles, and the measurements
    scale: float | None  # the noise scale that folding achieved; None for the readout calibration
    tiles: int
    bits: int  # measured on each tile
    seconds: float  # of QPU time for one execution, the delay between executions included
    rounds: int = 1
    description: Mapping[str, Any] | None = None  # what its experiment made it for, such as a delay, as JSON

    @cached_property
    def one_round(self) -> QuantumCircuit:
        return from_qpy(self.qpy)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The circuit with all its rounds, before any twirling."""
        return in_rounds(self.one_round, self.rounds) if self.rounds > 1 else self.one_round

    @property
    def register_bits(self) -> int:
        return self.rounds * self.tiles * self.bits

    @property
    def wide(self) -> bool:
        """Whether a tile has too many outcomes to list, so that its histogram counts the number of ones."""
        return self.bits > limits.MEASURED_QUBITS or BIT_STRINGS.items() <= (self.description or {}).items()

    @property
    def cells(self) -> int:
        """The length of a tile's histogram."""
        return self.bits + 1 if self.wide else 2**self.bits

    @property
    def ones(self) -> np.ndarray:
        """How many bits read 1, for each cell of a histogram."""
        cells = np.arange(self.cells)
        return cells if self.wide else np.bitwise_count(cells).astype(int)

    def bindings(self, values: np.ndarray) -> np.ndarray:
        return used_columns(self.one_round, values)


def tile_bits(bit_strings: np.ndarray, template: Template) -> np.ndarray:
    """Unpack shots shaped (..., bytes) into zeros and ones shaped (..., rounds, tiles, bits)."""
    bits = np.unpackbits(bit_strings[..., ::-1], axis=-1, count=template.register_bits, bitorder="little")
    return bits.reshape(*bits.shape[:-1], template.rounds, template.tiles, template.bits)


@dataclass(frozen=True, eq=False)
class Anchors:
    """Calibration rows with known results. Jobs run them at every noise scale, among the entries."""

    values: np.ndarray
    probabilities: np.ndarray  # without noise, shaped (rows, cells)

    def rows(self, columns: int) -> np.ndarray:
        """The values, with zeros for the last columns where the circuit does not use them."""
        return np.pad(self.values, ((0, 0), (0, columns - self.values.shape[1])))


@dataclass(frozen=True, eq=False)
class Setup:
    """One circuit compiled for one backend. It is frozen when its first run is stored."""

    backend: str
    simulated: bool | None  # None for imported counts of unstated origin
    qubits: list[list[int]]  # the physical qubits of each tile
    measured: list[list[int]]  # those that each tile reads out, in the order of its bits
    templates: tuple[Template, ...]  # one for each noise scale, scale 1 first
    calibration: Template | None  # None where readout is perfect
    anchors: Anchors | None = None

    @property
    def probes(self) -> list[str]:
        """The ids of the probes that its tiles were chosen with. The calibration's description keeps them."""
        return (self.calibration and self.calibration.description or {}).get("probes", [])


@dataclass(frozen=True, eq=False)
class Pub:
    """A template and the rows of values to run it with."""

    template: Template
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Piece:
    """One job: its own readout calibration, and every noise scale of its entries."""

    pubs: tuple[Pub, ...]
    shots: int  # executions of each row, however many rounds they have; 0 asks for exact probabilities
    seed: int  # for simulators and twirling; no two pieces of a setup share it
    seconds: float  # estimated QPU time, the job's overhead included

    @property
    def executions(self) -> int:
        return self.shots * sum(len(pub.values) for pub in self.pubs)


@dataclass(frozen=True, eq=False)
class Counts:
    """What came back for one `Pub`."""

    # Shaped (rows, tiles, cells) and summed over rounds. A tile's bit k is bit k of the cell's index.
    # Floats are exact probabilities.
    histograms: np.ndarray
    # Every execution, as `BitArray.array` packs it, shaped (rows, executions, bytes). A simulation
    # keeps them only for wide tiles, whose readout cannot be corrected without them.
    bit_strings: np.ndarray | None = None
    # Variance of the counts over that of independent executions. Twirling raises it above 1.
    dispersion: float = 1.0
    # With several rounds: the histograms of each, shaped (rounds, rows, tiles, cells).
    by_round: np.ndarray | None = None
    # With several rounds, shaped (rounds, rows, cells). Count how often rounds 0 to k of one execution
    # fell into a cell. Entry k sums that count's squared deviations from its tile's mean, over executions
    # and tiles. Exact probabilities have none.
    scatter: np.ndarray | None = None

    @property
    def exact(self) -> bool:
        return self.histograms.dtype.kind == "f"

    @property
    def rounds(self) -> int:
        return 1 if self.by_round is None else len(self.by_round)

    @property
    def executions(self) -> int:
        """Of all rows together. Exact probabilities took none."""
        return 0 if self.exact else int(self.histograms[:, 0].sum(dtype=np.int64)) // self.rounds

    def first_rounds(self, rounds: int) -> Counts:
        """The counts without the later rounds. The bit strings stay whole."""
        if self.by_round is None or rounds == self.rounds:
            return self
        kept = self.by_round[:rounds]
        scatter = None if self.scatter is None else self.scatter[:rounds]
        histograms = kept.sum(axis=0, dtype=self.histograms.dtype)
        return replace(self, histograms=histograms, by_round=kept, scatter=scatter)


# A piece that is done: for each of its templates, the rows of values and their counts.
Measured = dict[Template, tuple[np.ndarray, Counts]]
