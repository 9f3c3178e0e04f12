"""How well a mean error is known, and whether one is lower than another."""

import numpy as np

CONFIDENCE = 0.95  # of prediction intervals, and of the test for unlike states
CLEAR_RATIO = 1.25  # another seed moves the MSE of the standard data sets by about this much


def standard_error(errors: np.ndarray) -> float:
    """Give the standard error of the mean of independent errors."""
    return float(errors.std(ddof=1) / np.sqrt(len(errors))) if len(errors) > 1 else 0.0


def conformal_limit(scores: np.ndarray) -> float:
    """Give the score that a new sample passes with a probability of at most 1 − `CONFIDENCE`.

    The last axis runs over held-out samples, with which the new one must be exchangeable. Repeats along
    another axis hold out the same samples, so they do not count as more.
    """
    samples = scores.shape[-1]
    rank = min(np.ceil((samples + 1) * CONFIDENCE) / samples, 1.0)
    return float(np.quantile(scores, rank, method="inverted_cdf"))


def clearly_lower(errors: np.ndarray, others: np.ndarray, standard_errors: float = 2.0) -> bool:
    """Tell whether the mean of `errors` is below that of `others` by `CLEAR_RATIO`, and by more than chance.

    Both hold one error for each of the same states. A few states often make up most of a mean. So the
    test is on the logarithm of the means' ratio, and chance is judged by leaving each state out in turn
    (the jackknife): a ratio that rests on a single state is never clear.
    """
    total, other_total, states = errors.sum(), others.sum(), len(errors)
    if not other_total > CLEAR_RATIO * total:
        return False
    if np.isinf(other_total):
        return True
    if total == 0:
        return bool(others.mean() > standard_errors * standard_error(others))
    least = total / states**2  # keeps the logarithm finite where one state has all of the error
    gain = np.log(other_total / total)
    without_each = np.log((other_total - others + least) / (total - errors + least))
    # A one-sided jackknife variance: only states whose removal lowers the gain count, and they count twice.
    chance = np.sqrt(2 * np.square(np.minimum(without_each - gain, 0)).sum())
    return bool(gain > standard_errors * chance)
