from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qnm_hw
from qnm_hw.estimation.estimates import Estimate, estimate
from qnm_hw.estimation.extrapolation import zero_noise_weights
from qnm_hw.estimation.full_matrix import FullMatrix
from qnm_hw.estimation.smoothing import smoothed
from qnm_hw.work import CALIBRATION_VALUES, Counts, Setup, Template
from tests.degraded import run_with_a_bad_tile
from tests.support import small_job


def bare_setup(bits, scales=(1.0,)):
    templates = tuple(Template(b"", scale, 1, bits, 0.0) for scale in scales)
    return Setup("test", True, [[0]], [[0]], templates, Template(b"", None, 1, bits, 0.0))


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
    by_scale = [truth + 0.03 * scale * (0.25 - truth) for scale in (1, 3, 5)]
    found = []
    for _ in range(400):
        measured = piece(
            setup, rows, by_scale, [(0.02, 0.08), (0.05, 0.1)], lambda p: rng.multinomial(2000, p)
        )
        found.append(estimate(setup, lambda m=measured: [m], rows, np.array([1.0, 0, 0, 0])))
    for name in ("raw", "readout", "zne"):
        values, errors = ([getattr(one[name], part) for one in found] for part in ("value", "stderr"))
        assert np.std(values, axis=0) == pytest.approx(np.mean(errors, axis=0), rel=0.12)
    assert np.mean(values, axis=0) == pytest.approx(truth[:, 0], abs=0.003)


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
    assert zero_noise_weights([1, 3, 5], "linear") == pytest.approx([13 / 12, 1 / 3, -5 / 12])
    assert zero_noise_weights([1, 3, 5], "richardson") == pytest.approx([15 / 8, -5 / 4, 3 / 8])


def noisy_matrix(truth, noise, seed=0):
    first, second = np.triu_indices(len(truth))
    values = truth[first, second] + np.random.default_rng(seed).normal(0, noise, len(first))
    return FullMatrix.of(
        len(truth), first, second, Estimate(values, np.full(len(first), noise), 0.0, first), None
    )


@pytest.mark.parametrize("rank", [1, 3, 7])
def test_the_rank_comes_from_the_spectrum(rank):
    features = np.random.default_rng(rank).normal(size=(120, rank)) / 3
    truth, rows = features @ features.T, np.arange(120)
    fitted = noisy_matrix(truth, 0.01).denoised(rows[:90])
    assert fitted.rank == rank
    assert np.std(fitted.block(rows[90:], rows[:90]) - truth[90:, :90]) < 0.005
    assert np.linalg.eigvalsh(fitted.block(rows, rows)).min() > -1e-10


def test_a_kernel_of_full_rank_is_not_truncated():
    features = np.random.default_rng(0).normal(size=(80, 200)) * 0.8 ** np.arange(200).clip(max=16) / 2
    truth, rows = features @ features.T, np.arange(80)
    matrix = noisy_matrix(truth, 0.01)
    fitted = matrix.denoised(rows)
    assert fitted.rank is None
    assert np.linalg.norm(fitted.block(rows, rows) - truth) <= np.linalg.norm(matrix.value - truth)


def test_the_fit_does_not_see_held_out_rows():
    features = np.random.default_rng(0).normal(size=(60, 2))
    matrix, train = noisy_matrix(features @ features.T, 0.01), np.arange(45)
    before = matrix.denoised(train).block(train, train)
    matrix.value[45:] = matrix.value[:, 45:] = 9.0
    assert np.array_equal(matrix.denoised(train).block(train, train), before)


@pytest.mark.parametrize(("overlap", "gain"), [("inversion", 10), ("bell", 4)])
def test_mitigation_brings_overlaps_closer_to_the_noiseless_ones(tmp_path, overlap, gain):
    job = small_job(samples=200, overlap=overlap, shots=8192, zne_scales=[1, 3, 5])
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


def test_too_few_landmarks_are_noticed(tmp_path):
    job = {"samples": 40, "overlap": "bell", "backend": "aer", "design": "landmarks", "shots": 50_000}
    enough = qnm_hw.run(small_job(**job), tmp_path / "db", learn=False)
    assert enough.completion_check["passed"] and enough.overlaps[1]["gram_rmse"] < 0.01
    too_few = qnm_hw.run(small_job(**job, landmarks=2), tmp_path / "db", learn=False)
    assert not too_few.completion_check["passed"]
    assert "rank was too low" in str(too_few) and "landmarks = 4" in str(too_few)


@pytest.mark.parametrize(("parameters", "least", "most"), [(1, 0.35, 0.5), (2, 0.5, 0.8)])
def test_smoothing_keeps_only_the_noise_along_the_states_own_shape(parameters, least, most):
    rng = np.random.default_rng(0)
    states = rng.uniform(-1, 1, (400, parameters)) @ rng.normal(size=(parameters, 6))
    truth = states + 0.05 * states**2 * (parameters == 1)
    points = truth + rng.normal(0, 0.01, truth.shape)
    found = smoothed(points, np.full_like(points, 0.01), np.arange(300), 3)
    assert least < np.std(found[300:] - truth[300:]) / 0.01 < most  # about √(parameters / 6)
    points[-1] += np.arange(6.0) % 2
    if parameters == 1:
        assert np.array_equal(smoothed(points, np.full_like(points, 0.01), np.arange(300), 3)[-1], points[-1])
