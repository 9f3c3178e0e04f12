"""Split a circuit into parts that do not interact, and gather the parts that are alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction

from qnm_hw import limits
from qnm_hw.work import from_qpy

CACHED_TEMPLATES = 256  # a probe has up to this many, and planning reads them before the run does


class Placed(NamedTuple):
    """An instruction of a circuit, on its physical qubits."""

    gate: Instruction
    qubits: tuple[int, ...]
    clbit: int | None = None  # of a measurement
    start: float = 0.0  # in seconds, once the circuit is scheduled


class Step(NamedTuple):
    """An instruction, a noise channel, or an instruction and then its channel."""

    qubits: tuple[int, ...]  # in the part's own numbering
    gate: Instruction | None = None
    channel: np.ndarray | None = None  # a superoperator for each copy of the part


@dataclass(frozen=True, eq=False)
class Part:
    """Connected qubits that end in a measurement. Its copies have the same gates, on other qubits."""

    steps: list[Step]  # without the measurements
    measured: list[int]  # its own qubits. Bit k of its outcome is read from `measured[k]`
    physical: np.ndarray  # (copies, qubits)
    clbits: np.ndarray  # (copies, measured qubits), within one round
    starts: tuple[float, ...] = ()  # of each step, and then of each measurement

    @property
    def copies(self) -> int:
        return self.physical.shape[0]

    @property
    def size(self) -> int:
        return self.physical.shape[1]


@dataclass(frozen=True, eq=False)
class NoisyPart:
    """A part under one job's errors."""

    part: Part
    steps: list[Step]  # gates and channels; no barriers or delays
    # (copies, starts, qubits): the chance to start in |1>. The starts are round 0, and any later round.
    excited: np.ndarray
    confusion: np.ndarray  # (copies, measured qubits, 2, 2): from the true bit to the reported one

    @property
    def ideal(self) -> bool:
        """Whether the state stays pure until it is read."""
        return not self.excited.any() and all(step.channel is None for step in self.steps)


def instructions(circuit: QuantumCircuit) -> list[Placed]:
    """List a circuit's instructions, with its bits as numbers."""
    qubit = {bit: number for number, bit in enumerate(circuit.qubits)}
    clbit = {bit: number for number, bit in enumerate(circuit.clbits)}
    return [
        Placed(
            step.operation,
            tuple(map(qubit.__getitem__, step.qubits)),
            clbit[step.clbits[0]] if step.clbits else None,
        )
        for step in circuit.data
    ]


@lru_cache(maxsize=CACHED_TEMPLATES)
def stored_instructions(qpy: bytes) -> list[Placed]:
    return instructions(from_qpy(qpy))


@lru_cache(maxsize=CACHED_TEMPLATES)
def split(qpy: bytes) -> list[Part]:
    """Find the parts of a template's round."""
    return gathered(connected(stored_instructions(qpy)))


def connected(placed: Sequence[Placed], couplers: Iterable[tuple[int, int]] = ()) -> list[list[Placed]]:
    """Group the instructions by the sets of qubits that gates or `couplers` connect. Barriers do not."""
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(1 + max(max(step.qubits) for step in placed)))
    gates = (step.qubits for step in placed if len(step.qubits) > 1 and step.gate.name != "barrier")
    graph.add_edges_from_no_data([*couplers, *((first, other) for first, *rest in gates for other in rest)])
    owner = {qubit: k for k, group in enumerate(rustworkx.connected_components(graph)) for qubit in group}
    groups: dict[int, list[Placed]] = defaultdict(list)
    for step in placed:
        if step.gate.name != "barrier":
            groups[owner[step.qubits[0]]].append(step)
            continue
        shares = defaultdict(list)
        for qubit in step.qubits:
            shares[owner[qubit]].append(qubit)
        for group, share in shares.items():
            if len(share) > 1:
                groups[group].append(step._replace(qubits=tuple(share)))
    return list(groups.values())


def gathered(groups: Iterable[list[Placed]]) -> list[Part]:
    """Make a part of each group that measures something, and copies of the groups that are alike."""
    alike: dict[object, list] = defaultdict(list)
    for group in groups:
        # Numbering the qubits as they appear makes the tiles of one wiring equal.
        own = {qubit: k for k, qubit in enumerate(dict.fromkeys(q for step in group for q in step.qubits))}
        gates = [step for step in group if step.clbit is None]
        readings = [step for step in group if step.clbit is not None]
        if readings:
            shape = tuple(
                (gate.name, tuple(own[qubit] for qubit in qubits), start, *map(str, gate.params))
                for gate, qubits, _, start in gates + readings
            )
            # A large group stays a part of its own: all its copies in one call would take too long.
            alone = readings[0].clbit if len(own) > limits.NOISY_QUBITS // 2 else None
            alike[shape, alone].append((gates, readings, own))
    parts = []
    for copies in alike.values():
        gates, readings, own = copies[0]
        parts.append(
            Part(
                [Step(tuple(own[qubit] for qubit in step.qubits), step.gate) for step in gates],
                [own[step.qubits[0]] for step in readings],
                np.array([list(qubits) for _, _, qubits in copies]),
                np.array([[step.clbit for step in read] for _, read, _ in copies]),
                tuple(step.start for step in gates + readings),
            )
        )
    return parts
