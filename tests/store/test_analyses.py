import numpy as np
import pytest

import qnm_hw
from qnm_hw.mitigation.methods import MITIGATIONS, Mitigation
from tests.support import query, small_job


def test_a_new_mitigation_is_one_object_and_needs_no_migration(tmp_path, monkeypatch):
    db, job = tmp_path / "k.db", small_job(samples=4, zne_scales=[1, 3, 5])
    first = qnm_hw.run({**job, "learn": {"extrapolation": "richardson"}}, db, learn=False)
    expected = query(db, "SELECT i, j, zne FROM gram_entries")
    lagrange = np.array([15, -10, 3]) / 8  # the parabola through 1, 3 and 5, at 0
    parabola = Mitigation("parabola", "a parabola", True, True, weights=lambda *_: lagrange)
    monkeypatch.setitem(MITIGATIONS, "parabola", parabola)

    result = qnm_hw.run(job, db, learn=False)
    assert result.id == first.id and "parabola" in {row["mitigation"] for row in result.overlaps}
    stored = query(db, "SELECT i, j, parabola FROM gram_entries WHERE parabola_stderr > 0")
    assert len(stored) == 10 and np.array(stored) == pytest.approx(np.array(expected))
