"""States that were measured elsewhere, translated into a run's own overlaps.

An overlap is linear in the state. So a Bloch vector that is a weighted sum of the states that the run
prepared has the same weighted sum of their measured overlaps, with the run's bias and all.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri, ndtri

from qnm_hw.errors import InputError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.likeness import NEIGHBOURS, Likeness, Profiles
from qnm_hw.learning.training import TrainedModel
from qnm_hw.learning.uncertainty import CONFIDENCE
from qnm_hw.process.curve_files import read_series
from qnm_hw.process.series import Series
from qnm_hw.reading import TableSource, name_of
from qnm_hw.study.prediction.evidence import Evidence
from qnm_hw.study.results.analysis import evenly_spread
from qnm_hw.work import used_columns

SAME_TIME = 1e-3  # as a share, so that a time with four digits matches
# Assumed: what preparation and corrected readout leave in each component of a real qubit's state.
CALIBRATION_ERROR = 0.015
FALSE_ALARMS = 2e-3
EXACT, UNMEASURED = 1e-5, 1e3  # the standard errors given to exact and to unmeasured components
DRAWS = 256  # of the shot noise, for each state
STATES_AT_ONCE = 32  # their draws' distances to the basis take 66 MB
MOST_PREPARED = 1_000  # training states that the weighted sums are made of


@dataclass(frozen=True, eq=False)
class MeasuredStates:
    """Bloch vectors, with a row for each state and the columns x, y and z for each of the run's times."""

    names: list[str]
    vectors: np.ndarray  # 0 where a component was not measured
    stderr: np.ndarray
    lacks_errors: bool


def read_states(run: KernelRun, source: TableSource) -> MeasuredStates:
    """Take each series of a table of curves at the run's times, or raise an InputError."""
    found, path = read_series(source, time_optional=True), name_of(source)
    vectors, stderr = np.reshape(
        np.stack([_at_times(run, series, path) for series in found], axis=1), (2, len(found), -1)
    )
    measured = np.isfinite(vectors)
    return MeasuredStates(
        [series.name for series in found],
        np.nan_to_num(vectors),
        np.where(measured, np.fmax(stderr, EXACT), UNMEASURED),
        bool(np.isnan(stderr[measured]).any()),
    )


def _at_times(run: KernelRun, series: Series, path: Path) -> np.ndarray:
    """Give a series' Bloch vectors at the run's times, then their errors."""
    where, times = f"{path}: {series.name!r:.60}", run.job.data.times
    if "+" not in series.bloch:
        raise InputError(f"{where} has no state prepared in +. Give its Bloch vector or its counts.")
    listed = ", ".join(f"{time:g}" for time in times)
    if not times or np.isnan(series.times[0]):
        if len(series.times) != run.design.views:
            wanted = (
                f"at the times {listed}, in a column 'time'" if times else "once, since the run has no times"
            )
            raise InputError(f"{where} has {len(series.times)} state(s). Give each series {wanted}.")
        rows = np.zeros(1, dtype=int)
    else:
        rows = np.abs(series.times[:, None] - times).argmin(axis=0)
        if not np.allclose(series.times[rows], times, rtol=SAME_TIME, atol=0):
            raise InputError(
                f"{where} is not measured at the run's time(s), {listed}; its nearest are "
                f"{', '.join(f'{time:g}' for time in series.times[rows])}. Give times in the unit of the "
                "run's baths, or train a run at the file's times."
            )
    readings = np.array(series.bloch["+"])[:, rows]
    if np.isnan(readings[0, :, :2]).any():
        raise InputError(
            f"{where} lacks X or Y. One quadrature cannot tell precession from decay. Measure both."
        )
    return readings


