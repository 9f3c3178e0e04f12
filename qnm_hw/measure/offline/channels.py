"""Noise channels as superoperators in Qiskit's convention, with a leading axis for a part's copies.

Aer's own error classes give the same matrices, as the tests check, but take milliseconds for each.
"""

import numpy as np
from qiskit.quantum_info import pauli_basis
from scipy.linalg import expm

from qnm_hw.hashing import RowIndex

# A superoperator's index holds the bits of the density matrix's column, then those of its row.
_INTERLEAVED_TO_STACKED = np.arange(16).reshape(2, 2, 2, 2).transpose(0, 2, 1, 3).ravel()
_QUBITS_EXCHANGED = np.arange(16).reshape(2, 2, 2, 2).transpose(1, 0, 3, 2).ravel()


def unitary(matrix: np.ndarray) -> np.ndarray:
    return _kron(matrix.conj(), matrix)


def side_by_side(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Join the channels of two qubits."""
    return _reordered(_kron(second, first), _INTERLEAVED_TO_STACKED)


def exchanged(channel: np.ndarray) -> np.ndarray:
    """The same two-qubit channel, with its qubits named in the other order."""
    return _reordered(channel, _QUBITS_EXCHANGED)


def relaxation(seconds: np.ndarray | float, t1: np.ndarray, t2: np.ndarray) -> np.ndarray:
    """Decay toward |0>."""
    channel = coherence(np.exp(-seconds / t2))
    channel[:, 3, 3] = np.exp(-seconds / t1)
    channel[:, 0, 3] = 1 - channel[:, 3, 3]
    return channel


def coherence(factor: np.ndarray) -> np.ndarray:
    """Multiply a qubit's element <1|ρ|0> by a complex factor."""
    one = np.ones_like(factor)
    return np.stack([one, factor, factor.conj(), one], axis=-1)[..., None] * np.eye(4, dtype=complex)


def exchange(
    seconds: float,
    t1: np.ndarray,
    t2: np.ndarray,
    coupling: np.ndarray,
    detuning: np.ndarray,
    life: np.ndarray,
) -> np.ndarray:
    """Solve the Lindblad equation of a qubit and its defect, which has these hertz and this lifetime."""
    lower = np.array([[0, 1], [0, 0]])
    qubit, defect, unit = np.kron(np.eye(2), lower), np.kron(lower, np.eye(2)), np.eye(4)
    energy = np.multiply.outer(coupling, qubit.T @ defect + defect.T @ qubit)
    energy = 2 * np.pi * (energy - np.multiply.outer(detuning, defect.T @ defect))
    generator = -1j * (_kron(unit, energy) - _kron(energy, unit))
    for rate, jump in ((1 / t1, qubit), (2 / t2 - 1 / t1, qubit.T @ qubit), (1 / life, defect)):
        lost = jump.T @ jump
        generator += np.multiply.outer(rate, _kron(jump, jump) - (_kron(lost, unit) + _kron(unit, lost)) / 2)
    distinct = RowIndex(np.column_stack([1 / t1, 1 / t2, coupling, detuning, 1 / life]))
    return expm(generator[np.unique(distinct.inverse, return_index=True)[1]] * seconds)[distinct.inverse]


def reset(failure: np.ndarray) -> np.ndarray:
    """Leave |1> with this chance, and otherwise |0>."""
    return bit_flip(failure) @ np.outer([1, 0, 0, 0], [1, 0, 0, 1])


def bit_flip(chance: np.ndarray) -> np.ndarray:
    return np.multiply.outer(1 - chance, np.eye(4)) + np.multiply.outer(chance, np.eye(4)[::-1])


def x_rotation(angle: np.ndarray) -> np.ndarray:
    cosine, sine = np.cos(angle / 2), np.sin(angle / 2)
    return unitary(np.multiply.outer(cosine, np.eye(2)) - 1j * np.multiply.outer(sine, np.eye(2)[::-1]))


def controlled_phase(angle: np.ndarray) -> np.ndarray:
    """Turn the phase of |11>, as ZZ does."""
    return unitary(np.exp(1j * np.multiply.outer(angle, [0, 0, 0, 1]))[..., None] * np.eye(4))


def gate_error(error: np.ndarray, relaxed: np.ndarray) -> np.ndarray:
    """Aer's model of a gate: depolarise by as much as brings the relaxation up to the listed error."""
    size = round(relaxed.shape[-1] ** 0.5)
    fidelity = (np.trace(relaxed, axis1=1, axis2=2).real / size + 1) / (size + 1)
    excess = np.minimum(error, size / (size + 1)) - (1 - fidelity)
    strength = np.clip(size * excess / (size * fidelity - 1), 0, size**2 / (size**2 - 1))[:, None, None]
    identity = np.eye(size).ravel()
    return relaxed @ ((1 - strength) * np.eye(size**2) + strength * np.outer(identity, identity) / size)


def twirled(channel: np.ndarray) -> np.ndarray:
    """Average a channel over Pauli twirls, which keeps its diagonal in the Pauli basis."""
    size = channel.shape[-1]
    qubits = size.bit_length() // 2
    paulis = pauli_basis(qubits).to_matrix(array=True).swapaxes(1, 2).reshape(size, size) / 2 ** (qubits / 2)
    diagonal = np.einsum("pi,cij,pj->cp", paulis.conj(), channel, paulis)
    return np.einsum("cp,pi,pj->cij", diagonal, paulis, paulis.conj())


def applied(channel: np.ndarray, tensor: np.ndarray, axes: list[int], kept: list[list[int]]) -> np.ndarray:
    """Apply a channel to one or two axes of a tensor, which hold the `kept` elements of their qubits."""
    places = np.array(kept[0])
    if len(kept) == 2:
        places = _INTERLEAVED_TO_STACKED[np.add.outer(places, 4 * np.array(kept[1])).ravel()]
    front = range(1, 1 + len(axes))
    moved = np.moveaxis(tensor, axes, front)
    product = _reordered(channel, places) @ moved.reshape(len(moved), len(places), -1)
    return np.moveaxis(product.reshape(moved.shape), front, axes)


def _kron(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    product = left[..., :, None, :, None] * right[..., None, :, None, :]
    size = left.shape[-1] * right.shape[-1]
    return product.reshape(*product.shape[:-4], size, size)


def _reordered(channel: np.ndarray, order: np.ndarray) -> np.ndarray:
    return channel[..., order[:, None], order]
