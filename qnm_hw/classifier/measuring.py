"""A classifier's circuits through the job manager: one template, stored counts, one cap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from qnm_hw.classifier.model import Model
from qnm_hw.classifier.objectives import outcome_classes
from qnm_hw.classifier.results import ClassProbabilities
from qnm_hw.experiments.base import Experiment
from qnm_hw.kernel.stored import stored_estimates
from qnm_hw.measure.arguments import Reading
from qnm_hw.measure.backends import EXACT, IDEAL, Backend
from qnm_hw.measure.budget.bills import tariff_of
from qnm_hw.measure.budget.shots import Schedule
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import measure_request
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import MeasuredCircuit, Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunRecord


@dataclass(frozen=True)
class ClassifierExperiment(Experiment):
    """A classifier's circuit, for some rows and weights. Only the model can read a class from its counts."""

    kind: str
    is_training_step: bool

    def request(self, source: MeasuredCircuit, values: np.ndarray, classes: int) -> Request:
        name = f"{len(values):,} circuits, {classes} classes"
        record = RunRecord(self.kind, name, source.seed, {}, {}, auxiliary=self.is_training_step)
        # If steps pooled their counts, a repeated training would reach other weights, and pay for new jobs.
        return Request(source, values, record, span=1.0, from_one_run=self.is_training_step)


CLASSIFICATION = ClassifierExperiment("classifier", is_training_step=False)
TRAINING_STEP = ClassifierExperiment("training", is_training_step=True)


@dataclass(frozen=True)
class Measuring:
    """Where and how a classifier measures."""

    measure: Measure
    reading: Reading
    extrapolation: str
    backend: Backend | None  # one that `measure` cannot name
    db: Path
    controls: Controls


@dataclass
class Measurer:
    """Measures a model's circuit: each set of weights with each row."""

    model: Model
    how: Measuring
    experiment: ClassifierExperiment = CLASSIFICATION

    def __call__(self, X: np.ndarray, weights: np.ndarray) -> ClassProbabilities:
        values = self.model.template_rows(X, weights)
        run, classes = measure_request(self._request(values)), outcome_classes(len(self.model.classes))
        estimates = stored_estimates(self.store, run, values, classes, self.how.extrapolation)
        found = {
            name: estimate
            for name, estimate in estimates.by_mitigation.items()
            if not MITIGATIONS[name].for_reference or name == self.how.reading.mitigation
        }
        return ClassProbabilities(
            self.model.without_noise() if run.backend in IDEAL else self.model,
            {name: estimate.value for name, estimate in found.items()},
            {name: estimate.stderr for name, estimate in found.items()},
            self.how.reading.mitigation if self.how.reading.mitigation in found else list(found)[-1],
            run,
            estimates.notes,
        )

    def plan(self, X: np.ndarray, weights: np.ndarray) -> Plan:
        return make_plan(self._request(self.model.template_rows(X, weights)))

    def most_cost(self, calls: Sequence[int]) -> PlanSummary:
        """Give the most that calls with these numbers of circuits can cost, whatever their values."""
        plan = self.plan(np.ones((1, self.model.encoding.features)), np.array([self.model.weights]))
        setup = plan.compiled.setup
        shots = 0 if setup.backend == EXACT else self.how.measure.shots
        empty = Schedule(setup, self._source.circuit.num_parameters, budgeted=False, measure=self.how.measure)
        empty = replace(empty, tariff=tariff_of(self._source.db, setup))
        summary = PlanSummary.of(setup, self.how.measure.max_qpu_seconds, None, [])
        for circuits in calls:
            summary = summary.plus(empty.holding(shots, circuits))
        first = plan.summary()
        return replace(
            summary, entries=sum(calls), instance=first.instance, allowance_seconds=first.allowance_seconds
        )

    @cached_property
    def store(self) -> Database:
        return Database(self.how.db)

    @cached_property
    def _source(self) -> MeasuredCircuit:
        from qnm_hw.physics.states import with_columns  # loads Qiskit, which the statevector does without

        circuit = with_columns(self.model.circuit())
        how = self.how
        return MeasuredCircuit.open(
            self.store, circuit, how.measure, how.reading.seed, how.controls, backend=how.backend
        )

    def _request(self, values: np.ndarray) -> Request:
        return self.experiment.request(self._source, values, len(self.model.classes))


class TrainingMeasurer:
    """A training's calls, approved as a whole when the first of them has to be paid for.

    `calls` holds the circuits of each call. The last fixes the bias, so it is measured as predictions are.
    The others give gradients, which averaging over steps makes precise enough with few shots and no ZNE.
    """

    def __init__(self, final: Measurer, calls: Sequence[int], step_shots: int) -> None:
        cheap = final.how.measure.changed(shots=step_shots, zne_scales=[1])
        self._final = final
        self._step = replace(final, how=replace(final.how, measure=cheap), experiment=TRAINING_STEP)
        self._calls = list(calls)  # those still to come
        self._needs_approval = True
        self.qpu_seconds = 0.0

    def __call__(self, X: np.ndarray, weights: np.ndarray) -> ClassProbabilities:
        measurer = self._step if len(self._calls) > 1 else self._final
        if self._needs_approval:
            plan = measurer.plan(X, weights).summary()
            if plan.spends:
                whole = replace(self.plan(), reused_qpu_seconds=self.qpu_seconds)
                self._final.how.controls.approve(self._final.store, whole)
            self._needs_approval = not (plan.spends or plan.simulated)
        found = measurer(X, weights)
        self.qpu_seconds += found.provenance()["qpu_seconds"]
        del self._calls[0]
        return found

    def plan(self) -> PlanSummary:
        """Cost the calls that are still to come."""
        *steps, last = self._calls
        costs = [self._final.most_cost([last])]
        if steps:
            costs.append(self._step.most_cost(steps))
        return PlanSummary.total(costs)
