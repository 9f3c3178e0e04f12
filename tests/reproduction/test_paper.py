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
from tests.support import command


def test_one_command_writes_the_paper_from_stored_runs(tmp_path, capsys, monkeypatch):
    example = paper._example

    def quick(*arguments):
        job = example(*arguments)
        return job.changed(learn=job.learn.changed(repeats=1))

    monkeypatch.setattr(paper, "_example", quick)
    db, out = tmp_path / "q.db", tmp_path / "paper"
    options = ["--backend", "aer", "--samples", 25, "--format", "svg", "--workers", 1, "--json"]
    status, printed, _ = command(capsys, "paper", "--out", out, "--db", db, *options)
    assert status == 0
    document = json.loads(printed)
    figures = sorted(path.stem.partition("_")[0] for path in out.glob("*.svg"))
    assert figures == [*(f"figure{n}" for n in range(1, 7)), "headline", "learning"]
    assert "aer (simulated)" in (out / "headline.svg").read_text(encoding="utf-8")

    table = re.sub(" +", " ", (out / "table1.md").read_text(encoding="utf-8"))
    assert "| Amplitude | Published | 6.0e-5 | 2.7e-5 | 2.6e-6 | 1.4e-5 |" in table
    assert "| Phase | Published | 3.3e-4 | 1.6e-4 | 5.9e-5 | 1.8e-4 |" in table
    measured = [row for row in document["table1"] if row["source"] != "Published"]
    assert len(measured) == 6 and all(row["simulated"] for row in measured)
    for row in measured:
        (run,) = qnm_hw.compare(row["run"], db=db).runs
        assert [row["svm"], row["krr"]] == [found["mse"] for found in run.baselines.results]
        for model in ("qsvm", "qkrr"):
            scores = [found for found in run.results if found["model"] == model]
            plain = next(s for s in scores if s["mitigation"] == "raw" and not s["denoised"])
            chosen = (
                plain if row["source"] == "Paper's protocol" else min(scores, key=lambda s: s["inner_mse"])
            )
            assert [row[model + end] for end in ("", "_stderr", "_r2")] == [
                chosen[key] for key in ("mse", "mse_stderr", "r2")
            ]

    verdicts = {claim["claim"]: claim["verdict"] for claim in document["claims"]}
    assert len(verdicts) == 10 and next(iter(verdicts.values())) == YES
    # The paper says both that QKRR and that QSVM is the more accurate.
    assert [verdict for claim, verdict in verdicts.items() if "many" in claim or "slightly" in claim] != [
        YES
    ] * 2
    page = (out / "index.html").read_text(encoding="utf-8")
    assert all(claim in page for claim in verdicts)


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
