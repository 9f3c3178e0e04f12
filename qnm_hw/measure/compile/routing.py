"""Transpile a logical circuit once, into a tile that fits many places on the chip."""

from dataclasses import dataclass

from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import CouplingMap, Target

from qnm_hw.measure.compile.chip import Chip

BASIS = ["rz", "sx", "x", "cx"]
ROUTING_SEEDS = 3


@dataclass(frozen=True, eq=False)
class Tile:
    gates: QuantumCircuit  # on its own qubits 0, 1, ..., without measurements
    measured: tuple[int, ...]  # the qubit behind each classical bit
    home: tuple[int, ...]  # where the transpiler put it


def route(circuit: QuantumCircuit, chip: Chip | None) -> Tile:
    """The routing with the fewest two-qubit gates. Without a chip all qubits are coupled."""
    staged = circuit.copy_empty_like()
    measurements = [step for step in circuit.data if step.name == "measure"]
    for step in circuit.data:
        if step.name != "measure":
            staged.append(step)
    staged.barrier()  # keeps swaps ahead of every measurement
    for step in measurements:
        staged.append(step)
    coupling = None
    if chip is not None and chip.graph.num_edges():
        coupling = CouplingMap(list(chip.graph.edge_list()))
        coupling.make_symmetric()
    attempts = [
        transpile(
            staged, basis_gates=BASIS, coupling_map=coupling, optimization_level=2, seed_transpiler=seed
        )
        for seed in range(ROUTING_SEEDS if coupling else 1)
    ]
    return _compact(min(attempts, key=lambda routed: routed.count_ops().get("cx", 0)))


def _compact(routed: QuantumCircuit) -> Tile:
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
    return Tile(gates, tuple(measured[bit] for bit in sorted(measured)), tuple(home))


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
