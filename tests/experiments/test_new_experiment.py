"""A new experiment takes one file, this one, and a line in the table. Every command then serves it."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qnm_hw
from qnm_hw.experiments.base import Experiment, Report
from qnm_hw.experiments.table import EXPERIMENTS
from qnm_hw.measure.compile.templates import Layout
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import measure_request
from qnm_hw.measure.request import MeasuredCircuit, Request
from qnm_hw.report.page import Section
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import RunRecord
from qnm_hw.store.setups import load_setup
from qnm_hw.work import Setup, parameter_name
from tests.support import command

PULSES = [0, 1, 2, 3]


def pulse_train(pulses):
    circuit = QuantumCircuit(1)
    circuit.rz(Parameter(parameter_name(0)), 0)
    for _ in range(pulses):
        circuit.sx(0)
    return circuit


def compile_trains(circuit, measure, backend, simulated, device):
    layout = Layout([(0,)], [0], measure, device)
    templates = [replace(layout.template([pulse_train(n)], 1.0), description={"pulses": n}) for n in PULSES]
    return Setup(backend, simulated, [[0]], [[0]], tuple(templates), layout.calibration())


@dataclass(frozen=True, repr=False)
class Populations(Tabular):
    pulses: list
    excited: list

    def tables(self):
        return [
            TextTable(
                "",
                ["Pulses", "Excited"],
                [[str(n), f"{p:.2f}"] for n, p in zip(self.pulses, self.excited, strict=True)],
            )
        ]


class RabiExperiment(Experiment):
    def request(self, db, backend, controls):
        circuit, measure = pulse_train(0), Measure(backend=backend, shots=2000, zne_scales=[1])
        circuit.measure_all()
        source = MeasuredCircuit.open(
            db, circuit, measure, 0, controls, variant=PULSES, compiler=compile_trains
        )
        return Request(source, np.zeros((1, 1)), RunRecord("rabi", "rabi", 0, {}, {}), span=None)

    def result(self, db, run, learn):
        setup = load_setup(db, run.setup_id)
        (piece,) = load_measured(db, setup, pieces_of_run(db, run.id))
        counts = np.array([piece[template][1].histograms.sum(axis=(0, 1)) for template in setup.templates])
        pulses = [template.description["pulses"] for template in setup.templates]
        return Populations(pulses, (counts[:, 1] / counts.sum(axis=1)).tolist())

    def columns(self, db, run, overrides):
        return vars(self.result(db, run, False))

    def report(self, db, run, overrides):
        table = Section("rabi", "Rabi", tables=self.result(db, run, False).tables())
        return Report(["rabi"], "Two pulses flip the qubit.", [table])


RABI = RabiExperiment()


def test_it_is_sent_resumed_replayed_exported_shared_and_reported(ibm, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(EXPERIMENTS, "rabi", f"{__name__}:RABI")
    expected = pytest.approx(np.sin(np.array(PULSES) * np.pi / 4) ** 2, abs=0.08)
    run = measure_request(RABI.request(Database(), "ibm_manila", Controls(yes=True, detach=True)))
    assert not run.complete

    for verb in ("resume", "replay"):
        status, out, err = command(capsys, verb, run.id, "--json")
        assert status == 0, err
        assert json.loads(out)["excited"] == expected
    qnm_hw.merge_database(qnm_hw.export(run.id, "shared.db"), "other.db")
    table = pd.read_csv(qnm_hw.export("rabi", "rabi.csv", "other.db"))
    assert list(table["pulses"]) == PULSES and list(table["excited"]) == expected
    assert not table["simulated"].any()
    page = qnm_hw.write_report(run.id).read_text(encoding="utf-8")
    assert "Two pulses flip the qubit." in page and "Measured on the device ibm_manila." in page
    with pytest.raises(qnm_hw.InputError, match="is a rabi run, which has no overlaps"):
        qnm_hw.export(run.id, "rabi.npz")
    assert measure_request(RABI.request(Database(), "ibm_manila", Controls())).id == run.id
    assert len(ibm.jobs) == 1
