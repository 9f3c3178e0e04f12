"""Allow in the error bars for what no noise scale shows.

Folding does not amplify every error in step. A pulse that turns too far cancels against its inverse, and a
wrongly prepared qubit acts on each pair of states in its own way. The counts cannot measure what that
leaves, so it is an assumed uncertainty. Both constants were set on the rough noise model;
benchmarks/zne_coverage.py checks them on other circuits and devices.
"""

from dataclasses import replace

import numpy as np

from qnm_hw.mitigation.chain import ChainState, MitigationStep, RunCounts

UNFOLDED_SHARE = 0.08  # of the run's RMS correction
STRAY_SHARE = 0.004  # of one shot's standard deviation, for each measured qubit


class SystematicError(MitigationStep):
    name = "systematic error"
    sentence = "The error bars of extrapolated values include an assumed systematic error"

    def fit(self, state: ChainState, counts: RunCounts) -> np.ndarray:
        """Give each observable's error, which is the same for all rows."""
        found, plain = state.estimate[counts.sample], state.by_scale[0][counts.sample]
        # The squared distances from scale 1 to no noise, without the part that is shot noise.
        corrections = (found.value - plain.value) ** 2 - (found.noise**2 - plain.noise**2)
        low, high = counts.observables.min(axis=0), counts.observables.max(axis=0)
        shot_variance = ((high - plain.value) * (plain.value - low)).clip(0).mean(axis=0)
        # Miscalibrations differ between tiles and average out. Wrong preparations act alike on all.
        unfolded = UNFOLDED_SHARE**2 * corrections.mean(axis=0).clip(0) / len(counts.tiles)
        return np.sqrt(unfolded + STRAY_SHARE**2 * counts.setup.templates[0].bits * shot_variance)

    def apply(self, state: ChainState, counts: RunCounts, fit: np.ndarray) -> ChainState:
        return replace(state, estimate=state.estimate.shifted(0.0, fit))
