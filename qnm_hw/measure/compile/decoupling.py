"""Transpile a user's circuit for qubits whose memory is known: choose them, and decouple their waits."""

from collections import defaultdict
from copy import deepcopy
from math import ceil, pi, sqrt

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp, Delay, Gate, Instruction, Qubit
from qiskit.converters import circuit_to_dag
from qiskit.dagcircuit import DAGCircuit
from qiskit.transpiler import (
    InstructionProperties,
    Layout,
    PassManager,
    Target,
    TranspilerError,
    generate_preset_pass_manager,
)
from qiskit.transpiler.passes import (
    ALAPScheduleAnalysis,
    ApplyLayout,
    ContextAwareDynamicalDecoupling,
    TimeUnitConversion,
    VF2PostLayout,
)
from scipy.optimize import linear_sum_assignment

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.compile.chip import published_memory
from qnm_hw.physics.chip_memory import ChipMemory, QubitMemory

SHARES = 20  # layouts are scored by the time that each qubit is in use, in this many steps
SEARCH_STEPS = 3_000_000
_AT_REST = ("delay", "barrier", "rz")  # they leave a qubit in |0> or |1>


def transpile_for(
    circuit: QuantumCircuit, device: Device, memory: ChipMemory, seed: int = 0
) -> QuantumCircuit:
    """Run Qiskit's level 3, move the circuit to the qubits that lose least in its time, and decouple it.

    Raises:
        InputError: The circuit does not fit the device, or cannot be scheduled.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"Expected one QuantumCircuit, and got a {type(circuit).__name__}.")
    for step in circuit.data:
        if isinstance(step.operation, ControlFlowOp) or (step.name == "delay" and step.is_parameterized()):
            raise InputError(
                f"The circuit's {step.name} has no fixed duration, so its waits cannot be decoupled. Bind "
                "the delays, and leave out control flow."
            )
    target = deepcopy(device.target)
    for number, qubit in memory.qubits.items():
        if qubit.misread and (listed := target["measure"].get((number,))):
            measured = InstructionProperties(listed.duration, float(np.mean(qubit.misread)))
            target.update_instruction_properties("measure", (number,), measured)
    manager = generate_preset_pass_manager(3, target=target, scheduling_method="alap", seed_transpiler=seed)
    manager.pre_scheduling = PassManager(
        [
            TimeUnitConversion(target=target),
            ALAPScheduleAnalysis(target=target),
            _IdleLayout(target, published_memory(device) | memory.qubits),
            ApplyLayout(),
        ]
    )
    manager.post_scheduling = PassManager([_decoupling(device, memory), ALAPScheduleAnalysis(target=target)])
    try:
        return manager.run(circuit)
    except TranspilerError as error:
        raise InputError(f"The circuit cannot be transpiled for {device.name}: {error.message}") from error


class _IdleLayout(VF2PostLayout):
    """Qiskit's search for the best qubits, which also counts what each loses while it is in use."""

    def __init__(self, target: Target, qubits: dict[int, QubitMemory]) -> None:
        super().__init__(deepcopy(target), seed=-1, call_limit=SEARCH_STEPS)
        self._qubits = qubits

    def run(self, dag: DAGCircuit) -> None:
        gates = self._scored_gates(dag)
        coupled = {qubit for _, qubits in gates if len(qubits) > 1 for qubit in qubits}
        scored, lone = dag.copy_empty_like(), defaultdict(list)
        for gate, qubits in gates:
            if qubits[0] in coupled:
                scored.apply_operation_back(gate, qubits, scored.clbits[: gate.num_clbits])
            else:
                lone[qubits[0]].append(gate.name)
        super().run(scored)
        found = self.property_set["post_layout"]
        places = {qubit: found[qubit] if found else dag.find_bit(qubit).index for qubit in coupled}

        # The search takes no qubit that lacks a two-qubit gate. Those get the best of the rest.
        free = sorted(set(range(dag.num_qubits())) - set(places.values()))
        losses = [
            [sum(self._loss(name, number) for name in names) for number in free] for names in lone.values()
        ]
        _, chosen = linear_sum_assignment(np.reshape(losses, (len(lone), len(free))))
        places |= {qubit: free[k] for qubit, k in zip(lone, chosen, strict=True)}
        unused = sorted(set(free) - set(places.values()))
        places |= dict(zip((qubit for qubit in dag.qubits if qubit not in places), unused, strict=True))
        self.property_set["post_layout"] = Layout(places)

    def _scored_gates(self, dag: DAGCircuit) -> list[tuple[Instruction, tuple[Qubit, ...]]]:
        """List the gates. The search scores no durations, so a made-up gate stands for a share of time."""
        starts, spans = self.property_set["node_start_time"], {}
        for qubit in dag.qubits:
            times = [starts[node] for node in dag.nodes_on_wire(qubit, True) if node.name not in _AT_REST]
            spans[qubit] = max(times) - min(times) if times else 0
        share, longest = Gate("share_of_time", 1, []), max(*spans.values(), 1)
        wait_us = longest * self.target.dt * 1e6
        errors = {
            (number,): InstructionProperties(error=qubit.idle_error(wait_us, decoupled=True) / SHARES)
            for number, qubit in self._qubits.items()
        }
        self.target.add_instruction(share, errors)
        gates = [(node.op, node.qargs) for node in dag.op_nodes() if node.name not in ("delay", "barrier")]
        for qubit, span in spans.items():
            gates += [(share, (qubit,))] * ceil(SHARES * span / longest)
        return gates

    def _loss(self, name: str, number: int) -> float:
        if (number,) not in self.target[name]:
            return np.inf
        return getattr(self.target[name][number,], "error", None) or 0.0


