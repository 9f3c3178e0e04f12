"""The CPU time of training as the samples grow, and ridge regression on a few centres against all samples."""

import sys
import time
from dataclasses import replace

import qnm_hw
from benchmarks.common import CHANNELS, SEEDS, print_table, scratch_db, standard_job
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.evaluation import CrossValidation
from qnm_hw.learning.scores import score_cells
from qnm_hw.learning.training import many_small_fits
from qnm_hw.store.database import Database
from qnm_hw.study.results.analysis import analyse, learning_of
from qnm_hw.text import scientific

MEASURE = {"backend": "fake_manila", "design": "landmarks", "shots": 8192}
SIZES = (200, 1_500, 3_700, 10_000)


def one_split(run: KernelRun, validation: CrossValidation) -> str:
    """The MSE of QKRR on denoised overlaps, in the first split."""
    train, test = validation.folds[0]
    candidates = run.gram.overlaps(run.gram.mitigations[-1], denoised=True).candidates
    with many_small_fits():
        model = validation.trainer.fit("qkrr", candidates, validation.examples(train))
    return scientific(float(validation.trainer.errors(model.predict(test), run.labels[test]).mean()), 2)


def row(samples: int) -> list[str]:
    with scratch_db() as db:
        info = qnm_hw.run(standard_job(CHANNELS[0], SEEDS[0], samples, **MEASURE), db, learn=False).info
        run = KernelRun.load(Database(db), info)
        start = time.process_time()
        best = analyse(run).recommended
        seconds = time.process_time() - start
        assert best
        validation = learning_of(run).validation(run.gram)
        exact = replace(validation, trainer=replace(validation.trainer, centres=samples))
        on_all = one_split(run, exact) if samples < SIZES[-1] else "-"
        return [f"{samples:,}", f"{seconds:.1f} s", *score_cells(best), one_split(run, validation), on_all]


if __name__ == "__main__":
    headers = ["Samples", "Training, CPU", "MSE", "R²", "One split: on centres", "On all samples"]
    print_table(headers, map(row, map(int, sys.argv[1:] or SIZES)))
