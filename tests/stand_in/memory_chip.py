"""A chip whose idle qubits have memory, simulated shot by shot without any of the product's code.

Each shot is a quantum trajectory: a state vector of the qubits and their defects, with its own frequencies,
decays and gate errors. Gates start as early as they can, and take the times that the device lists.

Qubits that gates or ZZ join are simulated together, up to `WIDEST_CLUSTER` of them. A wider cluster may have
no two-qubit gates. Each of its qubits is then simulated with its neighbours alone, which keeps the outcomes
of single qubits and loses their correlations.
"""

from collections import Counter, defaultdict
from math import ceil

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tests.stand_in.chip import Chip

WIDEST_CLUSTER = 6
_SLICE = 2e-6  # seconds of one step, where a defect or a fluctuator acts
_SHORTEST_WAIT = 2e-7  # shorter waits are gathered into one
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]], dtype=np.complex64)


class MemoryChip(Chip):
    """Frequencies are in hertz and times in seconds. `t2` is the part without memory."""

    def __init__(self, name):
        super().__init__(name)
        self.zz = {}  # by (lower qubit, higher qubit)
        self.splittings = {}  # by qubit, a list: each adds half of itself to a shot's frequency, or takes it
        self.spreads = {}  # by qubit, the standard deviation of a shot's frequency
        self.defects = {}  # by qubit, a list of (coupling, the defect's frequency less the qubit's, its T1)
        self.fluctuators = {}  # by qubit, (splitting, flips a second) of a frequency that switches in a shot
        self.jumps = {}  # by qubit, a step of the frequency, which half of the circuits come after
        self.excited = 0.0  # the chance that a qubit starts in |1>
        self.pulse_error = 0.0  # the share by which every sx and x turns too far
        self.wander = 0.0  # the standard deviation of a frequency from one circuit to the next
        self.t1_wander = 0.0  # and that of the logarithms of T1 and of the readout errors

    def counts(self, circuit, shots, seed=0):
        """Run an ISA circuit without parameters. The keys are written as Qiskit writes them."""
        bits = self._bits(circuit, {}, shots, np.random.default_rng(seed))
        return Counter("".join(row) for row in np.where(bits[::-1].T, "1", "0"))

    def _sample(self, circuit, values, shots, rng):
        columns = dict(zip(circuit.parameters, values.T.repeat(shots, axis=1), strict=True))
        bits = self._bits(circuit, columns, len(values) * shots, rng)
        ones = bits.reshape(len(bits), len(values), shots).sum(axis=2).T
        return np.packbits(bits.T, axis=None, bitorder="little").tobytes(), ones

    def _bits(self, circuit, columns, shots, rng):
        events, on_qubit = self._schedule(circuit, columns), defaultdict(list)
        for number, (_, _, on, _) in enumerate(events):
            for qubit in on:
                on_qubit[qubit].append(number)
        bits = np.zeros((circuit.num_clbits, shots), dtype=bool)
        for qubits, kept in self._clusters(events):
            trajectories = _Trajectories(self, qubits, shots, rng)
            for number in sorted({number for qubit in qubits for number in on_qubit[qubit]}):
                start, name, on, argument = events[number]
                trajectories.wait_until(start)
                if name.startswith("reset"):
                    trajectories.pauli(on[0], _PAULIS[0], trajectories.collapse(on[0]))
                elif not name.startswith("measure"):
                    trajectories.gate(name, on, argument)
                elif on[0] in kept:
                    ones = trajectories.collapse(on[0])
                    up, down = np.array(self.readout[on[0]]) * rng.lognormal(0, self.t1_wander)
                    bits[argument] = ones ^ (rng.random(shots) < np.where(ones, down, up))
        return bits

    def _schedule(self, circuit, columns):
        """Each gate and measurement in order of time, as (start, name, qubits, angle or matrix or bit)."""
        free_at, events = np.zeros(circuit.num_qubits), []
        number = {qubit: index for index, qubit in enumerate(circuit.qubits)}
        for step in circuit.data:
            on = tuple(number[qubit] for qubit in step.qubits)
            start, seconds = max(free_at[qubit] for qubit in on), 0.0
            if step.name == "delay":
                assert step.operation.unit == "dt"
                seconds = step.params[0] * self.target.dt
            elif step.name != "barrier":
                seconds = self.target[step.name][on].duration or 0.0
                if step.name == "rz":
                    argument = columns.get(step.params[0], step.params[0])
                else:
                    argument = circuit.find_bit(step.clbits[0]).index if step.clbits else step.matrix
                events.append((start, step.name, on, argument))
            free_at[list(on)] = start + seconds
        return sorted(events, key=lambda event: event[0])

    def _clusters(self, events):
        """The qubits to simulate together, each with those of them whose outcomes are kept."""
        pulsed = {qubit for _, name, on, _ in events if not name.startswith("measure") for qubit in on}
        links = [pair for pair, hertz in self.zz.items() if hertz and pulsed.issuperset(pair)]
        joined = DisjointSet(sorted({qubit for _, _, on, _ in events for qubit in on}))
        gates = {on for _, _, on, _ in events if len(on) == 2}
        for pair in [*links, *gates]:
            joined.merge(*pair)
        for cluster in joined.subsets():
            if len(cluster) <= WIDEST_CLUSTER:
                yield sorted(cluster), cluster
                continue
            assert not any(pair[0] in cluster for pair in gates), "too many qubits are entangled"
            for qubit in sorted(cluster):
                yield sorted({each for pair in links if qubit in pair for each in pair}), {qubit}


