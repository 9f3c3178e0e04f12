"""Accuracy, coverage and verdicts of `qnm estimate`, on processes that it was not trained on.

python -m benchmarks.estimate [CURVES_OF_EACH_FAMILY]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import SEEDS, print_table
from benchmarks.estimate_families import FAMILIES, UNSEEN, measured, monotone, write_counts
from qnm_hw.process.curve_files import read_series
from qnm_hw.process.estimating import estimate

TIMES = np.linspace(0, 1, 50)


def estimated(families, count, shots, seed):
    """For each curve: the true measure, its estimate, and the sum of the measured rises."""
    made = {
        f"{family.__name__} {k}": measured(family, [seed, number, k], shots, TIMES)
        for number, family in enumerate(families)
        for k in range(count)
    }
    with tempfile.TemporaryDirectory() as folder:
        path = write_counts(Path(folder, "curves.csv"), {name: rows for name, (_, rows) in made.items()})
        sizes = [np.hypot(*series.bloch["+"].values[:, :2].T) for series in read_series(path)]
        found = estimate(path).series
    return np.array([true for true, _ in made.values()]), found, np.diff(sizes).clip(0).sum(axis=1)


def accuracy(count, shots, seed):
    true, found, summed = estimated(FAMILIES, count, shots, seed)
    values = np.array([[row.non_markovianity, row.from_kernel] for row in found])
    errors = np.column_stack([values, summed]) - true[:, None]
    covered = np.array([row.interval[0] <= n <= row.interval[1] for row, n in zip(found, true, strict=True)])
    parts = {family.__name__: slice(k * count, (k + 1) * count) for k, family in enumerate(FAMILIES)}
    parts |= {"all of unseen forms": slice(-len(UNSEEN) * count, None), "all": slice(None)}
    for name, part in parts.items():
        rms = np.sqrt(np.mean(errors[part] ** 2, axis=0))
        figures = [f"{true[part].mean():.2f}", *(f"{value:.3f}" for value in rms), f"{rms[-1] / rms[0]:.0f}"]
        yield [shots, name.replace("_", " "), *figures, f"{covered[part].mean():.0%}"]


def verdicts(count):
    _, decays, _ = estimated([monotone], 12 * count, 256, SEEDS[2])
    true, found, _ = estimated(FAMILIES, 2 * count, 256, SEEDS[3])
    reviving = [row for row, n in zip(found, true, strict=True) if n > 0.3]
    for name, rows in (("Monotone decays", decays), ("N above 0.3", reviving)):
        said = np.array([row.verdict for row in rows])
        shares = [f"{np.mean(said == word):.1%}" for word in ("non-Markovian", "undecided", "no revival")]
        yield [name, len(rows), *shares]


def main(count=40):
    errors = ["RMS error", "Kernel model alone", "Summed rises", "Times better"]
    rows = (
        row for shots, seed in ((1024, SEEDS[0]), (128, SEEDS[1])) for row in accuracy(count, shots, seed)
    )
    print_table(["Shots", "Family", "Mean N", *errors, "Covered"], rows)
    print_table(["At 256 shots", "Curves", "non-Markovian", "undecided", "no revival"], verdicts(count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
