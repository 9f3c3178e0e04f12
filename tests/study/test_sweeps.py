import csv
import json
import re
import socket
from pathlib import Path

import pytest

import qnm_hw
from qnm_hw.measure.offline import running
from qnm_hw.study import batch
from qnm_hw.study.sweeps.grid import load_grid
from qnm_hw.study.sweeps.sweeping import plan_sweep
from tests.support import command, query, small_job, stored_counts, write_job

GRID = {
    **small_job(samples=4, learn={"baselines": True}),
    "name": "=1+1",
    "sweep": {"backend": ["aer", "fake_manila"], "qpu_seconds": [8, 4]},
}


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    db = tmp_path_factory.mktemp("sweep") / "q.db"
    return db, qnm_hw.sweep(GRID, db, workers=1, learn=False)


def without_ids(result):
    return [{**row, "run": None} for row in result.rows()]


def test_two_dask_workers_give_the_serial_counts(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    db = tmp_path / "q.db"
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        result = qnm_hw.sweep(GRID, db, scheduler=cluster.scheduler_address, learn=False)
        assert any("_simulate" in name for name in cluster.scheduler.task_prefixes)
    assert stored_counts(db) == stored_counts(serial[0])
    assert without_ids(result) == without_ids(serial[1])


def test_a_stopped_sweep_resumes_to_the_same_counts(serial, tmp_path, monkeypatch):
    db, simulate, calls = tmp_path / "q.db", running._simulate_whole, []

    def stopping(*task):
        calls.append(task)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return simulate(*task)

    monkeypatch.setattr(running, "_simulate_whole", stopping)
    with pytest.raises(KeyboardInterrupt):
        qnm_hw.sweep(GRID, db, workers=1, learn=False)
    assert 0 < len(stored_counts(db)) < len(stored_counts(serial[0]))
    qnm_hw.sweep(GRID, db, workers=1, learn=False)
    assert stored_counts(db) == stored_counts(serial[0])
    assert len(calls) == 9  # four cells with their baselines, and the one that was stopped


def test_running_again_measures_nothing_and_writes_table_and_plot(serial, tmp_path, capsys, monkeypatch):
    db, first = serial
    monkeypatch.chdir(tmp_path)
    counts, path = stored_counts(db), write_job(tmp_path / "grid.toml", GRID)
    status, out, _ = command(capsys, "sweep", path, "--db", db, "--no-learn", "--workers", 1, "--json")
    assert status == 0 and stored_counts(db) == counts
    assert json.loads(out)["cells"] == first.rows()
    with open("grid-results/sweep.csv") as file:
        rows = [(row["name"], row["backend"], row["qpu_seconds"]) for row in csv.DictReader(file)]
    assert rows == [("'=1+1", name, seconds) for name in ("aer", "fake_manila") for seconds in ("8.0", "4.0")]
    assert Path("grid-results/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert plan_sweep(GRID, db).qpu_seconds == 0


def test_a_cell_scores_as_its_job_does_and_the_plot_pools_seeds(tmp_path):
    job = small_job(samples=25, backend="aer", learn={"rounding": 0})
    result = qnm_hw.sweep({**job, "sweep": {"seed": [1, 2]}}, tmp_path / "a.db", workers=1)
    assert result.runs[1].results == qnm_hw.run({**job, "seed": 2}, tmp_path / "b.db").results
    raw, recommended = (bars.lines[0].get_xdata()[0] for bars in result.figure().axes[0].containers)
    assert (raw, recommended) == pytest.approx(tuple(result.to_frame()[["raw_mse", "mse"]].mean()))


def test_one_confirmation_covers_the_grid_and_larger_budgets_top_up(ibm, tmp_path):
    db, asked = tmp_path / "q.db", []
    job = small_job(samples=2, backend="ibm_manila")
    grid = {**job, "sweep": {"qpu_seconds": [8, 4], "seed": [1, 2]}}
    with pytest.raises(qnm_hw.QnmError, match="not confirmed"):
        qnm_hw.sweep(grid, db, workers=1, learn=False, confirm=lambda plan: False)
    assert not ibm.jobs and not qnm_hw.runs(db)

    result = qnm_hw.sweep(grid, db, workers=1, learn=False, confirm=lambda plan: not asked.append(plan))
    assert [plan.qpu_seconds for plan in asked] == [16]
    assert len(ibm.jobs) == 4 and 15.8 < query(db, "SELECT sum(seconds) FROM pieces")[0][0] <= 16
    assert not any(run.info.simulated for run in result.runs)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "nothing to sweep"),
        ({"seeds": [1]}, "Did you mean 'seed'"),
        ({"seed": 1}, "not a list"),
        ({"seed": []}, "not a list"),
        ({"overlap": ["bell", "Bell"]}, "repeats a value"),
        ({"overlap": ["bell", "swop"]}, "In the cell overlap = swop"),
        ({"samples": [30, 6]}, "In the cell samples = 6.*at least 25"),
        ({"shots": [1], "qpu_seconds": [9]}, "both set"),
        ({"seed": list(range(100)), "shots": list(range(1, 100))}, "9,900 cells"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_stored(table, message, tmp_path):
    with pytest.raises(qnm_hw.InputError, match=message):
        qnm_hw.sweep({**small_job(), "sweep": table}, tmp_path / "q.db")
    assert not list(tmp_path.iterdir())


def test_a_sweep_never_writes_over_its_own_file(tmp_path):
    grid = write_job(tmp_path / "sweep.csv", GRID)
    before = grid.read_bytes()
    with pytest.raises(qnm_hw.InputError, match=r"sweep\.csv"):
        qnm_hw.sweep(grid, tmp_path / "q.db", out=tmp_path, learn=False)
    assert grid.read_bytes() == before and not qnm_hw.runs(tmp_path / "q.db")


def test_a_scheduler_that_does_not_answer_is_bad_input(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(batch, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent, pytest.raises(qnm_hw.InputError, match="no Dask scheduler"):
        silent.bind(("127.0.0.1", 0))
        qnm_hw.sweep(GRID, tmp_path / "q.db", scheduler=f"127.0.0.1:{silent.getsockname()[1]}", learn=False)


def test_the_manuals_sweep_file_is_valid(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "publishing.md").read_text(encoding="utf-8")
    (listing,) = [text for text in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL) if "[sweep]" in text]
    (path := tmp_path / "grid.toml").write_text(listing, encoding="utf-8")
    assert f"has {len(load_grid(path).jobs)} cells" in manual
