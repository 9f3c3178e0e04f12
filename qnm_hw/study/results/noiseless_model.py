"""A model that learnt from noiseless overlaps and is fed measured ones.

A model that is trained and tested on one run learns that run's bias, and its error hides what mitigation
removes. This one cannot.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.kernel.fitted import ROUNDING, Fitted
from qnm_hw.kernel.gram import Overlaps
from qnm_hw.learning.scores import FOLDS, held_out_error

if TYPE_CHECKING:
    from qnm_hw.kernel.projected import AnyOverlaps
    from qnm_hw.learning.evaluation import CrossValidation

SPANNING_ROWS = 200  # the training rows that a span is found from


def transfer_error(validation: CrossValidation, overlaps: AnyOverlaps, noiseless: Fitted) -> float:
    """Give the held-out MSE of ridge regression or, for classes, the classifier's error rate.

    One repeat is enough to predict every sample once. No held-out sample's noiseless overlaps are used.
    """

    def candidates(train: np.ndarray) -> list[Fitted]:
        fit = overlaps.fit(train)
        # A projected kernel has no low rank.
        has_span = isinstance(overlaps, Overlaps) and overlaps.denoised
        return [onto_span(fit, noiseless, train) if has_span else fit]

    once, model = replace(validation, folds=validation.folds[:FOLDS]), validation.trainer.models[-1]
    return held_out_error(once.test(candidates, learnt=lambda *_: noiseless, models=[model])[model].scores)


def onto_span(seen: Fitted, learnt: Fitted, train: np.ndarray) -> Fitted:
    """Project each row of `seen` onto the principal components of the overlaps that a model has `learnt`.

    A row also holds the noise of every training sample. The model has never met that, and would amplify it.
    Components are kept if the two matrices differ along them by less than their eigenvalue. A bias within
    those stays. A matrix without a low rank is left as it is.
    """
    spanning = train[:: len(train) // SPANNING_ROWS + 1]
    known = learnt.block(spanning, spanning)
    spectrum, vectors = np.linalg.eigh(known)
    differences = np.linalg.norm((seen.block(spanning, spanning) - known) @ vectors, axis=0)
    kept = spectrum > np.maximum(differences, ROUNDING * spectrum[-1])
    if not 0 < kept.sum() < len(spanning) / 2:
        return seen
    whitening = vectors[:, kept] / np.sqrt(spectrum[kept])

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return seen.block(rows, spanning) @ whitening @ (learnt.block(columns, spanning) @ whitening).T

    return replace(seen, block=block)
