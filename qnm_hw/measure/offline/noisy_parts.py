"""Put a job's errors into the parts of a template."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from qiskit.circuit import Instruction
from qiskit.utils import apply_prefix

from qnm_hw.measure.offline import channels
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.measure.offline.job_errors import Errors
from qnm_hw.measure.offline.parts import Part, Step, split
from qnm_hw.work import Template


@dataclass(frozen=True, eq=False)
class NoisyPart:
    part: Part
    steps: list[Step]  # gates and channels; no barriers or delays
    # (copies, starts, qubits): the chance to start in |1>. The starts are round 0, and any later round.
    excited: np.ndarray
    confusion: np.ndarray  # (copies, measured qubits, 2, 2): from the true bit to the reported one

    @property
    def ideal(self) -> bool:
        """Whether the state stays pure until it is read."""
        return not self.excited.any() and all(step.channel is None for step in self.steps)


def noisy_parts(template: Template, errors: Errors, idle_noise: bool) -> list[NoisyPart]:
    """Give each part its errors. With `idle_noise`, qubits also decay and feel ZZ while they wait."""
    parts = split(template)
    neighbours = _Neighbours(parts, errors.calibration) if errors.calibration else None
    noisy = []
    for part in parts:
        excited = [errors.preparation(part.physical)]
        if template.rounds > 1:
            excited.append(errors.reset(part.physical))
        misread = errors.misread(part.physical[:, part.measured])[..., None]
        confusion = np.where(np.eye(2, dtype=bool), 1 - misread, misread)
        steps = _noisy_steps(part, errors, neighbours, idle_noise)
        noisy.append(NoisyPart(part, steps, np.stack(excited, axis=1), confusion))
    return noisy


def _noisy_steps(
    part: Part, errors: Errors, neighbours: "_Neighbours | None", idle_noise: bool
) -> list[Step]:
    channel_of = cache(lambda name, qubits: errors.gate(name, part.physical[:, qubits]))
    timeline = _Timeline(part, errors.calibration) if idle_noise and errors.calibration else None
    steps = []
    for qubits, gate, _ in _in_layers(part.steps) if timeline else part.steps:
        assert gate
        if timeline:
            steps += timeline.wait_for(qubits, gate)
        if gate.name == "delay" and neighbours:
            steps.append(Step(qubits, None, neighbours.delay(part.physical[:, qubits[0]], gate)))
        elif gate.name not in ("delay", "barrier"):
            steps.append(Step(qubits, gate, channel_of(gate.name, qubits)))
    for qubit in part.measured:
        if (channel := errors.before_readout(part.physical[:, qubit])) is not None:
            steps.append(Step((qubit,), None, channel))
    return steps


def _delay_seconds(delay: Instruction, calibration: Calibration) -> float:
    duration = delay.params[0]
    return duration * calibration.dt if delay.unit == "dt" else apply_prefix(duration, delay.unit)


class _Neighbours:
    """What a qubit meets during a delay: decay, and ZZ with the lone qubits that are delayed beside it."""

    def __init__(self, parts: list[Part], calibration: Calibration) -> None:
        self._calibration = calibration
        self._excited = np.zeros(len(calibration.t1))  # each lone qubit's share of |1>, as its delay begins
        for part in parts:
            gates = [step.gate for step in part.steps if step.gate]
            names = [gate.name for gate in gates]
            if part.size == 1 and "delay" in names:
                before = [gate.to_matrix() for gate in gates[: names.index("delay")]]
                state = reduce(lambda state, matrix: matrix @ state, before, np.array([1, 0]))
                self._excited[part.physical[:, 0]] = abs(state[1]) ** 2

    def delay(self, qubits: np.ndarray, delay: Instruction) -> np.ndarray:
        """The channel of each qubit by itself. A neighbour in |1> turns its phase, until that one decays."""
        calibration = self._calibration
        seconds = _delay_seconds(delay, calibration)
        copy, neighbour = np.nonzero(calibration.zz[qubits] * self._excited)
        decay = 1 / calibration.t1[neighbour]
        rate = -2j * np.pi * calibration.zz[qubits[copy], neighbour] - decay
        turned = np.exp(rate * seconds) + decay * np.expm1(rate * seconds) / rate
        factor = np.ones(len(qubits), dtype=complex)
        np.multiply.at(factor, copy, 1 + self._excited[neighbour] * (turned - 1))
        relaxed = channels.relaxation(seconds, calibration.t1[qubits], calibration.t2[qubits])
        return relaxed @ channels.coherence(factor)


def _in_layers(steps: list[Step]) -> list[Step]:
    """Reorder the steps by their depth in two-qubit gates, which is about their order in time."""
    depth: dict[int, int] = defaultdict(int)
    depths = []
    for step in steps:
        depths.append(max(depth[qubit] for qubit in step.qubits) + (len(step.qubits) > 1))
        depth.update(dict.fromkeys(step.qubits, depths[-1]))
    return [steps[k] for k in np.argsort(depths, kind="stable")]


class _Timeline:
    """Starts each gate as soon as its qubits are free, and tells what the waiting does to them."""

    def __init__(self, part: Part, calibration: Calibration) -> None:
        self._physical, self._calibration = part.physical, calibration
        self._free_at = np.zeros((part.size, part.copies))
        zz = calibration.zz[part.physical[:, :, None], part.physical[:, None]]
        self._zz = {(a, b): zz[:, a, b] for a, b in np.argwhere(np.triu(zz.any(axis=0))).tolist()}
        self._zz_until = {pair: np.zeros(part.copies) for pair in self._zz}

    def wait_for(self, qubits: tuple[int, ...], gate: Instruction) -> list[Step]:
        """Schedule a gate or a barrier, and give the channels that come before it."""
        calibration = self._calibration
        start = self._free_at[list(qubits)].max(axis=0)
        if gate.name == "delay":
            end = start + _delay_seconds(gate, calibration)
        else:
            end = start + calibration.gate(gate.name, self._physical[:, qubits])[1]
        steps = []
        for qubit in qubits:
            if (waited := start - self._free_at[qubit]).any():
                physical = self._physical[:, qubit]
                decay = channels.relaxation(waited, calibration.t1[physical], calibration.t2[physical])
                steps.append(Step((qubit,), None, decay))
            self._free_at[qubit] = end
        if len(qubits) > 1:  # ZZ is gathered over the short one-qubit gates, which keeps the steps few
            steps += self._zz_before(set(qubits), start, end)
        return steps

    def _zz_before(self, qubits: set[int], start: np.ndarray, end: np.ndarray) -> list[Step]:
        steps = []
        for pair, hertz in self._zz.items():
            if not qubits.isdisjoint(pair):
                seconds = (start - self._zz_until[pair]).clip(min=0)
                if seconds.any():
                    steps.append(Step(pair, None, channels.controlled_phase(-2 * np.pi * hertz * seconds)))
                # The ZZ of a pair during its own gate is part of that gate's calibration.
                self._zz_until[pair] = end if qubits.issuperset(pair) else self._zz_until[pair] + seconds
        return steps
