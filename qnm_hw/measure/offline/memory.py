"""Simulate circuits whose qubits have memory: a probe's templates, and the circuits given to its sampler.

Such memory is a mixture of unitaries, plus further qubits. A qubit's frequency is fixed for a whole shot, so
the probabilities are an average over draws of it. A defect is one more qubit, and ZZ a phase on |11>.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil, prod

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex
from qnm_hw.measure.offline import channels, timings
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.measure.offline.job_errors import Errors
from qnm_hw.measure.offline.parts import Part, Placed, Step, connected, gathered
from qnm_hw.measure.offline.routes.probabilities import Probabilities
from qnm_hw.measure.offline.routes.programs import bound, columns_of
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.timeline import prepared_and_read, scheduled, steps_with_memory
from qnm_hw.text import listed

NEGLIGIBLE_PHASE = 0.01  # radians over a whole circuit, from one coupler or one kind of frequency noise
TAILS = 4.0  # standard deviations of slow noise that are kept, in frequency and in time
FEWEST_DRAWS, MOST_DRAWS, DRAWN_ELEMENTS = 64, 512, 2**20  # for a part; the last counts density matrices'
HELD_ELEMENTS = 2**22  # complex numbers of the draws that are simulated at once
_ELEMENTS, _POPULATIONS = [0, 1, 2, 3], [0, 3]  # of a qubit's density matrix, as a vector


class JointProbabilities:
    """The probabilities of a scheduled part whose qubits are all simulated together."""

    def __init__(self, part: Part, errors: Errors, rounds: int, rows: int, name: object) -> None:
        assert errors.calibration
        self._part, self._errors, self._rounds, self._name = part, errors, rounds, name
        self._hosts = _hosts(part, errors.calibration)
        self._size = part.size + len(self._hosts)
        self._owner, self._hertz, self._weights = _draws(
            part, errors.calibration, range(part.size), self._size
        )
        self.clbits = part.clbits
        each = timings.INSTRUCTION + timings.ELEMENT * 4**self._size
        self.seconds = rows * len(self._owner) * len(part.steps) * each

    def at(self, values: np.ndarray, runner: Runner) -> np.ndarray:
        """Shaped (rows, copies, starts, outcomes), readout error included."""
        # A draw holds a density matrix and, for each gate, about four channels on two qubits.
        at_once = max(HELD_ELEMENTS // (4**self._size + 4 * 16**2 * len(self._part.steps)), 1)
        batches = (slice(start, start + at_once) for start in range(0, len(self._owner), at_once))
        found = np.concatenate([self._of_draws(draws, values, runner) for draws in batches], axis=1)
        return np.einsum("cd,rd...->rc...", self._weights, found)

    def _of_draws(self, draws: slice, values: np.ndarray, runner: Runner) -> np.ndarray:
        part, owner = self._part, self._owner[draws]
        steps = steps_with_memory(part, self._errors, owner, self._hertz[draws], self._hosts)
        physical = np.hstack([part.physical, part.physical[:, self._hosts]])[owner]
        noisy = prepared_and_read(replace(part, physical=physical), steps, self._errors, self._rounds)
        noisy.excited[..., part.size :] = 0  # the defects
        return Probabilities(noisy, values, [self._name, draws.start]).at(values, runner)


class MarginalProbabilities:
    """The probabilities of qubit 0 of a scheduled part, whose other qubits only ZZ joins to it.

    These neighbours, the defects and the frequencies are traced out of all its waits at once, which leaves
    one channel for Aer. A neighbour without a defect is held as its two populations. That is exact unless it
    turns a superposition that has waited into populations while qubit 0 still waits.
    """

    def __init__(self, part: Part, errors: Errors, rounds: int, name: object) -> None:
        assert errors.calibration
        self._part, self._errors, self._rounds, self._name = part, errors, rounds, name
        self._hosts = _hosts(part, errors.calibration)
        self._owner, self._hertz, self._weights = _draws(part, errors.calibration, {0, *self._hosts}, 1)
        self.clbits = part.clbits
        self.seconds = part.copies * timings.WAITING_QUBIT

    def at(self, values: np.ndarray, runner: Runner) -> np.ndarray:
        """Shaped (rows, copies, starts, outcomes), readout error included."""
        part = self._part
        steps = steps_with_memory(part, self._errors, self._owner, self._hertz, self._hosts)
        waits = [k for k, step in enumerate(steps) if step.gate is None and 0 in step.qubits]
        first, last = (waits[0], waits[-1] + 1) if waits else (0, 0)
        between = [step for step in steps[:first] if step.qubits != (0,)] + steps[first:last]
        before, after = self._own_gates(steps[:first]), self._own_gates(steps[last:])
        lone = replace(part, physical=part.physical[:, :1])
        found = np.empty((len(values), part.copies, min(self._rounds, 2), 2))
        # Rows share the channel, unless they differ in a gate between the waits.
        kinds = RowIndex(values[:, columns_of(between)]).inverse
        for kind in range(kinds.max() + 1):
            rows = values[kinds == kind]
            waiting = Step((0,), None, self._traced(between, rows[0]))
            noisy = prepared_and_read(lone, [*before, waiting, *after], self._errors, self._rounds)
            found[kinds == kind] = Probabilities(noisy, rows, [self._name, kind]).at(rows, runner)
        return found

    def _own_gates(self, steps: list[Step]) -> list[Step]:
        """Keep the gates of qubit 0, with a channel for each copy in place of one for each draw."""
        draws = self._owner.searchsorted(np.arange(self._part.copies))
        return [
            Step(qubits, gate, None if channel is None else channel[draws])
            for qubits, gate, channel in steps
            if qubits == (0,)
        ]

    def _traced(self, steps: list[Step], row: np.ndarray) -> np.ndarray:
        """Join the steps into a channel on qubit 0, for each copy."""
        size, draws = self._part.size, len(self._owner)
        classical = set(range(1, size)) - set(self._hosts)
        kept = [_POPULATIONS if qubit in classical else _ELEMENTS for qubit in range(size + len(self._hosts))]
        excited = np.zeros((len(kept), draws))
        excited[:size] = self._errors.preparation(self._part.physical)[self._owner].T
        # The axes are the draw, the channel's input, and the kept elements of each qubit.
        joined = np.tile(np.eye(4, dtype=complex), (draws, 1, 1))
        for elements, chance in zip(kept[1:], excited[1:], strict=True):
            state = np.outer([1, 0, 0, 0], 1 - chance) + np.outer([0, 0, 0, 1], chance)
            joined = np.einsum("d...,ed->d...e", joined, state[elements])
        for qubits, channel in _with_whole_pulses(steps, row, classical):
            joined = channels.applied(channel, joined, [2 + q for q in qubits], [kept[q] for q in qubits])
        for elements in reversed(kept[1:]):
            joined = joined @ np.isin(elements, _POPULATIONS)
        return np.einsum("cd,dio->coi", self._weights, joined)


def joint_parts(placed: Sequence[Placed], calibration: Calibration) -> list[Part]:
    """Schedule a circuit, and split it where neither gates nor ZZ connect its qubits.

    Raises:
        InputError: A part has too many qubits.
    """
    timed = scheduled(placed, calibration)
    parts = [part for group in connected(timed, _couplers(timed, calibration)) for part in gathered([group])]
    for part in parts:
        _hosts(part, calibration)
    return parts


def template_probabilities(
    placed: Sequence[Placed], errors: Errors, rounds: int, values: np.ndarray, name: object
) -> list[JointProbabilities | MarginalProbabilities]:
    """Simulate a template that has delays. ZZ may connect a whole chip, so each tile is taken by itself.

    A qubit without two-qubit gates feels the neighbours that have none either. Larger parts feel none.
    """
    calibration = errors.calibration
    assert calibration
    timed = scheduled(placed, calibration)
    lone, larger = {}, []
    for group in connected(timed):
        if all(len(step.qubits) == 1 for step in group):
            lone[group[0].qubits[0]] = group
        else:
            larger.append(group)
    neighbours: dict[int, list[int]] = defaultdict(list)
    for a, b in _couplers(timed, calibration):
        if a in lone and b in lone:
            neighbours[a].append(b)
            neighbours[b].append(a)
    stars: dict[object, list[list[Placed]]] = defaultdict(list)  # by where their defects are
    for qubit, group in lone.items():
        names = {step.gate.name for step in group}
        around = sorted(neighbours[qubit], key=lambda other: [step.start for step in lone[other]])
        if names <= {"x", "rz", "measure"} and not calibration.defects[qubit, 0]:
            around = []  # it is never in a superposition, so ZZ does nothing to it
        gates = [step for other in around for step in lone[other] if step.clbit is None]
        stars[tuple(calibration.defects[[qubit, *around], 0] > 0)].append(group + gates)
    marginal = [part for groups in stars.values() for part in gathered(groups)]
    return [
        *(MarginalProbabilities(part, errors, rounds, [name, k]) for k, part in enumerate(marginal)),
        *(
            JointProbabilities(part, errors, rounds, len(values), [name, -1 - k])
            for k, part in enumerate(gathered(larger))
        ),
    ]


def _hosts(part: Part, calibration: Calibration) -> list[int]:
    """Find the part's qubits that have a defect, and refuse a part that is too large with these."""
    hosts = np.flatnonzero(calibration.defects[part.physical, 0].any(axis=0)).tolist()
    if (size := part.size + len(hosts)) > limits.MEMORY_QUBITS:
        qubits = listed(sorted(part.physical[0].tolist()))
        raise InputError(
            f"Gates or ZZ connect the qubits {qubits}, which with their defects are {size}. Memory is "
            f"simulated for at most {limits.MEMORY_QUBITS} connected qubits. Use fewer, or leave an unused "
            "qubit between groups that share no gate."
        )
    return hosts


