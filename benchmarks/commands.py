"""Every command, as a whole process, on a usual input and on one ten times as large.

Each command is one call of a public function, and the estimators, which have no command, run as scripts.
The backends, tests and sizes here were not used to tune anything.

python -m benchmarks.commands [PYTHON]

With PYTHON, which has another release installed, the usual inputs are also timed there.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import QNM, budget_job, print_table, standard_job, timed
from benchmarks.estimate_families import FAMILIES, write_counts
from benchmarks.estimate_families import measured as simulated_curve
from tests.support import write_job

TESTS = {"inversion": "torino", "swap": "boston"}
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
MANY_RUNS = """
import sys, qnm_hw
for seed in range(int(sys.argv[1])):
    job = {"seed": seed, "data": {"channel": "phase_damping", "samples": 2}, "measure": {"backend": "aer"}}
    qnm_hw.run(job, "many.db", learn=False)
"""
# Commands that release 0.2.0 lacks.
NEW = {
    "`import`, a matrix": "import matrix.npy --shots 4096 --db other.db",
    "`run`, projected kernel, 200 rows": "run own.toml",
    "`check`": "check --backend fake_marrakesh",
}


def write_inputs(folder: Path, size: int) -> None:
    """The full matrices have `size` times the pairs; everything else `size` times the rows."""
    rng, side = np.random.default_rng(size), round(100 * size**0.5)
    for test, backend in TESTS.items():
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
    np.save(folder / "matrix.npy", 0.95 * np.cos(np.subtract.outer(*[np.arange(side) / side] * 2)) ** 2)
    features = ["alcohol", "flavanoids", "color_intensity", "proline"]  # those of the example's circuit
    wine = pd.DataFrame(rng.normal(size=(200 * size, 4)), columns=features)
    wine.assign(label=(wine.alcohol > wine.proline).astype(int)).to_csv(folder / "own.csv", index=False)
    projected = {"backend": "fake_marrakesh", "overlap": "projected", "tiles": "auto", "zne_scales": [1]}
    write_job(
        folder / "own.toml", {"data": {"circuit": "wine.qasm", "table": "own.csv"}, "measure": projected}
    )
    times = np.linspace(0, 1, 50)
    curves = {
        f"q{k}": simulated_curve(FAMILIES[k % len(FAMILIES)], [size, k], 1024, times)[1]
        for k in range(10 * size)
    }
    write_counts(folder / "curves.csv", curves)
    kept = rng.uniform(0.1, 0.7, 50 * size)
    pd.DataFrame({"x": kept, "y": 0.0, "z": 1 - kept**2, "shots": 4000}).to_csv(
        folder / "states.csv", index=False
    )


def commands(size: int, python: str, more: dict[str, str]) -> dict[str, list[object]]:
    values = np.linspace(0.2, 2.8, 5 * size).round(4)
    lines = {
        "`init`": "init",
        "`runs`, 20 runs": "runs --db many.db",
        **{f"`run`, {test} test, 5,050 pairs, ZNE": f"run {test}.toml" for test in TESTS},
        "`plan`, tiles and landmarks, 150 samples": "plan tiled.toml",
        "`run` of that job": "run tiled.toml",
        "`run` again": "run tiled.toml",
        "`run` into the 20 runs": "run inversion.toml --no-learn --db many.db",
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
        "`predict --states`, 50 states": "predict tiled --states states.csv",
        "`export` to .db": "export tiled --out x.db",
        "`import` of that": "import x.db --db other.db",
        "`rename`": "rename tiled renamed",
        "`remove`": "remove tiled --db other.db",
        "`estimate`, 10 curves": "estimate curves.csv",
        "`probe`, 4 qubits": f"probe --backend fake_marrakesh --qubits 0-{4 * size - 1}",
    }
    found: dict[str, list[object]] = {
        "Storing 20 small runs": [python, "-c", MANY_RUNS, 20 * size],
        "Kernel and three estimators, 1,275 pairs": [python, "-c", ESTIMATORS, round(50 * size**0.5)],
    }
    return found | {name: [python, *QNM[1:], *line.split()] for name, line in (lines | more).items()}


def measured(size: int, python: str, more: dict[str, str]) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), size)
        return {name: timed(command, Path(folder)) for name, command in commands(size, python, more).items()}


def example(python: str) -> tuple[float, float]:
    """Run the README's job, as that release ships it."""
    with tempfile.TemporaryDirectory() as folder:
        timed([python, *QNM[1:], "init"], Path(folder))
        return timed([python, *QNM[1:], "run", "amplitude_damping.toml"], Path(folder))


if __name__ == "__main__":
    usual = {"The README's job": example(sys.executable), **measured(1, sys.executable, NEW)}
    large = measured(10, sys.executable, NEW)
    other = {"The README's job": example(sys.argv[1]), **measured(1, sys.argv[1], {})} if sys.argv[1:] else {}
    print_table(
        ["Command", "Usual", "Times faster than the other release", "Ten times the input", "Its memory"],
        (
            [
                name,
                f"{seconds:.1f} s",
                f"{other[name][0] / seconds:.2f}" if name in other else "",
                *([f"{large[name][0]:.1f} s", f"{large[name][1]:.0f} MB"] if name in large else ["", ""]),
            ]
            for name, (seconds, _) in usual.items()
        ),
    )
