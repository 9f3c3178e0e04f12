"""Job files through the command line and the Python API."""

import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qnm_hw
from tests.support import command, exported, query, small_job, stored_counts, write_job

AMPLITUDE = '[data]\nchannel = "amplitude_damping"\n'


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def executions():
    return query("qnm.db", "SELECT total(executed) FROM pieces")[0][0]


def test_a_run_reports_every_row_and_measures_nothing_the_second_time(capsys):
    job = small_job(samples=40, shots=8192, zne_scales=[1, 3, 5])
    status, out, _ = command(capsys, "run", write_job(Path("job.toml"), job), "--json")
    first = json.loads(out)
    assert (status, first["backend"], first["simulated"], first["tiles"]) == (0, "fake_manila", True, 1)
    assert first["executions"] == executions() == pytest.approx(820 * 3 * 8192 * 1.02, rel=0.005)
    rows = {(row["mitigation"], row["denoised"], row["model"]): row for row in first["results"]}
    assert len(rows) == 12
    (best,) = (row for row in rows.values() if row["recommended"])
    cheaper = [row for row in rows.values() if row["executions"] < best["executions"]]
    assert all(row["mse"] > best["mse"] for row in cheaper)
    assert best["inner_mse"] < 2 * min(row["inner_mse"] for row in rows.values())
    assert best["denoised"] and best["mse"] < rows["raw", False, "qkrr"]["mse"]

    counts = stored_counts("qnm.db")
    assert json.loads(command(capsys, "run", "job.toml", "--json")[1]) == first
    other = qnm_hw.run({**job, "learn": {"kernel": "linear", "extrapolation": "richardson", "repeats": 1}})
    assert other.id == first["run"] and other.results[-1]["mse"] != first["results"][-1]["mse"]
    assert "(simulated)" in command(capsys, "compare", first["run"][:5])[1]
    assert stored_counts("qnm.db") == counts
    assert [run["run"] for run in json.loads(command(capsys, "runs", "--json")[1])] == [first["run"]]


def test_new_starts_another_run_with_the_same_key():
    first, second = (qnm_hw.run(small_job(), learn=False, new=new) for new in (False, True))
    assert first.id != second.id == qnm_hw.run(small_job(), learn=False).id
    assert len(query("qnm.db", "SELECT DISTINCT key FROM runs")) == 1
    assert executions() == 2 * first.info.executions and first.overlaps != second.overlaps


@pytest.mark.parametrize(
    "change", [{"seed": 8}, {"shots": 512}, {"backend": "fake_lima"}, {"data": {"samples": 6, "time": 1.0}}]
)
def test_other_values_seed_or_backend_and_fewer_shots_never_reuse_counts(change):
    runs = [qnm_hw.run(job, learn=False) for job in (small_job(), small_job(**change))]
    assert executions() == sum(run.info.executions for run in runs)
    assert runs[0].overlaps != runs[1].overlaps


@pytest.mark.parametrize(("design", "new_pairs"), [("full", 11 + 12), ("landmarks", 2 * 3)])
def test_adding_values_measures_only_their_pairs(design, new_pairs):
    values = np.linspace(0.2, 2, 10).tolist()
    first = qnm_hw.run(small_job(data={"values": values}, design=design), learn=False)
    job = small_job(data={"values": [2.9, *values, 0.1]}, design=design)
    calibration_rows = 4
    assert qnm_hw.plan(job).circuits == new_pairs + calibration_rows
    assert qnm_hw.run(job, learn=False).overlaps[-1]["gram_rmse"] < 0.03
    assert executions() == first.info.executions + (new_pairs + calibration_rows) * 1024
    qnm_hw.run(small_job(data={"values": values[1:]}, design=design), learn=False)
    assert executions() == first.info.executions + (new_pairs + calibration_rows) * 1024


def test_raising_the_budget_buys_the_difference_and_keeps_the_first_run():
    jobs = [small_job(samples=30, design="landmarks", qpu_seconds=s, zne_scales=[1, 3]) for s in (20, 60)]
    first, second = (qnm_hw.run(job, learn=False) for job in jobs)
    assert 19 < first.info.qpu_seconds <= 20 and 58 < second.info.qpu_seconds <= 60
    assert executions() == second.info.executions
    errors = query("qnm.db", "SELECT avg(raw_stderr) FROM gram_entries GROUP BY analysis_id")
    assert errors[0][0] / errors[1][0] == pytest.approx(np.sqrt(3.1), rel=0.08)
    assert qnm_hw.run(jobs[0], learn=False).as_json() == first.as_json()


