"""When each gate of a part runs, and the errors that follow it or fall into the waits between."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from math import ceil, sqrt

import numpy as np
from qiskit.utils import apply_prefix

from qnm_hw.measure.offline import channels
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.measure.offline.job_errors import Errors
from qnm_hw.measure.offline.parts import NoisyPart, Part, Placed, Step

# ZZ commutes with neither decay nor a defect, so long waits are cut into Trotter steps, of second order.
# This is the error that they may leave in a coherence.
TROTTER_ERROR = 1e-3


def scheduled(placed: Iterable[Placed], calibration: Calibration) -> list[Placed]:
    """Start each instruction as early as it can. The delays and barriers are then left out."""
    free_at: dict[int, float] = defaultdict(float)
    timed = []
    for gate, qubits, clbit, _ in placed:
        start = max(free_at[qubit] for qubit in qubits)
        if gate.name != "delay":
            seconds = calibration.gates.get((gate.name, qubits), (0.0, 0.0))[1] if clbit is None else 0.0
        elif gate.unit == "dt":
            seconds = gate.params[0] * calibration.dt
        else:
            seconds = apply_prefix(gate.params[0], gate.unit)
        free_at.update(dict.fromkeys(qubits, round(start + seconds, 13)))
        if gate.name not in ("delay", "barrier"):
            timed.append(Placed(gate, qubits, clbit, start))
    return timed


def slack_seconds(placed: list[Placed], calibration: Calibration) -> float:
    """Tell how much later, to within its own length, a gate could start without prolonging the circuit."""
    early, backwards = scheduled(placed, calibration), scheduled(reversed(placed), calibration)
    critical = [a.start + b.start for a, b in zip(early, reversed(backwards), strict=True) if a.clbit is None]
    return max(critical, default=0.0) - min(critical, default=0.0)


def with_errors(part: Part, errors: Errors, rounds: int) -> NoisyPart:
    """Give a part without delays its errors. If `errors.idle`, its qubits decay and feel ZZ as they wait."""
    steps = _gates(part, errors)
    if errors.idle:
        steps = _with_idle_noise(part, steps, errors)
    steps = [step for step in steps if not step.gate or step.gate.name not in ("barrier", "delay")]
    for qubit in part.measured:
        if (channel := errors.before_readout(part.physical[:, qubit])) is not None:
            steps.append(Step((qubit,), None, channel))
    return prepared_and_read(part, steps, errors, rounds)


def prepared_and_read(part: Part, steps: list[Step], errors: Errors, rounds: int) -> NoisyPart:
    """Add the errors of preparation and readout to noisy steps."""
    excited = [errors.preparation(part.physical)]
    if rounds > 1:
        excited.append(errors.reset(part.physical))
    misread = errors.misread(part.physical[:, part.measured])[..., None]
    confusion = np.where(np.eye(2, dtype=bool), 1 - misread, misread)
    return NoisyPart(part, steps, np.stack(excited, axis=1), confusion)


def steps_with_memory(
    part: Part, errors: Errors, owner: np.ndarray, hertz: np.ndarray, hosts: list[int]
) -> list[Step]:
    """Give the noisy steps of a scheduled part, for several draws of its qubits' frequencies.

    Args:
        part: The part, with its `starts`.
        errors: Its errors.
        owner: For each draw, the copy of the part that it belongs to. The channels have a row for each draw.
        hertz: For each draw, the frequency of each qubit.
        hosts: The qubits whose defects are simulated. These become further qubits, in this order.
    """
    calibration = errors.calibration
    assert calibration
    defects = {host: part.size + k for k, host in enumerate(hosts)}
    longest = _trotter_step(part, calibration, hosts)

    @cache
    def waiting(qubit: int, seconds: float) -> Step:
        physical = part.physical[:, qubit]
        t1, t2 = calibration.t1[physical], calibration.t2[physical]
        turn = channels.coherence(np.exp(2j * np.pi * hertz[:, qubit] * seconds))
        if qubit not in defects:
            return Step((qubit,), None, turn @ channels.relaxation(seconds, t1, t2)[owner])
        coupling, detuning, life = calibration.defects[physical[owner]].T
        detuning = detuning + calibration.detuning[physical[owner]] - hertz[:, qubit]
        exchange = channels.exchange(seconds, t1[owner], t2[owner], coupling, detuning, life)
        return Step((qubit, defects[qubit]), None, channels.side_by_side(turn, turn) @ exchange)

    def waits(qubit: int, until: float) -> Iterator[tuple[float, Step]]:
        """Each Trotter step acts at its own middle. A qubit that has had no gate is still in |0>."""
        seconds = round(until - free_at.get(qubit, until), 12)
        if seconds > 0:
            count = max(ceil(seconds / longest), 1)
            for k in range(count):
                yield free_at[qubit] + (k + 0.5) * seconds / count, waiting(qubit, seconds / count)

    free_at: dict[int, float] = {}
    events: list[tuple[float, float, Step]] = []
    for step, start in zip(_gates(part, errors), part.starts, strict=False):
        assert step.gate
        end = start + calibration.gate(step.gate.name, part.physical[:1, step.qubits])[1, 0]
        events += [(at, at, wait) for qubit in step.qubits for at, wait in waits(qubit, start)]
        channel = None if step.channel is None else step.channel[owner]
        events.append(
            (start, end, Step(step.qubits, None if step.gate.name == "reset" else step.gate, channel))
        )
        free_at.update(dict.fromkeys(step.qubits, end))
    read_at = dict(zip(part.measured, part.starts[len(part.steps) :], strict=True))
    for qubit in range(part.size):
        events += [(at, at, wait) for at, wait in waits(qubit, read_at.get(qubit, max(read_at.values())))]

    zz, steps = _ZZ(part, calibration, owner), []
    for start, end, step in sorted(events, key=lambda event: event[0]):
        steps += [Step(pair, None, phase) for pair, phase in zz.before(step.qubits, start, end)]
        steps.append(step)
    return steps


def _gates(part: Part, errors: Errors) -> list[Step]:
    """Give each gate the channel that follows it."""

    @cache
    def channel(name: str, qubits: tuple[int, ...]) -> np.ndarray | None:
        physical = part.physical[:, qubits]
        if name == "reset":
            return channels.reset(errors.reset(physical[:, 0]))
        return None if name in ("barrier", "delay") else errors.gate(name, physical)

    return [Step(qubits, gate, channel(gate.name, qubits)) for qubits, gate, _ in part.steps if gate]


def _trotter_step(part: Part, calibration: Calibration, hosts: list[int]) -> float:
    """The longest step, in seconds. Its error is about ZZ's angle × the share that decays in it / 12."""
    zz = 2 * np.pi * np.abs(calibration.zz[part.physical[:, :, None], part.physical[:, None]]).sum(axis=2)
    rates = 1 / calibration.t1[part.physical]
    rates[:, hosts] += 2 * np.pi * calibration.defects[part.physical[:, hosts], 0]
    fastest = (zz * rates).max()
    return sqrt(12 * TROTTER_ERROR / fastest) if fastest else np.inf


