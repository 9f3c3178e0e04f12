"""Accuracy for a budget of QPU time, with landmarks and tiles: medians over five seeds.

python -m benchmarks.budget [inversion] [bell] [herons]
"""

import sys

import numpy as np

from benchmarks.common import CHANNELS, SEEDS, budget_job, in_parallel, print_table, scored
from qnm_hw.physics.channels import CHANNELS as PHYSICS
from qnm_hw.text import scientific

CASES = {
    "inversion": [("fake_fez", "inversion", seconds) for seconds in (120, 60, 30)],
    "bell": [("fake_fez", "bell", seconds) for seconds in (300, 150)],
    "herons": [
        (f"fake_{name}", "inversion", 120)
        for name in ("kingston", "marrakesh", "boston", "pittsburgh", "aachen")
    ],
}


def shot_noise_limit(name: str, shots_per_sample: float) -> float:
    """Cramér-Rao: an inversion test's shot holds at most half a unit of Fisher information on the angle."""
    channel = PHYSICS[name]
    parameter = np.linspace(*channel.standard_range, 200)
    slope = np.gradient(channel.non_markovianity(parameter), channel.angle(parameter, channel.standard_time))
    return 2 * np.mean(slope**2) / shots_per_sample


def row(backend: str, overlap: str, seconds: float) -> list[object]:
    cells: list[object] = []
    for channel in CHANNELS:
        runs = in_parallel(
            scored, [budget_job(channel, s, seconds, backend=backend, overlap=overlap) for s in SEEDS]
        )
        mse, info = [run.recommended["mse"] for run in runs], runs[0].info
        limit = shot_noise_limit(channel, info.executions * info.tiles / 200)
        cells.append(f"{scientific(np.median(mse))} ({scientific(max(mse))})")
        cells.append(f"{np.median(mse) / limit:.1f}" if overlap == "inversion" else "-")
    return [backend, overlap, info.tiles, f"{seconds} s", *cells]


if __name__ == "__main__":
    print_table(
        [
            "Backend",
            "Test",
            "Tiles",
            "Budget",
            "Amplitude MSE (worst)",
            "÷ limit",
            "Phase MSE (worst)",
            "÷ limit",
        ],
        (row(*case) for group in sys.argv[1:] or CASES for case in CASES[group]),
    )
