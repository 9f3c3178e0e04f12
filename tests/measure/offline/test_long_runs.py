"""A long simulation reports its progress, keeps its work, and can be stopped."""

import logging
import os

import numpy as np
import pytest
from qiskit.circuit.library import zz_feature_map

from qnm_hw import QuantumKernel, progress
from qnm_hw.measure.offline import runner, running
from qnm_hw.measure.offline.routes import programs
from tests.support import stored_counts

SAMPLES = np.random.default_rng(0).uniform(0, 6, (30, 3))


def evaluate(db):
    return QuantumKernel(zz_feature_map(3), backend="fake_manila", shots=256, db=db).evaluate(SAMPLES)


def test_an_interrupted_simulation_goes_on_where_it_stopped(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(running, "KEEP_FROM_SECONDS", 0)
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    call_aer, calls, stop_at = programs._run, [], None

    def counted(*arguments):
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        calls.append(1)
        return call_aer(*arguments)

    monkeypatch.setattr(programs, "_run", counted)
    with caplog.at_level(logging.INFO, "qnm_hw"):
        evaluate(tmp_path / "whole.db")
    assert "Simulating: " in caplog.text
    needed, stop_at = len(calls), len(calls) + 3
    with pytest.raises(KeyboardInterrupt):
        evaluate(tmp_path / "broken.db")
    stop_at = None
    evaluate(tmp_path / "broken.db")
    assert len(calls) == 2 * needed
    assert stored_counts(tmp_path / "broken.db") == stored_counts(tmp_path / "whole.db")
    assert not list(tmp_path.glob(".*simulating*"))


STOP_PARENT_AND_WAIT = "import os, signal; os.kill(os.getppid(), signal.SIGINT); signal.pause()"


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
def test_ctrl_c_ends_a_call_that_would_never_return():
    with pytest.raises(KeyboardInterrupt), runner.Runner(stoppable=True) as steps:
        worker = steps.call(60, os.getpid)
        assert worker != os.getpid()
        steps.call(60, exec, STOP_PARENT_AND_WAIT)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
