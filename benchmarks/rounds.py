"""What rounds gain at equal QPU time as leakage grows, and whether the entries' intervals hold.

python -m benchmarks.rounds

Amplitude damping on fake_fez under the rough model: medians of five seeds. An interval holds if the
extrapolated entry lies within 1.96 standard errors of the noiseless overlap.
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.common import SEEDS, budget_job, in_parallel, print_table, scratch_db
from qnm_hw.text import scientific

CASES = [  # test, budget, rounds, leakage
    ("inversion", 20, 1, 0.003),
    ("inversion", 20, "auto", 0.003),
    ("inversion", 20, "auto", 0.02),
    ("bell", 45, "auto", 0.003),
]


def measured(case: tuple[str, float, int | str, float, int]) -> tuple[float, float, float, int, int]:
    import qnm_hw
    from qnm_hw.kernel.entries import exact_estimates
    from qnm_hw.kernel.stored import KernelRun
    from qnm_hw.measure.offline import noise
    from qnm_hw.store.database import Database

    overlap, seconds, rounds, leakage, seed = case
    job = budget_job("amplitude_damping", seed, seconds, overlap=overlap, rounds=rounds, noise="rough")
    with scratch_db() as db, patch.object(noise, "ROUGH", replace(noise.ROUGH, leakage=leakage)):
        result = qnm_hw.run(job, db)
        run = KernelRun.load(Database(db), result.info)
        estimates, truth = run.gram.estimates, exact_estimates(run.family, run.design)["raw"].value
        sent = run.setup.templates[0].rounds
    covered = np.mean(np.abs(estimates["zne"].value - truth) < 1.96 * estimates["zne"].stderr)
    gain = result.overlaps[0]["gram_rmse"] / result.overlaps[-1]["gram_rmse"]
    return result.recommended["mse"], gain, covered, estimates.screening.rounds, sent


def row(overlap: str, seconds: float, rounds: int | str, leakage: float) -> list[str]:
    found = in_parallel(measured, [(overlap, seconds, rounds, leakage, seed) for seed in SEEDS])
    mse, gain, covered, kept, sent = np.median(found, axis=0)
    settings = [overlap, f"{seconds} s", f"{leakage:.1%}", f"{kept:.0f} of {sent:.0f}"]
    return [*settings, scientific(mse), f"{gain:.0f}", f"{covered:.1%}"]


if __name__ == "__main__":
    headers = ["Test", "Budget", "Leakage", "Rounds kept", "MSE", "Gram gain", "Entries covered"]
    print_table(headers, (row(*case) for case in CASES))
