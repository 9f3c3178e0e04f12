import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mitiq.zne.inference import ExpFactory, LinearFactory, RichardsonFactory
from qiskit.circuit.library import zz_feature_map

import qnm_hw
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.mitigation.extrapolation import extrapolate
from tests.mitigation.made_up import bare_setup
from tests.mitigation.test_estimates import piece
from tests.support import exported, small_job

SCALES = np.array([1.0, 3.0, 5.0])
ZERO = np.array([1.0, 0.0])
X = np.random.default_rng(0).uniform(0, 2, (14, 3))


def decayed(truth, kept, shots, extrapolation="linear", seed=0):
    """Estimate chances that keep this share of their distance from a half at each unit of scale."""
    rng, setup, rows = (
        np.random.default_rng(seed),
        bare_setup(1, SCALES),
        np.arange(len(truth), dtype=float)[:, None],
    )
    zeros = [0.5 + (truth - 0.5) * kept**scale for scale in SCALES]
    by_scale = [np.column_stack([zero, 1 - zero]) for zero in zeros]
    measured = piece(setup, rows, by_scale, [(0, 0)], lambda p: rng.multinomial(shots, p))
    return estimate(setup, lambda: [measured], rows, ZERO, extrapolation)


def covered(errors, bars):
    return np.mean(np.abs(errors) < 1.96 * bars)


def width(errors, bars):
    return np.sqrt(np.mean(bars**2) / np.mean(errors**2))


def kernel(db, **options):
    return qnm_hw.QuantumKernel(
        zz_feature_map(3), db=db, **{"backend": "fake_manila", "mitigation": "zne", **options}
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(0.01, 1), min_size=4, max_size=4), st.sampled_from([0.0, 0.25, 0.5]))
def test_the_exponential_fit_is_mitiqs_on_either_side_of_the_asymptote(values, asymptote):
    scales, values = np.array([1, 1.5, 3, 5]), np.array(values) + 1e-3 * np.pi
    expected = ExpFactory.extrapolate(scales.tolist(), values.tolist(), asymptote=asymptote)
    assert extrapolate(scales, values, "exponential", asymptote)[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("extrapolation", "factory", "options"),
    [
        ("linear", LinearFactory, {}),
        ("richardson", RichardsonFactory, {}),
        ("exponential", ExpFactory, {"asymptote": 0.5}),
    ],
)
def test_the_plain_value_is_mitiqs_and_ours_has_honest_bars(extrapolation, factory, options):
    truth = np.linspace(0, 1, 300)
    found = decayed(truth, 0.8, 10_000, extrapolation)
    by_row = np.transpose([scale.value for scale in found.by_scale])
    plain = [factory.extrapolate(SCALES.tolist(), row.tolist(), **options) for row in by_row[::10]]
    assert found["mitiq"].value[::10] == pytest.approx(plain)
    assert found.steps["mitiq"] == ("readout", f"{extrapolation} extrapolation")
    assert found.steps["zne"] == (*found.steps["mitiq"], "curvature", "systematic error")
    errors, bars = found["zne"].value - truth, found["zne"].stderr
    assert covered(errors, bars) > 0.93 and width(errors, bars) < 1.4 and np.abs(errors).max() < 0.05


def test_rows_that_decay_at_rates_of_their_own_widen_the_bars():
    truth, kept = np.ones(300), np.random.default_rng(0).choice([0.7, 0.98], 300)
    truth[kept > 0.9] = 0.68  # so that both kinds have the same mean over the scales
    found = decayed(truth, kept, 10**6)["zne"]
    assert covered(found.value - truth, found.stderr) > 0.9


def test_a_signal_that_folding_has_lost_is_said_to_be():
    truth = np.linspace(0.5, 1, 30)
    found = decayed(truth, 0.3, 10_000)
    assert covered(found["zne"].value - truth, found["zne"].stderr) == 1
    assert "too little signal" in found.notes[0]


@pytest.mark.parametrize("extrapolation", ["linear", "exponential"])
def test_intervals_of_a_deep_feature_map_hold_the_noiseless_overlap(tmp_path, extrapolation):
    values, bars = kernel(tmp_path / "db", extrapolation=extrapolation).evaluate(X, return_stderr=True)
    errors = values - kernel(tmp_path / "db", backend="exact").evaluate(X)
    assert covered(errors, bars) >= 0.9 and width(errors, bars) < 1.6


