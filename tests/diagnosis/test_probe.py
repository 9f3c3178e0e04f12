import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import RZGate
from qiskit.quantum_info import Statevector

import qnm_hw
from qnm_hw.diagnosis.circuits import compile_probe, sequence_circuit
from qnm_hw.diagnosis.counts import SETTINGS
from qnm_hw.errors import InputError, QnmError
from qnm_hw.measure.backends import fake_device
from qnm_hw.process.idle.causes import Diagnosis
from qnm_hw.spec import Measure, Probe
from tests.support import command


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def holds(value, true):
    """Whether a measured value in JSON has the truth within twice its interval."""
    low, high = value["interval"]
    return abs(value["value"] - true) < high - low < abs(true) / 2


def rounded(document):
    return json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 2))


@pytest.mark.parametrize("angle", SETTINGS)
@pytest.mark.parametrize(("sequence", "phase"), [("ramsey", 0.7), ("echo", 0.2 - 0.7)])
def test_each_angle_measures_what_it_is_stored_as(angle, sequence, phase):
    circuit, (prepared, basis) = sequence_circuit(sequence, 64).assign_parameters([angle]), SETTINGS[angle]
    delays = [place for place, step in enumerate(circuit.data) if step.name == "delay"]
    for place, precession in zip(delays, (0.7, 0.2), strict=False):
        circuit.data[place] = CircuitInstruction(RZGate(precession), circuit.qubits)
    zero, one = Statevector(circuit).probabilities()
    turned = {"+": 1, "-": -1}[prepared] * np.exp(1j * phase)
    assert zero - one == pytest.approx(turned.real if basis == "X" else turned.imag)


@pytest.mark.parametrize("name", ["fake_guadalupe", "fake_yorktown"], ids=["heavy hexagon", "triangles"])
def test_descriptions_match_the_gates_and_cover_every_qubit_and_coupler(name):
    device = fake_device(name)
    edges = {frozenset(pair) for pair in device.configuration["coupling_map"]}
    setup = compile_probe(Probe(times=8), None, Measure(), name, True, device)
    probed, couplers = set(), set()
    for template in setup.templates:
        circuit, said = template.circuit, template.description
        waited = dict.fromkeys(said["qubits"] + said.get("flipped", []), 0)
        for step in circuit.get_instructions("delay"):
            waited[circuit.find_bit(step.qubits[0]).index] += step.params[0]
            assert step.params[0] % device.target.acquire_alignment == 0
        assert set(waited.values()) == {said["delay_dt"]}
        pairs = {frozenset(pair) for pair in zip(said["qubits"], said.get("flipped", ()), strict=False)}
        assert {edge for edge in edges if edge <= waited.keys() and edge & {*said["qubits"]}} == pairs
        probed |= {(said["sequence"], qubit) for qubit in said["qubits"] if not pairs}
        couplers |= pairs
    assert len(probed) == 3 * device.target.num_qubits and couplers == edges


def test_planted_causes_are_named_through_consent_detach_resume_and_export(chip, ibm, capsys):
    chip.splittings, chip.spreads, chip.defects = {0: [30e3]}, {1: 6e3}, {2: [(20e3, 5e3, 100e-6)]}
    chip.detunings, chip.t2[4] = {0: 11e3, 3: -40e3}, 6e-6
    chip.zz = {(0, 1): 4e3, (1, 2): -60e3, (2, 3): 7e3, (3, 4): 190e3}
    with pytest.raises(QnmError, match="not confirmed"):
        qnm_hw.probe("ibm_manila")
    with pytest.raises(QnmError, match="max_qpu_seconds"):
        qnm_hw.probe("ibm_manila", yes=True, max_qpu_seconds=20)
    assert not ibm.jobs

    status, out, _ = command(capsys, "probe", "--backend", "ibm_manila", "--yes", "--detach", "--json")
    assert (status, json.loads(out)["complete"], json.loads(out)["series"]) == (0, False, [])
    result = qnm_hw.resume()
    document = result.as_json()
    rows = document["series"]
    assert [row["causes"] for row in rows] == [["two frequencies"], ["slow noise"], ["defect"], [], []]
    assert [row["memory"] for row in rows] == ["classical", "classical", "quantum", "none", "none"]
    assert (
        holds(rows[0]["splitting_khz"], 30)
        and holds(rows[1]["spread_khz"], 6)
        and holds(rows[2]["coupling_khz"], 20)
    )
    assert (
        holds(rows[3]["t1_us"], 150) and holds(rows[3]["t2_us"], 120) and holds(rows[3]["detuning_khz"], -40)
    )
    assert rows[0]["verdict"] == "non-Markovian" and rows[1]["interval"][0] == 0
    assert (document["avoid"], document["need_echo"]) == ([4, 2], [0, 1])
    assert [tuple(coupler["qubits"]) for coupler in document["couplers"]] == list(chip.zz)
    for coupler in document["couplers"]:
        assert holds(coupler["zz_khz"], chip.zz[*coupler["qubits"]] / 1e3), coupler
    assert result.memory.qubits[2].defect.detuning_khz == pytest.approx(5, abs=2)
    assert result.memory.qubits[0].misread == pytest.approx(chip.readout[0], abs=0.015)

    from_file = qnm_hw.estimate(qnm_hw.export(result.id, "idle.csv")).as_json()["series"]
    for row, other in zip(rows, from_file, strict=True):
        assert rounded(other) == rounded({key: row[key] for key in other} | {"name": str(row["qubit"])})
    again = qnm_hw.plan_probe("ibm_manila", qubits=None, window_us=150, times=40, qpu_seconds=28)
    assert not again.jobs and len(ibm.jobs) == 1 and ibm.billed <= 30


