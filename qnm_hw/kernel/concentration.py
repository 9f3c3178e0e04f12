"""Foresee, from noiseless states, that a kernel's values would be too alike for the shots to tell apart."""

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.noiseless import noiseless_overlaps, noiseless_vectors
from qnm_hw.kernel.pairs import Design
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.states import StateFamily
from qnm_hw.text import scientific

FEWEST_TRIED, MOST_TRIED = 8, 32  # samples
TRIED_AMPLITUDES = 2**21  # about a second of state vectors
LEAST_SPREAD = 2.0  # in standard errors
# Gates and readout fail at least this share of a noisy backend's shots, so no overlap is free of shot noise.
LEAST_FAILURES = 0.05


def concentration_warning(
    family: StateFamily, test: OverlapTest, design: Design, shots: int, is_noisy: bool
) -> str | None:
    """Compare the spread of the values with the standard error that `shots` give each.

    Returns:
        None if the spread is enough, or if the states are too few or too large to try.
    """
    qubits = family.circuit.num_qubits
    most = MOST_TRIED if qubits > limits.IDEAL_QUBITS else min(MOST_TRIED, TRIED_AMPLITUDES >> qubits)
    states = np.random.default_rng(0).permutation(np.unique(design.values[:, 0], axis=0))[:most]
    if len(states) < FEWEST_TRIED or not shots:
        return None
    try:
        values = _values(family, test, states, design.landmarks[:most, 0])
    except InputError:
        return None
    spread = float(np.sqrt(values.var(axis=0).mean()))
    successes = (values - test.failure) / test.span
    if is_noisy:
        successes = successes.clip(LEAST_FAILURES if test.failure else 0, 1 - LEAST_FAILURES)
    error = test.span * float(np.sqrt(max((successes * (1 - successes)).mean(), 1 / shots) / shots))
    if spread >= LEAST_SPREAD * error:
        return None
    # States that have moved apart leave overlaps and Bloch vectors near 0.
    is_scattered = np.abs(values).mean() < (0.5 if test.pairwise else 0.2)
    return (
        f"The {'overlaps' if test.pairwise else 'Bloch vectors'} are too alike for these shots to tell "
        f"apart: without noise they spread by {scientific(spread)}, and {shots:,} shots give each an error "
        f"of {scientific(error)}. Use a {'smaller' if is_scattered else 'larger'} scale for the features, or "
        "more shots. A sweep of scale on the backend exact is free."
    )


def _values(family: StateFamily, test: OverlapTest, states: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Give what would be measured. Each column holds values that have to be told apart."""
    if not test.pairwise:
        return noiseless_vectors(family, states).reshape(len(states), -1)
    if len(landmarks):
        return noiseless_overlaps(family, states, landmarks)
    return noiseless_overlaps(family, states)[np.triu_indices(len(states), 1)][:, None]