@pytest.mark.parametrize("channel", ["amplitude_damping", "phase_damping"])
def test_intervals_of_the_bell_test_hold_on_a_rough_eagle(tmp_path, channel):
    truth = exported(small_job(channel, 20, backend="exact", overlap="bell"), tmp_path)["gram_raw"]
    measure = {"backend": "fake_brisbane", "noise": "rough", "shots": 8192, "zne_scales": [1, 3, 5]}
    found = exported(small_job(channel, 20, overlap="bell", **measure), tmp_path)
    errors, bars = found["gram_zne"] - truth, found["stderr_zne"]
    assert covered(errors, bars) >= 0.9 and width(errors, bars) < 1.8
    assert np.abs(found["gram_mitiq"] - found["gram_zne"]).max() > 1e-4


def test_intervals_hold_in_a_block_without_a_diagonal(tmp_path):
    new = np.random.default_rng(1).uniform(0, 2, (6, 3))
    values, bars = kernel(tmp_path / "db").evaluate(new, X, return_stderr=True)
    assert covered(values - kernel(tmp_path / "db", backend="exact").evaluate(new, X), bars) >= 0.9


def test_intervals_hold_when_many_tiles_leave_only_the_errors_that_they_share(tmp_path):
    options = {"db": tmp_path / "db", "mitigation": "zne", "noise": "rough", "tiles": 20}
    values, bars = qnm_hw.QuantumKernel(zz_feature_map(2), **options).evaluate(X[:, :2], return_stderr=True)
    exact = qnm_hw.QuantumKernel(zz_feature_map(2), backend="exact", db=tmp_path / "db")
    errors = values - exact.evaluate(X[:, :2])
    assert covered(errors, bars) >= 0.9 and width(errors, bars) < 1.6


def test_a_small_first_call_does_not_spoil_the_later_ones(tmp_path):
    truth = kernel(tmp_path / "exact", backend="exact").evaluate(X)
    at_once, stepwise = kernel(tmp_path / "a").evaluate(X), kernel(tmp_path / "b")
    first, whole = stepwise.evaluate(X[:2]), stepwise.evaluate(X)
    assert np.linalg.norm(whole - truth) < 1.25 * np.linalg.norm(at_once - truth)
    assert whole[:2, :2] == pytest.approx(first, abs=1e-12)
    again = kernel(tmp_path / "b")
    assert again.evaluate(X[5:8]) == pytest.approx(whole[5:8, 5:8], abs=1e-12)
    assert again.evaluate(X) == pytest.approx(whole, abs=1e-12)


def test_the_same_counts_give_the_same_overlaps_in_either_order(tmp_path):
    forward, backward = kernel(tmp_path / "a"), kernel(tmp_path / "b")
    small, large = forward.evaluate(X[:2]), forward.evaluate(X[2:])
    assert np.array_equal(backward.evaluate(X[2:]), large) and np.array_equal(backward.evaluate(X[:2]), small)


def test_more_shots_are_pooled_with_the_first(tmp_path):
    _, first = kernel(tmp_path / "db", shots=100, mitigation="mitiq").evaluate(X[:6], return_stderr=True)
    _, bars = kernel(tmp_path / "db", shots=400, mitigation="mitiq").evaluate(X[:6], return_stderr=True)
    assert np.median(bars / first) == pytest.approx(0.5, abs=0.07)


def test_a_model_corrects_new_states_as_it_did_its_training_states(tmp_path):
    db = tmp_path / "db"
    model = qnm_hw.QKRR(kernel(db)).fit(X[1:], X[1:, 0])
    copy = pickle.loads(pickle.dumps(model))
    assert model.predict(X[:1]) == pytest.approx(copy.predict(X[:1]), abs=1e-12)
    by_itself = kernel(db).evaluate(X[:1], model.overlaps_.design.values[:, 0])
    in_model = model.overlaps_.block(model.overlaps_.rows_of(X[:1]), denoise=False)
    assert 1e-4 < np.abs(in_model - by_itself).max() < 0.03


def test_rows_without_a_signal_are_not_taken_for_a_lost_one():
    assert not any(decayed(np.full(3, 0.5), 0.95, 1000, seed=seed).notes for seed in range(50))


def test_the_tolerated_flips_come_from_the_largest_run_whichever_was_first(tmp_path, monkeypatch):
    monkeypatch.setattr("qnm_hw.kernel.entries.tolerated_flips", lambda counts, *_: int(len(counts) > 3))
    stepwise = kernel(tmp_path / "db", mitigation="raw")
    first = stepwise.evaluate(X[:2])
    with pytest.warns(UserWarning, match="up to 1 flipped"):
        whole, again = stepwise.evaluate(X[:5]), kernel(tmp_path / "db", mitigation="raw").evaluate(X[:5])
    assert whole[0, 0] > first[0, 0] + 0.1 and np.array_equal(whole, again)
