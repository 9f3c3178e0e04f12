"""`qnm estimate` as a whole process, its plot included.

python -m benchmarks.estimate_speed
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import QNM, SEEDS, print_table, timed
from benchmarks.estimate_families import FAMILIES, measured, write_counts


def row(curves, own_times):
    rng, made = np.random.default_rng(SEEDS[4]), {}
    for k in range(curves):
        times = np.r_[0, np.sort(rng.random(49))] if own_times else np.linspace(0, 1, 50)
        made[f"q{k}"] = measured(FAMILIES[k % len(FAMILIES)], [SEEDS[4], k], 1024, times)[1]
    with tempfile.TemporaryDirectory() as folder:
        path = write_counts(Path(folder, "curves.csv"), made)
        seconds, megabytes = timed([*QNM, "estimate", path], Path(folder))
    return [curves, "each its own" if own_times else "shared", f"{seconds:.1f}", f"{megabytes:.0f}"]


if __name__ == "__main__":
    cases = ((1, False), (300, False), (300, True))
    print_table(["Curves", "50 times", "Seconds", "Peak MB"], (row(*case) for case in cases))
