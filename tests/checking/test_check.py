"""`qnm check` on stand-in chips with each fault, and with none."""

import json

import numpy as np
import pandas as pd
import pytest

import qnm_hw
from qnm_hw import InputError, QnmError
from qnm_hw.measure.budget import shots
from qnm_hw.measure.findings import _leakage
from tests.support import command, small_job

DEVICE = "ibm_guadalupe"  # 16 qubits, which hold five tiles


@pytest.fixture
def chip(ibm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ibm.add_device(DEVICE)


def planned(**measure):
    return qnm_hw.plan(small_job(backend=DEVICE, tiles="auto", rounds="auto", **measure))


def holds(found, truth):
    low, high = found.interval
    return low - (high - low) / 4 <= truth <= high + (high - low) / 4


def test_a_sound_chip_passes_through_every_command(ibm, chip, capsys):
    def answer(*arguments):
        status, out, err = command(capsys, *arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    suggestion = f"qnm check --backend {DEVICE}"
    assert suggestion in str(planned(qpu_seconds=20)) and suggestion not in str(planned(qpu_seconds=6))
    plan = answer("check", "--backend", DEVICE, "--plan")
    assert plan["circuits"] > 700 and plan["max_qpu_seconds"] == 15
    assert command(capsys, "check", "--backend", DEVICE)[0] == 1 and not ibm.jobs
    assert answer("check", "--backend", DEVICE, "--yes", "--detach")["passed"] is None

    found = answer("resume", "last")
    assert (found["passed"], found["rounds"], found["tile_gap"]) == (True, planned().rounds, 1)
    assert found["billed_seconds"] == found["estimated_seconds"] == ibm.billed
    assert ibm.jobs["job0000"].limit <= 15
    assert all(found[name]["interval"][0] == 0 for name in ("reset_error", "leakage", "crosstalk"))
    assert answer("check", "--backend", DEVICE) == found and len(ibm.jobs) == 1
    assert suggestion not in str(planned(qpu_seconds=20))
    assert pd.read_csv(qnm_hw.export("last", "check.csv"))["value"][1] == pytest.approx(
        found["leakage"]["value"]
    )
    assert "The check passed." in qnm_hw.write_report("last").read_text(encoding="utf-8")


def test_a_check_stays_one_job_on_a_chip_with_many_tiles(ibm, chip, monkeypatch):
    monkeypatch.setattr(shots, "JOB_CELLS", 150_000)
    result = qnm_hw.check(DEVICE, yes=True)
    assert len(ibm.jobs) == 1 and planned().rounds == result.findings.rounds


def test_unknown_options_are_refused(tmp_path):
    with pytest.raises(InputError, match="no option 'tilegap'. Did you mean 'tile_gap'"):
        qnm_hw.plan_check(db=tmp_path / "qnm.db", tilegap=2)


def test_failing_resets(chip):
    chip.reset_error = 0.07
    result = qnm_hw.check(DEVICE, yes=True)
    assert result.as_json()["failed"] == ["reset error"] and holds(result.findings.reset_error, 0.07)

    chip.reset_error = 0.4
    assert qnm_hw.check(DEVICE, yes=True, new=True).findings.rounds == planned().rounds == 1


def test_leakage_shortens_later_plans(chip):
    chip.leakage, before = 0.03, planned().rounds
    result = qnm_hw.check(DEVICE, yes=True)
    assert result.as_json()["failed"] == ["leakage"] and holds(result.findings.leakage, 0.03)
    assert 1 < planned().rounds == result.findings.rounds < before
    assert f"Set rounds = {result.findings.rounds}" in str(result)
    assert "recommends rounds" in str(qnm_hw.plan(small_job(backend=DEVICE, rounds=24)))


def test_crosstalk_moves_later_tiles_apart(chip):
    chip.crosstalk, before = 0.04, len(planned().qubits)
    result = qnm_hw.check(DEVICE, yes=True)
    assert result.as_json()["failed"] == ["crosstalk"] and "--tile-gap 2" in str(result)
    assert len(planned().qubits) < before
    assert qnm_hw.check(DEVICE, yes=True, tile_gap=2).passed
    assert len(planned().qubits) < before


def test_dear_circuits_raise_later_estimates(ibm, chip):
    ibm.each_circuit, job = 6e-3, small_job(backend=DEVICE, samples=50, shots=8)
    before = qnm_hw.plan(job).qpu_seconds
    result = qnm_hw.check(DEVICE, yes=True)
    assert result.as_json()["failed"] == ["bill"] and result.billed_seconds <= 15
    estimate = qnm_hw.run(job, yes=True, learn=False, detach=True).info.qpu_seconds
    assert estimate == pytest.approx(ibm.jobs["job0001"].seconds, rel=0.15)
    assert before < 0.7 * estimate


def test_a_device_that_bills_far_more_is_stopped_at_the_cap(ibm, chip):
    ibm.billing_factor, before = 3, planned().qpu_seconds
    result = qnm_hw.check(DEVICE, yes=True)
    assert (result.passed, result.billed_seconds, ibm.billed) == (False, 15, 15)
    assert planned().qpu_seconds > before
    with pytest.raises(QnmError, match="raise max_qpu_seconds"):
        qnm_hw.check(DEVICE, yes=True)
    assert qnm_hw.check(DEVICE, yes=True, max_qpu_seconds=60).findings.leakage.interval[0] == 0


def test_a_model_without_resets_says_what_it_could_not_measure_and_no_plan_uses_it(tmp_path):
    result = qnm_hw.check("fake_berlin", tmp_path / "qnm.db")
    found = result.as_json()
    assert (found["reset_error"], found["leakage"], found["billed_seconds"], found["rounds"]) == (
        None,
        None,
        None,
        1,
    )
    assert result.passed and result.estimated_seconds <= 7 and "checked a simulation" in str(result)
    with pytest.raises(InputError, match="no qubits to check"):
        qnm_hw.check("aer", tmp_path / "qnm.db")


@pytest.mark.parametrize(("leakage", "recovery"), [(0, 0), (0.003, 0.04), (0.02, 0.04), (0.3, 0)])
def test_the_interval_of_the_leakage_holds(leakage, recovery):
    rng, bits, hits = np.random.default_rng(0), 20_000, []
    for _ in range(40):
        stuck, shares = 0, []
        for _ in range(24):
            ones = rng.binomial(bits - stuck, 0.5)
            shares.append((ones + stuck) / bits)
            stuck += rng.binomial(ones, leakage) - rng.binomial(stuck, recovery)
        low, high = _leakage(np.array(shares), bits).interval
        hits.append(low <= leakage <= high)
    assert np.mean(hits) >= 0.85
