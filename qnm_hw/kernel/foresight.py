"""Try a completion from landmarks on the noiseless states, before anything is spent."""

import numpy as np

from qnm_hw.kernel.completion import LOSS_SIGMAS, WEAK_DIRECTION, CompletionCheck, CompletionError, worst
from qnm_hw.kernel.fitted import noise_floor
from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.kernel.pairs import Design
from qnm_hw.physics.states import StateFamily

# The trial takes about a second within these.
TRIED_AMPLITUDES = 2**22
FEWEST_TRIED, MOST_TRIED = 64, 500


def can_foresee(family: StateFamily) -> bool:
    """Tell whether the circuit is narrow enough for its completion to be tried without a device."""
    return FEWEST_TRIED << family.circuit.num_qubits <= TRIED_AMPLITUDES


def foresee(family: StateFamily, design: Design, shots: int | None = None) -> CompletionCheck | None:
    """Try the completion on the noiseless states. No estimate depends on the result.

    Args:
        family: The states.
        design: Their samples and landmarks.
        shots: Those planned for a pair of landmarks, over all tiles and rounds. With them, directions
            that would drown in shot noise count as lost.

    Returns:
        The worst view's check. None for a full matrix, or a circuit that is too wide to simulate.
    """
    landmarks, samples = len(design.landmarks), len(design.values) - design.queries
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
