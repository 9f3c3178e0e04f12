"""A family of states: a parameterised circuit and the qubits that count as the system."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, ForLoopOp, Gate, Instruction, Operation, Parameter, ParameterExpression
from qiskit.exceptions import QiskitError

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.physics.amplitudes import amplitude_angles, append_amplitudes
from qnm_hw.physics.angles import angle_values, column_of
from qnm_hw.text import listed
from qnm_hw.work import parameter_name

# The instruction of qiskit-machine-learning's `raw_feature_vector`, whose parameters are amplitudes.
AMPLITUDE_INSTRUCTION = "ParameterizedInitialize"
# What leaves an expression undefined for some values. Dividing by a number does not.
_PARTIAL_FUNCTION = re.compile(r"acos|asin|log|\*\*|/(?![\d.])")
_ORDINARY_VALUE = 100  # rows within it are too many to try, and too small to overflow a polynomial


def with_columns(circuit: QuantumCircuit, among: Sequence[Parameter] | None = None) -> QuantumCircuit:
    """Rename the circuit's parameters to columns of a row of values, in their own order or that `among`."""
    order = circuit.parameters if among is None else among
    columns = {parameter: Parameter(parameter_name(k)) for k, parameter in enumerate(order)}
    return circuit.assign_parameters({parameter: columns[parameter] for parameter in circuit.parameters})


def _bare(circuit: QuantumCircuit, system: Sequence[int] | None) -> tuple[QuantumCircuit, list[int]]:
    """Take off final measurements, and what transpiling added: the layout, idle qubits and padding.

    Returns:
        The circuit, and the numbers by which the user knows its qubits. Any beyond them served routing.
    """
    layout, first = circuit.layout, _first_places(circuit)
    if "measure" in circuit.count_ops():
        circuit = circuit.remove_final_measurements(inplace=False)
    if layout is None and circuit.num_qubits <= limits.MEASURED_QUBITS:
        return circuit, list(range(circuit.num_qubits))
    steps = [
        (step, [circuit.find_bit(qubit).index for qubit in step.qubits])
        for step in circuit.data
        if layout is None or step.name != "delay"
    ]
    used = {qubit for step, qubits in steps if step.name != "barrier" for qubit in qubits}
    if first is None:
        known = kept = sorted(used | (set(system or ()) & set(range(circuit.num_qubits))))
    else:
        known, kept = list(range(len(first))), [*first, *sorted(used - set(first))]
    places = {qubit: place for place, qubit in enumerate(kept)}
    bare = QuantumCircuit(len(kept), circuit.num_clbits)
    for step, qubits in steps:
        own = [places[qubit] for qubit in qubits if qubit in places]
        if step.name != "barrier":
            bare.append(step.operation, own, [circuit.find_bit(bit).index for bit in step.clbits])
        elif own:
            bare.barrier(own)
    return bare, known


def _first_places(circuit: QuantumCircuit) -> list[int] | None:
    """Find where transpiling left the first circuit's qubits. None if it moved none, or does not say."""
    layout = circuit.layout
    if layout is None:
        return None
    # OpenQASM gives such a layout of the whole chip, with no record of the qubits that came before it.
    if layout.final_layout is None and layout.initial_index_layout() == list(range(circuit.num_qubits)):
        return None
    return list(layout.final_index_layout())


def _with_amplitude_template(circuit: QuantumCircuit, columns: int) -> tuple[QuantumCircuit, tuple[int, ...]]:
    """Replace an amplitude encoding by rotations, whose angles take new columns after the first `columns`."""
    if AMPLITUDE_INSTRUCTION not in circuit.count_ops():
        return circuit, ()
    first, *rest = circuit.data
    is_plain = all(isinstance(value, ParameterExpression) and value.is_symbol() for value in first.params)
    if first.name != AMPLITUDE_INSTRUCTION or not is_plain or circuit.count_ops()[first.name] > 1:
        raise InputError(
            f"The circuit's {AMPLITUDE_INSTRUCTION!r} must be its first instruction and its only one, with a "
            "parameter for each amplitude."
        )
    encoded = circuit.copy_empty_like()
    angles = [Parameter(parameter_name(columns + k)) for k in range(len(first.params) - 1)]
    append_amplitudes(encoded, angles, [circuit.find_bit(qubit).index for qubit in first.qubits])
    for step in rest:
        encoded.append(step)
    return encoded, tuple(int(str(value)[1:]) for value in first.params)


