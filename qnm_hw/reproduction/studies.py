"""The paper's side studies, worked out from stored counts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sklearn.svm import SVR

from qnm_hw.kernel.projected import ProjectedGram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.kernels import OverlapFunction
from qnm_hw.learning.scores import HeldOut
from qnm_hw.mitigation.methods import RAW
from qnm_hw.reproduction.findings import (
    OURS,
    OURS_UNROUNDED,
    PAPER,
    PAPER_MITIGATED,
    PAPER_ROUNDED,
    ChannelFindings,
    Findings,
    Fit,
    PaperRun,
    TableLine,
)
from qnm_hw.spec import Learn
from qnm_hw.study.results.analysis import analyse, baseline_run, learning_of

PAPER_SVM = {"C": 0.5, "epsilon": 0.01}  # of its Figure 4
OTHER_KERNELS = ("linear", "polynomial")  # than the paper's choice
FEWEST_SAMPLES = 10  # of a learning curve


def findings(protocols: list[KernelRun], best: list[KernelRun], by_test: Mapping[str, KernelRun]) -> Findings:
    """Work out what the figures and claims need. The lists hold a run for each channel, amplitude first."""
    first = protocols[0]
    baseline = baseline_run(first.db, first.info)
    assert baseline and first.channel
    projected, everything = first.projected_in(baseline).gram, np.arange(len(first.labels))
    assert isinstance(projected, ProjectedGram)
    vectors, errors = projected.vectors(projected.plain_mitigation)
    fits = {test: _fit(run, run.learn) for test, run in by_test.items()}
    others = {kernel: _fit(first, first.learn.changed(kernel=kernel)) for kernel in OTHER_KERNELS}
    return Findings(
        [_channel(*runs) for runs in zip(protocols, best, strict=True)],
        first.channel.bloch_vector(first.design.values[:, 0, 0]),
        vectors[:, 0, :, 0],
        errors[:, 0, :, 0],
        fits,
        {test: _training_fit(run.noiseless(everything), run, run.learn)[1] for test, run in by_test.items()},
        {**others, "exponential": fits["inversion"]},
    )


def _training_fit(overlaps: np.ndarray | None, run: KernelRun, learn: Learn) -> tuple[np.ndarray, float]:
    assert overlaps is not None
    kernel = OverlapFunction(learn)(overlaps)
    predicted = SVR(kernel="precomputed", **PAPER_SVM).fit(kernel, run.labels).predict(kernel)
    return predicted, float(np.mean((predicted - run.labels) ** 2))


def _fit(run: KernelRun, learn: Learn) -> Fit:
    validation = replace(learning_of(run), learn=learn).validation(run.gram)
    held_out = validation.test(run.gram.overlaps(RAW.name, denoised=False).candidates)["qsvm"]
    return Fit(*_training_fit(run.gram.measured(RAW.name)[0], run, learn), held_out)


def other_rounding(run: KernelRun) -> KernelRun:
    """Give the same run with the paper's kernel function if it has a rounded one, and the reverse."""
    return replace(run, learn=run.learn.changed(rounding=0 if run.learn.rounding else "auto"))


def _lines(protocol: KernelRun, best: KernelRun) -> dict[str, TableLine]:
    theirs = _paper_run(protocol)
    return {
        PAPER: TableLine(theirs, raw=True),
        PAPER_MITIGATED: TableLine(theirs, raw=False),
        PAPER_ROUNDED: TableLine(_paper_run(other_rounding(protocol)), raw=False),
        OURS_UNROUNDED: TableLine(_paper_run(other_rounding(best)), raw=False),
        OURS: TableLine(_paper_run(best), raw=False),
    }


def _paper_run(run: KernelRun) -> PaperRun:
    result = analyse(run, references=False)
    seconds = result.overlaps[0]["executions"] * run.setup.templates[0].seconds
    return PaperRun(result, run.design.values[:, 0, 0], run.labels, seconds, run.learn.rounding)


def _channel(protocol: KernelRun, best: KernelRun) -> ChannelFindings:
    """Gather a channel's table rows and learning curves, which train on nested subsets of the usual folds."""
    assert protocol.channel
    validation = learning_of(protocol).validation(protocol.gram)
    rng = np.random.default_rng(protocol.learn.seed)
    shuffled = [(rng.permutation(train), test) for train, test in validation.folds]
    most = min(len(train) for train, _ in shuffled)
    doublings = max(round(np.log2(most / FEWEST_SAMPLES)), 1)
    sizes = np.geomspace(FEWEST_SAMPLES, most, doublings + 1).round().astype(int).tolist()
    curves: dict[tuple[str, bool], list[HeldOut]] = {}
    for denoised in (False, True):
        candidates = protocol.gram.overlaps(RAW.name, denoised).candidates
        for size in sizes:
            folds = [(np.sort(train[:size]), test) for train, test in shuffled]
            for model, held_out in replace(validation, folds=folds).test(candidates).items():
                curves.setdefault((model, denoised), []).append(held_out)
    return ChannelFindings(protocol.channel, _lines(protocol, best), sizes, curves)
