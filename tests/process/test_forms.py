import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from qnm_hw.process.curve_fit.forms import FORMS
from qnm_hw.process.window import nearest_falling, rises


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_a_form_starts_at_one_and_knows_its_slopes_and_its_mirror_image(form):
    mean, spread = form.prior
    rows, t = np.random.default_rng(1).normal(mean, spread / 2, (5, len(mean))), np.linspace(0, 1, 9)
    values, slopes = form.with_slopes(rows, t)
    assert np.allclose(values[:, 0], 1) and np.allclose(values, form.values(rows, t))
    assert np.allclose(form.values(rows * form.mirror, t), values.conj())
    for step, slope in zip(1e-6 * np.eye(len(mean)), slopes, strict=True):
        difference = form.values(rows + step, t) - form.values(rows - step, t)
        assert np.allclose(difference / 2e-6, slope, atol=1e-5)


def test_rises_reach_the_zeros_that_a_grid_misses():
    t = np.linspace(0, 1, 150)
    # |cos| rises from 0 to 1 once in each half turn, and a detuning changes nothing.
    curves = np.array([np.cos(turns * np.pi * t) * np.exp(2j * t) for turns in range(8)])
    assert np.allclose(rises(t, np.abs(curves)).summed(), range(8), rtol=0.006)


def test_fast_swings_are_taken_out_of_a_slow_rise_and_small_rises_on_request():
    t = np.linspace(0, 1, 601)
    slow = 0.5 + 0.3 * np.cos(2 * np.pi * t)
    sizes = np.array([slow, slow + 0.03 * np.cos(60 * np.pi * t)])
    assert rises(t, sizes).summed()[1] > 1.5
    found = rises(t, sizes, shortest=0.025)
    assert found.summed() == pytest.approx([0.6, 0.66], abs=0.003)  # from the lowest swing to the highest
    assert found.summed(smallest=0.63) == pytest.approx([0, 0.66], abs=0.003)


def test_the_nearest_falling_curve_is_scipys():
    values = np.random.default_rng(0).normal(np.linspace(1, 0, 40), 0.2)
    assert np.allclose(nearest_falling(values), isotonic_regression(values, increasing=False).x)
