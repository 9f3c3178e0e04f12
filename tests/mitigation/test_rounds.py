import numpy as np
import pytest

from qnm_hw.mitigation.estimates import estimate
from qnm_hw.mitigation.screening import screen
from tests.mitigation.made_up import bare_setup, sampled_piece

ALL_ZEROS = np.array([1.0, 0, 0, 0])
CHANCES = np.linspace(0.02, 0.6, 200)[:, None] * [1, 0.8]
TRUTH = (1 - CHANCES).prod(axis=1)


def estimated(rounds, chances=CHANCES, executions=40, **device):
    setup = bare_setup(2, tiles=10, rounds=rounds)
    rows, piece = sampled_piece(setup, chances, executions, np.random.default_rng(0), **device)
    return estimate(setup, lambda: [piece], rows, ALL_ZEROS)


@pytest.mark.parametrize("leakage", [0, 0.02])
def test_error_bars_follow_the_scatter_of_correlated_rounds(leakage):
    found = estimated(12, np.full((400, 2), 0.3), leakage=leakage)["raw"]
    assert np.mean(found.noise) == pytest.approx(np.std(found.value), rel=0.1)
    binomial = np.sqrt(0.25 / (12 * 40 * 10))
    assert (np.mean(found.noise) > 1.15 * binomial) == (leakage > 0)
    assert set(found.shots) == {40}


def test_sound_rounds_are_all_kept():
    found = estimated(16)
    assert found.screening.rounds == 16 and not found.notes


def test_noise_in_a_tiny_run_is_not_taken_for_decay():
    setup, rng = bare_setup(2, rounds=16), np.random.default_rng(0)
    pieces = [sampled_piece(setup, CHANCES[::70], 8, rng)[1] for _ in range(30)]
    assert {screen(setup, lambda p=piece: [p]).rounds for piece in pieces} == {16}


def test_a_slow_decay_is_taken_out():
    found = estimated(16, leakage=0.008)
    later_rounds_lose = np.mean(estimated(16)["raw"].value - found["raw"].value)
    assert later_rounds_lose > 0.008
    assert abs(np.mean(found["readout"].value - TRUTH)) < 0.003
    assert 0.9 < np.mean(np.abs(found["readout"].value - TRUTH) < 1.96 * found["readout"].stderr) < 0.995


def test_late_rounds_that_decay_are_left_out_and_reported():
    found = estimated(24, leakage=0.05)
    assert 4 <= found.screening.rounds <= 12
    assert f"first {found.screening.rounds} of 24 rounds" in found.notes[0]
    assert abs(np.mean(found["readout"].value - TRUTH)) < 0.008


def test_without_a_working_reset_only_the_first_round_counts():
    found = estimated(8, resets=False)
    assert found.screening.rounds == 1 and "contrast" in found.notes[0]
    assert abs(np.mean(found["readout"].value - TRUTH)) < 0.008


def test_a_single_execution_claims_no_more_than_its_tiles_can_show():
    found = estimated(8, executions=1)["raw"]
    assert np.mean(found.noise) > 0.8 * np.mean(np.sqrt(TRUTH * (1 - TRUTH) / 10))
