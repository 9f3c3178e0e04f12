import json

import numpy as np
import pytest
from scipy.linalg import expm

from benchmarks import estimate_maps as maps
from benchmarks.estimate_families import swept_decay
from qnm_hw.process.estimating import estimate
from qnm_hw.process.maps import dynamics
from qnm_hw.process.maps.map_memory import concurrences
from tests.process.made_up import summed_rises, write

T = np.linspace(0, 1, maps.TIMES)
HEADER = "time,prepared,basis,shots,ones"


def estimated(folder, expectations, prepared=tuple(maps.STATES), seed=0, **options):
    rows = [row for row in maps.counted(np.random.default_rng(seed), expectations) if row[1] in prepared]
    return estimate(write(folder, rows, HEADER), **options)


def diagonal(x, y, z):
    """The expectations of a map that only scales each axis."""
    return np.transpose([x, y, z])[:, None] * np.array(list(maps.STATES.values()))


@pytest.mark.parametrize("model", [dynamics.lindblad(), dynamics.classical_noise(3), dynamics.defect()])
def test_dynamics_agree_with_the_matrix_exponential_and_its_differences(model):
    def exact(row):
        start = model.embedding + np.tensordot(row, model.embeddings, 1)
        return model.reduction @ expm(0.7 * np.tensordot(row, model.generators, 1)) @ start

    row = np.random.default_rng(1).normal(model.prior[0], model.prior[1] / 5)
    found, slopes = model.maps(row[None], np.array([0, 0.7]))
    assert np.allclose(found[0], [np.eye(4)[1:], exact(row)])
    differences = [(exact(row + step) - exact(row - step)) / 2e-6 for step in 1e-6 * np.eye(len(row))]
    assert np.allclose(slopes[0, :, 1], differences, atol=1e-6)


def test_canonical_rates_are_those_of_the_jump_operators():
    transfer = maps.evolved(3 * maps.X, [np.sqrt(0.8) * maps.LOWER, np.sqrt(0.3 / 2) * maps.Z], steps=10**4)
    generator = (transfer[1] - transfer[0])[1:] * 10**4
    assert np.linalg.eigvalsh(dynamics.decoherence_matrices(generator)) == pytest.approx(
        [0, 0.3, 0.8], abs=0.01
    )


@pytest.mark.parametrize("family", [maps.telegraph, maps.driven_defect])
def test_concurrences_agree_with_qiskit(family):
    from qiskit.quantum_info import PTM, Choi, DensityMatrix, concurrence, state_fidelity

    transfers = family(np.random.default_rng(2))[5::60]
    states = [DensityMatrix(Choi(PTM(transfer)).data / 2) for transfer in transfers]
    flip = np.kron(maps.Y, maps.Y)
    assistance = [state_fidelity(s, flip @ s.data.conj() @ flip, validate=False) ** 0.5 for s in states]
    assert np.allclose(
        concurrences(transfers[:, 1:]), [list(map(concurrence, states)), assistance], atol=1e-5
    )


@pytest.mark.parametrize(
    ("family", "quantum"),
    [(maps.driven, False), (maps.telegraph, False), (maps.defect, True), (maps.gaussian_noise, False)],
)
def test_both_measures_are_found_on_random_axes(tmp_path, family, quantum):
    transfers = family(np.random.default_rng([1, 3, 3]))
    true, entanglement, _ = maps.true_measures(transfers)
    (row,) = estimated(tmp_path, maps.expectations(transfers)).series
    for exact, value, (low, high) in (
        (true, row.non_markovianity, row.interval),
        (entanglement, *row.entanglement),
    ):
        assert abs(value - exact) < 0.12 and low - 0.01 <= exact <= high + 0.01 < exact + 0.3
    along_the_pair = maps.summed_rises(np.linalg.norm(transfers[:, 1:, 1:] @ row.pair, axis=1))
    assert along_the_pair == pytest.approx(true, abs=0.06)
    revives = family is not maps.driven
    assert row.verdict == ("non-Markovian" if revives else "no revival")
    assert (row.negative_rate, row.quantum_memory) == (revives, quantum)


def test_added_modes_follow_a_drive_that_changes(tmp_path):
    transfers = maps.pulsed(np.random.default_rng([13, *b"pulsed", 4]))
    (row,) = estimated(tmp_path, maps.expectations(transfers), shuffled=True).series
    assert np.median(row.curve.stderr) < 0.05  # the scatter about the fit is that of the shots
    assert row.verdict != "non-Markovian" and not row.negative_rate


def test_a_drive_that_turns_two_radians_in_each_step_is_no_revival(tmp_path):
    (row,) = estimated(tmp_path, maps.expectations(maps.evolved(50 * maps.X, [maps.Z / 2]))).series
    assert (row.verdict, row.negative_rate, row.diagnosis.causes) == ("no revival", False, None)


def test_a_negative_rate_without_a_revival_is_reported_and_drawn(tmp_path):
    e = np.exp(-4 * T)
    result = estimated(tmp_path, diagonal((1 + e) / 2, (1 + e) / 2, e))
    (row,) = json.loads(json.dumps(result.as_json(), allow_nan=False))["series"]
    assert (row["verdict"], row["negative_rate"], row["quantum_memory"]) == ("no revival", True, False)
    assert [axes.get_ylabel() for axes in result.figure().axes][1:] == ["Concurrence", "Canonical rates"]


def test_a_rate_that_grows_but_stays_positive_is_not_negative(tmp_path):
    gaussian = np.exp(-((2 * T) ** 2))
    (row,) = estimated(tmp_path, diagonal(gaussian, gaussian, 1 + 0 * T), shuffled=True).series
    assert (row.verdict, row.negative_rate) == ("no revival", False)


def test_fewer_preparations_determine_fewer_pairs(tmp_path):
    beat, decay = np.cos(9 * T) * np.exp(-T), np.exp(-T)
    true = summed_rises(lambda t: np.cos(9 * t) * np.exp(-t), end=1)
    (row,) = estimated(tmp_path, diagonal(decay, beat, beat), prepared=("0", "1", "+")).series
    assert row.pair == (0, 0, 1) and row.non_markovianity == pytest.approx(true, abs=0.08)
    assert (row.entanglement, row.negative_rate) == (None, None) and "another pair" in row.notes[0]


def test_tomography_that_was_swept_under_drift_establishes_nothing(tmp_path):
    expectations = swept_decay(np.random.default_rng([3, 1, 1, 4]), T, list(maps.STATES.values()), 1, 1)
    (row,) = estimated(tmp_path, expectations).series
    assert row.non_markovianity > 1 and row.verdict == "undecided" and "--shuffled" in row.notes[0]
    assert (row.interval[0], row.entanglement.interval[0], row.negative_rate, row.quantum_memory) == (
        0,
        0,
        0,
        0,
    )
