"""Add up the shots of all tiles, rounds and jobs into a value and an error bar for each row and scale."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from qnm_hw.hashing import RowIndex
from qnm_hw.mitigation.readout import Readout
from qnm_hw.mitigation.wide import corrected_sums
from qnm_hw.work import Counts, Measured, Setup, Template

# A row's overdispersion is shrunk toward its pub's, with this much binomial variance for each round as the
# prior's weight. A row that has as much knows its own variance to about a quarter.
_POOLED_SCATTER = 30.0


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays with one entry for each row of values. NaN marks a row that was never measured."""

    value: np.ndarray
    noise: np.ndarray  # the standard error from the row's own shots
    shared: np.ndarray | float  # that from the readout calibration, which rows of one job share
    shots: np.ndarray  # executions, not counting tiles or rounds
    fitted: np.ndarray | float = 0.0  # that from fitted corrections and from errors that none corrects

    @classmethod
    def joined(
        cls, parts: Sequence["Estimate"], join: Callable[[list[np.ndarray]], np.ndarray] = np.concatenate
    ) -> "Estimate":
        """Join the parts' arrays, by default one after the other."""

        def of_all(name: str) -> np.ndarray:
            return join([np.broadcast_to(getattr(part, name), part.value.shape) for part in parts])

        return cls(*(of_all(field.name) for field in fields(cls)))

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(self.noise**2 + self.shared**2 + self.fitted**2)

    def shifted(self, shift: np.ndarray | float, error: np.ndarray | float) -> "Estimate":
        """Add a correction that has this standard error."""
        fitted = np.broadcast_to(np.hypot(self.fitted, error), self.value.shape)
        return replace(self, value=self.value + shift, fitted=fitted)

    def __getitem__(self, rows: slice | np.ndarray | tuple[np.ndarray, int]) -> "Estimate":
        """Choose rows or, with a pair, rows and one observable."""
        shared, fitted = (e[rows] if isinstance(e, np.ndarray) else e for e in (self.shared, self.fitted))
        shots = self.shots[rows[0] if isinstance(rows, tuple) else rows]
        return Estimate(self.value[rows], self.noise[rows], shared, shots, fitted)


@dataclass(frozen=True, eq=False)
class Totals:
    """The estimates of distinct rows, each shaped (rows, observables)."""

    raw: Estimate  # at scale 1
    corrected: list[Estimate]  # for readout, at each scale; empty without a calibration
    readout: Readout | None  # pooled over all jobs, for every tile
    worst_contrast: float  # of any kept qubit in any job


def add_up(
    setup: Setup,
    pieces: Iterable[Measured],
    index: RowIndex,
    observables: np.ndarray,
    tiles: np.ndarray,
    rounds: int,
) -> Totals:
    """Estimate the observables, shaped (cells, observables), from these tiles and the first `rounds`.

    Each job's counts are corrected by that job's own calibration.
    """
    raw = _Sums(len(index), observables)
    corrected = [_Sums(len(index), observables) for _ in setup.templates] if setup.calibration else []
    pooled: Readout | None = None
    worst_contrast = 1.0
    for whole_piece in pieces:
        piece = {t: (values, counts.first_rounds(rounds)) for t, (values, counts) in whole_piece.items()}
        correction = None
        if setup.calibration:
            readout = Readout.of(setup, piece)
            pooled = pooled + readout if pooled else readout
            correction = _Correction(setup.calibration, readout.of_tiles(tiles), observables)
            worst_contrast = min(worst_contrast, correction.readout.contrast.min())
        for number, template in enumerate(setup.templates):
            values, counts = piece[template]
            shots = _Shots.of(counts, index.find(values), tiles, observables)
            if not len(shots.rows):
                continue
            if number == 0:
                raw.add(shots, *_weighted_sums(shots.histograms.sum(axis=1), observables))
            if correction:
                corrected[number].add(shots, *correction.sums(template, shots, with_variance=number == 0))
    # Each scale's sums are let go as soon as they are used: a large matrix has millions of entries.
    by_scale = [corrected.pop(0).estimate() for _ in range(len(corrected))]
    return Totals(raw.estimate(), by_scale, pooled, worst_contrast)


@dataclass(frozen=True, eq=False)
class _Shots:
    """The part of a pub's counts that is wanted. Rows of one entry follow each other."""

    counts: Counts
    rows: np.ndarray  # of the pub
    tiles: np.ndarray
    entries: np.ndarray  # distinct
    starts: np.ndarray  # each entry's first place in `rows`
    histograms: np.ndarray  # shaped (entries, tiles, cells)
    dispersion: np.ndarray | float  # variance over that of independent shots, for each entry and observable

    @classmethod
    def of(cls, counts: Counts, places: np.ndarray, tiles: np.ndarray, observables: np.ndarray) -> "_Shots":
        """Group the pub's rows by entry. `places` has the entry of each, or -1."""
        rows = np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]
        entries, starts = np.unique(places[rows], return_index=True)
        histograms = _by_entry(counts.histograms[rows][:, tiles].astype(float), starts)
        dispersion: np.ndarray | float = 0.0 if counts.exact else counts.dispersion
        if counts.scatter is not None and counts.rounds > 1:
            dispersion = dispersion * _round_dispersion(counts, rows, starts, observables)
        return cls(counts, rows, tiles, entries, starts, histograms, dispersion)