def test_neighbours_on_the_equator_are_named_as_the_cause(chip, capsys):
    chip.zz = {(0, 1): 50e3}
    arguments = ["--backend", "ibm_manila", "--qubits", "0", "--neighbours", "|+>", "--yes", "--json"]
    status, out, err = command(capsys, "probe", *arguments)
    assert status == 0, err
    document = json.loads(out)
    (row,), (coupler,) = document["series"], document["couplers"]
    assert (row["causes"], row["verdict"]) == (["neighbours"], "non-Markovian") and holds(
        coupler["zz_khz"], 50
    )
    assert row["revivals"][0]["start"] == pytest.approx(10, rel=0.15)
    assert f"probe-{document['run']}-map.png" in err
    assert qnm_hw.estimate(qnm_hw.export("last", "idle.csv")).as_json()["series"][0]["causes"] == [
        "neighbours"
    ]


def test_two_probes_differ_in_what_changed_and_nothing_else(chip, capsys):
    options = {"qubits": [0, 1, 2], "times": 24, "yes": True, "new": True}
    chip.splittings, chip.zz = {0: [20e3], 1: [20e3]}, {(0, 1): 30e3, (1, 2): 30e3}
    first = qnm_hw.probe("ibm_manila", **options)
    with pytest.raises(InputError, match="two or more probes"):
        qnm_hw.compare(first.id)
    chip.splittings[1], chip.defects, chip.zz[0, 1] = [26e3], {2: [(25e3, 0, 100e-6)]}, 36e3
    second = qnm_hw.probe("ibm_manila", **options)
    status, out, err = command(capsys, "compare", second.id, first.id, "--json")
    assert status == 0 and Path(f"compare-{second.id}.png").stat().st_size > 10_000, err
    document = json.loads(out)
    changed = {row["qubit"]: [each["quantity"] for each in row["changes"]] for row in document["changed"]}
    assert changed == {1: ["splitting_khz"], 2: ["causes"]}
    assert document["changed"][1]["changes"][0]["after"] == ["defect"]
    assert [row["qubits"] for row in document["changed_couplers"]] == [[0, 1]]


def test_a_stored_probe_is_not_fitted_again_and_gives_the_same_result(monkeypatch):
    first = qnm_hw.probe("fake_fez", noise="rough", qubits=[3, 4, 10], times=24)
    monkeypatch.delattr("qnm_hw.diagnosis.findings.assess")
    again = qnm_hw.resume(first.id)
    assert again.as_json() == first.as_json() and str(again) == str(first) and again.memory == first.memory
    assert again.couplers == first.couplers != {}
    assert again.qubits[3].revivals == first.qubits[3].revivals != []
    assert again.qubits[3].interval == first.qubits[3].interval
    assert set(again.figures()) == {"map", "curves", "fits"}


def test_probes_of_the_same_second_are_compared_in_the_order_of_their_measurement():
    ids = [qnm_hw.probe("fake_manila", qubits=[0], times=8, shots=shots).id for shots in (50, 60)]
    with closing(sqlite3.connect("qnm.db")) as connection, connection:
        connection.execute("UPDATE runs SET created = (SELECT min(created) FROM runs)")
    assert [run.id for run in qnm_hw.compare(*reversed(ids)).runs] == ids


def test_a_comparison_without_any_size_still_has_a_figure():
    ids = [qnm_hw.probe("fake_manila", qubits=[0], times=8, shots=shots).id for shots in (50, 60)]
    comparison = qnm_hw.compare(*ids)
    for findings in comparison.findings:
        findings.qubits[0] = replace(findings.qubits[0], diagnosis=Diagnosis(["unexplained"]))
    assert comparison.save_figure().exists()


def test_a_qubit_without_signal_leads_the_qubits_to_avoid(chip):
    chip.readout[3] = [0.49, 0.5]
    result = qnm_hw.probe("ibm_manila", qubits=[0, 3], times=8, yes=True)
    assert result.avoid == [3] and result.qubits[3].diagnosis.causes is None


def test_a_backend_object_is_probed_and_reported_as_simulated():
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    result = qnm_hw.probe(FakeManilaV2(), qubits=[0, 1], times=8, shots=1)
    assert "fake_manila (simulated)" in str(result) and "open 2" in result.summary
    assert qnm_hw.estimate(qnm_hw.export(result.id, "idle.csv")).simulated
    assert {"map", "curves"} <= set(qnm_hw.figures(result.id))


def test_a_few_qubits_cost_less_and_more_shots_are_not_pooled_with_an_older_job():
    assert qnm_hw.plan_probe("fake_manila", qubits=[0, 2]).qpu_seconds <= 16
    qnm_hw.probe("fake_manila", qubits=[0], times=8, shots=50)
    plan = qnm_hw.plan_probe("fake_manila", qubits=[0], times=8, shots=100)
    assert plan.jobs == 1 and not plan.reused_qpu_seconds


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"backend": "aer"}, "no qubits that can be left idle"),
        ({"qubits": [7]}, "no working qubit 7"),
        ({"qubits": 3}, "qubits: 3 is not allowed"),
        ({"neighbours": "1"}, "'0' or '\\+'"),
        ({"window_us": 0}, "window_us: 0 is not allowed"),
        ({"window_us": 0.001}, "do not fit"),
        ({"qpu_seconds": 1}, "at least 6"),
        ({"times": 3}, "times: 3 is not allowed"),
        ({"shots": 100_000, "qubits": [0]}, "changes from one job to the next"),
        ({"delays": 3}, "no option 'delays'"),
    ],
)
def test_bad_options_are_refused_before_anything_is_stored(options, words, tmp_path):
    with pytest.raises(InputError, match=words):
        qnm_hw.probe(**{"backend": "fake_manila", **options})
    assert not (tmp_path / "qnm.db").exists()
