"""Measure any parameterised circuit at rows of values, and never measure a row twice."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.hashing import digest
from qnm_hw.kernel.stored import stored_estimates
from qnm_hw.measure.planning import Controls, Request, Work, measure_request
from qnm_hw.mitigation.estimates import Estimates
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import pieces_of_setup
from qnm_hw.store.runs import RunInfo, RunRecord
from qnm_hw.store.setups import latest_setup_id

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False)
class Sampled:
    run: RunInfo
    estimates: Estimates


def sampling_request(
    db: Database | None,
    circuit: QuantumCircuit,
    values: np.ndarray,
    measure: Measure,
    record: RunRecord,
) -> Request:
    """The circuit's parameters are named after their columns, as `circuits.states.with_columns` does."""
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise InputError(f"Expected a table of finite parameter values, and got one of shape {values.shape}.")
    stored = replace(record, job={**record.job, "measure": measure.as_json()})

    def work(setup_key: str | None) -> Work:
        if db and setup_key and (setup_id := latest_setup_id(db, setup_key)):
            return Work(values, stored, setup_id=setup_id, inherited=pieces_of_setup(db, setup_id))
        return Work(values, stored)

    identity = digest(values, record.parent_id, *record.arrays.values())
    return Request(circuit, measure, record.seed, identity, work, variant=record.kind)


def sample(
    db: Database,
    request: Request,
    values: np.ndarray,
    observables: np.ndarray,
    controls: Controls,
    extrapolation: str = "linear",
) -> Sampled:
    """Measure the request, and estimate the observables at its values."""
    run = measure_request(db, request, controls)
    return Sampled(run, stored_estimates(db, run, values, observables, extrapolation))
