"""What the measured overlaps say about new states, apart from the model's prediction."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.full_matrix import symmetric
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.landmarks import landmark_block
from qnm_hw.kernel.projected import AnyGram, ProjectedGram
from qnm_hw.learning.likeness import Chart, Likeness, Profiles, Separations
from qnm_hw.learning.training import TrainedModel, many_small_fits

REFERENCES = 200  # in a full matrix, this many training states stand in for landmarks


@dataclass(frozen=True, eq=False)
class Evidence:
    """Some new states' predictions, and all that their intervals and verdicts rest on."""

    predictions: np.ndarray
    lowest: float  # that a label can be
    known: Profiles  # of the training states
    new: Profiles
    likeness: Likeness
    # How far each prediction may be off, downward and upward, by noise of a kind that training did not meet.
    doubt: np.ndarray | float = 0.0
    inflation: np.ndarray | float = 1.0  # widens the intervals for errors that a whole job shares

    @classmethod
    def of_overlaps(
        cls,
        model: TrainedModel,
        gram: AnyGram,
        mitigation: str,
        rows: np.ndarray,
        drift: np.ndarray | float = 0.0,
    ) -> "Evidence":
        """Predict for these `rows` of a Gram matrix, and compare them with its training rows.

        `drift` is how far each row's overlaps may have moved together since training.
        """
        train = model.train
        profiles = _profiles(gram, mitigation, train)
        known, new = profiles[train], profiles[rows]
        # The training run's calibration had an error of its own.
        earlier = known.shared.mean(axis=0)
        shared = np.hypot(np.hypot(new.shared, earlier), np.reshape(drift, (-1, 1)))
        new = Profiles(new.value, new.noise, shared)
        direct = None
        if isinstance(gram, Gram) and not gram.landmarks:
            direct = _separations(gram, mitigation, train, rows)
        likeness = Likeness.of(known, new, direct)
        with many_small_fits():
            predictions = model.predict(rows)
        return cls(predictions, model.lowest, known, new, likeness, inflation=_inflation(known, new))


def _inflation(known: Profiles, new: Profiles) -> np.ndarray | float:
    """Divide each new state's whole error by its shot noise, along the first principal direction."""
    if not new.noise.all():
        return 1.0
    chart = Chart.of(known)
    along = np.eye(1, len(chart.directions))
    alone = Profiles(new.value, new.noise, np.zeros_like(new.shared))
    return chart.error_along(new, along) / chart.error_along(alone, along)


def _profiles(gram: AnyGram, mitigation: str, train: np.ndarray) -> Profiles:
    """Give each state's Bloch vectors, or its overlaps with reference states at each time and noise scale."""
    if isinstance(gram, ProjectedGram):
        found = gram.estimates[mitigation]
        return Profiles(*map(gram.by_sample, (found.value, found.noise, found.shared)))
    references = train[:: len(train) // REFERENCES + 1]

    def arranged(entries: np.ndarray, view: int) -> np.ndarray:
        pairs = gram.pairs[view]
        entries = np.broadcast_to(entries, pairs[0].shape)
        if gram.landmarks:
            return landmark_block(gram.samples, gram.landmarks, *pairs, entries)
        return symmetric(gram.samples, *pairs, entries)[:, references]

    terms = [
        (gram.of_view(term, view), view)
        for term in gram.estimates.terms(mitigation)[0]
        for view in range(len(gram.pairs))
    ]
    value, noise, shared = (
        np.hstack([arranged(getattr(term, part), view) for term, view in terms])
        for part in ("value", "noise", "shared")
    )
    measured = np.isfinite(value).all(axis=0)  # imported counts may lack the self-overlaps
    return Profiles(value[:, measured], noise[:, measured], shared[:, measured])


def _separations(gram: Gram, mitigation: str, train: np.ndarray, rows: np.ndarray) -> Separations | None:
    """Give the squared Hilbert-Schmidt distances to the training states. None if an overlap is missing."""
    overlaps, errors = gram.measured(mitigation)
    own = overlaps.diagonal()
    squares = own[:, None] + own[train] - 2 * overlaps[:, train]
    if np.isnan(squares).any():
        return None
    return Separations(squares[train], squares[rows], float(errors.diagonal()[train].mean()))
