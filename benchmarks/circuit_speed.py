"""QuantumKernel on users' circuits against one PUB of Aer's sampler, both on fake_fez, in CPU time.

python -m benchmarks.circuit_speed [CASE ...]

Ours is the whole of `evaluate`: compiling, simulating, storing and mitigating. Aer runs the same compiled
circuit on a few pairs, and its time for each, without its time to start, is scaled to the whole matrix.
The first three cases, the default, take about a minute together, and each of the others up to five.
"""

import sys
import time

import numpy as np
from qiskit.circuit.library import efficient_su2, pauli_feature_map, zz_feature_map
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeFez

from benchmarks.common import SEEDS, print_table, scratch_db
from qnm_hw import QuantumKernel
from qnm_hw.measure.backends import fake_device
from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Measure

SHOTS = 8192
# The circuit, the overlap test, the samples, and the pairs that take Aer a few seconds.
CASES = {
    "zz4": (zz_feature_map(4), "inversion", 300, 400),
    "zz4-bell": (zz_feature_map(4), "bell", 300, 50),
    "zz6-linear": (zz_feature_map(6, entanglement="linear"), "inversion", 200, 200),
    "pauli4": (pauli_feature_map(4, paulis=["Y", "XZ"], entanglement="linear"), "inversion", 300, 400),
    "su2-4": (efficient_su2(4, reps=1), "inversion", 300, 400),
    "zz6": (zz_feature_map(6), "inversion", 200, 100),
    "zz8-linear": (zz_feature_map(8, entanglement="linear"), "inversion", 200, 100),
    "zz8": (zz_feature_map(8), "inversion", 200, 20),
}


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def ours(circuit, overlap, X):
    with scratch_db() as db:
        kernel = QuantumKernel(circuit, overlap=overlap, backend="fake_fez", shots=SHOTS, db=db)
        return cpu_seconds(kernel.evaluate, X)


def one_pub(sampler, circuit, overlap, X, pairs):
    measure = Measure(overlap=overlap, zne_scales=[1])
    test = measure.test.circuit(StateFamily.of(circuit))
    (template,) = compile_setup(test, measure, "fake_fez", True, fake_device("fake_fez")).templates
    chosen = np.random.default_rng(0).integers(len(X), size=(pairs, 2))
    rows = template.bindings(X[chosen].reshape(pairs, -1))
    return cpu_seconds(lambda: sampler.run([(template.circuit, rows)]).result())


def table_rows(names):
    sampler = SamplerV2.from_backend(FakeFez(), default_shots=SHOTS)
    smallest = (zz_feature_map(2), "inversion", np.eye(2))
    ours(*smallest)  # neither side is charged for loading libraries
    start = one_pub(sampler, *smallest, pairs=1)  # nearly all of it goes into reading the noise model
    for name in names:
        circuit, overlap, samples, pairs = CASES[name]
        X = np.random.default_rng(SEEDS[0]).uniform(0, 2 * np.pi, (samples, circuit.num_parameters))
        own = ours(circuit, overlap, X)
        each = (one_pub(sampler, circuit, overlap, X, pairs) - start) / pairs
        peer = each * samples * (samples + 1) / 2
        yield [name, samples, f"{own:.1f}", f"{each * 1e3:.1f}", f"{peer:,.0f}", f"{peer / own:.0f}"]


if __name__ == "__main__":
    headers = ["Case", "Samples", "QuantumKernel, s", "Aer, ms a pair", "One Aer PUB, s", "Ratio"]
    print_table(headers, table_rows(sys.argv[1:] or list(CASES)[:3]))
