"""From a request to a plan: what is stored already, and the jobs that would measure the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex, derived_seed
from qnm_hw.measure.backends import EXACT
from qnm_hw.measure.budget.bills import tariff_of
from qnm_hw.measure.budget.shots import Allocation, allocate
from qnm_hw.measure.findings import check_advice, latest_findings
from qnm_hw.measure.ibm.account import Instance, has_account
from qnm_hw.measure.ibm.dry_run import DryRun, dry_run
from qnm_hw.measure.ibm.login import kept_instance, log_in
from qnm_hw.measure.ibm.usage import Allowance
from qnm_hw.measure.request import Compiled, MeasuredCircuit, Request
from qnm_hw.measure.reuse import Reuse, find_reuse
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.store.holdings import newest_run_id
from qnm_hw.store.pieces import PieceInfo, load_pieces, pieces_of_run
from qnm_hw.store.probes import recent_memory
from qnm_hw.store.runs import RunInfo, list_runs
from qnm_hw.work import Piece, Setup, to_qpy

REFERENCE_WEIGHT = 2  # the shots of a reference row, against an ordinary one's


@dataclass(frozen=True, eq=False)
class Purchase:
    """The new jobs of a plan."""

    rows: np.ndarray  # distinct
    allocation: Allocation
    seed: int

    def pieces(self) -> Iterator[Piece]:
        return self.allocation.pieces(self.rows, self.seed)


@dataclass(frozen=True, eq=False)
class Plan:
    """How a request would be answered: by a stored run, or by stored pieces and a purchase."""

    request: Request
    compiled: Compiled
    reused: Mapping[PieceInfo, float]  # stored pieces, and the part of each that serves the request
    run: RunInfo | None = None
    purchase: Purchase | None = None  # None if nothing is missing
    instance: Instance | None = None  # who is billed; None if nothing is to pay, or there is no account
    allowance: Allowance | None = None
    advice: Sequence[str] = ()  # about the device's check
    warning: str | None = None  # that the purchase may be of little use
    newest_run: str | None = None  # in the database, when the plan was made

    @property
    def is_measured(self) -> bool:
        """Whether every count is stored already."""
        return self.purchase is None and all(piece.done for piece in self.reused)

    def summary(self, simulating: bool = False) -> PlanSummary:
        """Work out the cost that the user sees before anything is sent. `simulating` adds the CPU time."""
        setup, run_id = self.compiled.setup, self.run.id if self.run else None
        stored = sum(piece.seconds * share for piece, share in self.reused.items() if piece.done)
        rest = replace(
            PlanSummary.of(setup, self.request.source.measure.max_qpu_seconds, run_id, list(self.reused)),
            reused_qpu_seconds=stored,
            advice=[*filter(None, [self.warning]), *self.advice],
            instance=str(self.instance) if self.instance else None,
            allowance_seconds=self.allowance.seconds if self.allowance else None,
            allowance_units=self.allowance.units if self.allowance else None,
        )
        if self.purchase is None:
            return rest
        allocation = self.purchase.allocation
        whole = replace(
            rest.plus(allocation.schedule),
            simulation_seconds=self.simulation_seconds() if simulating else 0.0,
        )
        if self.request.span is None:
            return whole
        shots = allocation.entry_shots * len(setup.qubits) * rest.rounds
        error = self.request.span / 2 / shots**0.5 if shots else 0.0
        return replace(whole, entries=len(self.purchase.rows), entry_shots=shots, entry_error=error)

    def simulation_seconds(self) -> float:
        """Estimate how long this machine takes to simulate the purchase.

        Raises:
            InputError: The circuit cannot be simulated, or that would take days.
        """
        source, compiled = self.request.source, self.compiled
        if not (self.purchase and compiled.setup.simulated):
            return 0.0
        if compiled.id:
            compiled = Compiled.portable(source.db, compiled.id)
        return compiled.simulation_seconds(
            source.measure, self.purchase.pieces(), self.purchase.allocation.schedule.jobs
        )

    def dry_run(self) -> DryRun:
        """Have the service check and price the first job that is still to do. That costs nothing."""
        source, setup = self.request.source, self.compiled.setup
        waiting = load_pieces(source.db, setup, [piece for piece in self.reused if not piece.done])
        piece = next(self.purchase.pieces() if self.purchase else waiting, None)
        if setup.simulated or piece is None:
            why = f"{setup.backend} is a simulator" if setup.simulated else "every count is stored"
            raise InputError(f"--dry-run: there is no job to show to IBM's service, because {why}.")
        return dry_run(source.measure, setup.backend, self.instance.crn if self.instance else None, piece)


def make_plan(request: Request) -> Plan:
    """Find the request's run, or plan a new one. Nothing is stored or submitted."""
    source = request.source
    if device := source.backend.stands_in_for:
        source.controls.warn_once(
            f"There is no IBM Quantum account, so {device} is simulated on {source.backend.name}."
        )
    newest_run = newest_run_id(source.db)
    plan = replace(_stored_plan(request) or _new_plan(request), newest_run=newest_run)
    if plan.summary().spends and has_account(source.measure.account, source.measure.instance):
        kept = kept_instance(source.db, plan.run, source.measure) if plan.run else None
        connection = log_in(source.measure, kept)
        device = plan.compiled.setup.backend
        return replace(
            plan,
            instance=connection.billed_for(device),
            allowance=connection.remaining(device),
            advice=check_advice(source.db, plan.compiled.setup, plan.summary().qpu_seconds),
        )
    return plan


