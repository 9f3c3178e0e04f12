"""Made-up measurements of curves whose measure is known."""

import numpy as np

TIMES = np.linspace(0, 100, 50)
PHASES = {"+": 1, "-": -1, "+i": 1j, "-i": -1j}


def beat(t, frequency=0.09):
    return np.cos(frequency * t) * np.exp(-t / 80)


def decay(t):
    return np.exp(-((t / 45) ** 1.4))


def summed_rises(curve, start=0.0, end=100.0):
    return np.diff(np.abs(curve(np.linspace(start, end, 20_001)))).clip(0).sum()


def counts(values, times=TIMES, *, name="a", prepared=("+",), shots=1024, errors=(0.0, 0.0), seed=0):
    """Rows of counts for the coherence `values`. `errors` are the chances of misreading a 0 and a 1."""
    rng, rows = np.random.default_rng(seed), []
    for state in prepared:
        turned = values * PHASES[state] + 0j
        for basis, expectation in (("X", turned.real), ("Y", turned.imag)):
            one = (1 - expectation) / 2
            ones = rng.binomial(shots, one * (1 - errors[1]) + (1 - one) * errors[0])
            rows += [(name, t, state, basis, shots, k) for t, k in zip(times, ones, strict=True)]
    return rows


def write(folder, rows, header="series,time_us,prepared,basis,shots,ones"):
    path = folder / "curves.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path
