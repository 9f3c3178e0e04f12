"""From counts to raw, readout-corrected and extrapolated values with standard errors."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from qnm_hw.hashing import RowIndex
from qnm_hw.mitigation.methods import MITIGATIONS, ZNE
from qnm_hw.mitigation.readout import LEAST_CONTRAST, Readout
from qnm_hw.mitigation.screening import Screening, screen
from qnm_hw.work import Counts, Measured, Setup


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays with one entry for each row of values. NaN marks a row that was never measured."""

    value: np.ndarray
    noise: np.ndarray  # the standard error from the row's own shots
    shared: np.ndarray | float  # that from the readout calibration, which rows of one job share
    shots: np.ndarray  # executions, not counting tiles

    @property
    def stderr(self) -> np.ndarray:
        return np.hypot(self.noise, self.shared)

    def __getitem__(self, rows: slice | np.ndarray) -> "Estimate":
        shared = self.shared[rows] if isinstance(self.shared, np.ndarray) else self.shared
        return Estimate(self.value[rows], self.noise[rows], shared, self.shots[rows])


@dataclass(frozen=True, eq=False)
class Estimates:
    by_mitigation: dict[str, Estimate]  # "raw", then "readout" and "zne" where they apply
    executions: dict[str, int]  # what each mitigation used, calibration included
    scales: list[float]
    by_scale: list[Estimate]  # readout-corrected, where that applies
    zne_weights: np.ndarray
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


class _Sums:
    """Sums over shots, which add up across tiles, repeated rows and jobs."""

    def __init__(self, entries: int, observables: np.ndarray) -> None:
        self._observables = observables
        self.total = np.zeros((entries, observables.shape[1]))
        self.squares = np.zeros_like(self.total)
        self.shots = np.zeros(entries)
        self.dispersed = np.zeros(entries)  # shots, each counted with its job's dispersion; 0 if exact

    def add(self, places: np.ndarray, histograms: np.ndarray, weights: np.ndarray, counts: Counts) -> None:
        flat = histograms.reshape(len(places), -1)
        weights = np.broadcast_to(weights, (histograms.shape[1], *weights.shape[-2:])).reshape(
            flat.shape[1], -1
        )
        shots = flat.sum(axis=1)
        self.total[places] += flat @ weights
        self.squares[places] += flat @ weights**2
        self.shots[places] += shots
        self.dispersed[places] += 0 if counts.exact else shots * counts.dispersion

    def estimate(self, order: np.ndarray, tiles: int, shared: np.ndarray | None, squeeze: bool) -> Estimate:
        shots = np.where(self.shots > 0, self.shots, np.nan)[:, None]
        # An imagined shot at each extreme keeps the error above zero when all real shots agree.
        low, high = self._observables.min(axis=0), self._observables.max(axis=0)
        mean = (self.total + low + high) / (shots + 2)
        variance = ((self.squares + low**2 + high**2) / (shots + 2) - mean**2).clip(0)
        pick = (order, 0) if squeeze else order
        return Estimate(
            (self.total / shots)[pick],
            (np.sqrt(variance * self.dispersed[:, None]) / shots)[pick],
            0.0 if shared is None else (np.sqrt(shared) / shots)[pick],
            np.rint(self.shots * (self.dispersed > 0) / tiles).astype(np.int64)[order],
        )


def estimate(
    setup: Setup,
    pieces: Callable[[], Iterable[Measured]],
    rows: np.ndarray,
    observables: np.ndarray,
    extrapolation: str = "linear",
    screening: Screening | Mapping[int, str] | None = None,
) -> Estimates:
    """The mean of each observable for each row of values.

    `observables` holds a weight for each outcome, in one column for each observable or as a vector.
    `rejected` fixes the tiles to leave out; by default they are found from the counts.
    """
    index = RowIndex(rows)
    columns = observables.reshape(len(observables), -1).astype(float)
    if isinstance(screening, Mapping):
        screening = Screening(dict(screening))
    screening = screening or screen(setup, pieces)
    rejected = screening.rejected_tiles
    kept = np.setdiff1d(np.arange(len(setup.measured)), list(rejected))
    notes = [
        f"Tile {tile} (qubits {setup.qubits[tile]}) was left out: {why}." for tile, why in rejected.items()
    ]
    raw = _Sums(len(index), columns)
    scaled = [_Sums(len(index), columns) for _ in setup.templates] if setup.calibration else []
    shared = np.zeros_like(raw.total)
    pooled: Readout | None = None
    worst_contrast = 1.0
    for piece in pieces():
        if setup.calibration:
            whole = Readout.measured(*piece[setup.calibration])
            pooled = pooled + whole if pooled else whole
            readout = whole.of_tiles(kept)
            worst_contrast = min(worst_contrast, readout.contrast.min())
            weights = readout.corrected(columns)
        for number, template in enumerate(setup.templates):
            values, counts = piece[template]
            places, histograms = _merged(index.find(values), counts.histograms[:, kept])
            if not len(places):
                continue
            if number == 0:
                raw.add(places, histograms, columns, counts)
            if scaled:
                scaled[number].add(places, histograms, weights, counts)
                if number == 0:
                    shared[places] += readout.shared_variance(weights, histograms)
    if worst_contrast < LEAST_CONTRAST:
        notes.append(
            f"Readout was not corrected: a qubit was misread {(1 - worst_contrast) / 2:.0%} of the time, "
            "which no correction can undo. Measure again on another device."
        )
        scaled = []

    vector = observables.ndim == 1
    found = {"raw": raw.estimate(index.inverse, len(kept), None, vector)}
    executions = {"raw": round(raw.shots[raw.dispersed > 0].sum() / len(kept))}
    scales = [template.scale or 1.0 for template in setup.templates][: len(scaled) or 1]
    by_scale, zne_weights = [found["raw"]], np.ones(1)
    if scaled and pooled:
        spent = np.cumsum([round(sums.shots.sum() / len(kept)) for sums in scaled]) + int(pooled.shots.sum())
        # Each scale's sums are let go as soon as they are used: a large matrix has millions of entries.
        by_scale = [
            scaled.pop(0).estimate(index.inverse, len(kept), None if k else shared, vector)
            for k in range(len(scales))
        ]
        found["readout"], executions["readout"] = by_scale[0], int(spent[0])
        if len(scales) > 1:
            zne_weights = ZNE.weights(scales, extrapolation)
            found["zne"], executions["zne"] = _extrapolated(by_scale, zne_weights), int(spent[-1])
    return Estimates(found, executions, scales, by_scale, zne_weights, pooled, screening, notes)


def _merged(places: np.ndarray, histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the rows that were not asked for, and add up repeated ones."""
    order = np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]
    distinct, starts = np.unique(places[order], return_index=True)
    wanted = histograms[order].astype(float)
    return distinct, wanted if len(distinct) == len(order) else np.add.reduceat(wanted, starts)


def _extrapolated(by_scale: list[Estimate], weights: np.ndarray) -> Estimate:
    terms = list(zip(weights, by_scale, strict=True))
    return Estimate(
        np.asarray(sum(weight * term.value for weight, term in terms)),
        np.sqrt(sum((weight * term.noise) ** 2 for weight, term in terms)),
        by_scale[0].shared,  # all scales share one calibration, and the weights add up to 1
        np.asarray(sum(term.shots for term in by_scale)),
    )
