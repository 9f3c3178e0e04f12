"""Pauli twirling that is fixed in the circuit, so that a request needs no parameters for it.

Every tile of every round gets Paulis of its own. Each qubit carries a Pauli frame: a two-qubit gate is
preceded by the gates that change the frame to the drawn one, and the other gates pass the frame on. So each
two-qubit gate adds half a pulse on each qubit, and that noise grows with the folds like all other.
"""

from functools import cache
from math import ceil

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import RZGate, XGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Pauli

from qnm_hw.measure.budget.cost import is_two_qubit_gate

# A qubit's Pauli is two bits, and a pair's is four, with the first qubit's lowest.
_X, _Z = 1, 2
# II, YI, IY and YY. Averaging over them alone cancels every error made of X and Z, such as ZZ and ZX.
_SUBGROUP = np.array([0b0000, 0b0011, 0b1100, 0b1111], dtype=np.uint8)
_COSETS = np.array([0b0000, 0b0010, 0b1000, 0b1010], dtype=np.uint8)

Round = list[CircuitInstruction]


def twirled_rounds(one_round: QuantumCircuit, copies: int, rng: np.random.Generator) -> list[Round]:
    """Give copies of a round that have the same outcomes without noise, each under other twirls."""
    number = {qubit: index for index, qubit in enumerate(one_round.qubits)}
    flips = [CircuitInstruction(XGate(), [qubit]) for qubit in one_round.qubits]
    turns = [CircuitInstruction(RZGate(np.pi), [qubit]) for qubit in one_round.qubits]
    steps = [(step, step.name, [number[q] for q in step.qubits], _under_x(step)) for step in one_round.data]
    last_barrier = max((k for k, step in enumerate(one_round.data) if step.name == "barrier"), default=0)
    measured = [qubits[0] for _, name, qubits, _ in steps if name == "measure"]
    starts = balanced_paulis(one_round.num_qubits, copies, rng) & _Z  # Z leaves |0> as it is
    drawn = balanced_paulis(sum(map(is_two_qubit_gate, one_round.data)), copies, rng)

    def twirled(frame: list[int], paulis: list[int]) -> Round:
        found = []
        for position, (step, name, qubits, under_x) in enumerate(steps):
            if position == last_barrier:
                found += [flips[qubit] for qubit in measured if frame[qubit] & _X]
            if name == "sx" and frame[qubits[0]] & _Z:
                frame[qubits[0]] ^= _X
            elif name == "rz" and frame[qubits[0]] & _X:
                step = under_x
            elif len(qubits) == 2 and name != "barrier":
                pauli = paulis.pop()
                for shift, qubit in zip((0, 2), qubits, strict=True):
                    change = frame[qubit] ^ (pauli >> shift)
                    if change & _Z:
                        found.append(turns[qubit])
                    if change & _X:
                        found.append(flips[qubit])
                    frame[qubit] = _conjugated(name)[pauli] >> shift & (_X | _Z)
            found.append(step)
        return found

    return [twirled(frame, paulis) for frame, paulis in zip(starts.tolist(), drawn.tolist(), strict=True)]


def balanced_paulis(gates: int, copies: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a two-qubit Pauli for each copy and gate, by stratified sampling.

    A gate meets each Pauli once in every 16 copies, so its coherent errors cancel exactly to first order.
    The stray phases of cz and cx cancel already in every 4.
    """
    sets = ceil(copies / 16)
    cosets = rng.permuted(np.tile(_COSETS, (gates, sets, 1)), axis=-1)
    members = rng.permuted(np.tile(_SUBGROUP, (gates, sets, 4, 1)), axis=-1)
    return (cosets[..., None] ^ members).reshape(gates, 16 * sets)[:, :copies].T


def _under_x(step: CircuitInstruction) -> CircuitInstruction:
    """The instruction that keeps a frame with X: a turn about Z goes the other way."""
    return CircuitInstruction(RZGate(-step.params[0]), step.qubits) if step.name == "rz" else step


@cache
def _conjugated(gate: str) -> list[int]:
    """The Pauli after a two-qubit Clifford gate, for each one before it."""
    operation, table = get_standard_gate_name_mapping()[gate], []
    for code in range(16):
        pair = np.array([code, code >> 2])
        after = Pauli((pair & _Z > 0, pair & _X > 0)).evolve(operation, frame="s")
        first, second = (_X * after.x + _Z * after.z).tolist()
        table.append(first | second << 2)
    return table
