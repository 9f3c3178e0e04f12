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
        """Give the RMS distance from scale 1 to no noise, without the part that is shot noise."""
        found, plain = state.estimate[counts.sample], state.by_scale[0][counts.sample]
        squares = (found.value - plain.value) ** 2 - (found.noise**2 - plain.noise**2)
        return np.sqrt(squares.mean(axis=0).clip(0))

    def apply(self, state: ChainState, counts: RunCounts, fit: np.ndarray) -> ChainState:
        value, low, high = (
            state.estimate.value,
            counts.observables.min(axis=0),
            counts.observables.max(axis=0),
        )
        shot_variance = ((high - value) * (value - low)).clip(0)
        variance = (UNFOLDED_SHARE * fit) ** 2 + STRAY_SHARE**2 * counts.setup.templates[
            0
        ].bits * shot_variance
        # Each tile has errors of its own, which average out.
        return replace(state, estimate=state.estimate.shifted(0.0, np.sqrt(variance / len(counts.tiles))))
