"""The limits that one job must stay within: the service's, and the time limit that it is sent with.

The service's are from IBM's guides "Job limits" and "Maximum execution time".
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from qnm_hw.measure.budget.cost import is_two_qubit_gate

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.circuit import Qubit

JOB_EXECUTIONS = 10_000_000
JOB_INSTRUCTIONS = 26_800_000  # of the control system, for each qubit
LONGEST_JOB_SECONDS = 3 * 3600
# Ours. The service limits executions for their output's size, and rounds multiply that. A result of this
# many bits is collected within 1 GB.
JOB_BITS = 1_000_000_000

# The guide's table. Variants such as `measure_2` count as their plain instruction.
_UNMERGED = {"barrier": 0, "delay": 1, "two-qubit": 5, "measure": 10, "reset": 17}  # twirls leave these
_RZ, _PULSE, _INITIALISATION = 1, 2, 50
_TWIRL = 7  # rz sx rz sx rz
_DECOUPLING = 7  # delay x delay x delay


def least_seconds(estimate: float) -> float:
    """The shortest time limit for a job of this estimate. One that passes it is billed and yields nothing.

    IBM's own quick rule gives up to 1.4 times the estimate from the device's timings.
    """
    return 1.4 * estimate + 5


def ample_seconds(estimate: float) -> float:
    """The time limit where the cap has room. It also covers twice the assumed time for each circuit."""
    return 2 * estimate + 30


def control_instructions(circuit: QuantumCircuit, twirled: bool = False, decoupled: bool = False) -> int:
    """The most that one circuit adds to any qubit's count toward `JOB_INSTRUCTIONS`.

    Every row of values and every randomisation is a circuit of its own; shots add nothing. The Sampler
    puts a twirl before each two-qubit gate and after a round's last one, and merges the qubit's other
    pulses into these. Decoupling may fill any wait, so its share is an upper bound.
    """
    steps: dict[Qubit, Counter[str]] = defaultdict(Counter)
    for step in circuit.data:
        kind = "two-qubit" if is_two_qubit_gate(step) else step.name.partition("_")[0]
        for qubit in step.qubits:
            steps[qubit][kind] += 1
    return _INITIALISATION + max(_of_one_qubit(own, twirled, decoupled) for own in steps.values())


def _of_one_qubit(steps: Counter[str], twirled: bool, decoupled: bool) -> int:
    fixed = {kind: count for kind, count in steps.items() if kind in _UNMERGED}
    total = sum(_UNMERGED[kind] * count for kind, count in fixed.items())
    waits = sum(fixed.values()) + 1
    if twirled and steps["two-qubit"]:
        twirls = steps["two-qubit"] + steps["reset"] + 1
        total += _TWIRL * twirls
        waits += 2 * twirls  # a twirl stands between barriers
    else:
        pulses = steps.total() - sum(fixed.values()) - steps["rz"]
        total += _RZ * steps["rz"] + _PULSE * pulses
    return total + _DECOUPLING * waits if decoupled else total
