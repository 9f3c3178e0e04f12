from functools import reduce

import numpy as np
import pytest

from qnm_hw import limits
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.mitigation.observables import overlap_weights, within_flips
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from tests.mitigation.made_up import bare_setup, sampled_piece


@pytest.mark.parametrize("bits", [3, 8, 9])
def test_bit_strings_give_what_mitiqs_dense_matrices_give(monkeypatch, bits):
    def shares():
        setup, rng = bare_setup(bits, tiles=2, rounds=2), np.random.default_rng(0)
        chances, misread = rng.uniform(0, 0.3, (4, bits)), rng.uniform(0, 0.1, (2, bits))
        rows, piece = sampled_piece(setup, chances, 200, rng, misread)
        template = setup.templates[0]
        observables = within_flips(template), overlap_weights(template, OVERLAP_TESTS["inversion"])
        return [estimate(setup, lambda: [piece], rows[::-1], one)["readout"] for one in observables]

    dense = shares()
    monkeypatch.setattr(limits, "MEASURED_QUBITS", 2)
    for found, expected in zip(shares(), dense, strict=True):
        assert found.value == pytest.approx(expected.value)
        assert found.noise == pytest.approx(expected.noise, rel=0.3, abs=1e-3)


def test_the_flips_of_a_hundred_qubits_are_recovered_within_their_error_bars():
    setup, rng = bare_setup(100), np.random.default_rng(1)
    chances = rng.uniform(0, 1, (6, 100)) * np.linspace(0, 0.04, 6)[:, None]
    rows, piece = sampled_piece(setup, chances, 1000, rng, rng.uniform(0.003, 0.02, (2, 100)))
    found = estimate(setup, lambda: [piece], rows, within_flips(setup.templates[0])[:, :4])
    truth = np.array([reduce(np.convolve, np.column_stack([1 - row, row])).cumsum()[:4] for row in chances])
    assert found["raw"].value[0, 0] < 0.4
    assert (np.abs(found["readout"].value - truth) < 3.5 * found["readout"].stderr).all()
    assert found["readout"].stderr.max() < 0.07
