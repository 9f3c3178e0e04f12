"""Let Aer run a part shot by shot: on request, or where the part is too wide for exact probabilities."""

from functools import cached_property, lru_cache

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.quantum_info import Kraus, SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import derived_seed
from qnm_hw.measure.offline import channels, timings
from qnm_hw.measure.offline.parts import NoisyPart, Part
from qnm_hw.measure.offline.routes.programs import Angles
from qnm_hw.measure.offline.runner import CALL_SECONDS, Runner
from qnm_hw.physics.chains import LARGEST_BOND, MPS, bond_dimension, chain_order, gate_seconds
from qnm_hw.work import REGISTER

KRAUS_COST = 10  # how many gates' time a channel takes, as Aer weighs its operators one by one


class Shots:
    """Gives the bits of one part's shots.

    Raises:
        InputError: The part is too wide and too entangled for any of Aer's methods.
    """

    def __init__(self, noisy: NoisyPart, rounds: int, name: object) -> None:
        self._noisy, self._rounds, self._name = noisy, rounds, name
        size = noisy.part.size
        self._order = list(range(size))
        self._method = "automatic"
        self._gate_seconds = timings.INSTRUCTION + timings.AMPLITUDE * 2.0**size
        if size > limits.NOISY_QUBITS:
            order, bond = _as_chain(noisy.part)
            if bond and (size > limits.IDEAL_QUBITS or gate_seconds(bond) < self._gate_seconds):
                self._order, self._method, self._gate_seconds = order, MPS, gate_seconds(bond)
            elif size > limits.IDEAL_QUBITS:
                raise InputError(
                    f"The circuit entangles {size} qubits too strongly to be simulated: a state vector takes "
                    f"{limits.IDEAL_QUBITS} qubits, and a matrix product state bonds below {LARGEST_BOND}. "
                    "Use fewer qubits or entangling layers, or a device."
                )

    def row_seconds(self, shots: int) -> float:
        """Estimate the time for one row of one copy."""
        noisy, size = self._noisy, self._noisy.part.size
        reading = timings.SAMPLER_CALL + shots * self._rounds * len(noisy.part.measured) * timings.SAMPLED_BIT
        if noisy.ideal:
            return reading + len(noisy.steps) * self._gate_seconds
        if self._rounds == 1 and size <= limits.NOISY_QUBITS and 2**size < shots:
            # Aer then takes one density matrix for all shots.
            return reading + len(noisy.steps) * (timings.INSTRUCTION + timings.ELEMENT * 4**size)
        noise = sum(step.channel is not None for step in noisy.steps)
        return reading + shots * self._rounds * (len(noisy.steps) + KRAUS_COST * noise) * self._gate_seconds

    def bits(self, values: np.ndarray, shots: int, seed: int, runner: Runner) -> np.ndarray:
        """Shaped (rounds, rows, copies, measured qubits, shots)."""
        found = [self._of_copy(copy, values, shots, seed, runner) for copy in range(self._noisy.part.copies)]
        by_round = np.array(found).reshape(len(found), len(values), shots, self._rounds, -1)
        return by_round.transpose(3, 1, 0, 4, 2)

    def _of_copy(self, copy: int, values: np.ndarray, shots: int, seed: int, runner: Runner) -> np.ndarray:
        angles, circuit, readout = self._circuits[copy]
        seconds = self.row_seconds(shots)
        if self._noisy.ideal:  # its rounds are alike, and Aer samples all shots from one state
            shots *= self._rounds

        def compute(numbers: np.ndarray) -> np.ndarray:
            table = angles.at(values[numbers])
            columns = [table[parameter] for parameter in circuit.parameters]
            rows = np.transpose(columns).reshape(len(numbers), -1)
            own_seed = derived_seed(seed, copy, int(numbers[0])) % (2**31 - 1) + 1
            arguments = (circuit, rows, shots, own_seed, self._method, readout)
            return runner.call(len(rows) * seconds, _sample, *arguments)

        most_rows = max(int(CALL_SECONDS / seconds), 1)
        return runner.in_steps([self._name, seed, copy], np.arange(len(values)), seconds, compute, most_rows)

    @cached_property
    def _circuits(self) -> list[tuple[Angles, QuantumCircuit, NoiseModel]]:
        return [self._circuit(copy) for copy in range(self._noisy.part.copies)]

    def _circuit(self, copy: int) -> tuple[Angles, QuantumCircuit, NoiseModel]:
        noisy, angles = self._noisy, Angles()
        place = np.argsort(self._order).tolist()
        measured = [place[qubit] for qubit in noisy.part.measured]
        rounds = 1 if noisy.ideal else self._rounds
        gates = QuantumCircuit(noisy.part.size)
        for qubits, gate, channel in noisy.steps:
            if gate:
                gates.append(angles.plain(gate), [place[qubit] for qubit in qubits])
            if channel is not None:
                gates.append(_kraus(channel[copy]), [place[qubit] for qubit in qubits])
        circuit = gates.copy_empty_like()
        circuit.add_register(ClassicalRegister(rounds * len(measured), REGISTER))
        for number in range(rounds):
            if number:
                circuit.reset(circuit.qubits)
            excited = noisy.excited[copy, min(number, 1)]
            for qubit in np.flatnonzero(excited):
                circuit.append(_kraus(channels.bit_flip(excited[qubit])), [place[qubit]])
            circuit.compose(gates, inplace=True)
            circuit.measure(measured, range(number * len(measured), (number + 1) * len(measured)))
        readout = NoiseModel()
        for qubit, confusion in zip(measured, noisy.confusion[copy], strict=True):
            if not np.array_equal(confusion, np.eye(2)):
                readout.add_readout_error(confusion, [qubit])
        return angles, circuit, readout


def _kraus(channel: np.ndarray) -> Kraus:
    return Kraus(SuperOp(channel))


@lru_cache(maxsize=16)
def _as_chain(part: Part) -> tuple[list[int], int | None]:
    """The order of the part's qubits in a matrix product state, and that state's bond dimension."""
    circuit = QuantumCircuit(part.size)
    for qubits, gate, _ in part.steps:
        if gate and gate.name not in ("barrier", "delay"):
            circuit.append(gate, qubits, copy=False)
    order = chain_order(circuit)
    return order, bond_dimension(circuit, order)


def _sample(
    circuit: QuantumCircuit, rows: np.ndarray, shots: int, seed: int, method: str, readout: NoiseModel
) -> np.ndarray:
    """The bits of every shot, shaped (rows, shots, bits)."""
    from qiskit_ibm_runtime import Sampler

    sampler = Sampler(mode=AerSimulator(method=method, noise_model=readout, n_qubits=circuit.num_qubits))
    sampler.options.simulator.seed_simulator = seed
    if circuit.parameters:
        job = sampler.run([(circuit, rows)], shots=shots)
    else:
        job = sampler.run([circuit], shots=shots * len(rows))
    return job.result()[0].data[REGISTER].to_bool_array(order="little").reshape(len(rows), shots, -1)
