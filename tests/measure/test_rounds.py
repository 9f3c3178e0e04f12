import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.primitives import BitArray

import qnm_hw
from qnm_hw.measure import histograms
from qnm_hw.measure.histograms import counts_from_outcomes, counts_from_shots
from qnm_hw.store.blobs import from_npy, from_npz
from qnm_hw.work import Template
from tests.support import query, small_job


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


def test_rounds_buy_more_accurate_overlaps_for_the_same_time_and_are_all_stored(tmp_path):
    errors = {}
    for rounds in (1, "auto"):
        job = small_job(samples=30, backend="fake_fez", noise="rough", qpu_seconds=10, rounds=rounds)
        result = qnm_hw.run(job, tmp_path / f"{rounds}.db", learn=False)
        errors[rounds] = next(row["gram_rmse"] for row in result.overlaps if row["mitigation"] == "readout")
    assert errors["auto"] < 0.6 * errors[1]
    ((rounds,),) = query(tmp_path / "auto.db", "SELECT DISTINCT rounds FROM templates")
    for counts, by_round in query(tmp_path / "auto.db", "SELECT counts, by_round FROM measurements"):
        each = from_npz(by_round)["counts"]
        assert len(each) == rounds > 4 and np.array_equal(each.sum(axis=0), from_npy(counts))
