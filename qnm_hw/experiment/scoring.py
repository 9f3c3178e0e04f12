"""Scores from arrays alone, so that a worker without the database can work them out."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qnm_hw.experiment.result import Row, prediction_key
from qnm_hw.kernel.gram import Gram
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Learn
from qnm_hw.store.analyses import Evaluation


@dataclass(frozen=True, eq=False)
class Learning:
    """What every model of a run is trained and tested with."""

    labels: np.ndarray
    learn: Learn
    never_negative: bool
    states: np.ndarray  # equal for samples that share their counts, which are held out together

    @property
    def trainer(self) -> Any:
        from qnm_hw.learning.evaluation import Trainer

        return Trainer.of(self.learn, self.never_negative)

    @property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        from qnm_hw.learning.evaluation import splits

        return splits(len(self.labels), self.learn, self.states)


def score_kernel(
    gram: Gram, scored: np.ndarray, truth: np.ndarray | None, learning: Learning | None
) -> Evaluation:
    """`truth` holds the noiseless overlaps among the `scored` samples. Only the Gram error uses it."""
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
    results, predictions = _train(gram, learning, overlaps) if learning else ([], {})
    found = {
        "results": results,
        "overlaps": overlaps,
        "notes": notes,
        "rejected_tiles": list(gram.estimates.rejected_tiles),
        "completion_check": check and {**asdict(check), "passed": check.passed},
    }
    return found, predictions


def _train(gram: Gram, learning: Learning, overlaps: list[Row]) -> tuple[list[Row], dict[str, np.ndarray]]:
    from qnm_hw.learning.evaluation import cross_validate

    trainer, folds = learning.trainer, learning.folds
    results, predictions = [], {}
    with progress_bar("Training", len(overlaps) * len(folds)) as advance:
        for row in overlaps:
            fit = gram.overlaps(row["mitigation"], row["denoised"]).block
            for model, score in cross_validate(fit, learning.labels, trainer, folds, advance).items():
                results.append({**row, "model": model, **score.as_json(), "recommended": False})
                predictions[prediction_key(results[-1])] = score.predictions
    min(results, key=lambda row: row["inner_mse"])["recommended"] = True
    return results, predictions


def score_baselines(features: np.ndarray, mitigation: str, learning: Learning) -> Evaluation:
    from qnm_hw.learning.baselines import rbf_scores

    trainer = learning.trainer
    scores = rbf_scores(features, learning.labels, learning.folds, trainer.seed, trainer.lowest)
    results, predictions = [], {}
    for model, score in scores.items():
        row = {"mitigation": mitigation, "denoised": False, "model": model}
        results.append({**row, **score.as_json(), "recommended": False})
        predictions[prediction_key(row)] = score.predictions
    return {"results": results}, predictions
