"""Time, peak memory and database size on the backend `exact`, each as a whole process."""

import sys

import numpy as np
from qiskit import qpy
from qiskit.circuit.library import zz_feature_map

from benchmarks.common import QNM, SEEDS, print_table, scratch_db, timed
from tests.support import write_job

KERNEL = """
import numpy, qnm_hw
from qiskit.circuit.library import zz_feature_map
X = numpy.random.default_rng({seed}).random(({samples}, {qubits}))
qnm_hw.QuantumKernel(zz_feature_map({qubits}, entanglement="linear"), backend="exact").evaluate(X)
"""


def job_command(db, samples, qubits):
    circuit = zz_feature_map(qubits, entanglement="linear")
    with db.with_name("circuit.qpy").open("wb") as file:
        qpy.dump(circuit, file)
    X = np.random.default_rng(SEEDS[0]).random((samples, qubits))
    header = ",".join([*(parameter.name for parameter in circuit.parameters), "y"])
    np.savetxt(db.with_name("table.csv"), np.c_[X, X.sum(axis=1)], delimiter=",", header=header, comments="")
    data = {"circuit": "circuit.qpy", "table": "table.csv", "label": "y"}
    job = write_job(db.with_name("job.toml"), {"data": data, "measure": {"backend": "exact"}})
    return [*QNM, "run", job, "--no-learn", "--db", db]


def kernel_command(db, samples, qubits):
    return [sys.executable, "-c", KERNEL.format(seed=SEEDS[0], samples=samples, qubits=qubits)]


def row(name, command, samples, qubits):
    with scratch_db() as db:
        seconds, megabytes = timed(command(db, samples, qubits), db.parent)
        stored = db.stat().st_size / 2**20 if db.exists() else 0
    return [name, samples, qubits, f"{seconds:.1f}", f"{megabytes:.0f}", f"{stored:.1f}"]


if __name__ == "__main__":
    cases = [
        ("qnm run", job_command, 100, 12),
        ("QuantumKernel", kernel_command, 33, 20),
        ("QuantumKernel", kernel_command, 50, 100),
    ]
    headers = ["Route", "Samples", "Qubits", "Seconds", "Peak MB", "Database MB"]
    print_table(headers, (row(*case) for case in cases))
