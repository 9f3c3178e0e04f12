"""The usable qubits and couplers of a device, with their error rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import rustworkx
from qiskit.transpiler import Target

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.physics.chip_memory import ChipMemory, QubitMemory

BROKEN = 0.5  # IBM reports a gate that failed its calibration with an error of 1
LEAST_CONTRAST = 0.01  # a qubit that a probe could not read comes last, and may still be asked for


@dataclass(frozen=True, eq=False)
class Chip:
    """Errors are held as -log(fidelity), so that they add up along a circuit."""

    name: str  # for messages: the device, or the part of it that the job chose
    graph: rustworkx.PyGraph  # working couplers; node k is qubit k
    distance: np.ndarray  # in couplers, working or not
    gate_loss: np.ndarray
    readout_loss: np.ndarray
    coupler_loss: np.ndarray
    couplers: dict[tuple[int, int], str]  # the native gate in each allowed direction
    idle_loss: np.ndarray  # during one round, beyond what the calibration says; 0 without a probe

    @classmethod
    def of(cls, device: Device, chosen: Sequence[int] | None = None) -> "Chip":
        """Read a device's calibration. Qubits other than the `chosen` ones count as broken."""
        target, name = device.target, device.name
        size = target.num_qubits
        one_qubit = "sx" if "sx" in target else "u2"
        gate_loss = np.array([_loss(target, one_qubit, (qubit,)) for qubit in range(size)])
        if chosen is not None:
            if max(chosen) >= size:
                raise InputError(
                    f"measure.qubits: {name} has no qubit {max(chosen)}. Choose among 0 to {size - 1}."
                )
            gate_loss[np.setdiff1d(np.arange(size), chosen)] = np.inf
            name = f"measure.qubits on {name}"
        readout_loss = np.array([_loss(target, "measure", (qubit,)) for qubit in range(size)])
        coupler_loss = np.full((size, size), np.inf)
        couplers = {}
        wiring, graph = rustworkx.PyGraph(multigraph=False), rustworkx.PyGraph(multigraph=False)
        wiring.add_nodes_from(range(size))
        graph.add_nodes_from(range(size))
        for gate in ("cx", "ecr", "cz"):
            for a, b in sorted(target[gate]) if gate in target else ():
                wiring.add_edge(a, b, None)
                loss = _loss(target, gate, (a, b))
                if np.isfinite(loss + gate_loss[a] + gate_loss[b]):
                    graph.add_edge(a, b, None)
                    coupler_loss[a, b] = coupler_loss[b, a] = loss
                    couplers[a, b] = gate
        distance = rustworkx.distance_matrix(wiring, null_value=np.inf)
        return cls(name, graph, distance, gate_loss, readout_loss, coupler_loss, couplers, np.zeros(size))

    def probed(self, device: Device, memory: ChipMemory, layers: int) -> "Chip":
        """Count the readout that a probe measured, and what each qubit loses in so many two-qubit layers."""
        target = device.target
        gate_seconds = np.median([target[gate][pair].duration for pair, gate in self.couplers.items()] or [0])
        round_us = 1e6 * (layers * gate_seconds + max(each.duration for each in target["measure"].values()))
        readout_loss, idle_loss = self.readout_loss.copy(), self.idle_loss.copy()
        published = published_memory(device)
        for number, qubit in memory.qubits.items():
            errors = [each.idle_error(round_us, decoupled=False) for each in (qubit, published[number])]
            idle_loss[number] = max(np.log1p(-errors[1]) - np.log1p(-errors[0]), 0)
            if qubit.misread and np.isfinite(readout_loss[number]):
                readout_loss[number] = -np.log(max(1 - sum(qubit.misread), LEAST_CONTRAST))
        return replace(self, readout_loss=readout_loss, idle_loss=idle_loss)

    @property
    def working(self) -> np.ndarray:
        """The qubits that can run gates."""
        return np.flatnonzero(np.isfinite(self.gate_loss))

    @property
    def readable(self) -> np.ndarray:
        """The qubits that can also be measured."""
        return np.flatnonzero(np.isfinite(self.gate_loss + self.readout_loss))


def published_memory(device: Device) -> dict[int, QubitMemory]:
    """Describe each qubit as the calibration does: by T1 and T2, without memory."""
    listed = device.target.qubit_properties or [None] * device.target.num_qubits
    lifetimes = [[getattr(qubit, name, None) or np.inf for name in ("t1", "t2")] for qubit in listed]
    return {number: QubitMemory(1e6 * t1, 1e6 * t2) for number, (t1, t2) in enumerate(lifetimes)}


def _loss(target: Target, operation: str, qubits: tuple[int, ...]) -> float:
    if qubits not in target[operation]:
        return np.inf
    properties = target[operation][qubits]
    error = (properties and properties.error) or 0.0
    # Readout that is right half of the time carries nothing, so its fidelity is the contrast.
    return np.inf if error >= BROKEN else float(-np.log1p(-error * (2 if operation == "measure" else 1)))
