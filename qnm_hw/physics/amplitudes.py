"""One template that prepares any real unit vector as amplitudes (Möttönen et al., quant-ph/0407010).

The highest qubit is rotated first. Each lower one is rotated by an angle that depends on all above it,
which a Gray code spells with 2**k rotations and 2**k CNOTs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def append_amplitudes(circuit: QuantumCircuit, angles: Sequence[Any], wires: Sequence[int]) -> None:
    """Prepare a state on `wires` from the 2**n - 1 values that `amplitude_angles` gives."""
    remaining = iter(angles)
    for level, target in enumerate(reversed(wires)):
        controls = wires[len(wires) - level :]
        for step in range(2**level):
            if step:
                circuit.cx(controls[(step & -step).bit_length() - 1], target)
            circuit.ry(next(remaining), target)


def amplitude_angles(vectors: np.ndarray) -> np.ndarray:
    """Give the template's values for each row of `vectors`, whose length is a power of two."""
    from scipy.linalg import hadamard

    levels = []
    while (size := vectors.shape[1] // 2) >= 1:
        zero, one = vectors[:, 0::2], vectors[:, 1::2]
        wanted = 2 * np.arctan2(one, zero)
        # The Gray code's closing CNOT is left out, so the amplitudes it would swap are prepared swapped.
        if size > 1:
            wanted[:, size // 2 :] = np.pi - wanted[:, size // 2 :]
        steps = np.arange(size)
        levels.append(wanted @ hadamard(size, dtype=float)[:, steps ^ (steps >> 1)] / size)
        vectors = np.hypot(zero, one)
    return np.hstack(levels[::-1])
