"""Check a design on the noiseless states, before anything is spent. No estimate depends on the result.

The landmarks may be too few to complete the matrix, or the kernel too concentrated for the shots.
"""

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.completion import LOSS_SIGMAS, WEAK_DIRECTION, CompletionCheck, CompletionError, worst
from qnm_hw.kernel.fitted import noise_floor
from qnm_hw.kernel.noiseless import noiseless_overlaps, noiseless_vectors
from qnm_hw.kernel.pairs import Design
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.states import StateFamily
from qnm_hw.text import scientific

# The sizes within which each check takes about a second: of the completion, and of the concentration.
TRIED_AMPLITUDES = 2**22
FEWEST_TRIED, MOST_TRIED = 64, 500
COMPARED_AMPLITUDES = 2**21
FEWEST_COMPARED, MOST_COMPARED = 8, 32

LEAST_SPREAD = 2.0  # in standard errors
# Gates and readout fail at least this share of a noisy backend's shots, so no overlap is free of shot noise.
LEAST_FAILURES = 0.05


def can_foresee(family: StateFamily) -> bool:
    """Tell whether the circuit is narrow enough for its completion to be tried without a device."""
    return FEWEST_TRIED << family.circuit.num_qubits <= TRIED_AMPLITUDES


def foresee(family: StateFamily, design: Design, shots: int | None = None) -> CompletionCheck | None:
    """Try the completion on the noiseless states.

    Args:
        family: The states.
        design: Their samples and landmarks.
        shots: Those planned for a pair of landmarks, over all tiles and rounds. With them, directions
            that would drown in shot noise count as lost.

    Returns:
        The worst view's check. None for a full matrix, or a circuit that is too wide to simulate.
    """
    landmarks, samples = len(design.landmarks), design.known
    if not landmarks or not can_foresee(family):
        return None
    count = min(samples, MOST_TRIED, TRIED_AMPLITUDES >> family.circuit.num_qubits)
    tried = np.linspace(0, samples - 1, count).round().astype(int)
    by_view = np.concatenate([design.landmarks, design.values[tried]]).swapaxes(0, 1)
    return worst([_tried(noiseless_overlaps(family, states), landmarks, shots) for states in by_view])


def require_completable(family: StateFamily, design: Design, shots: int | None = None) -> None:
    """Refuse landmarks that cannot work, before anything is spent. The arguments are those of `foresee`.

    Raises:
        CompletionError: If the completion would miss the samples' overlaps.
    """
    check = foresee(family, design, shots)
    if check is None or check.passed:
        return
    refusal = check.refusal(len(design.landmarks))
    if shots and (with_any_shots := foresee(family, design)) and with_any_shots.passed:
        refusal += " More shots would do too."
    raise CompletionError(f"{refusal} A simulation showed this, and nothing was measured.")


def _tried(overlaps: np.ndarray, landmarks: int, shots: int | None) -> CompletionCheck:
    """Complete true overlaps, whose first rows are the landmarks', and compare."""
    core, truth = overlaps[:landmarks, :landmarks], overlaps[landmarks:, landmarks:]
    spectrum, vectors = np.linalg.eigh(core)
    noise = np.sqrt((core * (1 - core)).clip(0) / shots) if shots else np.zeros_like(core)
    kept = spectrum > WEAK_DIRECTION * noise_floor(noise, spectrum)
    features = overlaps[landmarks:, :landmarks] @ (vectors[:, kept] / np.sqrt(spectrum[kept]))
    missed = truth - features @ features.T
    pairs = len(truth) * (len(truth) + 1) // 2
    # With few shots, a miss is no worse than the noise that measuring the pair itself would have.
    expected = 0.5 / shots**0.5 if shots else 0.0
    loss = ((missed.diagonal() - LOSS_SIGMAS * expected) / truth.diagonal()).clip(0)
    return CompletionCheck(pairs, float(np.sqrt(np.mean(missed**2))), expected, float(loss.max()))


def concentration_warning(
    family: StateFamily, test: OverlapTest, design: Design, shots: int, is_noisy: bool
) -> str | None:
    """Warn if the kernel's values spread too little against the standard error that `shots` give each.

    Returns:
        None if the spread is enough, or if the states are too few or too large to try.
    """
    qubits = family.circuit.num_qubits
    most = MOST_COMPARED
    if qubits <= limits.IDEAL_QUBITS:
        most = min(most, COMPARED_AMPLITUDES >> qubits)
    states = np.random.default_rng(0).permutation(np.unique(design.values[:, 0], axis=0))[:most]
    if len(states) < FEWEST_COMPARED or not shots:
        return None
    try:
        values = _noiseless_values(family, test, states, design.landmarks[:most, 0])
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


def _noiseless_values(
    family: StateFamily, test: OverlapTest, states: np.ndarray, landmarks: np.ndarray
) -> np.ndarray:
    """Give what would be measured. Each column holds values that have to be told apart."""
    if not test.pairwise:
        return noiseless_vectors(family, states).reshape(len(states), -1)
    if len(landmarks):
        return noiseless_overlaps(family, states, landmarks)
    return noiseless_overlaps(family, states)[np.triu_indices(len(states), 1)][:, None]
