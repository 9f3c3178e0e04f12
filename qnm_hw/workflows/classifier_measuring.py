"""A classifier's circuits through the job manager: one template, stored counts, one approval."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.learning.classifier.model import Model
from qnm_hw.learning.classifier.objectives import outcome_classes
from qnm_hw.learning.classifier.settings import Reading
from qnm_hw.planning.shots import Schedule
from qnm_hw.planning.summary import PlanSummary
from qnm_hw.report.classifier import Prediction
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunRecord
from qnm_hw.workflows.measuring import Controls, Request, make_plan
from qnm_hw.workflows.sampling import sample, sampling_request

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

KIND = "classifier"


@dataclass
class Measurer:
    """Measures one model's circuit. For a training, `rounds` holds the circuits of every call to come."""

    model: Model
    measure: Measure
    reading: Reading
    db: str | Path
    controls: Controls
    rounds: Sequence[int] = ()
    spent: list[float] = field(default_factory=list)  # estimated QPU seconds of each call so far
    _approved: bool = False

    def __call__(self, X: np.ndarray, weights: np.ndarray) -> Prediction:
        """Each set of weights with each row."""
        values = self.model.template_rows(X, weights)
        request = self._request(self._store, values)
        controls = self.controls
        if self.rounds:
            controls = replace(controls, yes=self._approved, confirm=self._approval(request))
        observables = outcome_classes(len(self.model.classes))
        sampled = sample(self._store, request, values, observables, controls, self.reading.extrapolation)
        self.spent.append(sampled.run.qpu_seconds)
        found = sampled.estimates.by_mitigation
        return Prediction(
            self.model,
            {name: estimate.value for name, estimate in found.items()},
            {name: estimate.stderr for name, estimate in found.items()},
            self.reading.mitigation if self.reading.mitigation in found else list(found)[-1],
            sampled.run,
            sampled.estimates.notes,
        )

    def plan(self, X: np.ndarray, weights: np.ndarray) -> PlanSummary:
        """The cost of this call or, for a training, the most that all its calls can cost."""
        store = self._store if Path(self.db).expanduser().exists() else None
        return self._summary(store, self._request(store, self.model.template_rows(X, weights)))

    @cached_property
    def _store(self) -> Database:
        return Database(self.db)

    @cached_property
    def _template(self) -> QuantumCircuit:
        from qnm_hw.circuits.states import with_columns

        return with_columns(self.model.circuit())

    def _request(self, store: Database | None, values: np.ndarray) -> Request:
        name = f"training, round {len(self.spent) + 1} of {len(self.rounds)}" if self.rounds else "inference"
        record = RunRecord(KIND, name, self.reading.seed, {}, {})
        request = sampling_request(store, self._template, values, self.measure, record, columns_named=True)
        return replace(request, span=1.0)

    def _summary(self, store: Database | None, request: Request) -> PlanSummary:
        plan = make_plan(store, request, self.controls)
        if not self.rounds:
            return plan.summary()
        shots = 0 if plan.setup.backend == "exact" else self.measure.shots
        empty = Schedule(plan.setup, request.circuit.num_parameters, budgeted=False)
        rounds = self.rounds[len(self.spent) :]
        schedules = [empty.holding(shots, circuits) for circuits in rounds]
        return replace(
            plan.summary(),
            run=None,
            entries=sum(rounds),
            circuits=sum(schedule.rows for schedule in schedules),
            jobs=sum(schedule.jobs for schedule in schedules),
            executions=sum(schedule.rows * schedule.shots for schedule in schedules),
            qpu_seconds=sum(schedule.seconds for schedule in schedules),
            reused_qpu_seconds=sum(self.spent),
        )

    def _approval(self, request: Request) -> Callable[[PlanSummary], bool]:
        """When the first round has to be paid for, approve or refuse all the rest with it."""

        def approve(_one_round: PlanSummary) -> bool:
            whole, controls = self._summary(self._store, request), self.controls
            if (total := whole.qpu_seconds + whole.reused_qpu_seconds) > whole.max_qpu_seconds:
                raise InputError(
                    f"The whole training would take {total:,.0f} s of QPU time on {whole.backend}, over "
                    f"max_qpu_seconds = {whole.max_qpu_seconds:g}. Nothing was sent. Raise the cap, or "
                    "lower shots, measured_steps, batch_size or blocks."
                )
            self._approved = controls.yes or bool(controls.confirm and controls.confirm(whole))
            return self._approved

        return approve
