"""Each measured qubit's own probabilities, from a density matrix of the few qubits that are in use at once.

A qubit's marginal depends on its causal cone alone. So the gates are run cone by cone, and a qubit that has
been read gives its wire to one that has not started. A shallow chain of any length needs a few wires. The
marginals are exact, and the correlations between bits, which a projected kernel never reads, are left out.
"""

from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit_aer.library import SaveProbabilities

from qnm_hw.measure.offline import channels, timings
from qnm_hw.measure.offline.parts import NoisyPart, Step
from qnm_hw.measure.offline.routes.programs import Angles, blocks_of, fused_block, in_calls
from qnm_hw.measure.offline.runner import Runner

ROUNDING = 1e-14
# Steps on wires, and then the bits to read, each with its wire.
Segment = tuple[list[Step], list[tuple[int, int]]]


class SweptProbabilities:
    """Gives the probabilities of a part's bits as if each were a part of its own."""

    def __init__(self, noisy: NoisyPart, values: np.ndarray, name: object) -> None:
        self._noisy, self._name, self._angles = noisy, name, Angles()
        self.clbits = noisy.part.clbits.reshape(-1, 1)
        self._segments, self.wires = _on_wires(noisy)
        blocks = sum(len(blocks_of(steps)) for steps, _ in self._segments)
        rotations = sum(step.gate.is_parameterized() for step in noisy.steps if step.gate)
        each = (blocks + 2 * rotations) * (timings.INSTRUCTION + timings.ELEMENT * 4.0**self.wires / 2)
        self._runs = noisy.excited[..., 0].size  # one for each copy and start
        self._row_seconds = timings.ROW + self._runs * each
        self.seconds = len(values) * self._row_seconds

    def at(self, values: np.ndarray, runner: Runner) -> np.ndarray:
        """Shaped (rows, copies × measured qubits, starts, 2), readout error included."""
        noisy, saves = self._noisy, self._runs * len(self._noisy.part.measured)

        def compute(rows: np.ndarray) -> np.ndarray:
            arguments = self._row_seconds, runner, "density_matrix", saves, False
            return in_calls(self._circuit, self._angles, rows, *arguments)

        distinct, places = np.unique(values, axis=0, return_inverse=True)
        true = runner.in_steps(self._name, distinct, self._row_seconds, compute)[places]
        by_start = true.reshape(len(values), *noisy.excited.shape[:2], -1, 2)
        read = np.einsum("rcsbt,cbto->rcbso", by_start, noisy.confusion)
        return read.reshape(len(values), len(self.clbits), -1, 2)

    @cached_property
    def _circuit(self) -> QuantumCircuit:
        """Every copy and start, one after the other. Each qubit begins with a reset of its wire."""
        circuit, bits = QuantumCircuit(self.wires), len(self._noisy.part.measured)
        segments = [
            (
                [self._plain(step) for block in blocks_of(steps) for step in fused_block(block, self._runs)],
                read,
            )
            for steps, read in self._segments
        ]
        for run in range(self._runs):
            for steps, read in segments:
                for wires, gate, channel in steps:
                    operation = gate or Instruction("superop", len(wires), 0, [channel[run]])  # type: ignore[index]
                    circuit._append(CircuitInstruction(operation, [circuit.qubits[wire] for wire in wires]))
                for bit, wire in read:
                    circuit.append(SaveProbabilities(1, label=str(run * bits + bit)), [wire], copy=False)
        return circuit

    def _plain(self, step: Step) -> Step:
        return step if step.gate is None else Step(step.qubits, self._angles.plain(step.gate))


def _without_late_phases(steps: list[Step]) -> list[Step]:
    """Drop the two-qubit phases after which no coherence is read. They would only widen the cones."""
    kept: list[Step] = []
    coherent: set[int] = set()  # the qubits whose coherences a later step turns into populations
    for step in reversed(steps):
        if step.gate is None and coherent.isdisjoint(step.qubits):
            assert step.channel is not None
            size = 2 ** len(step.qubits)
            populations = np.eye(size**2)[:: size + 1]
            found = step.channel[..., :: size + 1, :]
            if len(step.qubits) == 2 and np.allclose(found, populations, rtol=0, atol=ROUNDING):
                continue
            if np.allclose(found * (1 - populations.sum(axis=0)), 0, rtol=0, atol=ROUNDING):
                kept.append(step)
                continue
        coherent.update(step.qubits)
        kept.append(step)
    return kept[::-1]


def _cone_by_cone(steps: list[Step], measured: list[int]) -> list[Step]:
    """Reorder the steps: always the rest of the causal cone that brings in the fewest new qubits."""
    cones: dict[int, tuple[int, int]] = {}  # for each qubit, bit masks of the steps and qubits in its past
    for number, step in enumerate(steps):
        earlier_steps, qubits = 1 << number, 0
        for qubit in step.qubits:
            own_steps, own_qubits = cones.get(qubit, (0, 1 << qubit))
            earlier_steps, qubits = earlier_steps | own_steps, qubits | own_qubits
        cones |= dict.fromkeys(step.qubits, (earlier_steps, qubits))
    ordered: list[Step] = []
    waiting, done, started = [cones[qubit] for qubit in measured], 0, 0
    while waiting:
        cone = min(waiting, key=lambda cone: (cone[1] & ~started).bit_count())
        waiting.remove(cone)
        new = cone[0] & ~done
        ordered += [step for number, step in enumerate(steps) if new >> number & 1]
        done, started = done | new, started | cone[1]
    return ordered


def _on_wires(noisy: NoisyPart) -> tuple[list[Segment], int]:
    """Put the steps on as few wires as their order allows. Channels get a row for each copy and start."""
    measured, starts = noisy.part.measured, noisy.excited.shape[1]
    steps = _cone_by_cone(_without_late_phases(noisy.steps), measured)
    last = {qubit: number for number, step in enumerate(steps) for qubit in step.qubits}
    segments: list[Segment] = [([], [])]
    wire_of: dict[int, int] = {}
    for number, (qubits, gate, channel) in enumerate(steps):
        placed, read = segments[-1]
        for qubit in qubits:
            if qubit not in wire_of:
                wire_of[qubit] = min(set(range(len(wire_of) + 1)) - set(wire_of.values()))
                placed.append(
                    Step((wire_of[qubit],), None, channels.reset(noisy.excited[..., qubit].ravel()))
                )
        if channel is not None:
            channel = np.broadcast_to(channel, (noisy.part.copies, *channel.shape[-2:])).repeat(
                starts, axis=0
            )
        placed.append(Step(tuple(wire_of[qubit] for qubit in qubits), gate, channel))
        finished = {qubit: wire_of.pop(qubit) for qubit in qubits if last[qubit] == number}
        read += [(measured.index(qubit), wire) for qubit, wire in finished.items() if qubit in measured]
        if read:
            segments.append(([], []))
    return segments, 1 + max(max(step.qubits) for placed, _ in segments for step in placed)