def flattened(circuit: QuantumCircuit) -> QuantumCircuit:
    """Give the circuit on plain qubits, with composite gates and loops expanded and no global phase."""
    flat = QuantumCircuit(circuit.num_qubits)
    touched: set[int] = set()

    def expand(block: QuantumCircuit, qubits: Sequence[int]) -> None:
        for instruction in block.data:
            places = [qubits[block.find_bit(qubit).index] for qubit in instruction.qubits]
            # `initialize` begins with resets, which do nothing to qubits that are still in |0>.
            if not places or (instruction.name == "reset" and touched.isdisjoint(places)):
                continue
            if isinstance(instruction.operation, Barrier):
                flat.append(instruction.operation, places)
            elif instruction.is_standard_gate():
                flat.append(instruction.operation, places)
                touched.update(places)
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
            "remove measurements in mid-circuit, resets and delays, and model a bath with extra qubits."
        )
    return definition


@dataclass(frozen=True, eq=False)
class StateFamily:
    """The states that one circuit prepares, a state for each row of values."""

    circuit: QuantumCircuit  # flat, with parameters named after their columns
    system_qubits: tuple[int, ...]
    columns: int
    amplitudes: tuple[int, ...] = ()  # the columns that are a state's amplitudes, if any are

    @classmethod
    def of(cls, circuit: QuantumCircuit, system_qubits: Sequence[int] | None = None) -> StateFamily:
        """Take a circuit as a user has it. Columns follow `circuit.parameters`.

        By default every qubit belongs to the system. A transpiled circuit keeps its qubits' first numbers.

        Raises:
            InputError: It has no parameters or is not made of gates, or a system qubit does not exist.
        """
        if not isinstance(circuit, QuantumCircuit):
            raise InputError(f"Expected a Qiskit QuantumCircuit, not {type(circuit).__name__}.")
        columns, named = circuit.num_parameters, None
        if system_qubits is not None:
            named = np.ravel(system_qubits).tolist()
        bare, qubits = _bare(circuit, named)
        if named is not None and not (named and len(set(named)) == len(named) and set(named) <= set(qubits)):
            raise InputError(f"system_qubits is {named}. Name different qubits from 0 to {max(qubits)}.")
        system = list(range(bare.num_qubits))  # with any that served routing, which end in |0>
        if named is not None and set(named) != set(qubits):
            system = sorted(qubits.index(qubit) for qubit in named)
        encoded, amplitudes = _with_amplitude_template(with_columns(bare, among=circuit.parameters), columns)
        flat = flattened(encoded)
        if not flat.num_parameters:
            raise InputError("No gate of the circuit has a parameter, so all states are equal. Add one.")
        return cls(flat, tuple(system), columns + max(len(amplitudes) - 1, 0), amplitudes)

    def encoded(self, rows: np.ndarray) -> np.ndarray:
        """Turn rows of the user's values into the circuit's: amplitudes are followed by their angles.

        Raises:
            InputError: A row's amplitudes are all zero, or it leaves an angle undefined or too large.
        """
        if self.amplitudes:
            vectors = rows[:, self.amplitudes]
            if not (has_length := vectors.any(axis=1)).all():
                raise InputError(
                    f"Row {has_length.argmin()} has only zeros as amplitudes, which no state has."
                )
            rows = np.hstack([rows, amplitude_angles(vectors).round(12) + 0.0])
        self._require_usable_angles(rows)
        return rows

    def _require_usable_angles(self, rows: np.ndarray) -> None:
        angles = {str(value): value for step in self.circuit.data for value in step.params}
        large = rows[(np.abs(rows) > _ORDINARY_VALUE).any(axis=1)]
        for text, angle in angles.items():
            partial = _PARTIAL_FUNCTION.search(text)
            tried = rows if partial or "exp" in text else large
            if not len(tried) or not getattr(angle, "parameters", None):
                continue
            values = np.array(angle_values(angle, tried), dtype=complex)
            if partial and (undefined := ~np.isfinite(values) | (values.imag != 0)).any():
                raise InputError(
                    f"An angle of the circuit, with {partial[0]!r} in it, is no real number at "
                    f"{listed(tried[undefined.argmax()].tolist())}. Scale the features into its domain, "
                    "such as -1 to 1 for acos."
                )
            if (overflows := ~(np.abs(values) <= limits.ANGLE)).any():
                raise InputError(
                    f"An angle of the circuit overflows at {listed(tried[overflows.argmax()].tolist())}: "
                    f"above {limits.ANGLE:.0e} it is lost to rounding. Scale the features down."
                )

    def shifted(self, first: int) -> QuantumCircuit:
        """Give the circuit that takes its values from the columns that start at `first`."""
        return self.circuit.assign_parameters(
            [Parameter(parameter_name(first + column_of(p))) for p in self.circuit.parameters]
        )


def fingerprint(circuit: QuantumCircuit) -> list[object]:
    """Describe what a circuit does, as JSON that is the same in every process and Qiskit version.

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
