"""`qnm run --no-learn` as a whole process, against Aer's sampler and qiskit-machine-learning.

The peers run a few hundred pairs in this process, and their time is scaled to the whole matrix.
"""

import time

import numpy as np
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute

from benchmarks.common import CHANNELS, QNM, print_table, scratch_db, standard_job, timed
from qnm_hw.physics.channel_states import channel_circuit, channel_family
from qnm_hw.physics.channels import CHANNELS as PHYSICS
from qnm_hw.physics.channels import circuit_angles
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.spec import Data
from tests.support import write_job

SAMPLES, SHOTS, PEER_SAMPLES = 600, 8192, 25
CHANNEL = PHYSICS[CHANNELS[0]]


def ours(backend: str) -> float:
    times = []
    for seed in range(3):
        with scratch_db() as db:
            job = standard_job(CHANNEL.name, seed, SAMPLES, backend=backend, shots=SHOTS, zne_scales=[1])
            times.append(
                timed([*QNM, "run", write_job(db.with_name("job.toml"), job), "--no-learn", "--db", db])[0]
            )
    return float(np.median(times))


def peers() -> dict[str, float]:
    backend = FakeManilaV2()
    sampler = SamplerV2.from_backend(backend, default_shots=SHOTS)
    compiler = generate_preset_pass_manager(2, backend)
    baths = Data(channel=CHANNEL.name).baths
    angles = circuit_angles(baths.coherence(baths.spread(PEER_SAMPLES), baths.bath.times))[:, 0, 0]
    pairs = angles[np.transpose(np.triu_indices(PEER_SAMPLES, 1))]
    circuit = compiler.run(OVERLAP_TESTS["inversion"].circuit(channel_family(CHANNEL, with_environment=True)))
    fidelity = ComputeUncompute(sampler, pass_manager=compiler)
    kernel = FidelityQuantumKernel(feature_map=channel_circuit(CHANNEL), fidelity=fidelity)
    tasks = {
        "One Aer SamplerV2 PUB": (
            lambda: sampler.run([(circuit, pairs)]).result(),
            SAMPLES * (SAMPLES + 1) / 2,
        ),
        "FidelityQuantumKernel on Aer": (
            lambda: kernel.evaluate(angles[:, None]),
            SAMPLES * (SAMPLES - 1) / 2,
        ),
    }
    sampler.run([(circuit, pairs[:2])]).result()  # loading is not charged to the peers
    found = {}
    for name, (task, entries) in tasks.items():
        start = time.perf_counter()
        task()
        found[name] = (time.perf_counter() - start) * entries / len(pairs)
    return found


if __name__ == "__main__":
    small = ours("fake_manila")
    times = {"qnm run on fake_manila": small, "qnm run on fake_fez": ours("fake_fez"), **peers()}
    print_table(
        ["Route", "Seconds", "Ratio"], ([name, f"{t:,.1f}", f"{t / small:,.1f}"] for name, t in times.items())
    )
