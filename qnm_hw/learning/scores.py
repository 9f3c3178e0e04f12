"""The scores of a model that was tested on held-out samples."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from qnm_hw import limits
from qnm_hw.learning.uncertainty import standard_error
from qnm_hw.text import scientific

FOLDS = 5  # of the testing, as in the paper


class Scores(TypedDict, total=False):
    """A model's scores. A regression has the keys up to `inner_mse`, and a classifier the others."""

    mse: float  # the mean over all held-out predictions
    mse_stderr: float
    r2: float | None  # None if all labels are equal
    mse_mean: float  # the same as `mse`
    mse_median: float  # over the test folds
    mse_quartiles: list[float]
    inner_mse: float  # in the validation inside the training samples
    accuracy: float
    accuracy_stderr: float
    inner_accuracy: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One model's predictions, each made while its sample was held out, and their errors.

    An error is a squared difference or, for classes, the share of wrong answers.
    """

    predictions: np.ndarray  # (repeats, samples); NaN where a sample has no label
    errors: np.ndarray  # one for each state, averaged over the repeats
    inner_error: float  # the mean in the validation inside the training samples
    fold_errors: np.ndarray  # the mean of each test fold
    variance: float | None  # of the labels; None for classes
    denoising: str  # the name of the fit that most splits chose

    @property
    def scores(self) -> Scores:
        """Summarise the errors. Repeats predict the same states, so they do not shrink a standard error."""
        mean, stderr, inner = float(self.errors.mean()), standard_error(self.errors), self.inner_error
        if self.variance is None:
            # Two pseudo-observations, a miss and a hit, keep a perfect score from looking certain.
            stderr = standard_error(np.append(self.errors, [0, 1]))
            return Scores(accuracy=1 - mean, accuracy_stderr=stderr, inner_accuracy=1 - inner)
        low, median, high = np.quantile(self.fold_errors, [0.25, 0.5, 0.75]).tolist()
        return Scores(
            mse=mean,
            mse_stderr=stderr,
            r2=1 - mean / self.variance if self.variance else None,
            mse_mean=mean,
            mse_median=median,
            mse_quartiles=[low, high],
            inner_mse=inner,
        )


def why_too_large(labels: np.ndarray) -> str | None:
    """Say that these labels' squared errors would overflow, or give None."""
    if (largest := np.abs(labels).max(initial=0)) > limits.LABEL:
        return f"a label of size {largest:.0e} would overflow the errors; scale it below {limits.LABEL:.0e}"
    return None


def held_out_error(scores: Scores) -> float:
    """Give the MSE, or a classifier's share of wrong answers."""
    return scores["mse"] if "mse" in scores else 1 - scores["accuracy"]


def inner_error(scores: Scores) -> float:
    """Give the same as `held_out_error`, from the validation inside the training samples."""
    return scores["inner_mse"] if "mse" in scores else 1 - scores["inner_accuracy"]


def score_headers(scores: Scores) -> list[str]:
    """Name the columns of `score_cells`."""
    return ["MSE", "R²"] if "mse" in scores else ["Accuracy"]


def score_cells(scores: Scores) -> list[str]:
    """Format the MSE with its standard error, and R². A classifier has its accuracy instead."""
    if "mse" not in scores:
        return [f"{scores['accuracy']:.3f} ± {scores['accuracy_stderr']:.3f}"]
    r2 = "-" if scores["r2"] is None else f"{scores['r2']:.5f}"
    return [f"{scientific(scores['mse'])} ± {scientific(scores['mse_stderr'])}", r2]


def score_text(scores: Scores) -> str:
    """Format the scores for a sentence or a legend, as in "MSE 1.3e-5 ± 2.1e-6, R² 0.99954"."""
    if "mse" not in scores:
        return f"accuracy {score_cells(scores)[0]}"
    return "MSE {}, R² {}".format(*score_cells(scores))
