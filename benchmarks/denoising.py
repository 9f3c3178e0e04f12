"""Denoising with few samples, where the diagonal hides the noise or is honest, and on real counts.

    python -m benchmarks.denoising [DATA_FOLDER]

The folder holds ibm_fez_zz4_counts.csv, ibm_fez_zz4_features.csv, ibm_100_qubit_flips.csv and
ibm_100_qubit_labels.csv. Without it, only the simulated kernels are tried.
"""

import logging
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from qiskit import QuantumCircuit
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector

import qnm_hw
from benchmarks.common import CHANNELS, SEEDS, print_table, scored, scratch_db, standard_job

SAMPLES, SHOTS = 60, 1024
# Each circuit, and the span of its features. The rank grows down the list.
KERNELS = {
    "Z, 1 qubit": (z_feature_map(1, reps=1), 1.5),
    "Z, 2 qubits": (z_feature_map(2, reps=1), 1.5),
    "ZZ, 2 qubits": (zz_feature_map(2, reps=1), 1.0),
    "ZZ, 3 qubits": (zz_feature_map(3, reps=1), 0.4),
    "ZZ, 4 qubits": (zz_feature_map(4), 3.0),
}


def few_samples_rows() -> Iterator[list[object]]:
    """Give the MSE with denoising over that without, for each model of each run."""
    measure = {"design": "landmarks", "tiles": "auto", "rounds": 6, "qpu_seconds": 8, "zne_scales": [1]}
    for samples in (25, 40, 60, 100):
        ratios, recommended = [], []
        for channel, seed in product(CHANNELS, SEEDS):
            result = scored(standard_job(channel, seed, samples, **measure))
            plain, denoised = (
                np.array([row["mse"] for row in result.results if row["denoised"] == wanted])
                for wanted in (False, True)
            )
            ratios += list(denoised / plain)
            recommended.append(result.recommended["mse"] / result.best_raw["mse"])
        yield [samples, *(f"{ratio:.2f}" for ratio in (np.median(ratios), max(ratios), max(recommended)))]


def true_overlaps(circuit: QuantumCircuit, features: np.ndarray) -> np.ndarray:
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in features])
    return np.abs(states @ states.conj().T) ** 2


def errors(counts: Path, truth: np.ndarray, qubits: int) -> tuple[float, float, bool]:
    """Give the RMS error as measured and denoised, and whether the diagonal was distrusted."""
    with scratch_db() as db:
        result = qnm_hw.import_counts(counts, db, qubits=qubits)
        found = np.load(qnm_hw.export(result.id, db.with_suffix(".npz"), db))
        raw, denoised = (
            np.sqrt(np.mean((found[key] - truth) ** 2)) for key in ("gram_raw", "gram_raw_denoised")
        )
    return raw, denoised, any("diagonal hides" in note for note in result.notes)


def simulated(circuit: QuantumCircuit, span: float, hides: bool, seed: int) -> tuple[float, float, bool]:
    """Depolarising noise halves the overlaps. Where it hides, the diagonal stays at 1."""
    rng, qubits = np.random.default_rng(seed), circuit.num_qubits
    truth = true_overlaps(circuit, rng.uniform(0, span, (SAMPLES, qubits)))
    i, j = np.triu_indices(SAMPLES)
    chances = np.where(hides & (i == j), 1, 0.5 * truth[i, j] + 0.5 / 2**qubits)
    with scratch_db() as db:
        path = db.with_suffix(".csv")
        counts = {"i": i, "j": j, "shots": SHOTS, "successes": rng.binomial(SHOTS, chances)}
        pd.DataFrame(counts).to_csv(path, index=False)
        return errors(path, truth, qubits)


def simulated_rows() -> Iterator[list[object]]:
    for name, (circuit, span) in KERNELS.items():
        for hides in (True, False):
            found = np.array([simulated(circuit, span, hides, seed) for seed in SEEDS])
            raw, denoised = np.median(found[:, :2], axis=0)
            distrusted = f"{found[:, 2].sum():.0f} of {len(SEEDS)}"
            yield [
                name,
                "hides the noise" if hides else "honest",
                f"{raw:.3f}",
                f"{denoised:.3f}",
                distrusted,
            ]


def device_rows(folder: Path) -> Iterator[list[object]]:
    features = pd.read_csv(folder / "ibm_fez_zz4_features.csv").to_numpy()
    truth = true_overlaps(zz_feature_map(4, reps=2, entanglement="linear"), features)
    raw, denoised, _ = errors(folder / "ibm_fez_zz4_counts.csv", truth, 4)
    yield ["ibm_fez, 4 qubits", f"Gram RMSE {raw:.3f} raw, {denoised:.3f} denoised"]
    with scratch_db() as db:
        labels = folder / "ibm_100_qubit_labels.csv"
        result = qnm_hw.import_counts(folder / "ibm_100_qubit_flips.csv", db, labels=labels).as_json()
    accuracy = next(row["accuracy"] for row in result["results"] if row["recommended"])
    yield ["100 qubits", f"Accuracy {accuracy:.2f} with {result['flips']} flips tolerated"]


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # each export would repeat what the table says
    print_table(
        ["Samples", "Denoised over plain MSE", "At worst", "Recommended over raw, at worst"],
        few_samples_rows(),
    )
    print_table(["Kernel", "Diagonal", "Raw RMSE", "Denoised RMSE", "Diagonal distrusted"], simulated_rows())
    if len(sys.argv) > 1:
        print_table(["Counts", "Result"], device_rows(Path(sys.argv[1])))
