"""Scores from arrays alone, so that a worker without the database can work them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw import limits
from qnm_hw.kernel.fitted import Fitted
from qnm_hw.kernel.projected import AnyGram, AnyOverlaps, ProjectedGram
from qnm_hw.kernel.rbf import WIDTHS, classical_candidates
from qnm_hw.learning.scores import FOLDS, HeldOut, held_out_error, why_too_large
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Learn
from qnm_hw.store.analyses import Evaluation
from qnm_hw.study.results.classical import CLASSICAL
from qnm_hw.study.results.gains import NO_ERROR
from qnm_hw.study.results.rows import (
    ModelRow,
    OverlapRow,
    ResultRow,
    overlaps_name,
    prediction_key,
    row_to_use,
)
from qnm_hw.study.results.span import has_span, onto_span

if TYPE_CHECKING:
    from qnm_hw.learning.evaluation import CrossValidation

ERRORS = "errors_"  # in an evaluation's arrays, it precedes the key of the predictions that they belong to
# A kernel with few landmarks has a low rank, so large runs use Nyström models on this many centres.
# benchmarks/scaling.py compares them with models on all samples.
CENTRES_PER_LANDMARK, FEWEST_CENTRES, MOST_CENTRES = 60, 300, 1_000
JUDGED_SAMPLES = 300  # of a larger run, this many show whether the kernel suits the data


def why_untrainable(labels: np.ndarray, classes: bool = False) -> str | None:
    """Say why no model can be tested on these labels, or give None. NaN marks a sample without one."""
    known = labels[np.isfinite(labels)]
    if len(known) < limits.SAMPLES_TO_TRAIN:
        least = limits.SAMPLES_TO_TRAIN
        return f"training needs at least {least} samples with a label, and there are {len(known)}"
    if classes and known.min() == known.max():
        return "all samples are of one class"
    if classes and 2 * (count := len(np.unique(known))) > len(known):
        return f"the {len(known)} samples are of {count} classes, and a class needs several"
    return why_too_large(known)


@dataclass(frozen=True, eq=False)
class Learning:
    """What every model of a run is trained and tested with."""

    labels: np.ndarray  # NaN where a sample has none
    learn: Learn
    never_negative: bool
    states: np.ndarray  # equal for samples that share their counts, which are held out together
    classes: bool = False  # whether the labels number classes

    def obstacle(self, gram: AnyGram | None = None) -> str | None:
        """Say why no model can be trained, on these overlaps if they are given. None if one can."""
        if reason := why_untrainable(self.labels, self.classes):
            return reason
        if (distinct := len(np.unique(self.states[np.isfinite(self.labels)]))) < FOLDS:
            return f"testing needs at least {FOLDS} different states, and there are {distinct}"
        if gram and not gram.has_signal:
            return "the counts hold no signal"
        if gram and gram.refusal:
            return "the landmarks' completion failed its check"
        return None

    def validation(self, gram: AnyGram | None = None) -> CrossValidation:
        """Give the splits and the trainer: for these overlaps, or else for a classical RBF kernel."""
        # These load scikit-learn, which reading stored scores does without.
        from qnm_hw.learning.evaluation import CrossValidation, splits
        from qnm_hw.learning.training import Trainer

        trainer = Trainer.of(self.learn, self.never_negative, classes=self.classes, centres=MOST_CENTRES)
        if gram is None or isinstance(gram, ProjectedGram):
            widths = (1.0,) if gram and gram.gamma else WIDTHS
            trainer = replace(trainer, functions=[partial(_power, width) for width in widths])
        elif gram.landmarks:
            wanted = CENTRES_PER_LANDMARK * gram.landmarks
            trainer = replace(trainer, centres=min(max(wanted, FEWEST_CENTRES), MOST_CENTRES))
        else:
            trainer = replace(trainer, centres=gram.samples)
        folds = splits(self.labels, self.states, self.learn, self.classes)
        return CrossValidation(trainer, self.labels, self.states, folds)


def _power(exponent: float, values: np.ndarray) -> np.ndarray:
    return values**exponent


def score_kernel(
    gram: AnyGram, scored: np.ndarray, truth: np.ndarray | None, learning: Learning | None
) -> Evaluation:
    """Score every version of the overlaps and, with `learning`, every model on each.

    `truth` holds the noiseless overlaps among the `scored` samples. Only the Gram error uses it.
    """
    overlaps = [
        _overlap_row(gram, mitigation, denoised, scored, truth)
        for mitigation in gram.mitigations
        for denoised in (False, True)
    ]
    notes = [*gram.estimates.notes, *gram.warnings]
    if gram.refusal:
        notes.append(gram.refusal)
    results: list[ResultRow] = []
    arrays: dict[str, np.ndarray] = {}
    obstacle = learning.obstacle(gram) if learning else None
    if obstacle:
        notes.append(f"No model was trained: {obstacle}.")
    elif learning:
        results, tested = _train(gram, learning, overlaps)
        errors = {key: held_out.errors for key, held_out in tested.items()}
        row_to_use(results, errors)["recommended"] = True
        arrays = _arrays(tested)
    check = gram.completion_check()
    found = {
        "results": results,
        "overlaps": overlaps,
        "notes": notes,
        "rejected_tiles": list(gram.estimates.rejected_tiles),
        "completion_check": check.as_json() if check else None,
        "flips": gram.flips,
        "why_untrained": obstacle,
    }
    return found, arrays


def score_references(
    gram: AnyGram, scored: np.ndarray, truth: np.ndarray | None, learning: Learning | None
) -> Evaluation:
    """Score what no recommendation rests on: the reference rows, and every version's transfer error.

    The arguments are those of `score_kernel`.
    """
    references: Sequence[OverlapRow] = [
        _overlap_row(gram, mitigation, False, scored, truth)
        for mitigation in gram.estimates.by_mitigation
        if mitigation not in gram.mitigations
    ]
    transfer_errors = {}
    if learning and not learning.obstacle(gram):
        references = _train(gram, learning, references)[0]
        raw_error = _overlap_row(gram, gram.mitigations[0], False, scored, truth)["gram_rmse"]
        if truth is not None and (raw_error or 0) > NO_ERROR:
            transfer_errors = _transfer_errors(gram, learning, scored, truth)
    return {"references": references, "transfer_errors": transfer_errors}, {}


def _overlap_row(
    gram: AnyGram, mitigation: str, denoised: bool, scored: np.ndarray, truth: np.ndarray | None
) -> OverlapRow:
    row = OverlapRow(
        mitigation=mitigation,
        denoised=denoised,
        gram_rmse=None,
        rank=None,
        executions=gram.estimates.executions[mitigation],
        steps=list(gram.estimates.steps[mitigation]),
        transfer_error=None,
    )
    if gram.refusal:
        return row
    fitted = gram.overlaps(mitigation, denoised).fit(np.arange(gram.samples))
    row["rank"] = fitted.rank
    if truth is not None and not gram.flips:
        row["gram_rmse"] = float(np.sqrt(np.mean((fitted.block(scored, scored) - truth) ** 2)))
    return row


def _transfer_errors(
    gram: AnyGram, learning: Learning, scored: np.ndarray, truth: np.ndarray
) -> dict[str, float]:
    """Give, by `overlaps_name`, the error of a model that learnt from noiseless overlaps and is fed these.

    A model that is trained and tested on one run learns that run's bias, so its error hides what mitigation
    removes. No held-out sample's noiseless overlaps are used.
    """
    labels = np.full(len(learning.labels), np.nan)
    labels[scored] = learning.labels[scored]
    learning = replace(learning, labels=labels)
    if learning.obstacle():
        return {}
    validation = learning.validation(gram)
    once = replace(validation, folds=validation.folds[:FOLDS])  # one repeat predicts every sample
    model = validation.trainer.models[-1]  # ridge regression, or the classifier
    noiseless = Fitted(lambda rows, columns: truth[np.ix_(*map(scored.searchsorted, (rows, columns)))])

    def candidates(seen: AnyOverlaps, train: np.ndarray) -> list[Fitted]:
        fit = seen.fit(train)
        return [onto_span(fit, noiseless, train) if has_span(seen) else fit]

    errors = {}
    for mitigation in gram.estimates.by_mitigation:
        for denoised in (False, True) if mitigation in gram.mitigations else (False,):
            seen = gram.overlaps(mitigation, denoised)
            tested = once.test(partial(candidates, seen), learnt=lambda *_: noiseless, models=[model])
            name = overlaps_name({"mitigation": mitigation, "denoised": denoised})
            errors[name] = held_out_error(tested[model].scores)
    return errors


def _train(
    gram: AnyGram, learning: Learning, overlaps: Sequence[OverlapRow]
) -> tuple[list[ResultRow], dict[str, HeldOut]]:
    validation = learning.validation(gram)
    results: list[ResultRow] = []
    tested: dict[str, HeldOut] = {}
    with progress_bar("Training", len(overlaps) * len(validation.folds)) as advance:
        for version in overlaps:
            candidates = gram.overlaps(version["mitigation"], version["denoised"]).candidates
            for model, held_out in validation.test(candidates, advance).items():
                row: ResultRow = {
                    **version,
                    "model": model,
                    "denoising": held_out.denoising,
                    **held_out.scores,
                    "recommended": False,
                }
                results.append(row)
                tested[prediction_key(row)] = held_out
    return results, tested


def score_baselines(gram: ProjectedGram, learning: Learning) -> Evaluation:
    """Score the models on a projected kernel that stands beside a job's own, as it was measured."""
    mitigation, results, tested = gram.plain_mitigation, [], {}
    candidates = gram.overlaps(mitigation, denoised=False).candidates
    for model, held_out in learning.validation(gram).test(candidates).items():
        row: ModelRow = {
            "mitigation": mitigation,
            "denoised": False,
            "model": model.removeprefix("q"),
            **held_out.scores,
            "recommended": False,
        }
        results.append(row)
        tested[prediction_key(row)] = held_out
    return {"baselines": results}, _arrays(tested)


