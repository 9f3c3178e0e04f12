"""The one rule for reuse: a request takes every stored piece that holds one of its rows.

All pieces come from one setup, so that they share their qubits. A piece that was bought under a larger
budget, or for more shots, is left out, so that a result rests on the amount that it names. And a request may
insist on a single run.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qnm_hw.hashing import row_hashes, swapped
from qnm_hw.measure.request import Request
from qnm_hw.spec import Measure
from qnm_hw.store.holdings import RunTerms, runs_on
from qnm_hw.store.pieces import PieceInfo, pieces_of_setup


@dataclass(frozen=True, eq=False)
class Reuse:
    """What one setup holds of a request. Pieces that are still on their way count too."""

    setup_id: int | None  # None if one has to be compiled
    rows: np.ndarray  # as requested, but a pair that is stored in the other order only takes that order
    held: np.ndarray  # for each row, its shots at noise scale 1
    shares: dict[PieceInfo, float] = field(default_factory=dict)  # the part of each piece that serves them


def find_reuse(request: Request) -> Reuse:
    """Choose the setup that holds the most rows, then the most shots, then runs of the same kind."""
    source = request.source
    nothing = Reuse(None, request.rows, np.zeros(len(request.rows)))
    setup_ids = source.setup_ids()
    runs = runs_on(source.db, setup_ids)
    options = [_on_setup(request, id_, [run for run in runs if run.setup_id == id_]) for id_ in setup_ids]

    def merit(option: Reuse) -> tuple[int, float, bool]:
        is_familiar = any((run.setup_id, run.kind) == (option.setup_id, request.record.kind) for run in runs)
        return int(np.count_nonzero(option.held)), float(option.held.sum()), is_familiar

    return max(options, key=merit, default=nothing)


def _amount(table: Mapping[str, Any] | None) -> float:
    """Give the budget or the shots that a `[measure]` table names. No setup has runs of both sorts."""
    if table is None:
        return 0.0
    return table.get("qpu_seconds") or table.get("shots") or Measure.model_fields["shots"].default


def _on_setup(request: Request, setup_id: int, runs: list[RunTerms]) -> Reuse:
    source, rows = request.source, request.rows
    most = _amount(source.measure.as_json())
    affordable = {run.id for run in runs if _amount(run.measure) <= most}
    pieces = [piece for piece in pieces_of_setup(source.db, setup_id) if piece.run_id in affordable]
    if request.from_one_run:
        pieces = _bought_together(request, pieces)
    if source.controls.new or not pieces:
        return Reuse(setup_id, rows, np.zeros(len(rows)))

    by_piece = [source.rows_of(piece) for piece in pieces]
    sizes = np.array([len(hashes) for hashes in by_piece])
    stored, places = np.unique(np.concatenate(by_piece), return_inverse=True)
    shots = np.bincount(places, np.repeat([max(piece.shots, 1) for piece in pieces], sizes))

    def find(wanted: np.ndarray) -> np.ndarray:
        hashes = row_hashes(wanted)
        nearest = np.searchsorted(stored, hashes).clip(max=len(stored) - 1)
        return np.where(stored[nearest] == hashes, nearest, -1)

    found = find(rows)
    if request.are_pairs and (found < 0).any():
        other_order = swapped(rows)
        instead = np.where(found < 0, find(other_order), -1)
        rows, found = np.where((instead >= 0)[:, None], other_order, rows), np.maximum(found, instead)
    is_wanted = np.zeros(len(stored), dtype=bool)
    is_wanted[found[found >= 0]] = True
    useful = np.add.reduceat(is_wanted[places], np.cumsum(sizes) - sizes, dtype=float) / sizes
    shares = {piece: share for piece, share in zip(pieces, useful.tolist(), strict=True) if share}
    return Reuse(setup_id, rows, np.where(found >= 0, shots[found], 0), shares)


def _bought_together(request: Request, pieces: list[PieceInfo]) -> list[PieceInfo]:
    """Keep the pieces of the oldest run that bought every row of the request, if there is one."""
    wanted = row_hashes(request.rows)
    by_run: dict[str, list[PieceInfo]] = {}
    for piece in pieces:
        by_run.setdefault(piece.run_id, []).append(piece)
    for own in by_run.values():
        if np.isin(wanted, np.concatenate([request.source.rows_of(piece) for piece in own])).all():
            return own
    return []
