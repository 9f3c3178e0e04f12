import numpy as np
import pytest

from qnm_hw.process.forms import FORMS
from qnm_hw.process.window import rises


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
    assert np.allclose(rises(curves), range(8), atol=0.02)
