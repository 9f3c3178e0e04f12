import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import DensityMatrix, Kraus, Pauli, Statevector, concurrence, partial_trace
from scipy.integrate import solve_ivp

from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.physics.channel_states import channel_circuit, channel_family, spanning_landmarks
from qnm_hw.physics.channels import CHANNELS, circuit_angles
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.spec import Data

AMPLITUDE, PHASE = CHANNELS.values()


def standard(channel):
    return Data(channel=channel.name).baths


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
    assert standard(channel).coherence(x, [t]) == pytest.approx(papers_coherence(channel, x, t), abs=1e-7)


def test_amplitude_damping_solves_the_memory_kernel_equation_at_the_boundary():
    # c' = -∫ f(t - s) c(s) ds with f = (λ/2) exp(-λt), at λ = 2; the integral is the second variable.
    solved = solve_ivp(lambda _, y: [-y[1], y[0] - 2 * y[1]], (0, 3), [1, 0], rtol=1e-11, atol=1e-13)
    assert standard(AMPLITUDE).coherence(2.0, solved.t)[0] == pytest.approx(solved.y[0], abs=1e-9)
    assert standard(PHASE).coherence(0.25, [3.0]) == pytest.approx(np.exp(-1.5) * 2.5)
    assert standard(AMPLITUDE).labels(2.0) == standard(PHASE).labels(0.25) == 0


def test_a_fast_bath_does_not_overflow():
    with np.errstate(over="raise", invalid="raise"):
        assert standard(AMPLITUDE).coherence(1e6, [2.0]) == pytest.approx(np.exp(-1), rel=1e-5)


@pytest.mark.parametrize(
    ("channel", "x"), [(AMPLITUDE, 0.3), (AMPLITUDE, 1.2), (AMPLITUDE, 2.5), (PHASE, 0.2), (PHASE, 0.7)]
)
def test_label_is_the_integrated_growth_of_the_concurrence(channel, x):
    coherence = papers_coherence(channel, x, np.linspace(0, 80, 2_000_001))
    # Between turning points the concurrence is monotonic, so its growth telescopes.
    turning = np.flatnonzero(np.diff(np.sign(np.diff(np.abs(coherence))))) + 1
    bell = DensityMatrix(np.array([1, 0, 0, 1]) / np.sqrt(2))
    values = [concurrence(bell.evolve(kraus(channel, c), [0])) for c in coherence[[0, *turning, -1]]]
    label = standard(channel).labels(x)
    assert label == pytest.approx(np.diff(values).clip(0).sum(), abs=5e-5)
    assert standard(channel).classes(x, label) == bool(len(turning))


@pytest.mark.parametrize("channel", [AMPLITUDE, PHASE])
@pytest.mark.parametrize(("x", "t"), [(0.2, 1.0), (0.7, 2.5), (0.7, 6.0), (2.8, 1.0)])
def test_circuit_applies_the_kraus_map(channel, x, t):
    angle = circuit_angles(standard(channel).coherence(x, [t]), standard(channel).bath.unsigned).item()
    system = partial_trace(Statevector(channel_circuit(channel).assign_parameters([angle])), [1])
    expected = DensityMatrix.from_label("+").evolve(kraus(channel, papers_coherence(channel, x, t)))
    assert system.data == pytest.approx(expected.data, abs=1e-12)
    assert channel.bloch_vector(angle) == pytest.approx(
        [system.expectation_value(Pauli(p)).real for p in "XYZ"]
    )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from([AMPLITUDE, PHASE]), st.complex_numbers(max_magnitude=0.999))
def test_circuit_applies_the_kraus_map_of_a_complex_coherence(channel, c):
    lost = np.sqrt(1 - abs(c) ** 2)
    jump = [[0, lost], [0, 0]] if channel.relaxes else [[0, 0], [0, lost]]
    expected = DensityMatrix.from_label("+").evolve(Kraus([np.diag([1, c]), np.array(jump)]))
    circuit = channel_circuit(channel, with_phase=True).assign_parameters(circuit_angles(np.array(c)))
    assert partial_trace(Statevector(circuit), [1]).data == pytest.approx(expected.data, abs=1e-9)
    assert channel.state(np.array(c)) == pytest.approx(
        [expected.expectation_value(Pauli(p)).real for p in "XYZ"]
    )


@pytest.mark.parametrize("channel", [AMPLITUDE, PHASE])
@pytest.mark.parametrize("overlap", ["inversion", "bell"])
@pytest.mark.parametrize("columns", [1, 2])
def test_spanning_landmarks_complete_the_overlaps_of_any_states(channel, overlap, columns):
    test = OVERLAP_TESTS[overlap]
    family = channel_family(channel, test.whole_register, with_phase=columns == 2)
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (20, 1, columns))
    landmarks = spanning_landmarks(channel, test, angles, None)[:, 0]
    core, across = noiseless_overlaps(family, landmarks), noiseless_overlaps(family, angles[:, 0], landmarks)
    assert across @ np.linalg.solve(core, across.T) == pytest.approx(noiseless_overlaps(family, angles[:, 0]))
    assert np.linalg.eigvalsh(core)[0] > 0.04
