"""The analysis of a probe's counts. It is stored with the run, since a whole chip takes seconds to fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from qnm_hw.diagnosis.counts import load_counts, series_of
from qnm_hw.diagnosis.memory import chip_memory
from qnm_hw.measured_value import MeasuredValue
from qnm_hw.pickling import from_plain, to_plain
from qnm_hw.process.assessment import CurveEstimate, assess
from qnm_hw.process.idle.couplers import measure_couplers
from qnm_hw.store.analyses import add_evaluation, load_evaluation
from qnm_hw.store.blobs import join_arrays, split_arrays
from qnm_hw.store.database import Database
from qnm_hw.store.probes import add_memory, probe_analysis
from qnm_hw.store.runs import RunInfo

_SETTINGS = {"probe": "estimates"}


class ProbeFindings(NamedTuple):
    """Each probed qubit's estimate, each coupler's ZZ in kHz, and each qubit's shots in X and Y."""

    qubits: dict[int, CurveEstimate]
    couplers: dict[tuple[int, int], MeasuredValue | None]
    shots: dict[int, int]


def findings_of(db: Database, run: RunInfo) -> ProbeFindings:
    """Give the findings of a complete probe. Each release fits them once."""
    analysis = probe_analysis(db, run.id)
    if stored := load_evaluation(db, analysis, _SETTINGS):
        return ProbeFindings(**from_plain(join_arrays(*stored)))
    findings, arrays = analyse(load_counts(db, run)), dict[str, np.ndarray]()
    add_memory(db, run.id, chip_memory(findings.qubits, findings.couplers))
    document = split_arrays(to_plain(findings._asdict()), arrays)
    add_evaluation(db, analysis, _SETTINGS, (document, arrays))
    return findings


def analyse(counts: pd.DataFrame) -> ProbeFindings:
    """Fit every qubit and coupler in a table from `load_counts`."""
    series = series_of(counts)
    estimates = dict(zip(series, assess(list(series.values())), strict=True))
    fits = {row.name: row.diagnosis.fit for row in estimates.values()}
    number = {each.name: qubit for qubit, each in series.items()}
    couplers = {
        (min(number[a], number[b]), max(number[a], number[b])): zz and zz.scaled(1e3)
        for (a, b), zz in measure_couplers(list(series.values()), fits).items()
    }
    # A neighbour in |+> has no Ramsey curve of its own, unless it was probed too.
    probed = {qubit: row for qubit, row in estimates.items() if "+" in series[qubit].bloch}
    shots = counts[counts["basis"] != "Z"].groupby("qubit")["shots"].sum()
    return ProbeFindings(probed, dict(sorted(couplers.items())), shots.to_dict())
