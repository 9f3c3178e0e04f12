"""The classifier's trainable circuit as a list of gates, which the simulator and Qiskit both build from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import gcd
from typing import TYPE_CHECKING, Any, NamedTuple

from qnm_hw.errors import InputError, suggest

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

GEOMETRIES = ("entangling", "chain")
MAX_GATES = 5_000


class Gate(NamedTuple):
    """A rotation with one weight. Qubits are in Qiskit's order: the control, if any, then the target."""

    axis: str
    qubits: tuple[int, ...]

    @property
    def controlled(self) -> bool:
        return len(self.qubits) == 2

    @property
    def name(self) -> str:
        return f"cr{self.axis}" if self.controlled else f"r{self.axis}"

    def __str__(self) -> str:
        return " ".join([self.name, *map(str, self.qubits)])


def build_gates(structure: str | Sequence[Any], qubits: int, blocks: int, measured: int) -> tuple[Gate, ...]:
    """Repeat a named geometry or listed gates `blocks` times. The first `measured` qubits are read out."""
    if isinstance(structure, str) and structure in GEOMETRIES:
        block = _entangling_block(qubits) if structure == "entangling" else _chain_block(qubits)
        closing = [Gate("y", (qubit,)) for qubit in range(measured if qubits > 1 else 0)]
    else:
        block, closing = _parse_gates(structure, qubits), []
    if not 0 < (count := len(block) * blocks + len(closing)) <= MAX_GATES:
        raise InputError(
            f"The circuit has {count:,} gates; it needs 1 to {MAX_GATES:,}. Change blocks or structure."
        )
    return (*block * blocks, *closing)


def append_gates(circuit: QuantumCircuit, gates: Sequence[Gate], weights: Sequence[Any]) -> None:
    """Add the gates to `circuit`. The weights are numbers or parameters."""
    for gate, weight in zip(gates, weights, strict=True):
        getattr(circuit, gate.name)(weight, *gate.qubits)


def _entangling_block(n: int) -> list[Gate]:
    """A rotation of each qubit, then two rings of controlled rotations: 3n gates."""
    gates = [Gate("y", (qubit,)) for qubit in range(n)]
    if n > 1:
        # A stride coprime to n visits every qubit, so each ring ends on qubit 0 and every gate counts.
        far = next(stride for stride in range((n + 1) // 2, n) if gcd(stride, n) == 1)
        for stride in (1, far):
            gates += [Gate("y", ((step + 1) * stride % n, step * stride % n)) for step in reversed(range(n))]
    return gates


def _chain_block(n: int) -> list[Gate]:
    """Neighbours only, which a device runs without swaps: 2n - 1 gates."""
    links = [Gate("y", (qubit + 1, qubit)) for qubit in reversed(range(n - 1))]
    return [Gate("y", (qubit,)) for qubit in range(n)] + links


def _parse_gates(structure: str | Sequence[Any], n: int) -> list[Gate]:
    if isinstance(structure, str):
        if not re.search(r"\d", structure):
            raise InputError(
                f"Unknown structure {structure!r}. {suggest(structure, GEOMETRIES)} "
                "Or list gates, as in 'ry 0; crx 1 0'."
            )
        structure = [entry for entry in re.split(r"[;\n]", structure) if entry.strip()]
    return [_parse_gate(entry, n) for entry in structure]


def _parse_gate(entry: Any, n: int) -> Gate:
    text = " ".join(map(str, entry)) if type(entry) in (tuple, list) else str(entry)
    words = " ".join(re.findall(r"[^\s,()]+", text.lower()))
    if not re.fullmatch(r"r[xyz] [0-9]{1,9}|cr[xyz] [0-9]{1,9} [0-9]{1,9}", words):
        raise InputError(
            f"Cannot read the gate {text!r}. Write rx, ry or rz and a qubit, "
            "or crx, cry or crz, a control and a target, as in 'crx 1 0'."
        )
    name, *numbers = words.split()
    qubits = tuple(map(int, numbers))
    if max(qubits) >= n or len(set(qubits)) < len(qubits):
        raise InputError(f"The gate {words!r} needs distinct qubits from 0 to {n - 1}: the circuit has {n}.")
    return Gate(name[-1], qubits)
