"""What every overlap test provides, and the parts that several share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.citations import Reference
from qnm_hw.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qnm_hw.physics.states import StateFamily


def all_zeros(bits: np.ndarray) -> np.ndarray:
    """Tell which shots read 0 on every measured qubit."""
    return np.logical_not(bits.any(axis=-1))


@dataclass(frozen=True)
class OverlapTest:
    """A way to measure an overlap. A shot is a success, worth 1, or a failure, worth `failure`."""

    title: str
    # From the circuits of both states, and the system's qubits, to the circuit that compares them.
    # None if each state is measured alone.
    build: Callable[[QuantumCircuit, QuantumCircuit, tuple[int, ...]], QuantumCircuit] | None
    # From shots to whether each is a success. A shot's classical bits lie along the last axis, bit 0 first.
    succeeds: Callable[[np.ndarray], np.ndarray] = all_zeros
    failure: float = -1.0
    # True if it compares pure states of all qubits, so that a state's overlap with itself is 1.
    # Otherwise it touches the system alone, and that overlap is the purity.
    whole_register: bool = False
    can_measure: Callable[[int], bool] = lambda qubits: qubits == 1
    measures: str = "one qubit"  # `can_measure` in words
    references: tuple[Reference, ...] = ()  # for a report's methods

    @property
    def pairwise(self) -> bool:
        """Whether a circuit compares two states. Otherwise it measures the Bloch vectors of one."""
        return self.build is not None

    @property
    def span(self) -> float:
        """The distance between the two values that a shot can give."""
        return 1 - self.failure

    @property
    def worth(self) -> np.ndarray:
        """What a success, and then a failure, counts toward the overlap."""
        return np.array([1.0, self.failure])

    def circuit(self, family: StateFamily) -> QuantumCircuit:
        """Build the measured circuit. A row of its values holds the first state's, then the second's."""
        assert self.build
        width, system = family.circuit.num_qubits, family.system_qubits
        if self.whole_register and len(system) < width:
            raise InputError(
                f"The {self.title.lower()} test compares whole registers, but system_qubits {list(system)} "
                f'leaves out {width - len(system)} of {width} qubits. Use overlap = "bell", "swap", '
                '"ancilla" or "projected".'
            )
        return self.build(family.shifted(0), family.shifted(family.columns), system)

    def observable(self, bits: int) -> np.ndarray:
        """Give each outcome of this many bits the weight whose mean over the shots is the overlap."""
        outcomes = (np.arange(2**bits)[:, None] >> np.arange(bits) & 1).astype(bool)
        return np.where(self.succeeds(outcomes), 1.0, self.failure)


def side_by_side(
    first: QuantumCircuit, second: QuantumCircuit, ancillas: int, bits: int, name: str
) -> QuantumCircuit:
    """Prepare two states on qubits of their own. The ancillas come last."""
    from qiskit import QuantumCircuit

    width = first.num_qubits
    circuit = QuantumCircuit(2 * width + ancillas, bits, name=name)
    circuit.compose(first, range(width), inplace=True)
    circuit.compose(second, range(width, 2 * width), inplace=True)
    return circuit
