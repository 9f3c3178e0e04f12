"""Score a stored run: each mitigation, with and without denoising, for each model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.report.result import RunResult, prediction_key
from qnm_hw.store.analyses import Evaluation, add_evaluation, ensure_analysis, load_evaluation
from qnm_hw.workflows.stored import KernelRun, require_complete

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


def analyse(run: KernelRun, learn: bool = True) -> RunResult:
    """Results are stored under their settings, so asking again costs nothing."""
    require_complete(run.info)
    learn = learn and not why_untrainable(run.labels)
    analysis_id = ensure_analysis(run.db, run.info.id, run.learn.extrapolation, run.entries)
    settings = run.learn.model_dump(exclude={"baselines"}) if learn else {}
    evaluation = load_evaluation(run.db, analysis_id, settings)
    if evaluation is None:
        evaluation = _evaluate(run, learn)
        add_evaluation(run.db, analysis_id, settings, evaluation)
    found, predictions = evaluation
    return RunResult(run.info, **found, predictions=predictions)


def scored_samples(run: KernelRun) -> np.ndarray:
    samples = len(run.labels)
    return np.linspace(0, samples - 1, min(samples, SCORED_SAMPLES)).round().astype(int)


def _evaluate(run: KernelRun, learn: bool) -> Evaluation:
    gram, scored = run.gram, scored_samples(run)
    truth = run.noiseless(scored)
    overlaps = []
    for mitigation in gram.mitigations:
        for denoised in (False, True):
            fitted = gram.overlaps(mitigation, denoised).fit(np.arange(gram.samples))
            error = (
                None
                if truth is None
                else float(np.sqrt(np.mean((fitted.block(scored, scored) - truth) ** 2)))
            )
            overlaps.append(
                {
                    "mitigation": mitigation,
                    "denoised": denoised,
                    "gram_rmse": error,
                    "rank": fitted.rank,
                    "executions": gram.estimates.executions[mitigation],
                }
            )
    notes = list(gram.estimates.notes)
    check = gram.completion_check()
    if check and not check.passed:
        notes.append(
            f"The rank was too low: the completion misses {check.pairs} directly measured pairs by "
            f"{check.rms_difference:.3f}, where shot noise explains {check.expected:.3f}. "
            f'Set landmarks = {2 * gram.landmarks} or more, or design = "full".'
        )
    results, predictions = _train(run, overlaps) if learn else ([], {})
    found = {
        "results": results,
        "overlaps": overlaps,
        "notes": notes,
        "rejected_tiles": list(gram.estimates.rejected_tiles),
        "completion_check": check and {**asdict(check), "passed": check.passed},
    }
    return found, predictions


def _train(
    run: KernelRun, overlaps: list[dict[str, Any]]
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    from qnm_hw.learning.evaluation import Trainer, cross_validate, splits
    from qnm_hw.progress import progress_bar

    trainer = Trainer.of(run.learn, never_negative=run.channel is not None)
    folds = splits(len(run.labels), run.learn)
    results, predictions = [], {}
    with progress_bar("Training", len(overlaps) * len(folds)) as advance:
        for row in overlaps:
            matrix = run.gram.overlaps(row["mitigation"], row["denoised"])
            for model, score in cross_validate(matrix.block, run.labels, trainer, folds, advance).items():
                results.append({**row, "model": model, **score.as_json(), "recommended": False})
                predictions[prediction_key(results[-1])] = score.predictions
    min(results, key=lambda row: row["inner_mse"])["recommended"] = True
    return results, predictions
