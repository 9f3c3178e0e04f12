"""The measure of non-Markovianity: the sum of all rises of the coherence's size, |c(t)|."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw.errors import InputError

LARGEST_COHERENCE = 1.001  # |c| is at most 1. The rest allows for a table with three decimals
# Grids on which a formula's turning points are looked for. They share few times, so they miss different ones.
GRIDS = (401, 1_009, 4_001, 16_001, 64_007, 256_019)
AGREEMENT = 1e-7  # between two grids' sums: far below what any measurement resolves
ROUNDING = 1e-12  # a smaller share of |c| is no rise
VALUES_AT_ONCE = 2_000_000  # 32 MB of complex numbers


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


def summed_rises(
    coherence: Callable[..., np.ndarray], span: ArrayLike, parameters: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Sum the rises of |c(t)| for a formula, on finer and finer grids until the sum settles.

    Args:
        coherence: c(time, **parameters), for arrays that broadcast.
        span: The last time that counts, for all curves or for each.
        parameters: For each name, its value in each curve.

    Returns:
        The sum for each curve.

    Raises:
        InputError: A curve is not finite, or has too many turning points.
    """
    spans, *columns = np.broadcast_arrays(np.atleast_1d(span), *parameters.values())
    sums, pending = np.full(len(spans), np.inf), np.arange(len(spans))

    def size(time: np.ndarray, *values: np.ndarray) -> np.ndarray:
        return np.abs(coherence(time, **dict(zip(parameters, values, strict=True))))

    for points in GRIDS:
        before = sums[pending]
        for curves in np.array_split(pending, len(pending) * points // VALUES_AT_ONCE + 1):
            times = spans[curves, None] * np.linspace(0, 1, points)
            sums[curves] = _rises_on_grid(size, times, [column[curves] for column in columns])
        pending = pending[np.abs(sums[pending] - before) > AGREEMENT]
        if not len(pending):
            return sums
    raise InputError(
        f"The rises of |c(t)| up to time {spans[pending[0]]:.3g} do not settle on {GRIDS[-1]:,} times. "
        "Give a smooth c(t), or a shorter span."
    )


def _rises_on_grid(
    size: Callable[..., np.ndarray], times: np.ndarray, columns: list[np.ndarray]
) -> np.ndarray:
    """Move each turning point of the grid to the curve's own, then sum the rises."""
    from scipy.optimize.elementwise import find_minimum

    sizes = size(times, *(column[:, None] for column in columns))
    if not np.isfinite(sizes).all():
        time = times[~np.isfinite(sizes)][0]
        raise InputError(f"c(t) is not a finite number at time {time:g}. Define it there too.")
    rising = np.diff(sizes) > ROUNDING * sizes[:, 1:]
    curve, step = np.nonzero(rising[:, 1:] != rising[:, :-1])
    if len(curve):
        sign = np.where(rising[curve, step], -1, 1)
        found = find_minimum(
            lambda time, sign, *values: sign * size(time, *values) ** 2,  # the square is smooth at a zero
            tuple(times[curve, step + k] for k in range(3)),
            args=(sign, *(column[curve] for column in columns)),
            tolerances={"xrtol": ROUNDING, "frtol": ROUNDING},
        )
        turning = np.sqrt(np.abs(found.f_x))
        sizes[curve, step + 1] = np.where(found.success, turning, sizes[curve, step + 1])
    return np.where(rising, np.diff(sizes), 0).sum(axis=1)
