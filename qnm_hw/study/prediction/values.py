"""From what the user names to the states that a run's circuit prepares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.physics.baths.base import Formula
from qnm_hw.physics.baths.family import BathFamily
from qnm_hw.physics.channels import circuit_angles
from qnm_hw.physics.states import StateFamily
from qnm_hw.reading import TableSource, match_columns
from qnm_hw.reading.names import rows_as_frame, spelling
from qnm_hw.study.data.curves import read_bath_curves
from qnm_hw.text import listed

SAME_COHERENCE = 1e-6


@dataclass(frozen=True, eq=False)
class NewStates:
    """States to measure."""

    given: list[Any]  # as the user thinks of each: its values, or its name in a file
    names: tuple[str, ...]  # of those values
    values: np.ndarray  # for the circuit: (states, views, columns)
    outside: np.ndarray | None = None  # of the training ranges, for a bath's parameters


def family_of(run: KernelRun) -> StateFamily:
    """Give the circuit that a run's states come from, or raise an InputError."""
    if run.family is None:
        raise InputError(
            f"Run {run.info.id} was imported, so it has no circuit for new states. "
            "Import their counts with the others, and leave their labels empty."
        )
    return run.family


def new_states(run: KernelRun, values: Any, curves: TableSource | None, bath: Formula | None) -> NewStates:
    """Work out the states for `predict`'s arguments, or raise an InputError."""
    family_of(run)
    if (values is None) == (curves is None):
        raise InputError("Name the new states in one way: by their values, with --curves, or with --states.")
    states = _from_values(run, values, bath) if curves is None else _from_curves(run, curves)
    design = run.design
    most = limits.SAMPLES if len(design.landmarks) else limits.FULL_MATRIX_SAMPLES
    most = min(most, limits.PAIRS // design.views // (len(design.landmarks) or len(design.values)))
    if len(states.given) > most:
        raise InputError(
            f"This run predicts for at most {most:,} states at once, not {len(states.given):,}. Split them."
        )
    return states


def _from_values(run: KernelRun, values: Any, function: Formula | None) -> NewStates:
    if run.job.data.curves:
        raise InputError(
            f"Run {run.info.id} was trained on curves, which have no parameters. "
            "Give new curves with --curves FILE, or measured states with --states FILE."
        )
    baths = run.job.data.baths if function is None else _with_function(run, function)
    names = [p.name for p in baths.varying] if baths else run.record.arrays["parameter_names"].tolist()
    points = _points(values, names)
    given = (points[:, 0] if len(names) == 1 else points).tolist()
    if baths is None:
        return NewStates(given, tuple(names), family_of(run).encoded(run.job.data.scale * points)[:, None])
    baths.check(points, "VALUE")
    angles = _angles(run, baths.coherence(points, run.job.data.times), "The bath")
    low, high = baths.bounds
    return NewStates(given, tuple(names), angles, ((points < low) | (points > high)).any(axis=1))


def _with_function(run: KernelRun, function: Formula) -> BathFamily:
    data = run.job.data
    baths = data.changed(bath=function).baths if data.lacks_function else None
    if baths is None:
        raise InputError(f"Run {run.info.id} was not trained on a Python function. Leave out bath.")
    change = np.abs(baths.coherence(run.parameter, data.times) - run.record.arrays["coherence"]).max()
    if change > SAME_COHERENCE:
        raise InputError(
            f"bath is not the function that run {run.info.id} was trained on: its c differs by up to "
            f"{change:.2g}. Pass that function, or run the job again with this one."
        )
    return baths


def _from_curves(run: KernelRun, source: TableSource) -> NewStates:
    if run.channel is None:
        raise InputError(
            f"Run {run.info.id} has a circuit of your own, and no times. Give its values instead."
        )
    curves = read_bath_curves(source)
    return NewStates(
        curves.names.tolist(), (), _angles(run, curves.coherence(run.job.data.times), str(curves.path))
    )


def _angles(run: KernelRun, coherence: np.ndarray, source: str) -> np.ndarray:
    if run.design.values.shape[2] == 2:
        return circuit_angles(coherence + 0j)
    if np.abs(coherence.imag).max() > SAME_COHERENCE:
        raise InputError(
            f"{source} has a complex c, and the circuit of run {run.info.id} prepares only a real one. "
            "Train on baths with a complex c."
        )
    baths = run.job.data.baths
    return circuit_angles(coherence.real, unsigned=baths is not None and baths.bath.unsigned)


def _points(values: Any, names: list[str]) -> np.ndarray:
    """Give a row for each state, with a column for each name."""
    wanted = f"Each state needs a finite number for {' and '.join(names)}"
    values = rows_as_frame(values, names)
    try:
        if hasattr(values, "keys") and (len(names) > 1 or isinstance(values, Mapping) or values.ndim == 2):
            values = np.column_stack(np.broadcast_arrays(*_by_name(values, names)))
        elif isinstance(values, list | tuple):
            values = [_by_name(row, names) if isinstance(row, Mapping) else row for row in values]
        points = np.atleast_1d(np.asarray(values, dtype=float))
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{wanted}: {error}") from error
    if points.ndim == 1:
        points = points[:, None] if len(names) == 1 else points[None]
    if points.shape[1:] != (len(names),) or not points.size or not np.isfinite(points).all():
        raise InputError(f"{wanted}. Write decimals with a point: 0.5.")
    return points


def _by_name(named: Mapping[Any, Any], names: list[str]) -> list[Any]:
    """Pick each name's entry. A data frame may have other columns, but a stray key is a mistake."""
    keys = list(named.keys())
    if isinstance(named, Mapping) and sorted(spelling(str(key)) for key in keys) != sorted(
        map(spelling, names)
    ):
        raise InputError(
            f"VALUE names {listed(keys)}, but a state of this run has {listed(names)}. Give each once."
        )
    return [named[keys[place]] for place in match_columns(keys, names, "values")]
