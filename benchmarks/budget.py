"""Accuracy for a budget of QPU time, with landmarks, tiles and rounds: medians of five seeds' mean MSE.

python -m benchmarks.budget [inversion] [bell] [least] [kingston] [marrakesh] [boston] [pittsburgh] [aachen]

Each group takes about a minute. Without any, it runs the first.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.common import CHANNELS, SEEDS, budget_job, in_parallel, print_table, scored
from qnm_hw.text import scientific

NOISES = ("published", "rough")
PAPER_MSE = 2.7e-5  # Table 1 of Tancara et al., QKRR for amplitude damping
HERONS = ("kingston", "marrakesh", "boston", "pittsburgh", "aachen")
CASES = {
    "inversion": ("fake_fez", "inversion", 20),
    "bell": ("fake_fez", "bell", 45),
    **{name: (f"fake_{name}", "inversion", 20) for name in HERONS},
}
# The least that buys a shot for every entry is 4 s at one scale, and 5 s at three.
BUDGETS = {(1,): (4, 5, 6, 7, 8, 10, 14, 20), (1, 3, 5): (7, 8, 9, 10, 12, 14, 20)}


def recommended_mse(job: dict) -> float:
    return scored(job).recommended["mse"]


def errors(channel: str, seconds: float, **measure: object) -> list[float]:
    jobs = [budget_job(channel, seed, seconds, **{"rounds": "auto", **measure}) for seed in SEEDS]
    return in_parallel(recommended_mse, jobs)


def accuracy_row(backend: str, overlap: str, seconds: float) -> list[str]:
    cells = [backend, overlap, f"{seconds} s"]
    for channel, noise in product(CHANNELS, NOISES):
        mse = errors(channel, seconds, backend=backend, overlap=overlap, noise=noise)
        cells.append(f"{scientific(np.median(mse))} ({scientific(max(mse))})")
    return cells


def least_budget(scales: tuple[int, ...], noise: str) -> str:
    for seconds in BUDGETS[scales]:
        mse = np.median(errors("amplitude_damping", seconds, zne_scales=scales, noise=noise))
        if mse <= PAPER_MSE:
            return f"{seconds} s ({scientific(mse)})"
    return f"over {seconds} s"


def least_rows() -> Iterator[list[object]]:
    for scales in BUDGETS:
        yield [list(scales), *(least_budget(scales, noise) for noise in NOISES)]


if __name__ == "__main__":
    groups = sys.argv[1:] or ["inversion"]
    if cases := [CASES[group] for group in groups if group != "least"]:
        columns = [
            f"{channel}, {noise} (worst)" for channel, noise in product(("Amplitude", "Phase"), NOISES)
        ]
        print_table(["Backend", "Test", "Budget", *columns], (accuracy_row(*case) for case in cases))
    if "least" in groups:
        print_table(["zne_scales", *(f"Least budget for 2.7e-5, {noise}" for noise in NOISES)], least_rows())
