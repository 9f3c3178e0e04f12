from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qnm_hw
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.mitigation.extrapolation import zero_noise_weights
from qnm_hw.work import CALIBRATION_VALUES, Anchors, Counts
from tests.degraded import run_with_a_bad_tile
from tests.mitigation.made_up import bare_setup
from tests.support import small_job


def confusion(flips):
    """Qubit 0 is the low bit."""
    return reduce(np.kron, [np.array([[1 - up, down], [up, 1 - down]]) for up, down in flips[::-1]])


def piece(setup, rows, by_scale, flips, draw):
    matrix = confusion(flips)
    measured = {
        t: (rows, Counts(draw(p @ matrix.T)[:, None])) for t, p in zip(setup.templates, by_scale, strict=True)
    }
    return measured | {setup.calibration: (CALIBRATION_VALUES, Counts(draw(matrix.T[[0, -1]])[:, None]))}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 8), st.integers(0, 1000))
def test_readout_correction_inverts_unequal_asymmetric_errors(bits, seed):
    rng = np.random.default_rng(seed)
    setup, rows = bare_setup(bits), np.arange(3.0)[:, None]
    truth, observables = rng.dirichlet(np.ones(2**bits), 3), rng.normal(size=(2**bits, 2))
    measured = piece(setup, rows, [truth], rng.uniform(0, 0.2, (bits, 2)), lambda p: p)
    assert estimate(setup, lambda: [measured], rows, observables)["readout"].value == pytest.approx(
        truth @ observables
    )


def test_error_bars_match_the_scatter_over_repeated_experiments():
    rng = np.random.default_rng(1)
    setup, rows = bare_setup(2, (1.0, 3.0, 5.0)), np.arange(2.0)[:, None]
    truth = np.array([[0.9, 0.04, 0.04, 0.02], [0.3, 0.3, 0.2, 0.2]])
    by_scale = [0.25 + (truth - 0.25) * 0.97**scale for scale in (1, 3, 5)]
    found = []
    for _ in range(400):
        measured = piece(
            setup, rows, by_scale, [(0.02, 0.08), (0.05, 0.1)], lambda p: rng.multinomial(2000, p)
        )
        found.append(estimate(setup, lambda m=measured: [m], rows, np.array([1.0, 0, 0, 0])))
    for name in ("raw", "readout", "mitiq", "zne"):
        values, errors = ([getattr(one[name], part) for one in found] for part in ("value", "stderr"))
        assert np.std(values, axis=0) == pytest.approx(
            np.mean(errors, axis=0), rel=0.12 if name != "zne" else 0.25
        )
    assert np.mean(values, axis=0) == pytest.approx(truth[:, 0], abs=0.003)


def test_anchors_undo_a_loss_that_folding_does_not_scale():
    chances = np.array([0.5, 0.75, 1.0] * 3 + [0.6, 0.9])
    truth, rows = np.column_stack([chances, 1 - chances]), np.arange(11.0)[:, None]
    by_scale = [0.5 + (truth[:, :1] - 0.5) * 0.95 * 0.98**scale for scale in (1, 3)]
    by_scale = [np.hstack([zero, 1 - zero]) for zero in by_scale]
    found = []
    for anchors in (None, Anchors(rows[:9], truth[:9])):
        setup = bare_setup(1, (1.0, 3.0), anchors=anchors)
        measured = piece(setup, rows, by_scale, [(0.02, 0.05)], lambda p: p)
        found.append(estimate(setup, lambda m=measured: [m], rows[9:], np.array([1.0, -1.0])))
    assert found[0]["zne"].value == pytest.approx([0.19, 0.76])
    assert found[1]["zne"].value == pytest.approx([0.2, 0.8])
    assert found[1]["readout"].value == pytest.approx(found[0]["readout"].value)


@pytest.mark.parametrize("extrapolation", ["linear", "richardson"])
def test_compounding_noise_is_extrapolated_without_bias(extrapolation):
    rng, chances = np.random.default_rng(2), np.linspace(0.5, 1, 400)
    setup, rows = bare_setup(1, (1.0, 3.0, 5.0)), np.arange(400.0)[:, None]
    by_scale = [0.5 + np.outer(chances - 0.5, [1, -1]) * 0.93**scale for scale in (1, 3, 5)]
    measured = piece(setup, rows, by_scale, [(0, 0)], lambda p: rng.multinomial(20_000, p))
    found = estimate(setup, lambda: [measured], rows, np.array([1.0, 0]), extrapolation)["zne"]
    straight = np.polyfit([1, 3, 5], np.array(by_scale)[:, :, 0], 1)[1]
    assert np.mean(straight - chances) < -0.003
    assert abs(np.mean(found.value - chances)) < 0.0012
    assert 0.9 < np.mean(np.abs(found.value - chances) < 1.96 * found.stderr) < 0.99


def test_unanimous_shots_still_have_an_error():
    setup, rows = bare_setup(1), np.zeros((1, 1))
    measured = piece(setup, rows, [np.array([[0.0, 1.0]])], [(0, 0)], lambda p: (p * 100).astype(int))
    found = estimate(setup, lambda: [measured], rows, np.array([1.0, 0]))["raw"]
    assert found.value == 0 and 0.005 < found.stderr < 0.02


def test_hopeless_readout_is_not_corrected():
    setup, rows = bare_setup(1), np.zeros((1, 1))
    measured = piece(setup, rows, [np.array([[0.5, 0.5]])], [(0.5, 0.5)], lambda p: (p * 100).astype(int))
    found = estimate(setup, lambda: [measured], rows, np.array([1.0, 0]))
    assert list(found.by_mitigation) == ["raw"] and "misread 50%" in found.notes[0]


def test_extrapolation_weights_are_the_textbook_ones():
    assert zero_noise_weights((1, 3, 5), "linear") == pytest.approx([13 / 12, 1 / 3, -5 / 12])
    assert zero_noise_weights((1, 3, 5), "richardson") == pytest.approx([15 / 8, -5 / 4, 3 / 8])


@pytest.mark.parametrize(("overlap", "gain"), [("inversion", 10), ("bell", 4)])
def test_mitigation_brings_overlaps_closer_to_the_noiseless_ones(tmp_path, overlap, gain):
    job = small_job(samples=100, overlap=overlap, shots=8192, zne_scales=[1, 3, 5])
    errors = {
        (r["mitigation"], r["denoised"]): r["gram_rmse"]
        for r in qnm_hw.run(job, tmp_path / "db", learn=False).overlaps
    }
    assert errors["raw", False] > errors["readout", False] > errors["zne", False]
    assert errors["raw", False] > gain * errors["zne", True]


@pytest.mark.parametrize("fault", [{"gate_error": 0.2}, {"readout_error": 0.35}])
def test_a_tile_that_belies_its_calibration_is_left_out(tmp_path, fault):
    job = small_job(samples=20, backend="fake_kolkata", design="landmarks", tiles=5)
    healthy = qnm_hw.run(job, tmp_path / "a", learn=False)
    faulty = run_with_a_bad_tile(job, tmp_path / "b", learn=False, **fault)
    assert healthy.rejected_tiles == [] and faulty.rejected_tiles == [0]
    assert "Tile 0" in str(faulty)
    assert faulty.overlaps[0]["gram_rmse"] < 1.3 * healthy.overlaps[0]["gram_rmse"]
