"""A kernel's entries in memory, so that a grid search or a fitted model need not go back to the database."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from qnm_hw.errors import InputError, QnmError
from qnm_hw.hashing import RowIndex, row_hashes, swapped
from qnm_hw.kernel.entries import (
    by_run,
    chosen_flips,
    concatenated,
    entry_estimates,
    exact_estimates,
    pooled,
    success_weights,
)
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.pairs import Design
from qnm_hw.kernel.projected import AnyGram, projected_gram
from qnm_hw.kernel.stored import OVERLAPS, PROJECTED
from qnm_hw.measure.measuring import counts_for
from qnm_hw.measure.request import Compiled, MeasuredCircuit, Request
from qnm_hw.mitigation.estimates import Estimates
from qnm_hw.mitigation.methods import RAW
from qnm_hw.mitigation.screening import Screening, needs_screening
from qnm_hw.progress import log
from qnm_hw.spec import Learn
from qnm_hw.store.pieces import PieceInfo, load_pieces, pieces_of_run, pieces_of_setup
from qnm_hw.store.runs import RunRecord
from qnm_hw.work import Piece, Setup

Chunk = tuple[RowIndex, Estimates]  # some pairs, and their estimates in the index's order


@dataclass(eq=False)
class KernelMemory:
    """The entries that one kernel has read so far, and the setup that they all come from.

    Each run is corrected from its own counts, so a pair's value does not depend on what else was asked for.
    """

    learn: Learn  # its `extrapolation` and `flips` say how counts are read
    compiled: Compiled | None = None
    screening: Screening | None = None  # if it is set, all runs are read with it
    flips: int | None = None  # None until stored counts have settled it
    _chunks: list[Chunk] = field(default_factory=list)
    _undecisive: frozenset[str] = frozenset()  # the runs that cannot change `flips`
    _flips_from: str | None = None  # the run that settled `flips`
    _screenings: dict[str, Screening] | None = None  # of the runs that have been read

    def gram(self, kernel: MeasuredKernel, design: Design) -> AnyGram:
        """Give the design's Gram matrix. Pairs that are neither here nor in the database are measured."""
        if kernel.is_exact and not design.are_pairs:
            return projected_gram(design, exact_estimates(kernel.family, design), self.learn)
        rows, source = design.rows(), kernel.source
        parts, places = self._find(rows)
        while (missing := places < 0).any():  # twice if tolerance comes on, which drops what was read
            # Clones in other processes wait here, and then find these pairs stored.
            with source.db.lock(f"{OVERLAPS}-{source.key[:16]}"):
                self._read(self._request(kernel, design, missing), RowIndex(rows[missing]))
            parts, places = self._find(rows)
        if not design.are_pairs:
            return projected_gram(design, concatenated(parts, places), self.learn)
        if self.flips is None and self.learn.flips == "on" and source.measure.test.whole_register:
            raise InputError(
                'flips: "on" chooses from the pairs of a state with itself. Call evaluate(X) first, or give '
                "a number. The pairs of this call are stored."
            )
        outcomes = 2**kernel.family.circuit.num_qubits if source.measure.test.whole_register else None
        return design.gram(concatenated(parts, places), outcomes, self.flips or 0)

    def mitigated(self, kernel: MeasuredKernel, design: Design, mitigation: str) -> tuple[AnyGram, str]:
        """Give `gram` and the mitigation to read it under, raw without noise, and issue its warnings."""
        gram = self.gram(kernel, design)
        for warning in gram.warnings:
            warnings.warn(warning, stacklevel=4)
        if self.compiled is None or self.compiled.setup.calibration is None:
            return gram, RAW.name
        if mitigation not in gram.estimates.by_mitigation:
            raise QnmError(
                f'A qubit\'s readout failed, so there are no "{mitigation}" overlaps. '
                'The counts are stored: mitigation="raw" reads them.'
            )
        return gram, mitigation

    def request(self, kernel: MeasuredKernel, design: Design) -> Request:
        """Ask for what `gram` would measure now."""
        _, places = self._find(design.rows())
        return self._request(kernel, design, places < 0)

    def limited_to(self, design: Design) -> KernelMemory:
        """Give a memory with this design's entries alone, which it must hold already."""
        index = RowIndex(design.rows())
        return replace(self, _chunks=[(index, concatenated(*self._find(index.rows)))], _screenings=None)

    def for_model(self, kernel: MeasuredKernel, design: Design) -> KernelMemory:
        """Give a memory that corrects new states as it did the training design, which it must hold.

        A prediction has too few pairs to show a bad tile or a bias by themselves.
        """
        if self.screening or not self._screenings:
            return self
        _, pieces = counts_for(self._request(kernel, design, np.ones(len(design.rows()), dtype=bool)))
        screened = [self._screenings[run_id] for run_id in by_run(pieces) if run_id in self._screenings]
        return replace(self.limited_to(design), screening=screened[0])

    def _request(self, kernel: MeasuredKernel, design: Design, wanted: np.ndarray) -> Request:
        name = (
            f"QuantumKernel, {len(design.landmarks)} landmarks" if len(design.landmarks) else "QuantumKernel"
        )
        record = RunRecord(OVERLAPS if design.are_pairs else PROJECTED, name, kernel.source.seed, {}, {})
        return kernel.pinned_to(self.compiled or kernel.source.pinned).request(
            design, record, wanted, warns=bool(wanted.all())
        )

    def _read(self, request: Request, missing: RowIndex) -> None:
        source, db = request.source, request.source.db
        setup_id, pieces = counts_for(request)
        source.controls.budget.submissions(db)  # so that a copy remembers what was spent here
        compiled = self.compiled or Compiled.portable(db, setup_id)
        setup = compiled.setup
        if source.measure.test.whole_register and (self.flips is None or isinstance(self.learn.flips, str)):
            self._settle_flips(source, setup_id, setup)
        hashes = row_hashes(np.concatenate([missing.rows, swapped(missing.rows)]))
        pieces = [piece for piece in pieces if np.isin(source.rows_of(piece), hashes).any()]
        weights = success_weights(setup, source.measure.test, self.flips or 0)
        if self.screening or not needs_screening(setup):
            found = entry_estimates(
                db, setup, pieces, missing.rows, weights, self.learn.extrapolation, self.screening
            )
        else:
            found = self._run_by_run(source, setup, pieces, missing.rows, weights)
        for note in found.notes:
            if not any(note in earlier.notes for _, earlier in self._chunks):
                log.warning("%s", note)
        self.compiled = compiled
        self._add(missing, found)

    def _run_by_run(
        self,
        source: MeasuredCircuit,
        setup: Setup,
        pieces: list[PieceInfo],
        rows: np.ndarray,
        weights: np.ndarray | None,
    ) -> Estimates:
        """Estimate the pairs from each run that holds them, under that run's own screening."""
        db, screenings = source.db, dict(self._screenings or {})

        def held(hashes: np.ndarray, among: Iterable[PieceInfo]) -> np.ndarray:
            return np.isin(hashes, np.concatenate([source.rows_of(piece) for piece in among]))

        rows = np.where(held(row_hashes(rows), pieces)[:, None], rows, swapped(rows))
        hashes, parts, places = row_hashes(rows), [], []
        for run_id, own in by_run(pieces).items():
            here = np.flatnonzero(held(hashes, own))
            if not len(here):
                continue
            wanted = rows[here]
            if run_id not in screenings:  # it is fitted across all of the run's rows, wanted or not
                own = [piece for piece in pieces_of_run(db, run_id) if piece.run_id == run_id and piece.done]
                stored = np.concatenate([_entry_rows(setup, piece) for piece in load_pieces(db, setup, own)])
                wanted = np.concatenate([wanted, stored[~np.isin(row_hashes(stored), hashes[here])]])
            found = entry_estimates(
                db, setup, own, wanted, weights, self.learn.extrapolation, screenings.get(run_id)
            )
            screenings[run_id] = found.screening
            parts.append(found if len(wanted) == len(here) else concatenated([found], np.arange(len(here))))
            places.append(here)
        self._screenings = screenings
        return pooled(parts, places)

    def _settle_flips(self, source: MeasuredCircuit, setup_id: int, setup: Setup) -> None:
        """Choose `flips` from the largest run with a diagonal. Each run is read once: there may be many."""
        if self.screening and self.flips is not None:
            return  # a model keeps what it was trained with
        pieces = pieces_of_setup(source.db, setup_id)
        unfinished = {piece.run_id for piece in pieces if not piece.done}
        runs, flips = by_run(pieces), self.flips
        for run_id, own in runs.items():
            if run_id == self._flips_from:
                break
            if run_id in self._undecisive:
                continue
            if (chosen := chosen_flips(source.db, setup, own, self.learn.flips)) is not None:
                flips, self._flips_from = chosen, run_id
                break
        self._undecisive = frozenset(runs) - unfinished
        if (flips or 0) != (self.flips or 0):
            self._chunks, self._screenings = [], None  # they were read under another tolerance
        self.flips = flips

    def _add(self, index: RowIndex, found: Estimates) -> None:
        """Keep new entries. Chunks of like size are merged, so that adding never sorts everything again."""
        chunks = list(self._chunks)  # other threads may be reading
        while chunks and len(chunks[-1][0]) <= 2 * len(index) and _are_alike(chunks[-1][1], found):
            earlier_index, earlier = chunks.pop()
            index = RowIndex(np.concatenate([earlier_index.rows, index.rows]))
            places = np.empty(len(index), dtype=int)
            places[index.inverse] = np.arange(len(index.inverse))
            found = concatenated([earlier, found], places)
        self._chunks = [*chunks, (index, found)]

    def _find(self, rows: np.ndarray) -> tuple[list[Estimates], np.ndarray]:
        """Give the chunks that hold any of the rows, and each row's place among theirs, or -1."""
        parts, places, start = [], np.full(len(rows), -1), 0
        for index, found in self._chunks:
            missing = np.flatnonzero(places < 0)
            here = index.find(rows[missing])
            if (here >= 0).any():
                places[missing[here >= 0]] = start + here[here >= 0]
                parts.append(found)
                start += len(index)
        return parts, places


def _entry_rows(setup: Setup, piece: Piece) -> np.ndarray:
    return next(pub.values for pub in piece.pubs if pub.template is setup.templates[0])


def _are_alike(first: Estimates, second: Estimates) -> bool:
    """Tell whether both have the same mitigations. A job whose readout failed has raw values only."""
    return first.by_mitigation.keys() == second.by_mitigation.keys()
