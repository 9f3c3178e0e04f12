"""Score a stored run: each mitigation, with and without denoising, for each model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.hashing import row_hashes
from qnm_hw.kernel.projected import AnyGram, ProjectedGram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.scores import why_too_large
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.store.analyses import Evaluation, add_evaluation, load_evaluation
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo, list_runs, require_complete
from qnm_hw.study.results.result import Baselines, RunResult
from qnm_hw.study.results.rows import overlaps_name
from qnm_hw.study.results.scoring import (
    ERRORS,
    Learning,
    score_baselines,
    score_classical,
    score_kernel,
    score_references,
    why_untrainable,
)

if TYPE_CHECKING:
    from qnm_hw.learning.training import TrainedModel

BASELINE = "baseline"  # the kind of run that holds the projected kernel beside a job's own
SCORED_SAMPLES = 1_000  # a larger run's Gram error is taken on this many, evenly spread


def require_trainable(labels: np.ndarray, classes: bool = False) -> None:
    """Refuse, before anything is measured, labels that no model can be tested on."""
    if reason := why_too_large(labels[np.isfinite(labels)]):
        raise InputError(f"The labels cannot be learnt: {reason}.")
    if reason := why_untrainable(labels):
        raise InputError(f"data.samples: {reason}. Add them, or measure without training: --no-learn.")
    if reason := why_untrainable(labels, classes):
        raise InputError(
            f"data.label: {reason}. Name a column of classes, or set classes = false for numbers."
        )


def evenly_spread(count: int, most: int) -> np.ndarray:
    """Choose at most `most` of the numbers below `count`, in equal steps."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def baseline_run(db: Database, parent: RunInfo) -> RunInfo | None:
    """Find the run that measures a job's baselines."""
    return next(iter(list_runs(db, limit=1, kind=BASELINE, parent_id=parent.id)), None)


def class_names(run: KernelRun) -> list[str]:
    """Give the classes that the run's labels number. The list is empty if the labels are quantities."""
    return run.record.arrays.get("classes", np.empty(0)).tolist()


def learning_of(run: KernelRun) -> Learning:
    """Gather what the run's models are trained and tested with."""
    states = row_hashes(run.design.values.reshape(len(run.labels), -1))
    return Learning(run.labels, run.learn, run.channel is not None, states, bool(class_names(run)))


def learning_settings(run: KernelRun) -> dict[str, Any]:
    """Give the keys of `[learn]` that the kernel's scores depend on."""
    return run.learn.model_dump(exclude={"baselines"})


@dataclass(frozen=True, eq=False)
class StoredScores:
    """Scores that are stored under their settings, so that asking again costs nothing."""

    run: KernelRun
    settings: dict[str, Any]
    # Reads the database, and returns a function that can be sent to another process.
    task: Callable[[], Callable[[], Evaluation]]

    @property
    def _key(self) -> dict[str, Any]:
        """The settings, and the mitigations, to which a program may have added."""
        return {**self.settings, "mitigations": list(MITIGATIONS)}

    def stored(self) -> Evaluation | None:
        return load_evaluation(self.run.db, self.run.analysis_id(), self._key)

    def store(self, evaluation: Evaluation) -> Evaluation:
        add_evaluation(self.run.db, self.run.analysis_id(), self._key, evaluation)
        return evaluation

    def get(self) -> Evaluation:
        """Load the scores, or work them out and store them."""
        return self.stored() or self.store(self.task()())


def _kernel_scores(run: KernelRun, learn: bool, references: bool) -> list[StoredScores]:
    scored = evenly_spread(len(run.labels), SCORED_SAMPLES)
    truth = cache(partial(run.noiseless, scored))

    def task(score: Callable[..., Evaluation]) -> Callable[[], Evaluation]:
        if not run.has_every_entry:
            raise InputError(
                f"Run {run.info.id} holds only some pairs of its states, so there is no matrix to score. "
                "`qnm export` writes its overlaps."
            )
        return partial(score, run.gram, scored, truth(), learning_of(run) if learn else None)

    settings = learning_settings(run) if learn else {"flips": run.learn.flips}
    needed = [StoredScores(run, settings, partial(task, score_kernel))]
    if references:
        needed.append(StoredScores(run, {"references": True, **settings}, partial(task, score_references)))
    return needed


