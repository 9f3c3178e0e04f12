"""The part of a probe's result that is kept in the database, so that comparing probes refits none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.assessment import CurveEstimate
from qnm_hw.store.analyses import add_evaluation, load_evaluation
from qnm_hw.store.database import Database
from qnm_hw.store.probes import probe_analysis
from qnm_hw.store.runs import RunInfo

_SETTINGS = {"probe": "findings"}


class QubitFindings(NamedTuple):
    causes: list[str] | None
    values: dict[str, MeasuredValue]  # by the names of `Diagnosis`
    evidence: dict[str, float]  # see `Diagnosis`
    shots: int


class ProbeFindings(NamedTuple):
    qubits: dict[int, QubitFindings]
    couplers: dict[tuple[int, ...], MeasuredValue]

    @classmethod
    def of(
        cls,
        qubits: Mapping[int, CurveEstimate],
        couplers: Mapping[tuple[int, int], MeasuredValue | None],
        counts: pd.DataFrame,
    ) -> ProbeFindings:
        shots, rows = counts[counts["basis"] != "Z"].groupby("qubit")["shots"].sum(), {}
        for qubit, row in qubits.items():
            found = row.diagnosis
            values = {name: value for name, value in vars(found).items() if isinstance(value, MeasuredValue)}
            rows[qubit] = QubitFindings(found.causes, values, found.evidence, int(shots[qubit]))
        return cls(rows, {pair: zz for pair, zz in couplers.items() if zz})

    def store(self, db: Database, run: RunInfo) -> None:
        document = {"qubits": list(self.qubits.items()), "couplers": list(self.couplers.items())}
        add_evaluation(db, probe_analysis(db, run.id), _SETTINGS, (document, {}))

    @classmethod
    def stored(cls, db: Database, run: RunInfo) -> ProbeFindings | None:
        """What this release found in the run earlier, if it has analysed it."""
        if not (evaluation := load_evaluation(db, probe_analysis(db, run.id), _SETTINGS)):
            return None
        document, qubits = evaluation[0], {}
        for qubit, (causes, values, evidence, shots) in document["qubits"]:
            measured = {name: _measured(*each) for name, each in values.items()}
            qubits[qubit] = QubitFindings(causes, measured, evidence, shots)
        return cls(qubits, {tuple(pair): _measured(*zz) for pair, zz in document["couplers"]})


def _measured(value: float, interval: list[float]) -> MeasuredValue:
    return MeasuredValue(value, (interval[0], interval[1]))