def evidence_of_states(run: KernelRun, model: TrainedModel, states: MeasuredStates) -> Evidence:
    """Apply the model to each state, and to draws of its shot noise."""
    from scipy.stats import qmc

    prepared = _prepared_states(run, model.train)
    chosen = evenly_spread(len(prepared), MOST_PREPARED)
    basis, places = np.unique(prepared[chosen], axis=0, return_index=True)
    samples = model.train[chosen[places]]
    at_basis = model.solution.predict(samples, model.overlaps)
    # The state itself, then quasi-Monte Carlo draws. All states share them, so intervals vary smoothly.
    draws = np.insert(ndtri(qmc.Sobol(basis.shape[1], rng=run.learn.seed).random(DRAWS)), 0, 0, axis=0)

    def apply(vectors: np.ndarray, stderr: np.ndarray) -> tuple[np.ndarray, ...]:
        measured = stderr < UNMEASURED
        misfit = measured * (_weights(basis, vectors[:, None], stderr) @ basis - vectors) ** 2
        fits = (misfit / (stderr**2 + CALIBRATION_ERROR**2)).sum(axis=1) <= chdtri(
            measured.sum(axis=1), FALSE_ALARMS
        )
        # A state that misses the family by more than its shot noise may be as far off along it.
        excess = (misfit - 2 * measured * stderr**2).sum(axis=1, keepdims=True).clip(0)
        stderr = np.sqrt(stderr**2 + excess)
        weights = _weights(basis, vectors[:, None] + draws * (stderr * measured)[:, None], stderr)
        predicted = model.solution.predict(
            np.arange(len(vectors) * len(draws)),
            lambda rows, columns: weights[rows] @ model.overlaps(samples, columns),
        ).reshape(len(vectors), -1)
        ends = np.quantile(predicted[:, 1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=1).T
        # Linear interpolation misses the family's curvature. Interpolated predictions show by how much.
        summed = weights[:: len(draws)] @ at_basis
        doubt = np.hypot(ends - predicted[:, :1], (summed - predicted[:, 0])[:, None])
        on_family = (weights @ basis).reshape(len(vectors), len(draws), -1)
        noise = np.where(measured, stderr, on_family.std(axis=1))
        return predicted[:, 0], doubt, on_family[:, 0], noise, fits

    chunks = np.array_split(np.arange(len(states.names)), len(states.names) // STATES_AT_ONCE + 1)
    found = [apply(states.vectors[chunk], states.stderr[chunk]) for chunk in chunks]
    predictions, doubt, on_family, noise, fits = map(np.concatenate, zip(*found, strict=True))
    known = Profiles(prepared, np.zeros_like(prepared), np.zeros_like(prepared))
    new = Profiles(on_family, noise, np.zeros_like(noise))
    likeness = Likeness.of(known, new).at_least(np.where(fits, 0, np.inf))
    return Evidence(predictions, model.lowest, known, new, likeness, doubt.T)


def _weights(basis: np.ndarray, vectors: np.ndarray, stderr: np.ndarray) -> csr_array:
    """Write each vector as a weighted sum of its nearest states in the basis, as far as its errors allow.

    This is the most likely point of a Gaussian with the neighbours' own spread, so it stays on their family.
    `vectors` is shaped (states, draws, columns), and the result has a row for each draw of each state.
    """
    count, stderr = min(NEIGHBOURS, len(basis)), stderr[:, None]
    # Squared distances in standard errors, less a term that is the same for the whole basis.
    distances = stderr**-2 @ basis.T**2 - 2 * (vectors / stderr**2) @ basis.T
    near = np.argpartition(distances, count - 1)[..., :count]
    centre = basis[near].mean(axis=2)
    spread = (basis[near] - centre[:, :, None]) / stderr[:, None]
    pull = spread @ ((vectors - centre) / stderr)[..., None]
    shifts = np.linalg.solve(spread @ spread.swapaxes(2, 3) + count * np.eye(count), pull)
    starts = np.arange(0, near.size + 1, count)
    return csr_array((1 / count + shifts.ravel(), near.ravel(), starts), shape=(len(starts) - 1, len(basis)))


def _prepared_states(run: KernelRun, samples: np.ndarray) -> np.ndarray:
    """Give the Bloch vectors that these samples stand for, with the columns of `MeasuredStates`."""
    from qiskit.quantum_info import Pauli, Statevector

    data, family = run.job.data, run.family
    if run.channel:
        coherence = run.record.arrays.get("coherence")
        if coherence is None and data.baths:
            coherence = data.baths.coherence(run.parameter, data.times)
        return run.channel.state(np.asarray(coherence)[samples]).reshape(len(samples), -1)
    assert family
    rows = used_columns(family.circuit, run.design.values[samples, 0])
    states = (Statevector(family.circuit.assign_parameters(row)) for row in rows)
    return np.array(
        [
            [state.expectation_value(Pauli(axis), family.system_qubits).real for axis in "XYZ"]
            for state in states
        ]
    )
