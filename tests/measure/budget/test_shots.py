from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qnm_hw
from qnm_hw.measure.budget.margins import control_instructions
from qnm_hw.measure.budget.shots import allocate
from qnm_hw.spec import Measure
from tests.compiled import compiled
from tests.support import small_job

UNTWIRLED = Measure(twirling=False)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 3000),
    st.sampled_from([1, 100, 8192, 100_000, 350_000]),
    st.sampled_from(["fake_manila", "fake_berlin"]),
)
def test_jobs_keep_the_services_limits_and_run_each_entry_once(entries, shots, backend):
    entries = min(entries, 10**8 // shots)
    setup, rows = compiled(backend, "inversion"), np.arange(2.0 * entries).reshape(-1, 2)
    allocation = allocate(setup, 2, np.ones(entries), np.zeros(entries), shots, None, 0, UNTWIRLED)
    pieces = list(allocation.pieces(rows, seed=1))
    held = Counter()
    for piece in pieces:
        assert piece.executions <= 10_000_000 and piece.shots <= 100_000 and piece.seconds < 3 * 3600
        values = {pub.template: pub.values for pub in piece.pubs}
        assert len(values[setup.calibration]) >= 4
        assert len({tuple(np.sort(values[template][:, 0])) for template in setup.templates}) == 1
        for value in values[setup.templates[0]][:, 0]:
            held[value] += piece.shots
    assert len(held) == entries and set(held.values()) == {shots}
    assert len({piece.seed for piece in pieces}) == len(pieces)
    assert sum(piece.seconds for piece in pieces) == pytest.approx(allocation.schedule.seconds)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 2000), st.floats(20, 1e5), st.floats(1, 4))
def test_a_budget_is_nearly_used_and_never_passed_even_after_a_top_up(entries, budget, growth):
    setup, weights = compiled("fake_manila", "inversion"), np.where(np.arange(entries) < 4, 2.0, 1.0)
    first = allocate(setup, 2, weights, np.zeros(entries), 0, budget, 0, UNTWIRLED)
    spent = first.schedule.seconds
    assert 0.6 * budget - 1 < spent <= budget
    held = first.repeats * first.schedule.shots * first.schedule.scale_repeats[0]
    assert (
        spent + allocate(setup, 2, weights, held, 0, budget * growth, spent, UNTWIRLED).schedule.seconds
        <= budget * growth
    )


def test_the_order_of_circuits_does_not_follow_the_samples():
    setup, rows = compiled("fake_manila", "inversion"), np.arange(6000.0).reshape(-1, 2)
    pieces = allocate(setup, 2, np.ones(3000), np.zeros(3000), 8192, None, 0, UNTWIRLED).pieces(rows, seed=1)
    sent = np.concatenate(
        [p.values[:, 0] for piece in pieces for p in piece.pubs if p.template is setup.templates[0]]
    )
    assert abs(np.corrcoef(sent, np.arange(3000))[0, 1]) < 0.06


def test_qpu_time_comes_from_the_devices_own_timings(tmp_path):
    for backend, delay in (("fake_fez", 250e-6), ("fake_berlin", 4000e-6)):
        plan = qnm_hw.plan(small_job(backend=backend, shots=100_000), tmp_path / "none.db")
        assert delay < (plan.qpu_seconds - 3) / plan.executions < delay + 15e-6
    assert not list(tmp_path.iterdir())


def test_jobs_with_rounds_keep_the_limit_on_control_instructions():
    setup, rows = compiled("fake_manila", "inversion", rounds=16), np.arange(6000.0).reshape(-1, 2)
    allocation = allocate(setup, 2, np.ones(3000), np.zeros(3000), 512, None, 0, Measure())
    pieces = list(allocation.pieces(rows, 1))
    each = {t: control_instructions(t.circuit, twirled=True) for t in (*setup.templates, setup.calibration)}
    sent = [
        allocation.schedule.twirls * sum(len(pub.values) * each[pub.template] for pub in piece.pubs)
        for piece in pieces
    ]
    assert len(pieces) > 1 and 0.5 * 26.8e6 < min(sent) <= max(sent) <= 26.8e6


@pytest.mark.parametrize(("budget", "repeats"), [(10, [1, 1, 1]), (200, [3, 1, 1])])
def test_a_small_budget_repeats_no_circuit_and_later_entries_get_the_same_share(budget, repeats):
    setup, measure = compiled("fake_manila", "inversion"), Measure(qpu_seconds=budget)
    first = allocate(setup, 2, np.ones(600), np.zeros(600), 0, budget, 0, measure)
    later = allocate(setup, 2, np.ones(5), np.zeros(5), first.entry_shots, None, 0, measure)
    assert first.schedule.scale_repeats == later.schedule.scale_repeats == repeats
    assert first.schedule.shots == later.schedule.shots
    assert first.schedule.shots % first.schedule.twirls == 0


def test_every_job_runs_the_anchors_at_every_scale():
    setup, rows = compiled("fake_manila", "bell"), 10 + np.arange(2000.0).reshape(-1, 2)
    pieces = list(
        allocate(setup, 2, np.ones(1000), np.zeros(1000), 8192, None, 0, UNTWIRLED).pieces(rows, seed=1)
    )
    assert len(pieces) > 1
    for piece in pieces:
        for pub in (pub for pub in piece.pubs if pub.template is not setup.calibration):
            anchors = pub.values[pub.values[:, 0] < 10]
            assert np.array_equal(np.unique(anchors, axis=0), setup.anchors.values)
            assert len(anchors) < 0.1 * len(pub.values)
