import numpy as np
import pytest
from qiskit.circuit.library import z_feature_map, zz_feature_map
from sklearn.base import clone

from qnm_hw import QuantumKernel, limits
from qnm_hw.measure.compile import storage

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chain(qubits):
    return zz_feature_map(qubits, reps=1, entanglement="linear")


def test_the_cheaper_settings_and_the_shots_that_fit_cost_what_the_plan_says():
    kernel, X = QuantumKernel(chain(3), backend="fake_guadalupe", max_qpu_seconds=60), RNG.random((40, 3))
    plan = kernel.plan(X)
    assert plan.saving.settings.items() >= {"tiles": "auto", "rounds": "auto"}.items()
    cheaper = clone(kernel).set_params(**plan.saving.settings, shots=plan.saving.shots).plan(X)
    assert cheaper.qpu_seconds == plan.saving.qpu_seconds < plan.qpu_seconds / 10
    assert cheaper.entry_shots >= plan.entry_shots
    assert len(plan.affordable) == 2
    for fit in plan.affordable:
        assert f"shots = {fit.shots}" in str(plan)
        within, beyond = (
            clone(kernel).set_params(**fit.settings, shots=fit.shots + k).plan(X) for k in (0, 1)
        )
        assert within.least_cap <= 60 < beyond.least_cap and within.entry_shots == fit.entry_shots
    assert "buys no shot" in str(kernel.plan(X, qpu_seconds=3))


def test_sixty_qubits_are_planned_at_under_four_minutes():
    kernel = QuantumKernel(zz_feature_map(60, entanglement="pairwise"), overlap="projected", shots=10_000)
    plan = kernel.plan(RNG.random((246, 60)))
    assert plan.entries == 3 * 246 and plan.saving.qpu_seconds < 240 < plan.qpu_seconds


def test_automatic_rounds_fit_the_limit_on_storage(monkeypatch):
    kernel, X = QuantumKernel(chain(6), backend="fake_guadalupe", rounds="auto"), RNG.random((40, 6))
    usual = kernel.plan(X)
    monkeypatch.setattr(limits, "STORED_NUMBERS", 820 * 64 * 7)
    assert 1 < kernel.plan(X).rounds == 4 < usual.rounds
    # With few shots, bit strings take the place of histograms that would not fit one job.
    monkeypatch.setattr(storage, "JOB_CELLS", 10_000)
    assert kernel.set_params(shots=20).plan(X).rounds == usual.rounds


def test_a_narrow_tile_gives_the_same_overlaps_from_its_bit_strings(monkeypatch):
    kernel = QuantumKernel(z_feature_map(6, reps=1), backend="fake_guadalupe", rounds="auto", shots=200)
    X = 0.5 * RNG.random((5, 6))
    monkeypatch.setattr(storage, "JOB_CELLS", 100)
    found, errors = kernel.evaluate(X, return_stderr=True)
    assert kernel._memory(kernel.measured()).compiled.setup.templates[0].wide
    assert (abs(found - np.prod(np.cos(X[:, None] - X) ** 2, axis=2)) < 4 * errors + 0.02).all()


def test_overlaps_from_bit_strings_are_corrected_for_leakage(monkeypatch):
    settings = {"backend": "fake_fez", "noise": "rough", "tiles": "auto", "rounds": "auto", "shots": 250}
    kernel = QuantumKernel(z_feature_map(6, reps=1), mitigation="readout", **settings)
    X, pairs = 0.9 * np.random.default_rng(0).random((16, 6)), np.triu_indices(16, 1)
    monkeypatch.setattr(storage, "JOB_CELLS", 100)
    found, errors = kernel.evaluate(X, return_stderr=True)
    assert kernel._memory(kernel.measured()).compiled.setup.templates[0].wide
    deviations = (found - np.prod(np.cos(X[:, None] - X) ** 2, axis=2))[pairs]
    assert np.mean(abs(deviations) < 1.96 * errors[pairs]) > 0.85  # a fifth without the correction


@pytest.mark.parametrize(
    ("overlap", "qubits", "scale", "remedy"),
    [
        ("inversion", 12, 3.0, "smaller scale"),
        ("inversion", 4, 1e-3, "larger scale"),
        ("projected", 4, 1e-3, "larger scale"),
        ("inversion", 4, 0.8, None),
        ("projected", 12, 3.0, None),
    ],
)
def test_the_plan_warns_of_values_that_the_shots_cannot_tell_apart(overlap, qubits, scale, remedy, caplog):
    kernel = QuantumKernel(z_feature_map(qubits, reps=1), overlap=overlap, backend="aer", shots=100)
    X = scale * np.random.default_rng(1).random((12, qubits))
    warning = "".join(kernel.plan(X).advice)
    assert (remedy in warning and "too alike" in warning) if remedy else not warning
    if overlap == "inversion" and scale < 0.01:
        kernel.evaluate(X)
        assert "too alike" in caplog.text
