"""Score a stored run: each mitigation, with and without denoising, for each model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.experiment.baselines import baseline_run, bloch_vectors
from qnm_hw.experiment.result import Baselines, RunResult
from qnm_hw.experiment.scoring import Learning, score_baselines, score_kernel
from qnm_hw.hashing import row_hashes
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.stored import KernelRun, require_complete
from qnm_hw.store.analyses import Evaluation, add_evaluation, ensure_analysis, load_evaluation
from qnm_hw.store.runs import RunInfo

if TYPE_CHECKING:
    from qnm_hw.learning.training import Model

SCORED_SAMPLES = 1_000  # a larger run's Gram error is taken on this many, evenly spread


def why_untrainable(labels: np.ndarray) -> str | None:
    if not np.isfinite(labels).all():
        return "training needs a label for every sample"
    if len(labels) < limits.SAMPLES_TO_TRAIN:
        return f"training needs at least {limits.SAMPLES_TO_TRAIN} samples, and there are {len(labels)}"
    return None


def require_trainable(labels: np.ndarray) -> None:
    if reason := why_untrainable(labels):
        raise InputError(f"data.samples: {reason}. Add them, or measure without training: --no-learn.")


def spread_samples(run: KernelRun, most: int = SCORED_SAMPLES) -> np.ndarray:
    samples = len(run.labels)
    return np.linspace(0, samples - 1, min(samples, most)).round().astype(int)


def learning_of(run: KernelRun) -> Learning:
    states = row_hashes(run.design.values.reshape(len(run.labels), -1))
    return Learning(run.labels, run.learn, run.channel is not None, states)


def learning_settings(run: KernelRun) -> dict[str, Any]:
    return run.learn.model_dump(exclude={"baselines"})


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores that are stored under their settings, so that asking again costs nothing."""

    run: KernelRun
    settings: dict[str, Any]
    # Reads the database, and returns a function that can be sent to another process.
    task: Callable[[], Callable[[], Evaluation]]

    def _analysis_id(self) -> int:
        run = self.run
        return ensure_analysis(run.db, run.info.id, run.learn.extrapolation, run.entries)

    def stored(self) -> Evaluation | None:
        return load_evaluation(self.run.db, self._analysis_id(), self.settings)

    def store(self, evaluation: Evaluation) -> Evaluation:
        add_evaluation(self.run.db, self._analysis_id(), self.settings, evaluation)
        return evaluation

    def get(self) -> Evaluation:
        return self.stored() or self.store(self.task()())


def _kernel_scores(run: KernelRun, learn: bool) -> Scores:
    def task() -> Callable[[], Evaluation]:
        scored = spread_samples(run)
        learning = learning_of(run) if learn else None
        return partial(score_kernel, run.gram, scored, run.noiseless(scored), learning)

    return Scores(run, learning_settings(run) if learn else {}, task)


def _baseline_scores(run: KernelRun, baseline: RunInfo) -> Scores:
    def task() -> Callable[[], Evaluation]:
        vectors = bloch_vectors(run, baseline)
        features = vectors.value.reshape(len(run.labels), -1)
        return partial(score_baselines, features, vectors.mitigation, learning_of(run))

    return Scores(run, {"baseline": baseline.id, "repeats": run.learn.repeats, "seed": run.learn.seed}, task)


def needed_scores(run: KernelRun, learn: bool = True) -> list[Scores]:
    """The kernel's, then the baselines' if those were measured."""
    require_complete(run.info)
    learn = learn and not why_untrainable(run.labels)
    baseline = baseline_run(run.db, run.info)
    measured = [baseline] if learn and baseline and baseline.complete else []
    return [_kernel_scores(run, learn), *(_baseline_scores(run, info) for info in measured)]


def analyse(run: KernelRun, learn: bool = True) -> RunResult:
    (found, predictions), *classical = (scores.get() for scores in needed_scores(run, learn))
    baselines = None
    if info := baseline_run(run.db, run.info):
        scored, predicted = classical[0] if classical else ({"results": []}, {})
        baselines, predictions = Baselines(info, scored["results"]), predictions | predicted
    elif run.learn.baselines and run.family:
        found["notes"].append("This run has no baselines. `qnm run` measures those of a job.")
    return RunResult(run.info, **found, predictions=predictions, baselines=baselines)


def recommended_model(run: KernelRun, gram: Gram) -> "Model":
    """Train the run's recommended model on all of its labelled samples.

    `gram` is the run's own, or one in which new states follow the run's samples.
    """
    from qnm_hw.learning.training import Trainer

    row = analyse(run).recommended
    if row is None:
        raise InputError(f"Run {run.info.id} has no model: {why_untrainable(run.labels)}.")
    train = np.arange(len(run.labels))
    overlaps = gram.overlaps(row["mitigation"], row["denoised"]).block(train)
    return Trainer.of(run.learn, run.channel is not None).fit(row["model"], [overlaps], train, run.labels)
