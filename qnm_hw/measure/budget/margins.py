"""The limits that one job must stay within: the service's, and the time limit that it is sent with.

The service's are from IBM's guides "Job limits" and "Maximum execution time".
"""

from __future__ import annotations

from collections import Counter, defaultdict
from math import ceil
from typing import TYPE_CHECKING

from qnm_hw.device import TWO_QUBIT_GATES
from qnm_hw.measure.budget.cost import is_two_qubit_gate

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.circuit import Qubit

JOB_EXECUTIONS = 10_000_000
JOB_INSTRUCTIONS = 26_800_000  # of the control system, for each qubit
LONGEST_JOB_SECONDS = 3 * 3600
# Our own limit on a result, which rounds make larger than the service expects. It is collected within 1 GB.
JOB_BITS = 1_000_000_000
# Our own limits on a request, where IBM states none: the instructions of its circuits, and the values bound
# to their parameters. Together they keep it under 20 MB.
JOB_GATES = 1_000_000
JOB_VALUES = 1_000_000

# The guide's table. Variants such as `measure_2` count as their plain instruction.
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "two-qubit": 5, "measure": 10, "reset": 17}
_PULSE, _INITIALISATION = 2, 50
_DECOUPLING = 7  # delay x delay x delay


def least_seconds(estimate: float) -> float:
    """Give the shortest safe time limit for a job with this estimate.

    A job that runs into its limit is billed and yields nothing.
    IBM's own quick rule gives up to 1.4 times the estimate from the device's timings.
    """
    return 1.4 * estimate + 5


def ample_seconds(estimate: float) -> float:
    """The time limit where the cap has room."""
    return 2 * estimate + 30


def control_instructions(circuit: QuantumCircuit, twirled: bool = False, decoupled: bool = False) -> int:
    """The most that one circuit adds to any qubit's count toward `JOB_INSTRUCTIONS`.

    Every row of values and every twirl is a circuit of its own; shots add nothing. The shares of twirling
    and decoupling are upper bounds.
    """
    steps: dict[Qubit, Counter[str]] = defaultdict(Counter)
    for step in circuit.data:
        kind = "two-qubit" if is_two_qubit_gate(step) else step.name.partition("_")[0]
        for qubit in step.qubits:
            steps[qubit][kind] += 1
    return _INITIALISATION + max(_of_one_qubit(own, twirled, decoupled) for own in steps.values())


def _of_one_qubit(steps: Counter[str], twirled: bool, decoupled: bool) -> int:
    total = sum(_INSTRUCTIONS.get(kind, _PULSE) * count for kind, count in steps.items())
    if twirled:
        total += (_INSTRUCTIONS["rz"] + _PULSE) * steps["two-qubit"] + _PULSE * steps["measure"]
    if decoupled:  # a wait may come before anything but a one-qubit gate
        waits = 1 + sum(count for kind, count in steps.items() if kind in _INSTRUCTIONS and kind != "rz")
        total += _DECOUPLING * waits
    return total


def round_gates(one_round: QuantumCircuit, twirled: bool, scale: float = 1.0) -> int:
    """The instructions that a round adds toward `JOB_GATES`, with its resets and its twirls' mean number.

    With a `scale`, those that it will have once it is folded.
    """
    steps = Counter(one_round.count_ops())
    two_qubit = sum(steps[gate] for gate in TWO_QUBIT_GATES)
    # The inverse of sx takes three instructions, and that of a two-qubit gate stands between barriers.
    folds = (scale - 1) * (2 * steps["sx"] + steps["x"] + 2 * two_qubit)
    return ceil(steps.total() + 2 * steps["measure"] + folds + 2 * twirled * scale * two_qubit)
