import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.baths import DYNAMICS, integrated_label
from qnm_hw.errors import InputError
from qnm_hw.physics.baths import BATHS
from qnm_hw.physics.revivals import non_markovianity, summed_rises

CASES = [
    ("lorentzian", {"width": 0.4}),
    ("telegraph", {"coupling": 0.6}),
    ("detuned_lorentzian", {"width": 0.3, "detuning": 1.5}),
    ("detuned_lorentzian", {"width": 0.5, "detuning": -0.05}),
    ("detuned_lorentzian", {"width": 2.0, "detuning": 0.0}),
    ("asymmetric_telegraph", {"coupling": 0.9, "asymmetry": 0.3}),
    ("asymmetric_telegraph", {"coupling": 0.3, "asymmetry": -0.6}),
    ("ohmic", {"exponent": 1.0, "coupling": 0.5}),
    ("ohmic", {"exponent": 3.2, "coupling": 0.7}),
    ("ohmic", {"exponent": 5.0, "coupling": 0.1}),
]


def arrays(values):
    return {name: np.array([value]) for name, value in values.items()}


@pytest.mark.parametrize(("name", "values"), CASES)
def test_coherence_and_label_agree_with_the_integrated_dynamics(name, values):
    bath, times = BATHS[name], np.linspace(0, 6, 13)
    assert bath.coherence(times, **arrays(values)) == pytest.approx(DYNAMICS[name](times, **values), abs=1e-7)
    assert bath.non_markovianity(**arrays(values)) == pytest.approx(integrated_label(name, values), abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.02, 3))
def test_without_detuning_or_asymmetry_the_labels_are_the_closed_forms(x):
    x, zero = np.array([x]), np.zeros(1)
    assert BATHS["detuned_lorentzian"].non_markovianity(width=x, detuning=zero) == pytest.approx(
        BATHS["lorentzian"].non_markovianity(width=x), abs=1e-6
    )
    assert BATHS["asymmetric_telegraph"].non_markovianity(coupling=x, asymmetry=zero) == pytest.approx(
        BATHS["telegraph"].non_markovianity(coupling=x), abs=1e-6
    )


def test_the_measure_of_a_curve_ignores_its_phase():
    assert non_markovianity([1, 0.2, 0.5j, -0.1, 0.3]) == pytest.approx(0.5)
    times = np.linspace(0, 5, 50)
    assert non_markovianity([np.exp(-times + 3j * times), np.exp(-times)]).tolist() == [0, 0]


@pytest.mark.parametrize("curve", [1.0, [1.0], [1, np.nan], ["a", "b"], [[1, 0], [1]]])
def test_what_is_no_curve_is_refused(curve):
    with pytest.raises(InputError):
        non_markovianity(curve)


def test_fast_beats_are_followed_and_a_flat_curve_has_no_rises():
    beats = summed_rises(lambda t, turns: np.cos(np.pi * turns * t), 1.0, {"turns": np.array([1, 400])})
    assert beats == pytest.approx([1, 400])
    assert summed_rises(lambda t, rate: np.exp(1j * rate * t), 9.0, {"rate": np.ones(1)}) == 0
