"""The two ways to simulate one part: exact probabilities from Aer, or shots from the Runtime Sampler."""

import numpy as np
from qiskit_aer import AerSimulator

from qnm_hw.errors import QnmError
from qnm_hw.measure.offline.interpolation import Axes, Interpolant, Levels, grid, grid_size, spectrum
from qnm_hw.measure.offline.noise import PartNoise
from qnm_hw.measure.offline.parts import Part
from qnm_hw.work import REGISTER, used_columns

BINDINGS_PER_CALL = 2_000  # Aer keeps several kilobytes for each
PARALLEL_FROM = 2**14  # bindings times state size; below it Aer's threads cost more than they save


class PartSimulator:
    """Bit k of an outcome is the classical bit `clbits[k]`."""

    def __init__(self, part: Part, noise: PartNoise | None) -> None:
        self._part, self._noise, self.clbits = part, noise, part.clbits
        self._axes = spectrum(part.gates)
        self._interpolant: Interpolant | None = None
        self._bindings = 0
        self._circuit = part.gates.copy()
        for name, qubits, error in noise.gate_errors if noise else ():
            if name == "measure":  # Aer applies it before the readout
                self._circuit.append(error.to_instruction(), qubits)
        self._circuit.save_probabilities(part.measured)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Shaped (rows, outcomes), readout error included."""
        values = used_columns(self._circuit, values)
        if self._interpolant:
            return self._interpolant(values)
        distinct, places = np.unique(values, axis=0, return_inverse=True)
        if not self._axes:
            return self._simulate(distinct)[places]
        # Rows that share their last value need a grid over the other parameters only.
        lasts, rows = np.unique(distinct[:, -1], return_counts=True)
        levels = Levels(lasts[rows > grid_size(self._axes[:-1])])
        axes: Axes = [*self._axes[:-1], levels]
        covered = np.isin(distinct[:, -1], levels.points)
        # The whole grid serves every later piece, so it is bought once shortcuts have cost as much.
        self._bindings += grid_size(axes) + np.count_nonzero(~covered)
        if self._bindings >= grid_size(self._axes):
            self._interpolant = Interpolant(self._axes, self._simulate(grid(self._axes)))
            return self._interpolant(values)
        if not covered.any():
            return self._simulate(distinct)[places]
        on_grid, direct = np.split(
            self._simulate(np.vstack([grid(axes), distinct[~covered]])), [grid_size(axes)]
        )
        found = Interpolant(axes, on_grid)(distinct)
        found[~covered] = direct
        return found[places]

    def _simulate(self, values: np.ndarray) -> np.ndarray:
        circuit, noise = self._circuit, self._noise
        simulator = AerSimulator(
            method="density_matrix" if noise else "statevector",
            noise_model=noise and noise.model(measuring=False),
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

    def sampled_outcomes(self, values: np.ndarray, shots: int, seed: int) -> np.ndarray:
        """The outcome of every shot, shaped (rows, shots)."""
        from qiskit import ClassicalRegister
        from qiskit_ibm_runtime import Sampler

        part, noise = self._part, self._noise
        circuit = part.gates.copy()
        circuit.add_register(ClassicalRegister(len(part.measured), REGISTER))
        circuit.measure(part.measured, circuit.clbits)
        sampler = Sampler(mode=AerSimulator(noise_model=noise and noise.model(measuring=True)))
        sampler.options.simulator.seed_simulator = seed
        if circuit.parameters:
            job = sampler.run([(circuit, used_columns(circuit, values))], shots=shots)
        else:
            job = sampler.run([circuit], shots=shots * len(values))
        packed = job.result()[0].data[REGISTER].array.reshape(len(values), shots, -1)
        return packed @ (256 ** np.arange(packed.shape[-1], dtype=np.int32))[::-1]
