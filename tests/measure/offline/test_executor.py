"""The published model against Aer's own runs, and what a seed fixes."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    ReadoutError,
    amplitude_damping_error,
    depolarizing_error,
    pauli_error,
)
from qiskit_aer.noise.device import basic_device_gate_errors
from qiskit_ibm_runtime import fake_provider

import qnm_hw
from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.spec import Measure
from qnm_hw.work import Piece, Pub
from tests.compiled import compiled, device
from tests.measure.offline.support import VALUES, chance_of_agreement, noise, simulated, template_of
from tests.support import exported, small_job, stored_counts


def aers_own(simulator, template, values, shots):
    """The histograms of a one-tile template, shaped (rounds, rows, outcomes)."""
    circuits = [template.circuit.assign_parameters(row) for row in template.bindings(values)]
    result = simulator.run(circuits, shots=shots, seed_simulator=5).result()
    found = np.zeros((template.rounds, len(values), template.cells))
    for row in range(len(values)):
        for text, count in result.get_counts(row).items():
            for number in range(template.rounds):
                found[number, row, int(text, 2) >> number * template.bits & template.cells - 1] += count
    return found


def closed_form(channel, test, theta):
    if test == "inversion":
        return np.cos(np.subtract.outer(theta, theta) / 4) ** 4
    c = np.cos(theta / 2)
    z = (1 - c**2) * (channel == "amplitude_damping")
    return (1 + np.outer(c, c) + np.outer(z, z)) / 2


@pytest.mark.parametrize("channel", ["amplitude_damping", "phase_damping"])
@pytest.mark.parametrize("test", ["inversion", "bell", "swap", "ancilla"])
def test_exact_overlaps_match_their_closed_forms(tmp_path, channel, test):
    found = exported(small_job(channel, 14, backend="exact", overlap=test), tmp_path)
    expected = closed_form(channel, test, found["theta"])
    assert found["gram_raw"] == pytest.approx(expected, abs=1e-9)
    assert found["gram_raw_denoised"] == pytest.approx(expected, abs=1e-8)
    assert not found["stderr_raw"].any()


@pytest.mark.parametrize("name", ["ManilaV2", "Brisbane"])
def test_counts_agree_with_the_fake_backends_own_run(name):
    fake, shots = getattr(fake_provider, f"Fake{name}")(), 200_000
    backend = fake.backend_name
    templates = [template for test in ("inversion", "bell") for template in compiled(backend, test).templates]
    circuits = [t.circuit.assign_parameters(row) for t in templates for row in t.bindings(VALUES)]
    counts = fake.run(circuits, shots=shots, seed_simulator=5, method="density_matrix").result().get_counts()
    theirs = np.array([[found.get(f"{k:02b}", 0) for k in range(4)] for found in counts])
    ours = np.concatenate(
        [
            simulated(noise(backend), t, VALUES, shots, seed).histograms[:, 0]
            for seed, t in enumerate(templates)
        ]
    )
    assert chance_of_agreement(ours, theirs) > 1e-3
    # The test can tell: one noise scale is not mistaken for the next.
    assert chance_of_agreement(ours[0:2], theirs[2:4]) < 1e-9


@pytest.mark.parametrize("backend", ["fake_manila", "fake_almaden", "fake_kingston"])
def test_gate_errors_equal_aers(backend):
    properties = device(backend).calibration
    errors = errors_of(noise(backend), 0)
    gates = [gate for gate in properties.gates if gate.gate not in ("measure", "measure_2")]
    few = type(properties)(
        backend, "", properties.last_update_date, properties.qubits, gates[:: len(gates) // 12], []
    )
    theirs = basic_device_gate_errors(few)
    assert any(len(qubits) == 2 for _, qubits, _ in theirs)
    for name, qubits, error in theirs:
        assert errors.gate(name, np.array([qubits]))[0] == pytest.approx(SuperOp(error).data, abs=1e-12)


# Kingston and Boston list the readout error a second time, as the error of a gate named measure.
@pytest.mark.parametrize("backend", ["fake_manila", "fake_kingston", "fake_boston"])
def test_readout_error_is_the_published_one_in_each_direction(backend):
    gates = QuantumCircuit(2)
    gates.x(1)
    zero, one = simulated(noise(backend), template_of(gates, [0, 1], tiles=2), VALUES[:1]).histograms[0]
    listed = device(backend).calibration
    assert zero[1] == pytest.approx(listed.qubit_property(0)["prob_meas1_prep0"][0], abs=1e-12)
    flipped = listed.qubit_property(1)["prob_meas0_prep1"][0] + listed.gate_error("x", 1)
    assert one[0] == pytest.approx(flipped, abs=1e-4)


@pytest.mark.parametrize("test", ["inversion", "bell"])
def test_rounds_agree_with_aers_own_run_of_the_whole_circuit(test):
    properties, shots = device("fake_manila").calibration, 12_000
    model = NoiseModel.from_backend_properties(properties)
    for qubit in range(5):
        chance = properties.readout_error(qubit)
        model.add_quantum_error(
            pauli_error([("X", chance), ("I", 1 - chance)]), "reset", [qubit], warnings=False
        )
    template = replace(compiled("fake_manila", test).templates[0], rounds=3)
    theirs = aers_own(AerSimulator(noise_model=model, method="statevector"), template, VALUES[1:], shots)
    ours = simulated(noise("fake_manila"), template, VALUES[1:], shots).by_round[:, :, 0]
    assert chance_of_agreement(ours, theirs) > 1e-3
    if test == "inversion":  # the test can tell the round without a reset from the others
        assert chance_of_agreement(ours[0], theirs[1]) < 1e-6


def test_the_sampler_engine_agrees_with_the_default_one_on_tiles_and_rounds():
    model, template = noise("fake_manila"), compiled("fake_manila", "inversion", tiles=2).templates[0]
    for rounds, shots in ((1, 20_000), (2, 1_500)):
        both = [
            simulated(model, replace(template, rounds=rounds), VALUES, shots, shot_by_shot=way).histograms
            for way in (False, True)
        ]
        assert not np.array_equal(*both)
        assert chance_of_agreement(*both) > 1e-3


def test_a_users_own_model_gives_what_aer_gives_under_it():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.03, 2), "cx")
    model.add_quantum_error(amplitude_damping_error(0.1).tensor(depolarizing_error(0.05, 1)), "cx", [0, 1])
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["sx", "measure"])
    model.add_all_qubit_quantum_error(pauli_error([("X", 0.1), ("I", 0.9)]), "reset")
    model.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.1, 0.9]]))
    model.add_readout_error(ReadoutError([[0.8, 0.2], [0.0, 1.0]]), [1])
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.rx(0.8, 0)
    circuit.cx(1, 0)
    circuit.measure([0, 1], [1, 0])
    (template,) = compile_setup(circuit, Measure(backend="aer"), "aer", True, None).templates
    template = replace(template, rounds=2)
    theirs = aers_own(AerSimulator(noise_model=model), template, VALUES[:1], 20_000)
    ours = simulated(Noise(aer_model=model), template, VALUES[:1], 20_000).by_round[:, :, 0]
    assert chance_of_agreement(ours, theirs) > 1e-3


def test_a_shorter_delay_between_executions_leaves_qubits_excited():
    template = template_of(QuantumCircuit(1), [0])
    listed = device("fake_manila").calibration.qubit_property(0)
    up, down, t1 = (listed[name][0] for name in ("prob_meas1_prep0", "prob_meas0_prep1", "T1"))
    for delay_us in (20, 250, 500):
        ones = simulated(noise("fake_manila", rep_delay_us=delay_us), template, VALUES[:1]).histograms[
            0, 0, 1
        ]
        excited = max(0.03 * (np.exp(-delay_us * 1e-6 / t1) - np.exp(-250e-6 / t1)), 0)
        assert ones == pytest.approx(up + excited * (1 - up - down))


@pytest.mark.parametrize("shot_by_shot", [False, True])
def test_equal_circuits_do_not_share_a_random_stream(shot_by_shot):
    pub = Pub(compiled("fake_manila", "inversion").templates[0], np.tile(VALUES[0], (6, 1)))
    found = OfflineExecutor(noise("fake_manila"), shot_by_shot).run(Piece((pub, pub), 4096, 1, 0.0))
    rows = np.concatenate([counts.histograms[:, 0] for counts in found])
    assert len(np.unique(rows, axis=0)) == 12


@pytest.mark.parametrize("engine", ["auto", "sampler"])
def test_equal_seeds_give_equal_counts(tmp_path, engine):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        qnm_hw.run(small_job(samples=3, seed=seed, engine=engine), tmp_path / name, learn=False)
    assert stored_counts(tmp_path / "a") == stored_counts(tmp_path / "b") != stored_counts(tmp_path / "c")


# One with u1, u2 and u3 gates, one that mixes cx and ecr, and a square lattice.
@pytest.mark.parametrize("backend", ["fake_almaden", "fake_cairo", "fake_miami"])
def test_unusual_devices_give_the_same_overlaps(tmp_path, backend):
    found = exported(
        small_job(backend=backend, overlap="bell", tiles=2, shots=50_000, zne_scales=[1, 3]), tmp_path
    )
    assert found["gram_zne"] == pytest.approx(
        closed_form("amplitude_damping", "bell", found["theta"]), abs=0.04
    )
