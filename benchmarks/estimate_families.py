"""Simulated processes for the benchmarks of `qnm estimate`. None is drawn as its training family is.

The training family holds curves of the same form as `lorentzian`, `telegraph` and `ohmic`. It has none like
those in `UNSEEN`. Each function draws one process, and returns c(t) for times between 0 and 1.
"""

import numpy as np
from scipy.special import gamma, j0

DENSE = np.linspace(0, 1, 4001)


def _linear_system(matrix, start, read, t):
    rates, vectors = np.linalg.eig(matrix)
    return np.exp(np.outer(t, rates)) @ ((read @ vectors) * np.linalg.solve(vectors, start))


def lorentzian(rng, t, peaks=1):
    """Amplitude damping into detuned Lorentzian peaks, through their pseudomodes."""
    matrix = np.diag(np.r_[0, -rng.uniform(1, 8, peaks) + 1j * rng.uniform(-10, 10, peaks)])
    matrix[0, 1:] = matrix[1:, 0] = -1j * rng.uniform(1, 13, peaks) / np.sqrt(peaks)
    first = np.eye(peaks + 1)[0]
    return _linear_system(matrix, first, first, t)


def two_lorentzians(rng, t):
    return lorentzian(rng, t, peaks=2)


def telegraph(rng, t):
    """A frequency that jumps between two values, at unequal rates."""
    (up, down), shift = rng.uniform(0.3, 4, 2), rng.uniform(1, 14)
    matrix = np.array([[1j * shift - up, down], [up, -1j * shift - down]])
    return _linear_system(matrix, np.array([down, up]) / (up + down), np.ones(2), t)


def ohmic(rng, t):
    """Dephasing at zero temperature, which revives for exponents above 2."""
    s, x = rng.uniform(1.2, 5), rng.uniform(3, 12) * t
    exponent = gamma(s - 1) * (1 - np.cos((s - 1) * np.arctan(x)) / (1 + x**2) ** ((s - 1) / 2))
    return np.exp(-rng.uniform(0.3, 1.5) / gamma(s - 1) * exponent)


def spin_bath(rng, t):
    """Five partly polarised spins."""
    angles = np.outer(t, rng.uniform(0.5, 7, 5))
    spins = np.cos(angles) + 1j * rng.uniform(0, 0.8, 5) * np.sin(angles)
    return spins.prod(axis=1) * np.exp(-rng.uniform(0.2, 1.5) * t)


def mains_hum(rng, t):
    """A slow sinusoidal field of random phase."""
    return j0(rng.uniform(2, 16) * t) * np.exp(-rng.uniform(0, 1.5) * t)


def flat_band(rng, t):
    """A static frequency that is spread evenly over a band."""
    return np.sinc(rng.uniform(0.6, 5) * t) * np.exp(-rng.uniform(0, 1) * t)


def transmon(rng, t):
    """Charge parity, and the ZZ of up to two neighbours that start in |+> and relax."""
    curve = np.cos(rng.uniform(0.7, 8) * t) * np.exp(-rng.uniform(0.6, 2.5) * t) + 0j
    for _ in range(rng.integers(3)):
        rate = rng.uniform(0.3, 1)
        pole = 1j * rng.uniform(10, 40) - rate
        curve *= (1 + np.exp(pole * t) + rate * (np.exp(pole * t) - 1) / pole) / 2
    return curve


def monotone(rng, t):
    """An exponential, Gaussian or stretched decay."""
    return np.exp(-((rng.uniform(0.5, 6) * t) ** rng.choice([1, 2, rng.uniform(0.5, 3)])))


UNSEEN = (two_lorentzians, spin_bath, mains_hum, flat_band, transmon)
FAMILIES = (lorentzian, telegraph, ohmic, *UNSEEN)


def measured(family, seed, shots, times, prepared=("+",)):
    """The true measure, and rows of (time, prepared, basis, shots, ones).

    Half of the processes are detuned. The readout errs by up to 2% on a 0, and up to 5% on a 1.
    """
    sizes = np.abs(family(np.random.default_rng(seed), DENSE))
    rng = np.random.default_rng(seed)
    curve = family(rng, times) * np.exp(1j * rng.choice([0, rng.uniform(-40, 40)]) * times)
    false_one, false_zero = rng.uniform(0, 0.02), rng.uniform(0, 0.05)
    rows = []
    for state in prepared:
        turned = curve * {"+": 1, "-": -1, "+i": 1j, "-i": -1j}[state]
        for basis, value in (("X", turned.real), ("Y", turned.imag)):
            one = (1 - value) / 2
            ones = rng.binomial(shots, np.clip(one * (1 - false_zero) + (1 - one) * false_one, 0, 1))
            rows += [(time, state, basis, shots, count) for time, count in zip(times, ones, strict=True)]
    return float(np.diff(sizes).clip(0).sum()), rows


def write_counts(path, curves):
    """A file of curves, from the rows of each by its name."""
    lines = [",".join(map(str, (name, *row))) for name, rows in curves.items() for row in rows]
    path.write_text("\n".join(["series,time,prepared,basis,shots,ones", *lines, ""]))
    return path
