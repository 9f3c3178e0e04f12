"""The default probe of a 156-qubit chip, on the stand-in for IBM's service, with planted beats.

python -m benchmarks.probe [PROBES]
"""

import sys

import numpy as np
import pytest

from benchmarks.common import SEEDS, print_table, scratch_db
from tests.isolation import isolate

PLANTED = 60


def one_probe(seed):
    from qnm_hw.process.probing import probe
    from tests.stand_in import serving

    rng = np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        chip = service.add_device("ibm_fez")
        planted = rng.choice(156, PLANTED, replace=False).tolist()
        chip.beats = {qubit: (rng.uniform(4e3, 35e3), rng.uniform(0.3, 0.7)) for qubit in planted}
        chip.detunings = dict(enumerate(rng.normal(0, 15e3, 156)))
        result = probe("ibm_fez", db, yes=True)
    seconds = np.linspace(0, result.series[0].curve.times[-1] * 1e-6, 4001)
    true = {qubit: np.diff(abs(chip.coherence(qubit, seconds))).clip(0).sum() for qubit in result.qubits}
    found = {qubit for qubit, row in result.qubits.items() if row.verdict == "non-Markovian"}
    strong, plain = {qubit for qubit in planted if true[qubit] > 0.3}, true.keys() - planted
    errors = [result.qubits[qubit].non_markovianity - true[qubit] for qubit in planted]
    return [
        seed,
        f"{service.billed:g}",
        f"{len(found & strong)} of {len(strong)}",
        f"{len(plain.intersection(result.avoid))} of {len(plain)}",
        f"{np.sqrt(np.mean(np.square(errors))):.3f}",
    ]


if __name__ == "__main__":
    headers = [
        "Seed",
        "Billed seconds",
        "Beats with N above 0.3 found",
        "Other qubits flagged",
        "RMS error of N",
    ]
    with isolate():
        print_table(headers, map(one_probe, SEEDS[: int(sys.argv[1]) if sys.argv[1:] else 3]))
