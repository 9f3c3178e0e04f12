import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import zz_feature_map

import qnm_hw
from qnm_hw.kernel.completion import CompletionError
from qnm_hw.kernel.foresight import foresee, require_completable
from qnm_hw.kernel.full_matrix import FullMatrix
from qnm_hw.kernel.pairs import Design, check_pairs, sample_landmarks
from qnm_hw.kernel.smoothing import smoothed
from qnm_hw.mitigation.estimates import Estimate
from qnm_hw.physics.states import StateFamily
from tests.kernel.grams import counted, errors, ry_overlaps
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


def test_enough_landmarks_pass_the_check(tmp_path):
    job = small_job(samples=40, overlap="bell", backend="aer", design="landmarks", shots=50_000)
    enough = qnm_hw.run(job, tmp_path / "db", learn=False)
    assert enough.completion_check["passed"] and enough.overlaps[1]["gram_rmse"] < 0.01


@pytest.mark.parametrize("landmarks", [0, 12])
def test_the_last_candidate_keeps_a_parameter_that_lies_under_the_noise_floor(landmarks):
    rng = np.random.default_rng(0)
    angles = rng.uniform([0, 0.92], [3, 1.08], (100 + landmarks, 2))
    overlaps = counted(ry_overlaps(angles), 8192, 4, landmarks).overlaps("raw", denoised=True)
    train, test, label = np.arange(80), np.arange(80, 100), angles[:, 1] - 1
    fits = overlaps.candidates(train)
    assert fits[0].name == overlaps.fit(train).name != fits[-1].name
    again = overlaps.fit(train, fits[-1].name)
    assert np.array_equal(again.block(test, train), fits[-1].block(test, train))

    def explained(fit):
        weights = np.linalg.solve(fit.block(train, train) + 0.1 * np.eye(80), label[train])
        return np.corrcoef(fit.block(test, train) @ weights, label[test])[0, 1]

    assert explained(fits[-1]) > 0.3


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.sampled_from([200, 4000]), st.booleans(), st.booleans(), st.integers(0, 999))
def test_a_diagonal_that_hides_the_noise_is_ignored(qubits, shots, depolarised, width_known, seed):
    truth = ry_overlaps(np.random.default_rng(seed).uniform(0, 3, (60, qubits)))
    chances = 0.5 * truth + 0.5 * depolarised / 2**qubits
    np.fill_diagonal(chances, 1)
    gram = counted(chances, shots, 2**qubits if width_known else 2**40, seed=seed)
    raw, denoised = errors(gram, truth)
    assert denoised < 5 / 6 * raw
    assert "diagonal hides the noise" in gram.warnings[0]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.floats(0.5, 6), st.sampled_from([200, 4000]), st.integers(0, 999))
def test_an_honest_diagonal_is_trusted_at_any_rank(qubits, span, shots, seed):
    truth = ry_overlaps(np.random.default_rng(seed).uniform(0, span, (50, qubits)))
    gram = counted(0.9 * truth + 0.1 / 2**qubits, shots, 2**qubits, seed=seed)
    raw, denoised = errors(gram, truth)
    assert denoised < raw and not gram.warnings


def test_a_hidden_noise_that_cannot_be_sized_is_left_alone():
    states = np.random.default_rng(0).normal(size=(60, 16))
    truth = np.square(np.corrcoef(states))
    gram = counted(np.where(np.eye(60), 1, 0.5 * truth + 0.5 / 16), 1024, 16)
    raw, denoised = errors(gram, truth)
    assert denoised < 1.05 * raw


@pytest.mark.parametrize("landmarks", [0, 4])
@pytest.mark.parametrize(("chance", "shots", "outcomes"), [(0.07, 8192, 16), (1 / 3000, 3000, 2**40)])
def test_noise_alone_is_named_and_not_rescaled(chance, shots, outcomes, landmarks):
    gram, rows = counted(np.full((30, 30), chance), shots, outcomes, landmarks), np.arange(26)
    assert not gram.has_signal and "no signal" in gram.warnings[0]
    for fit in gram.overlaps("raw", denoised=True).candidates(rows):
        assert np.abs(fit.block(rows, rows)).max() < 0.1


def test_weak_signals_and_equal_states_are_not_taken_for_noise():
    truth = ry_overlaps(np.random.default_rng(0).uniform(0, 3, (30, 4)))
    weak = counted(0.1 * truth + 0.9 / 16, 8192, 16)
    assert weak.has_signal and errors(weak, truth)[1] < 0.04
    assert counted(np.full((30, 30), 0.9), 1000, 16).has_signal


