"""Split an ISA circuit into parts that do not interact, and give each its share of Aer's noise."""

from dataclasses import dataclass

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit_aer.noise import NoiseModel, QuantumError
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

from qnm_hw.device import Device


@dataclass(frozen=True, eq=False)
class Part:
    gates: QuantumCircuit  # on its own qubits 0, 1, ..., without measurements
    physical: tuple[int, ...]
    measured: list[int]  # its own qubits, in the order of `clbits`
    clbits: list[int]


def split(circuit: QuantumCircuit) -> list[Part]:
    """The connected parts that end in a measurement. Barriers connect nothing."""
    steps = [
        (step, [circuit.find_bit(qubit).index for qubit in step.qubits])
        for step in circuit.data
        if step.name != "barrier"
    ]
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(circuit.num_qubits))
    graph.add_edges_from_no_data([(qubits[0], other) for _, qubits in steps for other in qubits[1:]])
    read = {qubits[0] for step, qubits in steps if step.name == "measure"}
    parts = [
        Part(QuantumCircuit(len(group)), tuple(sorted(group)), [], [])
        for group in rustworkx.connected_components(graph)
        if group & read
    ]
    owner = {qubit: part for part in parts for qubit in part.physical}
    for step, qubits in steps:
        if part := owner.get(qubits[0]):
            own = [part.physical.index(qubit) for qubit in qubits]
            if step.name == "measure":
                part.measured.append(own[0])
                part.clbits.append(circuit.find_bit(step.clbits[0]).index)
            else:
                part.gates.append(step.operation, own, copy=False)
    return parts


@dataclass(frozen=True, eq=False)
class PartNoise:
    """The errors that a fake backend's own `run` applies to these qubits."""

    gate_errors: list[tuple[str, list[int], QuantumError]]
    readout_errors: dict[int, np.ndarray]  # rows are true outcomes, columns reported ones

    @classmethod
    def of(cls, device: Device, physical: tuple[int, ...]) -> "PartNoise":
        from qiskit_ibm_runtime.models import BackendProperties, GateProperties

        whole = device.calibration
        native = ("sx", "x", "u2", "u3", "cx", "cz", "ecr", "measure")
        gates = [
            GateProperties([physical.index(qubit) for qubit in gate.qubits], gate.gate, gate.parameters)
            for gate in whole.gates
            if gate.gate in native and all(qubit in physical for qubit in gate.qubits)
        ]
        qubits = [whole.qubits[qubit] for qubit in physical]
        own = BackendProperties(
            whole.backend_name, whole.backend_version, whole.last_update_date, qubits, gates, []
        )
        readout = {places[0]: error.probabilities for places, error in basic_device_readout_errors(own)}
        return cls(basic_device_gate_errors(own), readout)

    def model(self, circuit: QuantumCircuit) -> NoiseModel:
        """The errors that the circuit can meet. Aer's cost per call grows with the model."""
        used = {
            (step.name, *(circuit.find_bit(qubit).index for qubit in step.qubits)) for step in circuit.data
        }
        model = NoiseModel(
            basis_gates=sorted(set(circuit.count_ops()) - {"save_probabilities", "quantum_channel"})
        )
        for name, qubits, error in self.gate_errors:
            if (name, *qubits) in used:
                model.add_quantum_error(error, name, qubits)
        for qubit, probabilities in self.readout_errors.items():
            if ("measure", qubit) in used:
                model.add_readout_error(probabilities, [qubit])
        return model
