"""How well a mean error is known, and whether one is lower than another."""

import numpy as np

CLEAR_RATIO = 1.25  # another seed moves the MSE of the standard data sets by about this much


def standard_error(errors: np.ndarray) -> float:
    """Give the standard error of the mean of independent errors."""
    return float(errors.std(ddof=1) / np.sqrt(len(errors))) if len(errors) > 1 else 0.0


def clearly_lower(errors: np.ndarray, others: np.ndarray, standard_errors: float = 2.0) -> bool:
    """Tell whether the mean of `errors` is below that of `others` by `CLEAR_RATIO`, and by more than chance.

    Both hold one error for each of the same states. The test is on the logarithm of the means' ratio:
    a few states often make up most of a mean, and a test of the difference would then never decide.
    """
    mean, other_mean = errors.mean(), others.mean()
    if not other_mean > CLEAR_RATIO * mean:
        return False
    if np.isinf(other_mean):
        return True
    if mean == 0:
        return bool(other_mean > standard_errors * standard_error(others))
    chance = standard_error(errors / mean - others / other_mean)
    return bool(np.log(other_mean / mean) > standard_errors * chance)
