"""A part's steps as a circuit for Aer, which evolves a density matrix or a state vector at rows of values."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction, Parameter, ParameterExpression
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix, SaveProbabilities

from qnm_hw.errors import QnmError
from qnm_hw.measure.offline import channels, timings
from qnm_hw.measure.offline.parts import Step
from qnm_hw.measure.offline.runner import CALL_SECONDS, Runner
from qnm_hw.physics.angles import angle_values, column_of

FUSE_FROM = 5  # qubits of a density matrix; below them Aer's own fusion costs more than it saves
THREADS_FROM = 2**16  # elements of a state; below them Aer's threads cost more than they save


class Angles:
    """Replaces each distinct angle expression by a plain parameter.

    Aer would evaluate every gate's expression for every row, and tiles and folds repeat a few of them.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[Parameter, ParameterExpression]] = {}

    def plain(self, gate: Instruction) -> Instruction:
        """The gate with plain parameters in place of its expressions."""
        if not gate.is_parameterized():
            return gate
        plain = gate.to_mutable()
        plain.params = [self._stand_in(angle) for angle in gate.params]
        return plain

    def at(self, values: np.ndarray) -> dict[Parameter, list[float]]:
        """Give each plain parameter its value in each row."""
        return {parameter: angle_values(angle, values) for parameter, angle in self._known.values()}

    def _stand_in(self, angle: ParameterExpression | float) -> Parameter | float:
        if not (isinstance(angle, ParameterExpression) and angle.parameters):
            return float(angle)
        if str(angle) not in self._known:
            self._known[str(angle)] = (Parameter(f"angle{len(self._known):06d}"), angle)
        return self._known[str(angle)][0]


def columns_of(steps: Sequence[Step]) -> list[int]:
    """Find the columns of values that the steps depend on."""
    angles = (angle for step in steps if step.gate for angle in step.gate.params)
    symbols = (angle.parameters for angle in angles if isinstance(angle, ParameterExpression))
    return sorted({column_of(symbol) for found in symbols for symbol in found})


def bound(step: Step, row: np.ndarray) -> np.ndarray:
    """Join a step's gate, at one row of values, and its channel."""
    if step.gate is None:
        assert step.channel is not None
        return step.channel
    gate = step.gate
    if gate.is_parameterized():
        gate = gate.to_mutable()
        gate.params = [
            angle_values(angle, row[None])[0] if isinstance(angle, ParameterExpression) else angle
            for angle in gate.params
        ]
    matrix = channels.unitary(gate.to_matrix())
    return matrix if step.channel is None else step.channel @ matrix


class PureProgram:
    """Noiseless gates, on a state vector."""

    def __init__(self, steps: Sequence[Step], size: int, measured: list[int]) -> None:
        self._angles = Angles()
        self._circuit = QuantumCircuit(size)
        for step in steps:
            self._circuit.append(self._angles.plain(step.gate), step.qubits, copy=False)
        self._circuit.append(SaveProbabilities(len(measured), label="0"), measured)
        each = timings.INSTRUCTION + timings.AMPLITUDE * 2**size
        self.seconds = timings.ROW + len(steps) * each  # for one row

    def probabilities(self, values: np.ndarray, runner: Runner) -> np.ndarray:
        """Shaped (rows, 1, outcomes)."""
        return in_calls(self._circuit, self._angles, values, self.seconds, runner, "statevector", 1, False)


class MixedProgram:
    """Gates and channels, on a density matrix for each copy of a part.

    Every step is linear and keeps a matrix Hermitian, so evolving A + iB evolves both A and B.
    """

    def __init__(self, steps: Sequence[Step], size: int, copies: int) -> None:
        self._size, self._copies, self._angles = size, copies, Angles()
        self._blocks = blocks_of(steps)
        # A parameterised gate stays as it is, and cuts its block's channel in two.
        fused = len(self._blocks) + 2 * sum(step.gate.is_parameterized() for step in steps if step.gate)
        passes = len(self._blocks) if size >= FUSE_FROM else fused
        each = timings.ROW + fused * timings.INSTRUCTION + (passes + 1) * timings.ELEMENT * 4**size
        self.seconds = copies * each  # for one row

    def evolve(
        self, start: np.ndarray, values: np.ndarray, runner: Runner, read: list[int] | None = None
    ) -> np.ndarray:
        """Evolve a matrix for each copy, at each row of values.

        Args:
            start: The matrices or, shaped (copies, 2**qubits), the diagonals of diagonal ones.
            values: The rows.
            runner: Makes the calls.
            read: Qubits whose reduced matrix's diagonal is wanted, in place of the whole matrix.

        Returns:
            Shaped (rows, copies, elements).
        """
        circuit = QuantumCircuit(self._size)
        kept = circuit.qubits if read is None else [circuit.qubits[qubit] for qubit in read]
        # The copies follow each other in one circuit, since each circuit costs Aer a millisecond.
        for copy, instructions in enumerate(self._instructions):
            matrix = (np.diag(start[copy]) if start.ndim == 2 else start[copy]).astype(complex)
            circuit.append(
                Instruction("set_density_matrix", self._size, 0, [matrix]), circuit.qubits, copy=False
            )
            for instruction in instructions:
                circuit._append(instruction)
            circuit.append(SaveDensityMatrix(len(kept), label=str(copy)), kept, copy=False)
        diagonal = read is not None
        return in_calls(
            circuit, self._angles, values, self.seconds, runner, "density_matrix", self._copies, diagonal
        )

    @cached_property
    def _instructions(self) -> list[list[CircuitInstruction]]:
        qubits = QuantumCircuit(self._size).qubits
        steps = [
            step if step.gate is None else Step(step.qubits, self._angles.plain(step.gate))
            for block in self._blocks
            for step in fused_block(block, self._copies)
        ]
        return [
            [
                CircuitInstruction(
                    step.gate or Instruction("superop", len(step.qubits), 0, [step.channel[copy]]),  # type: ignore[index]
                    [qubits[qubit] for qubit in step.qubits],
                )
                for step in steps
            ]
            for copy in range(self._copies)
        ]


