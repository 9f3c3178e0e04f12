"""A 100-qubit inversion kernel of 50 samples on the stand-in's ibm_fez, each step as a whole process.

Usage: python -m benchmarks.wide [SHOTS]

The stand-in simulates the product map, so its entries can be held against the closed form. It runs the
entangled map without its two-qubit gates: those shots have the right size and mean nothing.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import SEEDS, print_table, scratch_db, timed

QUBITS, SAMPLES = 100, 50
X = np.random.default_rng(SEEDS[0]).normal(1, 0.05, (SAMPLES, QUBITS))


def step(verb: str, feature_map: str, shots: int, db: Path) -> None:
    """What a user's script does."""
    from qiskit.circuit.library import z_feature_map, zz_feature_map

    from qnm_hw import QuantumKernel

    if feature_map == "Product":
        circuit = z_feature_map(QUBITS, reps=1)
    else:
        circuit = zz_feature_map(QUBITS, reps=1, entanglement="pairwise")
    kernel = QuantumKernel(circuit, backend="ibm_fez", shots=shots, db=db, max_qpu_seconds=10_000)
    if verb == "plan":
        kernel.plan(X)
    else:
        np.save(db.with_suffix(".npy"), kernel.evaluate(X))


def measure(feature_map: str, shots: int) -> list[str]:
    import pytest

    from tests.stand_in import serving

    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        service.add_device("ibm_fez")
        service.queue_seconds = service.run_seconds = 0  # the other process does not share its virtual time
        command = [sys.executable, "-m", "benchmarks.wide", str(shots), feature_map, db]
        planning, _ = timed([*command, "plan"])
        _, megabytes = timed([*command, "evaluate"])
        executions = sum(job.executions for job in service.jobs.values())
        gram = np.load(db.with_suffix(".npy"))
    error = "-"
    if feature_map == "Product":
        exact = np.prod(np.cos(X[:, None] - X) ** 2, axis=-1)
        error = f"{np.sqrt(np.mean((gram - exact) ** 2)):.3f}"
    return [feature_map, f"{executions:,}", f"{planning:.1f} s", f"{megabytes:,.0f} MB", error]


if __name__ == "__main__":
    shots = int(sys.argv[1]) if sys.argv[1:] else 8192
    if sys.argv[2:]:
        step(sys.argv[4], sys.argv[2], shots, Path(sys.argv[3]))
    else:
        from tests.isolation import isolate

        with isolate():
            headers = ["Feature map", "Executions", "Planning", "Peak memory of evaluate", "RMS error"]
            print_table(headers, (measure(name, shots) for name in ("Product", "Entangled")))
