"""Draw shots from exact probabilities, and let qubits leak between the rounds of an execution."""

from itertools import pairwise

import numpy as np

FEW_OUTCOMES = 16  # up to which comparing with every threshold is quicker than a search


def drawable(probabilities: np.ndarray) -> np.ndarray:
    """Round off the floating-point differences between the routes, so that a seed fixes the counts."""
    rounded = probabilities.round(12).clip(0, 1)
    return rounded / rounded.sum(axis=-1, keepdims=True)


def draw_outcomes(probabilities: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """Replace the last axis, that of the outcomes, by one that holds the outcome of each shot."""
    count = probabilities.shape[-1]
    outcomes = np.zeros((*probabilities.shape[:-1], shots), dtype=np.min_scalar_type(count - 1))
    thresholds = drawable(probabilities).cumsum(axis=-1)[..., :-1].astype(np.float32)
    draws = np.empty(outcomes.shape, dtype=np.float32)
    rng.random(dtype=np.float32, out=draws)
    if count <= FEW_OUTCOMES:
        for k in range(count - 1):
            outcomes += (draws >= thresholds[..., k, None]).view(np.uint8)
    else:
        for index in np.ndindex(outcomes.shape[:-1]):
            outcomes[index] = thresholds[index].searchsorted(draws[index], side="right")
    return outcomes


def leak(outcomes: np.ndarray, bits: int, sticks: float, returns: float, rng: np.random.Generator) -> None:
    """Let qubits that are read as 1 stick there for the following rounds. It changes `outcomes` in place.

    Args:
        outcomes: A contiguous array with the rounds along its first axis.
        bits: How many qubits each outcome holds.
        sticks: The chance that a qubit which is read as 1 leaks.
        returns: The chance that a leaked qubit returns before a round.
        rng: The random generator.
    """
    rounds = outcomes.reshape(len(outcomes), -1)
    stuck = np.zeros_like(rounds[0])
    for earlier, later in pairwise(rounds):
        for mask in (1 << np.arange(bits)).astype(outcomes.dtype):
            sticking = _chosen(len(stuck), sticks, rng)
            stuck[sticking] |= earlier[sticking] & mask
            stuck[_chosen(len(stuck), returns, rng)] &= ~mask
        later |= stuck


def _chosen(size: int, chance: float, rng: np.random.Generator) -> np.ndarray:
    """Choose each of `size` places with a small chance, without a random number for each."""
    return rng.choice(size, rng.binomial(size, chance), replace=False, shuffle=False)
