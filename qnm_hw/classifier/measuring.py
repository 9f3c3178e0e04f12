"""A classifier's circuits through the job manager: one template, stored counts, one cap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.classifier.model import Model
from qnm_hw.classifier.objectives import outcome_classes
from qnm_hw.classifier.results import Prediction
from qnm_hw.classifier.settings import Reading
from qnm_hw.errors import QnmError
from qnm_hw.measure.backends import IDEAL
from qnm_hw.measure.budget.shots import Schedule
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.planning import Plan, Request, make_plan
from qnm_hw.measure.sampling import sample, sampling_request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database, existing_database
from qnm_hw.store.runs import RunRecord
from qnm_hw.text import duration

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

STEP = "training"  # the kind of run that a gradient step makes


@dataclass
class Measurer:
    """Measures a model's circuit: each set of weights with each row."""

    model: Model
    measure: Measure
    reading: Reading
    db: str | Path
    controls: Controls
    kind: str = "classifier"

    def __call__(self, X: np.ndarray, weights: np.ndarray) -> Prediction:
        values = self.model.template_rows(X, weights)
        request, observables = self._request(self.store, values), outcome_classes(len(self.model.classes))
        sampled = sample(self.store, request, values, observables, self.controls, self.reading.extrapolation)
        found = sampled.estimates.by_mitigation
        return Prediction(
            self.model.without_noise() if sampled.run.backend in IDEAL else self.model,
            {name: estimate.value for name, estimate in found.items()},
            {name: estimate.stderr for name, estimate in found.items()},
            self.reading.mitigation if self.reading.mitigation in found else list(found)[-1],
            sampled.run,
            sampled.estimates.notes,
        )

    def plan(self, X: np.ndarray, weights: np.ndarray) -> Plan:
        store = existing_database(self.db)
        return make_plan(store, self._request(store, self.model.template_rows(X, weights)), self.controls)

    def most(self, rounds: Sequence[int]) -> PlanSummary:
        """The most that calls with these numbers of circuits can cost, whatever their values."""
        plan = self.plan(np.ones((1, self.model.encoding.features)), np.array([self.model.weights]))
        shots = 0 if plan.setup.backend == "exact" else self.measure.shots
        empty = Schedule(plan.setup, self._template.num_parameters, budgeted=False)
        schedules = [empty.holding(shots, circuits) for circuits in rounds]
        return replace(
            plan.summary(),
            entries=sum(rounds),
            circuits=sum(schedule.rows for schedule in schedules),
            jobs=sum(schedule.jobs for schedule in schedules),
            executions=sum(schedule.rows * schedule.shots for schedule in schedules),
            qpu_seconds=sum(schedule.seconds for schedule in schedules),
            reused_qpu_seconds=0.0,
        )

    @cached_property
    def store(self) -> Database:
        return Database(self.db)

    @cached_property
    def _template(self) -> QuantumCircuit:
        from qnm_hw.physics.states import with_columns

        return with_columns(self.model.circuit())

    def _request(self, store: Database | None, values: np.ndarray) -> Request:
        name = f"{len(values):,} circuits, {len(self.model.classes)} classes"
        record = RunRecord(self.kind, name, self.reading.seed, {}, {})
        request = sampling_request(store, self._template, values, self.measure, record)
        if self.kind == STEP:
            # A repeated step finds its own run. Other steps have other weights, so theirs are not searched.
            work = request.work
            request = replace(request, work=lambda key: replace(work(key), inherited=()))
        return replace(request, span=1.0)


class TrainingMeasurer:
    """A training's calls, approved as a whole when the first of them has to be paid for.

    `rounds` holds the circuits of each call. The last fixes the bias, so it is measured as predictions are.
    The others give gradients, which averaging over steps makes precise enough with few shots and no ZNE.
    """

    def __init__(self, final: Measurer, rounds: Sequence[int], step_shots: int) -> None:
        cheap = final.measure.changed(shots=step_shots, zne_scales=[1])
        self._step, self._final = replace(final, measure=cheap, kind=STEP), final
        self._rounds = list(rounds)  # those still to come
        self._needs_approval = True
        self.qpu_seconds = 0.0

    def __call__(self, X: np.ndarray, weights: np.ndarray) -> Prediction:
        measurer = self._step if len(self._rounds) > 1 else self._final
        if self._needs_approval:
            plan = measurer.plan(X, weights).summary()
            if plan.spends:
                self._approve()
            self._needs_approval = not (plan.spends or plan.simulated)
        found = measurer(X, weights)
        self.qpu_seconds += found.provenance()["qpu_seconds"]
        del self._rounds[0]
        return found

    def plan(self) -> PlanSummary:
        return PlanSummary.total(self._parts())

    def _parts(self) -> list[PlanSummary]:
        *steps, last = self._rounds
        return [self._final.most([last]), *([self._step.most(steps)] if steps else [])]

    def _approve(self) -> None:
        parts, store, controls = self._parts(), self._final.store, self._final.controls
        whole = replace(PlanSummary.total(parts), reused_qpu_seconds=self.qpu_seconds)
        # With each part's own margin: the last job is the longest, and must not be refused after the rest.
        needed = controls.budget.spent(store) + sum(part.least_cap for part in parts)
        if needed > whole.max_qpu_seconds:
            raise QnmError(
                f"Not sent: the whole training would take {duration(whole.qpu_seconds)} of QPU time, over "
                f"what max_qpu_seconds = {whole.max_qpu_seconds:g} leaves. Raise it to {ceil(needed)}, or "
                "lower measured_steps, batch_size, step_shots, shots or blocks."
            )
        controls.approve(store, whole)
