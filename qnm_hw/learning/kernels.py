"""Kernel functions of the overlap."""

from collections.abc import Callable

import numpy as np

from qnm_hw.spec import Learn

KernelFunction = Callable[[np.ndarray], np.ndarray]
# The exponential kernel's cusp at an overlap of 1 lets a model follow each sample's shot noise.
# A rounded cusp averages over neighbours instead. The grid search tries both.
ROUNDINGS = (0.0, 0.5)


def kernel_function(learn: Learn) -> KernelFunction:
    """The paper's functions. The exponential one keeps its cusp unless `rounding` is a number."""
    if learn.kernel == "linear":
        return lambda overlaps: overlaps + learn.offset
    if learn.kernel == "polynomial":
        return lambda overlaps: (overlaps + learn.offset) ** learn.degree
    rounding = 0.0 if learn.rounding == "auto" else learn.rounding
    # Mitigated overlaps can exceed 1, where the root has no value.
    return lambda overlaps: np.exp(
        learn.sigma * (np.sqrt(rounding) - np.sqrt(np.maximum(1 - overlaps, 0) + rounding))
    )


def candidate_settings(learn: Learn) -> list[Learn]:
    """The settings that a grid search chooses among."""
    if learn.kernel == "exponential" and learn.rounding == "auto":
        return [learn.changed(rounding=rounding) for rounding in ROUNDINGS]
    return [learn]


def kernel_candidates(learn: Learn) -> list[KernelFunction]:
    return [kernel_function(settings) for settings in candidate_settings(learn)]
