"""Apply a stored run's model to new states."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.physics.baths.base import Formula
from qnm_hw.reading import TableSource, name_of
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run
from qnm_hw.study.prediction.evidence import Evidence
from qnm_hw.study.prediction.queries import Queries
from qnm_hw.study.prediction.result import DriftCheck, Predictions
from qnm_hw.study.prediction.rows import HeldOutRecord
from qnm_hw.study.prediction.states import evidence_of_states, read_states
from qnm_hw.study.prediction.values import family_of, new_states
from qnm_hw.study.results.analysis import analyse, recommended_model


def predict(
    run: str,
    values: Any = None,
    db: str | Path = DEFAULT_PATH,
    *,
    curves: TableSource | None = None,
    bath: Formula | None = None,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    new: bool = False,
    require_hardware: bool = False,
) -> Predictions:
    """Measure new states on a run's own qubits, and apply its recommended model to their counts.

    Args:
        run: A run's id, a unique prefix, its name, or "last".
        values: For each state, the bath's or the circuit's parameters: a number, a list in the order of the
            result's `names`, or a dictionary by name. A data frame gives a state for each row.
            Without it, the run's own unlabelled samples are predicted, and nothing is measured.
        db: The database.
        curves: In place of `values`, a table of c(t) that covers the run's times.
        bath: The Python function, if the run was trained on one.
        yes: Spend QPU time without asking.
        confirm: Is shown the plan, and says whether to spend.
        new: Measure again, although the counts are stored.
        require_hardware: Refuse a simulated run.

    Returns:
        A prediction, a 95% interval and a verdict for each state. One that is unlike the training states
        gets the prediction alone, with the reason.

    Raises:
        InputError: The run has no model or no circuit, or the values do not fit it. Nothing is measured.
        QnmError: Spending was not confirmed, or would pass the cap.
    """
    stored = _load(run, db, require_hardware)
    if values is None and curves is None and (unlabelled := predict_unlabelled(stored)):
        return unlabelled
    record, states = HeldOutRecord.of(stored), new_states(stored, values, curves, bath)
    distinct, places = _distinct(states.values)
    controls = Controls(new=new, yes=yes, confirm=confirm, require_hardware=not stored.info.simulated)
    queries = Queries.measure(stored, distinct, controls)
    drifts = queries.drift(_without_extrapolation(stored, record.mitigation))
    # Landmark pairs have so many shots that the correction adds no noise, so it is always applied.
    precise = len(stored.design.landmarks) > 1
    gram = queries.gram([drift.detected or (precise and drift.pairs > 0) for drift in drifts])
    model = recommended_model(stored, gram)
    doubt = np.array([drift.doubt for drift in drifts])[queries.batch_of[places]]
    rows = len(stored.labels) + places
    evidence = Evidence.of_overlaps(model, gram, record.mitigation, rows, doubt)
    checks = [
        DriftCheck(pairs=d.pairs, rms_change=d.rms_change, expected=d.expected, detected=d.detected)
        for d in drifts
    ]
    found = record.rows(states.given, evidence, states.outside)
    remarks = [
        f"Some pairs were taken from run {info.id}, which holds no reference pairs, so drift was not "
        "checked. To measure them again, pass --new."
        for info, drift in zip(queries.batches, drifts, strict=True)
        if not drift.pairs and info.id != stored.info.id
    ]
    later = [piece for piece in queries.pieces if piece.run_id != stored.info.id]
    return Predictions(
        stored.info,
        record.title,
        found,
        states.names,
        measured_in=queries.batches,
        drift=checks,
        remarks=remarks,
        executions=sum(piece.executed or 0 for piece in later),
        qpu_seconds=sum(piece.seconds for piece in later),
    )


def plan_prediction(
    run: str,
    values: Any = None,
    db: str | Path = DEFAULT_PATH,
    *,
    curves: TableSource | None = None,
    bath: Formula | None = None,
    new: bool = False,
    require_hardware: bool = False,
) -> PlanSummary:
    """Cost what `predict` would measure for the same arguments. Nothing is submitted.

    Returns:
        The circuits, QPU time and price of the pairs that are not stored yet.

    Raises:
        InputError: As for `predict`.
    """
    stored = _load(run, db, require_hardware)
    HeldOutRecord.of(stored)  # a run without a model has nothing to plan
    states = new_states(stored, values, curves, bath)
    controls = Controls(new=new, require_hardware=not stored.info.simulated)
    return Queries.plan(stored, _distinct(states.values)[0], controls)


def predict_states(run: str, states: TableSource, db: str | Path = DEFAULT_PATH) -> Predictions:
    """Apply a run's recommended model to states that were measured elsewhere. No QPU time is used.

    Args:
        run: A run's id, a unique prefix, its name, or "last". Its test must touch one system qubit alone.
        states: A table of Bloch vectors or tomography counts at the run's times.
        db: The database.

    Returns:
        A row for each series, whose interval includes its shot noise.

    Raises:
        InputError: The run cannot serve such states, or the file is bad.
    """
    stored = _load(run, db, require_hardware=False)
    if (qubits := len(family_of(stored).system_qubits)) > 1:
        raise InputError(
            f"The {stored.job.measure.test.title.lower()} test of run {stored.info.id} compares {qubits} "
            'qubits, and a Bloch vector describes the system alone. Train with overlap = "bell".'
        )
    measured = read_states(stored, states)
    record, model = HeldOutRecord.of(stored), recommended_model(stored, stored.gram)
    rows = record.rows(measured.names, evidence_of_states(stored, model, measured))
    remarks = [f"The states come from {name_of(states)}."]
    if measured.lacks_errors:
        remarks.append(
            "It gives no errors, so its states count as exact. If they are not, add shots or stderr."
        )
    return Predictions(stored.info, record.title, rows, remarks=remarks, states_file=str(name_of(states)))


def predict_unlabelled(run: KernelRun) -> Predictions | None:
    """Predict for the samples of a run that have no label. None if there are none, or there is no model."""
    unlabelled, result = np.flatnonzero(np.isnan(run.labels)), analyse(run, references=False)
    if not len(unlabelled) or result.recommended is None:
        return None
    record, model = HeldOutRecord.of(run), recommended_model(run, run.gram)
    evidence = Evidence.of_overlaps(model, run.gram, record.mitigation, unlabelled)
    arrays = run.record.arrays
    names = () if "sample" in arrays else tuple(arrays["parameter_names"].tolist())
    rows = record.rows(arrays.get("sample", run.parameter)[unlabelled].tolist(), evidence)
    return Predictions(run.info, record.title, rows, names)


def _load(run: str, db: str | Path, require_hardware: bool) -> KernelRun:
    store = Database(db, create=False)
    stored = KernelRun.load(store, find_run(store, run))
    if require_hardware and stored.info.simulated:
        raise InputError(
            f"Run {stored.info.id} is simulated, and so are its predictions. Train on a device first."
        )
    return stored


def _without_extrapolation(run: KernelRun, mitigation: str) -> str:
    """Name the overlaps that show drift best. Extrapolation's variance would hide it."""
    if not MITIGATIONS[mitigation].extrapolates:
        return mitigation
    return [name for name in run.gram.mitigations if not MITIGATIONS[name].extrapolates][-1]


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the different states, and each given one's place among them."""
    index = RowIndex(values.reshape(len(values), -1))
    return index.rows.reshape(-1, *values.shape[1:]), index.inverse
