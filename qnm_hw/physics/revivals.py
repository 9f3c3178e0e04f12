"""The measure of non-Markovianity: the sum of all rises of the coherence's size, |c(t)|."""

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw.errors import InputError


def non_markovianity(coherence: ArrayLike) -> np.ndarray:
    """Sum the rises of |c(t)| along a curve.

    Under amplitude and phase damping this is both the growth of a Bell pair's concurrence and that of the
    trace distance between the evolved |+> and |->. The values are taken as exact, and nothing is assumed
    between them. Shot noise rises too, so give measured curves to `estimate` instead.

    Args:
        coherence: c(t), real or complex, in order of time along the last axis.

    Returns:
        A number for one curve, or an array with one for each curve.

    Raises:
        InputError: A curve has fewer than two values, or one that is not a finite number.
    """
    try:
        size = np.abs(np.asarray(coherence, dtype=complex))
    except (TypeError, ValueError) as error:
        raise InputError(f"A curve is a list of numbers, and all curves have one length: {error}") from error
    if size.ndim == 0 or size.shape[-1] < 2 or not np.isfinite(size).all():
        raise InputError("A curve needs c(t) at two or more times, as finite numbers.")
    return np.diff(size).clip(0).sum(axis=-1)
