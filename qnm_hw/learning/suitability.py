"""Three figures that say, without training, whether a quantum kernel suits a data set."""

from typing import TypedDict

import numpy as np

from qnm_hw.kernel.rbf import WIDTHS

RIDGE = 1e-3  # added to the classical kernel, whose inverse would otherwise be rounding errors


class Suitability(TypedDict):
    """The figures of a kernel's matrix on some samples."""

    samples: int
    spread: float  # the standard deviation of the entries off the diagonal
    alignment: float  # with the labels, from 0 to 1
    classical_alignment: float  # the same for the classical kernel, at its best width
    geometric_difference: float  # from the nearest classical kernel


def suitability(quantum: np.ndarray, classical: np.ndarray, labels: np.ndarray, classes: bool) -> Suitability:
    """Judge a kernel's matrix against the labels, and against an RBF kernel's at each of its `WIDTHS`."""
    targets = (labels[:, None] == np.unique(labels)).astype(float) if classes else labels[:, None]
    rivals = [classical**width for width in WIDTHS]
    return Suitability(
        samples=len(labels),
        spread=float(quantum[np.triu_indices(len(labels), 1)].std()),
        alignment=alignment(quantum, targets),
        classical_alignment=max(alignment(rival, targets) for rival in rivals),
        geometric_difference=geometric_difference(quantum, rivals),
    )


def alignment(kernel: np.ndarray, targets: np.ndarray) -> float:
    """Give the centred kernel-target alignment of Cortes, Mohri and Rostamizadeh, arXiv:1203.0550."""
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
    targets = targets - targets.mean(axis=0)
    norms = np.linalg.norm(centred) * np.linalg.norm(targets.T @ targets)
    return float((targets * (centred @ targets)).sum() / norms) if norms else 0.0


def geometric_difference(quantum: np.ndarray, rivals: list[np.ndarray]) -> float:
    """Give the least of sqrt(‖√Q C⁻¹ √Q‖) over the classical kernels C, as in Huang et al., arXiv:2011.01938.

    Q loses its negative eigenvalues, and is scaled to a mean diagonal of 1.
    """
    from scipy.linalg import eigh

    spectrum, vectors = np.linalg.eigh(quantum)
    spectrum, size = spectrum.clip(0), len(quantum)
    quantum = vectors * (size * spectrum / (spectrum.sum() or 1.0)) @ vectors.T
    largest = [
        eigh(quantum, rival + RIDGE * np.eye(size), eigvals_only=True, subset_by_index=[size - 1] * 2)[0]
        for rival in rivals
    ]
    return float(np.sqrt(min(largest)))
