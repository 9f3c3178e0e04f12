"""Models of a qubit and its surroundings, which give its map r -> M(t) r + b(t) at any time.

Each is a linear equation for the qubit's vector (1, x, y, z) together with a few hidden coordinates. Its
generator and its initial state are linear in the parameters. Time runs from 0 to 1 over the window.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_UNITS = np.eye(16).reshape(4, 4, 4, 4)  # [i, j] is the matrix with a 1 in that place
# The standard deviations of the priors, in radians or decays over the window.
_FREQUENCY, _COUPLING, _RATE = 20.0, 5.0, 1.5
ROTATION, DAMPING = slice(0, 3), slice(3, 12)  # among the parameters of every model
DETUNING, TRANSVERSE_DECAYS = 2, slice(3, 5)


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A family of maps. Its parameters have independent normal priors."""

    generators: np.ndarray  # (parameters, size, size)
    embeddings: np.ndarray  # (parameters, size, 4): how each parameter changes `embedding`
    embedding: np.ndarray  # (size, 4): from the qubit's vector to the initial state
    reduction: np.ndarray  # (3, size): from a state to the qubit's Bloch vector
    prior: np.ndarray  # the means and the standard deviations, as two rows

    def maps(self, parameters: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[b | M] shaped (rows, times, 3, 4), and its derivatives, shaped (rows, parameters, times, 3, 4)."""
        rows, (count, size, _) = len(parameters), self.generators.shape
        poles, vectors = np.linalg.eig(np.tensordot(parameters, self.generators, 1))
        inverse = np.linalg.inv(vectors)
        left = self.reduction @ vectors
        right = inverse @ (self.embedding + np.tensordot(parameters, self.embeddings, 1))
        waves = np.exp(t[:, None] * (np.minimum(poles.real, 20) + 1j * poles.imag)[:, None])
        outward = left[:, None] * waves[:, :, None]

        # The derivative of a matrix exponential, by Daleckii and Krein's divided differences.
        gaps = (poles[:, :, None] - poles[:, None])[:, None]
        equal = np.abs(gaps) < 1e-6
        divided = (waves[..., None] - waves[:, :, None]) / np.where(equal, 1, gaps)
        divided = np.where(equal, (t[:, None] * waves)[..., None], divided).reshape(rows, len(t), -1)
        turned = (inverse[:, None] @ self.generators @ vectors[:, None]).reshape(rows, count, -1)
        ends = np.einsum("roa,rbi->raboi", left, right).reshape(rows, size**2, 12)
        terms = (turned.swapaxes(1, 2)[..., None] * ends[:, :, None]).reshape(rows, size**2, -1)
        slopes = (divided @ terms).real.reshape(rows, len(t), count, 3, 4).swapaxes(1, 2)
        for k in np.flatnonzero(self.embeddings.any(axis=(1, 2))):
            slopes[:, k] += (outward @ (inverse @ self.embeddings[k])[:, None]).real
        return (outward @ right[:, None]).real, slopes


# A parameter: its term in the generator or 0, its term in the embedding or 0, and its prior.
_Term = tuple[np.ndarray | int, np.ndarray | int, float, float]


def _dynamics(surroundings: np.ndarray, trace: np.ndarray, terms: list[_Term]) -> Dynamics:
    """Add terms to those of a lone qubit. `surroundings` is their initial state, and `trace` sums one up."""
    size = len(surroundings)
    rotations = [(_rotation(pauli, _PAULIS), 0.0, _FREQUENCY) for pauli in _PAULIS[1:]]
    decays = [(-_UNITS[k, k], _RATE, 3 * _RATE) for k in (1, 2, 3)]
    shears = [(_UNITS[i, j] + _UNITS[j, i], 0.0, _RATE) for i, j in ((1, 2), (1, 3), (2, 3))]
    pumps = [(_UNITS[k, 0], 0.0, 2 * _RATE) for k in (1, 2, 3)]
    own = [(np.kron(np.eye(size), term), 0, *prior) for term, *prior in rotations + decays + shears + pumps]
    generators, states, *prior = zip(*own, *terms, strict=True)
    return Dynamics(
        np.array([np.broadcast_to(generator, (4 * size, 4 * size)) for generator in generators]),
        np.array([np.kron(np.broadcast_to(state, size)[:, None], np.eye(4)) for state in states]),
        np.kron(surroundings[:, None], np.eye(4)),
        np.kron(trace, np.eye(4)[1:]),
        np.array(prior),
    )


def _rotation(hamiltonian: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The generator of -i[H/2, ρ] in a basis of Pauli matrices."""
    commutators = hamiltonian @ basis - basis @ hamiltonian
    return np.einsum("aij,bji->ab", basis, -0.5j * commutators).real / len(hamiltonian)


@cache
def lindblad() -> Dynamics:
    """No memory: a constant drive, detuning and damping about any axes."""
    return _dynamics(np.ones(1), np.ones(1), [])


def decoherence_matrices(generators: np.ndarray) -> np.ndarray:
    """The matrix of each generator [c | A], for dr/dt = A r + c, whose eigenvalues are its canonical rates.

    See Hall, Cresser, Li and Andersson, Phys. Rev. A 89, 042120.
    """
    pump, linear = generators[..., None, :, 0], generators[..., 1:]
    trace = np.trace(linear, axis1=-2, axis2=-1)[..., None, None] * np.eye(3)
    return (linear + linear.swapaxes(-1, -2) - trace + 1j * np.cross(pump, np.eye(3))) / 2


@cache
def classical_noise(levels: int, in_damping: bool = False) -> Dynamics:
    """A field, or else a damping, that takes one of a few values and may switch between them."""
    parts = lindblad().generators[DAMPING if in_damping else ROTATION]
    terms: list[_Term] = []
    for level in np.eye(levels):
        terms += [
            (np.kron(np.diag(level), part), 0, 0.0, _RATE if in_damping else _COUPLING) for part in parts
        ]
        switching = np.outer(level, np.ones(levels)) - np.eye(levels)
        terms += [(np.kron(switching, np.eye(4)), 0, 0.3, _RATE), (0, level - 1 / levels, 0.0, 0.4 / levels)]
    return _dynamics(np.full(levels, 1 / levels), np.ones(levels), terms)


@cache
def defect() -> Dynamics:
    """A second two-level system with any coupling. Its z axis is the one along which it relaxes."""
    basis = np.array([np.kron(a, b) for a, b in product(_PAULIS, _PAULIS)])
    terms: list[_Term] = [
        (_rotation(pauli, basis), 0, 0.0, _COUPLING if k % 4 else _FREQUENCY)
        for k, pauli in enumerate(basis[4:])
    ]
    damping = (-_UNITS[1, 1] - _UNITS[2, 2], -_UNITS[3, 3], _UNITS[3, 0])
    terms += [(np.kron(term, np.eye(4)), 0, _RATE, 2 * _RATE) for term in damping]
    terms += [(0, np.eye(4)[3], 0.7, 0.4)]
    return _dynamics(np.eye(4)[0], np.eye(4)[0], terms)
