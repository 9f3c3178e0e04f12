"""Markovian or not, from the classes of the training states around a new one.

The regression cannot decide this: just past the boundary the non-Markovianity is all but zero.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from qnm_hw.learning.likeness import Chart, Profiles

MARKOVIAN, NON_MARKOVIAN, UNDECIDED = "Markovian", "non-Markovian", "undecided"
WITNESSES = 6  # training states of one class that must all be nearer than any of the other
# By this many standard errors. Noisy training states already reach one or two past the boundary.
MARGIN = 2.5


def verdicts(known: Profiles, classes: np.ndarray, new: Profiles) -> np.ndarray:
    """Classify each new state. `classes` says which of the known ones are non-Markovian.

    This is a unanimous vote of the nearest neighbours, which must hold within the state's measurement error.
    """
    found = np.full(len(new.value), UNDECIDED, dtype=object)
    if classes.all() or not classes.any():
        return found
    chart = Chart.of(known)
    old, fresh = chart.places(known), chart.places(new)
    for verdict, members in ((MARKOVIAN, ~classes), (NON_MARKOVIAN, classes)):
        witnesses, others = np.unique(old[members], axis=0), old[~members]
        if len(witnesses) < WITNESSES:
            continue
        within = NearestNeighbors(n_neighbors=WITNESSES).fit(witnesses).kneighbors(fresh)[0][:, -1]
        away, nearest = NearestNeighbors(n_neighbors=1).fit(others).kneighbors(fresh)
        error = chart.error_along(new, others[nearest[:, 0]] - fresh)
        found[away[:, 0] > within + MARGIN * error] = verdict
    return found
