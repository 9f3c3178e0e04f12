"""The classical baselines: SVM and kernel ridge with an RBF kernel on measured Bloch vectors."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from qnm_hw.kernel.fitted import Fitted
from qnm_hw.learning.evaluation import CrossValidation
from qnm_hw.learning.scores import HeldOut

GAMMAS = (0.01, 0.1, 1.0)  # the smoothest first, in units of one over the training features' total variance


def _rbf(gamma: float, squared_distances: np.ndarray) -> np.ndarray:
    return np.exp(-gamma * squared_distances)


def rbf_baselines(features: np.ndarray, validation: CrossValidation) -> dict[str, HeldOut]:
    """Test "svm" and "krr" on the quantum models' splits, with their search over three kernel widths."""

    def distances(train: np.ndarray) -> list[Fitted]:
        scaled = features / np.sqrt(features[train].var(axis=0).sum() or 1.0)
        return [Fitted(lambda rows, columns: cdist(scaled[rows], scaled[columns], "sqeuclidean"))]

    trainer = replace(validation.trainer, functions=[partial(_rbf, gamma) for gamma in GAMMAS])
    found = replace(validation, trainer=trainer).test(distances)
    return {model.removeprefix("q"): held_out for model, held_out in found.items()}
