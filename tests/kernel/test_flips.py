import numpy as np
import pytest
from scipy.stats import binom

from qnm_hw import InputError
from qnm_hw.kernel.flips import tolerated_flips

OWN = np.array([True, True, False])


def counts(qubits, own_flip, other_flip):
    """500 shots of two states with themselves and with each other, whose bits flip independently."""
    chances = binom.pmf(np.arange(qubits + 1), qubits, np.array([own_flip, own_flip, other_flip])[:, None])
    return np.random.default_rng(0).multinomial(500, chances / chances.sum(axis=1, keepdims=True))


def test_tolerance_comes_on_where_the_plain_overlap_has_no_signal():
    flips = tolerated_flips(counts(100, 0.09, 0.3), OWN, "auto")
    assert binom.cdf(flips, 100, 0.09) > 0.995 and binom.cdf(flips, 100, 0.3) < 0.15
    assert tolerated_flips(counts(100, 0.09, 0.3), OWN, "off") == 0


def test_it_stays_off_while_there_is_a_signal_unless_it_is_forced():
    assert tolerated_flips(counts(100, 0.01, 0.3), OWN, "auto") == 0
    assert 4 <= tolerated_flips(counts(100, 0.01, 0.3), OWN, "on") <= 7
    assert tolerated_flips(counts(100, 0.01, 0.3), OWN, 7) == 7
    assert tolerated_flips(counts(5, 0.01, 0.3), OWN, "on") == 1


@pytest.mark.parametrize(("qubits", "flip"), [(4, 0.48), (100, 0.5), (100, 0.2)])
def test_it_stays_off_where_it_would_find_only_noise(qubits, flip):
    assert tolerated_flips(counts(qubits, flip, flip), OWN, "auto") == 0


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(InputError, match="every shot succeeds"):
        tolerated_flips(counts(4, 0.1, 0.3), OWN, 4)
    with pytest.raises(InputError, match="with itself"):
        tolerated_flips(counts(4, 0.1, 0.3), np.zeros(3, dtype=bool), "on")