def _with_idle_noise(part: Part, gates: list[Step], errors: Errors) -> list[Step]:
    """Add decay and ZZ for the waits between gates. Without delays, these are too short to show memory.

    Each copy of the part is scheduled by its own gates' durations.
    """
    calibration = errors.calibration
    assert calibration
    free_at, timed = np.zeros((part.size, part.copies)), []
    for step in gates:
        assert step.gate
        qubits = list(step.qubits)
        start = free_at[qubits].max(axis=0)
        end = start + calibration.gate(step.gate.name, part.physical[:, qubits])[1]
        timed.append((step, start, end, start - free_at[qubits]))
        free_at[qubits] = end
    zz, steps = _ZZ(part, calibration, np.arange(part.copies)), []
    for step, start, end, waits in sorted(timed, key=lambda each: each[1].mean()):
        idle: list[tuple[tuple[int, ...], np.ndarray]] = []
        for qubit, seconds in zip(step.qubits, waits, strict=True):
            if seconds.any():
                t1, t2 = (times[part.physical[:, qubit]] for times in (calibration.t1, calibration.t2))
                idle.append(((qubit,), channels.relaxation(seconds, t1, t2)))
        if len(step.qubits) > 1:  # ZZ is gathered over the one-qubit gates, which keeps the steps few
            idle += zz.before(step.qubits, start, end)
        else:
            zz.begin(step.qubits, start)
        steps += [Step(on, None, channels.twirled(noise) if errors.twirled else noise) for on, noise in idle]
        steps.append(step)
    return steps


class _ZZ:
    """The phase that each coupled pair of a part gathers. It is due before a step on either qubit."""

    def __init__(self, part: Part, calibration: Calibration, owner: np.ndarray) -> None:
        zz = calibration.zz[part.physical[:, :, None], part.physical[:, None]]
        self._hertz = {(a, b): zz[owner, a, b] for a, b in np.argwhere(np.triu(zz.any(axis=0))).tolist()}
        self._since: dict[tuple[int, int], np.ndarray | float] = {}
        self._started: set[int] = set()  # the others are in |0>, where ZZ does nothing

    def begin(self, qubits: tuple[int, ...], start: np.ndarray | float) -> None:
        """Note a step on these qubits. A pair gathers its phase once both have had one."""
        if not self._started.issuperset(qubits):
            self._started.update(qubits)
            self._since = dict.fromkeys(filter(self._started.issuperset, self._hertz), start) | self._since

    def before(
        self, qubits: tuple[int, ...], start: np.ndarray | float, end: np.ndarray | float
    ) -> list[tuple[tuple[int, ...], np.ndarray]]:
        """Give the pairs and channels that are due before a step on these qubits."""
        self.begin(qubits, start)
        steps: list[tuple[tuple[int, ...], np.ndarray]] = []
        for pair, since in self._since.items():
            if pair[0] in qubits or pair[1] in qubits:
                seconds = np.maximum(start - since, 0).round(12)
                if seconds.any():
                    steps.append((pair, channels.controlled_phase(2 * np.pi * self._hertz[pair] * seconds)))
                # The ZZ of a pair during its own gate is part of that gate's calibration.
                self._since[pair] = end if set(pair) == set(qubits) else since + seconds
        return steps
