import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qnm_hw
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.reproduction import reproduce as paper
from qnm_hw.reproduction.claims import NO, UNDECIDED, YES, best_of
from tests.support import command, small_job


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """The user has a run of phase damping, without baselines and with another kernel function."""
    folder, example = tmp_path_factory.mktemp("paper"), paper._example

    def quick(*arguments):
        job = example(*arguments)
        return job.changed(learn=job.learn.changed(repeats=1))

    db, job = folder / "q.db", small_job("phase_damping", 26, design="landmarks", learn={"kernel": "linear"})
    own = qnm_hw.run(job, db, learn=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paper, "_example", quick)
        options = {"backend": "aer", "samples": 25, "qpu_seconds": 30, "format": "svg", "workers": 1}
        return qnm_hw.paper(folder / "paper", db, runs=[own.id], **options), db, own


def test_the_figures_and_tables_are_written(reproduced):
    result, db, _ = reproduced
    out = db.with_name("paper")
    figures = sorted(path.stem.partition("_")[0] for path in out.glob("*.svg"))
    assert figures == [*(f"figure{n}" for n in range(1, 7)), "headline", "learning"]
    assert "fake_manila (simulated) for phase damping" in (out / "headline.svg").read_text(encoding="utf-8")
    table = re.sub(" +", " ", (out / "table1.md").read_text(encoding="utf-8"))
    assert "| Amplitude | Published | 6.0e-5 | 2.7e-5 | 2.6e-6 | 1.4e-5 |" in table
    assert "| Phase | Published | 3.3e-4 | 1.6e-4 | 5.9e-5 | 1.8e-4 |" in table
    assert result.table1().latex() in (out / "tables.tex").read_text(encoding="ascii")
    page = (out / "index.html").read_text(encoding="utf-8")
    assert len(result.claims) == 10 and all(claim.claim in page for claim in result.claims)


def test_each_row_is_what_compare_gives_for_its_run_and_rounding(reproduced):
    result, db, _ = reproduced
    document = json.loads(json.dumps(result.as_json(), allow_nan=False))
    measured = [row for row in document["table1"] if row["source"] != "Published"]
    assert len(measured) == 10 and all(row["simulated"] for row in measured)
    for row in measured[:5]:
        (run,) = qnm_hw.compare(row["run"], db=db, rounding=row["rounding"]).runs
        assert [row["svm"], row["krr"]] == [found["mse"] for found in run.baselines.results]
        for model in ("qsvm", "qkrr"):
            raw, *_ = scores = [found for found in run.results if found["model"] == model]
            is_raw = row["source"] == "Paper's protocol"
            chosen = raw if is_raw else min(scores, key=lambda found: found["inner_mse"])
            assert [row[model + end] for end in ("", "_stderr", "_r2")] == [
                chosen[key] for key in ("mse", "mse_stderr", "r2")
            ]
    mse = {(row["run"] == measured[0]["run"], row["rounding"]): row["qkrr"] for row in measured[1:5]}
    gains = document["gains"]["amplitude_damping"]
    protocol, rounding = (
        gains["qnm-hw's protocol, with rounding"],
        gains["rounding, under the paper's protocol"],
    )
    assert [protocol["before"], protocol["after"]] == pytest.approx([mse[True, "auto"], mse[False, "auto"]])
    assert [rounding["before"], rounding["after"]] == pytest.approx([mse[True, 0], mse[True, "auto"]])


def test_the_users_run_is_used_as_it_is_and_the_budget_goes_to_the_rest(reproduced):
    result, _, own = reproduced
    example, mine = (row for row in result.rows() if row["source"] == "qnm-hw")
    assert 28 < example["qpu_seconds"] + example["baseline_qpu_seconds"] <= 30
    assert mine["run"] == own.id and mine["svm"] is None and mine["qkrr_r2"] > 0.5
    phase = result.findings.channels[1]
    assert len(phase.protocol.labels) == 26 and np.array_equal(phase.protocol.labels, phase.best.labels)


@pytest.mark.parametrize(("better", "verdicts"), [("qkrr", [YES, NO]), ("qsvm", [NO, YES])])
def test_the_two_claims_on_the_better_model_follow_its_errors(reproduced, monkeypatch, better, verdicts):
    result = reproduced[0]
    for channel in result.findings.channels:
        errors = channel.protocol.result.errors
        for model in ("qkrr", "qsvm"):
            made_up = np.full_like(errors["raw_qkrr"], 1 if model == better else 10)
            monkeypatch.setitem(errors, f"raw_{model}", made_up)
    found = {claim.claim: claim.verdict for claim in result.claims}
    assert [verdict for claim, verdict in found.items() if "many" in claim or "slightly" in claim] == verdicts


def test_a_plan_keeps_to_the_budget_and_measures_nothing(tmp_path, capsys):
    options = ["--plan", "--backend", "aer", "--samples", 25, "--db", tmp_path / "q.db"]
    status, printed, _ = command(capsys, "paper", *options, "--qpu-seconds", 40, "--json")
    assert status == 0 and 38 < json.loads(printed)["qpu_seconds"] <= 40
    assert not qnm_hw.runs(tmp_path / "q.db")
    status, _, error = command(capsys, "paper", *options, "--qpu-seconds", 4)
    assert status and "shared equally by 4 runs" in error


def test_runs_that_do_not_fit_are_refused(reproduced):
    _, db, own = reproduced
    few = qnm_hw.run(small_job(backend="exact"), db, learn=False)
    other = qnm_hw.run(small_job("phase_damping", 25, backend="exact"), db, learn=False)
    for runs, fault in (([few.id], "at least 25 samples"), ([own.id, other.id], "same channel")):
        with pytest.raises(qnm_hw.InputError, match=fault):
            qnm_hw.paper(db=db, runs=runs)
    with pytest.raises(qnm_hw.InputError, match="it is simulated"):
        qnm_hw.plan_paper(db, runs=[own.id], require_hardware=True)


def test_a_device_is_asked_only_for_the_budgeted_jobs(ibm, tmp_path):
    asked, db = [], tmp_path / "q.db"
    with pytest.raises(qnm_hw.QnmError, match="not confirmed"):
        qnm_hw.paper(db=db, backend="ibm_manila", samples=25, workers=1, confirm=asked.append)
    (plan,) = asked
    budget = sum(paper._example(channel, None, None).measure.qpu_seconds for channel in CHANNELS)
    assert plan.backend == "ibm_manila" and plan.qpu_seconds == pytest.approx(2 * budget, rel=0.01)
    assert not ibm.jobs and not qnm_hw.runs(db)


@pytest.mark.parametrize(("ratio", "verdict"), [(0.3, YES), (0.85, UNDECIDED), (1.15, UNDECIDED), (3, NO)])
def test_a_claim_needs_a_clearly_lower_mean(ratio, verdict):
    claimed, rival, behind = np.random.default_rng(0).exponential(size=(3, 200))
    assert best_of({"claimed": ratio * claimed, "rival": rival, "behind": 30 * behind}, "claimed") == verdict


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=5, max_size=10))
def test_opposite_claims_get_opposite_verdicts(folds):
    errors = dict(zip("ab", np.transpose(folds), strict=True))
    assert {best_of(errors, "a"), best_of(errors, "b")} in ({YES, NO}, {UNDECIDED})
