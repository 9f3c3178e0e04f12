import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import DensityMatrix, Kraus, Pauli, Statevector, concurrence, partial_trace
from scipy.integrate import solve_ivp

from qnm_hw.physics.ambiguity import confusable_pair, identifying_time
from qnm_hw.physics.channel_states import channel_circuit
from qnm_hw.physics.channels import CHANNELS

AMPLITUDE, PHASE = CHANNELS.values()


def papers_coherence(channel, x, t):
    """Equations 23 and 28 as printed, in complex numbers."""
    if channel is AMPLITUDE:
        d = np.sqrt(complex(x**2 - 2 * x))
        return (np.exp(-x * t / 2) * (x / d * np.sinh(d * t / 2) + np.cosh(d * t / 2))).real
    mu = np.sqrt(complex(16 * x**2 - 1))
    return (np.exp(-t / 2) * (np.cos(mu * t / 2) + np.sin(mu * t / 2) / mu)).real


def kraus(channel, c):
    if channel is AMPLITUDE:
        return Kraus([np.diag([1, abs(c)]), np.array([[0, np.sqrt(1 - c**2)], [0, 0]])])
    return Kraus([np.sqrt((1 + c) / 2) * np.eye(2), np.sqrt((1 - c) / 2) * np.diag([1, -1])])


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([AMPLITUDE, PHASE]),
    st.floats(0.01, 9).filter(lambda x: x not in (0.25, 2)),
    st.floats(0, 20),
)
def test_coherence_is_the_papers_formula_in_both_regimes(channel, x, t):
    assert channel.coherence(x, t) == pytest.approx(papers_coherence(channel, x, t), abs=1e-7)


def test_amplitude_damping_solves_the_memory_kernel_equation_at_the_boundary():
    # c' = -∫ f(t - s) c(s) ds with f = (λ/2) exp(-λt), at λ = 2; the integral is the second variable.
    solved = solve_ivp(lambda _, y: [-y[1], y[0] - 2 * y[1]], (0, 3), [1, 0], rtol=1e-11, atol=1e-13)
    assert AMPLITUDE.coherence(2.0, solved.t) == pytest.approx(solved.y[0], abs=1e-9)
    assert PHASE.coherence(0.25, 3.0) == pytest.approx(np.exp(-1.5) * 2.5)
    assert AMPLITUDE.non_markovianity(2.0) == PHASE.non_markovianity(0.25) == 0


def test_a_fast_bath_does_not_overflow():
    with np.errstate(over="raise", invalid="raise"):
        assert AMPLITUDE.coherence(1e6, 2.0) == pytest.approx(np.exp(-1), rel=1e-5)


@pytest.mark.parametrize(
    ("channel", "x"), [(AMPLITUDE, 0.3), (AMPLITUDE, 1.2), (AMPLITUDE, 2.5), (PHASE, 0.2), (PHASE, 0.7)]
)
def test_label_is_the_integrated_growth_of_the_concurrence(channel, x):
    coherence = papers_coherence(channel, x, np.linspace(0, 80, 2_000_001))
    # Between turning points the concurrence is monotonic, so its growth telescopes.
    turning = np.flatnonzero(np.diff(np.sign(np.diff(np.abs(coherence))))) + 1
    bell = DensityMatrix(np.array([1, 0, 0, 1]) / np.sqrt(2))
    values = [concurrence(bell.evolve(kraus(channel, c), [0])) for c in coherence[[0, *turning, -1]]]
    assert channel.non_markovianity(x) == pytest.approx(np.diff(values).clip(0).sum(), abs=5e-5)
    assert channel.is_non_markovian(x) == bool(len(turning))


@pytest.mark.parametrize("channel", [AMPLITUDE, PHASE])
@pytest.mark.parametrize(("x", "t"), [(0.2, 1.0), (0.7, 2.5), (0.7, 6.0), (2.8, 1.0)])
def test_circuit_applies_the_kraus_map(channel, x, t):
    angle = float(channel.angle(x, t))
    system = partial_trace(Statevector(channel_circuit(channel).assign_parameters([angle])), [1])
    expected = DensityMatrix.from_label("+").evolve(kraus(channel, papers_coherence(channel, x, t)))
    assert system.data == pytest.approx(expected.data, abs=1e-12)
    assert channel.bloch_vector(angle) == pytest.approx(
        [system.expectation_value(Pauli(p)).real for p in "XYZ"]
    )


def test_ambiguous_times_are_found_and_the_suggested_time_works():
    assert confusable_pair(AMPLITUDE, 0.1, 3, [2.5]) is None
    assert confusable_pair(AMPLITUDE, 0.1, 3, [2.7]) is None  # angles repeat, but only where the label is 0
    for time in (2.9, 4.0, 30.0):
        first, second = confusable_pair(AMPLITUDE, 0.1, 3, [time])
        assert AMPLITUDE.angle(first, time) == pytest.approx(AMPLITUDE.angle(second, time), abs=0.02)
        assert AMPLITUDE.non_markovianity(first) != AMPLITUDE.non_markovianity(second)
        angles = AMPLITUDE.angle(np.linspace(0.1, 3, 500), identifying_time(AMPLITUDE, 0.1, 3, time))
        assert (np.diff(angles) > 0).all()


def test_a_second_time_resolves_an_ambiguous_one():
    assert confusable_pair(AMPLITUDE, 0.05, 3, [4.0])
    assert confusable_pair(AMPLITUDE, 0.05, 3, [1.0, 4.0]) is None
