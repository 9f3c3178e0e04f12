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


def frequency_drift(rng, place):
    """The change of the frequency at each place in the order of measurement, which runs from 0 to 1."""
    walk = np.interp(place, np.linspace(0, 1, 600), rng.normal(0, 600**-0.5, 600).cumsum())
    steps = rng.normal(size=3) @ (place.ravel() > rng.random((3, 1))) / np.sqrt(3)
    shapes = (
        place,
        walk,
        np.sin(rng.uniform(3, 9) * place + rng.uniform(0, 7)) / 2,
        steps.reshape(place.shape),
    )
    return rng.normal(0, 3) * shapes[rng.integers(len(shapes))]


def rate_jumps(rng, place):
    """The factor on 1/T2 at each such place, which switches one to four times between two values."""
    switches = np.sum(place[..., None] > rng.random(rng.integers(1, 5)), axis=-1)
    return (rng.uniform(1.3, 3) ** rng.choice([-1, 1])) ** (switches % 2)


def swept_decay(rng, times, states, drifts, jumps):
    """The expectations of a plain decay, shaped (times, states, bases), measured in order under drift.

    Either each setting is swept before the next, or all are measured at one time before the next time.
    """
    shape = (len(times), len(states), 3)
    order = np.arange(np.prod(shape)) / np.prod(shape)
    place = order.reshape(shape) if rng.random() < 0.4 else np.moveaxis(order.reshape(*shape[1:], -1), 2, 0)
    detuning = rng.choice([0.1, 1, 1]) * rng.uniform(-30, 30) + drifts * frequency_drift(rng, place)
    rate, t = rng.uniform(0.5, 2.5), times[:, None, None]
    x, y, z = np.transpose(states)[..., None]
    coherence = (x + 1j * y) * np.exp((1j * detuning - rate * rate_jumps(rng, place) ** jumps) * t)
    height = 1 + (z - 1) * np.exp(-rng.uniform(0.1, 0.6) * rate * t)
    return np.choose(np.arange(3), [coherence.real, coherence.imag, height])
