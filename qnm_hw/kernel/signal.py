"""Whether measured overlaps tell anything about the states, or are noise alone."""

import numpy as np

from qnm_hw.mitigation.estimates import Estimate

NO_SIGNAL = (
    "There is no signal: states overlap no more with themselves than with each other, so the values are "
    "noise and are not rescaled. Use a shorter or narrower circuit, a better device or more shots."
)
# Self-overlaps this far along from chance to 1 show a signal, even if all states are alike.
PLAINLY_KEPT = 0.25
# Otherwise the self-overlaps must stand out by this many of one entry's standard errors,
SIGMAS = 3.0
# and, where they would be stretched to 1, by this share of their size.
LEAST_CONTRAST = 0.25


def has_signal(entries: Estimate, own: np.ndarray, outcomes: float | None, flips: int = 0) -> bool:
    """Tell whether states overlap more with themselves than with each other.

    Args:
        entries: The overlaps as they were counted, before any mitigation.
        own: Which entries pair a state with itself. With none, nothing speaks against a signal.
        outcomes: Those of a test whose diagonal is 1; None where the diagonal is the purity.
        flips: Those that a success may have. They raise the diagonal by design, so its size says nothing.
    """
    if not own.any():
        return True
    chance = 1 / outcomes if outcomes else 0.0
    diagonal = entries.value[own].mean()
    if not flips and diagonal - chance > PLAINLY_KEPT * (1 - chance):
        return True
    others = entries.value[~own].mean() if not own.all() else chance
    least = SIGMAS * np.sqrt(np.square(entries.noise[own]).mean())
    if outcomes and not flips:
        least = max(least, LEAST_CONTRAST * diagonal)
    return bool(diagonal - others > least)
