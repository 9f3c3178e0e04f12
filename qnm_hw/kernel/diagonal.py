"""Test the diagonal of an inversion-test matrix against its other entries.

A circuit followed by its own inverse cancels coherent errors, or is compiled away. A device's diagonal
can then be near 1 while every other entry is damped. Such a matrix is a kernel of low rank plus a multiple
of the identity, as in probabilistic PCA.

A true kernel of high rank has a remainder on its diagonal too. But states with D outcomes span at most
D² directions, so a remainder e on the diagonal scatters the other entries by at least e/D (the Welch bound).
That is the null hypothesis of a one-sided χ² test. Shot noise adds scatter, and makes the test conservative.
"""

from dataclasses import dataclass

import numpy as np

from qnm_hw.kernel.spectrum import Spectrum

FALSE_ALARMS = 1e-3
# Imports that do not state their width are stored with this many outcomes, so no background is assumed.
UNKNOWN_OUTCOMES = 2**40
ASSUMED_DIRECTIONS = 25  # stands for D² there, since a register of any width could give any matrix
CLOSE = 0.22  # a close neighbour's squared distance, as a share of the median one
LOWEST_SHARE = 0.02  # of the entries; this quantile stands for the least overlap


@dataclass(frozen=True)
class HiddenNoise:
    """Noise that damps the off-diagonal entries, and not the diagonal."""

    excess: float  # of the measured diagonal over the one that the other entries imply
    background: float  # what the noise adds to every entry
    width_known: bool

    @property
    def note(self) -> str:
        note = (
            f"The diagonal hides the noise: it is {self.excess:.2f} higher than the other entries imply. "
            "Denoising ignores it, and restores the other entries to their full size."
        )
        if self.width_known:
            return note
        return f"{note} The test assumed a narrow register; import with --qubits to state the width."


def hidden_noise(
    matrix: np.ndarray, spectrum: Spectrum, offset: float, outcomes: float
) -> HiddenNoise | None:
    """Find noise that the diagonal hides, or None if the other entries agree with it or cannot tell.

    Args:
        matrix: The measured overlaps among the training rows.
        spectrum: That of `matrix - offset`.
        offset: The background that the diagonal suggests.
        outcomes: Of the measured register.
    """
    from scipy.special import chdtr

    excess = float(np.median(spectrum.values))
    for _ in range(3):  # the excess and the rank depend on each other
        rank = spectrum.lowered(excess).rank
        excess = float(spectrum.values[rank:].mean())
    if excess <= 0 or not 2 <= rank <= len(matrix) / 2:
        return None

    known, remainder = outcomes != UNKNOWN_OUTCOMES, spectrum.values[rank:] - excess
    freedom = len(remainder) * (len(remainder) + 1) / 2 - 1
    squares = np.square(remainder).sum() / 2  # of the remainder's entries in one triangle
    least_variance = excess**2 / (outcomes**2 if known else ASSUMED_DIRECTIONS)
    if chdtr(freedom, squares / least_variance) > FALSE_ALARMS:
        return None

    features = spectrum.vectors[:, :rank] * np.sqrt(spectrum.values[:rank] - excess)
    fitted, kept = features @ features.T + offset, matrix.diagonal().mean() - excess
    # Without close neighbours, the fit may miss true directions too, and would be stretched too far.
    if not _has_close_neighbours(fitted, kept):
        return None

    # Depolarising noise fixes the background. Other noise leaves it between 0 and the least overlap.
    least = max(float(np.quantile(fitted, LOWEST_SHARE)), 0.0)
    background = max(1 - kept, 0) / (outcomes - 1)
    is_depolarised = known and background <= least + np.sqrt(squares / freedom)
    return HiddenNoise(excess, background if is_depolarised else least / 2, known)


def _has_close_neighbours(overlaps: np.ndarray, diagonal: float) -> bool:
    """Tell whether each sample's overlap with its nearest neighbour comes close to the `diagonal`."""
    distances = overlaps.diagonal() - 2 * overlaps  # less a term that is the same along each row
    np.fill_diagonal(distances, np.inf)
    nearest = overlaps[np.arange(len(overlaps)), distances.argmin(axis=1)]
    return bool(np.sqrt(np.mean(np.square(diagonal - nearest))) < CLOSE * (diagonal - np.median(overlaps)))
