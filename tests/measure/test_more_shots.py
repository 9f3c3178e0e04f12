"""More shots buy only the difference, and a result rests on the shots that it names."""

import numpy as np
import pytest
from qiskit.circuit.library import z_feature_map

import qnm_hw
from tests.support import query, small_job

X = np.array([[0.1], [0.5], [0.9]])


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bought():
    return query("qnm.db", "SELECT sum(executed) FROM pieces")[0][0]


def test_a_job_with_more_shots_tops_up():
    few, many = (small_job(samples=3, backend="aer", shots=shots) for shots in (1000, 4000))
    first = qnm_hw.run(few, learn=False)
    assert qnm_hw.plan(many).executions == 6 * 3000
    assert qnm_hw.run(many, learn=False).info.executions == bought() == 6 * 4000
    assert qnm_hw.run(few, learn=False).as_json() == first.as_json()


def test_a_kernel_never_takes_a_run_of_fewer_shots_for_its_own():
    def errors(shots):
        kernel = qnm_hw.QuantumKernel(z_feature_map(1), backend="aer", shots=shots)
        kernel.evaluate(X[:2])  # from here on it keeps to one setup
        return kernel.evaluate(X, return_stderr=True)[1][0, 2]

    assert errors(2048) / errors(8192) == pytest.approx(2, rel=0.1)
    assert bought() == 6 * 8192
