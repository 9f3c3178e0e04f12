"""Simulated processes for the benchmark of tomography, and their true measures.

Each function draws one process as a mixture of Lindblad equations for density matrices. Nothing here is
shared with the fit, which was not developed on the families in `UNSEEN`.
"""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.stats import unitary_group

ONE, X, Y, Z = PAULIS = np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
LOWER, GROUND = np.array([[0, 1], [0, 0]]), np.diag([1.0, 0.0])
STATES = {"0": (0, 0, 1), "1": (0, 0, -1), "+": (1, 0, 0), "+i": (0, 1, 0)}
TIMES, DENSE = 50, 16  # the true measures take this many steps between two measured times


def field(rng, low, high):
    """A Hamiltonian about a random axis, with an angular frequency between the two."""
    axis = rng.normal(size=3)
    return rng.uniform(low, high) / 2 * np.tensordot(axis / np.linalg.norm(axis), PAULIS[1:], 1)


def damping(rng, most=1.0):
    return [np.sqrt(rng.uniform(0, most)) * LOWER, np.sqrt(rng.uniform(0, most) / 2) * Z]


def evolved(hamiltonian, jumps, surroundings=None, steps=(TIMES - 1) * DENSE):
    """The qubit's Pauli transfer matrix at even times. The Hamiltonian and jumps may be functions of time."""
    surroundings = np.eye(1) if surroundings is None else surroundings
    one, size = np.eye(2 * len(surroundings)), len(surroundings)

    def step(h, operators):
        generator = -1j * (np.kron(h, one) - np.kron(one, h.T))
        for a in operators:
            loss = a.conj().T @ a
            generator += np.kron(a, a.conj()) - (np.kron(loss, one) + np.kron(one, loss.T)) / 2
        return expm(generator / steps)

    fixed = None if callable(hamiltonian) else step(hamiltonian, jumps)
    states = [np.array([np.kron(p, surroundings).ravel() for p in PAULIS]).T]
    for t in (np.arange(steps) + 0.5) / steps:
        states.append((step(hamiltonian(t), jumps(t)) if fixed is None else fixed) @ states[-1])
    return (np.array([np.kron(p, np.eye(size)).conj().ravel() for p in PAULIS]) @ np.array(states)).real / 2


def turned(rng, maps):
    """The same process about random axes."""
    u = unitary_group.rvs(2, random_state=rng)
    rotation = np.einsum("aij,jk,bkl,il->ab", PAULIS, u, PAULIS, u.conj()).real / 2
    return rotation @ maps @ rotation.T


def driven(rng):
    return evolved(field(rng, 0, 35), damping(rng, 2.0))


def telegraph(rng):
    """A driven qubit in a field that switches between two values."""
    hamiltonian = np.kron(field(rng, 0, 10), ONE) + np.kron(field(rng, 3, 16), Z)
    jumps = [np.kron(a, ONE) for a in damping(rng)] + [np.sqrt(rng.uniform(0, 2)) * np.kron(ONE, X)]
    return evolved(hamiltonian, jumps, ONE / 2)


def with_defects(rng, couplings, detuning, drive=0.0):
    """A qubit that exchanges its excitation with damped two-level systems."""

    def on(place, operator):
        return np.kron(np.kron(np.eye(2**place), operator), np.eye(2 ** (len(couplings) - place)))

    hamiltonian, jumps = on(0, field(rng, 0, drive)), [on(0, a) for a in damping(rng, 0.4)]
    for k, coupling in enumerate(couplings, 1):
        exchange = coupling * on(0, LOWER) @ on(k, LOWER.T)
        hamiltonian = hamiltonian + exchange + exchange.T + rng.uniform(-1, 1) * detuning / 2 * on(k, Z)
        jumps.append(np.sqrt(rng.uniform(0.3, 4)) * on(k, LOWER))
    return evolved(hamiltonian, jumps, np.diag(np.eye(2 ** len(couplings))[0]))


def defect(rng):
    return turned(rng, with_defects(rng, [rng.uniform(3, 14)], 6))


