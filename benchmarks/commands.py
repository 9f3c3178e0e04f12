"""Every command, as a whole process, on a usual input and on one ten times as large.

Each command is one call of a public function, and the estimators, which have no command, run as scripts.
The backends, tests and sizes here were not used to tune anything.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import qnm_hw
from benchmarks.common import QNM, budget_job, print_table, standard_job, timed
from tests.support import write_job

ESTIMATORS = """
import sys, numpy as np
from qiskit.circuit.library import zz_feature_map
from qnm_hw import QKRR, QSVC, QSVR, QuantumKernel
X = np.random.default_rng(0).uniform(0, 1, (int(sys.argv[1]), 2))
kernel = QuantumKernel(zz_feature_map(2), backend="fake_lima", db="kernel.db")
kernel.evaluate(X)
for model, y in ((QKRR, X.sum(1)), (QSVR, X.sum(1)), (QSVC, X.sum(1) > 1)):
    model(quantum_kernel=kernel).fit(X, y).predict(X[:5] + 0.01)
"""


def fill_with_runs(db: Path, runs: int) -> None:
    for seed in range(runs):
        qnm_hw.run(standard_job("phase_damping", seed, 2, backend="aer"), db, learn=False)


def write_inputs(folder: Path, size: int) -> None:
    """The full matrices have `size` times the pairs; everything else `size` times the rows."""
    rng, side = np.random.default_rng(size), round(100 * size**0.5)
    for test, backend in (
        ("inversion", "torino"),
        ("bell", "sherbrooke"),
        ("swap", "boston"),
        ("ancilla", "kolkata"),
    ):
        write_job(
            folder / f"{test}.toml",
            standard_job("phase_damping", 21, side, overlap=test, backend=f"fake_{backend}"),
        )
    tiled = budget_job("amplitude_damping", 21, 60 * size, backend="fake_marrakesh", overlap="bell")
    write_job(
        folder / "tiled.toml", {**tiled, "data": {"channel": "amplitude_damping", "samples": 150 * size}}
    )
    grid = standard_job("phase_damping", 21, 50, backend="fake_lima", design="landmarks", zne_scales=[1])
    write_job(folder / "grid.toml", {**grid, "sweep": {"seed": list(range(2 * size))}})
    i, j = np.triu_indices(side)
    successes = rng.binomial(4096, 0.95 * np.cos((i - j) / side) ** 2)
    pd.DataFrame({"i": i, "j": j, "shots": 4096, "successes": successes}).to_csv(
        folder / "counts.csv", index=False
    )
    rows = pd.DataFrame(rng.normal(size=(200 * size, 6)), columns=list("abcdef"))
    rows.assign(label=(rows.a + rows.b > 0).astype(int)).to_csv(folder / "rows.csv", index=False)
    fill_with_runs(folder / "many.db", 100 * size)


def commands(size: int) -> dict[str, list[object]]:
    values = np.linspace(0.2, 2.8, 5 * size).round(4)
    lines = {
        "`--help`": "--help",
        "`init`": "init",
        "`runs`, 100 runs": "runs --db many.db",
        **{
            f"`run`, {test} test, 5,050 pairs, ZNE": f"run {test}.toml"
            for test in ("inversion", "bell", "swap", "ancilla")
        },
        "`plan`, tiles and landmarks, 150 samples": "plan tiled.toml",
        "`run` of that job": "run tiled.toml",
        "`run` again": "run tiled.toml",
        "`run` into the 100 runs": "run inversion.toml --no-learn --db many.db",
        "`status`": "status last",
        "`resume`": "resume last",
        "`cancel`": "cancel last",
        "`compare` with another kernel": "compare last --kernel polynomial",
        "`predict`, 5 values": f"predict last {' '.join(map(str, values))}",
        "`export` to .npz": "export last --out x.npz",
        "`export` to .csv": "export last --out x.csv",
        "`report`": "report last --out x.html",
        "`replay`": "replay last --no-learn",
        "`sweep`, 2 cells": "sweep grid.toml",
        "`import`, 5,050 pairs": "import counts.csv",
        "`classifier fit`, 200 rows": "classifier fit rows.csv",
        "`classifier predict`": "classifier predict model.json rows.csv --out classes.csv",
        "`classifier score` on `fake_torino`": "classifier score model.json rows.csv --backend fake_torino",
        "`classifier export`": "classifier export model.json --out model.qasm",
    }
    script = [sys.executable, "-c", ESTIMATORS, round(50 * size**0.5)]
    return {name: [*QNM, *line.split()] for name, line in lines.items()} | {
        "Kernel and three estimators, 1,275 pairs": script
    }


def measured(size: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), size)
        return {name: timed(command, Path(folder)) for name, command in commands(size).items()}


def example(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        qnm_hw.init(folder)
        arguments = ["paper", "--out", "paper"] if name == "paper" else ["run", name]
        seconds, megabytes = timed([*QNM, *arguments], Path(folder))
    return [f"`qnm {' '.join(arguments)}`", f"{seconds:.1f} s", f"{megabytes:.0f} MB"]


if __name__ == "__main__":
    jobs = sorted(path.name for path in (Path(__file__).parents[1] / "jobs").glob("*.toml"))
    print_table(["Example", "Time", "Memory"], map(example, [*jobs, "paper"]))
    usual, large = measured(1), measured(10)
    print_table(
        ["Command", "Usual", "Ten times", "Ratio", "Memory, ten times"],
        (
            [
                name,
                f"{seconds:.1f} s",
                f"{large[name][0]:.1f} s",
                f"{large[name][0] / seconds:.1f}",
                f"{large[name][1]:.0f} MB",
            ]
            for name, (seconds, _) in usual.items()
        ),
    )
