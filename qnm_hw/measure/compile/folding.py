"""Global folding of ISA circuits with Mitiq.

Mitiq's conversion of Qiskit circuits refuses parameters and changes the gates. So it folds
stand-ins, and the order that it returns is replayed on the real instructions.
"""

from dataclasses import dataclass

import cirq
import numpy as np
from mitiq.zne.scaling import fold_global
from qiskit import QuantumCircuit


@dataclass(frozen=True)
class _StandIn(cirq.Gate):
    index: int
    width: int
    inverted: bool = False

    def _num_qubits_(self) -> int:
        return self.width

    def _has_unitary_(self) -> bool:
        return True

    def __pow__(self, power: object) -> "_StandIn":
        return _StandIn(self.index, self.width, not self.inverted) if power == -1 else NotImplemented


def fold(gates: QuantumCircuit, scale: float) -> tuple[QuantumCircuit, float]:
    """The folded circuit, and the scale achieved: only odd integers are met exactly."""
    steps = [(step.operation, [gates.find_bit(qubit).index for qubit in step.qubits]) for step in gates.data]
    stand_ins = cirq.Circuit(
        _StandIn(index, len(qubits)).on(*map(cirq.LineQubit, qubits))
        for index, (_, qubits) in enumerate(steps)
    )
    folded = QuantumCircuit(gates.num_qubits)
    inverted = False
    for stand_in in fold_global(stand_ins, scale).all_operations():
        operation, qubits = steps[stand_in.gate.index]
        if stand_in.gate.inverted != inverted:
            inverted = not inverted
            folded.barrier()  # keeps a later compiler from cancelling the copies
        if inverted and operation.name == "sx":  # sxdg is not a native gate
            folded.rz(np.pi, qubits)
            folded.sx(qubits)
            folded.rz(np.pi, qubits)
        else:
            folded.append(operation.inverse() if inverted else operation, qubits)
    width = 2 if _noisy_gates(gates, 2) else 1
    return folded, _noisy_gates(folded, width) / max(_noisy_gates(gates, width), 1)


def _noisy_gates(circuit: QuantumCircuit, width: int) -> int:
    return sum(
        len(step.qubits) == width and step.name not in ("rz", "u1", "barrier") for step in circuit.data
    )
