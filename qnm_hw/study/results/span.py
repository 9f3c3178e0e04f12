"""Project measured overlaps onto the span of other overlaps that a model was trained on."""

from dataclasses import replace

import numpy as np

from qnm_hw.kernel.fitted import ROUNDING, Fitted
from qnm_hw.kernel.gram import Overlaps
from qnm_hw.kernel.projected import AnyOverlaps

SPANNING_ROWS = 200  # the training rows that a span is found from


def has_span(overlaps: AnyOverlaps) -> bool:
    """Tell whether `onto_span` applies. It is a kind of denoising, and a projected kernel has no low rank."""
    return isinstance(overlaps, Overlaps) and overlaps.denoised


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
