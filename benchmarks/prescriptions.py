"""A probe's `sampler()` and `transpile()`, against the stand-in chip that it probed through the real client.

python -m benchmarks.prescriptions [CHIPS [DEVICE]]

The pulse trains are random rotations between random waits, on one to three coupled qubits from all over the
chip, unexplained ones included. Some of those jump between circuits, so the chip cannot predict itself.
The circuits are mirrored, so their error is the share of shots that are not all zeros, readout included.
"""

import sys
from collections import defaultdict

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import XGate, efficient_su2
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import (
    ALAPScheduleAnalysis,
    ContextAwareDynamicalDecoupling,
    PadDynamicalDecoupling,
)
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider

from benchmarks.common import SEEDS, print_table
from benchmarks.probe import probed
from tests.isolation import isolate

SHOTS, TRAINS = 4000, 20


def pulse_train(target, width, rng):
    graph = target.build_coupling_map().graph.to_undirected()
    qubits = [int(rng.integers(target.num_qubits))]
    while len(qubits) < width:
        qubits.append(int(rng.choice(sorted({n for q in qubits for n in graph.neighbors(q)} - set(qubits)))))
    circuit = QuantumCircuit(target.num_qubits, width)
    circuit.sx(qubits)
    for _ in range(rng.integers(2, 6)):
        circuit.delay(16 * round(rng.uniform(3e-6, 25e-6) / target.dt / 16), qubits)
        for qubit in qubits:
            circuit.rz(rng.uniform(0, 2 * np.pi), qubit)
            circuit.x(qubit) if rng.random() < 0.4 else circuit.sx(qubit)
    circuit.measure(qubits, range(width))
    return circuit


def shares_of_ones(counts):
    return sum(np.array(list(bits), dtype=int) * count for bits, count in counts.items()) / SHOTS


def score_sampler(chip, result, aer, rng, errors):
    trains = [pulse_train(chip.target, width, rng) for width in (1, 2, 3) for _ in range(TRAINS)]
    ours = result.sampler(seed=0).run(trains, shots=SHOTS).result()
    published = aer.run(trains, shots=SHOTS, seed_simulator=0).result()
    for number, train in enumerate(trains):
        true = shares_of_ones(chip.counts(train, SHOTS, number))
        found = [
            ours[number].data.c.get_counts(),
            published.get_counts(number),
            chip.counts(train, SHOTS, 999),
        ]
        misses = np.transpose([shares_of_ones(counts) - true for counts in found])
        used = [train.find_bit(step.qubits[0]).index for step in train.get_instructions("measure")]
        explained = all(result.qubits[qubit].diagnosis.causes != ["unexplained"] for qubit in used)
        for row in ("All", "Explained" if explained else "With an unexplained qubit"):
            errors[row].extend(misses)


def mirrored(prepare, wait_us):
    circuit = prepare.copy()
    circuit.barrier()
    circuit.delay(wait_us, unit="us")
    circuit.barrier()
    circuit.compose(prepare.inverse(), inplace=True)
    circuit.measure_all()
    return circuit


def idling_circuits(rng):
    ghz, lone = QuantumCircuit(4), QuantumCircuit(3)
    ghz.h(0)
    ghz.cx(range(3), range(1, 4))
    lone.h(range(3))
    layers = efficient_su2(4, reps=1, entanglement="linear")
    layers = layers.assign_parameters(rng.uniform(0, 2 * np.pi, layers.num_parameters))
    # Each qubit in turn is busy for a while, as with a slow gate, and the others wait for it.
    turns = ghz.copy()
    for qubit in range(4):
        turns.barrier()
        turns.delay(2, qubit, unit="us")
    return {
        "Three qubits in |+>, 40 µs": mirrored(lone, 40),
        "GHZ of 4, 5 µs": mirrored(ghz, 5),
        "GHZ of 4, 20 µs": mirrored(ghz, 20),
        "GHZ of 4, eight waits of 2 µs": mirrored(turns, 0),
        "Random layers on 4, 20 µs": mirrored(layers, 20),
        "Random layers on 4, no wait": mirrored(layers, 0),
    }


def score_transpile(chip, result, rng, errors):
    target = chip.target
    passes = (
        PadDynamicalDecoupling(target=target, dd_sequence=[XGate(), XGate()]),
        ContextAwareDynamicalDecoupling(target),
    )
    for name, circuit in idling_circuits(rng).items():
        plain = transpile(
            circuit, target=target, optimization_level=3, scheduling_method="alap", seed_transpiler=0
        )
        decoupled = [PassManager([ALAPScheduleAnalysis(target=target), each]).run(plain) for each in passes]
        zeros = "0" * circuit.num_clbits
        found = [chip.counts(isa, SHOTS)[zeros] for isa in (plain, *decoupled, result.transpile(circuit))]
        errors[name].append(1 - np.array(found) / SHOTS)


def main(chips=3, name="ibm_fez"):
    aer = AerSimulator.from_backend(
        getattr(fake_provider, name.replace("ibm_", "fake_").title().replace("_", ""))()
    )
    misses, errors = defaultdict(list), defaultdict(list)
    for seed in SEEDS[: int(chips)]:
        chip, _, result, *_ = probed(name, seed)
        score_sampler(chip, result, aer, np.random.default_rng(seed), misses)
        score_transpile(chip, result, np.random.default_rng(seed), errors)
    rms = {row: np.sqrt(np.mean(np.square(found), axis=0)) for row, found in sorted(misses.items())}
    print_table(
        ["Trains", "sampler(), RMS error of P(1)", "Aer's published model", "The chip, run again", "Ratio"],
        ([row, *(f"{x:.3f}" for x in found), f"{found[1] / found[0]:.1f}"] for row, found in rms.items()),
    )
    means = {name: np.mean(found, axis=0) for name, found in errors.items()}
    print_table(
        ["Circuit", "Level 3", "With XX", "With context-aware DD", "transpile()", "Level 3 over it"],
        (
            [name, *(f"{x:.3f}" for x in found), f"{found[0] / found[-1]:.1f}"]
            for name, found in means.items()
        ),
    )


if __name__ == "__main__":
    with isolate():
        main(*sys.argv[1:])
