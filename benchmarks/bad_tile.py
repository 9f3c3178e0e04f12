"""The example jobs, with the best tile made much noisier than its calibration claims."""

import numpy as np

from benchmarks.common import CHANNELS, SEEDS, budget_job, in_parallel, print_table, scored, scratch_db
from qnm_hw.text import scientific
from tests.degraded import run_with_a_bad_tile

FAULTS = {"two-qubit error 0.2": {"gate_error": 0.2}, "readout error 0.35": {"readout_error": 0.35}}


def degraded(case: tuple[dict, dict]) -> tuple[float, bool]:
    with scratch_db() as db:
        result = run_with_a_bad_tile(case[0], db, **case[1])
    return result.recommended["mse"], result.rejected_tiles == [0]


def rows(channel: str) -> list[list[str]]:
    jobs = [budget_job(channel, seed, 20, rounds="auto") for seed in SEEDS]
    healthy = np.array([run.recommended["mse"] for run in in_parallel(scored, jobs)])
    found = []
    for name, fault in FAULTS.items():
        mse, caught = np.transpose(in_parallel(degraded, [(job, fault) for job in jobs]))
        medians = np.median(healthy), np.median(mse)
        found.append(
            [
                channel,
                name,
                *map(scientific, medians),
                f"{medians[1] / medians[0]:.2f}",
                f"{caught.sum():.0f} of 5",
            ]
        )
    return found


if __name__ == "__main__":
    print_table(
        ["Channel", "Fault", "Healthy MSE", "With the fault", "Ratio", "Tile left out"],
        (row for channel in CHANNELS for row in rows(channel)),
    )
