"""Train on one run, and predict from another's counts. Bias that one run shares with itself now shows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from qnm_hw.estimation.fitted import Block
from qnm_hw.estimation.gram import Gram, Overlaps
from qnm_hw.progress import progress_bar
from qnm_hw.report.comparison import Transfer
from qnm_hw.store.analyses import Evaluation
from qnm_hw.workflows.analysis import Scores, learning_of, learning_settings, why_untrainable
from qnm_hw.workflows.scoring import Learning
from qnm_hw.workflows.stored import KernelRun


def why_no_transfer(source: KernelRun, target: KernelRun) -> str | None:
    if reason := why_untrainable(source.labels):
        return reason
    ours, theirs = source.design.values, target.design.values
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=1e-9):
        return "they hold different samples"
    if source.family and target.family:
        from qnm_hw.circuits.states import fingerprint

        if fingerprint(source.family.circuit) != fingerprint(target.family.circuit):
            return "different circuits prepare their states"
        same_qubits = source.family.system_qubits == target.family.system_qubits
    else:
        same_qubits = len({run.job.measure.overlap == "inversion" for run in (source, target)}) == 1
    return None if same_qubits else "their overlap tests compare different qubits"


def transfer(source: KernelRun, target: KernelRun) -> Transfer:
    """The source gives the labels, the splits and the kernel function."""

    def task() -> Callable[[], Evaluation]:
        return partial(_score, source.gram, target.gram, learning_of(source))

    settings = {"trained_on": source.info.id, **learning_settings(source)}
    found, _ = Scores(target, settings, task).get()
    return Transfer(source.info, target.info, found["results"])


def _across(source: Overlaps, target: Overlaps, train: np.ndarray) -> Block:
    """Training rows come from the source, and each held-out sample's row from the target."""
    learnt, seen = source.block(train), target.block(train)
    return lambda rows, columns: (learnt if np.isin(rows, train).all() else seen)(rows, columns)


def _score(source: Gram, target: Gram, learning: Learning) -> Evaluation:
    from qnm_hw.learning.evaluation import cross_validate

    trainer, folds, results = learning.trainer, learning.folds, []
    with progress_bar("Transferring", 2 * len(target.mitigations) * len(folds)) as advance:
        for mitigation in target.mitigations:
            trained_with = mitigation if mitigation in source.mitigations else source.mitigations[-1]
            for denoised in (False, True):
                row = {"mitigation": mitigation, "denoised": denoised, "trained_with": trained_with}
                fit = partial(
                    _across, source.overlaps(trained_with, denoised), target.overlaps(mitigation, denoised)
                )
                scores = cross_validate(fit, learning.labels, trainer, folds, advance)
                results += [{**row, "model": model, **score.as_json()} for model, score in scores.items()]
    return {"results": results}, {}
