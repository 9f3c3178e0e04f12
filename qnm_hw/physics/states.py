"""A family of states: a parameterised circuit and the qubits that count as the system."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, ForLoopOp, Gate, Instruction, Operation, Parameter
from qiskit.exceptions import QiskitError

from qnm_hw.errors import InputError
from qnm_hw.work import parameter_name


def with_columns(circuit: QuantumCircuit, first: int = 0) -> QuantumCircuit:
    """The circuit with its parameters, in their own order, renamed to columns of a row of values."""
    columns = [Parameter(parameter_name(first + k)) for k in range(circuit.num_parameters)]
    return circuit.assign_parameters(columns)


def flattened(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit on plain qubits, with composite gates and loops expanded and no global phase."""
    flat = QuantumCircuit(circuit.num_qubits)

    def expand(block: QuantumCircuit, qubits: Sequence[int]) -> None:
        for instruction in block.data:
            places = [qubits[block.find_bit(qubit).index] for qubit in instruction.qubits]
            if not places:
                continue
            if instruction.is_standard_gate() or isinstance(instruction.operation, Barrier):
                flat.append(instruction.operation, places)
            else:
                expand(_definition(instruction.operation), places)

    expand(circuit, range(circuit.num_qubits))
    return flat


def _definition(operation: Operation) -> QuantumCircuit:
    if isinstance(operation, ForLoopOp) or not isinstance(operation, Instruction):
        from qiskit.transpiler.passes import HighLevelSynthesis, UnrollForLoops

        alone = QuantumCircuit(operation.num_qubits, operation.num_clbits)
        alone.append(operation, alone.qubits, alone.clbits)
        expanded = UnrollForLoops()(HighLevelSynthesis(qubits_initially_zero=False)(alone))
        if operation.name not in expanded.count_ops():
            return expanded
    try:
        definition = None if operation.num_clbits else getattr(operation, "definition", None)
    except QiskitError as error:
        raise InputError(
            f"The circuit's {operation.name!r} has no gates until its parameters have values. "
            "Build it from rotations whose angles are parameters."
        ) from error
    if definition is None:
        kind = "has no definition" if isinstance(operation, Gate) else "is not a unitary gate"
        raise InputError(
            f"The circuit's {operation.name!r} {kind}. A state is prepared by gates alone: "
            "remove measurements and resets, and model a bath with extra qubits."
        )
    return definition


@dataclass(frozen=True, eq=False)
class StateFamily:
    circuit: QuantumCircuit  # flat, with parameters named after their columns
    system_qubits: tuple[int, ...]
    columns: int

    @classmethod
    def of(cls, circuit: QuantumCircuit, system_qubits: Sequence[int] | None = None) -> StateFamily:
        """Columns follow `circuit.parameters`. By default every qubit belongs to the system."""
        if not isinstance(circuit, QuantumCircuit):
            raise InputError(f"Expected a Qiskit QuantumCircuit, not {type(circuit).__name__}.")
        qubits = range(circuit.num_qubits)
        system = tuple(qubits if system_qubits is None else np.ravel(system_qubits).tolist())
        if not system or len(set(system)) < len(system) or not set(system) <= set(qubits):
            raise InputError(
                f"system_qubits is {list(system)}. Name different qubits from 0 to {circuit.num_qubits - 1}."
            )
        flat = flattened(with_columns(circuit))
        if not flat.num_parameters:
            raise InputError("No gate of the circuit has a parameter, so all states are equal. Add one.")
        return cls(flat, tuple(sorted(map(int, system))), circuit.num_parameters)

    def shifted(self, first: int) -> QuantumCircuit:
        """The circuit, taking its values from the columns that start at `first`."""
        return self.circuit.assign_parameters(
            [Parameter(parameter_name(first + int(p.name[1:]))) for p in self.circuit.parameters]
        )


def fingerprint(circuit: QuantumCircuit) -> list[object]:
    """What a circuit does, as JSON that is the same in every process and Qiskit version.

    Expressions are evaluated at two fixed points, because their text and their QPY both vary.
    """
    description: list[object] = [circuit.num_qubits, [p.name for p in circuit.parameters]]
    for stride in (0.7548776662, 0.5698402910):
        bound = circuit.assign_parameters(0.1 + (np.arange(1, circuit.num_parameters + 1) * stride) % 0.8)

        def describe(block: QuantumCircuit) -> list[object]:
            return [
                [
                    step.name,
                    [block.find_bit(bit).index for bit in (*step.qubits, *step.clbits)],
                    [round(float(value), 10) + 0.0 for value in step.params]
                    if step.is_standard_gate() or step.operation.definition is None
                    else describe(step.operation.definition),
                ]
                for step in block.data
            ]

        description.append(describe(bound))
    return description
