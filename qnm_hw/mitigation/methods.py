"""The mitigations that a run is analysed under. A new one is one entry in `MITIGATIONS`."""

from dataclasses import replace

from qnm_hw.citations import BRAVYI, MITIQ_PAPER
from qnm_hw.mitigation.anchors import AnchorCorrection
from qnm_hw.mitigation.chain import ChainState, Mitigation, MitigationStep, RunCounts
from qnm_hw.mitigation.curvature import CurvatureCorrection
from qnm_hw.mitigation.extrapolation import Extrapolation
from qnm_hw.mitigation.shifts import Bias
from qnm_hw.mitigation.systematic import SystematicError
from qnm_hw.mitigation.wide import corrected_weights


class ReadoutCorrection(MitigationStep):
    """Take the values that Mitiq's inverse confusion matrices gave while the shots were added up."""

    name = "readout"
    needs_calibration = True
    sentence = "Readout errors were corrected by inverting confusion matrices that were measured in each job"
    references = (BRAVYI, MITIQ_PAPER)

    def apply(self, state: ChainState, counts: RunCounts, fit: bool) -> ChainState:
        return replace(state, estimate=counts.totals.corrected[0], by_scale=counts.totals.corrected)


class DecayCorrection(MitigationStep):
    """Subtract what the rounds that were kept have lost to leakage."""

    name = "round decay"
    sentence = "The mean loss of signal from round to round was fitted and subtracted"

    def fit(self, state: ChainState, counts: RunCounts) -> Bias | None:
        decay, readout = counts.screening.decay, counts.totals.readout
        if decay is None or readout is None:
            return None
        # The rounds were sampled raw, so the mean tile's readout correction goes into the weights.
        kept = readout.of_tiles(counts.tiles)
        if counts.setup.templates[0].wide:
            return decay.bias(corrected_weights(kept.matrices.mean(axis=(0, 1)), counts.observables))
        return decay.bias(kept.corrected(counts.observables).mean(axis=0))

    def apply(self, state: ChainState, counts: RunCounts, fit: Bias) -> ChainState:
        by_scale = [scale.shifted(-fit.at(scale.value), fit.error) for scale in state.by_scale]
        return replace(state, estimate=by_scale[0], by_scale=by_scale)


RAW = Mitigation("raw", "no mitigation")
READOUT = Mitigation("readout", "readout correction", (ReadoutCorrection(), DecayCorrection()))
MITIQ = Mitigation("mitiq", "Mitiq's ZNE", (ReadoutCorrection(), Extrapolation()), for_reference=True)
ZNE = Mitigation(
    "zne",
    "ZNE",
    (*READOUT.steps, Extrapolation(), CurvatureCorrection(), AnchorCorrection(), SystematicError()),
)

# From the plainest to the fullest.
MITIGATIONS = {mitigation.name: mitigation for mitigation in (RAW, READOUT, MITIQ, ZNE)}