class _Decoupling(ContextAwareDynamicalDecoupling):
    """Qiskit's staggered pulses, as X and -X in turn, so that their over-rotations cancel.

    A qubit that rests in |0> gets none, since they would only let it decay.
    """

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        own = {node for node in dag.op_nodes() if node.name not in _AT_REST}
        dag, durations = super().run(dag), self._target.durations()
        minus_x = QuantumCircuit(1, global_phase=pi)
        minus_x.rz(pi, 0)
        minus_x.x(0)
        minus_x.rz(-pi, 0)
        for number, qubit in enumerate(dag.qubits):
            resting, pulses = True, []
            for node in list(dag.nodes_on_wire(qubit, only_ops=True)):
                if node in own:
                    resting = node.name in ("reset", "measure")
                elif node.name == "x" and resting:
                    dag.substitute_node(node, Delay(durations.get("x", number)))
                elif node.name == "x":
                    pulses.append(node)
            for node in pulses[1::2]:
                dag.substitute_node_with_dag(node, circuit_to_dag(minus_x))
        return dag


def _decoupling(device: Device, memory: ChipMemory) -> _Decoupling:
    """Decouple the waits in which a typical qubit's phase errs by more than two pulses do."""
    target = deepcopy(device.target)
    # ZZ acts across a coupler whose gate is out of order too, and the pass needs a connected chip.
    target.add_instruction(
        Gate("coupler", 2, []), dict.fromkeys(map(tuple, device.configuration["coupling_map"]))
    )
    error, seconds = np.median(
        [(pulse.error or 0.0, pulse.duration) for pulse in target["x"].values()], axis=0
    )
    khz = np.median([qubit.rms_khz for qubit in memory.qubits.values()] or [0.0])
    khz = np.hypot(khz, np.median(np.abs([*memory.zz_khz.values()] or [0.0])))
    # A phase error φ is an infidelity of φ² / 6.
    shortest = max(sqrt(12 * error) / (2e3 * pi * max(khz, 1.0)), 4 * seconds)
    return _Decoupling(
        target, min_duration=round(shortest / target.dt), skip_dd_threshold=2 * seconds / shortest
    )