def _couplers(timed: Sequence[Placed], calibration: Calibration) -> list[tuple[int, int]]:
    """Find the pairs whose ZZ matters. It does nothing to a qubit that has no gate, or beside one."""
    active = np.array(sorted({q for step in timed if step.clbit is None for q in step.qubits}), dtype=int)
    seconds = max(step.start for step in timed)
    phases = 2 * np.pi * seconds * np.abs(calibration.zz[active[:, None], active])
    return [(a, b) for a, b in active[np.argwhere(np.triu(phases > NEGLIGIBLE_PHASE))].tolist()]


def _draws(
    part: Part, calibration: Calibration, qubits: Iterable[int], size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose frequencies for these qubits of each copy, whose weighted mean stands for all shots.

    Returns:
        The copy that each draw belongs to; its frequencies, shaped (draws, the part's qubits); and the
        weights, shaped (copies, draws).
    """
    qubits, seconds = list(qubits), max(part.starts) - min(part.starts)
    most = int(np.clip(DRAWN_ELEMENTS // 4**size, FEWEST_DRAWS, MOST_DRAWS))
    hertz, weights = [], []
    for physical in part.physical[:, qubits].tolist():
        rules = [_quadrature(calibration, qubit, seconds) for qubit in physical]
        own_hertz, own_weights = rules[0] if len(rules) == 1 else _combined(rules, most)
        hertz.append(own_hertz.reshape(len(own_weights), -1))
        weights.append(own_weights)
    owner = np.repeat(np.arange(part.copies), [len(each) for each in weights])
    all_hertz = calibration.detuning[part.physical[owner]]
    all_hertz[:, qubits] += np.concatenate(hertz)
    return owner, all_hertz, (owner == np.arange(part.copies)[:, None]) * np.concatenate(weights)


def _quadrature(calibration: Calibration, qubit: int, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Give nodes and weights for one qubit's frequency, which are accurate for waits up to `seconds`."""
    splitting, spread = calibration.splitting[qubit], calibration.spread[qubit]
    hertz: np.ndarray = np.zeros(1)
    weights: np.ndarray = np.ones(1)
    if (phase := 2 * np.pi * spread * seconds) > NEGLIGIBLE_PHASE:
        # The trapezoidal rule. Equally spaced frequencies revive, so that must come after the circuit's end.
        spacing = 2 * np.pi / (phase + TAILS)
        nodes = spacing * np.arange(-ceil(TAILS / spacing), ceil(TAILS / spacing) + 1)
        hertz, weights = spread * nodes, np.exp(-(nodes**2) / 2)
    if np.pi * splitting * seconds > NEGLIGIBLE_PHASE:
        upper = calibration.upper_share[qubit]
        hertz = np.append(hertz - splitting / 2, hertz + splitting / 2)
        weights = np.append((1 - upper) * weights, upper * weights)
    return hertz, weights / weights.sum()


def _combined(rules: list[tuple[np.ndarray, np.ndarray]], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Take every combination of several qubits' nodes or, of too many, a Sobol sample."""
    sizes = [len(weights) for _, weights in rules]
    if prod(sizes) <= most:
        picks: np.ndarray = np.indices(sizes).reshape(len(sizes), -1)
        weights = np.prod([weights[pick] for (_, weights), pick in zip(rules, picks, strict=True)], axis=0)
    else:
        from scipy.stats import qmc  # it would add half a second to every simulation

        points = qmc.Sobol(len(rules), seed=0).random(most).T
        picks = np.array([w.cumsum()[:-1].searchsorted(u) for (_, w), u in zip(rules, points, strict=True)])
        weights = np.full(most, 1 / most)
    return np.transpose([hertz[pick] for (hertz, _), pick in zip(rules, picks, strict=True)]), weights


def _with_whole_pulses(
    steps: list[Step], row: np.ndarray, neighbours: set[int]
) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """Give each step's channel. A neighbour's gates between two waits are joined, as their phases matter."""
    joined: list[tuple[tuple[int, ...], np.ndarray]] = []
    pulse_at: dict[tuple[int, ...], int] = {}
    for step in steps:
        qubits, channel = step.qubits, bound(step, row)
        if step.gate and qubits in pulse_at:
            joined[pulse_at[qubits]] = qubits, channel @ joined[pulse_at[qubits]][1]
            continue
        pulse_at.pop(qubits, None)
        if step.gate and qubits[0] in neighbours:
            pulse_at[qubits] = len(joined)
        joined.append((qubits, channel))
    return joined
