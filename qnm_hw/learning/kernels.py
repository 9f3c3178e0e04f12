"""Kernel functions, which turn an overlap into the similarity that a model uses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qnm_hw.spec import Learn
from qnm_hw.text import listed

KernelFunction = Callable[[np.ndarray], np.ndarray]

# What `rounding = "auto"` tries, the smoothest first. The paper's function, 0, has a cusp at an overlap
# of 1: it can follow each sample's shot noise, and falls off past the last sample. At 25 the function is
# nearly a polynomial of low degree, which carries a trend on. Values from 16 to 64 did equally well.
AUTO_ROUNDINGS = (25.0, 0.5, 0.0)
LARGEST_EXPONENT = 80.0  # libsvm holds kernels in single precision, which ends near exp(88)


@dataclass(frozen=True)
class OverlapFunction:
    """The paper's linear, polynomial or exponential function, as a `[learn]` table sets it."""

    learn: Learn

    @property
    def rounding(self) -> float:
        """The rounding of the cusp. Outside a search "auto" means 0, which is the paper's function."""
        return 0.0 if self.learn.rounding == "auto" else self.learn.rounding

    def __call__(self, overlaps: np.ndarray) -> np.ndarray:
        if self.learn.kernel == "linear":
            return overlaps + self.learn.offset
        if self.learn.kernel == "polynomial":
            return (overlaps + self.learn.offset) ** self.learn.degree
        # Mitigated overlaps can exceed 1, where the root may have no value.
        distance = np.sqrt(np.maximum(1 + self.rounding - overlaps, 0)) - np.sqrt(self.rounding)
        return np.exp(np.minimum(-self.learn.sigma * distance, LARGEST_EXPONENT))


def kernel_description(learn: Learn) -> str:
    """Give the function that `learn` names, in words for a paragraph of methods."""
    if learn.kernel == "linear":
        return f"the kernel k + {learn.offset:g}, where k is the overlap"
    if learn.kernel == "polynomial":
        return f"the kernel (k + {learn.offset:g})^{learn.degree}, where k is the overlap"
    rounding = listed([f"{function.rounding:g}" for function in kernel_candidates(learn)])
    rounding = f"is chosen from {rounding}" if learn.rounding == "auto" else f"= {rounding}"
    return f"the kernel exp(−{learn.sigma:g} (√(1 − k + r) − √r)), where k is the overlap and r {rounding}"


def kernel_candidates(learn: Learn) -> list[OverlapFunction]:
    """Give the functions that a search chooses among, the smoothest first."""
    if learn.kernel == "exponential" and learn.rounding == "auto":
        return [OverlapFunction(learn.changed(rounding=rounding)) for rounding in AUTO_ROUNDINGS]
    return [OverlapFunction(learn)]
