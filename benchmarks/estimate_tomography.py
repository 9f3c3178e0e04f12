"""Accuracy, coverage and verdicts of `qnm estimate` with four preparations, and under drift.

python -m benchmarks.estimate_tomography [PROCESSES_OF_EACH_FAMILY]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import estimate_maps as maps
from benchmarks.common import SEEDS, print_table
from benchmarks.estimate_families import swept_decay, write_counts
from qnm_hw.process.estimating import estimate

WITHOUT_MEMORY = (maps.driven, maps.pulsed, maps.driven_with_any_jumps)
TIMES = np.linspace(0, 1, maps.TIMES)


def estimated(rows):
    """The result for one series, and the seconds of CPU that it took."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        (row,) = estimate(write_counts(Path(folder, "curves.csv"), {"a": rows})).series
        return row, time.process_time() - start


def scores(family, seed):
    rng = np.random.default_rng(seed)
    transfers = family(rng)
    true, entanglement, witness = maps.true_measures(transfers)
    row, seconds = estimated(maps.counted(rng, maps.expectations(transfers)))
    revives = row.verdict == "non-Markovian"
    false = revives and true < 1e-3, row.quantum_memory and witness < 1e-3
    return [
        row.non_markovianity - true,
        row.entanglement.value - entanglement,
        row.interval[0] <= true <= row.interval[1],
        row.entanglement.interval[0] <= entanglement <= row.entanglement.interval[1],
        any(false) or (row.negative_rate and family in WITHOUT_MEMORY),
        revives if true > 0.3 else np.nan,
        row.quantum_memory if "defect" in family.__name__ and true > 0.3 else np.nan,
        seconds,
    ]


def summary(name, table):
    errors, shares, seconds = np.split(np.array(table, dtype=float).T, [2, 7])
    tallies = [f"{np.nansum(share):.0f} of {np.isfinite(share).sum()}" for share in shares]
    return [
        name,
        *(f"{rms:.3f}" for rms in np.sqrt(np.mean(errors**2, axis=1))),
        *tallies,
        f"{seconds.max():.1f}",
    ]


def accuracy(count):
    for name, families in (("all unseen", maps.UNSEEN), ("all developed on", maps.DEVELOPED_ON)):
        tables = []
        for family in families:
            tables.append([scores(family, [SEEDS[3], *family.__name__.encode(), k]) for k in range(count)])
            yield summary(family.__name__.replace("_", " "), tables[-1])
        yield summary(name, np.vstack(tables))


def drifting(count):
    for name, states, bases, total in (
        ("X, Y after +", "+", "XY", 15 * count),
        ("Tomography", maps.STATES, "XYZ", 3 * count),
    ):
        false = 0
        for k in range(total):
            rng = np.random.default_rng([SEEDS[1], k])
            drifts, jumps = ((1, 0), (0, 1), (1, 1))[k % 3]
            expectations = swept_decay(rng, TIMES, [maps.STATES[s] for s in states], drifts, jumps)
            row, _ = estimated([r for r in maps.counted(rng, expectations, list(states)) if r[2] in bases])
            false += bool(row.verdict == "non-Markovian" or row.negative_rate or row.quantum_memory)
        yield [name, f"{false} of {total}"]


def main(count=16):
    errors = ["RMS error of N", "Of entanglement", "N covered", "Entanglement covered"]
    verdicts = ["False verdicts", "Found, N above 0.3", "Such defects witnessed", "Most seconds"]
    print_table(["Plain decays, swept under drift", "False verdicts"], drifting(count))
    print_table(["Family", *errors, *verdicts], accuracy(count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
