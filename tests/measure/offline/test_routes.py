"""The quick routes give what simulating each row gives, and wide circuits are simulated or refused."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector

from qnm_hw import InputError, limits
from qnm_hw.measure.offline.executor import simulation_seconds
from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import ROUGH, Noise
from qnm_hw.measure.offline.parts import split
from qnm_hw.measure.offline.routes import probabilities
from qnm_hw.measure.offline.routes.halves import InSequence, SideBySide, routes_by_halves
from qnm_hw.measure.offline.routes.probabilities import Probabilities
from qnm_hw.measure.offline.routes.programs import MixedProgram
from qnm_hw.measure.offline.routes.stretches import Stretches
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.timeline import with_errors
from qnm_hw.spec import Measure
from qnm_hw.work import Piece, Pub, tile_bits
from tests.compiled import compiled
from tests.measure.offline.support import all_pairs, chance_of_agreement, noise, simulated, templates_for


def part_of(template, model):
    return with_errors(split(template.qpy)[0], errors_of(model, 0), template.rounds)


def one_by_one(part, rows):
    return np.concatenate([Probabilities(part, row[None], "").at(row[None], Runner()) for row in rows])


def seconds(model, template, rows, shots=1024):
    return simulation_seconds(model, Measure(), [Piece((Pub(template, rows),), shots, 1, 0.0)], 1)


def test_many_rows_of_a_channel_equal_each_by_itself():
    part = part_of(compiled("fake_manila", "bell").templates[1], noise("fake_manila"))
    values = np.random.default_rng(0).uniform(-7, 7, (400, 2))
    together = Probabilities(part, values, "")
    assert together.seconds < 100 * Probabilities(part, values[:1], "").seconds
    assert together.at(values[:12], Runner()) == pytest.approx(one_by_one(part, values[:12]), abs=1e-11)


@pytest.mark.parametrize(
    ("test", "rough", "kind"),
    [
        ("inversion", None, InSequence),
        ("inversion", ROUGH, InSequence),
        ("bell", None, SideBySide),
        ("ancilla", None, SideBySide),
    ],
)
def test_halves_equal_whole_circuits_on_folded_tiles_with_rounds(test, rough, kind):
    template = templates_for(zz_feature_map(2), "fake_fez", test, tiles=3, zne_scales=[1, 3])[1]
    part = part_of(replace(template, rounds=2), noise("fake_fez", rough=rough))
    rows = all_pairs(np.random.default_rng(0).uniform(0, 6, (3, 2)))
    routes = list(routes_by_halves(part, rows, np.arange(template.cells)))
    assert kind in map(type, routes) and part.part.copies > 1
    for route in routes:
        assert route.table("", Runner()) == pytest.approx(one_by_one(part, rows), abs=1e-12)


def test_stretches_evolve_matrices_as_aer_does_whole():
    (template,) = templates_for(zz_feature_map(5, reps=1), "fake_fez", tiles=2)
    noisy, rng = part_of(template, noise("fake_fez", rough=ROUGH)), np.random.default_rng(0)
    program = noisy.steps, noisy.part.size, noisy.part.copies
    starts, rows = rng.random((3, noisy.part.copies, 32, 2)) @ [1, 1j], rng.uniform(0, 6, (2, 10))
    whole = np.stack([MixedProgram(*program).evolve(start, rows, Runner()) for start in starts], axis=2)
    assert np.abs(Stretches(*program).evolve(starts, rows, Runner()) - whole).max() < 1e-12


def test_the_time_grows_with_the_samples_and_not_with_the_pairs():
    (template,) = templates_for(zz_feature_map(6), "fake_fez")
    few, many = (
        seconds(noise("fake_fez"), template, all_pairs(np.random.default_rng(0).random((n, 6))))
        for n in (100, 400)
    )
    assert many < 8 * few  # the pairs grow 16 times


def test_pooled_outcomes_keep_what_an_inversion_test_is_read_by(monkeypatch):
    monkeypatch.setattr(probabilities, "POOLED_FROM_SECONDS", 0)
    (template,) = templates_for(zz_feature_map(7, reps=1, entanglement="linear"), "fake_fez")
    part = part_of(template, noise("fake_fez"))
    rows = all_pairs(np.random.default_rng(0).normal(2.5, 0.3, (12, 7)))
    pooled = Probabilities(part, rows, "", pool=True).at(rows[:4], Runner())[:, 0, 0]
    exact, ones = one_by_one(part, rows[:4])[:, 0, 0], template.ones
    assert abs(pooled - exact).max() > 1e-3
    assert pooled[:, ones < 2] == pytest.approx(exact[:, ones < 2], abs=1e-12)
    assert (pooled - exact) @ (ones[:, None] == np.arange(8)) == pytest.approx(0, abs=1e-12)
    corrected = np.ones(1)
    for confusion in part.confusion[0]:
        corrected = np.kron(np.linalg.inv(confusion)[:, 0], corrected)
    assert pooled @ corrected == pytest.approx(exact @ corrected, abs=1e-4)


def test_independent_qubits_are_simulated_apart():
    (template,) = templates_for(z_feature_map(15, reps=1), "fake_fez")
    row, shots = np.repeat([[0.0, 0.1]], 15, axis=1), 100_000
    ideal, noisy = (simulated(model, template, row, shots) for model in (Noise(), noise("fake_fez")))
    assert ideal.histograms[0, 0, 0] / shots == pytest.approx(0.8605, abs=0.004)
    assert 0.6 < noisy.histograms[0, 0, 0] / shots < 0.85
    ones = tile_bits(noisy.bit_strings, template).sum(axis=-1).ravel()
    assert np.array_equal(np.bincount(ones.astype(int), minlength=16), noisy.histograms[0, 0])


def test_a_wide_chain_gives_the_bits_of_its_state_vector(monkeypatch):
    monkeypatch.setattr(limits, "IDEAL_QUBITS", 13)
    circuit, shots = zz_feature_map(15, reps=1, entanglement="linear"), 4_000
    (template,) = templates_for(circuit, "fake_fez")
    first, second = np.random.default_rng(0).normal(2.5, 0.15, (2, 15))
    counts = simulated(Noise(), replace(template, rounds=2), np.append(first, second)[None], shots)
    state = Statevector(circuit.assign_parameters(first).compose(circuit.assign_parameters(second).inverse()))
    bits = tile_bits(counts.bit_strings, replace(template, rounds=2)).reshape(-1, 15)
    assert bits.mean(axis=0) == pytest.approx([state.probabilities([k])[1] for k in range(15)], abs=0.02)
    assert counts.by_round[:, 0, 0, 0] / shots == pytest.approx(state.probabilities()[0], abs=0.03)


def test_noisy_shots_of_a_matrix_product_state_agree_with_the_density_matrix(monkeypatch):
    (template,) = templates_for(zz_feature_map(3, reps=1, entanglement="linear"), "fake_brisbane")
    row, model = np.array([[2.0, 2.2, 2.4, 2.1, 2.2, 2.3]]), noise("fake_brisbane")
    exact, ideal = (simulated(under, template, row, 1500).histograms for under in (model, Noise()))
    monkeypatch.setattr(limits, "NOISY_QUBITS", 2)
    monkeypatch.setattr(limits, "IDEAL_QUBITS", 2)
    sampled = simulated(model, template, row, 1500).histograms
    assert chance_of_agreement(sampled, exact) > 1e-3 > 1e-9 > chance_of_agreement(sampled, ideal)


def test_what_cannot_be_simulated_is_refused():
    (deep,) = templates_for(zz_feature_map(26, reps=6, entanglement="linear"), "fake_fez")
    with pytest.raises(InputError, match="too strongly"):
        seconds(Noise(), deep, np.ones((1, 52)))
    (shallow,) = templates_for(zz_feature_map(26, reps=1, entanglement="linear"), "fake_fez")
    rows = all_pairs(np.random.default_rng(0).random((100, 26)))
    assert seconds(Noise(), shallow, rows, 8192) < 86_400
    with pytest.raises(InputError, match="would take about"):
        seconds(noise("fake_fez"), shallow, rows, 8192)
