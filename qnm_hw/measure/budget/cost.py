"""The QPU time that circuits take, and its price.

IBM's guide "Workload usage" gives the formula: an overhead for each job, plus the delay, the initial reset
and the circuit for each execution, rounded up to a second.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.work import Pub

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.circuit import CircuitInstruction
    from qiskit.transpiler import Target

# The overhead of a job and of a circuit, as one user's bills from ibm_phoenix show them. The guide gives 2 s
# for a job, and no overhead for a circuit.
JOB_OVERHEAD_SECONDS, CIRCUIT_SECONDS = 3.0, 2e-3
QUICK_RULE_SECONDS = 0.00035  # the guide's rule for one execution, where no device gives its timings
USUAL_REP_DELAY_MICROSECONDS = 250.0  # "on most backends", says the guide
# Users report 5 to 10 µs for the initialisation, of which the device's `reset` explains 0.4 to 2.7 µs.
BESIDE_RESET_SECONDS = 7e-6
LEAST_HERON_DELAY_MICROSECONDS = 20.0  # the devices list 0, but fail such a job with error 6050
DOLLARS_PER_MINUTE = 96.0  # pay-as-you-go, May 2026

# How far a device's tariff is expected to lie from the usual one, as standard deviations of its three terms.
_TARIFF_SPREAD = np.array([1.0, 2e-3, 0.1])
_ROUNDING_SECONDS, _BILL_SCATTER = 0.3, 0.02  # a bill's own error: in seconds, and as a share of it


@dataclass(frozen=True)
class Tariff:
    """The seconds that a device bills for a job, for a circuit, and for a second of executions."""

    job: float = JOB_OVERHEAD_SECONDS
    circuit: float = CIRCUIT_SECONDS
    executing: float = 1.0
    bills: int = 0  # that it was fitted to

    def seconds(self, circuits: int, executing: float) -> float:
        """The QPU time of one job.

        Args:
            circuits: Its rows of values, times the twirls of each.
            executing: `execution_seconds`, summed over all its executions.
        """
        return float(ceil(self.job + self.circuit * circuits + self.executing * executing))

    def of_pubs(self, pubs: Sequence[Pub], shots: int, twirls: int = 1) -> float:
        """The QPU time of a job that runs these pubs, with so many twirls of each row."""
        return self.seconds(twirls * sum(len(pub.values) for pub in pubs), executing_seconds(pubs, shots))

    @classmethod
    def fitted(cls, jobs: Sequence[tuple[int, float, float]]) -> Tariff:
        """Update the usual tariff by Bayesian linear regression on jobs: (circuits, executing, billed).

        Bills that equal their estimates change nothing.
        """
        usual = cls()
        if not jobs:
            return usual
        terms = np.array([(1, circuits, executing) for circuits, executing, _ in jobs]) * _TARIFF_SPREAD
        billed = np.array([job[2] for job in jobs])
        excess = billed - [usual.seconds(circuits, executing) for circuits, executing, _ in jobs]
        noise = np.diag(_ROUNDING_SECONDS**2 + (_BILL_SCATTER * billed) ** 2)
        change = _TARIFF_SPREAD * (terms.T @ np.linalg.solve(terms @ terms.T + noise, excess))
        # No term falls below half of the usual one: a job that overruns its estimate may be killed.
        prior = np.array([usual.job, usual.circuit, usual.executing])
        job, circuit, executing = np.maximum(prior + change, prior / 2).tolist()
        return cls(job, circuit, executing, len(jobs))


USUAL_TARIFF = Tariff()


def executing_seconds(pubs: Sequence[Pub], shots: int) -> float:
    """The time of all executions of these pubs."""
    return shots * sum(len(pub.values) * pub.template.seconds for pub in pubs)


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
        if twirled and (is_two_qubit_gate(step) or step.clbits):
            end += _listed_seconds("x", qubits[:1], target)  # the twirl's flip, which the slowest tile has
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
