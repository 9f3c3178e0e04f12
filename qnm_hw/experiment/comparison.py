"""Raw against mitigated, and run against run, from stored counts."""

from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.experiment.analysis import analyse
from qnm_hw.experiment.comparison_result import Comparison
from qnm_hw.experiment.transfer import transfer, why_no_transfer
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run


def compare(
    *runs: str, db: str | Path = DEFAULT_PATH, train_on: str | None = None, **learn: object
) -> Comparison:
    """Score each run. Keywords replace keys of its `[learn]` table; nothing is measured.

    Models that are trained on `train_on`, by default the first run, also predict from each other run.
    """
    store = Database(db, create=False)
    named = [*([train_on] if train_on else []), *(runs or ["last"])]
    infos = {info.id: info for info in (find_run(store, run) for run in named)}
    source, *targets = loaded = [KernelRun.load(store, info, learn) for info in infos.values()]
    if train_on and not targets:
        raise InputError(f"--train-on: run {source.info.id} is the only run. Name another to predict from.")
    obstacles = {
        target.info.id: f"No transfer from run {source.info.id} to run {target.info.id}: {reason}."
        for target in targets
        if (reason := why_no_transfer(source, target))
    }
    if train_on and obstacles:
        raise InputError(
            f"{next(iter(obstacles.values()))} Run one job on two backends, or leave out --train-on."
        )
    return Comparison(
        [analyse(run) for run in loaded],
        [transfer(source, target) for target in targets if target.info.id not in obstacles],
        list(obstacles.values()),
    )
