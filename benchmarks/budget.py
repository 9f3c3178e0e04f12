"""Accuracy for a budget of QPU time, with landmarks, tiles and rounds: medians of five seeds' mean MSE.

python -m benchmarks.budget [inversion] [three-scales] [bell] [resets] [least] [kingston] ...

Each group takes about a minute. Without any, it runs the first.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks.common import CHANNELS, SEEDS, budget_job, in_parallel, print_table, scored
from qnm_hw.measure.offline.job_errors import Errors
from qnm_hw.text import scientific

NOISES = ("published", "rough")
PAPER_MSE = 2.7e-5  # Table 1 of Tancara et al., QKRR for amplitude damping
HERONS = ("kingston", "marrakesh", "boston", "pittsburgh", "aachen")
THREE, TWO = [1, 3, 5], [1, 3]
CASES = {
    "inversion": ("fake_fez", "inversion", 20, TWO),
    "three-scales": ("fake_fez", "inversion", 20, THREE),
    "bell": ("fake_fez", "bell", 45, TWO),
    **{name: (f"fake_{name}", "inversion", 20, TWO) for name in HERONS},
}
FAILING_RESETS = 0.07
SEARCHES = [  # for the least budget: the settings, and the budgets to try
    ({"zne_scales": [1], "rep_delay_us": 50}, (5, 6, 7, 8, 10)),
    ({"zne_scales": [1]}, (6, 7, 8, 9, 10, 14)),
    ({"zne_scales": TWO}, (9, 10, 12, 14, 20)),
]


def recommended_mse(job: dict) -> float:
    return scored(job).recommended["mse"]


def mse_with_failing_resets(job: dict) -> float:
    with patch.object(Errors, "reset", lambda _, qubits: np.full(qubits.shape, FAILING_RESETS)):
        return recommended_mse(job)


def errors(channel: str, seconds: float, score: Callable = recommended_mse, **measure: object) -> list[float]:
    return in_parallel(
        score, [budget_job(channel, seed, seconds, rounds="auto", **measure) for seed in SEEDS]
    )


def cell(mse: list[float]) -> str:
    return f"{scientific(np.median(mse))} ({scientific(max(mse))})"


def accuracy_row(backend: str, overlap: str, seconds: float, scales: list[int]) -> list[str]:
    found = (
        errors(channel, seconds, backend=backend, overlap=overlap, noise=noise, zne_scales=scales)
        for channel, noise in product(CHANNELS, NOISES)
    )
    return [backend, overlap, f"{seconds} s", str(scales), *map(cell, found)]


def least_budget(settings: dict, budgets: tuple[int, ...]) -> str:
    for seconds in budgets:
        mse = np.median(errors("amplitude_damping", seconds, noise="rough", **settings))
        if mse <= PAPER_MSE:
            return f"{seconds} s ({scientific(mse)})"
    return f"over {seconds} s"


if __name__ == "__main__":
    groups = sys.argv[1:] or ["inversion"]
    if cases := [CASES[group] for group in groups if group not in ("least", "resets")]:
        columns = [
            f"{channel}, {noise} (worst)" for channel, noise in product(("Amplitude", "Phase"), NOISES)
        ]
        print_table(
            ["Backend", "Test", "Budget", "Scales", *columns], (accuracy_row(*case) for case in cases)
        )
    if "resets" in groups:
        failing = partial(errors, "amplitude_damping", 20, mse_with_failing_resets, noise="rough")
        rows = ([scales, cell(failing(zne_scales=scales))] for scales in (THREE, TWO))
        print_table(["Scales", f"Amplitude, rough, {FAILING_RESETS:.0%} of resets fail (worst)"], rows)
    if "least" in groups:
        rows = ([settings, least_budget(settings, budgets)] for settings, budgets in SEARCHES)
        print_table(["Settings", "Least budget for 2.7e-5, rough"], rows)
