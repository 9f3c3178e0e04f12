"""The error of a model that learnt from noiseless overlaps and is fed measured ones, for the example jobs.

python -m benchmarks.transfer

Medians of five seeds, with the range. The paper reports 2.7e-5 for amplitude damping.
"""

import numpy as np

from benchmarks.common import SEEDS, budget_job, print_table, scored
from qnm_hw.text import scientific

CASES = [("amplitude_damping", "published"), ("amplitude_damping", "rough"), ("phase_damping", "published")]


def errors(job: dict) -> list[float]:
    result = scored(job)
    raw, raw_denoised, *_, zne, zne_denoised = result.overlaps
    rows = (raw, result.references[0], zne, raw_denoised, zne_denoised)
    return [*(row["transfer_error"] for row in rows), zne_denoised["gram_rmse"], result.recommended["mse"]]


def row(channel: str, noise: str) -> list[str]:
    found = [errors(budget_job(channel, seed, 20, noise=noise, rounds="auto")) for seed in SEEDS]
    summaries = (map(scientific, np.quantile(column, [0.5, 0, 1])) for column in np.transpose(found))
    return [channel, noise, *(f"{median} ({low} to {high})" for median, low, high in summaries)]


if __name__ == "__main__":
    versions = ["raw", "mitiq", "zne", "raw + denoise", "zne + denoise"]
    headers = ["Channel", "Noise", *versions, "Its Gram RMSE", "Own MSE, recommended"]
    print_table(headers, (row(*case) for case in CASES))
