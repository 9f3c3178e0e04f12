"""Route a test whose two states are prepared on different qubits, and keep them there.

The transpiler weaves the two into each other. That often takes more swaps, and a simulation must then
run every pair of samples, where it could run each sample once.
"""

from itertools import product

import rustworkx
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import CouplingMap


def routed_apart(circuit: QuantumCircuit, basis: list[str], seeds: int) -> QuantumCircuit | None:
    """Route onto a line of qubits: each state on its own end, and then the gates that compare them.

    Returns:
        The routing with the fewest two-qubit gates, or None if the circuit does not begin with two states
        side by side, on the first and the second half of its qubits.
    """
    size, width = circuit.num_qubits, circuit.num_qubits // 2
    if size % 2 or width < 3:  # with an ancilla it takes more swaps, and small tiles are quick anyway
        return None
    states, rest = [QuantumCircuit(width), QuantumCircuit(width)], circuit.copy_empty_like()
    compared: set[int] = set()
    for step in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        sides = {qubit // width for qubit in qubits}
        if len(sides) == 1 and compared.isdisjoint(qubits) and not step.clbits:
            states[sides.pop()].append(step.operation, [qubit % width for qubit in qubits])
        else:
            compared.update(qubits)
            rest.append(step)
    if rest.parameters or not all(state.parameters for state in states):
        return None

    def on_line(gates: QuantumCircuit, layout: list[int] | None = None) -> QuantumCircuit:
        line = CouplingMap.from_line(gates.num_qubits)
        options = {"basis_gates": basis, "coupling_map": line, "initial_layout": layout}
        attempts = (
            transpile(gates, optimization_level=2, seed_transpiler=k, **options) for k in range(seeds)
        )
        return min(attempts, key=two_qubit_gates)

    states = [on_line(state) for state in states]
    attempts = []
    for directions in product((1, -1), repeat=2):
        ends = [range(width)[:: directions[0]], range(width, size)[:: directions[1]]]
        routed, layout = circuit.copy_empty_like(), []
        for state, end in zip(states, ends, strict=True):
            routed.compose(state, list(end), inplace=True)
            layout += [end[place] for place in state.layout.final_index_layout()]
        attempts.append(routed.compose(on_line(rest, layout)))
    return min(attempts, key=two_qubit_gates)


def two_qubit_gates(routed: QuantumCircuit) -> int:
    return routed.count_ops().get("cx", 0)


def line_in(graph: rustworkx.PyGraph, size: int) -> list[int] | None:
    """Find this many qubits in a row."""
    line = rustworkx.generators.path_graph(size)
    for mapping in rustworkx.vf2_mapping(graph, line, subgraph=True, induced=False, call_limit=1_000_000):
        return sorted(mapping.keys(), key=mapping.__getitem__)
    return None
