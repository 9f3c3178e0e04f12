"""Programs that follow the manual of release 0.2.0. That release ran them into `release_0_2_0/`."""

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qnm_hw
from tests.databases.programs import ANGLES, CLASSES, DEVICE, ROWS, damping
from tests.support import small_job

LABELS = np.cos(ANGLES[:, 0] / 2)
NEW_ANGLES = ANGLES[:3] + 0.1
WITH_BASELINES = small_job(samples=25, design="landmarks", backend="aer", learn={"baselines": True})
IN_ROUNDS = small_job(samples=3, backend=DEVICE, qpu_seconds=4, rounds=2, zne_scales=[1, 3])
DETACHED = small_job(samples=3, backend=DEVICE, shots=48, rounds=2, zne_scales=[1, 3], seed=3)
PROBE = {"backend": DEVICE, "times": 12, "shots": 200}


def estimators():
    """Unfitted, by name. Between them they hold everything that a pickle could."""
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), ["cx"])
    on_device = qnm_hw.QuantumKernel(
        damping(), backend=DEVICE, shots=128, mitigation="zne", zne_scales=[1, 3], max_qpu_seconds=100
    )
    own_noise = qnm_hw.QuantumKernel(
        damping(), [0], overlap="bell", backend=AerSimulator(noise_model=noise), mitigation="zne"
    )
    landmarks = qnm_hw.QuantumKernel(damping(), backend="aer", design="landmarks", landmarks=4, rounds=2)
    return {
        "ridge_on_a_device": (qnm_hw.QKRR(on_device), ANGLES[:6], LABELS[:6]),
        "svr_with_landmarks": (qnm_hw.QSVR(landmarks), ANGLES, LABELS),
        "svc_under_own_noise": (qnm_hw.QSVC(own_noise, probability=True), ANGLES, LABELS > 0.7),
        "ridge_without_a_kernel": (qnm_hw.QKRR(), ANGLES, LABELS),
        "classifier": (qnm_hw.CircuitCentricClassifier(starts=1), ROWS, CLASSES),
        "channel_classifier": (
            qnm_hw.CircuitCentricClassifier(encoding="phase_damping", starts=1),
            ANGLES,
            LABELS > 0.7,
        ),
    }


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
