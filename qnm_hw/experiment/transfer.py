"""Train on one run, and predict from another's counts. Bias that one run shares with itself now shows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from qnm_hw.experiment.analysis import Scores, learning_of, learning_settings, why_untrainable
from qnm_hw.experiment.comparison_result import Transfer
from qnm_hw.experiment.scoring import Learning
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.progress import progress_bar
from qnm_hw.store.analyses import Evaluation


def why_no_transfer(source: KernelRun, target: KernelRun) -> str | None:
    if reason := why_untrainable(source.labels):
        return reason
    if not _same_samples(source, target):
        return "they hold different samples"
    if source.family and target.family:
        from qnm_hw.physics.states import fingerprint

        if fingerprint(source.family.circuit) != fingerprint(target.family.circuit):
            return "different circuits prepare their states"
        same_qubits = source.family.system_qubits == target.family.system_qubits
    else:
        same_qubits = len({run.job.measure.test.whole_register for run in (source, target)}) == 1
    return None if same_qubits else "their overlap tests compare different qubits"


def _same_samples(source: KernelRun, target: KernelRun) -> bool:
    """Imported counts have no parameter values, so they are matched by their labels, or else by name."""
    if source.family and target.family:
        ours, theirs, tolerance = source.design.values, target.design.values, 1e-9
    elif np.isfinite(target.labels).all():
        ours, theirs, tolerance = source.labels, target.labels, 1e-4 * np.ptp(source.labels)
    else:
        names = [run.record.arrays.get("sample", np.empty(0))[: len(run.labels)] for run in (source, target)]
        return np.array_equal(names[0], names[1])
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=tolerance)


def transfer(source: KernelRun, target: KernelRun) -> Transfer:
    """The source gives the labels, the splits, the kernel function and all that a model is fitted to.

    The grid search judges each setting on the target's rows of training samples. Judged on an exact
    source, it would choose no regularisation, and the target's noise would swamp the predictions.
    """

    def task() -> Callable[[], Evaluation]:
        return partial(_score, source.gram, target.gram, learning_of(source))

    settings = {"trained_on": source.info.id, **learning_settings(source)}
    found, _ = Scores(target, settings, task).get()
    return Transfer(source.info, target.info, found["results"])


def _score(source: Gram, target: Gram, learning: Learning) -> Evaluation:
    from qnm_hw.learning.evaluation import cross_validate

    trainer, folds, results = learning.trainer, learning.folds, []
    with progress_bar("Transferring", 2 * len(target.mitigations) * len(folds)) as advance:
        for mitigation in target.mitigations:
            trained_with = mitigation if mitigation in source.mitigations else source.mitigations[-1]
            for denoised in (False, True):
                row = {"mitigation": mitigation, "denoised": denoised, "trained_with": trained_with}
                learnt, seen = source.overlaps(trained_with, denoised), target.overlaps(mitigation, denoised)
                scores = cross_validate(learnt.block, learning.labels, trainer, folds, advance, seen.block)
                results += [{**row, "model": model, **score.as_json()} for model, score in scores.items()]
    return {"results": results}, {}
