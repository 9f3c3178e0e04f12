"""Run a stored run's circuits again, offline."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.experiments.bookkeeping import result_of, stored_measure
from qnm_hw.experiments.table import experiment_of
from qnm_hw.hashing import digest
from qnm_hw.measure.backends import EXACT, IDEAL, choose_backend, fake_name
from qnm_hw.measure.budget.cost import USUAL_TARIFF
from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.manager import finish
from qnm_hw.measure.measuring import create_run
from qnm_hw.measure.request import Compiled
from qnm_hw.spec import Measure
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.holdings import load_noise_model
from qnm_hw.store.pieces import load_pieces, pieces_of_run
from qnm_hw.store.runs import RunInfo, find_run, list_runs, load_record
from qnm_hw.store.setups import load_circuit, load_device, load_setup
from qnm_hw.store.submissions import first_calibration
from qnm_hw.work import BIT_STRINGS, Piece, Pub, Setup, from_qpy


def replay(
    run: str = "last", db: str | Path = DEFAULT_PATH, *, backend: str | None = None, learn: bool = True
) -> Any:
    """Simulate a run's own circuits, values and shots as a new run, which `compare` sets beside it.

    Args:
        run: Its id, a unique prefix, its name, or "last".
        db: The database.
        backend: A simulator to recompile for. By default the calibration saved with the run is simulated,
            and for a probe the memory that it found.
        learn: Train and test the models.

    Returns:
        The replay's result, as the run's own kind gives it.

    Raises:
        InputError: The run has no circuits, the backend is a device, or the circuits cannot be simulated.
    """
    store = Database(db, create=False)
    source = find_run(store, run)
    measure = stored_measure(store, source).changed(backend=backend or fake_name(source.backend))
    if backend:  # the run's qubits and delay were those of its own device
        measure = measure.changed(qubits=None, rep_delay_us=None)
    if measure.backend in IDEAL:
        measure = measure.changed(noise="published")
    if (chosen := choose_backend(measure.changed(account=None))).stands_in_for or not chosen.simulated:
        raise InputError(f"A replay is simulated, and {backend} is a device. Name a fake_* backend, or none.")
    with store.lock("planning"):
        key = digest("replay", source.id, source.pieces_done > 0, backend and measure.backend)
        stored = list_runs(store, limit=1, key=key)
        info = stored[0] if stored else _store_replay(store, source, measure, key, recompile=bool(backend))
    return result_of(store, finish(store, info, measure, Controls()), learn)


def _store_replay(db: Database, source: RunInfo, measure: Measure, key: str, recompile: bool) -> RunInfo:
    original, infos = load_setup(db, source.setup_id), pieces_of_run(db, source.id)
    if (circuit := load_circuit(db, source.setup_id)) is None:
        raise InputError(f"Run {source.id} was imported without its circuits, so it cannot be replayed.")
    if recompile:
        lacks_calibration = original.calibration is None and measure.backend not in IDEAL
        if lacks_calibration or source.backend == EXACT:
            raise InputError(
                f"Run {source.id} on {source.backend} lacks the shots or calibration circuits for "
                f"{measure.backend}. Use `qnm run JOB --backend {measure.backend}`."
            )
        # Templates that describe themselves were laid out by their experiment, and not by `compile_setup`.
        if original.templates[0].description not in (None, BIT_STRINGS):
            raise InputError(f"The circuits of run {source.id} belong to its device. Leave out --backend.")
        device, noise = choose_backend(measure).model(len(original.qubits[0])), None
        setup = _recompiled(circuit, measure, source.tiles, device)
    else:
        device, noise = load_device(db, source.setup_id), load_noise_model(db, source.setup_id)
        if device and not source.simulated and (during := first_calibration(db, [p.id for p in infos])):
            device = replace(device, properties=during)
        if device and source.complete:
            device = experiment_of(source).replay_device(db, source, device)
        setup = replace(original, backend=measure.backend, simulated=True)

    record = load_record(db, source.id)
    job = {**record.job, "measure": measure.as_json()}
    record = replace(record, name=f"replay of {source.id}", job=job, parent_id=source.id)
    pieces = list(load_pieces(db, original, infos))
    if recompile:
        pieces = [_moved(piece, original, setup) for piece in pieces]
    compiled = Compiled(key, setup, device, circuit=circuit, noise_model=noise)
    compiled.simulation_seconds(measure, pieces, len(pieces))  # refuses what cannot be simulated
    return create_run(db, key, compiled, record, pieces)


def _recompiled(circuit: bytes, measure: Measure, tiles: int, device: Device | None) -> Setup:
    """Compile onto as many tiles as the original had, or on all that fit."""

    def on(count: int | str) -> Setup:
        return compile_setup(from_qpy(circuit), measure.changed(tiles=count), measure.backend, True, device)

    try:
        return on(tiles)
    except InputError:
        return on("auto")


def _moved(piece: Piece, original: Setup, setup: Setup) -> Piece:
    """Put a piece on another setup. An ideal backend has no folded or calibration circuits to take over."""
    templates = dict(zip(original.templates, setup.templates, strict=False))
    if original.calibration and setup.calibration:
        templates[original.calibration] = setup.calibration
    pubs = tuple(Pub(templates[pub.template], pub.values) for pub in piece.pubs if pub.template in templates)
    if setup.backend == EXACT:
        return Piece(pubs, 0, piece.seed, 0.0)
    return Piece(pubs, piece.shots, piece.seed, USUAL_TARIFF.of_pubs(pubs, piece.shots))
