"""The one path from a request to stored counts. Every kind of run takes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.device import Device
from qnm_hw.errors import QnmError
from qnm_hw.hashing import RowIndex, derived_seed, digest
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.budget.shots import Allocation, allocate
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.finishing import finish
from qnm_hw.measure.ibm.login import log_in
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, add_pieces, count_pieces, link_pieces, load_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo, RunRecord, add_run, find_run, list_runs
from qnm_hw.store.setups import add_setup, load_instance, load_setup
from qnm_hw.text import origin
from qnm_hw.work import Setup, to_qpy

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False)
class Work:
    """The rows of values to measure, and the earlier work that counts toward them."""

    rows: np.ndarray
    record: RunRecord
    weights: np.ndarray | None = None  # relative shots of the rows
    setup_id: int | None = None  # an earlier setup to measure on; otherwise one is compiled
    inherited: Sequence[PieceInfo] = ()


@dataclass(frozen=True, eq=False)
class Request:
    circuit: QuantumCircuit  # ends in measurements; its parameters are named after columns
    measure: Measure
    seed: int
    identity: str  # a digest of the values, and of whatever else tells this run from others on the setup
    # Called only if the run is not stored yet, with the setup's key, or None if nothing may be reused.
    work: Callable[[str | None], Work]
    variant: str = ""  # runs share a setup only if this is equal too
    span: float = 2.0  # of the values that one shot can give


@dataclass(frozen=True, eq=False)
class Plan:
    """Either a stored run, or all that is needed to store a new one."""

    request: Request
    setup_key: str
    key: str
    setup: Setup
    earlier: Sequence[PieceInfo]  # stored pieces that belong to the run
    run: RunInfo | None = None
    work: Work | None = None
    rows: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # distinct
    allocation: Allocation | None = None
    device: Device | None = None
    instance: str | None = None
    allowance: float | None = None

    def summary(self) -> PlanSummary:
        cap, run_id = self.request.measure.max_qpu_seconds, self.run.id if self.run else None
        rest = replace(
            PlanSummary.of(self.setup, cap, run_id, self.earlier), allowance_seconds=self.allowance
        )
        if self.allocation is None:
            return rest
        schedule, shots = self.allocation.schedule, self.allocation.entry_shots * len(self.setup.qubits)
        return replace(
            rest,
            entries=len(self.rows),
            circuits=rest.circuits + schedule.rows,
            jobs=rest.jobs + schedule.jobs,
            executions=rest.executions + schedule.rows * schedule.shots,
            qpu_seconds=rest.qpu_seconds + schedule.seconds,
            entry_shots=shots,
            entry_error=self.request.span / 2 / shots**0.5 if shots else 0.0,
        )


def setup_key(request: Request, backend: Backend) -> str:
    """It leaves out the calibration, so that tomorrow's cannot buy the counts again."""
    from qnm_hw.physics.states import fingerprint

    measure = request.measure
    if not backend.simulated:  # spelling out a default must not buy the counts again either
        measure = measure.changed(twirling=measure.twirls, engine="auto")
    keys = {"tiles", "tile_gap", "zne_scales", "engine", "twirling", "dynamical_decoupling"}
    shots = measure.shots if measure.qpu_seconds is None else None
    settings = [backend.name, backend.simulated, measure.model_dump(include=keys), shots, request.seed]
    return digest(fingerprint(request.circuit), settings, request.variant)


def make_plan(db: Database | None, request: Request, controls: Controls) -> Plan:
    """Stores nothing and submits nothing."""
    backend = choose_backend(request.measure, controls.require_hardware)
    plan = None
    if backend.stands_in_for:
        # Without an account, a run that was measured elsewhere still beats a simulation.
        plan = _stored_plan(db, request, Backend(backend.stands_in_for, simulated=False), controls)
        if plan is None:
            controls.warn_once(
                f"There is no IBM Quantum account, so {backend.stands_in_for} is simulated on {backend.name}."
            )
    plan = plan or _stored_plan(db, request, backend, controls) or _new_plan(db, request, backend, controls)
    setup_id = plan.run.setup_id if plan.run else plan.work and plan.work.setup_id
    if db and setup_id and not backend.stands_in_for and plan.summary().spends:
        return replace(plan, allowance=log_in(request.measure, load_instance(db, setup_id)).allowance())
    return plan


