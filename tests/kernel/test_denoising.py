import numpy as np
import pytest

import qnm_hw
from qnm_hw.kernel.full_matrix import FullMatrix
from qnm_hw.kernel.smoothing import smoothed
from qnm_hw.mitigation.estimates import Estimate
from tests.support import small_job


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
