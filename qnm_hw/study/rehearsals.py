"""The QPU time that a wanted error needs, found by rehearsing a job offline."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from math import ceil
from pathlib import Path

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import derived_seed
from qnm_hw.kernel.completion import CompletionError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.backends import EXACT, IDEAL, Backend, fake_name
from qnm_hw.measure.budget.cost import JOB_OVERHEAD_SECONDS
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.planning import Plan
from qnm_hw.measure.request import Compiled
from qnm_hw.measure.summary import Rehearsal
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Measure, validated
from qnm_hw.store.database import Database
from qnm_hw.study.prepared import PreparedJob
from qnm_hw.study.results.analysis import analyse, require_trainable

MOST_REHEARSALS = 7  # for each noise model
# One rehearsal's MSE scatters by about a third, so the answer averages several at similar budgets.
NEAR_REHEARSALS = 3
NEAR = 2.0  # budgets within this factor are similar
LONGEST_STEP = 30.0  # the largest factor between two rehearsals' budgets


def rehearsals(prepared: PreparedJob, plan: Plan, target_mse: float) -> list[Rehearsal]:
    """Find the budget that gives this test MSE, by running the job offline under each noise model.

    Raises:
        InputError: The target is no number above 0, or the job trains no regression or takes no QPU time.
    """
    if not 0 < target_mse < np.inf:
        raise InputError(f"--target-mse: {target_mse} is not allowed. Give a number above 0, such as 1e-5.")
    require_trainable(prepared.dataset.labels)
    if prepared.dataset.classes:
        raise InputError(
            "--target-mse: a classifier has no MSE. Sweep qpu_seconds on a fake_* backend instead."
        )
    summary = plan.summary()
    if summary.backend == EXACT:
        raise InputError("--target-mse: exact takes no QPU time. Name a device, or a fake_* backend.")
    has_calibration = summary.backend not in IDEAL and prepared.backend is None
    start = prepared.job.measure.qpu_seconds or summary.qpu_seconds + summary.reused_qpu_seconds
    models = ["published", "rough"] if has_calibration else ["published"]
    return [_search(prepared, plan, noise, start, target_mse) for noise in models]


def _search(prepared: PreparedJob, plan: Plan, noise: str, seconds: float, target: float) -> Rehearsal:
    """Find the budget for one noise model, assuming that the MSE is inverse to the time spent on shots."""
    tried: list[tuple[float, float]] = []
    with progress_bar(f"Rehearsing, {noise} noise", MOST_REHEARSALS) as advance:
        for number in range(MOST_REHEARSALS):
            try:
                tried.append((seconds, _rehearsed_mse(prepared, plan, noise, seconds, number)))
            except (InputError, CompletionError):  # too little for one shot each, or too much to store
                if not tried:
                    raise
                if NEAR * seconds > tried[-1][0] > seconds / NEAR:
                    break
                seconds = ceil(np.sqrt(seconds * tried[-1][0]))
                continue
            advance()
            budgets, errors = np.transpose(tried)
            near = np.abs(np.log(budgets / seconds)) <= np.log(NEAR)
            needs = (budgets[near] - JOB_OVERHEAD_SECONDS) * errors[near] / target
            wanted = ceil(JOB_OVERHEAD_SECONDS + np.exp(np.log(needs).mean()))
            if near.sum() >= NEAR_REHEARSALS and 1 / NEAR <= wanted / seconds <= NEAR:
                return Rehearsal(noise, target, float(wanted), tried)
            seconds = float(
                np.clip(wanted, seconds / LONGEST_STEP, min(seconds * LONGEST_STEP, limits.QPU_SECONDS))
            )
    return Rehearsal(
        noise, target, min((budget for budget, mse in tried if mse <= target), default=None), tried
    )


def _rehearsed_mse(prepared: PreparedJob, plan: Plan, noise: str, seconds: float, number: int) -> float:
    """Run the job offline at this budget. Each rehearsal has its own seed, so that chance averages out."""
    rehearsal = _offline(prepared, plan, shots=None, qpu_seconds=float(seconds), noise=noise)
    job = rehearsal.job.changed(seed=derived_seed(prepared.job.seed, number) % 2**32)
    with tempfile.TemporaryDirectory() as folder:
        db = Database(Path(folder, "rehearsal.db"))
        (run,) = replace(rehearsal, job=job).measure(db)
        result = analyse(KernelRun.load(db, run), references=False)
    if result.recommended is None:
        raise InputError(f"--target-mse: the rehearsal trained no model. {' '.join(result.notes)}")
    return result.recommended["mse"]


def _offline(prepared: PreparedJob, plan: Plan, **changes: object) -> PreparedJob:
    """Give the job on a simulation of its device's calibration, without baselines. None removes a key."""
    compiled, job = plan.compiled, prepared.job
    if compiled.id:
        compiled = Compiled.portable(plan.request.source.db, compiled.id)
    name = fake_name(compiled.setup.backend)
    table = {**job.measure.as_json(), "backend": name, **changes}
    measure = validated(Measure, {key: value for key, value in table.items() if value is not None})
    job = job.model_copy(update={"measure": measure, "learn": job.learn.changed(baselines=False)})
    return PreparedJob(
        job, Controls(), prepared.backend or Backend(name, simulated=True, device=compiled.device)
    )
