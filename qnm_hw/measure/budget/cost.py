"""The QPU time that circuits take, and its price.

IBM's guide "Workload usage" gives the formula: an overhead for each job, plus the delay, the initial reset
and the circuit for each execution, rounded up to a second.
"""

from __future__ import annotations

from collections import defaultdict
from math import ceil
from typing import TYPE_CHECKING

from qnm_hw.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.circuit import CircuitInstruction
    from qiskit.transpiler import Target

    from qnm_hw.device import Device

# One user's bills from ibm_phoenix exceed the executions' time by about this much for a job, and for each
# circuit. The guide gives 2 s and nothing.
JOB_OVERHEAD_SECONDS, CIRCUIT_SECONDS = 3.0, 2e-3
QUICK_RULE_SECONDS = 0.00035  # the guide's rule for one execution, where no device gives its timings
USUAL_REP_DELAY_MICROSECONDS = 250.0  # "on most backends", says the guide
# Users report 5 to 10 µs for the initialisation, of which the device's `reset` explains 0.4 to 2.7 µs.
BESIDE_RESET_SECONDS = 7e-6
LEAST_HERON_DELAY_MICROSECONDS = 20.0  # the devices list 0, but fail such a job with error 6050
DOLLARS_PER_MINUTE = 96.0  # pay-as-you-go, May 2026

_MOST_RANDOMISATIONS = 32  # the Sampler's own default
_SHOTS_A_RANDOMISATION = 256  # at the usual delay, its circuit then costs under 2% of its shots
_FEWEST_SHOTS_TO_SPLIT = 16


def job_seconds(circuits: int, executing: float) -> float:
    """The QPU time of one job.

    Args:
        circuits: Its rows of values, times `randomisations` if it is twirled.
        executing: `execution_seconds`, summed over all its executions.
    """
    return float(ceil(JOB_OVERHEAD_SECONDS + circuits * CIRCUIT_SECONDS + executing))


def execution_seconds(
    circuit: QuantumCircuit, device: Device, rep_delay_us: float | None = None, twirled: bool = False
) -> float:
    """The time of one execution: the delay before it, the initial reset, and the circuit's longest path.

    Raises:
        InputError: The device does not allow that delay.
    """
    target = device.target
    busy_until: dict[int, float] = defaultdict(float)
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        end = max(busy_until[qubit] for qubit in qubits) + _step_seconds(step, qubits, target)
        if twirled and is_two_qubit_gate(step):
            end += 2 * _listed_seconds("sx", qubits[:1], target)  # the twirl before it
        busy_until.update(dict.fromkeys(qubits, end))
    initialising = _listed_seconds("reset", (0,), target) + BESIDE_RESET_SECONDS
    return rep_delay_seconds(device, rep_delay_us) + initialising + max(busy_until.values())


def rep_delay_seconds(device: Device, rep_delay_us: float | None = None) -> float:
    """The delay between executions: the one asked for, or else the device's own.

    Raises:
        InputError: The device does not allow that delay.
    """
    configuration = device.configuration
    default = configuration.get("default_rep_delay", USUAL_REP_DELAY_MICROSECONDS)
    if rep_delay_us is None:
        return default * 1e-6
    if not configuration.get("dynamic_reprate_enabled"):
        raise InputError(f"measure.rep_delay_us: the delay of {device.name} is fixed. Remove the setting.")
    least, most = configuration["rep_delay_range"]
    if configuration.get("processor_type", {}).get("family") == "Heron":
        least = max(least, LEAST_HERON_DELAY_MICROSECONDS)
    if not least <= rep_delay_us <= most:
        raise InputError(
            f"measure.rep_delay_us: {device.name} allows {least:g} to {most:g} µs, not {rep_delay_us:g}. "
            f"Choose a delay in that range, or remove the setting for its default of {default:g} µs."
        )
    return rep_delay_us * 1e-6


def randomisations(shots: int) -> int:
    """How many twirls share a row's shots. The service runs each as a circuit of its own.

    The Sampler's own choice rounds the shots, and the bill, up. This one loses the fewest shots by rounding
    down. Two at least let their scatter be measured.
    """
    if shots < _FEWEST_SHOTS_TO_SPLIT:
        return 1
    most = min(max(shots // _SHOTS_A_RANDOMISATION, 2), _MOST_RANDOMISATIONS)
    return min(range(most, max(most // 2, 1), -1), key=lambda count: shots % count)


def price(seconds: float) -> float:
    """The approximate price in US dollars. IBM bills resource units, which have no fixed rate to seconds."""
    return seconds / 60 * DOLLARS_PER_MINUTE


def is_two_qubit_gate(step: CircuitInstruction) -> bool:
    return len(step.qubits) == 2 and step.name != "barrier"


def _step_seconds(step: CircuitInstruction, qubits: tuple[int, ...], target: Target) -> float:
    if step.name != "delay":
        return _listed_seconds(step.name, qubits, target)
    from qiskit.utils import apply_prefix

    length, unit = step.params[0], step.operation.unit
    return length * target.dt if unit == "dt" else apply_prefix(length, unit)


def _listed_seconds(name: str, qubits: tuple[int, ...], target: Target) -> float:
    """Zero for what the device lists no time for, such as a barrier."""
    properties = target[name].get(qubits) if name in target else None
    return (properties and properties.duration) or 0.0
