import json

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qnm_hw
from qnm_hw.errors import InputError, QnmError
from qnm_hw.measure.backends import fake_device
from qnm_hw.process.estimating import estimate
from qnm_hw.process.probe_circuits import SETTINGS, TIMES, ProbeDesign, probed_in, ramsey_circuit
from qnm_hw.process.probing import plan_probe, probe
from qnm_hw.spec import Measure
from tests.process.made_up import PHASES, summed_rises
from tests.support import command


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("angle", SETTINGS)
def test_each_angle_measures_what_it_is_stored_as(angle):
    from qiskit.circuit import CircuitInstruction
    from qiskit.circuit.library import RZGate

    circuit, (prepared, basis) = ramsey_circuit(0).assign_parameters([angle]), SETTINGS[angle]
    circuit.data.insert(1, CircuitInstruction(RZGate(0.7), circuit.qubits))  # precession during the wait
    zero, one = Statevector(circuit).probabilities()
    turned = PHASES[prepared] * np.exp(0.7j)
    assert zero - one == pytest.approx(turned.real if basis == "X" else turned.imag)


def test_every_qubit_is_probed_while_its_neighbours_rest():
    device = fake_device("fake_guadalupe")
    setup = ProbeDesign(None, 8, "0").compile(None, Measure(), device.name, True, device)
    groups = [probed_in(template)[0] for template in setup.templates[:2]]
    assert sorted(groups[0] + groups[1]) == list(range(16)) and len(setup.templates) == 16
    for template in setup.templates:
        circuit, (probed, delay) = template.circuit, probed_in(template)
        assert {circuit.find_bit(step.qubits[0]).index for step in circuit.get_instructions("sx")} == set(
            probed
        )
        assert not any(a in probed and b in probed for a, b in device.configuration["coupling_map"])
        assert delay % device.target.acquire_alignment == 0
    assert delay * device.target.dt == pytest.approx(150e-6, rel=0.01)


def test_planted_beats_are_found_through_consent_detach_and_resume(ibm, capsys):
    chip = ibm.chip("ibm_manila")
    chip.beats, chip.detunings = {1: (30e3, 0.5)}, {1: 11e3, 3: -40e3}
    chip.t2[1] = 90e-6
    with pytest.raises(QnmError, match="not confirmed"):
        probe("ibm_manila")
    with pytest.raises(QnmError, match="max_qpu_seconds"):
        probe("ibm_manila", yes=True, max_qpu_seconds=20)
    assert not ibm.jobs

    status, out, _ = command(capsys, "probe", "--backend", "ibm_manila", "--yes", "--detach", "--json")
    assert (status, json.loads(out)["complete"], json.loads(out)["series"]) == (0, False, [])
    document = qnm_hw.resume().as_json()
    assert document["avoid"] == [1] and document["simulated"] is False
    assert [row["qubit"] for row in document["series"]] == [0, 1, 2, 3, 4]
    low, high = document["series"][1]["interval"]
    assert low - 0.03 < summed_rises(lambda t: chip.coherence(1, t), end=150e-6) < high + 0.03 < low + 0.4

    again = probe("ibm_manila", qubits=None, window_us=150, times=TIMES, qpu_seconds=28)
    assert again.id == document["run"] and len(ibm.jobs) == 1 and ibm.billed <= 30


def test_neighbours_on_the_equator_show_the_calibrations_zz(capsys):
    device = fake_device("fake_brisbane")
    # Qubit 13 ends a row, so it has one neighbour. Its coherence first vanishes after half a period.
    (zz,) = (
        entry["value"] * 1e9
        for entry in device.properties["general"]
        if entry["name"] in ("zz_1213", "zz_1312")
    )
    resting = probe("fake_brisbane", qubits=[12, 13], times=24)
    assert resting.avoid == []
    status, out, err = command(
        capsys, "probe", "--backend", "fake_brisbane", "--qubits", "13", "--neighbours", "+", "--json"
    )
    assert status == 0, err
    document = json.loads(out)
    (row,) = document["series"]
    assert (row["qubit"], row["verdict"], document["simulated"]) == (13, "non-Markovian", True)
    assert row["revivals"][0]["start"] == pytest.approx(1e6 / 2 / abs(zz), rel=0.1)
    assert f"probe-{document['run']}-map.png" in err


def test_the_counts_make_a_file_of_curves_and_a_report(capsys):
    result = probe("fake_manila", qubits=[0, 2], times=12, shots=300)
    assert command(capsys, "export", result.id, "--out", "idle.csv")[0] == 0
    assert set(result.counts["shots"]) == {300} and "simulated" in str(result)
    from_file = estimate("idle.csv")
    assert from_file.as_json()["simulated"] and "idle.csv (simulated)" in str(from_file)
    assert np.allclose([row.interval for row in from_file.series], [row.interval for row in result.series])
    assert {"map", "curves"} <= set(qnm_hw.figures(result.id))


def test_undecided_qubits_are_not_passed_off_as_free_of_revivals():
    result = probe("fake_manila", qubits=[0, 1], times=8, shots=1, neighbours="|0>")
    assert result.avoid == [] and "For 2 it remains open" in result.summary


def test_a_larger_budget_is_not_pooled_with_an_older_job():
    probe("fake_manila", qubits=[0], times=8, qpu_seconds=4)
    plan = plan_probe("fake_manila", qubits=[0], times=8, qpu_seconds=8)
    assert plan.qpu_seconds == pytest.approx(8, abs=0.1) and not plan.reused_qpu_seconds


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"backend": "aer"}, "no qubits that can be left idle"),
        ({"qubits": [7]}, "no working qubit 7"),
        ({"neighbours": "1"}, "Use 0 or +"),
        ({"window_us": 0}, "longest delay"),
        ({"window_us": 0.001}, "do not fit"),
        ({"qpu_seconds": 1}, "at least 4"),
        ({"times": 3}, "delays"),
        ({"shots": 100_000}, "changes from one job to the next"),
        ({"delays": 3}, "no option 'delays'"),
    ],
)
def test_bad_options_are_refused_before_anything_is_stored(options, words, tmp_path):
    with pytest.raises(InputError, match=words):
        probe(**{"backend": "fake_manila", **options})
    assert not (tmp_path / "qnm.db").exists()
