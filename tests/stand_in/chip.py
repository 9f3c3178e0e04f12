"""Noisy shots for a submitted program, worked out without the product's simulator.

A circuit is cut into rounds at its resets, and each round into its connected parts. A part is a state
vector, depolarised by the summed errors of its gates and read out with the device's asymmetric errors.
A qubit on its own is a density matrix, which also relaxes, precesses and beats during delays.

A part of more than `WIDEST_PART` qubits runs without its two-qubit gates. Its shots have the right size
and cost little, but mean nothing.
"""

import base64
import json
import zlib
from collections import Counter, defaultdict
from functools import cache
from importlib.resources import files

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from qiskit.circuit import CircuitInstruction, ParameterExpression, Qubit
from qiskit.circuit.library import RXGate, XGate
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS
from scipy.cluster.hierarchy import DisjointSet

from qnm_hw.runtime_client import decode_properties, decode_target

WIDEST_PART = 14
_BITS_AT_ONCE = 1 << 26
_FLIP = CircuitInstruction(XGate(), [Qubit()])


@cache
def _bundled(name, kind):
    model = name.removeprefix("ibm_")
    return (files("qiskit_ibm_runtime.fake_provider.backends") / model / f"{kind}_{model}.json").read_text()


@cache
def _target(name):
    """The published gates and their times, as the client itself decodes them."""
    calibration = decode_properties(json.loads(_bundled(name, "props")))
    return decode_target(json.loads(_bundled(name, "conf")), calibration)


@cache
def _distances(name):
    couplers = CouplingMap(json.loads(_bundled(name, "conf"))["coupling_map"])
    return couplers.distance_matrix


def decode(params):
    """The program and the options in a job's parameters."""
    converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[params["schema_version"]]
    return converter.decoder(converter.model.model_validate(params))


def instructions(circuit):
    """Each instruction but the barriers, with the numbers of its qubits."""
    number = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    for instruction in circuit.data:
        if instruction.name != "barrier":
            yield instruction, tuple(number[qubit] for qubit in instruction.qubits)


def _evaluate(angle, columns):
    if not isinstance(angle, ParameterExpression):
        return np.array([angle])
    symbols = list(angle.parameters)
    if angle.is_symbol():
        return columns[symbols[0]]
    if (text := str(angle)) not in columns:  # tiles and rounds repeat a few expressions
        rows, where = np.unique(np.stack([columns[s] for s in symbols], axis=1), axis=0, return_inverse=True)
        values = [angle.bind_all(dict(zip(symbols, row, strict=True))) for row in rows]
        columns[text] = np.array(values)[where.ravel()]
    return columns[text]


def _rounds(circuit):
    """For each round its gates, and the bit that each measured qubit is read into."""
    resets, rounds = Counter(), defaultdict(lambda: ([], {}))
    for instruction, on in instructions(circuit):
        gates, clbit_of = rounds[resets[on[0]]]
        assert resets[on[0]] == resets[on[-1]], "a gate joins two rounds"
        if instruction.name == "measure_reset":
            clbit_of[on[0]] = circuit.find_bit(instruction.clbits[0]).index
            resets[on[0]] += 1
        elif instruction.name.startswith("reset"):
            resets[on[0]] += 1
        elif not clbit_of.keys().isdisjoint(on):  # pulses after a measurement change nothing
            assert len(on) == 1 and not instruction.clbits, "a measured qubit is used without a reset"
        elif instruction.clbits:
            clbit_of[on[0]] = circuit.find_bit(instruction.clbits[0]).index
        else:
            gates.append((instruction, on))
    return [rounds[number] for number in sorted(rounds)]


def _connected(gates, measured):
    """The qubits and the gates of each part that holds a measured qubit."""
    joined = DisjointSet([*measured, *(qubit for _, on in gates for qubit in on)])
    for _, on in gates:
        joined.merge(on[0], on[-1])

    def part_of(qubit):
        return (qubit,) if joined.subset_size(qubit) > WIDEST_PART else tuple(sorted(joined.subset(qubit)))

    part = {qubit: part_of(qubit) for qubit in joined}
    parts = {part[qubit]: [] for qubit in measured}
    for gate, on in gates:
        if part[on[0]] in parts and on[-1] in part[on[0]]:
            parts[part[on[0]]].append((gate, on))
    return parts.items()


