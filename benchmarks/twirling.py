"""ZNE on a chip with coherent errors: twirls that are fixed in the circuits, against the client's and none.

python -m benchmarks.twirling [CASE...]

The stand-in's ibm_fez turns by 0.05 rad about ZZ after each cz, and by 0.01 rad too far in each pulse. A cell
has the RMS error of the extrapolated overlaps of 8 states over three seeds, and how many of their 95%
intervals hold. Each case takes about a minute.
"""

import sys

import numpy as np
import pytest
from qiskit.circuit import Parameter
from qiskit.circuit.library import RZGate

import qnm_hw
from benchmarks.common import SEEDS, print_table, scratch_db, standard_job
from qnm_hw.kernel.entries import exact_estimates
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.store.database import Database
from qnm_hw.text import scientific
from tests.isolation import isolate

CASES = {
    "plain": {"shots": 8192},
    "few-shots": {"shots": 512},
    "tiles": {"shots": 256, "tiles": 8},
    "rounds": {"shots": 24, "tiles": 8, "rounds": 24},
    "bell": {"shots": 8192, "overlap": "bell"},
}
WAYS = ("fixed", "client's", "none")


def with_own_angles(pub: tuple) -> tuple:
    """The client cannot twirl the calibration while its qubits share one parameter."""
    circuit, values, shots = pub
    if "cz" in circuit.count_ops():
        return pub
    separate = circuit.copy_empty_like()
    for number, step in enumerate(circuit.data):
        separate.append(step.replace(RZGate(Parameter(f"a{number}"))) if step.name == "rz" else step)
    return separate, np.tile(values, separate.num_parameters), shots


def use_the_clients_twirls(patch: pytest.MonkeyPatch, shots: int) -> None:
    """As release 0.2.0 did: 2 to 32 randomisations of each row, of about 256 shots."""
    from qnm_hw.measure.ibm import program

    pubs, options, count = program.sampler_pubs, program.sampler_options, min(max(shots // 256, 2), 32)
    twirling = {
        "enable_gates": True,
        "enable_measure": False,
        "strategy": "active",
        "num_randomizations": count,
        "shots_per_randomization": shots // count,
    }
    patch.setattr(
        program, "sampler_pubs", lambda piece, target, *_: [*map(with_own_angles, pubs(piece, target, False))]
    )
    patch.setattr(program, "sampler_options", lambda measure: options(measure) | {"twirling": twirling})


def errors(settings: dict, way: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each extrapolated overlap's error, and its standard error."""
    from tests.stand_in import serving

    job = standard_job("amplitude_damping", seed, 8, backend="ibm_fez", twirling=way != "none", **settings)
    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        chip = service.add_device("ibm_fez")
        chip.over_rotation, chip.pulse_error, service.seed = 0.05, 0.01, seed
        if way == "client's":
            use_the_clients_twirls(patch, settings["shots"])
        run = KernelRun.load(Database(db), qnm_hw.run(job, db, yes=True, learn=False).info)
        found = run.gram.estimates["zne"]
        return found.value - exact_estimates(run.family, run.design)["raw"].value, found.stderr


def cell(settings: dict, way: str) -> str:
    error, stderr = np.hstack([errors(settings, way, seed) for seed in SEEDS[:3]])
    return f"{scientific(np.sqrt(np.mean(error**2)))} ({np.mean(abs(error) < 1.96 * stderr):.0%})"


if __name__ == "__main__":
    with isolate():
        rows = ([name, *(cell(CASES[name], way) for way in WAYS)] for name in sys.argv[1:] or CASES)
        print_table(["Case", *(f"Twirls: {way}" for way in WAYS)], rows)
