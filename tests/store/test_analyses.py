import numpy as np
import pytest

import qnm_hw
from qnm_hw.mitigation.chain import Mitigation
from qnm_hw.mitigation.extrapolation import Extrapolation
from qnm_hw.mitigation.methods import MITIGATIONS, ReadoutCorrection
from tests.support import query, small_job


def test_a_new_mitigation_is_one_object_that_needs_no_migration_and_leaves_the_others_alone(
    tmp_path, monkeypatch
):
    db, job = tmp_path / "k.db", small_job(samples=12, design="landmarks", zne_scales=[1, 3, 5])
    qnm_hw.run({**job, "learn": {"extrapolation": "richardson"}}, db, learn=False)
    expected = query(db, "SELECT i, j, mitiq FROM gram_entries")
    first = qnm_hw.run(job, db, learn=False)
    parabola = Mitigation("parabola", "a parabola", (ReadoutCorrection(), Extrapolation("richardson")))
    monkeypatch.setitem(MITIGATIONS, "parabola", parabola)

    result = qnm_hw.run(job, db, learn=False)
    assert result.id == first.id and result.overlaps[:-2] == first.overlaps
    assert result.overlaps[-1]["steps"] == ["readout", "richardson extrapolation"]
    qnm_hw.run({**job, "learn": {"extrapolation": "exponential"}}, db, learn=False)
    stored = query(db, "SELECT i, j, parabola FROM gram_entries WHERE parabola_stderr > 0")
    assert np.array(stored) == pytest.approx(np.array(expected))
