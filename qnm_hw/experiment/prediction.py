"""Predict for new states from a stored run."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.experiment.analysis import analyse, why_untrainable
from qnm_hw.experiment.prediction_result import Predictions
from qnm_hw.experiment.queries import Queries
from qnm_hw.experiment.result import describe, prediction_key
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.evaluation import Trainer, many_small_fits
from qnm_hw.learning.intervals import half_widths
from qnm_hw.learning.verdict import UNDECIDED, verdicts
from qnm_hw.measure.planning import Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.physics.channels import circuit_angles
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run


def predict(
    run: str,
    values: ArrayLike,
    db: str | Path = DEFAULT_PATH,
    *,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    new: bool = False,
    require_hardware: bool = False,
) -> Predictions:
    """Measure the states at these values on the run's own qubits, and apply its recommended model.

    The values only prepare the states. The model sees their counts.
    """
    store = Database(db, create=False)
    stored = KernelRun.load(store, find_run(store, run))
    _check_run(stored, require_hardware)
    given, states = _states(stored, values)
    result = analyse(stored)
    best = result.recommended
    assert best
    index = RowIndex(states.reshape(len(states), -1))
    controls = Controls(new=new, yes=yes, confirm=confirm, require_hardware=not stored.info.simulated)
    queries = Queries.measure(stored, index.rows.reshape(-1, *states.shape[1:]), controls)
    drift = queries.drift(best["mitigation"])
    drifted = [found.detected for found in drift]
    inflation = np.array([found.inflation for found in drift])[queries.batch_of[index.inverse]]

    train = np.arange(len(stored.labels))
    fresh = len(train) + index.inverse
    trainer = Trainer.of(stored.learn, never_negative=stored.channel is not None)
    # After drift there are two readings, corrected and as measured. The answer must hold for both.
    readings, judged = [], []
    with many_small_fits():
        for corrected in [drifted] + [[False] * len(drifted)] * any(drifted):
            overlaps = queries.gram(corrected).overlaps(best["mitigation"], best["denoised"]).block(train)
            readings.append(trainer.trial(best["model"], overlaps, train, stored.labels, fresh).predictions)
            if stored.channel:
                classes = stored.channel.is_non_markovian(stored.parameter)
                judged.append(verdicts(overlaps, classes, fresh, stored.learn.seed, inflation))
    widths = inflation * half_widths(
        result.predictions[prediction_key(best)], stored.labels, np.array(readings)
    )
    low, high = (readings - widths).min(axis=0).clip(trainer.lowest), (readings + widths).max(axis=0)

    outside = np.zeros(len(given), dtype=bool)
    verdict = [None] * len(given)
    if stored.channel:
        outside = (given < stored.parameter.min()) | (given > stored.parameter.max())
        verdict = np.where((judged[0] == judged[-1]) & ~outside, judged[0], UNDECIDED).tolist()
    rows = [
        {
            "value": given[k].tolist(),
            "prediction": float(readings[0][k]),
            "interval": None if outside[k] else [float(low[k]), float(high[k])],
            "verdict": verdict[k],
        }
        for k in range(len(given))
    ]
    notes = [
        f"The device has drifted since training: {found.pairs} reference overlaps moved by "
        f"{found.rms_change:.2g}, where shot noise explains {found.expected:.2g}. The predictions are "
        "corrected for it, and the intervals are wider. For full accuracy, train again: qnm run --new."
        for found in drift
        if found.detected
    ]
    if outside.any():
        notes.append(
            f"Values outside the training range, {stored.parameter.min():g} to {stored.parameter.max():g}, "
            "have no interval or verdict. Add values there to the job, and run it again."
        )
    return Predictions(stored.info, queries.batches, describe(best), rows, list(map(asdict, drift)), notes)


def _check_run(run: KernelRun, require_hardware: bool) -> None:
    if run.family is None:
        raise InputError(f"Run {run.info.id} was imported, so it has no circuit to prepare new states with.")
    if reason := why_untrainable(run.labels):
        raise InputError(
            f"Run {run.info.id} has no model: {reason}. Add them to its job, and run that again."
        )
    if require_hardware and run.info.simulated:
        raise InputError(
            f"Run {run.info.id} is simulated, and so are its predictions. Train on a device first."
        )


def _states(run: KernelRun, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The values as the user thinks of them, and as the circuit takes them."""
    columns = run.design.values.shape[2]
    wanted = "one number" if columns == 1 else f"{columns} numbers"
    try:
        given = np.atleast_1d(np.asarray(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"Each state needs {wanted}: {error}") from error
    if given.ndim == 1:
        given = given[:, None] if columns == 1 else given[None]
    if given.shape[1:] != (columns,) or not given.size or not np.isfinite(given).all():
        raise InputError(f"Each state needs {wanted}, and finite ones. Write decimals with a point: 0.5.")
    design = run.design
    most = limits.SAMPLES if len(design.landmarks) else limits.FULL_MATRIX_SAMPLES
    most = min(most, limits.PAIRS // design.views // (len(design.landmarks) or len(design.values)))
    if len(given) > most:
        raise InputError(
            f"This run predicts for at most {most:,} states at once, not {len(given):,}. Split them."
        )
    if (baths := run.job.data.baths) is None:
        return given[:, 0] if columns == 1 else given, given[:, None]
    baths.check(given, "VALUE")
    return given[:, 0], circuit_angles(baths.coherence(given, run.job.data.times), baths.bath.unsigned)