class Chip:
    """A device with the calibration of its fake backend. Tests change the attributes to spoil it."""

    def __init__(self, name):
        self.name = name
        self.configuration = json.loads(_bundled(name, "conf")) | {"backend_name": name}
        self.properties = json.loads(_bundled(name, "props")) | {"backend_name": name}
        self.target = _target(name)
        self.queue_length = 0
        self.over_rotation = 0.0  # a coherent error after each two-qubit gate, in radians
        self.pulse_error = 0.0  # radians by which each sx and x of an entangled qubit turns too far
        self.leakage = 0.0  # the chance that a qubit which read 1 does so in all later rounds
        self.reset_error = 0.0  # the chance that a qubit which read 1 starts the next round in 1
        self.crosstalk = 0.0  # depolarises an entangled part, for each other one within two couplers of it
        self.detunings = {}  # by qubit, in Hz
        self.beats = {}  # by qubit, (Hz, weight): that share of the shots precesses so much faster
        qubits = [{item["name"]: item["value"] for item in qubit} for qubit in self.properties["qubits"]]
        self.readout = [[q["prob_meas1_prep0"], q["prob_meas0_prep1"]] for q in qubits]
        self.t1 = [q.get("T1", np.inf) * 1e-6 for q in qubits]
        self.t2 = [min(q.get("T2", np.inf) * 1e-6, 2 * t1) for q, t1 in zip(qubits, self.t1, strict=True)]
        self.gate_errors = {
            (gate["gate"], tuple(gate["qubits"])): item["value"]
            for gate in self.properties["gates"]
            for item in gate["parameters"]
            if item["name"] == "gate_error"
        }

    def list_measure_reset(self, errors=None):
        """Offer the instruction, as live devices do. `errors` gives some qubits a listed error."""
        signature = {"name": "measure_reset", "num_clbits": 1, "num_qubits": 1, "parameters": []}
        self.configuration["instruction_signatures"] = [signature | {"return_type": "Bool"}]
        for qubit, figures in enumerate(self.properties["qubits"]):
            length = next(item for item in figures if item["name"] == "readout_length")
            listed = [length | {"name": "gate_length"}]
            if errors and qubit in errors:
                listed.append(length | {"name": "gate_error", "unit": "", "value": errors[qubit]})
            self.properties["gates"].append(
                {"gate": "measure_reset", "qubits": [qubit], "parameters": listed}
            )
        self.target = decode_target(self.configuration, decode_properties(self.properties))

    def coherence(self, qubit, seconds):
        """The factor by which waiting multiplies the qubit's x + iy."""
        frequency, weight = self.beats.get(qubit, (0.0, 0.0))
        beat = 1 - weight + weight * np.exp(2j * np.pi * frequency * seconds)
        return beat * np.exp(seconds * (2j * np.pi * self.detunings.get(qubit, 0.0) - 1 / self.t2[qubit]))

    def run(self, program, rng):
        """The result of each item, and how often each of its bits was 1 in each row."""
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
        return data, ones

    def _sample(self, circuit, values, shots, rng):
        rounds = _rounds(circuit)
        columns = dict(zip(circuit.parameters, values.T, strict=True))
        parts, earlier = [], {}
        for gates, clbit_of in rounds:
            connected = _connected(gates, clbit_of)
            for qubits, own in connected:
                survival = self._crosstalk_survival(qubits, connected)
                # With failing resets, the part is worked out for each set of qubits that start in 1.
                unsure = [qubit for qubit in qubits if qubit in earlier and self.reset_error]
                starts = [
                    [(_FLIP, (qubit,)) for place, qubit in enumerate(unsure) if start >> place & 1]
                    for start in range(2 ** len(unsure))
                ]
                clbits, probabilities = zip(
                    *(
                        self._read_out(qubits, f + own, clbit_of, columns, len(values), survival)
                        for f in starts
                    ),
                    strict=True,
                )
                parts.append((clbits[0], np.array(probabilities), [earlier[qubit] for qubit in unsure]))
            earlier = clbit_of
        step = 8 * max(1, _BITS_AT_ONCE // (shots * circuit.num_clbits) // 8)  # 8 rows fill whole bytes
        packed, ones = [], []
        for start in range(0, len(values), step):
            bits = np.zeros((circuit.num_clbits, len(values[start : start + step]), shots), dtype=bool)
            for clbits, probabilities, earlier_bits in parts:
                draws = rng.random(bits.shape[1:], dtype=np.float32)
                outcomes = np.zeros(draws.shape, dtype=np.uint16)
                begins = np.zeros((len(draws), 1), dtype=int)
                for place, clbit in enumerate(earlier_bits):
                    begins = begins + (bits[clbit] & (rng.random(draws.shape) < self.reset_error)) * 2**place
                for edge in probabilities[:, start : start + step].cumsum(axis=2).T[:-1]:
                    outcomes += draws >= np.take_along_axis(edge, begins, axis=1)
                for place, clbit in enumerate(reversed(clbits)):
                    bits[clbit] = outcomes & (1 << place)
            if self.leakage:
                self._leak(bits, rounds, rng)
            packed.append(np.packbits(np.moveaxis(bits, 0, -1), axis=None, bitorder="little").tobytes())
            ones.append(bits.sum(axis=2).T)
        return b"".join(packed), np.concatenate(ones)

    def _leak(self, bits, rounds, rng):
        leaked = defaultdict(bool)
        for _, clbit_of in rounds:
            for qubit, clbit in clbit_of.items():
                bits[clbit] |= leaked[qubit]
                leaked[qubit] |= bits[clbit] & (rng.random(bits.shape[1:], dtype=np.float32) < self.leakage)

    def _crosstalk_survival(self, qubits, parts):
        if not self.crosstalk or len(qubits) == 1:
            return 1.0
        near = _distances(self.name)[list(qubits)].min(axis=0) <= 2
        others = [part for part, _ in parts if len(part) > 1 and part != qubits]
        return (1 - self.crosstalk) ** sum(near[list(part)].any() for part in others)

    def _read_out(self, qubits, gates, clbit_of, columns, rows, survival):
        """A part's bits, and for each row the probabilities of their outcomes."""
        evolve = self._evolve_alone if len(qubits) == 1 else self._evolve
        survival *= np.prod([1 - self.gate_errors.get((gate.name, on), 0.0) for gate, on in gates])
        p = survival * evolve(gates, qubits, columns, rows) + (1 - survival) / 2 ** len(qubits)
        p = p.sum(axis=tuple(axis for axis, qubit in enumerate(qubits) if qubit not in clbit_of))
        measured = [qubit for qubit in qubits if qubit in clbit_of]
        for axis, qubit in enumerate(measured):
            up, down = self.readout[qubit]
            p = np.moveaxis(np.tensordot([[1 - up, down], [up, 1 - down]], p, (1, axis)), 0, axis)
        return [clbit_of[qubit] for qubit in measured], p.reshape(-1, rows).T.astype(np.float32)

    def _evolve(self, gates, qubits, columns, rows):
        state = np.zeros((2,) * len(qubits) + (rows,), dtype=complex)
        state[(0,) * len(qubits)] = 1
        for gate, on in gates:
            axes = [qubits.index(qubit) for qubit in reversed(on)]  # Qiskit's first qubit is the lowest bit
            if gate.name == "rz":
                state.swapaxes(axes[0], 0)[1] *= np.exp(1j * _evaluate(gate.params[0], columns))
            elif gate.name != "delay":
                matrix = gate.matrix
                if len(on) == 2:
                    matrix = np.exp(0.5j * self.over_rotation * np.array([[1], [-1], [-1], [1]])) * matrix
                elif self.pulse_error and gate.name in ("sx", "x"):
                    matrix = RXGate(self.pulse_error).to_matrix() @ matrix
                front = np.moveaxis(state, axes, range(len(on)))
                state = np.moveaxis(
                    (matrix @ front.reshape(len(matrix), -1)).reshape(front.shape), range(len(on)), axes
                )
        return abs(state) ** 2

    def _evolve_alone(self, gates, qubits, columns, rows):
        (qubit,) = qubits
        rho = np.zeros((4, rows), dtype=complex)  # its entries 00, 01, 10 and 11
        rho[0] = 1
        for gate, _ in gates:
            if gate.name == "rz":
                turn = np.exp(1j * _evaluate(gate.params[0], columns))
            elif gate.name == "delay":
                assert gate.operation.unit == "dt"
                seconds = gate.params[0] * self.configuration["dt"] * 1e-9
                turn = self.coherence(qubit, seconds)
                rho[3] *= np.exp(-seconds / self.t1[qubit])
                rho[0] = 1 - rho[3]
            else:
                rho = np.einsum("ab,cd->acbd", gate.matrix, gate.matrix.conj()).reshape(4, 4) @ rho
                continue
            rho[2] *= turn
            rho[1] = rho[2].conj()
        return rho[[0, 3]].real
