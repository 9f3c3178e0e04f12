"""From stored counts to the entries of a Gram matrix. It needs no device, account or simulator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.hashing import RowIndex, swapped
from qnm_hw.kernel.flips import tolerated_flips
from qnm_hw.kernel.pairs import Design
from qnm_hw.mitigation.estimates import Estimate, Estimates, estimate
from qnm_hw.mitigation.marginals import Z, estimate_marginals, join_qubits
from qnm_hw.mitigation.methods import RAW
from qnm_hw.mitigation.observables import overlap_weights, within_flips
from qnm_hw.mitigation.screening import Screening
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, load_measured, load_pieces
from qnm_hw.work import Counts, Setup, Template

if TYPE_CHECKING:
    from qnm_hw.physics.states import StateFamily


# The number of tolerated flips is chosen from a sample of a run. Its pairs are shuffled over its jobs.
SAMPLED_PIECES, SAMPLED_PAIRS = 20, 2_000


def setup_without_circuits(backend: str, simulated: bool | None) -> Setup:
    """Describe overlaps that no known circuit gave. A shot's outcome is one bit: a success or a failure."""
    return Setup(backend, simulated, [[]], [[0]], (Template(b"", 1.0, 1, 1, 0.0),), None)


def largest_first(pieces: Iterable[PieceInfo]) -> list[PieceInfo]:
    """Sort the finished pieces by their shots, so that the order of purchase changes no result."""
    return sorted(
        (piece for piece in pieces if piece.done), key=lambda piece: (-piece.executions, piece.seed)
    )


def by_run(pieces: Iterable[PieceInfo]) -> dict[str, list[PieceInfo]]:
    """Group the pieces that are done by the run that bought them, the run with the largest piece first."""
    runs: dict[str, list[PieceInfo]] = {}
    for piece in largest_first(pieces):
        runs.setdefault(piece.run_id, []).append(piece)
    return runs


def entry_estimates(
    db: Database,
    setup: Setup,
    pieces: Sequence[PieceInfo],
    rows: np.ndarray,
    observable: np.ndarray | None,
    extrapolation: str,
    screening: Screening | None = None,
) -> Estimates:
    """Estimate each pair, in the other order if the pieces hold only that. The rest are NaN.

    Without an `observable` the rows are single states, and each qubit's ⟨Z⟩ is estimated.
    """
    counts = partial(load_measured, db, setup, largest_first(pieces))
    if observable is None:
        return estimate_marginals(setup, counts, rows, extrapolation, screening)
    found = estimate(setup, counts, rows, observable, extrapolation, screening)
    absent = np.isnan(found[RAW.name].value).reshape(len(rows), -1).all(axis=1)
    if not absent.any():
        return found
    rows = np.where(absent[:, None], swapped(rows), rows)
    return estimate(setup, counts, rows, observable, extrapolation, screening)


def chosen_flips(db: Database, setup: Setup, pieces: Sequence[PieceInfo], setting: str | int) -> int | None:
    """Choose how many flipped bits a success may have, from the largest run that pairs a state with itself.

    Returns:
        The number, or None if the setting leaves it to counts that these pieces lack.
    """
    template = setup.templates[0]
    for of_one_run in by_run(pieces).values():
        sampled = of_one_run[:SAMPLED_PIECES]
        pubs = (pub for piece in load_pieces(db, setup, sampled) for pub in piece.pubs)
        rows = RowIndex(np.concatenate([pub.values for pub in pubs if pub.template is template])).rows
        own = (rows == swapped(rows)).all(axis=1)
        if own.any() or isinstance(setting, int):
            kept = own | (np.arange(len(rows)) < SAMPLED_PAIRS)
            found = estimate(
                setup, partial(load_measured, db, setup, sampled), rows[kept], within_flips(template)
            )
            raw = found[RAW.name]
            shots = raw.shots[:, None] * template.tiles * template.rounds
            return tolerated_flips(np.diff(raw.value, prepend=0).clip(0) * shots, own[kept], setting)
    return None


def success_weights(setup: Setup, test: OverlapTest, flips: int) -> np.ndarray | None:
    """Give each cell of a histogram the weight whose mean is the overlap, or None for a projected kernel."""
    if not test.pairwise:
        return None
    template = setup.templates[0]
    return within_flips(template)[:, flips] if flips else overlap_weights(template, test)


def exact_estimates(family: StateFamily, design: Design) -> Estimates:
    """Work out the entries of the backend `exact` from the states themselves, which takes no circuits."""
    from qnm_hw.kernel.noiseless import noiseless_overlaps, noiseless_vectors  # loads Qiskit

    if not design.are_pairs:
        vectors = noiseless_vectors(family, design.values.reshape(-1, design.values.shape[2]))
        by_qubit = vectors.transpose(1, 0, 2).reshape(vectors.shape[1], -1)
        return join_qubits([_certain((1 + values) / 2, Z) for values in by_qubit])
    by_view = []
    for view, (first, second) in enumerate(design.pairs):
        states = design.states(view)
        # Most pairs have a landmark in the second slot, so a few columns of the matrix hold them all.
        columns, places = np.unique(second, return_inverse=True)
        others = None if len(columns) == len(states) else states[columns]
        by_view.append(noiseless_overlaps(family, states, others)[first, places])
    return _certain(np.concatenate(by_view), np.array([1.0, 0.0]))


def _certain(value: np.ndarray, observable: np.ndarray) -> Estimates:
    """Give estimates without any error, from the probabilities of the first of two outcomes."""
    rows, setup = np.arange(len(value), dtype=float)[:, None], setup_without_circuits("exact", True)
    piece = {setup.templates[0]: (rows, Counts(np.column_stack([value, 1 - value])[:, None]))}
    return estimate(setup, lambda: [piece], rows, observable)


def combined(parts: Sequence[Estimates], combine: Callable[[Sequence[Estimate]], Estimate]) -> Estimates:
    """Combine the parts' estimates, for each noise scale and for each mitigation that all of them have."""
    names = [name for name in parts[0].by_mitigation if all(name in part.by_mitigation for part in parts)]
    return replace(
        parts[0],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        by_mitigation={name: combine([part[name] for part in parts]) for name in names},
        by_scale=[combine(terms) for terms in zip(*(part.by_scale for part in parts), strict=False)],
    )


def concatenated(parts: Sequence[Estimates], places: np.ndarray) -> Estimates:
    """Pick rows from the parts, which are numbered one part after the other."""
    return combined(parts, lambda terms: Estimate.joined(terms)[places])


def pooled(parts: Sequence[Estimates], places: Sequence[np.ndarray]) -> Estimates:
    """Average estimates from separate runs by their shots. Each part holds the rows at its `places`."""
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate(places)

    def average(terms: Sequence[Estimate]) -> Estimate:
        def summed(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((rows.max() + 1, *values.shape[1:]))
            np.add.at(sums, rows, values)
            return sums

        joined = Estimate.joined(terms)
        shots = summed(joined.shots)
        weights = joined.shots / shots[rows]
        value, fitted = summed(weights * joined.value), summed(weights * joined.fitted)
        noise, shared = (summed((weights * error) ** 2) ** 0.5 for error in (joined.noise, joined.shared))
        return Estimate(value, noise, shared, shots.astype(int), fitted)

    return combined(parts, average)
