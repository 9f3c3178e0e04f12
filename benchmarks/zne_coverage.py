"""How often the 95% intervals of ZNE hold the noiseless overlap, and how wide they are.

python -m benchmarks.zne_coverage [SHOTS]

Each case is a full matrix of 16 states, for three seeds. "Width" is the RMS standard error over
the RMS error, so 1 is as wide as needed. The first cases set the constants in qnm_hw/mitigation; the
others did not.
"""

import sys
import warnings

import numpy as np
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map, zz_feature_map

import qnm_hw
from benchmarks.common import SEEDS, print_table, scratch_db, standard_job

STATES = 16
FEATURE_MAPS = {
    "Z, 2 qubits": z_feature_map(2),
    "ZZ, 2 qubits": zz_feature_map(2),
    "ZZ, 3 qubits": zz_feature_map(3),
    "ZZ, 4 qubits in a line": zz_feature_map(4, reps=1, entanglement="linear"),
    "Real amplitudes, 4 qubits": real_amplitudes(4, reps=2),
    "Efficient SU(2), 3 qubits": efficient_su2(3, reps=1),
}
TUNED = [
    ("ZZ, 3 qubits", "inversion", "fake_manila", "published"),
    ("ZZ, 3 qubits", "inversion", "fake_fez", "rough"),
    ("ZZ, 2 qubits", "inversion", "fake_sherbrooke", "rough"),
    ("ZZ, 2 qubits", "bell", "fake_fez", "rough"),
    ("ZZ, 4 qubits in a line", "inversion", "fake_brisbane", "rough"),
    ("Real amplitudes, 4 qubits", "inversion", "fake_marrakesh", "rough"),
    ("ZZ, 2 qubits", "inversion", "fake_fez", "rough", 20),
    ("Z, 2 qubits", "inversion", "fake_brisbane", "rough"),
    ("amplitude_damping", "inversion", "fake_fez", "published"),
    ("amplitude_damping", "swap", "fake_manila", "published"),
    ("amplitude_damping", "ancilla", "fake_brisbane", "rough"),
    ("amplitude_damping", "bell", "fake_fez", "rough"),
    ("amplitude_damping", "bell", "fake_brisbane", "rough"),
    ("amplitude_damping", "bell", "fake_sherbrooke", "rough"),
    ("phase_damping", "bell", "fake_brisbane", "rough"),
    ("phase_damping", "bell", "fake_sherbrooke", "rough"),
]
UNTUNED = [
    ("ZZ, 3 qubits", "inversion", "fake_lagos", "published"),
    ("ZZ, 3 qubits", "inversion", "fake_kingston", "rough"),
    ("ZZ, 4 qubits in a line", "inversion", "fake_torino", "published"),
    ("Real amplitudes, 4 qubits", "inversion", "fake_pittsburgh", "rough"),
    ("Efficient SU(2), 3 qubits", "inversion", "fake_aachen", "rough"),
    ("Real amplitudes, 4 qubits", "inversion", "fake_manila", "published"),
    ("Efficient SU(2), 3 qubits", "inversion", "fake_osaka", "rough"),
    ("amplitude_damping", "inversion", "fake_kingston", "rough", 20),
    ("Z, 2 qubits", "bell", "fake_kyiv", "rough"),
    ("amplitude_damping", "bell", "fake_osaka", "rough"),
    ("phase_damping", "bell", "fake_kyiv", "rough"),
    ("phase_damping", "bell", "fake_quebec", "rough"),
    ("phase_damping", "swap", "fake_boston", "rough"),
    ("phase_damping", "ancilla", "fake_torino", "published"),
]


def errors_and_bars(states: str, seed: int, **measure: object) -> np.ndarray:
    """Give the errors of ZNE, its standard errors, and the errors of Mitiq's plain value."""
    with scratch_db() as db:
        if states in FEATURE_MAPS:
            circuit = FEATURE_MAPS[states]
            X = np.random.default_rng(seed).uniform(0, 2, (STATES, circuit.num_parameters))
            truth = qnm_hw.QuantumKernel(circuit, backend="exact", db=db).evaluate(X)
            qnm_hw.QuantumKernel(circuit, db=db, mitigation="zne", seed=seed, **measure).evaluate(X)
        else:
            exact = standard_job(states, seed, STATES, backend="exact", overlap=measure["overlap"])
            qnm_hw.run(exact, db, learn=False)
            truth = np.load(qnm_hw.export("last", db.with_name("exact.npz"), db))["gram_raw"]
            qnm_hw.run(standard_job(states, seed, STATES, **measure), db, learn=False)
        found = np.load(qnm_hw.export("last", db.with_name("run.npz"), db))
        matrices = found["gram_zne"] - truth, found["stderr_zne"], found["gram_mitiq"] - truth
    return np.array([matrix[np.triu_indices(STATES)] for matrix in matrices])


def row(states: str, overlap: str, backend: str, noise: str, tiles: int = 1, *, shots: int) -> list[str]:
    measure = {"overlap": overlap, "backend": backend, "noise": noise, "shots": shots, "tiles": tiles}
    found = np.hstack([errors_and_bars(states, seed, **measure) for seed in SEEDS[:3]])
    error, bar, plain_error = np.sqrt(np.mean(found**2, axis=1))
    covered = np.mean(np.abs(found[0]) <= 1.96 * found[1])
    figures = [f"{plain_error:.4f}", f"{error:.4f}", f"{covered:.0%}", f"{bar / error:.1f}"]
    return [states, overlap, backend, noise, str(tiles), *figures]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    shots = int(sys.argv[1]) if sys.argv[1:] else 8192
    headers = ["States", "Test", "Backend", "Noise", "Tiles", "Mitiq's RMS error", "Ours", "Covered", "Width"]
    for cases in (TUNED, UNTUNED):
        print_table(headers, (row(*case, shots=shots) for case in cases))
