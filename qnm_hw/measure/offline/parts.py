"""Split an ISA circuit into parts that do not interact."""

from dataclasses import dataclass

import rustworkx
from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False)
class Part:
    gates: QuantumCircuit  # on its own qubits 0, 1, ..., without measurements
    physical: tuple[int, ...]
    measured: list[int]  # its own qubits, in the order of `clbits`
    clbits: list[int]


def split(circuit: QuantumCircuit) -> list[Part]:
    """The connected parts that end in a measurement. Barriers connect nothing."""
    steps = [
        (step, [circuit.find_bit(qubit).index for qubit in step.qubits])
        for step in circuit.data
        if step.name != "barrier"
    ]
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(circuit.num_qubits))
    graph.add_edges_from_no_data([(qubits[0], other) for _, qubits in steps for other in qubits[1:]])
    read = {qubits[0] for step, qubits in steps if step.name == "measure"}
    parts = [
        Part(QuantumCircuit(len(group)), tuple(sorted(group)), [], [])
        for group in rustworkx.connected_components(graph)
        if group & read
    ]
    owner = {qubit: part for part in parts for qubit in part.physical}
    for step, qubits in steps:
        if part := owner.get(qubits[0]):
            own = [part.physical.index(qubit) for qubit in qubits]
            if step.name == "measure":
                part.measured.append(own[0])
                part.clbits.append(circuit.find_bit(step.clbits[0]).index)
            else:
                part.gates.append(step.operation, own, copy=False)
    return parts
