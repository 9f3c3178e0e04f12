"""The limits that one job must stay within: the service's, and the time limit that it is sent with.

The service's are from IBM's guides "Job limits" and "Maximum execution time".
"""

from __future__ import annotations

from collections import Counter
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
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "measure": 10, "reset": 17}
_PULSE, _TWO_QUBIT_GATE, _INITIALISATION = 2, 5, 50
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
    puts a twirl on all qubits before each layer of two-qubit gates and after the last, and a qubit's
    other pulses go into those twirls. Decoupling may fill any wait, so its share is an upper bound.
    """
    pulses: Counter[Qubit] = Counter()
    others: Counter[Qubit] = Counter()
    waits: Counter[Qubit] = Counter()
    measurements: Counter[Qubit] = Counter()
    level: Counter[Qubit] = Counter()  # the earliest layer that the qubit's next gate can join
    layers, entangled = set(), set()
    for step in circuit.data:
        name, qubits = step.name.partition("_")[0], step.qubits
        if name == "barrier" or is_two_qubit_gate(step):
            layer = max(level[qubit] for qubit in qubits)
            for qubit in qubits:
                level[qubit] = layer + 1
                waits[qubit] += 1
            if name != "barrier":
                layers.add(layer)
                entangled.update(qubits)
                others.update(dict.fromkeys(qubits, _TWO_QUBIT_GATE))
        elif name in ("measure", "reset", "delay"):
            others[qubits[0]] += _INSTRUCTIONS[name]
            waits[qubits[0]] += 1
            measurements[qubits[0]] += name == "measure"
        else:
            pulses[qubits[0]] += _INSTRUCTIONS.get(name, _PULSE)

    def count(qubit: Qubit) -> int:
        total, gaps = others[qubit], waits[qubit] + 1
        if twirled and qubit in entangled:
            twirls = len(layers) + max(measurements.values(), default=1)
            total += _TWIRL * twirls
            gaps += 2 * twirls  # a twirl stands between barriers
        else:
            total += pulses[qubit]
        return total + _DECOUPLING * gaps if decoupled else total

    return _INITIALISATION + max(map(count, circuit.qubits))