def gaussian_noise(rng):
    """A driven qubit in a static field with a normal distribution."""
    drive, noise, jumps = field(rng, 0, 20), field(rng, 2, 8), damping(rng)
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)
    return np.average([evolved(drive + node * noise, jumps) for node in nodes], axis=0, weights=weights)


def pulsed(rng):
    """No memory, though the drive and the rates change with time."""
    (steady, swing), jumps, pace = (field(rng, 0, 15) for _ in "ab"), damping(rng, 2.0), rng.uniform(2, 12)
    return evolved(
        lambda t: steady + np.sin(pace * t) * swing, lambda t: [a * (1 + np.cos(pace * t) / 2) for a in jumps]
    )


def two_fluctuators(rng):
    """Two fields about different axes, each of which switches between two values."""
    hamiltonian = np.kron(field(rng, 3, 12), np.kron(Z, ONE)) + np.kron(field(rng, 1, 6), np.kron(ONE, Z))
    flips = [np.sqrt(rng.uniform(0, 1.5)) * np.kron(ONE, np.kron(*pair)) for pair in ((X, ONE), (ONE, X))]
    return evolved(hamiltonian, [np.kron(a, np.eye(4)) for a in damping(rng)] + flips, np.eye(4) / 4)


def mains_hum(rng):
    """A driven qubit in a slow sinusoidal field of random phase."""
    drive, hum, jumps = field(rng, 0, 8), field(rng, 5, 18), damping(rng)
    return np.mean([evolved(drive + np.cos(np.pi * (k + 0.5) / 16) * hum, jumps) for k in range(16)], axis=0)


def two_defects(rng):
    return turned(rng, with_defects(rng, rng.uniform(2, 9, 2), 8))


def driven_defect(rng):
    return with_defects(rng, [rng.uniform(4, 12)], 4, drive=8)


def driven_with_any_jumps(rng):
    """No memory, with three random jump operators."""
    jumps = rng.normal(0, rng.uniform(0.1, 0.35), (3, 2, 2, 2)) @ [1, 1j]
    return evolved(field(rng, 0, 45), jumps)


def scattered_field(rng):
    """A static field that is one of six, scattered in all directions about a mean."""
    mean, jumps = field(rng, 0, 15), damping(rng)
    return np.mean([evolved(mean + field(rng, 0, 9), jumps) for _ in range(6)], axis=0)


DEVELOPED_ON = (driven, pulsed, telegraph, gaussian_noise, two_fluctuators, defect)
UNSEEN = (driven_with_any_jumps, mains_hum, scattered_field, two_defects, driven_defect)


def summed_rises(values):
    return np.diff(values).clip(0).sum(axis=-1)


def true_measures(maps):
    """N, the entanglement measure, and by how much the witness of quantum memory is positive."""

    def loss(pair):
        return -summed_rises(np.linalg.norm(maps[:, 1:, 1:] @ pair, axis=1)) / np.linalg.norm(pair)

    start = min(np.random.default_rng(0).normal(size=(300, 3)), key=loss)
    choi = np.einsum("tab,aij,blk->tikjl", maps, PAULIS, PAULIS).reshape(-1, 4, 4) / 4
    flipped = np.kron(Y, Y) @ choi.conj() @ np.kron(Y, Y)
    roots = np.sort(np.sqrt(np.abs(np.linalg.eigvals(choi @ flipped))))  # Wootters' formula
    concurrence, assistance = (2 * roots[:, -1] - roots.sum(axis=1)).clip(0), roots.sum(axis=1)
    witness = np.max(concurrence - np.minimum.accumulate(assistance))
    return -minimize(loss, start, method="Nelder-Mead").fun, summed_rises(concurrence), witness


def counted(rng, expectations, prepared=tuple(STATES), shots=1024, misread=0.03):
    """Rows of counts, from the expectations shaped (times, preparations, bases)."""
    ones = rng.binomial(shots, np.clip((1 - (1 - 2 * misread) * expectations) / 2, 0, 1))
    times = np.linspace(0, 1, len(ones))
    return [(times[t], prepared[p], "XYZ"[b], shots, ones[t, p, b]) for t, p, b in np.ndindex(ones.shape)]


def expectations(maps):
    return np.einsum("tbi,pi->tpb", maps[::DENSE, 1:], [(1, *state) for state in STATES.values()])
