"""Noisy shots for a submitted program, worked out without any of the product's code.

Each connected part of a circuit is a state vector, depolarised by the summed errors of its gates
and read out with the device's asymmetric errors.
"""

import base64
import json
import zlib
from functools import cache
from importlib.resources import files

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit.circuit import ParameterExpression
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS
from scipy.cluster.hierarchy import DisjointSet

_SHOTS_AT_ONCE = 1 << 19


@cache
def _bundled(name, kind):
    model = name.removeprefix("ibm_")
    return (files("qiskit_ibm_runtime.fake_provider.backends") / model / f"{kind}_{model}.json").read_text()


def decode(params):
    converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[params["schema_version"]]
    return converter.decoder(converter.model.model_validate(params))[0]


def _instructions(circuit):
    for instruction in circuit.data:
        if instruction.name not in ("barrier", "delay"):
            yield instruction, tuple(circuit.find_bit(qubit).index for qubit in instruction.qubits)


def _evaluate(angle, columns):
    if not isinstance(angle, ParameterExpression):
        return np.array([angle])
    symbols = list(angle.parameters)
    if angle.is_symbol():
        return columns[symbols[0]]
    rows, where = np.unique(np.stack([columns[s] for s in symbols], axis=1), axis=0, return_inverse=True)
    return np.array([angle.bind_all(dict(zip(symbols, row, strict=True))) for row in rows])[where.ravel()]


class Chip:
    def __init__(self, name):
        self.configuration = json.loads(_bundled(name, "conf")) | {"backend_name": name}
        self.properties = json.loads(_bundled(name, "props")) | {"backend_name": name}
        self.queue_length = 0
        self.over_rotation = 0.0  # a coherent error after each two-qubit gate, in radians
        self.readout = [  # P(1|0) and P(0|1)
            [
                {item["name"]: item["value"] for item in qubit}[f"prob_meas{1 - bit}_prep{bit}"]
                for bit in (0, 1)
            ]
            for qubit in self.properties["qubits"]
        ]
        self.gate_errors = {
            (gate["gate"], tuple(gate["qubits"])): item["value"]
            for gate in self.properties["gates"]
            for item in gate["parameters"]
            if item["name"] == "gate_error"
        }

    def supports(self, circuit):
        return all(
            i.name == "measure" or (i.name, on) in self.gate_errors for i, on in _instructions(circuit)
        )

    def seconds(self, executions):
        return 2 + executions * (self.configuration["default_rep_delay"] * 1e-6 + 8e-6)

    def run(self, program, rng):
        """The body of the job's result, and for each item how often each bit was 1 in each row."""
        data, ones = [], []
        for item in program.items:
            extras = {}
            if hasattr(item, "samplex"):
                item.samplex.finalize()
                extras = broadcast_sample(item.samplex, item.samplex_arguments, item.shape, rng)
                values = extras.pop("parameter_values", np.empty((*item.shape, 0)))
            else:
                values = item.circuit_arguments
            shape = values.shape[:-1]
            packed, item_ones = self._sample(
                item.circuit, values.reshape(item.size(), -1), program.shots, rng
            )
            results = {name: CompressedTensorModel.from_numpy(array) for name, array in extras.items()}
            results[item.circuit.cregs[0].name] = {
                "data": base64.b64encode(zlib.compress(packed, 1)).decode(),
                "shape": [*shape, program.shots, item.circuit.num_clbits],
                "dtype": "bool",
            }
            data.append({"results": results, "metadata": {}})
            ones.append(item_ones.reshape(-1, shape[-1] if shape else 1, item.circuit.num_clbits).sum(axis=0))
        result = QuantumProgramResultModel(
            data=data,
            metadata={"chunk_timing": []},
            passthrough_data=program.passthrough_data,
            semantic_role="sampler_v2",
        )
        return result.model_dump_json().encode(), ones

    def _sample(self, circuit, values, shots, rng):
        parts = list(self._parts(circuit, values))
        step = 8 * max(1, _SHOTS_AT_ONCE // shots // 8)  # a multiple of 8 rows fills whole bytes
        packed, ones = [], []
        for start in range(0, len(values), step):
            bits = np.zeros((circuit.num_clbits, len(values[start : start + step]), shots), dtype=bool)
            for clbits, probabilities in parts:
                draws = rng.random(bits.shape[1:], dtype=np.float32)
                outcomes = np.zeros(draws.shape, dtype=np.uint16)
                for edge in probabilities[start : start + step].cumsum(axis=1).T[:-1]:
                    outcomes += draws >= edge[:, None]
                for place, clbit in enumerate(reversed(clbits)):
                    bits[clbit] = outcomes & (1 << place)
            packed.append(np.packbits(np.moveaxis(bits, 0, -1), axis=None, bitorder="little").tobytes())
            ones.append(bits.sum(axis=2).T)
        return b"".join(packed), np.concatenate(ones)

    def _parts(self, circuit, values):
        instructions = list(_instructions(circuit))
        connected = DisjointSet(qubit for _, on in instructions for qubit in on)
        for _, on in instructions:
            connected.merge(on[0], on[-1])
        columns = dict(zip(circuit.parameters, values.T, strict=True))
        for qubits in map(sorted, connected.subsets()):
            own = [(instruction, on) for instruction, on in instructions if on[0] in qubits]
            clbit_of = {on[0]: circuit.find_bit(i.clbits[0]).index for i, on in own if i.name == "measure"}
            gates = [(instruction, on) for instruction, on in own if instruction.name != "measure"]
            p = self._probabilities(gates, qubits, columns, len(values))
            p = p.sum(axis=tuple(axis for axis, qubit in enumerate(qubits) if qubit not in clbit_of))
            for axis, qubit in enumerate(sorted(clbit_of)):
                up, down = self.readout[qubit]
                p = np.moveaxis(np.tensordot([[1 - up, down], [up, 1 - down]], p, (1, axis)), 0, axis)
            yield [clbit_of[q] for q in sorted(clbit_of)], p.reshape(-1, len(values)).T.astype(np.float32)

    def _probabilities(self, gates, qubits, columns, rows):
        state = np.zeros((2,) * len(qubits) + (rows,), dtype=complex)
        state[(0,) * len(qubits)] = 1
        survival = 1.0
        for gate, on in gates:
            axes = [qubits.index(qubit) for qubit in reversed(on)]  # Qiskit's first qubit is the lowest bit
            if gate.name == "rz":
                np.moveaxis(state, axes[0], 0)[1] *= np.exp(1j * _evaluate(gate.params[0], columns))
                continue
            matrix = gate.matrix
            if len(on) == 2:
                matrix = np.exp(0.5j * self.over_rotation * np.array([[1], [-1], [-1], [1]])) * matrix
            front = np.moveaxis(state, axes, range(len(on)))
            state = np.moveaxis(
                (matrix @ front.reshape(len(matrix), -1)).reshape(front.shape), range(len(on)), axes
            )
            survival *= 1 - self.gate_errors[gate.name, on]
        return survival * abs(state) ** 2 + (1 - survival) / 2 ** len(qubits)