def _baseline_scores(run: KernelRun, baseline: RunInfo) -> StoredScores:
    def task() -> Callable[[], Evaluation]:
        gram = run.projected_in(baseline).gram
        assert isinstance(gram, ProjectedGram)
        return partial(score_baselines, gram, learning_of(run))

    settings = {"baseline": baseline.id, **run.learn.model_dump(include={"repeats", "seed", "gamma"})}
    return StoredScores(run, settings, task)


def _classical_scores(run: KernelRun) -> StoredScores:
    def task() -> Callable[[], Evaluation]:
        return partial(
            score_classical, run.parameter.reshape(len(run.labels), -1), run.gram, learning_of(run)
        )

    return StoredScores(run, {"classical": True, **learning_settings(run)}, task)


def needed_scores(run: KernelRun, learn: bool, references: bool) -> list[StoredScores]:
    """List the scores that `analyse` asks for: the kernel's, a table's classical ones, and the baselines'."""
    require_complete(run.info)
    learn = learn and bool(np.isfinite(run.labels).any())
    needed = _kernel_scores(run, learn, references)
    if not learn or learning_of(run).obstacle():
        return needed
    if run.job.data.table:
        needed.append(_classical_scores(run))
    if (baseline := baseline_run(run.db, run.info)) and baseline.complete:
        needed.append(_baseline_scores(run, baseline))
    return needed


def analyse(run: KernelRun, learn: bool = True, references: bool = True) -> RunResult:
    """Score a complete run from its stored counts.

    Args:
        run: The run, with the `[learn]` table to use.
        learn: Whether to train. If that is not possible, the result's notes say why.
        references: Whether to add the reference rows and the transfer errors, which take a third longer.

    Raises:
        QnmError: Some of the run's counts are not stored yet.
    """
    found: dict[str, Any] = {}
    arrays: dict[str, np.ndarray] = {}
    for scores in needed_scores(run, learn, references):
        more, more_arrays = scores.get()
        found, arrays = found | more, arrays | more_arrays
    transfer_errors = found.pop("transfer_errors", {})
    for row in (*found["overlaps"], *found["results"], *found.get("references", ())):
        row["transfer_error"] = transfer_errors.get(overlaps_name(row))
    baselines = None
    if info := baseline_run(run.db, run.info):
        baselines = Baselines(info, found.pop("baselines", []))
    elif run.learn.baselines and run.family and run.design.are_pairs:
        found["notes"].append("This run has no baselines. `qnm run` measures those of a job.")
    return RunResult(
        run.info,
        **found,
        labels=run.labels,
        classes=class_names(run),
        predictions={key: array for key, array in arrays.items() if not key.startswith(ERRORS)},
        errors={key.removeprefix(ERRORS): array for key, array in arrays.items() if key.startswith(ERRORS)},
        baselines=baselines,
    )


def recommended_model(run: KernelRun, gram: AnyGram) -> TrainedModel:
    """Train the run's recommended model on all of its labelled samples.

    Args:
        run: A complete run.
        gram: The run's own overlaps, or ones in which new states follow the run's samples.

    Raises:
        InputError: No model can be trained on this run.
    """
    from qnm_hw.learning.training import many_small_fits  # loads scikit-learn

    result, learning = analyse(run, references=False), learning_of(run)
    row = result.recommended
    if row is None:
        raise InputError(f"Run {run.info.id} has no model: {result.why_untrained or learning.obstacle()}.")
    validation, train = learning.validation(gram), np.flatnonzero(np.isfinite(run.labels))
    with many_small_fits():
        candidates = gram.overlaps(row["mitigation"], row["denoised"]).candidates
        return validation.trainer.fit(row["model"], candidates, validation.examples(train))
