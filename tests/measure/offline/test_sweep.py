import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2, zz_feature_map

from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.measure.offline.parts import split
from qnm_hw.measure.offline.routes.probabilities import Probabilities
from qnm_hw.measure.offline.routes.sweep import SweptProbabilities
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.timeline import with_errors
from qnm_hw.spec import Measure
from tests.compiled import device
from tests.measure.offline.support import templates_for


def noisy_part(feature_map, **measure):
    (template,) = templates_for(feature_map, "fake_fez", "projected", **measure)
    errors = errors_of(Noise.of(Measure(noise="rough"), device("fake_fez"), None), 1)
    return with_errors(split(template.qpy)[0], errors, template.rounds)


@pytest.mark.parametrize(
    "feature_map",
    [zz_feature_map(5, reps=1, entanglement="linear"), efficient_su2(4, entanglement="circular")],
)
def test_marginals_are_those_of_the_whole_density_matrix(feature_map):
    noisy = noisy_part(feature_map, tiles=2, rounds=2)
    rows = np.random.default_rng(0).uniform(0, 3, (2, feature_map.num_parameters + 2))
    joint = Probabilities(noisy, rows, "").at(rows, Runner())
    bits = len(noisy.part.measured)
    ones = joint @ (np.arange(2**bits)[:, None] >> np.arange(bits) & 1)
    found = SweptProbabilities(noisy, rows, "").at(rows, Runner())
    assert found[..., 1] == pytest.approx(ones.swapaxes(2, 3).reshape(2, -1, 2), abs=1e-10)
    assert found.sum(axis=-1) == pytest.approx(1)


def test_a_long_chain_takes_a_few_wires():
    noisy = noisy_part(zz_feature_map(30, reps=1, entanglement="linear"))
    assert noisy.part.size == 30 and SweptProbabilities(noisy, np.zeros((1, 32)), "").wires <= 4
