"""Time and memory of whole processes as the samples grow, and Nyström's ridge against the exact one."""

import numpy as np

import qnm_hw
from benchmarks.common import CHANNELS, QNM, SEEDS, print_table, scratch_db, standard_job, timed
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.evaluation import splits
from qnm_hw.learning.kernels import kernel_candidates
from qnm_hw.learning.regressors import REGRESSORS, nystrom_ridge
from qnm_hw.store.database import Database
from qnm_hw.text import scientific
from tests.support import write_job

LANDMARKS = {"design": "landmarks", "tiles": "auto", "shots": 256}


def row(name: str, samples: int, measure: dict, train: bool) -> list[object]:
    with scratch_db() as db:
        job = write_job(db.with_name("job.toml"), standard_job(CHANNELS[0], SEEDS[0], samples, **measure))
        seconds, megabytes = timed([*QNM, "run", job, "--no-learn", "--db", db])
        cells = [
            name,
            f"{samples:,}",
            f"{seconds:.1f} s",
            f"{megabytes:.0f} MB",
            f"{db.stat().st_size / 1e6:.0f} MB",
        ]
        if not train:
            return [*cells, "-", "-"]
        seconds, megabytes = timed([*QNM, "run", job, "--db", db])
        ridge = min(
            (r for r in qnm_hw.run(job, db).results if r["model"] == "qkrr"), key=lambda r: r["inner_mse"]
        )
        return [*cells, f"{seconds:.0f} s, {megabytes:.0f} MB", scientific(ridge["mse"])]


def solvers() -> list[list[str]]:
    """Both solvers on the same 2,000 samples, splits, kernel and penalties."""
    with scratch_db() as db:
        info = qnm_hw.run(standard_job(CHANNELS[0], SEEDS[0], 2_000, **LANDMARKS), db, learn=False).info
        run = KernelRun.load(Database(db), info, {"repeats": 1})
        overlaps = run.gram.overlaps("zne", denoised=True)
    ridge, function = REGRESSORS["qkrr"], kernel_candidates(run.learn)[-1]
    errors = []
    for train, test in splits(len(run.labels), run.learn):
        block = overlaps.block(train)
        problem = (
            lambda rows, columns, block=block: function(block(rows, columns)),
            train,
            run.labels[train],
            test,
        )
        predictions = (
            ridge.predict(*problem, ridge.grid),
            nystrom_ridge(*problem, [p["alpha"] for p in ridge.grid]),
        )
        errors.append([np.mean((found - run.labels[test, None]) ** 2, axis=0) for found in predictions])
    exact, nystrom = np.median(errors, axis=0)
    return [["Exact", scientific(exact.min())], ["Nyström", scientific(nystrom[exact.argmin()])]]


if __name__ == "__main__":
    cases = [("Landmarks, tiles", n, LANDMARKS, True) for n in (2_000, 20_000)]
    cases += [("Full matrix", n, {}, False) for n in (200, 2_000)]
    print_table(
        ["Design", "Samples", "Measure and store", "Memory", "Database", "Training", "QKRR MSE"],
        (row(*case) for case in cases),
    )
    print_table(["Ridge solver at 2,000 samples", "MSE"], solvers())
