"""Kernel functions of the overlap."""

from collections.abc import Callable

import numpy as np

from qnm_hw.spec import Learn

KernelFunction = Callable[[np.ndarray], np.ndarray]


def kernel_function(learn: Learn) -> KernelFunction:
    if learn.kernel == "linear":
        return lambda overlaps: overlaps + learn.offset
    if learn.kernel == "polynomial":
        return lambda overlaps: (overlaps + learn.offset) ** learn.degree
    # Mitigated overlaps can exceed 1, where the root has no value.
    return lambda overlaps: np.exp(-learn.sigma * np.sqrt(np.maximum(1 - overlaps, 0)))
