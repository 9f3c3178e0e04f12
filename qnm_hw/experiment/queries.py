"""Measure new states against a stored run's landmarks or samples, and join them to its Gram matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qnm_hw.errors import QnmError
from qnm_hw.hashing import RowIndex, digest, positions
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.pairs import CHECK_PAIRS, Design
from qnm_hw.kernel.stored import KernelRun, stored_estimates
from qnm_hw.measure.budget.shots import Schedule
from qnm_hw.measure.planning import Controls, Request, Work, measure_request
from qnm_hw.mitigation.drift import Drift, undo_drift
from qnm_hw.mitigation.estimates import Estimate, Estimates
from qnm_hw.spec import Measure
from qnm_hw.store.runs import RunInfo, RunRecord, list_runs, load_record

PREDICTION = "prediction"
REFERENCE_WEIGHT = 2  # the reference pairs' shots, against a new pair's


def _joined_design(run: KernelRun, values: np.ndarray) -> tuple[Design, np.ndarray]:
    """The run's design with the new states added, and for each pair the new state in it, or -1."""
    known = len(run.labels)
    design = run.design.with_queries(values)
    slots = np.concatenate([np.stack(pair) for pair in design.pairs], axis=1) - known
    return design, np.where(slots < len(values), slots, -1).max(axis=0).clip(-1)


def _reference_rows(run: KernelRun) -> np.ndarray:
    """Pairs from the training run that are measured again, to show drift."""
    design = run.design
    rows = design.rows()
    among_landmarks = np.concatenate([first for first, _ in design.pairs]) >= len(design.values)
    rows = RowIndex(rows[among_landmarks] if len(design.landmarks) > 1 else rows).rows
    return rows[: 2 * CHECK_PAIRS]  # they are in the order of their hashes, so these are a fair draw


def _matching_measure(run: KernelRun, rows: np.ndarray, weights: np.ndarray) -> Measure:
    """As many shots as a training pair had: the intervals are calibrated for that noise."""
    measure = run.job.measure.changed(backend=run.info.backend)
    if measure.qpu_seconds is None:
        return measure
    schedule = Schedule(run.setup, rows.shape[1], budgeted=True)
    shots = max(int(np.median(run.gram.estimates["raw"].shots)) // schedule.scale_repeats[0], 1)
    return measure.changed(qpu_seconds=schedule.holding(shots, int(weights.sum())).seconds)


def _request(run: KernelRun, values: np.ndarray) -> Request:
    assert run.family
    design, new_state = _joined_design(run, values)
    wanted, reference = design.rows()[new_state >= 0], _reference_rows(run)
    index = RowIndex(np.concatenate([wanted, reference]))
    weights = np.ones(len(index))
    weights[index.inverse[len(wanted) :]] = REFERENCE_WEIGHT
    measure = _matching_measure(run, index.rows, weights)
    job = {"measure": measure.as_json()}
    record = RunRecord(PREDICTION, run.info.name, run.job.seed, job, {"values": values}, run.info.id)
    work = Work(index.rows, record, weights, run.info.setup_id)
    identity = digest(run.info.setup_id, run.design.values, values)
    circuit = measure.test.circuit(run.family)
    return Request(circuit, measure, run.job.seed, identity, lambda _: work, PREDICTION, measure.test.span)


@dataclass(frozen=True, eq=False)
class Queries:
    """New states, each measured in one prediction run together with the reference pairs."""

    run: KernelRun
    values: np.ndarray  # distinct, shaped (states, views, columns)
    batches: list[RunInfo]
    batch_of: np.ndarray

    @classmethod
    def measure(cls, run: KernelRun, values: np.ndarray, controls: Controls) -> "Queries":
        """States that an earlier prediction measured are not measured again."""
        batches: list[RunInfo] = []
        batch_of = np.full(len(values), -1)
        for earlier in [] if controls.new else list_runs(run.db, parent_id=run.info.id, kind=PREDICTION):
            states = load_record(run.db, earlier.id).arrays["values"]
            places = positions(states, values)
            found = places[places >= 0]
            found = found[batch_of[found] < 0]
            if len(found):
                batch_of[found] = len(batches)
                batches.append(
                    earlier if earlier.complete else measure_request(run.db, _request(run, states), controls)
                )
        if (missing := batch_of < 0).any():
            batch_of[missing] = len(batches)
            batches.append(measure_request(run.db, _request(run, values[missing]), controls))
        return cls(run, values, batches, batch_of)

    @cached_property
    def _design(self) -> tuple[Design, np.ndarray]:
        return _joined_design(self.run, self.values)

    @cached_property
    def _estimates(self) -> list[Estimates]:
        """Of the training run, then of each batch: the design's pairs, then the reference pairs."""
        run = self.run
        rows = np.concatenate([self._design[0].rows(), _reference_rows(run)])
        rejected = run.gram.estimates.rejected_tiles
        found = [
            stored_estimates(run.db, info, rows, run.observable, run.learn.extrapolation, rejected)
            for info in (run.info, *self.batches)
        ]
        for info, estimates in zip(self.batches, found[1:], strict=True):
            if set(found[0].by_mitigation) - set(estimates.by_mitigation):
                raise QnmError(f"A qubit's readout failed during run {info.id}. Predict again with --new.")
        return found

    def drift(self, mitigation: str) -> list[Drift]:
        reference = slice(len(self._design[1]), None)
        then, *later = (estimates[mitigation][reference] for estimates in self._estimates)
        return [Drift.between(then, now) for now in later]

    def gram(self, corrected: list[bool]) -> Gram:
        """`corrected` names the batches whose drift is undone."""
        design, new_state = self._design
        source = np.append(self.batch_of, -1)[new_state]
        pairs = len(source)

        def joined(then: Estimate, *later: Estimate) -> Estimate:
            value, noise = then.value[:pairs].copy(), then.noise[:pairs].copy()
            for batch, now in enumerate(later):
                own = np.flatnonzero(source == batch)
                value[own], noise[own] = now.value[own], now.noise[own]
                if corrected[batch]:
                    value[own] = undo_drift(value[own], then.value[pairs:], now.value[pairs:])
            return replace(then[:pairs], value=value, noise=noise)

        first = self._estimates[0]
        by_mitigation = {
            name: joined(*(found[name] for found in self._estimates)) for name in first.by_mitigation
        }
        by_scale = [
            joined(*scale) for scale in zip(*(found.by_scale for found in self._estimates), strict=True)
        ]
        return self.run.gram_of(design, replace(first, by_mitigation=by_mitigation, by_scale=by_scale))
