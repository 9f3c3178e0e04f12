"""Programs that follow the manual of release 0.1.0. Each returns numbers that rest on stored counts.

That release ran them into `release_0_1_0/`, and every later one must give those numbers without measuring.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qnm_hw
from tests.support import small_job

DEVICE = "ibm_made_up"
ANGLES = np.linspace(0.2, 2.9, 12)[:, None]
ROWS, CLASSES = np.array([[0.1, 1.0], [0.3, 0.8], [1.0, 0.2], [0.9, 0.1]]), [0, 0, 1, 1]
DETACHED = small_job(samples=3, backend=DEVICE, shots=48, zne_scales=[1, 3], seed=3)


def damping():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cry(Parameter("t"), 0, 1)
    circuit.cx(1, 0)
    return circuit


def kernel_on_a_device(db):
    kernel = qnm_hw.QuantumKernel(damping(), backend=DEVICE, shots=32, max_qpu_seconds=100, db=db)
    return np.vstack([kernel.evaluate(ANGLES[:3]), kernel.evaluate(ANGLES[3:5], ANGLES[:3])])


def kernel_with_landmarks(db):
    settings = {"overlap": "bell", "backend": "aer", "design": "landmarks", "landmarks": 4}
    kernel = qnm_hw.QuantumKernel(damping(), [0], db=db, **settings)
    return np.vstack([kernel.evaluate(ANGLES[:9]), kernel.evaluate(ANGLES[9:], ANGLES[:9])])


def topped_up_job_with_its_defaults_spelled_out(db):
    spelled = {"design": "landmarks", "landmarks": 3, "tile_gap": 1, "backend": "aer"}
    jobs = [small_job(samples=5, qpu_seconds=s, learn={"baselines": True}, **spelled) for s in (3, 5)]
    return [qnm_hw.run(job, db, learn=False).info.executions for job in jobs]


def classifier_from_counts(db):
    training = {"training": "counts", "measured_steps": 2, "batch_size": 2, "starts": 1, "blocks": 1}
    classifier = qnm_hw.CircuitCentricClassifier(structure="chain", backend="aer", db=db, **training)
    return classifier.fit(ROWS, CLASSES).measure(ROWS + 0.1).probabilities["raw"]


PROGRAMS = [
    kernel_on_a_device,
    kernel_with_landmarks,
    topped_up_job_with_its_defaults_spelled_out,
    classifier_from_counts,
]
