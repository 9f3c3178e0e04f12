"""Measure new states against a stored run's landmarks or samples, and join them to its Gram matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from qnm_hw.errors import QnmError
from qnm_hw.experiments.base import Experiment
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.entries import combined, exact_estimates
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.pairs import CHECK_PAIRS, Design
from qnm_hw.kernel.projected import AnyGram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.backends import Backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import counts_for
from qnm_hw.measure.planning import make_plan
from qnm_hw.measure.request import Compiled, Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.drift import Drift, undo_drift
from qnm_hw.mitigation.estimates import Estimate, Estimates
from qnm_hw.mitigation.methods import RAW
from qnm_hw.store.pieces import PieceInfo, pieces_of_run
from qnm_hw.store.runs import RunInfo, RunRecord, find_run

NO_DRIFT = Drift(pairs=0, rms_change=0.0, expected=0.0, detected=False)


@dataclass(frozen=True, eq=False)
class Queries:
    """New states, and the counts that hold their pairs. A batch is the part of them that one run measured."""

    run: KernelRun
    values: np.ndarray  # distinct, shaped (states, views, columns)
    pieces: Sequence[PieceInfo]

    @classmethod
    def measure(cls, run: KernelRun, values: np.ndarray, controls: Controls) -> Queries:
        """Measure the states' pairs that are not stored, on the run's own qubits and with its shots."""
        if run.is_exact:
            return cls(run, values, [])
        return cls(run, values, counts_for(PREDICTION.request(run, values, controls))[1])

    @staticmethod
    def plan(run: KernelRun, values: np.ndarray, controls: Controls) -> PlanSummary:
        """Cost what `measure` would measure now."""
        return make_plan(PREDICTION.request(run, values, controls)).summary()

    @property
    def batches(self) -> list[RunInfo]:
        """The runs that measured the states, the oldest first. On `exact` that is the training run."""
        return [find_run(self.run.db, run_id) for run_id in self._batches] or [self.run.info]

    @cached_property
    def batch_of(self) -> np.ndarray:
        """For each state, the batch that gave it the most shots."""
        if not self._batches:
            return np.zeros(len(self.values), dtype=int)
        states = self._state_of_pair[self._state_of_pair >= 0]
        shots = [
            np.bincount(states, _row_shots(found[RAW.name])[: len(states)])
            for found in self._batches.values()
        ]
        return np.argmax(shots, axis=0)

    def drift(self, mitigation: str) -> list[Drift]:
        """Compare each batch's reference pairs with the training run's. A batch without any has 0 pairs."""
        found = []
        for run_id, estimates in self._batches.items():
            then, now = self._references(self.run.gram.estimates[mitigation], estimates[mitigation])
            is_later = run_id not in self._training_runs
            found.append(Drift.between(then, now) if is_later and len(now.value) else NO_DRIFT)
        return found or [NO_DRIFT]

    def gram(self, corrected: Sequence[bool]) -> AnyGram:
        """Give the run's Gram matrix with the new states, after undoing the `corrected` batches' drift."""
        design, is_new = self._design, self._state_of_pair >= 0
        if self.run.is_exact:
            assert self.run.family
            return self.run.gram_of(design, exact_estimates(self.run.family, design))
        new_pairs = np.count_nonzero(is_new)
        # The run's own pairs keep their order among the new ones.
        places = np.where(is_new, 0, np.cumsum(~is_new) - 1)

        def join(terms: Sequence[Estimate]) -> Estimate:
            then, *batches = terms
            parts = []
            for now, undo in zip(batches, corrected, strict=True):
                part = now[:new_pairs]
                if undo:
                    before, after = self._references(then, now)
                    part = replace(part, value=undo_drift(part.value, before.value, after.value))
                parts.append(part)
            return _with_entries(then[places], is_new, _pooled(parts))

        return self.run.gram_of(design, combined([self.run.gram.estimates, *self._batches.values()], join))

    @cached_property
    def _design(self) -> Design:
        return self.run.design.with_queries(self.values)

    @cached_property
    def _state_of_pair(self) -> np.ndarray:
        return self._design.query_of_row()

    @cached_property
    def _training_runs(self) -> set[str]:
        return {piece.run_id for piece in pieces_of_run(self.run.db, self.run.info.id)}

    @cached_property
    def _batches(self) -> dict[str, Estimates]:
        """By run: the new states' pairs, then the reference pairs. What a run did not measure is NaN."""
        run, is_new = self.run, self._state_of_pair >= 0
        rows = np.concatenate([self._design.rows()[is_new], run.design.rows()[_reference_pairs(run)]])
        known, batches = run.gram.estimates, {}
        for run_id in dict.fromkeys(piece.run_id for piece in self.pieces):
            found = run.estimates_from([piece for piece in self.pieces if piece.run_id == run_id], rows)
            holds_new = np.isfinite(found[RAW.name].value[: is_new.sum()]).any()
            if holds_new and known.by_mitigation.keys() <= found.by_mitigation.keys():
                batches[run_id] = found
        covered = sum(found[RAW.name].shots[: is_new.sum()] for found in batches.values())
        if self.pieces and not np.all(covered):
            raise QnmError(
                "A qubit's readout failed while these states were measured. Predict again with --new."
            )
        return batches

    def _references(self, then: Estimate, now: Estimate) -> tuple[Estimate, Estimate]:
        """Give the reference pairs that a batch measured: as they were in training, and in the batch."""
        pairs = _reference_pairs(self.run)
        now = now[len(now.value) - len(pairs) :]
        measured = np.isfinite(now.value).reshape(len(pairs), -1).all(axis=1)
        return _flat(then[pairs[measured]]), _flat(now[measured])


