"""The fit of causes, on curves from a Lindblad equation that is built here from Pauli matrices."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import chi2

from qnm_hw.process.idle.causes import diagnose
from qnm_hw.process.idle.choice import DEFECT, LEVEL, SLOW, TWO, UNEQUAL
from qnm_hw.process.idle.data import XY, values_of
from qnm_hw.process.idle.fit import _p_value
from qnm_hw.process.idle.model import IdleModel
from qnm_hw.process.optimiser import chi_square_tail
from qnm_hw.process.series import Readings, Series, shot_noise

LOWER, ONE = np.array([[0, 1], [0, 0]]), np.eye(2)
PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
KETS = {"+": [1, 1], "-": [1, -1], "+i": [1, 1j], "0": [1, 0], "1": [0, 1]}
TIMES = 150 * np.r_[0, np.sort(np.random.default_rng(0).random(39))] ** 1.3


def bloch(times, prepared, t1=120, t2=90, hertz=0.0, g=0.0, gap=0.0, defect_t1=80, pulse=None):
    """The qubit's Bloch vectors. Times are in µs and frequencies in MHz; `gap` is the defect's frequency."""
    qubit, defect = np.kron(LOWER, ONE), np.kron(ONE, LOWER)
    energy = (
        -2
        * np.pi
        * (hertz * qubit.T @ qubit + gap * defect.T @ defect + g * (qubit.T @ defect + defect.T @ qubit))
    )
    generator = -1j * (np.kron(energy, np.eye(4)) - np.kron(np.eye(4), energy.T))
    for rate, jump in ((1 / t1, qubit), (1 / defect_t1, defect), (2 / t2 - 1 / t1, qubit.T @ qubit)):
        both = jump.T @ jump
        generator += rate * (np.kron(jump, jump) - (np.kron(both, np.eye(4)) + np.kron(np.eye(4), both)) / 2)
    ket = np.kron(KETS[prepared], [1, 0]) / np.linalg.norm(KETS[prepared])
    flip = np.kron(ONE if pulse is None else PAULIS[pulse], ONE)
    halves = expm(generator * np.asarray(times)[:, None, None] / 2)
    states = (halves @ np.kron(flip, flip.conj()) @ halves @ np.outer(ket, ket.conj()).ravel()).reshape(
        -1, 4, 4
    )
    return np.einsum("kab,tba->tk", [np.kron(pauli, ONE) for pauli in PAULIS], states).real


def measured(offsets=(0.0,), weights=None, shots=400, seed=0, pulse=0, decay=True, unit="us", **qubit):
    """Ramsey, echo and decay of a qubit whose frequency has one of the offsets in each shot."""
    rng, hertz = np.random.default_rng(seed), qubit.pop("hertz", 0.011)

    def readings(times, prepared, bases, pulse=None):
        vectors = [bloch(times, prepared, hertz=hertz + offset, pulse=pulse, **qubit) for offset in offsets]
        values = 2 * rng.binomial(shots, (1.03 + 0.92 * np.average(vectors, 0, weights)) / 2) / shots - 1
        values[:, [basis not in bases for basis in "XYZ"]] = np.nan
        return Readings(values, shot_noise(values, shots))

    states = {"+": readings(TIMES, "+", "XY")} | (
        {state: readings(TIMES, state, "Z") for state in "01"} if decay else {}
    )
    waits = 2 * TIMES[4::5]
    echo = None if pulse is None else Series("q", waits, unit, {"+": readings(waits, "+", "XY", pulse)})
    return Series("q", TIMES, unit, states, echo=echo)


def near(value, true):
    """Whether the truth lies within twice the 95% interval, and the interval is informative."""
    width = value.interval[1] - value.interval[0]
    return abs(value.value - true) < width < abs(true) / 2


@pytest.mark.parametrize("seed", range(4))
def test_the_model_of_a_defect_solves_the_lindblad_equation(seed):
    hertz, g, gap = np.random.default_rng(seed).uniform(-0.05, 0.05, 3)
    model = IdleModel(*np.array([1 / 120, 1 / 90, hertz, 0, 0, 0, g, gap - hertz, 1 / 80])[:, None, None])
    qubit, times = {"hertz": hertz, "g": g, "gap": gap}, TIMES[::6]
    assert np.allclose(model.coherence(times), bloch(times, "+", **qubit) @ [1, 1j, 0])
    assert np.allclose(1 - 2 * model.survival(times), bloch(times, "1", **qubit)[:, 2])
    refocused, returned = model.echo(times)
    assert np.allclose(1j * (returned - refocused), bloch(times, "+i", pulse=0, **qubit) @ [1, 1j, 0])


def test_the_tests_have_their_stated_level():
    thresholds = SLOW.threshold, TWO.threshold + UNEQUAL.threshold, DEFECT.threshold
    assert chi2.sf(thresholds, [1, 2, 3]) * [0.5, 100, 100] == pytest.approx(LEVEL, rel=0.05)
    for freedom in (8, 60, 500):
        assert chi_square_tail(freedom, chi2.isf(LEVEL, freedom)) == pytest.approx(LEVEL, rel=0.1)


@pytest.mark.parametrize("axis", [1, 1j], ids=["X", "Y"])
def test_misses_of_opposite_preparations_add_up_in_either_quadrature(axis):
    readings = Readings(np.zeros((len(TIMES), 3)), np.full((len(TIMES), 3), 0.2))
    ramsey = values_of(Series("q", TIMES, "us", {"+": readings, "-": readings}), XY, TIMES[-1])
    # No correlation between successive times, and too small for the χ² of all values.
    misses = 0.29 * np.array([1, 1, -1, -1])[ramsey.at % 4] * ramsey.prepared.real * (ramsey.axis == axis)
    assert _p_value(ramsey, misses, ramsey.errors) < LEVEL


def test_a_qubit_without_memory_gets_its_times_and_gains_nothing_from_an_echo():
    found = diagnose(measured())
    assert (found.causes, found.memory, found.quantum_memory) == ([], "none", False)
    assert near(found.t1_us, 120) and near(found.t2_us, 90) and near(found.detuning_khz, 11)
    waits = np.linspace(0, 50, 1001)
    assert near(found.idle_error, np.mean(3 - 2 * np.exp(-waits / 90) - np.exp(-waits / 120)) / 6)
    assert found.echo_gain.value == pytest.approx(1) and found.splitting_khz is None


@pytest.mark.parametrize(("khz", "weights"), [(9, None), (310, None), (40, [0.75, 0.25])])
def test_two_frequencies_are_found_also_past_the_mean_steps_nyquist_frequency(khz, weights):
    found = diagnose(measured([-khz / 2e3, khz / 2e3], weights))
    assert (found.causes, found.memory) == (["two frequencies"], "classical")
    assert near(found.splitting_khz, khz) and near(found.t2_us, 90) and found.echo_gain.interval[0] > 1.05


def test_slow_noise_is_memory_although_nothing_revives():
    nodes = np.linspace(-3.5, 3.5, 15)
    found = diagnose(measured(0.004 * nodes, np.exp(-(nodes**2) / 2)))
    assert found.causes == ["slow noise"] and near(found.spread_khz, 4) and near(found.t2_us, 90)
    assert found.decoupled_error.interval[1] < found.idle_error.interval[0]


@pytest.mark.parametrize("pulse", [0, 1, None], ids=["echo about X", "echo about Y", "no echo"])
def test_a_defect_is_told_from_two_frequencies_and_its_memory_is_quantum(pulse):
    found = diagnose(measured(g=0.02, gap=0.004, pulse=pulse))
    assert (found.causes, found.memory) == (["defect"], "quantum") and near(found.coupling_khz, 20)


def test_a_beat_alone_leaves_the_kind_of_memory_open():
    found = diagnose(measured(g=0.02, gap=0.011, pulse=None, decay=False))
    assert (found.memory, found.quantum_memory, found.t1_us) == (None, None, None)
    assert "a defect would give the same beat" in found.notes[-1]


def test_three_frequencies_are_not_forced_into_a_model():
    found = diagnose(measured([-0.03, 0.002, 0.021]))
    assert found.causes == ["unexplained"] and found.t2_us is None and found.splitting_khz is None
    waits = np.linspace(0, 50, 1001)
    assert near(found.decoupled_error, np.mean(3 - 2 * np.exp(-waits / 90) - np.exp(-waits / 120)) / 6)
    assert near(found.t1_us, 120) and found.echo_gain.interval[0] > 1.5


def test_without_errors_or_a_unit_the_causes_are_named_but_not_sized():
    series = measured([-0.01, 0.01], unit="", pulse=None)
    for readings in series.bloch.values():
        readings.stderr[:] = np.nan
    found = diagnose(series)
    assert (
        found.causes == ["two frequencies"]
        and found.splitting_khz is None
        and "no known unit" in found.notes[-1]
    )


def test_axes_that_are_turned_from_the_start_change_nothing():
    series = measured([-0.01, 0.01], pulse=None, decay=False)
    values = series.bloch["+"].values
    values[:, :2] = values[:, 1::-1] * [-1, 1]
    found = diagnose(series)
    assert found.causes == ["two frequencies"] and near(found.splitting_khz, 20)


def test_a_strong_defect_is_found_although_it_turns_the_echo_over():
    assert diagnose(measured(hertz=-0.017, g=0.027, gap=-0.036, defect_t1=46)).causes == ["defect"]


def test_noise_is_not_passed_off_as_the_absence_of_memory():
    assert diagnose(measured([-0.002, 0.002], shots=2)).causes is None


@pytest.mark.parametrize("seed", range(8))
def test_no_cause_is_found_in_a_random_qubit_without_memory(seed):
    rng = np.random.default_rng(seed)
    t1 = rng.uniform(30, 400)
    series = measured(
        t1=t1, t2=t1 * rng.uniform(0.2, 2), hertz=rng.normal(0, 0.05), seed=seed, shots=10 ** (2 + seed % 4)
    )
    assert diagnose(series).causes == []
