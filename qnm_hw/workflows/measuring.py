"""The one path from a request to stored counts. Every kind of run takes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.device import Device
from qnm_hw.execution.backends import Backend, choose_backend
from qnm_hw.hashing import RowIndex, derived_seed, digest
from qnm_hw.planning.shots import Allocation, allocate
from qnm_hw.planning.summary import PlanSummary
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, add_pieces, count_pieces, link_pieces, load_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo, RunRecord, add_run, find_run, list_runs
from qnm_hw.store.setups import add_setup, load_setup
from qnm_hw.work import Setup

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True)
class Controls:
    """How to go about a run. None of it changes what is measured."""

    new: bool = False  # measure again, although the counts are stored
    yes: bool = False  # spend QPU time without asking
    confirm: Callable[[PlanSummary], bool] | None = None
    detach: bool = False
    require_hardware: bool = False
    reuse: bool = True  # build on the counts of earlier runs


@dataclass(frozen=True, eq=False)
class Work:
    """The rows of values to measure, and the earlier work that counts toward them."""

    rows: np.ndarray
    record: RunRecord
    weights: np.ndarray | None = None  # relative shots of the rows
    setup_id: int | None = None  # an earlier setup to measure on; otherwise one is compiled
    inherited: Sequence[PieceInfo] = ()
    afresh: np.ndarray | None = None  # marks rows that are measured again whenever any other is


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

    def summary(self) -> PlanSummary:
        waiting = [piece for piece in self.earlier if not piece.done]
        schedule = self.allocation and self.allocation.schedule
        shots = self.allocation.entry_shots * len(self.setup.qubits) if self.allocation else 0
        return PlanSummary(
            run=self.run.id if self.run else None,
            backend=self.setup.backend,
            simulated=self.setup.simulated,
            qubits=self.setup.qubits,
            scales=[template.scale or 1.0 for template in self.setup.templates],
            entries=len(self.rows),
            circuits=sum(p.executions // max(p.shots, 1) for p in waiting)
            + (schedule.rows if schedule else 0),
            jobs=len(waiting) + (schedule.jobs if schedule else 0),
            executions=sum(p.executions for p in waiting)
            + (schedule.rows * schedule.shots if schedule else 0),
            qpu_seconds=sum(p.seconds for p in waiting) + (schedule.seconds if schedule else 0.0),
            reused_qpu_seconds=sum(p.seconds for p in self.earlier if p.done),
            entry_shots=shots,
            entry_error=self.request.span / 2 / shots**0.5 if shots else 0.0,
            max_qpu_seconds=self.request.measure.max_qpu_seconds,
        )


def _setup_key(request: Request, backend: Backend) -> str:
    """It leaves out the calibration, so that tomorrow's cannot buy the counts again."""
    from qnm_hw.circuits.states import fingerprint

    measure = request.measure
    keys = {"tiles", "tile_gap", "zne_scales", "engine", "twirling", "dynamical_decoupling"}
    shots = measure.shots if measure.qpu_seconds is None else None
    settings = [backend.name, backend.simulated, measure.model_dump(include=keys), shots, request.seed]
    return digest(fingerprint(request.circuit), settings, request.variant)


def make_plan(db: Database | None, request: Request, controls: Controls) -> Plan:
    """Stores nothing and submits nothing."""
    measure = request.measure
    backend = choose_backend(measure, controls.require_hardware)
    setup_key = _setup_key(request, backend)
    key = digest(setup_key, request.identity, measure.qpu_seconds)
    if db and not controls.new and (stored := list_runs(db, limit=1, key=key)):
        (run,) = stored
        return Plan(request, setup_key, key, load_setup(db, run.setup_id), pieces_of_run(db, run.id), run)

    work = request.work(setup_key if db and controls.reuse and not controls.new else None)
    device = instance = None
    if db and work.setup_id:
        setup = load_setup(db, work.setup_id)
    else:
        from qnm_hw.planning.templates import compile_setup

        device, instance = backend.device(request.circuit.num_qubits)
        setup = compile_setup(
            request.circuit, measure, device.name if device else backend.name, backend.simulated, device
        )

    index = RowIndex(work.rows)
    weights = np.ones(len(index))
    if work.weights is not None:
        np.maximum.at(weights, index.inverse, work.weights)
    held, earlier = _held_shots(db, setup, work.inherited, index) if db else (np.zeros(len(index)), [])
    if work.afresh is not None and not held.all():
        held[index.inverse[work.afresh]] = 0
    shots, budget = (0, None) if backend.name == "exact" else (measure.shots, measure.qpu_seconds)
    spent = sum(piece.seconds for piece in earlier)
    allocation = allocate(setup, index.rows.shape[1], weights, held, shots, budget, spent)
    return Plan(request, setup_key, key, setup, earlier, None, work, index.rows, allocation, device, instance)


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


def store_plan(db: Database, plan: Plan) -> RunInfo:
    """Store the run and all its pieces in one transaction."""
    if plan.run:
        return plan.run
    assert plan.work and plan.allocation
    setup_id = plan.work.setup_id
    seed = derived_seed(plan.key, count_pieces(db, setup_id) if setup_id else 0)
    with db.writing() as connection:
        setup_id = setup_id or add_setup(connection, plan.setup_key, plan.setup, plan.device, plan.instance)
        run_id = add_run(connection, plan.key, setup_id, plan.work.record)
        own = add_pieces(connection, run_id, plan.setup, plan.allocation.pieces(plan.rows, seed))
        link_pieces(connection, run_id, [*(piece.id for piece in plan.earlier), *own])
    return find_run(db, run_id)


def measure_request(db: Database, request: Request, controls: Controls) -> RunInfo:
    """Find or plan the run, and measure what is missing. It is incomplete only after a detach."""
    with db.lock("planning"):
        run = store_plan(db, make_plan(db, request, controls))
    if not run.complete:
        from qnm_hw.execution.manager import finish_run

        finish_run(db, run, request.measure)
    return find_run(db, run.id)