def _reference_pairs(run: KernelRun) -> np.ndarray:
    """Choose the places, among the run's pairs, of those that are measured again to show drift."""
    design = run.design
    places = np.arange(len(design.weights()))
    if len(design.landmarks) > 1:
        places = places[np.concatenate([first for first, _ in design.pairs]) >= len(design.values)]
    # An index orders its rows by their hashes, so the first ones are a random sample.
    _, first = np.unique(RowIndex(design.rows()[places]).inverse, return_index=True)
    return places[first[: 2 * CHECK_PAIRS]]


class PredictionExperiment(Experiment):
    """New states against a stored run's, on its qubits. `predict` analyses them together with that run."""

    def request(self, run: KernelRun, values: np.ndarray, controls: Controls) -> Request:
        assert run.family
        info, measure = run.info, run.job.measure.changed(backend=run.info.backend)
        backend = Backend(info.backend, bool(info.simulated))
        kernel = MeasuredKernel.open(run.db, run.family, measure, run.record.seed, controls, backend)
        source = kernel.pinned_to(Compiled.stored(run.db, info.setup_id)).source
        design = run.design.with_queries(values)
        rows = design.rows()[design.query_of_row() >= 0]
        # As many shots as a training pair had: the intervals are calibrated for that noise.
        shots = int(np.median(run.gram.estimates[RAW.name].shots)) if measure.qpu_seconds else None
        return Request(
            source,
            rows,
            RunRecord(
                "prediction", info.name, run.record.seed, {}, {"values": values}, info.id, auxiliary=True
            ),
            weights=np.zeros(len(rows)) if run.is_exact else None,
            are_pairs=design.are_pairs,
            references=run.design.rows()[_reference_pairs(run)],
            shots=shots,
            span=measure.test.span,
        )


PREDICTION = PredictionExperiment()


def _row_shots(estimate: Estimate) -> np.ndarray:
    """Give each row's shots. A projected kernel has a column for each qubit."""
    return estimate.shots.reshape(len(estimate.shots), -1)[:, 0]


def _flat(estimate: Estimate) -> Estimate:
    """Put a projected kernel's columns into one."""
    shape = estimate.value.shape
    return Estimate(*(np.broadcast_to(getattr(estimate, f.name), shape).ravel() for f in fields(Estimate)))


def _pooled(parts: Sequence[Estimate]) -> Estimate:
    """Average estimates of the same pairs by their shots."""
    shots = np.array([part.shots for part in parts])
    weights = shots / shots.sum(axis=0)

    def weighted(name: str) -> np.ndarray:
        arrays = [np.broadcast_to(getattr(part, name), part.value.shape) for part in parts]
        return weights * np.nan_to_num(arrays)

    return replace(
        parts[0],
        value=weighted("value").sum(axis=0),
        noise=np.linalg.norm(weighted("noise"), axis=0),
        shared=np.linalg.norm(weighted("shared"), axis=0),
        shots=shots.sum(axis=0),
    )


def _with_entries(whole: Estimate, chosen: np.ndarray, part: Estimate) -> Estimate:
    """Put the part in place of the chosen entries."""
    arrays = {}
    for name in ("value", "noise", "shared", "shots"):
        arrays[name] = np.broadcast_to(getattr(whole, name), whole.value.shape).copy()
        arrays[name][chosen] = getattr(part, name)
    return replace(whole, **arrays)
