"""What mitigation and denoising gain on the full matrix: amplitude damping, 200 samples, 8,192 shots."""

import numpy as np

from benchmarks.common import SEEDS, in_parallel, print_table, scored, standard_job
from qnm_hw.text import scientific


def row(backend: str, overlap: str) -> list[str]:
    jobs = [standard_job("amplitude_damping", seed, backend=backend, overlap=overlap) for seed in SEEDS[:3]]
    runs = in_parallel(scored, jobs)
    raw, zne = (np.array([run.overlaps[k]["gram_rmse"] for run in runs]) for k in (0, -1))
    plain = np.array([run.best_raw["mse"] for run in runs])
    best = np.array([run.recommended["mse"] for run in runs])
    cells = [backend, overlap]
    for before, after in ((raw, zne), (plain, best)):
        gain = before / after
        cells += [scientific(np.median(before)), scientific(np.median(after))]
        cells.append(f"{np.median(gain):.0f} ({gain.min():.0f})")
    return cells


if __name__ == "__main__":
    gain = "Gain (least)"
    print_table(
        ["Backend", "Test", "Raw Gram RMSE", "Denoised ZNE", gain, "Better raw MSE", "Recommended MSE", gain],
        (
            row(backend, overlap)
            for backend in ("fake_manila", "fake_fez", "fake_brisbane")
            for overlap in ("inversion", "bell")
        ),
    )
