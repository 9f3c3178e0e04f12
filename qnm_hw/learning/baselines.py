"""The classical baselines: SVM and kernel ridge with an RBF kernel on measured Bloch vectors."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from qnm_hw.kernel.fitted import Block
from qnm_hw.learning.evaluation import Score, Split, Trainer, cross_validate

GAMMAS = (0.01, 0.1, 1.0)  # in units of one over the training features' total variance


def _rbf(gamma: float, squared_distances: np.ndarray) -> np.ndarray:
    return np.exp(-gamma * squared_distances)


def rbf_scores(
    features: np.ndarray, labels: np.ndarray, folds: Sequence[Split], seed: int, lowest: float
) -> dict[str, Score]:
    """By "svm" and "krr". They are tuned as the quantum models are, and over the kernel's width too."""

    def distances(train: np.ndarray) -> Block:
        scaled = features / np.sqrt(features[train].var(axis=0).sum() or 1.0)
        return lambda rows, columns: cdist(scaled[rows], scaled[columns], "sqeuclidean")

    trainer = Trainer([partial(_rbf, gamma) for gamma in GAMMAS], seed, lowest)
    scores = cross_validate(distances, labels, trainer, folds)
    return {model.removeprefix("q"): score for model, score in scores.items()}
