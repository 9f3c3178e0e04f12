"""The paper's side studies, worked out from stored counts."""

from collections.abc import Mapping

import numpy as np
from sklearn.svm import SVR

from qnm_hw.experiment.analysis import analyse, learning_of
from qnm_hw.experiment.baselines import baseline_run, bloch_vectors
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.evaluation import Trainer, cross_validate
from qnm_hw.learning.kernels import kernel_function
from qnm_hw.reproduction.findings import ChannelFindings, Experiment, Findings, Fit
from qnm_hw.spec import Learn

PAPER_SVM = {"C": 0.5, "epsilon": 0.01}  # of its Figure 4
KERNELS = ("linear", "polynomial", "exponential")
FEWEST_SAMPLES = 10


def findings(protocols: list[KernelRun], best: list[KernelRun], by_test: Mapping[str, KernelRun]) -> Findings:
    """The lists hold a run for each channel, amplitude damping first."""
    first = protocols[0]
    baseline = baseline_run(first.db, first.info)
    assert baseline and first.channel
    bloch, everything = bloch_vectors(first, baseline), np.arange(len(first.labels))
    return Findings(
        [_channel(*runs) for runs in zip(protocols, best, strict=True)],
        first.channel.bloch_vector(first.design.values[:, 0, 0]),
        bloch.value[:, 0, :, 0],
        bloch.stderr[:, 0, :, 0],
        {test: _fit(run, run.learn) for test, run in by_test.items()},
        {test: _training_fit(run.noiseless(everything), run, run.learn)[1] for test, run in by_test.items()},
        {kernel: _fit(first, first.learn.changed(kernel=kernel)) for kernel in KERNELS},
    )


def _training_fit(overlaps: np.ndarray | None, run: KernelRun, learn: Learn) -> tuple[np.ndarray, float]:
    assert overlaps is not None
    kernel = kernel_function(learn)(overlaps)
    predicted = SVR(kernel="precomputed", **PAPER_SVM).fit(kernel, run.labels).predict(kernel)
    return predicted, float(np.mean((predicted - run.labels) ** 2))


def _fit(run: KernelRun, learn: Learn) -> Fit:
    raw, trainer = run.gram.overlaps("raw", denoised=False), Trainer.of(learn, never_negative=True)
    score = cross_validate(raw.block, run.labels, trainer, learning_of(run).folds)["qsvm"]
    return Fit(*_training_fit(run.gram.measured("raw")[0], run, learn), score.predictions[0], score.fold_mse)


def _experiment(run: KernelRun) -> Experiment:
    result = analyse(run)
    seconds = result.overlaps[0]["executions"] * run.setup.templates[0].seconds
    tests = [test for _, test in learning_of(run).folds]
    return Experiment(result, run.design.values[:, 0, 0], run.labels, tests, seconds)


def _channel(protocol: KernelRun, best: KernelRun) -> ChannelFindings:
    """Each learning curve's training sets are nested subsets of the usual ones, with the same test folds."""
    assert protocol.channel
    learning, rng = learning_of(protocol), np.random.default_rng(protocol.learn.seed)
    shuffled = [(rng.permutation(train), test) for train, test in learning.folds]
    most = min(len(train) for train, _ in shuffled)
    doublings = max(round(np.log2(most / FEWEST_SAMPLES)), 1)
    sizes = np.geomspace(FEWEST_SAMPLES, most, doublings + 1).round().astype(int).tolist()
    curves: dict[tuple[str, bool], list[np.ndarray]] = {}
    for denoised in (False, True):
        fit = protocol.gram.overlaps("raw", denoised).block
        for size in sizes:
            folds = [(np.sort(train[:size]), test) for train, test in shuffled]
            for model, score in cross_validate(fit, protocol.labels, learning.trainer, folds).items():
                curves.setdefault((model, denoised), []).append(score.fold_mse)
    errors = {key: np.array(curve) for key, curve in curves.items()}
    return ChannelFindings(protocol.channel, _experiment(protocol), _experiment(best), sizes, errors)