KILLED = """
import os, signal, qnm_hw
from qnm_hw.measure.offline import running as manager
stored, add_counts = [], manager.add_counts
def dying(*arguments):
    add_counts(*arguments)
    stored.append(1)
    if len(stored) == 3:  # inside the transaction
        os.kill(os.getpid(), signal.SIGKILL)
manager.add_counts = dying
qnm_hw.run("job.toml", learn=False)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_keeps_its_counts_and_ends_as_an_unbroken_one():
    job = write_job(Path("job.toml"), small_job(samples=30, shots=100_000))
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -signal.SIGKILL
    (run,) = qnm_hw.runs()
    kept = stored_counts("qnm.db")
    assert run.pieces_done == 2 < run.pieces
    with pytest.raises(qnm_hw.QnmError, match="qnm resume"):
        qnm_hw.export("last", "x.npz")
    assert qnm_hw.run(job, learn=False).id == run.id
    qnm_hw.run(job, "unbroken.db", learn=False)
    assert stored_counts("qnm.db") == stored_counts("unbroken.db")
    assert stored_counts("qnm.db")[: len(kept)] == kept


def test_exports_agree_with_the_rows_in_the_database(tmp_path):
    found = exported({**small_job(zne_scales=[1, 3]), "name": "=1+1"}, tmp_path)
    assert found["simulated"] and found["parameter"] == pytest.approx(np.linspace(0.1, 3, 6))
    assert found["theta"].shape == found["label"].shape == (6,)
    rows = query("qnm.db", "SELECT i, j, raw, readout_stderr, zne FROM gram_entries")
    assert len(rows) == 21
    for i, j, *values in rows:
        assert [found[name][j, i] for name in ("gram_raw", "stderr_readout", "gram_zne")] == values
    with qnm_hw.export("last", "x.csv").open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert {(int(line["i"]), int(line["j"]), float(line["raw"])) for line in lines} == {
        row[:3] for row in rows
    }
    assert lines[0]["simulated"] == "True" and not lines[0]["name"].startswith("=")


def test_a_landmark_export_marks_what_was_not_measured(tmp_path):
    found = exported(small_job(samples=40, design="landmarks"), tmp_path)
    assert np.isfinite(found["gram_raw"]).sum() == 2 * 16
    assert np.isfinite(found["gram_raw_denoised"]).all()
    assert found["landmark_gram_readout"].shape == (43, 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["channel", "amplitude_damping"]),
        (AMPLITUDE + "sampels = 30", ["sampels", "'samples'"]),
        (AMPLITUDE + "shots = 30", ["shots", "[measure]"]),
        (AMPLITUDE + "samples = 1", ["data.samples", "2"]),
        (AMPLITUDE + "samples = 10", ["data.samples", "25", "--no-learn"]),
        (AMPLITUDE + "samples = 5000", ["data.samples", "landmarks"]),
        (AMPLITUDE + "samples = 1000000000", ["data.samples", "100000"]),
        (AMPLITUDE + "range = [-1, 3]", ["data.range", "-1"]),
        (AMPLITUDE + "range = [0, 3]", ["data.range", "above 0"]),
        (AMPLITUDE + "values = [1, 2, 1]", ["values", "1 twice"]),
        (AMPLITUDE + "samples = 3000\ntime = [1, 2]", ["9,003,000 pairs", "fewer"]),
        (AMPLITUDE + "range = [3, 1]", ["range", "smaller end"]),
        (AMPLITUDE + "range = [1, nan]", ["data.range", "finite"]),
        (AMPLITUDE + "time = 4.0", ["data.time", "Use time = 2.", "allow_ambiguous"]),
        (AMPLITUDE + "samples = 30\nvalues = [1, 2]", ["values", "Remove"]),
        (AMPLITUDE + '[measure]\nbackend = "fake_fes"', ["measure.backend", "'fake_fez'"]),
        (AMPLITUDE + '[measure]\nbackend = "fake_armonk"', ["needs 2 qubits", "fake_armonk has 1"]),
        (AMPLITUDE + '[measure]\nbackend = "fake_kyoto"', ["fake_kyoto", "that work"]),
        (AMPLITUDE + '[measure]\nbackend = "fake_manila"\ntiles = 9', ["measure.tiles", "at most 2"]),
        (AMPLITUDE + '[measure]\ntiles = "many"', ["measure.tiles", "integer", "auto"]),
        (AMPLITUDE + "[measure]\nzne_scales = [1, 3, 3]", ["measure.zne_scales", "[1, 3, 5]"]),
        (AMPLITUDE + "[measure]\nshots = true", ["measure.shots", "integer"]),
        (AMPLITUDE + "[measure]\nshots = 10\nqpu_seconds = 60", ["qpu_seconds", "Remove"]),
        (AMPLITUDE + '[measure]\nbackend = "aer"\nqpu_seconds = 1', ["measure.qpu_seconds", "at least"]),
        (AMPLITUDE + 'samples = 600\n[measure]\nbackend = "aer"\nshots = 10000000', ["limits", "fewer"]),
        ("[data", ["not a TOML file"]),
    ],
)
def test_a_bad_job_exits_2_with_one_message_and_stores_nothing(capsys, tmp_path, text, words):
    Path("job.toml").write_text(text)
    status, out, err = command(capsys, "run", "job.toml", "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert [word for word in words if word not in err] == []
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]


def test_allow_ambiguous_overrides_the_refusal():
    job = small_job(data={"samples": 4, "time": 4.0, "allow_ambiguous": True}, backend="exact")
    assert qnm_hw.run(job, learn=False).info.complete


def test_a_job_saved_on_windows_reads_the_same():
    Path("job.toml").write_bytes(b'\xef\xbb\xbf[data]\r\nchannel = "Phase_Damping"\r\n\r\n')
    assert qnm_hw.load_job("job.toml").data.channel == "phase_damping"


def test_init_writes_valid_examples_and_overwrites_nothing(capsys):
    Path("phase_damping.toml").write_text("mine")
    status, _, err = command(capsys, "init")
    assert (
        status == 0 and "Kept phase_damping.toml" in err and Path("phase_damping.toml").read_text() == "mine"
    )
    assert qnm_hw.load_job("amplitude_damping.toml").measure.qpu_seconds == 20


def test_a_name_cannot_drive_the_terminal(capsys):
    qnm_hw.run({**small_job(backend="exact"), "name": "\x1b[2J[bold]x"}, learn=False)
    assert r"\x1b[2J[bold]x" in command(capsys, "runs")[1]


@pytest.mark.parametrize(
    "arguments", [["compare", "last"], ["export", "%", "--out", "x.npz"], ["run", "none.toml"]]
)
def test_a_missing_run_or_file_is_bad_input(capsys, arguments):
    assert command(capsys, *arguments)[0] == 2
    assert not Path("qnm.db").exists()
