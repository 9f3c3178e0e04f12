"""Bit-flip tolerance: on many noisy qubits, count a shot with a few flipped bits as a success.

The idea is that of Agliardi et al., arXiv:2412.07915. It applies to tests whose success is all zeros.
"""

from math import comb

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.kernel.signal import has_signal
from qnm_hw.mitigation.estimates import Estimate

# The tolerance lies this many standard deviations above the flips of a state with itself. At the edge of
# that spread, only states that are all but equal would succeed. Set on the counts of Agliardi et al.
SIGMAS = 5.0
COMPARED_PAIRS = 2_000  # of different states are plenty to tell whether there is a signal


def tolerated_flips(counts: np.ndarray, own: np.ndarray, setting: str | int) -> int:
    """Choose how many flipped bits a success may have.

    Args:
        counts: Shaped (pairs, qubits + 1): each pair's shots by their number of flipped bits.
        own: Which pairs are of a state with itself. They alone set the number.
        setting: A number, "off", "on", or "auto": on only if that finds a signal where there was none.

    Raises:
        InputError: If the number is too large, or "on" has no pair of a state with itself.
    """
    qubits = counts.shape[1] - 1
    if isinstance(setting, int):
        require_fewer_flips(setting, qubits)
        return setting
    if setting == "off" or (setting == "auto" and _has_signal(counts, own, 0)):
        return 0
    if not own.any():
        raise InputError(
            'flips: "on" chooses from the pairs of a state with itself. Add them, or give a number.'
        )
    flips = _from_diagonal(counts[own].sum(axis=0))
    if setting == "on":
        return min(max(flips, 1), qubits - 1)
    return flips if _has_signal(counts, own, flips) else 0


def require_fewer_flips(setting: str | int, qubits: int) -> None:
    """Refuse a number of flips that no shot can exceed."""
    if isinstance(setting, int) and setting >= qubits:
        raise InputError(f"flips: with {setting} of {qubits} bits, every shot succeeds. Allow fewer.")


def outcomes_within(qubits: int, flips: int) -> int:
    """Count the bit strings that have at most this many ones."""
    return sum(comb(qubits, ones) for ones in range(flips + 1))


def tolerance_note(flips: int) -> str:
    """Warn that the values are similarities, and no longer overlaps."""
    return (
        f"Bit-flip tolerance is on: shots with up to {flips} flipped bits count as successes. The values say "
        'how alike two states are, and are no longer their overlaps. flips = "off" gives the overlaps.'
    )


def _from_diagonal(counts: np.ndarray) -> int:
    """Give the flips that let all of these shots succeed, or fewer if random bits would succeed too."""
    qubits, shares = len(counts) - 1, counts / counts.sum()
    mean = shares @ np.arange(qubits + 1)
    spread = np.sqrt(shares @ np.square(np.arange(qubits + 1) - mean))
    by_chance = np.cumsum([comb(qubits, ones) / 2**qubits for ones in range(qubits + 1)])
    best_contrast = (shares.cumsum() - by_chance)[:-1].argmax()
    return int(min(np.ceil(mean + SIGMAS * spread), best_contrast))


def _has_signal(counts: np.ndarray, own: np.ndarray, flips: int) -> bool:
    qubits, shots = counts.shape[1] - 1, counts.sum(axis=1)
    successes = counts[:, : flips + 1].sum(axis=1)
    # As in every estimate, one pseudo-count of each outcome keeps the error above zero.
    share = (successes + 1) / (shots + 2)
    entries = Estimate(successes / shots, np.sqrt(share * (1 - share) / shots), 0.0, shots)
    return has_signal(entries, own, 2**qubits / outcomes_within(qubits, flips), flips)