def test_samples_outside_the_landmarks_span_are_refused_but_new_states_are_not():
    angles = np.zeros((63, 2))
    angles[:, 0] = np.append(np.linspace(0, 3, 60), [0, 1.5, 3])
    angles[59, 1] = 2.0
    truth = ry_overlaps(angles)
    with pytest.raises(CompletionError, match=r"loses \d\d% .* design = \"full\""):
        counted(truth, 8192, 4, landmarks=3).overlaps("raw", denoised=False)
    known, new = np.arange(59), np.array([59])
    fit = counted(truth, 8192, 4, landmarks=3, queries=1).overlaps("raw", denoised=True).fit(known)
    assert fit.block(new, known) == pytest.approx(truth[np.ix_(new, known)], abs=0.03)


@pytest.mark.parametrize("shots", [30, 1000, 100_000])
def test_shot_noise_alone_fails_no_completion(shots):
    angles = np.append(np.linspace(0, 3, 2000), [0, 1.5, 3])[:, None]
    assert not any(counted(ry_overlaps(angles), shots, 2, 3, seed).refusal for seed in range(3))


def test_directions_that_would_drown_in_shot_noise_are_foreseen_unless_the_noise_is_larger_still():
    values = np.random.default_rng(0).uniform(0, 3, (100, 1, 2))
    family, design = (
        StateFamily.of(zz_feature_map(2), None),
        Design(values, values[:16], check_pairs(100, 0), 0),
    )
    with pytest.raises(CompletionError, match="More shots would do too"):
        require_completable(family, design, shots=8192)
    assert foresee(family, design, shots=4).passed


@pytest.mark.parametrize("system_qubits", [None, [0, 1, 2]])
def test_near_replicates_are_refused_before_measuring(system_qubits):
    rng = np.random.default_rng(0)
    values = (rng.uniform(0, 3, (40, 6)).repeat(3, axis=0) + rng.normal(0, 0.003, (120, 6)))[:, None]
    family = StateFamily.of(zz_feature_map(6), system_qubits)
    with pytest.raises(CompletionError, match="nothing was measured"):
        require_completable(family, Design(values, sample_landmarks(values, 16), check_pairs(120, 0), 0))
    assert foresee(family, Design(values, sample_landmarks(values, 40), check_pairs(120, 0), 0)).passed


@pytest.mark.parametrize(("parameters", "least", "most"), [(1, 0.35, 0.5), (2, 0.5, 0.8)])
def test_smoothing_keeps_only_the_noise_along_the_states_own_shape(parameters, least, most):
    rng = np.random.default_rng(0)
    states = rng.uniform(-1, 1, (400, parameters)) @ rng.normal(size=(parameters, 6))
    truth = states + 0.05 * states**2 * (parameters == 1)
    points = truth + rng.normal(0, 0.01, truth.shape)
    found = smoothed(points, np.full_like(points, 0.01), np.arange(300), 3)
    assert least < np.std(found[300:] - truth[300:]) / 0.01 < most  # about √(parameters / 6)
    points[-1] += np.arange(6.0) % 2
    for every_row in (False, True):
        found = smoothed(points, np.full_like(points, 0.01), np.arange(300), 3, every_row)
        assert np.array_equal(found[-1], points[-1]) != every_row


def test_three_landmarks_complete_a_channel_of_rank_five_through_its_amplitudes():
    angles = np.append(np.linspace(0.9, 2.4, 60), [-0.2, 1.6, 3.4])
    truth = np.cos((angles[:, None] - angles) / 4) ** 4
    plain, denoised = errors(counted(truth, 10**7, 4, landmarks=3), truth)
    assert denoised < 3e-4 < plain / 5


def test_a_model_gets_the_same_completion_for_a_row_that_fits_badly():
    angles = np.append(np.linspace(0.9, 2.4, 60), [-0.2, 1.6, 3.4])
    angles[0] = 0.2
    truth, rows = np.cos((angles[:, None] - angles) / 4) ** 4, np.arange(60)
    fit = counted(truth, 10**5, 4, landmarks=3).overlaps("raw", denoised=True).candidates(rows[1:])[0]
    assert np.linalg.matrix_rank(np.sqrt(fit.block(rows, rows)), tol=1e-8) == 3
