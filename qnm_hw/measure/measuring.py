"""The one path from a plan to stored counts. Every kind of run takes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from qnm_hw.measure.manager import finish
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import Compiled, Request
from qnm_hw.measure.summary import LONG_SIMULATION
from qnm_hw.progress import log
from qnm_hw.store.database import Database
from qnm_hw.store.holdings import add_links, add_noise_model, newest_run_id
from qnm_hw.store.pieces import PieceInfo, add_counts, add_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo, RunRecord, add_run, find_run
from qnm_hw.store.setups import add_setup
from qnm_hw.text import duration, listed
from qnm_hw.work import Counts, Piece

# Up to this size, on a stored setup, estimating a simulation's time takes as long as running it.
FEW_EXECUTIONS = 100_000


def measure_request(request: Request) -> RunInfo:
    """Find or store the request's run, and measure what is missing.

    Returns:
        The run. It is incomplete only after a detach.

    Raises:
        QnmError: The cost was not confirmed or passes the cap, or the device's jobs cannot go on.
    """
    return measure_plan(make_plan(request))


def measure_plan(plan: Plan) -> RunInfo:
    """Store a plan's run if it is new, and measure what is missing."""
    source = plan.request.source
    return finish(source.db, store_request(plan.request, plan), source.measure, source.controls)


def counts_for(request: Request) -> tuple[int, list[PieceInfo]]:
    """Give the setup's id and the pieces that answer a request. No run is stored if none is missing."""
    plan = make_plan(request)
    if plan.is_measured and plan.compiled.id:
        return plan.compiled.id, list(plan.reused)
    run = measure_plan(plan)
    return run.setup_id, pieces_of_run(request.source.db, run.id)


def store_request(request: Request, plan: Plan | None = None) -> RunInfo:
    """Get consent for the request's cost, and store its run with every piece. Nothing is measured."""
    db, controls = request.source.db, request.source.controls
    plan = plan or make_plan(request)
    if plan.warning:
        controls.warn_once(plan.warning)
    is_small = plan.compiled.id and plan.summary().executions <= FEW_EXECUTIONS
    if not is_small and (seconds := plan.simulation_seconds()) > LONG_SIMULATION:
        log.warning(f"Simulating will take about {duration(seconds)}. Ctrl-C keeps what is done.")
    while plan.run is None:
        if not controls.covers(plan.summary()):
            controls.approve(db, plan.summary())
        with db.lock("planning"):
            # While this one planned or asked, another process may have stored the same work.
            if plan.newest_run != newest_run_id(db):
                plan = make_plan(request)
            if plan.run is None and controls.covers(plan.summary()):
                controls.draw(db, plan.summary())
                return store_plan(plan)
    return plan.run


def store_plan(plan: Plan) -> RunInfo:
    """Store a new plan's run, whose cost has been approved."""
    request, source = plan.request, plan.request.source
    record = replace(request.record, job={"measure": source.measure.as_json(), **request.record.job})
    if plan.compiled.id is None and (probes := plan.compiled.setup.probes):
        log.info(f"The tiles were chosen with probe {listed(probes)}.")
    return create_run(
        source.db,
        request.key,
        plan.compiled,
        record,
        plan.purchase.pieces() if plan.purchase else (),
        reused={piece.id: share for piece, share in plan.reused.items()},
        instance=plan.instance.crn if plan.instance else None,
    )


def create_run(
    db: Database,
    key: str,
    compiled: Compiled,
    record: RunRecord,
    pieces: Iterable[Piece],
    *,
    counts: Sequence[Sequence[Counts]] = (),
    reused: Mapping[int, float] | None = None,
    instance: str | None = None,
) -> RunInfo:
    """Store a run and all its pieces in one transaction. Every run is created here.

    Args:
        db: The database.
        key: What the run is found by.
        compiled: Its setup, which is stored too if it has no id.
        record: What the run keeps.
        pieces: Its own pieces, on the templates of that setup.
        counts: For counts that were measured elsewhere, those of each of these pieces.
        reused: The ids of stored pieces that it uses too, and the part of each that it uses.
        instance: The CRN to bill, if its cost on a device was confirmed.
    """
    with db.writing() as connection:
        setup_id = compiled.id or add_setup(
            connection, compiled.key, compiled.setup, compiled.device, compiled.circuit
        )
        if compiled.noise_model:
            add_noise_model(connection, setup_id, compiled.noise_model)
        run_id = add_run(connection, key, setup_id, record, instance)
        own = add_pieces(connection, run_id, compiled.setup, pieces)
        for piece_id, found in zip(own, counts, strict=False):
            add_counts(connection, run_id, piece_id, found)
        add_links(connection, run_id, {**(reused or {}), **dict.fromkeys(own, 1.0)})
    return find_run(db, run_id)
