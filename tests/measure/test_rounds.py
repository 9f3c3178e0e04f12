import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.primitives import BitArray

from qnm_hw.measure import histograms
from qnm_hw.measure.histograms import counts_from_outcomes, counts_from_shots
from qnm_hw.work import Template


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 4), st.integers(1, 3), st.sampled_from([1, 2, 9, 15, 40]), st.sampled_from([64, 2**22]))
def test_counts_agree_with_qiskits_reading_of_the_register(rounds, tiles, bits, block):
    template = Template(b"", 1.0, tiles, bits, 0.0, rounds)
    shots = np.random.default_rng(bits).random((3, 12, template.register_bits)) < 0.2
    array = BitArray.from_bool_array(shots, order="little")
    outcomes = np.zeros((rounds, 3, tiles, 12), dtype=int)
    for number, row, tile in np.ndindex(outcomes.shape[:3]):
        first = (number * tiles + tile) * bits
        strings = array.slice_bits(range(first, first + bits)).get_bitstrings(row)
        outcomes[number, row, tile] = [s.count("1") if bits > 14 else int(s, 2) for s in strings]
    hits = outcomes[..., None] == np.arange(template.cells)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(histograms, "_AT_ONCE", block)
        both = counts_from_shots(array.array, template, twirls=2), counts_from_outcomes(outcomes, template)
    for counts in both:
        assert np.array_equal(counts.histograms, hits.sum(axis=(0, 3)))
        if rounds > 1:
            assert np.array_equal(counts.by_round, hits.sum(axis=3))
            assert np.allclose(counts.scatter, 12 * hits.cumsum(axis=0).var(axis=3).sum(axis=2), atol=1e-4)
