"""What mitigation and denoising gain on the full matrix: amplitude damping, 200 samples, 8,192 shots.

python -m benchmarks.mitigation

The gain is the raw Gram matrix's RMS error over that of the denoised ZNE matrix; medians of three seeds.
"""

import numpy as np

from benchmarks.common import SEEDS, in_parallel, print_table, scratch_db, standard_job
from qnm_hw.text import scientific

NOISES = ("published", "rough")


def gram_errors(job: dict) -> tuple[float, float]:
    import qnm_hw

    with scratch_db() as db:
        raw, *_, fullest = qnm_hw.run(job, db, learn=False).overlaps
    return raw["gram_rmse"], fullest["gram_rmse"]


def row(backend: str, overlap: str) -> list[str]:
    cells = [backend, overlap]
    for noise in NOISES:
        measure = {"backend": backend, "overlap": overlap, "noise": noise}
        jobs = [standard_job("amplitude_damping", seed, **measure) for seed in SEEDS[:3]]
        raw, mitigated = np.transpose(in_parallel(gram_errors, jobs))
        gain = raw / mitigated
        cells += [scientific(np.median(raw)), f"{np.median(gain):.1f} ({gain.min():.1f})"]
    return cells


if __name__ == "__main__":
    columns = [f"{figure}, {noise}" for noise in NOISES for figure in ("Raw Gram RMSE", "Gain (least)")]
    backends = ("fake_manila", "fake_fez", "fake_brisbane")
    print_table(
        ["Backend", "Test", *columns],
        (row(backend, overlap) for backend in backends for overlap in ("inversion", "bell")),
    )
