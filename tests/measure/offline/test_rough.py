"""The rough model, one error at a time."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qnm_hw import InputError
from qnm_hw.measure.compile.twirling import twirled_rounds
from qnm_hw.measure.offline.drawing import leak
from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import ROUGH, Noise, Roughness
from qnm_hw.work import in_rounds, to_qpy
from tests.compiled import compiled, device
from tests.measure.offline.support import VALUES, chance_of_agreement, noise, simulated, template_of

SMOOTH = Roughness(0, 1, 0, 0, 0, 0, 0, 0, 0)


def corrected(backend, qubit, ones):
    """The chance of |1> behind a share of ones that was read."""
    up, down = noise(backend).calibration.misread[qubit]
    return (ones - up) / (1 - up - down)


def test_it_is_worse_than_the_published_model_and_drifts_with_the_seed():
    template = compiled("fake_fez", "inversion", tiles=8).templates[0]
    same = np.array([[1.0, 1.0]])

    def failures(model, seed):
        return 1 - simulated(model, template, same, seed=seed).histograms[0, :, 0].mean()

    published = failures(noise("fake_fez"), 1)
    assert failures(noise("fake_fez"), 2) == published
    rough = np.array([failures(noise("fake_fez", rough=ROUGH), seed) for seed in (1, 1, *range(2, 12))])
    assert rough[0] == rough[1] and rough.min() > 1.1 * published
    assert 0.02 < rough.std() / rough.mean() < 0.15


@pytest.mark.parametrize(("backend", "low", "high"), [("fake_fez", 1.0, 1.6), ("fake_brisbane", 1.8, 2.6)])
def test_gates_err_as_they_do_in_a_full_layer(backend, low, high):
    assert low < noise(backend).calibration.layer_factor < high
    name, pair = next(key for key in noise(backend).calibration.gates if len(key[1]) == 2)
    (channel,) = errors_of(noise(backend, rough=SMOOTH), 0).gate(name, np.array([pair]))
    listed = device(backend).calibration.gate_error(name, pair)
    assert 0.8 * (1 - channel.trace().real / 16) == pytest.approx(
        listed * noise(backend).calibration.layer_factor
    )


def test_twirling_is_simulated_as_the_mean_of_the_circuits_that_a_device_gets():
    rough = replace(SMOOTH, over_rotation=0.03, stray_phase=0.05, stray_controlled_phase=0.1)
    template = compiled("fake_fez", "inversion", zne_scales=(1, 3)).templates[1]

    def chances(template, twirled=False):
        return simulated(noise("fake_fez", rough=rough, twirled=twirled), template, VALUES).histograms

    copies = twirled_rounds(template.one_round, 64, np.random.default_rng(0))
    sent = [chances(replace(template, qpy=to_qpy(in_rounds(template.one_round, [copy])))) for copy in copies]
    assert chances(template, twirled=True) == pytest.approx(np.mean(sent, axis=0), abs=0.006)
    assert abs(chances(template) - np.mean(sent, axis=0)).max() > 0.03


def test_a_qubit_decays_while_it_waits_for_another():
    gates = QuantumCircuit(2)
    gates.x(0)
    for _ in range(200):
        gates.x(1)
    gates.cx(0, 1)
    template, listed = template_of(gates, [0]), device("fake_manila").calibration
    published, rough = (
        corrected("fake_manila", 0, simulated(model, template, VALUES[:1]).histograms[0, 0, 1])
        for model in (noise("fake_manila"), noise("fake_manila", rough=SMOOTH))
    )
    unprepared = 0.03 * np.exp(-250e-6 / listed.t1(0))
    waited = 199 * listed.gate_length("x", 1)
    assert rough / published == pytest.approx((1 - unprepared) * np.exp(-waited / listed.t1(0)), abs=3e-4)


def test_leakage_agrees_with_aers_run_of_a_circuit_that_holds_it_in_a_flag_qubit():
    rounds, shots, rough = 3, 20_000, replace(SMOOTH, leakage=0.2, recovery=0.3)
    circuit = QuantumCircuit(2, rounds + 1)  # qubit 1 is the flag, and the last bit its value
    for number in range(rounds):
        circuit.reset(0)
        circuit.measure(1, rounds)
        with circuit.if_test((rounds, 1)) as otherwise:
            circuit.x(0)
        with otherwise:
            circuit.ry(2 * np.arcsin(0.3**0.5), 0)
        circuit.measure(0, number)
        with circuit.if_test((rounds, 0)), circuit.if_test((number, 1)):
            circuit.ry(2 * np.arcsin(rough.leakage**0.5), 1)
        circuit.measure(1, rounds)
        with circuit.if_test((rounds, 1)):
            circuit.ry(2 * np.arcsin(rough.recovery**0.5), 1)
    theirs = np.zeros(2**rounds)
    for text, count in (
        AerSimulator().run(circuit, shots=shots, seed_simulator=1).result().get_counts().items()
    ):
        theirs[int(text[1:], 2)] += count
    rng = np.random.default_rng(0)
    outcomes = (rng.random((rounds, shots)) < 0.3).astype(np.uint8)

    def histories():
        return np.bincount(2 ** np.arange(rounds) @ outcomes)

    assert chance_of_agreement(histories(), theirs) < 1e-9
    leak(outcomes, 1, rough.leakage, rough.recovery, rng)
    assert chance_of_agreement(histories(), theirs) > 1e-3


def test_leakage_makes_late_rounds_decay_and_executions_scatter():
    template, shots = replace(compiled("fake_fez", "inversion", tiles=4).templates[0], rounds=16), 20_000
    counts = simulated(noise("fake_fez", rough=replace(ROUGH, leakage=0.02)), template, VALUES[:1], shots)
    success = counts.by_round[:, 0, :, 0].mean(axis=1) / shots
    assert success[15] < 0.95 * success[1]
    independent = 4 * shots * (success * (1 - success)).sum()
    assert counts.scatter[-1, 0, 0] > 1.3 * independent


def test_it_needs_a_device():
    with pytest.raises(InputError, match="fake_fez"):
        Noise(rough=ROUGH)
