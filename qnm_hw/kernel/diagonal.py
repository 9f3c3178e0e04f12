"""Test the diagonal of an inversion-test matrix against its other entries.

A circuit followed by its own inverse cancels coherent errors, or is compiled away. A device's diagonal
can then be near 1 while every other entry is damped. Such a matrix is the damped kernel plus a multiple
of the identity, which lifts all of its eigenvalues alike. An honest kernel of high rank can look much
the same, so the diagonal is trusted unless the other entries plainly speak against it.
"""

from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.spectrum import Spectrum

# Imports that do not state their width are stored with this many outcomes, so no background is assumed.
UNKNOWN_OUTCOMES = 2**40
# These were set on simulated kernels of both kinds. benchmarks/denoising.py tries others.
LEAST_SAMPLES = 16
LEAST_KEPT = 0.35  # of the diagonal, by the other entries
LEAST_SPREAD = 0.05  # standard deviation of the restored overlaps
SIGMAS = 5.0  # of the entries' scatter: the least excess, and the most that an entry may pass the diagonal
NEIGHBOURS = 0.15  # a sample's squared distance from the nearest other, over that from a typical one
LOWEST_SHARE = 0.02  # of the entries; this quantile stands for the least overlap


@dataclass(frozen=True)
class HiddenNoise:
    """What the other entries show, and the diagonal does not."""

    excess: float  # of the measured diagonal over the one that the other entries imply
    background: float  # what the noise adds to every entry

    @property
    def note(self) -> str:
        return (
            f"The diagonal hides the noise: it is {self.excess:.2f} higher than the other entries imply. "
            "Denoising ignores it, and restores the other entries to their full size."
        )


def hidden_noise(
    matrix: np.ndarray, spectrum: Spectrum, offset: float, outcomes: float
) -> HiddenNoise | None:
    """Find noise that the diagonal hides, or None if the other entries agree with it or cannot tell.

    In a kernel of low rank, close neighbours show what a state's overlap with itself would be.

    Args:
        matrix: The measured overlaps among the training rows.
        spectrum: That of `matrix - offset`.
        offset: The background that the diagonal suggests.
        outcomes: Of the measured register.
    """
    if len(matrix) < LEAST_SAMPLES:
        return None
    size, diagonal = len(matrix), matrix.diagonal().mean()
    excess = float(np.median(spectrum.values))
    for _ in range(3):  # the lift and the rank depend on each other
        rank = spectrum.lowered(excess).rank
        excess = float(spectrum.values[rank:].mean())
    kept = diagonal - excess
    if not 2 <= rank <= size / 3 or kept < LEAST_KEPT * diagonal:
        return None

    # States of D outcomes span D² directions, so a true remainder would scatter the entries by excess/D
    # or more. In practice it is several times that.
    known = outcomes != UNKNOWN_OUTCOMES
    scatter = spectrum.values[rank:].std() / np.sqrt(size - rank)
    if excess < scatter * max(outcomes / 2 if known else 0, SIGMAS):
        return None
    if np.triu(matrix, 1).max() > kept + SIGMAS * scatter:
        return None

    features = spectrum.vectors[:, :rank] * np.sqrt(spectrum.values[:rank] - excess)
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    distances = 1 - directions @ directions.T
    nearest = np.partition(distances, 1, axis=1)[:, 1]
    if distances.std() < LEAST_SPREAD or np.median(nearest) > NEIGHBOURS * distances.mean():
        return None

    # Depolarising noise fixes the background. Other noise leaves it between 0 and the least overlap.
    least = max(float(np.quantile(features @ features.T, LOWEST_SHARE)) + offset, 0.0)
    background = max(1 - kept, 0) / (outcomes - 1)
    return HiddenNoise(excess, background if known and background <= least + scatter else least / 2)
