"""From counts to a value and a standard error for each row, under every mitigation that applies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qnm_hw.hashing import RowIndex
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.mitigation.screening import Screening, screen
from qnm_hw.mitigation.shifts import Shifts
from qnm_hw.mitigation.sums import Estimate, add_up
from qnm_hw.work import Measured, Setup

__all__ = ["Estimate", "Estimates", "estimate"]


@dataclass(frozen=True, eq=False)
class Estimates:
    by_mitigation: dict[str, Estimate]  # those of `MITIGATIONS` that apply, in its order
    executions: dict[str, int]  # what each mitigation used, calibration included
    scales: list[float]
    by_scale: list[Estimate]  # what is extrapolated: corrected for readout, and for what folding misses
    zne_weights: np.ndarray  # of `by_scale`
    readout: Readout | None  # pooled over all jobs, for every tile
    screening: Screening
    notes: list[str]

    @property
    def rejected_tiles(self) -> dict[int, str]:
        return self.screening.rejected_tiles

    def __getitem__(self, mitigation: str) -> Estimate:
        return self.by_mitigation[mitigation]

    def terms(self, mitigation: str) -> tuple[list[Estimate], np.ndarray]:
        """The estimates, from separate shots, and the weights whose sum is the mitigation's value."""
        if MITIGATIONS[mitigation].extrapolates:
            return self.by_scale, self.zne_weights
        return [self[mitigation]], np.ones(1)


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
        rows: The rows of values that are wanted.
        observables: A weight for each cell of a histogram, as a vector or in a column for each observable.
        extrapolation: "linear" or "richardson".
        screening: An earlier run's; by default it is found from these counts.

    Returns:
        Arrays with a row for each of `rows`, and a column for each observable unless that was a vector.
    """
    index = RowIndex(rows)
    columns = observables.reshape(len(observables), -1).astype(float)
    screening = screening or screen(setup, pieces)
    tiles, notes = screening.kept_tiles(setup), screening.notes(setup)
    totals = add_up(setup, pieces(), index, columns, tiles, screening.rounds)
    corrected = totals.corrected
    if totals.worst_contrast < LEAST_CONTRAST:
        notes.append(
            f"Readout was not corrected: a qubit was misread {(1 - totals.worst_contrast) / 2:.0%} of the "
            "time, which no correction can undo. Measure again on another device."
        )
        corrected = []
    corrections = _Corrections(screening, columns, totals.readout, tiles)
    corrected = [corrections.without_decay(scale) for scale in corrected]

    scales = [template.scale or 1.0 for template in setup.templates][: len(corrected) or 1]
    wanted = (index.inverse, 0) if observables.ndim == 1 else index.inverse
    found, executions = {}, {}
    by_scale, zne_weights = corrected[:1] or [totals.raw], np.ones(1)
    for name, mitigation in MITIGATIONS.items():
        if (mitigation.corrects_readout and not corrected) or (mitigation.extrapolates and len(scales) == 1):
            continue
        weights = mitigation.weights(scales, extrapolation)
        terms = corrected[: len(weights)] if mitigation.corrects_readout else [totals.raw]
        if mitigation.extrapolates:
            terms = corrections.for_extrapolation(terms, scales, weights)
            by_scale, zne_weights = terms, weights
        summed = _weighted_sum(terms, weights)
        found[name], executions[name] = summed[wanted], int(summed.shots.sum())
        if mitigation.corrects_readout and totals.readout:
            executions[name] += int(totals.readout.shots.sum()) // screening.rounds
    by_scale = [scale[wanted] for scale in by_scale]
    return Estimates(found, executions, scales, by_scale, zne_weights, totals.readout, screening, notes)


@dataclass(frozen=True, eq=False)
class _Corrections:
    """Applies a screening's fitted corrections to estimates shaped (rows, observables)."""

    screening: Screening
    observables: np.ndarray
    readout: Readout | None
    tiles: np.ndarray

    @cached_property
    def _weights(self) -> np.ndarray:
        """The screening's samples are raw, so the mean tile's readout correction goes into the weights."""
        assert self.readout
        return self.readout.of_tiles(self.tiles).corrected(self.observables).mean(axis=0)

    def _bias(self, shifts: Shifts, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = [shifts.at(*observable) for observable in zip(values.T, self._weights.T, strict=True)]
        return np.column_stack([bias for bias, _ in found]), np.array([error for _, error in found])

    def without_decay(self, scale: Estimate) -> Estimate:
        if self.screening.decay is None:
            return scale
        bias, error = self._bias(self.screening.decay, scale.value)
        return _moved(scale, scale.value - bias, error)

    def for_extrapolation(
        self, terms: list[Estimate], scales: list[float], weights: np.ndarray
    ) -> list[Estimate]:
        """Move every scale alike. The weights add up to 1, so their sum moves the same way."""
        anchors, curvature = self.screening.anchors, self.screening.curvature
        if anchors:
            lines = [anchors.line(one, weights, self.screening.decay) for one in self.observables.T]
            offset, slope, error = np.transpose(lines)
            stretched = [replace(term, noise=slope * term.noise) for term in terms]
            return [_moved(term, offset + slope * term.value, error) for term in stretched]
        if curvature:
            missed = weights @ np.square(scales)  # 0 for an extrapolation that follows a parabola
            bend, error = self._bias(curvature, np.mean([term.value for term in terms], axis=0))
            return [_moved(term, term.value - missed * bend, missed * error) for term in terms]
        return terms


def _moved(term: Estimate, value: np.ndarray, error: np.ndarray) -> Estimate:
    return replace(term, value=value, fitted=np.broadcast_to(np.hypot(term.fitted, error), value.shape))


def _weighted_sum(terms: list[Estimate], weights: np.ndarray) -> Estimate:
    if len(terms) == 1:
        return terms[0]
    weighted = list(zip(weights, terms, strict=True))
    return Estimate(
        np.asarray(sum(weight * term.value for weight, term in weighted)),
        np.sqrt(sum((weight * term.noise) ** 2 for weight, term in weighted)),
        terms[0].shared,  # all scales share one calibration, and the weights add up to 1
        np.asarray(sum(term.shots for term in terms)),
        terms[0].fitted,
    )
