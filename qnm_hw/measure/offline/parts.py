"""Split one round of a template into parts that do not interact, and gather the parts that are alike."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction

from qnm_hw import limits
from qnm_hw.work import Template, from_qpy

CACHED_TEMPLATES = 256  # a probe has about a hundred, and planning splits them before the run does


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

    @property
    def copies(self) -> int:
        return self.physical.shape[0]

    @property
    def size(self) -> int:
        return self.physical.shape[1]


def split(template: Template) -> list[Part]:
    """Find the parts of a template's round. Barriers connect nothing."""
    return _split(template.qpy)


Placed = tuple[CircuitInstruction, list[int]]  # with its physical qubits


@lru_cache(maxsize=CACHED_TEMPLATES)
def _split(qpy: bytes) -> list[Part]:
    circuit = from_qpy(qpy)
    clbit_number = {clbit: number for number, clbit in enumerate(circuit.clbits)}
    alike: dict[object, list] = defaultdict(list)
    for connected in _connected(circuit):
        # Numbering the qubits as they appear makes the tiles of one wiring equal.
        own: dict[int, int] = {}
        for _, qubits in connected:
            for qubit in qubits:
                own.setdefault(qubit, len(own))
        gates, measured, clbits = [], [], []
        for step, qubits in connected:
            if step.name == "measure":
                measured.append(own[qubits[0]])
                clbits.append(clbit_number[step.clbits[0]])
            else:
                gates.append((step, tuple(own[qubit] for qubit in qubits)))
        if measured:
            shape = tuple((step.name, qubits, *map(str, step.params)) for step, qubits in gates)
            alone = clbits[0] if len(own) > limits.NOISY_QUBITS // 2 else None  # too slow to share a call
            alike[shape, tuple(measured), alone].append((gates, measured, list(own), clbits))
    parts = []
    for copies in alike.values():
        all_gates, all_measured, physical, all_clbits = zip(*copies, strict=True)
        steps = [Step(qubits, step.operation) for step, qubits in all_gates[0]]
        parts.append(Part(steps, all_measured[0], np.array(physical), np.array(all_clbits)))
    return parts


def _connected(circuit: QuantumCircuit) -> list[list[Placed]]:
    """Deal the instructions out to the sets of qubits that gates connect."""
    number = {qubit: number for number, qubit in enumerate(circuit.qubits)}
    placed = [(step, [number[qubit] for qubit in step.qubits]) for step in circuit.data]
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(circuit.num_qubits))
    graph.add_edges_from_no_data(
        [(qubits[0], other) for step, qubits in placed if step.name != "barrier" for other in qubits[1:]]
    )
    owner = {qubit: k for k, group in enumerate(rustworkx.connected_components(graph)) for qubit in group}
    found: dict[int, list[Placed]] = defaultdict(list)
    for step, qubits in placed:
        shares = defaultdict(list)
        for qubit in qubits:
            shares[owner[qubit]].append(qubit)
        for group, share in shares.items():
            if step.name != "barrier" or len(share) > 1:
                found[group].append((step, share))
    return list(found.values())
