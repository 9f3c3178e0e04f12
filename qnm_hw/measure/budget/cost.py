"""QPU time and its price."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qnm_hw.device import Device

JOB_OVERHEAD_SECONDS = 2.0
QUICK_RULE_SECONDS = 0.00035  # IBM's rule for one execution, where no device gives its timings
USUAL_REP_DELAY_MICROSECONDS = 250.0
DOLLARS_PER_MINUTE = 96.0  # pay-as-you-go, May 2026


def execution_seconds(circuit: QuantumCircuit, device: Device) -> float:
    """The delay between executions, plus the circuit's longest path in the device's timings."""
    clock: dict[int, float] = defaultdict(float)
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        properties = None if step.name == "barrier" else device.target[step.name][qubits]
        end = max(clock[qubit] for qubit in qubits) + ((properties and properties.duration) or 0.0)
        clock.update(dict.fromkeys(qubits, end))
    delay = device.configuration.get("default_rep_delay") or USUAL_REP_DELAY_MICROSECONDS
    return delay * 1e-6 + max(clock.values())


def price(seconds: float) -> float:
    return seconds / 60 * DOLLARS_PER_MINUTE