def score_classical(features: np.ndarray, gram: AnyGram, learning: Learning) -> Evaluation:
    """Score RBF models on a table's own features, and judge the quantum kernel against theirs."""
    from qnm_hw.learning.suitability import suitability  # loads scikit-learn

    classical = partial(classical_candidates, features)
    found = learning.validation().test(classical)
    tested = {model.removeprefix("q"): held_out for model, held_out in found.items()}
    rows = [{"model": model, **held_out.scores, "recommended": False} for model, held_out in tested.items()]
    judged = None
    if not gram.refusal:
        labelled = np.flatnonzero(np.isfinite(learning.labels))
        rng = np.random.default_rng(learning.learn.seed)
        some = np.sort(rng.permutation(labelled)[:JUDGED_SAMPLES])
        quantum = gram.overlaps(gram.mitigations[-1], denoised=True)
        matrices = [candidates(some)[0].block(some, some) for candidates in (quantum.candidates, classical)]
        judged = suitability(matrices[0], matrices[1], learning.labels[some], learning.classes)
    arrays = _arrays({CLASSICAL + model: held_out for model, held_out in tested.items()})
    return {"classical": rows, "suitability": judged}, arrays


def _arrays(tested: dict[str, HeldOut]) -> dict[str, np.ndarray]:
    arrays = {}
    for key, held_out in tested.items():
        arrays[key], arrays[ERRORS + key] = held_out.predictions, held_out.errors
    return arrays
