"""Gate-by-gate folding of ISA circuits with Mitiq.

Mitiq's conversion of Qiskit circuits refuses parameters and changes the gates. So it folds
stand-ins, and the folds that it chose are repeated on the real instructions.
"""

from collections import Counter
from dataclasses import dataclass

import cirq
import numpy as np
from mitiq.zne.scaling import fold_gates_at_random
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

_NOISELESS = ("rz", "u1", "barrier")


@dataclass(frozen=True)
class _StandIn(cirq.Gate):
    index: int
    width: int

    def _num_qubits_(self) -> int:
        return self.width

    def _has_unitary_(self) -> bool:
        return True

    def __pow__(self, power: object) -> "_StandIn":
        """Stand-ins are only counted, so an inverse need not differ."""
        return self if power == -1 else NotImplemented


def fold(gates: QuantumCircuit, scale: float) -> tuple[QuantumCircuit, float]:
    """Replace noisy gates G by G G† G, as often as the scale asks.

    Returns:
        The folded circuit, and the scale achieved, counted in its widest gates. Only odd integers are
        met exactly.
    """
    noisy = {index: len(step.qubits) for index, step in enumerate(gates.data) if step.name not in _NOISELESS}
    copies: Counter[int] = Counter()
    achieved = 1.0
    # Each width is scaled by itself, or the many one-qubit gates would draw most of an uneven scale's folds.
    for width in sorted(set(noisy.values())):
        indices = [index for index in noisy if noisy[index] == width]
        copies.update(_copies(indices, width, scale))
        achieved = sum(copies[index] for index in indices) / len(indices)
    folded = gates.copy_empty_like()
    for index, step in enumerate(gates.data):
        folded.append(step)
        for _ in range(copies[index] // 2):
            _append_fold(folded, step)
    return folded, achieved


def _copies(indices: list[int], width: int, scale: float) -> Counter[int]:
    """How often Mitiq runs each of these gates or its inverse."""
    qubits = cirq.LineQubit.range(width)
    stand_ins = cirq.Circuit(_StandIn(index, width).on(*qubits) for index in indices)
    folded = fold_gates_at_random(stand_ins, scale, seed=0, squash_moments=False)
    return Counter(operation.gate.index for operation in folded.all_operations())


def _append_fold(circuit: QuantumCircuit, step: CircuitInstruction) -> None:
    if step.name == "sx":  # sxdg is not a native gate
        circuit.rz(np.pi, step.qubits)
        circuit.sx(step.qubits)
        circuit.rz(np.pi, step.qubits)
    elif len(step.qubits) == 1:
        circuit.append(step.operation.inverse(), step.qubits)
    else:
        # Barriers keep a later compiler from cancelling the copies.
        circuit.barrier(step.qubits)
        circuit.append(step.operation.inverse(), step.qubits)
        circuit.barrier(step.qubits)
    circuit.append(step)
