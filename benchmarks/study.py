"""A classification study within a QPU budget, on three data sets that scikit-learn ships.

python -m benchmarks.study projected|inversion [DATA SET...]
python -m benchmarks.study peer PYTHON      # of an environment with sQUlearn

The map is Qiskit's ZZ map, once, on a chain. A sweep on `exact` chooses its scale. Accuracies under the rough
model of fake_fez are means over seeds. The budget doubles until they come within two points of the noiseless
one. The inversion test gets the fewest landmarks that its plan accepts, or else the full matrix.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.circuit.library import zz_feature_map

import qnm_hw
from benchmarks.common import SEEDS, print_table, scored, scratch_db

FEATURES = {"iris": 4, "wine": 6, "breast_cancer": 8}
SAMPLES = 200
SCALES = [0.025, 0.05, 0.1, 0.2, 0.4]
BUDGETS = {"projected": (10, 20, 40), "inversion": (15, 30, 60, 120)}
LANDMARKS = (16, 24, 32, 48)
SEED_COUNTS = {"projected": 3, "inversion": 1}
TOLERANCE = 0.02
PEER_SAMPLES, PEER_SHOTS, PEER_GAMMA = 100, 4096, 0.7


def chain(qubits: int) -> QuantumCircuit:
    return zz_feature_map(qubits, reps=1, entanglement="linear")


def written(name: str, folder: Path) -> dict[str, Path]:
    """The leading principal components of the standardised features, and a circuit for them."""
    import pandas as pd
    from sklearn import datasets
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    kept = np.random.default_rng(0).permutation(len(X))[:SAMPLES]
    table = pd.DataFrame(PCA(FEATURES[name]).fit_transform(scale(X[kept]))).add_prefix("x")
    table.assign(label=y[kept]).to_csv(folder / "table.csv", index=False)
    with (folder / "map.qpy").open("wb") as file:
        qpy.dump(chain(FEATURES[name]), file)
    return {"circuit": folder / "map.qpy", "table": folder / "table.csv"}


def cheapest(job: dict[str, Any]) -> dict[str, Any] | None:
    """The inversion test's job with the smallest design that works within its budget, if there is one."""
    for design in (*({"design": "landmarks", "landmarks": count} for count in LANDMARKS), {}):
        changed = {**job, "measure": {**job["measure"], **design}}
        with scratch_db() as db, suppress(qnm_hw.QnmError):
            qnm_hw.plan(changed, db)
            return changed
    return None


def study(name: str, overlap: str) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        data = written(name, Path(folder))
        grid = {"data": data, "measure": {"overlap": overlap, "backend": "exact"}, "sweep": {"scale": SCALES}}
        swept = qnm_hw.sweep(grid, Path(folder, "sweep.db"), workers=1)
        noiseless, scale = max((row["accuracy"], row["scale"]) for row in swept.rows())
        classical = swept.runs[0].classical[0]["accuracy"]
        measure = {"overlap": overlap, "tiles": "auto", "rounds": "auto", "zne_scales": [1], "noise": "rough"}
        for seconds in BUDGETS[overlap]:
            job: Any = {"data": {**data, "scale": scale}, "measure": {**measure, "qpu_seconds": seconds}}
            if overlap == "inversion" and (job := cheapest(job)) is None:
                continue
            found = [
                scored({**job, "seed": seed}).recommended["accuracy"]
                for seed in SEEDS[: SEED_COUNTS[overlap]]
            ]
            scores = (f"{score:.3f}" for score in (classical, noiseless, np.mean(found), min(found)))
            yield [name, FEATURES[name], scale, job["measure"].get("landmarks", "-"), seconds, *scores]
            if np.mean(found) >= noiseless - TOLERANCE:
                return


def against_peer(python: str) -> None:
    X = np.random.default_rng(0).uniform(0, 1, (PEER_SAMPLES, 4))
    settings = {"overlap": "projected", "gamma": PEER_GAMMA, "shots": PEER_SHOTS, "mitigation": "raw"}
    exact = qnm_hw.QuantumKernel(chain(4), backend="exact", **settings).evaluate(X)
    for rows in (X[:2] + 1, X):  # each side loads its libraries before it is timed
        with scratch_db() as db:
            start = time.process_time()
            noisy = qnm_hw.QuantumKernel(chain(4), backend="fake_manila", db=db, **settings).evaluate(rows)
            seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.npz")
        np.savez(path, X=X, gamma=PEER_GAMMA, shots=PEER_SHOTS)
        subprocess.run([python, Path(__file__).with_name("study_peer.py"), path], cwd=folder, check=True)
        peer = dict(np.load(path))
    print(f"Noiseless values differ by at most {np.abs(exact - peer['exact']).max():.1e}.\n")
    sides = {"qnm-hw": (seconds, noisy), "sQUlearn": (peer["seconds"], peer["noisy"])}
    print_table(
        ["On fake_manila", "CPU seconds", "Against qnm-hw", "RMS error"],
        (
            [side, f"{took:.2f}", f"{took / seconds:.1f}", f"{np.sqrt(np.mean((values - exact) ** 2)):.3f}"]
            for side, (took, values) in sides.items()
        ),
    )


def main(overlap: str = "projected", *arguments: str) -> None:
    if overlap == "peer":
        return against_peer(*arguments)
    headers = [
        "Data set",
        "Qubits",
        "Scale",
        "Landmarks",
        "QPU s",
        "Classical",
        "Noiseless",
        "Rough",
        "Worst",
    ]
    return print_table(headers, (row for name in arguments or FEATURES for row in study(name, overlap)))


if __name__ == "__main__":
    main(*sys.argv[1:])
