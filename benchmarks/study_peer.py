"""sQUlearn's side of `study`. It runs in an environment of its own, without qnm_hw."""

import sys
import time

import numpy as np


def main(path: str) -> None:
    from qiskit.circuit.library import zz_feature_map
    from qiskit.primitives import BackendSamplerV2
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.kernel import ProjectedQuantumKernel

    problem = dict(np.load(path))
    X = problem["X"]

    def evaluated(executor: Executor, rows: np.ndarray) -> np.ndarray:
        circuit = QiskitEncodingCircuit(zz_feature_map(X.shape[1], reps=1, entanglement="linear"))
        return ProjectedQuantumKernel(circuit, executor, gamma=float(problem["gamma"])).evaluate(rows)

    exact = evaluated(Executor("statevector_simulator"), X)
    for rows in (X[:2] + 1, X):
        start = time.process_time()
        # Given the backend itself, sQUlearn takes Runtime's estimator, which is far slower than this sampler.
        sampler = BackendSamplerV2(backend=FakeManilaV2(), options={"seed_simulator": 1})
        noisy = evaluated(Executor(sampler, shots=int(problem["shots"])), rows)
        seconds = time.process_time() - start
    np.savez(path, exact=exact, noisy=noisy, seconds=seconds)


if __name__ == "__main__":
    main(sys.argv[1])
