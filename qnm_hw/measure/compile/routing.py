"""Transpile a logical circuit once, into a tile that fits many places on the chip."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import rustworkx
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import CouplingMap, Target

from qnm_hw.errors import InputError
from qnm_hw.measure.compile.apart import line_in, routed_apart, two_qubit_gates
from qnm_hw.measure.compile.chip import Chip

BASIS = ["rz", "sx", "x", "cx"]
ROUTING_SEEDS = 3  # routing is a random search, so the best of a few is kept
APART_SLACK = 1.05  # about what the transpiler's own routings differ by


@dataclass(frozen=True, eq=False)
class Tile:
    gates: QuantumCircuit  # on its own qubits 0, 1, ..., without measurements
    measured: tuple[int, ...]  # the qubit behind each classical bit
    home: tuple[int, ...]  # where the transpiler put it


def route(circuit: QuantumCircuit, chip: Chip | None) -> Tile:
    """Find the routing with the fewest two-qubit gates. Without a chip all qubits are coupled.

    Raises:
        InputError: The circuit cannot be run as it is written, or does not fit on the working qubits.
    """
    staged = _measured_last(circuit)
    if chip is None:
        routed = transpile(staged, basis_gates=BASIS, optimization_level=2, seed_transpiler=0)
        return _compact(routed, range(routed.num_qubits))
    # Where every qubit is read, one that cannot be is of no use.
    usable = (chip.readable if circuit.num_clbits == circuit.num_qubits else chip.working).tolist()
    graph = chip.graph.subgraph(usable)  # its node k is usable[k]
    _check_fit(staged, graph, chip.name)
    coupling = CouplingMap()
    for qubit in range(len(usable)):
        coupling.add_physical_qubit(qubit)
    for a, b in graph.edge_list():
        coupling.add_edge(a, b)
    coupling.make_symmetric()
    attempts = []
    for seed in range(ROUTING_SEEDS):
        routed = transpile(
            staged,
            basis_gates=BASIS,
            coupling_map=coupling if graph.num_edges() else None,
            optimization_level=2,
            seed_transpiler=seed,
        )
        attempts.append(routed)
    best = min(attempts, key=two_qubit_gates)
    apart = routed_apart(staged, BASIS, ROUTING_SEEDS)
    if apart and two_qubit_gates(apart) <= APART_SLACK * two_qubit_gates(best):
        line = line_in(graph, apart.num_qubits)
        if line:
            return _compact(apart, [usable[node] for node in line])
    return _compact(best, usable)


def _measured_last(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit with a barrier before its measurements, which keeps swaps ahead of them."""
    staged = circuit.copy_empty_like()
    measurements: dict[Qubit, CircuitInstruction] = {}
    for step in circuit.data:
        if step.name == "delay":
            raise InputError(
                "The circuit has a delay, which folding and tiling cannot keep. Remove it, and model the "
                "wait with gates. `qnm probe` measures what idle qubits do."
            )
        if step.name != "barrier" and (read := measurements.keys() & set(step.qubits)):
            raise InputError(
                f"The circuit measures qubit {circuit.find_bit(read.pop()).index} and then uses it again. "
                "Measure each qubit once, at the end; a cx onto a fresh qubit can stand in for the rest."
            )
        if step.name == "measure":
            measurements[step.qubits[0]] = step
        elif step.clbits or step.name == "reset":
            raise InputError(
                f"The circuit's {step.name!r} is not a gate. Use gates alone, and measure at the end."
            )
        else:
            staged.append(step)
    staged.barrier()
    for step in measurements.values():
        staged.append(step)
    return staged


def _check_fit(circuit: QuantumCircuit, chip: rustworkx.PyGraph, name: str) -> None:
    """Each group of qubits that gates join needs room in one connected part of the chip."""
    joined = rustworkx.PyGraph()
    joined.add_nodes_from(range(circuit.num_qubits))
    for step in circuit.data:
        if step.name != "barrier":
            joined.add_edges_from_no_data(list(pairwise(circuit.find_bit(q).index for q in step.qubits)))
    room = sorted(map(len, rustworkx.connected_components(chip)), reverse=True)
    largest = max(room, default=0)
    for size in sorted(map(len, rustworkx.connected_components(joined)), reverse=True):
        part = next((k for k, free in enumerate(room) if free >= size), None)
        if part is None:
            raise InputError(
                f"The circuit needs {circuit.num_qubits} qubits, and {name} has {chip.num_nodes()} that "
                f"work, of which {largest} are connected. Use more, or a larger device such as fake_fez."
            )
        room[part] -= size


def _compact(routed: QuantumCircuit, physical: Sequence[int]) -> Tile:
    """Keep the qubits that the routed circuit uses. Its qubit k is the chip's `physical[k]`."""
    steps = [(step, [routed.find_bit(qubit).index for qubit in step.qubits]) for step in routed.data]
    home = sorted({qubit for step, qubits in steps if step.name != "barrier" for qubit in qubits})
    gates = QuantumCircuit(len(home))
    measured = {}
    for step, qubits in steps:
        if step.name == "measure":
            measured[routed.find_bit(step.clbits[0]).index] = home.index(qubits[0])
        elif step.name == "barrier":
            gates.barrier([home.index(qubit) for qubit in qubits if qubit in home] or gates.qubits)
        else:
            gates.append(step.operation, [home.index(qubit) for qubit in qubits])
    while gates.data and gates.data[-1].name == "barrier":
        gates.data.pop()
    return Tile(gates, tuple(measured[bit] for bit in sorted(measured)), tuple(physical[k] for k in home))


Wiring = frozenset[tuple[str, int, int]]


def wiring_at(place: tuple[int, ...], chip: Chip) -> Wiring:
    """The native two-qubit gates among the qubits of a place, in the tile's own numbering."""
    return frozenset(
        (chip.couplers[a, b], i, j)
        for i, a in enumerate(place)
        for j, b in enumerate(place)
        if (a, b) in chip.couplers
    )


def translate(gates: QuantumCircuit, wiring: Wiring, device: Target) -> QuantumCircuit:
    """A routed circuit in the device's own gates and directions. No qubit moves."""
    standard = get_standard_gate_name_mapping()
    target = Target(num_qubits=gates.num_qubits)
    for name in ("rz", "sx", "x", "u1", "u2", "u3"):
        if name in device:
            target.add_instruction(standard[name], {(qubit,): None for qubit in range(gates.num_qubits)})
    for name in sorted({name for name, _, _ in wiring}):
        target.add_instruction(
            standard[name], {(a, b): None for gate, a, b in sorted(wiring) if gate == name}
        )
    native = transpile(
        _along(gates, {(a, b) for _, a, b in wiring}),
        target=target,
        initial_layout=list(range(gates.num_qubits)),
        routing_method="none",
        optimization_level=1,
        seed_transpiler=0,
    )
    native.global_phase = 0  # Aer cannot bind a parameterised phase
    return native


def _along(gates: QuantumCircuit, directions: set[tuple[int, int]]) -> QuantumCircuit:
    """Turn each cx the way that its coupler runs. Qiskit fails to where a device mixes cx and ecr."""
    turned = gates.copy_empty_like()
    for step in gates.data:
        qubits = tuple(gates.find_bit(qubit).index for qubit in step.qubits)
        if step.name == "cx" and qubits not in directions:
            turned.h(qubits)
            turned.cx(*qubits[::-1])
            turned.h(qubits)
        else:
            turned.append(step)
    return turned
