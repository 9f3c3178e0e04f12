"""QuantumKernel against qiskit-machine-learning, on a four-qubit ZZ feature map.

python -m benchmarks.kernel_speed [--samples 100] [--peer-samples 15]

The peer would take minutes, so it runs fewer samples, and its time is scaled by the number of pairs.
"""

import argparse
import time

import numpy as np
from qiskit.circuit.library import zz_feature_map
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel, FidelityStatevectorKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute

from benchmarks.common import print_table, scratch_db
from qnm_hw import QuantumKernel

SHOTS = 8192


def clocked(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def peer_kernel(circuit):
    backend = FakeManilaV2()
    sampler = SamplerV2.from_backend(backend, default_shots=SHOTS, seed=7)
    passes = generate_preset_pass_manager(2, backend, seed_transpiler=7)
    return FidelityQuantumKernel(feature_map=circuit, fidelity=ComputeUncompute(sampler, pass_manager=passes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--peer-samples", type=int, default=15)
    options = parser.parse_args()
    circuit, samples, few = zz_feature_map(4), options.samples, min(options.peer_samples, options.samples)
    X = np.random.default_rng(0).uniform(0, 2 * np.pi, (samples, 4))

    truth, ideal_seconds = clocked(FidelityStatevectorKernel(feature_map=circuit).evaluate, X)
    theirs, peer_seconds = clocked(peer_kernel(circuit).evaluate, X[:few])
    peer_seconds *= samples * (samples - 1) / (few * (few - 1))
    scaled = f", scaled from {few} samples" * (few != samples)

    def row(name, overlaps, seconds, peer):
        size = len(overlaps)
        error = np.sqrt(np.mean((overlaps - truth[:size, :size]) ** 2))
        return [name, f"{seconds:.3g}", f"{peer / seconds:,.1f}", f"{error:.1e}"]

    rows = [row(f"FidelityQuantumKernel, Aer{scaled}", theirs, peer_seconds, peer_seconds)]
    with scratch_db() as db:
        for name, denoise in (("measuring", False), ("stored counts", False), ("stored, denoised", True)):
            kernel = QuantumKernel(circuit, backend="fake_manila", shots=SHOTS, db=db)
            rows.append(
                row(f"QuantumKernel, {name}", *clocked(kernel.evaluate, X, denoise=denoise), peer_seconds)
            )
    rows.append(row("FidelityStatevectorKernel", truth, ideal_seconds, ideal_seconds))
    exact = QuantumKernel(circuit, backend="exact")
    rows.append(row("QuantumKernel, exact", *clocked(exact.evaluate, X), ideal_seconds))
    print_table(["Kernel", "Seconds", "Times faster than the peer", "Gram RMSE"], rows)


if __name__ == "__main__":
    main()