def _keys(request: Request, backend: Backend) -> tuple[str, str]:
    key = setup_key(request, backend)
    return key, digest(key, request.identity, request.measure.qpu_seconds)


def _stored_plan(db: Database | None, request: Request, backend: Backend, controls: Controls) -> Plan | None:
    if db is None or controls.new:
        return None
    shared, key = _keys(request, backend)
    for run in list_runs(db, limit=1, key=key):
        return Plan(request, shared, key, load_setup(db, run.setup_id), pieces_of_run(db, run.id), run)
    return None


def _new_plan(db: Database | None, request: Request, backend: Backend, controls: Controls) -> Plan:
    measure = request.measure
    shared, key = _keys(request, backend)
    work = request.work(shared if db and controls.reuse and not controls.new else None)
    device = instance = allowance = None
    if db and work.setup_id:
        setup = load_setup(db, work.setup_id)
        if setup.simulated != backend.simulated:
            raise QnmError(
                f"Counts from {origin(backend.name, backend.simulated)} cannot be added to a run on "
                f"{origin(setup.backend, setup.simulated)}. Use that backend."
                " A device needs an account."
            )
    else:
        from qnm_hw.measure.compile.templates import compile_setup

        if backend.simulated:
            device = backend.model()
        else:
            connection = log_in(measure)
            device = connection.device(backend.name, request.circuit.num_qubits)
            instance, allowance = connection.instance, connection.allowance()
        setup = compile_setup(
            request.circuit, measure, device.name if device else backend.name, backend.simulated, device
        )

    index = RowIndex(work.rows)
    weights = np.ones(len(index))
    if work.weights is not None:
        np.maximum.at(weights, index.inverse, work.weights)
    held, earlier = _held_shots(db, setup, work.inherited, index) if db else (np.zeros(len(index)), [])
    shots, budget = (0, None) if backend.name == "exact" else (measure.shots, measure.qpu_seconds)
    spent = sum(piece.seconds for piece in earlier)
    allocation = allocate(setup, index.rows.shape[1], weights, held, shots, budget, spent)
    rows = index.rows
    return Plan(
        request, shared, key, setup, earlier, None, work, rows, allocation, device, instance, allowance
    )


def _held_shots(
    db: Database, setup: Setup, pieces: Sequence[PieceInfo], index: RowIndex
) -> tuple[np.ndarray, list[PieceInfo]]:
    """The shots at scale 1 that earlier pieces give each row, and the pieces that give any."""
    held, useful = np.zeros(len(index)), []
    for info, piece in zip(pieces, load_pieces(db, setup, pieces), strict=True):
        places = index.find(next(pub.values for pub in piece.pubs if pub.template is setup.templates[0]))
        if (places >= 0).any():
            np.add.at(held, places[places >= 0], max(piece.shots, 1))
            useful.append(info)
    return held, useful


def store_plan(db: Database, plan: Plan, approved: bool = False) -> RunInfo:
    """Store the run and all its pieces in one transaction. Unless `approved`, the manager asks first."""
    if plan.run:
        return plan.run
    assert plan.work and plan.allocation
    setup_id = plan.work.setup_id
    seed = derived_seed(plan.key, count_pieces(db, setup_id) if setup_id else 0)
    with db.writing() as connection:
        setup_id = setup_id or add_setup(
            connection, plan.setup_key, plan.setup, plan.device, plan.instance, to_qpy(plan.request.circuit)
        )
        run_id = add_run(connection, plan.key, setup_id, plan.work.record, approved)
        own = add_pieces(connection, run_id, plan.setup, plan.allocation.pieces(plan.rows, seed))
        link_pieces(connection, run_id, [*(piece.id for piece in plan.earlier), *own])
    return find_run(db, run_id)


def measure_request(db: Database, request: Request, controls: Controls) -> RunInfo:
    """Find or plan the run, and measure what is missing. It is incomplete only after a detach."""
    plan, newest = None, None
    while True:
        with db.lock("planning"):
            # While the user was being asked, another process may have stored the same work.
            newest, before = [run.id for run in list_runs(db, limit=1)], newest
            if plan is None or newest != before:
                plan = make_plan(db, request, controls)
            summary = plan.summary()
            if plan.run or controls.draw(db, summary):
                run = store_plan(db, plan, approved=summary.spends)
                break
        controls.approve(db, summary)
    return finish(db, run, request.measure, controls)
