import numpy as np
import pytest
from qiskit_ibm_runtime import fake_provider
from scipy.stats import chi2

import qnm_hw
from qnm_hw.measure.offline.engines import PartSimulator
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.measure.offline.noise import DeviceNoise
from qnm_hw.measure.offline.parts import split
from qnm_hw.work import CALIBRATION_VALUES, Piece, Pub
from tests.compiled import compiled, device
from tests.support import exported, small_job, stored_counts

VALUES = np.array([[0.6, 2.2], [1.9, 1.7]])


def histograms(backend, template, values, shots, seed=1, shot_by_shot=False):
    piece = Piece((Pub(template, values),), shots, seed, 0.0)
    return OfflineExecutor(device(backend), shot_by_shot).run(piece)[0].histograms.astype(float)


def chance_of_agreement(first, second):
    total = first + second
    statistic = (np.square(first - second)[total > 0] / total[total > 0]).sum()
    return chi2.sf(statistic, np.count_nonzero(total) - first[..., 0].size)


def closed_form(channel, test, theta):
    if test == "inversion":
        return np.cos(np.subtract.outer(theta, theta) / 4) ** 4
    c = np.cos(theta / 2)
    z = (1 - c**2) * (channel == "amplitude_damping")
    return (1 + np.outer(c, c) + np.outer(z, z)) / 2


@pytest.mark.parametrize("channel", ["amplitude_damping", "phase_damping"])
@pytest.mark.parametrize("test", ["inversion", "bell", "swap", "ancilla"])
def test_exact_overlaps_match_their_closed_forms(tmp_path, channel, test):
    found = exported(small_job(channel, 14, backend="exact", overlap=test), tmp_path)
    expected = closed_form(channel, test, found["theta"])
    assert found["gram_raw"] == pytest.approx(expected, abs=1e-9)
    assert found["gram_raw_denoised"] == pytest.approx(expected, abs=1e-8)
    assert not found["stderr_raw"].any()


# Kingston also lists a gate error for its measurements, which its own simulator applies.
@pytest.mark.parametrize("name", ["ManilaV2", "Kingston", "Brisbane"])
def test_counts_agree_with_the_fake_backends_own_run(name):
    fake, shots = getattr(fake_provider, f"Fake{name}")(), 200_000
    backend = fake.backend_name
    setups = [compiled(backend, test) for test in ("inversion", "bell")]
    cases = [(template, VALUES) for setup in setups for template in setup.templates]
    cases.append((setups[0].calibration, CALIBRATION_VALUES))
    circuits = [t.circuit.assign_parameters(row) for t, values in cases for row in t.bindings(values)]
    counts = fake.run(circuits, shots=shots, seed_simulator=5, method="density_matrix").result().get_counts()
    theirs = np.array([[found.get(f"{k:02b}", 0) for k in range(4)] for found in counts])
    ours = np.concatenate([histograms(backend, t, v, shots, seed)[:, 0] for seed, (t, v) in enumerate(cases)])
    assert chance_of_agreement(ours, theirs) > 1e-3
    # The test can tell: one noise scale is not mistaken for the next.
    assert chance_of_agreement(ours[0:2], theirs[2:4]) < 1e-9


def test_readout_error_is_asymmetric():
    setup = compiled("fake_manila", "swap")
    zero, one = histograms("fake_manila", setup.calibration, CALIBRATION_VALUES, 0)[:, 0]
    listed = device("fake_manila").calibration.qubit_property(setup.measured[0][0])
    assert zero[1] == pytest.approx(listed["prob_meas1_prep0"][0], abs=2e-3)
    assert one[0] == pytest.approx(listed["prob_meas0_prep1"][0], abs=2e-3)
    assert one[0] > 1.5 * zero[1]


def test_the_sampler_engine_agrees_with_the_default_one_on_tiles():
    setup = compiled("fake_manila", "inversion", tiles=2)
    for template, values in ((setup.templates[1], VALUES), (setup.calibration, CALIBRATION_VALUES)):
        both = [
            histograms("fake_manila", template, values, 40_000, shot_by_shot=way) for way in (False, True)
        ]
        assert not np.array_equal(*both)
        assert chance_of_agreement(*both) > 1e-3


@pytest.mark.parametrize("landmarks", [False, True])
def test_interpolation_equals_simulating_each_row(landmarks):
    (part,) = split(compiled("fake_manila", "bell").templates[1].circuit)
    noise = DeviceNoise.measured_on(device("fake_manila")).of(part)
    values = np.random.default_rng(0).uniform(-7, 7, (400, 2))
    if landmarks:
        values[5:, 1] = values[5:, 1] > 0
    assert PartSimulator(part, noise).probabilities(values)[:12] == pytest.approx(
        PartSimulator(part, noise).probabilities(values[:12]), abs=1e-11
    )


@pytest.mark.parametrize("shot_by_shot", [False, True])
def test_equal_circuits_do_not_share_a_random_stream(shot_by_shot):
    pub = Pub(compiled("fake_manila", "inversion").templates[0], np.tile(VALUES[0], (6, 1)))
    outcome = OfflineExecutor(device("fake_manila"), shot_by_shot).run(Piece((pub, pub), 4096, 1, 0.0))
    rows = np.concatenate([counts.histograms[:, 0] for counts in outcome])
    assert len(np.unique(rows, axis=0)) == 12


@pytest.mark.parametrize("engine", ["auto", "sampler"])
def test_equal_seeds_give_equal_counts(tmp_path, engine):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        qnm_hw.run(small_job(samples=3, seed=seed, engine=engine), tmp_path / name, learn=False)
    assert stored_counts(tmp_path / "a") == stored_counts(tmp_path / "b") != stored_counts(tmp_path / "c")


# One with u1, u2 and u3 gates, one that mixes cx and ecr, and a square lattice.
@pytest.mark.parametrize("backend", ["fake_almaden", "fake_cairo", "fake_miami"])
def test_unusual_devices_give_the_same_overlaps(tmp_path, backend):
    found = exported(
        small_job(backend=backend, overlap="bell", tiles=2, shots=50_000, zne_scales=[1, 3]), tmp_path
    )
    assert found["gram_zne"] == pytest.approx(
        closed_form("amplitude_damping", "bell", found["theta"]), abs=0.04
    )