def _by_entry(by_row: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return by_row if len(starts) == len(by_row) else np.add.reduceat(by_row, starts)


def _round_dispersion(
    counts: Counts, rows: np.ndarray, starts: np.ndarray, observables: np.ndarray
) -> np.ndarray | float:
    """Give the variance between executions, over what it would be if their rounds were independent.

    It is exact for an observable that singles out one outcome. Otherwise it is the mean over the outcomes
    that set the observable apart.
    """
    assert counts.scatter is not None
    executions = counts.executions // len(counts.histograms)
    if executions < 2:
        return float(counts.rounds)  # nothing shows that the rounds differ at all
    importance = np.square(observables - np.median(observables, axis=0))
    importance /= importance.max(axis=0).clip(np.finfo(float).tiny)
    histograms, shots = counts.histograms, executions * counts.rounds
    binomial = histograms.sum(axis=1) - np.einsum("rtc,rtc->rc", histograms, histograms, dtype=float) / shots
    expected = binomial @ importance * shots / (shots - 1)
    observed = counts.scatter[-1] @ importance * executions / (executions - 1)
    prior = _POOLED_SCATTER * counts.rounds
    pooled = (observed.sum(axis=0) + 1) / (expected.sum(axis=0) + 1)
    own = (_by_entry(observed[rows], starts) + prior * pooled) / (_by_entry(expected[rows], starts) + prior)
    return own.clip(1)


def _weighted_sums(histograms: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return histograms @ weights, histograms @ weights**2


class _Correction:
    """One job's readout correction of the observables."""

    def __init__(self, calibration: Template, readout: Readout, observables: np.ndarray) -> None:
        self.readout, self._observables = readout, observables
        self._weights = None if calibration.wide else readout.corrected(observables)

    def sums(
        self, template: Template, shots: _Shots, with_variance: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Give each entry's sum, its sum of squares, and what the calibration adds to the sum's variance."""
        if self._weights is None:
            return self._wide_sums(template, shots)
        flat = shots.histograms.reshape(len(shots.entries), -1)
        total, squares = _weighted_sums(flat, self._weights.reshape(flat.shape[1], -1))
        variance = self.readout.shared_variance(self._weights, shots.histograms) if with_variance else None
        return total, squares, variance

    def _wide_sums(self, template: Template, shots: _Shots) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        observables, size = self._observables, self._observables.shape[1]
        # An error in any qubit's misreading rate moves that share of the shots by one flip.
        steps = np.diff(observables, axis=0, append=observables[-1:])
        weights = np.hstack([observables, steps])
        found = np.zeros((3, len(shots.entries), size))
        inverses, variances = np.linalg.pinv(self.readout.matrices), self.readout.variances
        for kept, tile in enumerate(shots.tiles):
            by_row = corrected_sums(template, shots.counts, shots.rows, tile, inverses[kept], weights)
            total, squares = (_by_entry(sums, shots.starts) for sums in by_row)
            shared = total[:, size:] ** 2 * (variances[kept, :, 0] / self.readout.contrast[kept] ** 2).sum()
            found += total[:, :size], squares[:, :size], shared
        return found[0], found[1], found[2]


class _Sums:
    """Sums over shots, which add up across tiles, repeated rows and jobs."""

    def __init__(self, entries: int, observables: np.ndarray) -> None:
        self._observables = observables
        self._total = np.zeros((entries, observables.shape[1]))
        self._squares = np.zeros(self._total.shape)
        self._dispersed = np.zeros(self._total.shape)  # shots, each counted with its dispersion
        self._shared: np.ndarray | None = None
        self._shots = np.zeros(entries)
        self._executions = np.zeros(entries, dtype=np.int64)

    def add(
        self, shots: _Shots, total: np.ndarray, squares: np.ndarray, shared: np.ndarray | None = None
    ) -> None:
        entries, number = shots.entries, shots.histograms.sum(axis=(1, 2))
        self._total[entries] += total
        self._squares[entries] += squares
        self._shots[entries] += number
        self._dispersed[entries] += number[:, None] * shots.dispersion
        if not shots.counts.exact:
            self._executions[entries] += shots.histograms[:, 0].sum(axis=1).astype(int) // shots.counts.rounds
        if shared is not None:
            if self._shared is None:
                self._shared = np.zeros(self._total.shape)
            self._shared[entries] += shared

    def estimate(self) -> Estimate:
        shots = np.where(self._shots > 0, self._shots, np.nan)[:, None]
        # A pseudo-count at each extreme keeps the error above zero when all real shots agree.
        low, high = self._observables.min(axis=0), self._observables.max(axis=0)
        mean = (self._total + low + high) / (shots + 2)
        variance = ((self._squares + low**2 + high**2) / (shots + 2) - mean**2).clip(0)
        shared = 0.0 if self._shared is None else np.sqrt(self._shared) / shots
        noise = np.sqrt(variance * self._dispersed) / shots
        return Estimate(self._total / shots, noise, shared, self._executions)