def _stored_plan(request: Request) -> Plan | None:
    db = request.source.db
    setup_ids = [] if request.source.controls.new else request.source.setup_ids()
    run = next((run for run in list_runs(db, key=request.key) if run.setup_id in setup_ids), None)
    if run is None:
        return None
    pieces = dict.fromkeys(pieces_of_run(db, run.id), 1.0)
    return Plan(request, Compiled.stored(db, run.setup_id), pieces, run)


def _new_plan(request: Request) -> Plan:
    source, reuse = request.source, find_reuse(request)
    if reuse.setup_id:
        compiled = Compiled.stored(source.db, reuse.setup_id)
    elif source.pinned:
        compiled = source.pinned
    else:
        compiled = _compiled(source, len(request.rows))
    purchase = _purchase(request, compiled.setup, reuse)
    warning = None
    if purchase and request.before_buying:
        template = compiled.setup.templates[0]
        warning = request.before_buying(purchase.allocation.entry_shots * template.tiles * template.rounds)
    return Plan(request, compiled, reuse.shares, purchase=purchase, warning=warning)


def _compiled(source: MeasuredCircuit, rows: int) -> Compiled:
    """Compile a new setup, whose first run has this many rows."""
    from qnm_hw.measure.compile.templates import compile_setup  # Qiskit is slow to load

    backend = source.backend
    if backend.simulated:
        highest = max(source.measure.qubits or (0,))
        device = backend.model(max(source.circuit.num_qubits, highest + 1))
    else:
        device = log_in(source.measure).device(backend.name, source.circuit.num_qubits)
    name = device.name if device else backend.name
    arguments = source.circuit, source.measure, name, backend.simulated, device
    if source.compiler:
        setup = source.compiler(*arguments)
    else:  # probes and checks are no part of the key, so a new one never makes stored counts be bought again
        findings = None if backend.simulated else latest_findings(source.db, name)
        setup = compile_setup(*arguments, rows, recent_memory(source.db, name, backend.simulated), findings)
    noise = backend.noise.pack([qubit for tile in setup.qubits for qubit in tile]) if backend.noise else None
    return Compiled(source.key, setup, device, to_qpy(source.circuit), noise)


def _purchase(request: Request, setup: Setup, reuse: Reuse) -> Purchase | None:
    """Plan the jobs for the shots that the stored pieces lack, if they lack any."""
    measure = request.source.measure
    shots, budget = (request.shots, None) if request.shots else (measure.shots, measure.qpu_seconds)
    if setup.backend == EXACT:
        shots, budget = 0, None
    spent = sum(piece.seconds * share for piece, share in reuse.shares.items())
    tariff = tariff_of(request.source.db, setup)
    # Only `new` repeats a request, and its simulated counts must be another draw.
    earlier = len(list_runs(request.source.db, key=request.key)) if request.source.controls.new else 0

    def buy(rows: np.ndarray, weights: np.ndarray, held: np.ndarray) -> Purchase | None:
        index = RowIndex(rows)
        most, least = np.zeros(len(index)), np.full(len(index), np.inf)
        np.maximum.at(most, index.inverse, weights)
        np.minimum.at(least, index.inverse, held)
        allocation = allocate(setup, rows.shape[1], most, least, shots, budget, spent, measure, tariff)
        if not allocation.schedule.jobs:
            return None
        return Purchase(
            index.rows, allocation, derived_seed(request.source.key, index.rows, least, budget, earlier)
        )

    weights = np.ones(len(reuse.rows)) if request.weights is None else request.weights
    wanted = weights > 0
    if not wanted.any():
        return None
    rows, weights, held = reuse.rows[wanted], weights[wanted], reuse.held[wanted]
    if request.references is None:
        return buy(rows, weights, held)
    references = len(request.references)
    rows = np.concatenate([rows, request.references])
    weights = np.append(weights, np.full(references, REFERENCE_WEIGHT))
    # Reference rows are bought only beside others, so first plan as if they had all their shots.
    if buy(rows, weights, np.append(held, np.full(references, np.finfo(float).max))) is None:
        return None
    return buy(rows, weights, np.append(held, np.zeros(references)))
