"""Aer's noise model for one part: the errors that a fake backend's own `run` applies to it.

Building an error takes milliseconds, so only those that a circuit meets are built, and each once.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from qiskit_aer.noise import NoiseModel, QuantumError
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors
from qiskit_ibm_runtime.models import BackendProperties, GateProperties, Nduv

from qnm_hw.device import Device
from qnm_hw.measure.offline.parts import Part

Figures = tuple[tuple[str, str, float], ...]  # name, unit and value


@dataclass(frozen=True, eq=False)
class PartNoise:
    gate_errors: list[tuple[str, list[int], QuantumError]]  # some devices list one for "measure" too
    readout_errors: dict[int, np.ndarray]  # rows are true outcomes, columns reported ones

    def model(self, measuring: bool) -> NoiseModel:
        model = NoiseModel()
        for name, qubits, error in self.gate_errors:
            if measuring or name != "measure":
                model.add_quantum_error(error, name, qubits)
        for qubit, probabilities in self.readout_errors.items() if measuring else ():
            model.add_readout_error(probabilities, [qubit])
        return model


@dataclass(frozen=True)
class DeviceNoise:
    """Equal calibrations compare equal, so what was simulated under one can be kept for the other."""

    qubits: tuple[Figures, ...]
    gates: tuple[tuple[tuple[str | int, ...], Figures], ...]

    @classmethod
    def measured_on(cls, device: Device) -> "DeviceNoise":
        gates = (
            ((gate["gate"], *gate["qubits"]), _figures(gate["parameters"]))
            for gate in device.properties["gates"]
        )
        return cls(tuple(map(_figures, device.properties["qubits"])), tuple(gates))

    @cached_property
    def _by_gate(self) -> dict[tuple[str | int, ...], Figures]:
        return dict(self.gates)

    def of(self, part: Part) -> PartNoise:
        gates = part.gates
        used = {(step.name, *(gates.find_bit(qubit).index for qubit in step.qubits)) for step in gates.data}
        gate_errors = []
        for name, *own in sorted(used | {("measure", qubit) for qubit in part.measured}):
            physical = [part.physical[qubit] for qubit in own]
            if listed := self._by_gate.get((name, *physical)):
                error = _gate_error(listed, tuple(self.qubits[qubit] for qubit in physical))
                if error is not None:
                    gate_errors.append((name, own, error))
        readout = {
            qubit: error.probabilities
            for qubit in part.measured
            for _, error in basic_device_readout_errors(_properties((self.qubits[part.physical[qubit]],), ()))
        }
        return PartNoise(gate_errors, readout)


def _figures(listed: list[dict[str, Any]]) -> Figures:
    return tuple((figure["name"], figure["unit"], figure["value"]) for figure in listed)


def _properties(qubits: tuple[Figures, ...], gate: Figures) -> BackendProperties:
    """A device that has only these qubits, and one gate on all of them."""

    def dated(figures: Figures) -> list[Nduv]:
        return [Nduv(datetime.min, *figure) for figure in figures]

    gates = [GateProperties(list(range(len(qubits))), "gate", dated(gate))]
    return BackendProperties("part", "", datetime.min, list(map(dated, qubits)), gates, [])


@lru_cache(maxsize=4096)
def _gate_error(gate: Figures, qubits: tuple[Figures, ...]) -> QuantumError | None:
    errors = basic_device_gate_errors(_properties(qubits, gate))
    return None if not errors or errors[0][2].ideal() else errors[0][2]
