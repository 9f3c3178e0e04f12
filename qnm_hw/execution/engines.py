"""The two ways to simulate one part: exact probabilities from Aer, or shots from the Runtime Sampler."""

import numpy as np
from qiskit_aer import AerSimulator

from qnm_hw.errors import QnmError
from qnm_hw.execution import interpolation
from qnm_hw.execution.parts import Part, PartNoise
from qnm_hw.work import REGISTER, used_columns

BINDINGS_PER_CALL = 2_000  # Aer keeps several kilobytes for each
# A grid serves every later piece too, so it pays even when it is larger than the first.
GRID_PAYS_UP_TO = 4
PARALLEL_FROM = 2**14  # bindings times state size; below it Aer's threads cost more than they save


class Probabilities:
    """The outcome probabilities of a part, readout error included. Bit k is `part.measured[k]`."""

    def __init__(self, part: Part, noise: PartNoise | None) -> None:
        self._part, self._noise = part, noise
        self._axes = interpolation.spectrum(part.gates)
        self._interpolant: interpolation.Interpolant | None = None
        self._circuit = part.gates.copy()
        for name, qubits, error in noise.gate_errors if noise else ():
            if name == "measure" and qubits[0] in part.measured:  # Aer applies it before the readout
                self._circuit.append(error.to_instruction(), qubits)
        self._circuit.save_probabilities(part.measured)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = used_columns(self._circuit, values)
        axes = self._axes
        if not self._interpolant and axes and interpolation.grid_size(axes) <= GRID_PAYS_UP_TO * len(values):
            self._interpolant = interpolation.Interpolant(axes, self._simulate(interpolation.grid(axes)))
        if self._interpolant:
            return self._interpolant(values)
        distinct, places = np.unique(values, axis=0, return_inverse=True)
        return self._simulate(distinct)[places]

    def _simulate(self, values: np.ndarray) -> np.ndarray:
        circuit, noise = self._circuit, self._noise
        simulator = AerSimulator(
            method="density_matrix" if noise else "statevector",
            noise_model=noise and noise.model(circuit),
            runtime_parameter_bind_enable=True,
            max_parallel_threads=int(len(values) * (4 if noise else 2) ** circuit.num_qubits < PARALLEL_FROM),
            zero_threshold=0.0,
        )
        found = []
        for start in range(0, len(values), BINDINGS_PER_CALL):
            columns = values[start : start + BINDINGS_PER_CALL].T.tolist()
            binds = [dict(zip(circuit.parameters, columns, strict=True))] if columns else None
            result = simulator.run(circuit, shots=1, parameter_binds=binds).result()
            if not result.success:
                raise QnmError(f"Aer could not simulate the circuit: {result.status}")
            found += [experiment.data.probabilities for experiment in result.results]
        probabilities = np.array(found)
        for bit, qubit in enumerate(self._part.measured):
            if noise and qubit in noise.readout_errors:
                by_bit = probabilities.reshape(-1, 2, 2**bit)
                probabilities = (noise.readout_errors[qubit].T @ by_bit).reshape(len(values), -1)
        return probabilities


def sampled_outcomes(
    part: Part, noise: PartNoise | None, values: np.ndarray, shots: int, seed: int
) -> np.ndarray:
    """The outcome of every shot, shaped (rows, shots). Bit k is `part.measured[k]`."""
    from qiskit import ClassicalRegister
    from qiskit_ibm_runtime import Sampler

    circuit = part.gates.copy()
    circuit.add_register(ClassicalRegister(len(part.measured), REGISTER))
    circuit.measure(part.measured, circuit.clbits)
    sampler = Sampler(mode=AerSimulator(noise_model=noise and noise.model(circuit)))
    sampler.options.simulator.seed_simulator = seed
    if circuit.parameters:
        job = sampler.run([(circuit, used_columns(circuit, values))], shots=shots)
    else:
        job = sampler.run([circuit], shots=shots * len(values))
    packed = job.result()[0].data[REGISTER].array.reshape(len(values), shots, -1)
    return packed @ (256 ** np.arange(packed.shape[-1], dtype=np.int32))[::-1]