class _Trajectories:
    """State vectors with an axis for each qubit and defect, and a last one for the shots."""

    def __init__(self, chip, qubits, shots, rng):
        self.chip, self.rng, self.shots, self.now = chip, rng, shots, 0.0
        self.axis = {qubit: axis for axis, qubit in enumerate(qubits)}
        self.hertz = [self._frequency(qubit) for qubit in qubits]
        self.decay = [rng.lognormal(0, chip.t1_wander) / chip.t1[qubit] for qubit in qubits]
        self.dephasing = [max(1 / chip.t2[qubit] - 0.5 / chip.t1[qubit], 0) for qubit in qubits]
        self.exchanges = []
        for qubit in qubits:
            for coupling, detuning, t1 in chip.defects.get(qubit, ()):
                self.exchanges.append((self.axis[qubit], len(self.hertz), coupling, detuning))
                self.hertz.append(chip.detunings.get(qubit, 0.0) + detuning)
                self.decay.append(1 / t1)
                self.dephasing.append(0.0)
        self.sides = {qubit: self._coins() for qubit in qubits if qubit in chip.fluctuators}
        self.zz = [
            (self.axis[a], self.axis[b], chip.zz[a, b]) for a in qubits for b in qubits if (a, b) in chip.zz
        ]
        self.state = np.zeros((2,) * len(self.hertz) + (shots,), dtype=np.complex64)
        self.state[(0,) * len(self.hertz)] = 1
        for qubit in qubits:
            self.pauli(qubit, _PAULIS[0], rng.random(shots) < chip.excited)

    def _coins(self):
        return self.rng.integers(2, size=self.shots) - 0.5

    def _frequency(self, qubit):
        chip, rng = self.chip, self.rng
        mean = chip.detunings.get(qubit, 0.0) + chip.jumps.get(qubit, 0.0) * (rng.integers(2) - 0.5)
        hertz = rng.normal(rng.normal(mean, chip.wander), chip.spreads.get(qubit, 0.0), self.shots)
        for splitting in chip.splittings.get(qubit, ()):
            hertz += splitting * self._coins()
        if qubit in chip.beats:
            hertz += chip.beats[qubit][0] * (rng.random(self.shots) < chip.beats[qubit][1])
        for pair, shift in chip.zz.items():
            if qubit in pair and sum(pair) - qubit not in self.axis:  # a resting neighbour may be excited
                hertz += shift * (rng.random(self.shots) < chip.excited)
        return hertz

    def _first(self, *axes):
        """A view of the states with these axes in front."""
        return self.state.transpose(*axes, *(axis for axis in range(self.state.ndim) if axis not in axes))

    def _share_of_one(self, axis):
        return (abs(self._first(axis)[1]) ** 2).reshape(-1, self.shots).sum(axis=0)

    def pauli(self, qubit, matrix, where):
        if where.any():
            view = self._first(self.axis[qubit])
            view[..., where] = np.tensordot(matrix, view[..., where], 1)

    def gate(self, name, on, argument):
        view = self._first(*(self.axis[qubit] for qubit in reversed(on)))  # Qiskit's first qubit is lowest
        if name == "rz":
            view[1] *= _turn(np.asarray(argument, dtype=float))
            return
        if name in ("sx", "x"):
            half = np.pi / (4 if name == "sx" else 2) * (1 + self.chip.pulse_error)
            argument = np.cos(half) * np.eye(2) - 1j * np.sin(half) * _PAULIS[0]
        view[...] = (argument.astype(np.complex64) @ view.reshape(len(argument), -1)).reshape(view.shape)
        # With this chance the gate's qubits are fully depolarised, which gives the listed average error.
        chance = self.chip.gate_errors.get((name, on), 0.0) / (1 - 1 / len(argument))
        if (hit := self.rng.random(self.shots) < chance).any():
            for qubit in on:
                for matrix in _PAULIS[[0, 2]]:
                    self.pauli(qubit, matrix, hit & (self._coins() > 0))

    def collapse(self, qubit):
        share = self._share_of_one(self.axis[qubit])
        ones = self.rng.random(self.shots) < share
        view, size = self._first(self.axis[qubit]), np.sqrt(np.where(ones, share, 1 - share))
        view[0] *= ~ones / size
        view[1] *= ones / size
        return ones

    def wait_until(self, moment):
        seconds = moment - self.now
        if seconds < _SHORTEST_WAIT:
            return
        self.now = moment
        if not self.state.reshape(-1, self.shots)[1:].any():  # nothing happens to the ground state
            return
        slices = ceil(seconds / _SLICE) if self.exchanges or self.sides else 1
        step = seconds / slices
        for number in range(slices):  # Strang splitting
            self._exchange(step if number else step / 2, step)
            self._precess(step)
        self._exchange(step / 2, step)

    def _exchange(self, seconds, step):
        for qubit, defect, coupling, detuning in self.exchanges:
            angle = 2 * np.pi * coupling * seconds * np.sinc(detuning * step / 2)
            stay, move = np.complex64(np.cos(angle)), np.complex64(-1j * np.sin(angle))
            view = self._first(qubit, defect)
            view[1, 0], view[0, 1] = (
                stay * view[1, 0] + move * view[0, 1],
                stay * view[0, 1] + move * view[1, 0],
            )

    def _precess(self, seconds):
        """Frequencies, ZZ and decay. ZZ acts until either qubit decays, so no small steps are needed."""
        rng, hertz, lasted = self.rng, list(self.hertz), []
        for qubit, side in self.sides.items():
            splitting, rate = self.chip.fluctuators[qubit]
            hertz[self.axis[qubit]] = hertz[self.axis[qubit]] + splitting * side
            side[rng.random(self.shots) < -np.expm1(-2 * rate * seconds) / 2] *= -1
        for axis, rate in enumerate(self.decay):
            share, loss, draw = self._share_of_one(axis), -np.expm1(-rate * seconds), rng.random(self.shots)
            decays = draw < share * loss
            lasted.append(np.full(self.shots, seconds))
            lasted[axis][decays] = -np.log1p(-draw[decays] / share[decays]) / rate
            angle = 2 * np.pi * hertz[axis] * seconds
            if self.dephasing[axis]:
                angle = angle + rng.normal(0, np.sqrt(2 * self.dephasing[axis] * seconds), self.shots)
            view, size = self._first(axis), np.sqrt(np.where(decays, share, 1 - share * loss))
            view[0] *= ~decays / size
            view[1] *= _turn(np.asarray(angle)) * (np.where(decays, 1, np.float32(np.sqrt(1 - loss))) / size)
        for a, b, shift in self.zz:
            self._first(a, b)[1, 1] *= _turn(2 * np.pi * shift * np.minimum(lasted[a], lasted[b]))
        for axis, until in enumerate(lasted):
            if len(decayed := np.flatnonzero(until < seconds)):
                view = self._first(axis)
                view[..., decayed] = view[::-1][..., decayed]


