"""From counts to a value and a standard error for each row, under every mitigation that applies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qnm_hw.hashing import RowIndex
from qnm_hw.mitigation.chain import ChainState, Mitigation, RunCounts
from qnm_hw.mitigation.extrapolation import zero_noise_weights
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.mitigation.screening import Screening, screen
from qnm_hw.mitigation.shifts import SAMPLE_ROWS
from qnm_hw.mitigation.sums import Estimate, Totals, add_up
from qnm_hw.work import Measured, Setup

__all__ = ["Estimate", "Estimates", "estimate"]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The estimates of some rows under each mitigation, and what they rest on."""

    by_mitigation: dict[str, Estimate]  # those of `MITIGATIONS` that apply, in its order
    executions: dict[str, int]  # what each mitigation used, calibration included
    steps: dict[str, tuple[str, ...]]  # the labels of the steps that each mitigation used
    scales: list[float]
    by_scale: list[Estimate]  # corrected for readout, and for nothing else
    weights: dict[str, np.ndarray]  # of the scales, for each mitigation that extrapolates
    readout: Readout | None  # pooled over all jobs, for every tile
    screening: Screening
    notes: list[str]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator that release 0.2.0 pickled has the weights of one extrapolation, and no steps."""
        if "zne_weights" in state:
            state["weights"] = {"zne": state.pop("zne_weights")} if "zne" in state["by_mitigation"] else {}
            state["steps"] = dict.fromkeys(state["by_mitigation"], ())
        vars(self).update(state)

    @property
    def rejected_tiles(self) -> dict[int, str]:
        return self.screening.rejected_tiles

    def __getitem__(self, mitigation: str) -> Estimate:
        return self.by_mitigation[mitigation]

    def terms(self, mitigation: str) -> tuple[list[Estimate], np.ndarray]:
        """Give estimates from separate shots, and the weights whose sum is the mitigation's value."""
        if mitigation not in self.weights:
            return [self[mitigation]], np.ones(1)
        weights = self.weights[mitigation]
        # The weights add up to 1, so moving every scale by the corrections moves their sum alike.
        corrections = self[mitigation].value - np.tensordot(weights, [s.value for s in self.by_scale], 1)
        return [replace(scale, value=scale.value + corrections) for scale in self.by_scale], weights


def estimate(
    setup: Setup,
    pieces: Callable[[], Iterable[Measured]],
    rows: np.ndarray,
    observables: np.ndarray,
    extrapolation: str = "linear",
    screening: Screening | None = None,
) -> Estimates:
    """Estimate the mean of each observable for each row of values.

    Args:
        setup: The templates that the pieces ran.
        pieces: Gives the counts, afresh for each pass over them.
        rows: The rows of values that are wanted. Corrections are fitted across them, unless `screening`
            comes from an earlier result.
        observables: A weight for each cell of a histogram, as a vector or in a column for each observable.
        extrapolation: "linear", "richardson" or "exponential".
        screening: An earlier run's, for the same observables; by default it is found from these counts.

    Returns:
        Arrays with a row for each of `rows`, and a column for each observable unless that was a vector.
    """
    columns = observables.reshape(len(observables), -1).astype(float)
    screening = screening or screen(setup, pieces)
    index = RowIndex(np.concatenate([rows, setup.anchors.rows(rows.shape[1])]) if setup.anchors else rows)
    places, anchors = np.split(index.inverse, [len(rows)])
    is_wanted = np.bincount(places, minlength=len(index)) > 0
    totals = add_up(setup, pieces(), index, columns, screening.kept_tiles(setup), screening.rounds)
    notes = screening.notes(setup)
    if totals.worst_contrast < LEAST_CONTRAST:
        notes.append(
            f"Readout was not corrected: a qubit was misread {(1 - totals.worst_contrast) / 2:.0%} of the "
            "time, which no correction can undo. Measure again on another device."
        )
        totals = replace(totals, corrected=[])
    sample = _sample(totals, anchors)
    has_anchors = len(anchors) and np.isfinite(totals.raw.value[anchors]).all()
    counts = RunCounts(
        setup, screening, columns, extrapolation, totals, sample, anchors if has_anchors else None
    )

    chains = _Chains(counts)
    wanted = (places, 0) if observables.ndim == 1 else places
    scales = counts.scales.tolist()[: len(totals.corrected) or 1]
    found, executions, steps, weights = {}, {}, {}, {}
    for name, mitigation in MITIGATIONS.items():
        if mitigation.corrects_readout and not totals.corrected:
            continue
        if mitigation.extrapolates and len(scales) == 1:
            continue
        state = chains.run(mitigation)
        found[name], steps[name] = state.estimate[wanted], state.steps
        executions[name] = int(state.estimate.shots[is_wanted].sum())
        if mitigation.corrects_readout and totals.readout:
            executions[name] += int(totals.readout.shots.sum()) // screening.rounds
        notes += [note for note in state.notes if note not in notes]
        if state.extrapolation:
            weights[name] = zero_noise_weights(tuple(scales), state.extrapolation)
    by_scale = [scale[wanted] for scale in totals.corrected or [totals.raw]]
    screening = replace(screening, fits=chains.fits)
    return Estimates(found, executions, steps, scales, by_scale, weights, totals.readout, screening, notes)


def _sample(totals: Totals, anchors: np.ndarray) -> np.ndarray:
    """Choose the measured rows to fit corrections to. They are in the order of their hashes: a fair draw."""
    measured = np.isfinite(totals.raw.value[:, 0])
    entries = measured.copy()
    entries[anchors] = False
    return np.flatnonzero(entries if entries.any() else measured)[:SAMPLE_ROWS]


class _Chains:
    """Runs mitigations on one run's counts. Chains that begin alike share those steps' work and fits."""

    def __init__(self, counts: RunCounts) -> None:
        self._counts = counts
        self._states: dict[str, ChainState] = {}
        self.fits = dict(counts.screening.fits or {})

    def run(self, mitigation: Mitigation) -> ChainState:
        counts = self._counts
        state = ChainState(counts.totals.raw, [counts.totals.raw])
        for step in mitigation.steps:
            labels = (*state.steps, step.label(counts))
            key = ", ".join(labels)
            if key not in self.fits and len(counts.sample):
                self.fits[key] = step.fit(state, counts)
            if self.fits.get(key) is None:
                continue
            if key not in self._states:
                self._states[key] = replace(step.apply(state, counts, self.fits[key]), steps=labels)
            state = self._states[key]
        return state