def blocks_of(steps: Sequence[Step]) -> list[list[Step]]:
    """Gather the steps into runs on one pair of qubits, or on one qubit that no pair follows."""
    blocks: list[list[Step]] = []
    latest: dict[int, list[Step]] = {}  # each qubit's last two-qubit block
    leading: dict[int, list[Step]] = {}  # the steps before each qubit's first one
    for step in steps:
        first, last = step.qubits[0], step.qubits[-1]
        if first in latest and latest[first] is latest.get(last):
            latest[first].append(step)
        elif first == last:
            leading.setdefault(first, []).append(step)
        else:
            blocks.append([*leading.pop(first, []), *leading.pop(last, []), step])
            latest[first] = latest[last] = blocks[-1]
    return [*blocks, *leading.values()]


def fused_block(block: list[Step], copies: int) -> list[Step]:
    """Join the fixed gates and channels between two parameterised gates into one channel."""
    pair = max((step.qubits for step in block), key=len)
    fused: list[Step] = []
    waiting: dict[tuple[int, ...], np.ndarray] = {}  # the pair's channel, and then each qubit's

    def widen() -> None:
        if len(pair) == 2 and waiting.keys() - {pair}:
            alone = channels.side_by_side(*(waiting.pop((qubit,), np.eye(4)) for qubit in pair))
            waiting[pair] = alone @ waiting[pair] if pair in waiting else alone

    def add(qubits: tuple[int, ...], channel: np.ndarray) -> None:
        if len(qubits) == 2:
            widen()
            qubits, channel = pair, channel if qubits == pair else channels.exchanged(channel)
        waiting[qubits] = channel @ waiting[qubits] if qubits in waiting else channel

    def flush() -> None:
        if pair in waiting:
            widen()
        for qubits, channel in waiting.items():
            of_copies = np.broadcast_to(channel, (copies, *channel.shape[-2:]))
            # Aer silently transposes a matrix that is read-only, as a broadcast one is.
            fused.append(Step(qubits, None, np.array(of_copies, dtype=complex, order="C")))
        waiting.clear()

    for qubits, gate, channel in block:
        if gate and gate.is_parameterized():
            flush()
            fused.append(Step(qubits, gate))
        elif gate:
            add(qubits, channels.unitary(gate.to_matrix()))
        if channel is not None:
            add(qubits, channel)
    flush()
    return fused


def in_calls(
    circuit: QuantumCircuit,
    angles: Angles,
    values: np.ndarray,
    seconds: float,
    runner: Runner,
    method: str,
    saves: int,
    diagonal: bool,
) -> np.ndarray:
    """Run the circuit at rows of values that take `seconds` each, in calls short enough to interrupt."""
    size = max(int(CALL_SECONDS / seconds), 1)
    found = [
        runner.call(seconds, _run, circuit, angles.at(values[start : start + size]), method, saves, diagonal)
        for start in range(0, len(values), size)
    ]
    return np.concatenate(found)


def _run(
    circuit: QuantumCircuit, binds: dict[Parameter, list[float]], method: str, saves: int, diagonal: bool
) -> np.ndarray:
    """Give what the circuit saves under the labels 0, 1, and so on, shaped (rows, saves, elements)."""
    simulator = _simulator(method, circuit.num_qubits)
    result = simulator.run(circuit, shots=1, parameter_binds=[binds] if binds else None).result()
    if not result.success:
        raise QnmError(f"Aer could not simulate the circuit: {result.status}")
    saved = (row.data.to_dict() for row in result.results)
    found = np.array([[np.asarray(row[str(label)]) for label in range(saves)] for row in saved])
    return found.diagonal(axis1=2, axis2=3).copy() if diagonal else found.reshape(len(found), saves, -1)


@cache
def _simulator(method: str, qubits: int) -> AerSimulator:
    mixed = method == "density_matrix"
    simulator = AerSimulator(
        method=method,
        runtime_parameter_bind_enable=True,
        enable_truncation=False,
        zero_threshold=0.0,
        max_parallel_threads=1 if (4 if mixed else 2) ** qubits < THREADS_FROM else 0,
    )
    if mixed:
        simulator.set_options(fusion_enable=qubits >= FUSE_FROM, fusion_threshold=1, fusion_max_qubit=2)
    return simulator