def _turn(angle):
    angle = angle.astype(np.float32)
    return np.cos(angle) + 1j * np.sin(angle)


def plant_memory(chip, seed, foreign=0.08):
    """Give a chip memory of every kind, and give back the causes of each qubit.

    All qubits get small faults that the fit does not model. The share `foreign` gets noise of a kind that it
    lacks altogether. Where the calibration lists no ZZ, a coupler gets 2 to 8 kHz.
    """
    rng, causes = np.random.default_rng(seed), {}

    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def defect():
        coupling = between(8e3, 40e3)
        return coupling, coupling * rng.uniform(-2, 2), between(30e-6, 300e-6)

    chip.excited, chip.pulse_error, chip.wander, chip.t1_wander = 0.01, 0.01, 100.0, 0.04
    listed = {entry["name"]: entry["value"] * 1e9 for entry in chip.properties.get("general", ())}
    for a, b in sorted({tuple(sorted(pair)) for pair in chip.configuration["coupling_map"]}):
        chip.zz[a, b] = listed.get(f"zz_{a}{b}") or listed.get(f"zz_{b}{a}") or rng.uniform(2e3, 8e3)
    for qubit in range(len(chip.t1)):
        chip.detunings[qubit] = rng.normal(0, 15e3)
        if rng.random() < foreign:
            causes[qubit] = {"unexplained"}
            match rng.integers(4):
                case 0:
                    chip.fluctuators[qubit] = between(20e3, 40e3), between(5e3, 20e3)
                case 1:
                    chip.defects[qubit] = [(between(15e3, 25e3), side * 25e3, 200e-6) for side in (-1, 2)]
                case 2:
                    chip.splittings[qubit] = [between(30e3, 45e3), between(12e3, 20e3)]
                case 3:
                    chip.jumps[qubit] = between(8e3, 30e3)
            continue
        kinds = [(), ("two frequencies",), ("slow noise",), ("defect",), ("two frequencies", "slow noise")]
        kinds.append(("two frequencies", "defect"))
        causes[qubit] = set(kinds[rng.choice(len(kinds), p=[0.38, 0.24, 0.2, 0.1, 0.06, 0.02])])
        alone = len(causes[qubit]) == 1
        if "two frequencies" in causes[qubit]:
            chip.splittings[qubit] = [between(7e3 if alone else 20e3, 150e3 if alone else 60e3)]
        if "slow noise" in causes[qubit]:
            chip.spreads[qubit] = between(2.5e3, 12e3 if alone else 4e3)
        if "defect" in causes[qubit]:
            chip.defects[qubit] = [defect()]
    return causes
