"""Markovian or not, from a kernel classifier that may decline to say.

The regression cannot decide this: just past the boundary the non-Markovianity is all but zero.
"""

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from qnm_hw.kernel.fitted import Block
from qnm_hw.learning.evaluation import FOLDS
from qnm_hw.learning.kernels import ROUNDINGS, kernel_function
from qnm_hw.spec import Learn

MARKOVIAN, NON_MARKOVIAN, UNDECIDED = "Markovian", "non-Markovian", "undecided"
MOST_ROWS = 2_000
PENALTY = 1e4
DOUBTED = 3  # on each side, this many held-out samples nearest the boundary count as undecided
MARGIN = 0.3  # of the width of that zone, added on each side


def verdicts(
    overlaps: Block, classes: np.ndarray, new: np.ndarray, seed: int, inflation: np.ndarray | float = 1.0
) -> np.ndarray:
    """`classes` says which of the first rows are non-Markovian. `new` numbers the rows to judge.

    `inflation` widens the undecided zone for rows that are less certain than the training rows.
    """
    train = np.sort(np.random.default_rng(seed).permutation(len(classes))[:MOST_ROWS])
    classes = classes[train]
    if np.bincount(classes, minlength=2).min() < FOLDS:
        return np.full(len(new), UNDECIDED)
    # A smooth kernel, so that the score keeps growing with the distance from the boundary.
    function = kernel_function(Learn(rounding=ROUNDINGS[-1]))
    kernel = function(overlaps(np.concatenate([train, new]), train))
    held_out, scores = np.empty(len(train)), np.zeros(len(new))
    for fit, held in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(train, classes):
        svm = SVC(kernel="precomputed", C=PENALTY, max_iter=1_000_000).fit(
            kernel[np.ix_(fit, fit)], classes[fit]
        )
        support, weights = fit[svm.support_], svm.dual_coef_[0]
        # As distances from the boundary, the folds' scores can be compared.
        norm = np.sqrt(abs(weights @ kernel[np.ix_(support, support)] @ weights)) or 1.0
        distances = (kernel[:, support] @ weights + svm.intercept_[0]) / norm
        held_out[held] = distances[held]
        scores += distances[len(train) :] / FOLDS
    below, above = np.sort(held_out[~classes]), np.sort(held_out[classes])
    low, high = min(above[0], below[-DOUBTED]), max(below[-1], above[DOUBTED - 1])
    margin = ((0.5 + MARGIN) * inflation - 0.5) * (high - low)
    return np.select([scores < low - margin, scores > high + margin], [MARKOVIAN, NON_MARKOVIAN], UNDECIDED)
