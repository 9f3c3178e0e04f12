"""The rows of a run's result, and how they are named and chosen among."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from qnm_hw.learning.scores import Scores, inner_error
from qnm_hw.learning.uncertainty import CLEAR_RATIO, clearly_lower

Errors = Mapping[str, np.ndarray]  # by `prediction_key`: one error for each state
TIE = 1.0  # rows within this many standard errors tie: the usual one-standard-error rule
# Two models' test errors differ by chance more than one model's do, so only this ratio overrules validation.
MODEL_RATIO = 2.0


class Treatment(TypedDict):
    """What was done to the counts."""

    mitigation: str
    denoised: bool


class OverlapRow(Treatment):
    """One version of a run's overlaps."""

    gram_rmse: float | None  # None where the noiseless overlaps are not known
    rank: int | None  # None where nothing was truncated
    executions: int
    steps: list[str]  # of its mitigation
    # The held-out MSE or error rate of a model that learnt from the noiseless overlaps and is fed these.
    transfer_error: float | None


class ModelRow(Treatment, Scores):
    """One model's scores."""

    model: str
    recommended: NotRequired[bool]


class ResultRow(OverlapRow, ModelRow):
    """One model's scores on one version of a run's overlaps."""

    denoising: str  # the fit that validation chose in most splits


def overlaps_name(row: Treatment) -> str:
    """Name a version of the overlaps, as in "zne + denoise"."""
    return f"{row['mitigation']} + denoise" if row["denoised"] else row["mitigation"]


def describe(row: ModelRow) -> str:
    """Name a row for people, as in "zne, denoised, QKRR"."""
    overlaps = f"{row['mitigation']}, denoised" if row["denoised"] else row["mitigation"]
    return f"{overlaps}, {row['model'].upper()}"


def prediction_key(row: ModelRow) -> str:
    """Name a row's arrays, as in "zne_denoised_qkrr"."""
    overlaps = f"{row['mitigation']}_denoised" if row["denoised"] else row["mitigation"]
    return f"{overlaps}_{row['model']}"


def trained_on(overlaps: Treatment, rows: Iterable[ResultRow]) -> list[ResultRow]:
    """Pick the rows of the models on this version of the overlaps."""
    return [row for row in rows if overlaps_name(row) == overlaps_name(overlaps)]


def row_to_use(rows: Sequence[ResultRow], errors: Errors) -> ResultRow:
    """Choose the row to recommend: the simplest that ties with the best. The first of `rows` is raw.

    Validation on the training samples names the best, so a lucky test error cannot. Ties are judged on the
    held-out `errors`, which the table shows. Denoising costs nothing, so it wins a tie.
    """
    # A large error that rests on one state is never significant, and must not tie for that reason.
    raw = {row["model"]: errors[prediction_key(row)].mean() for row in trained_on(rows[0], rows)}
    most = {model: min(CLEAR_RATIO * error, MODEL_RATIO * min(raw.values())) for model, error in raw.items()}
    rows = [row for row in rows if errors[prediction_key(row)].mean() <= most[row["model"]]]
    best = errors[prediction_key(min(rows, key=inner_error))]
    tied = [row for row in rows if not clearly_lower(best, errors[prediction_key(row)], TIE)]
    chosen = min(tied, key=_cost)
    # Chance can tie one of two equal rows and not the other. The costlier one must not win by that.
    alike = CLEAR_RATIO * errors[prediction_key(chosen)].mean()
    cheaper = [row for row in rows if row["executions"] < chosen["executions"]]
    return min([chosen, *(row for row in cheaper if errors[prediction_key(row)].mean() <= alike)], key=_cost)


def _cost(row: ResultRow) -> tuple[int, bool, float]:
    return row["executions"], not row["denoised"], inner_error(row)
